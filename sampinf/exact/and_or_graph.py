"""The trace of a search with cached components: an AND/OR graph (Dechter and Mateescu 2007), or decision-DNNF.

A node decides a boolean. Each of its two branches sets some literals and leads to nodes over disjoint booleans, so

    value(branch) = its own weight * the product of its nodes' values,    value(node) = the sum of its branches' values,

with a maximum in place of the sum where the boolean is maximised. Every query is then a pass up and a pass down.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from sampinf.kernels.generator import fork, uniform
from sampinf.kernels.jit import kernel
from sampinf.kernels.vectors import fill
from sampinf.model.indexed import Bools, Codes, Floats

LITERALS, CHILDREN, END = 0, 1, 2  # columns of `spans`


class Graph(NamedTuple):
    """Nodes come after their children, and the last is the root. A branch's first literal is its decision."""

    spans: Codes  # [node, branch]: where its literals and its children lie in `items`
    items: Codes
    weights: Floats  # [node, branch]: ln of its own weight; -inf if nothing below is possible


@kernel
def _up(graph: Graph, is_maxed: Bools, is_ruled_out: Bools, values: Floats) -> None:
    """Fill values[node] with those of its branches and then its own, in logarithms."""
    for node in range(len(values)):
        maximises = False
        for branch in range(2):
            span, value = graph.spans[node, branch], graph.weights[node, branch]
            if value > -np.inf:
                maximises = is_maxed[graph.items[span[LITERALS]] >> 1]
                for place in range(span[LITERALS], span[CHILDREN]):
                    value = -np.inf if is_ruled_out[graph.items[place]] else value
                for place in range(span[CHILDREN], span[END]):
                    value += values[graph.items[place], 2]
            values[node, branch] = value
        first, second = values[node, 0], values[node, 1]
        values[node, 2] = max(first, second) if maximises else np.logaddexp(first, second)


@kernel
def _down(graph: Graph, values: Floats, maximises: bool, literals: Floats) -> None:
    """For each literal: its probability or, if this `maximises`, its best assignment's weight over the best of all.

    The second is in logarithms, where no ratio is too small.
    """
    reach = np.zeros(len(values))
    fill(reach[:-1], -np.inf if maximises else 0.0)
    reach[-1] = 0.0 if maximises else 1.0
    for node in range(len(values) - 1, -1, -1):
        for branch in range(2):
            if values[node, branch] > -np.inf:
                span, share = graph.spans[node, branch], values[node, branch] - values[node, 2]
                share = reach[node] + share if maximises else reach[node] * np.exp(share)
                for place in range(span[LITERALS], span[END]):
                    out, item = literals if place < span[CHILDREN] else reach, graph.items[place]
                    out[item] = max(out[item], share) if maximises else out[item] + share


@kernel
def _descend(graph: Graph, chances: Floats, key: int, truths: Codes) -> None:
    """Fill `truths` [draw, boolean], taking each node's second branch with its one of `chances`."""
    waiting = np.zeros(truths.shape[1] + 1, np.int64)
    for draw in range(len(truths)):
        waiting[0], top, own = len(chances) - 1, 1, fork(key, draw)
        while top:
            top -= 1
            span = graph.spans[waiting[top], np.int64(uniform(own, waiting[top]) < chances[waiting[top]])]
            for place in range(span[LITERALS], span[CHILDREN]):
                truths[draw, graph.items[place] >> 1] = graph.items[place] & 1
            for place in range(span[CHILDREN], span[END]):
                waiting[top] = graph.items[place]
                top += 1


class Evaluation:
    """The graph's values, with the booleans that `is_maxed` marks maximised and some literals ruled out."""

    def __init__(self, graph: Graph, is_maxed: Bools, is_ruled_out: Bools) -> None:
        self._graph, self._booleans, self._values = graph, len(is_maxed), np.empty((len(graph.spans), 3))
        _up(graph, is_maxed, is_ruled_out, self._values)
        self.log_total = float(self._values[-1, 2])

    def probabilities(self) -> Floats:
        """Of the literals."""
        _down(self._graph, self._values, False, literals := np.zeros(2 * self._booleans))
        return literals

    def max_marginals(self) -> Floats:
        """For each literal of a maximised boolean, ln of the best value that it allows."""
        _down(self._graph, self._values, True, literals := np.full(2 * self._booleans, -np.inf))
        return literals + self.log_total

    def chances(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.exp(self._values[:, 1] - self._values[:, 2])

    def draws(self, chances: Floats, count: int, key: int) -> Codes:
        """As [boolean, draw]."""
        _descend(self._graph, chances, key, truths := np.empty((count, self._booleans), np.uint8))
        return truths.T

    def best(self) -> Codes:
        return self.draws((self._values[:, 1] > self._values[:, 0]).astype(float), 1, 0)


def ranked(graph: Graph, is_maxed: Bools, stop: Callable[[], bool]) -> Iterator[tuple[Codes, float]]:
    """Assignments [boolean, 1] and their values, best first, by max-marginals (Yanover and Weiss 2003).

    Each one found is the best of a region. The next is the best second in any region, which it then splits in two.
    """
    regions: list[tuple[float, int, int, Bools, Codes]] = []
    numbers, booleans = count(), np.flatnonzero(is_maxed)

    def wait(evaluation: Evaluation, is_ruled_out: Bools, best: Codes) -> None:
        others = 2 * booleans + 1 - best[booleans, 0]
        if (seconds := evaluation.max_marginals()[others]).max(initial=-np.inf) > -np.inf:
            heapq.heappush(regions, (-seconds.max(), next(numbers), others[seconds.argmax()], is_ruled_out, best))

    is_ruled_out, rest = np.zeros(2 * len(is_maxed), np.bool_), None
    while True:
        evaluation = Evaluation(graph, is_maxed, is_ruled_out)
        yield (best := evaluation.best()), evaluation.log_total
        wait(evaluation, is_ruled_out, best)
        if rest:
            wait(Evaluation(graph, is_maxed, rest[0]), *rest)
        if not regions or stop():
            return
        _, _, literal, region, best = heapq.heappop(regions)
        is_ruled_out, rest = region.copy(), (region.copy(), best)
        is_ruled_out[literal ^ 1] = rest[0][literal] = True
