"""The function that a search maximises, and the fusion of two assignments.

The joint score of an assignment x is sum_a f_a(x_a), over the log-tables f_a. Where two assignments differ, the
variables fall into sets that share no table, so each set can be taken from whichever assignment scores better on it.
This fusion is at least as good as both. It is the iterative partial transcription of Möbius et al. (1999).
"""

from collections.abc import Iterable

import numpy as np

from sampinf.kernels.jit import kernel
from sampinf.model.indexed import Bools, Codes, Factors, Ints, ranges
from sampinf.planning import costs
from sampinf.problem.arc_consistency import FactorGraph
from sampinf.problem.blocking import strengths_of
from sampinf.problem.buckets import lay_out
from sampinf.problem.order import Order, find_order
from sampinf.problem.reduction import Problem, Whole
from sampinf.problem.scoring import entry_of, log_weight
from sampinf.samplers.moves.blocks import Blocks

_FEW_CYCLES = 0.75  # for each variable. A tree has none, a ladder 0.5 and a grid 1


@kernel
def _fuse(graph: FactorGraph, codes: Codes, other: Codes) -> None:
    (cards, scope_start, scopes, table_start, values), member_start, members, _ = graph
    seen, counted = np.zeros(len(cards), np.bool_), np.zeros(len(scope_start), np.bool_)
    cluster = np.zeros(len(cards), np.int64)
    for first in range(len(cards)):
        if seen[first] or codes[first] == other[first]:
            continue
        cluster[0], seen[first] = first, True
        done, length, own, offered = 0, 1, 0.0, 0.0
        while done < length:
            for member in range(member_start[cluster[done]], member_start[cluster[done] + 1]):
                factor = members[member]
                if not counted[factor]:
                    counted[factor] = True
                    own += values[table_start[factor] + entry_of(cards, scope_start, scopes, factor, codes)]
                    offered += values[table_start[factor] + entry_of(cards, scope_start, scopes, factor, other)]
                    for axis in range(scope_start[factor], scope_start[factor + 1]):
                        variable = scopes[axis]
                        if not seen[variable] and codes[variable] != other[variable]:
                            cluster[length], seen[variable] = variable, True
                            length += 1
            done += 1
        for slot in range(length if offered > own else 0):
            codes[cluster[slot]] = other[cluster[slot]]


def timely_order(factors: Factors, allowance: float, stages: Ints, affordable: float, seconds: float) -> Order:
    """As `find_order`, but the variables stay as they come if even one greedy order would take much of `seconds`.

    If that order is too wide, a graph with few cycles gets a greedy one anyway: it is likely to make elimination
    cheaper than setting up a search.
    """
    if costs.SEARCH_SETUP_AXIS * len(factors.scopes) < 0.3e9 * seconds or len(factors.scopes) < 2000:
        return find_order(factors, allowance, stages, affordable)
    variables = np.argsort(stages, kind="stable")
    layout = lay_out(factors, variables, 256)
    work = np.inf if layout.is_split else float(layout.sizes().sum())
    cycles = len(factors.scopes) - len(factors.scope_start) - len(variables)  # edges minus nodes of the factor graph
    if layout.is_split and cycles < _FEW_CYCLES * len(variables):
        return find_order(factors, 0, stages, affordable)
    return Order(variables, work, work / 2)


class Objective(Whole):
    """Log-tables to maximise over the `maxed` variables. The joint score maximises over the others too."""

    def __init__(self, factors: Factors, maxed: Bools) -> None:
        super().__init__(factors)
        self.maxed = maxed
        self.strengths = strengths_of(factors.table_start[:-1].copy(), np.diff(factors.table_start), factors.values)
        self.score_cost = costs.SCORE_CALL + costs.SCORE_AXIS * len(factors.scopes)
        self.setup_cost = costs.SEARCH_SETUP_AXIS * len(factors.scopes)

    @property
    def graph(self) -> FactorGraph:
        return self._graph

    def score(self, codes: Codes, chosen: Ints | None = None) -> float:
        """The joint score, or the part of it in the `chosen` factors."""
        return log_weight(self.factors, self.every_factor if chosen is None else chosen, codes)

    def trivial_bound(self) -> float:
        """The loosest of bounds: every table at its best."""
        peaks = np.maximum.reduceat(self.factors.values, self.factors.table_start[:-1])
        return float(peaks.sum() + np.log(self.factors.cards[~self.maxed]).sum())

    def fused(self, codes: Codes, others: Iterable[Codes]) -> Codes:
        """`codes`, with each connected set of differences from the `others` that raises the joint score."""
        codes = codes.copy()
        for other in others:
            _fuse(self.graph, codes, other)
        return codes

    def blocks(self, variables: Ints, cap: float, divisions: int) -> Blocks:
        return Blocks(
            self.factors, self.factors.table_start[:-1].copy(), self.factors.values, variables, cap, divisions
        )

    def touching(self, variables: Ints) -> Ints:
        """The factors that hold any of these variables."""
        marked = np.zeros(len(self.every_factor), np.bool_)
        marked[self.members[1][ranges(self.members[0], variables)]] = True
        return np.flatnonzero(marked)

    def cut(self, codes: Codes, free: Ints, chosen: Ints, parents: Codes | None = None) -> Problem:
        """The `chosen` factors over `free`, with all else held at `codes`.

        With `parents` [parent, variable], a variable keeps only its own state and theirs.
        """
        log_weights = np.full(self.state_start[-1], -np.inf)
        log_weights[self.state_start[:-1] + codes] = 0
        if parents is None:
            log_weights[ranges(self.state_start, free)] = 0
        else:
            log_weights[self.state_start[free] + parents[:, free]] = 0
        return self.restricted(log_weights, free, chosen)
