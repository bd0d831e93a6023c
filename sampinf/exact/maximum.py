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

_MORE_ROUNDS, _MOST_ROUNDS = 6, 40  # of moment matching: a maximum needs several times as many as a sum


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
    """The ranges of the tables' finite entries, where above 0. Just 1 if there are none."""
    values, first = factors.values, factors.table_start[:-1]
    lowest = np.minimum.reduceat(np.where(values > -np.inf, values, np.inf), first)
    ranges = np.maximum.reduceat(values, first) - lowest
    return ranges[ranges > 1e-9] if (ranges > 1e-9).any() else np.ones(1)


def relax(factors: Factors, order: Order, maxed: Bools, allowance: Allowance, stop: Callable[[], bool]) -> Elimination:
    """Mini-buckets whose total bounds the optimum.

    A maximum has no beliefs to match, so they are matched as soft maxima, at falling temperatures.
    """
    is_exact = allowance.covers(order, 1) and order.work <= allowance.max_table
    sized = fit(factors, order, allowance._replace(work=allowance.work / (1 if is_exact else _MORE_ROUNDS)))
    elimination = Elimination(factors, sized.layout, 1.0 - maxed)
    unmatched = elimination.up()
    if sized.rounds and unmatched > -np.inf and not stop():
        rounds = min(_MORE_ROUNDS * sized.rounds, _MOST_ROUNDS) if sized.rounds > 1 else 3
        schedule = np.median(spans(factors)) * np.geomspace(0.1, max(0.001, 0.1 / 3**rounds), rounds)
        elimination.cool(np.where(maxed, temperature, 1.0) for temperature in schedule if not stop())
        elimination.temperatures = 1.0 - maxed
        if elimination.up() > unmatched:  # soft maxima can mislead where many assignments tie
            elimination.values[factors.table_start[-1] :] = 0
            elimination.up()
    return elimination
