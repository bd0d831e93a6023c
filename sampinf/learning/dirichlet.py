"""Independent Dirichlet distributions, one for each row of every table. An entry whose alpha is 0 is always 0."""

import numpy as np
from scipy.special import betaincinv, gammaln

from sampinf.learning.skeleton import Skeleton
from sampinf.model.indexed import Floats

TAILS = (0.025, 0.975)


def draw_logs(skeleton: Skeleton, alphas: Floats, rng: np.random.Generator) -> Floats:
    """The logarithms of a draw of the tables, which a small alpha would round to zero.

    Gamma(a) is Gamma(a + 1) U^(1/a) (Marsaglia and Tsang 2000).
    """
    small = alphas < 1
    logs = np.log(rng.standard_gamma(alphas + small))
    with np.errstate(divide="ignore", over="ignore"):
        logs[small] -= rng.standard_exponential(np.count_nonzero(small)) / alphas[small]
    # The floor keeps the sums of many logarithms finite and precise; it is far below the smallest float.
    logs -= np.maximum.reduceat(logs, skeleton.row_start, axis=-1).repeat(skeleton.widths, axis=-1)
    np.maximum(logs, -1e4, out=logs, where=alphas > 0)
    return logs - np.log(skeleton.totals(np.exp(logs)))


def variance(skeleton: Skeleton, alphas: Floats) -> Floats:
    totals = skeleton.totals(alphas)
    return alphas / totals * (1 - alphas / totals) / (totals + 1)


def quantile(skeleton: Skeleton, alphas: Floats, probability: float) -> Floats:
    rest = skeleton.totals(alphas) - alphas
    return np.where(alphas <= 0, 0, np.where(rest <= 0, 1, betaincinv(alphas, rest, probability)))


def log_evidence(skeleton: Skeleton, alphas: Floats, counts: Floats) -> Floats:
    """ln of the probability of cases with these counts, in a given order, with the tables integrated out."""
    with np.errstate(invalid="ignore"):
        entries = np.where(counts > 0, gammaln(alphas + counts) - gammaln(alphas), 0)
    totals = skeleton.row_sums(alphas)
    return entries.sum(axis=-1) - (gammaln(totals + skeleton.row_sums(counts)) - gammaln(totals)).sum(axis=-1)
