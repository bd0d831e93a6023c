"""Checking a sampler's total against the least that pilot runs have shown it to be.

Weights can be even, and the draws still miss most of the distribution. Annealing from a flat start reaches modes by
another way, so it seldom misses the same ones. If belief propagation finds several modes, a path is also guided to the
heaviest, which may be too narrow for annealing.
"""

import math

import numpy as np

from sampinf.estimates.batches import Sampler
from sampinf.estimates.driver import Check
from sampinf.estimates.pool import Pool
from sampinf.samplers.setting import Setting

MISSED = "the draws have missed a mode that carries weight, as another method shows"
_SHARE = 0.05  # of the sampler's work, for each pilot
_LEAST_WORK = 2e8, 6e8  # that a pilot may take if it needs to, under a short time limit and under none


def is_short(pool: Pool, setting: Setting) -> bool:
    """Whether the pilot runs so far, or an unfinished count, have found clearly more weight."""
    floor = setting.target.log_floor
    if setting.is_explored:
        floor = max(floor, setting.exploration.log_floor) if setting.is_comparable else -math.inf
    return pool.feasible and bool(pool.log_mean + 4 * pool.log10_total().stderr[0] * math.log(10) < floor)


class FloorCheck(Check):
    def __init__(self, setting: Setting, sampler: Sampler) -> None:
        self._setting, self._sampler = setting, sampler

    def __call__(self, pool: Pool) -> str:
        budget = self._setting.budget
        if pool.feasible and not budget.interrupted:
            work = min(_SHARE * pool.draws * self._sampler.cost, 1e9 * budget.left / 4)
            most_work = np.clip(_SHARE * 1e9 * (budget.options.seconds or math.inf), *_LEAST_WORK)
            exploration = self._setting.exploration
            exploration.annealed(work, most_work)
            if (modes := exploration.modes(0)) and modes.heavy[1:]:
                exploration.sequential(int(np.argmax([own.log_total for own in modes.guides])), work / 8)
        return MISSED if is_short(pool, self._setting) else ""
