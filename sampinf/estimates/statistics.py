"""What is estimated from a sampler's batches: the total weight, each state's probability, or a joint distribution."""

import math

import numpy as np

from sampinf.estimates.batches import Batch, Sampler
from sampinf.estimates.pool import Pool
from sampinf.estimates.report import Estimate
from sampinf.model.indexed import Bools, Ints, starts


class Statistic:
    """The total weight, in log10. Subclasses estimate other things."""

    of_total = True
    needs_every_draw = False

    def digest(self, sampler: Sampler, batch: Batch, size: int) -> Batch:
        """Runs beside the sampler, before the batch is pooled."""
        return batch

    def estimate(self, pool: Pool, count: int | None = None) -> Estimate:
        return pool.log10_total()


class StateProbabilities(Statistic):
    """`possible` marks the states, of variables with these `cards`, that are not proved impossible."""

    of_total = False

    def __init__(self, cards: Ints, possible: Bools) -> None:
        left = np.add.reduceat(possible, starts(cards)[:-1]) if len(cards) else cards
        self.uncertain = possible & (left > 1).repeat(cards)

    def estimate(self, pool: Pool, count: int | None = None) -> Estimate:
        return pool.probabilities(self.uncertain, count)


class JointProbabilities(StateProbabilities):
    """`possible` marks the entries of the joint table."""

    of_total = needs_every_draw = True

    def __init__(self, cards: Ints, possible: Bools) -> None:
        self._cards = tuple(cards)
        super().__init__(np.array([len(possible)]), possible)

    def digest(self, sampler: Sampler, batch: Batch, size: int) -> Batch:
        """Count whole draws, weighted as one group."""
        strands, cells = len(batch.log_mass), len(self.uncertain)
        weights = np.exp(batch.log_weights - max(batch.log_weights.max(), -1e300))
        cell = np.ravel_multi_index(tuple(batch.states), self._cards, mode="clip") + sampler.strand_of(size) * cells
        sums = np.bincount(cell, weights, strands * cells).reshape(strands, cells)
        batch = batch._replace(means=sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-300))
        return as_one_group(batch, size)


def as_one_group(batch: Batch, size: int) -> Batch:
    """The weight of all groups together, with the effective number of the poorest."""
    groups = batch.log_mass.shape[1]
    if groups == 1:
        return batch
    log_mass = batch.log_mass.sum(axis=1, keepdims=True) - (groups - 1) * math.log(size)
    if log_mass.min() == -np.inf:
        return batch._replace(log_mass=log_mass, log_squares=log_mass)
    log_effective = (2 * batch.log_mass - batch.log_squares).min()
    return batch._replace(log_mass=log_mass, log_squares=2 * log_mass - log_effective)
