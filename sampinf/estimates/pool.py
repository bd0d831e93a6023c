"""Pooling independent replicates by their weights. Their spread is the error bar, and the test of it."""

import math

import numpy as np

from sampinf.estimates.batches import Batch, Sampler
from sampinf.estimates.report import Estimate
from sampinf.model.indexed import Bools, Floats

WIDTH_95 = 2.0  # standard errors in half a 95% interval, by Student's t for 64 replicates
# Weights are skewed, so a run that has missed the largest has both too low a total and too small a spread.
_BELOW, _ABOVE = 2.1, 2.4
# A configuration rarer than one in the effective draws may have been missed by all of them, and no spread shows that.
_UNSEEN_STDERR, _UNSEEN_WIDTH = 1.5, 1.0
_FEWEST_STRANDS, _FEWEST_EFFECTIVE = 24, 100
_MOST_SPREAD = 0.45  # of the replicates' estimates of Z, over their mean. Past it, intervals stop covering
_LN10 = math.log(10)


class Pool:
    """What each strand of each replicate has drawn so far. Its size does not depend on the number of draws."""

    def __init__(self, sampler: Sampler) -> None:
        self._strands, self._log_bound = sampler.strands, sampler.log_bound
        self._groups, self._strand_sizes = sampler.groups, sampler.strand_sizes
        self._draws = np.zeros(sampler.replicates * sampler.strands)
        self._log_mass = self._log_squares = self._means = np.zeros((0, 0))
        self.draws = 0

    def add(self, replicate: int, size: int, batch: Batch) -> None:
        if not self.draws:
            self._log_mass, self._log_squares = np.full((2, len(self._draws), batch.log_mass.shape[1]), -np.inf)
            self._means = np.zeros((len(self._draws), batch.means.shape[1]))
        rows = slice(replicate * self._strands, (replicate + 1) * self._strands)
        log_mass = np.logaddexp(self._log_mass[rows], batch.log_mass)
        share = np.exp(batch.log_mass - np.maximum(log_mass, -1e300))
        self._means[rows] += self._by_state(share, None) * (batch.means - self._means[rows])
        self._log_mass[rows] = log_mass
        self._log_squares[rows] = np.logaddexp(self._log_squares[rows], batch.log_squares)
        self._draws[rows] += self._strand_sizes(size)
        self.draws += size

    def _by_state(self, by_group: Floats, count: int | None) -> Floats:
        return by_group if by_group.shape[-1] == 1 or self._groups is None else by_group[..., self._groups[:count]]

    @property
    def feasible(self) -> bool:
        return self.draws > 0 and bool(self._log_mass.max(axis=0).min() > -np.inf)

    def _shares(self) -> tuple[Floats, Floats]:
        """Each strand's share of each group's weight, and the logarithm of that weight."""
        log_total = np.logaddexp.reduce(self._log_mass, axis=0)
        return np.exp(self._log_mass - log_total), log_total

    def effective(self) -> Floats:
        """The effective number of draws in each group (Kish)."""
        return np.exp(2 * self._shares()[1] - np.logaddexp.reduce(self._log_squares, axis=0))

    def _total_variance(self) -> Floats:
        """Of the logarithm of each group's mean weight."""
        strands = np.count_nonzero(self._draws)
        residuals = self._shares()[0] - self._draws[:, None] / self.draws
        return (residuals**2).sum(axis=0) * strands / max(strands - 1, 1)

    def probabilities(self, uncertain: Bools, count: int | None = None) -> Estimate:
        """The first `count` weighted means, by the ratio estimator. Only `uncertain` ones have an error."""
        shares, means = self._by_state(self._shares()[0], count), self._means[:, :count]
        value = np.clip((shares * means).sum(axis=0), 0, 1)
        variance = (shares**2 / np.maximum(1 - shares, 1e-3) * (means - value) ** 2).sum(axis=0)
        unseen = 1 / self._by_state(self.effective(), count)
        stderr = np.minimum(np.sqrt(variance + (_UNSEEN_STDERR * unseen) ** 2), 0.5) * uncertain[:count]
        value = np.where(uncertain[:count], value, value.round())
        width = WIDTH_95 * stderr + _UNSEEN_WIDTH * unseen * uncertain[:count]
        return Estimate(value, stderr, np.maximum(value - width, 0), np.minimum(value + width, 1))

    def log10_total(self) -> Estimate:
        """Of the mean weight, which is the probability of the evidence."""
        value = min((self._shares()[1] - math.log(self.draws)).sum(), self._log_bound)
        stderr = math.sqrt(self._total_variance().sum() + (_UNSEEN_STDERR / self.effective().min()) ** 2)
        numbers = value, stderr, value - _BELOW * stderr, min(value + _ABOVE * stderr, self._log_bound)
        return Estimate._make(np.array(numbers)[:, None] / _LN10)

    def doubt_of_weights(self) -> str:
        """Of a weighted sample, which need not be large enough to give error bars."""
        return self.doubt(of_total=True) if self.effective().min() < self.draws / 10 else ""

    def doubt(self, of_total: bool) -> str:
        """Why the error bars cannot be trusted. The total needs the product of the groups, and not only each one."""
        strands, variance = np.count_nonzero(self._draws), self._total_variance()
        if strands < _FEWEST_STRANDS:
            return f"only {self.draws:,} draws were made, in too few independent runs to measure their error"
        if (effective := self.effective().min()) < _FEWEST_EFFECTIVE:
            return f"the {self.draws:,} draws have an effective number of only about {effective:.0f}"
        spread = math.sqrt(max(variance.max() * strands, variance.sum() * 4 * of_total))
        if spread > _MOST_SPREAD:
            return f"a few draws carry the weight, so independent runs disagree on it by {spread:.0%}"
        return ""
