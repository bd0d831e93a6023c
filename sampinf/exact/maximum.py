"""Max-elimination: exact, of the cheap variables alone, or in mini-buckets for a bound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sampinf.exact.elimination import Elimination
from sampinf.exact.ranking import BestFirst, Shortlist
from sampinf.model.indexed import Bools, Codes, Factors, Floats
from sampinf.problem.buckets import VARIABLE, lay_out
from sampinf.problem.frontier import Frontier, frontier_of
from sampinf.problem.order import Order
from sampinf.problem.sizing import Allowance, fit

_STAGES, _COOLING = 5, 3.0  # of moment matching, each so many times colder than the last


def best_assignments(factors: Factors, order: Order, maxed: Bools, top: int) -> list[tuple[Codes, float]]:
    """Up to `top` possible assignments to the `maxed` variables, which come last in `order`, with the rest summed."""
    elimination = Elimination(factors, lay_out(factors, order.variables), 1.0 - maxed)
    elimination.up()
    shortlist = Shortlist(top, maxed)
    for codes, score in BestFirst(elimination, maxed).dives(shortlist):
        shortlist.add(codes, score)
    return shortlist.ranked()


class Partial(NamedTuple):
    elimination: Elimination  # with only the buckets of the variables that are gone
    frontier: Frontier


def eliminate_cheap(factors: Factors, order: Order, eligible: Bools, limit: float, temperature: float) -> Partial:
    """Eliminate the `eligible` variables whose exact bucket has at most `limit` entries."""
    layout = lay_out(factors, order.variables, limit)
    frontier = frontier_of(factors, layout, limit, np.zeros_like(eligible), eligible)
    layout = layout._replace(buckets=layout.buckets[frontier.exact[layout.buckets[:, VARIABLE]]])
    elimination = Elimination(factors, layout, np.full(len(eligible), temperature))
    elimination.up()
    return Partial(elimination, frontier)


def spans(factors: Factors) -> Floats:
    """The range of each table's finite entries."""
    values, first = factors.values[: factors.table_start[-1]], factors.table_start[:-1]
    if not len(first):
        return np.zeros(0)
    return np.maximum.reduceat(values, first) - np.minimum.reduceat(np.where(values > -np.inf, values, np.inf), first)


def relax(factors: Factors, order: Order, maxed: Bools, allowance: Allowance, stop: Callable[[], bool]) -> Elimination:
    """Mini-buckets whose total bounds the optimum.

    A maximum has no beliefs to match, so they are matched as soft maxima, at falling temperatures.
    """
    layout, _, rounds, _ = fit(factors, order, allowance._replace(work=allowance.work / _STAGES))
    elimination, scales = Elimination(factors, layout), spans(factors)
    scale = np.median(scales[scales > 0]) if (scales > 0).any() else 1.0
    for stage in range(_STAGES if rounds else 0):
        if stop():
            break
        elimination.temperatures = np.where(maxed, 0.3 * scale / _COOLING**stage, 1.0)
        elimination.tighten(rounds)
    elimination.temperatures = 1.0 - maxed
    elimination.up()
    return elimination
