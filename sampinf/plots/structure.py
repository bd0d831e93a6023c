"""The edges of a model, and the part of a large model that is worth drawing."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

from sampinf.model.network import BayesianNetwork, Model
from sampinf.plots.layout import adjacent

Edge = tuple[int, int]


def model_edges(model: Model) -> list[Edge]:
    """Parent to child; in a Markov network, each pair that shares a factor."""
    if isinstance(model, BayesianNetwork):
        return [(model.number(parent), child) for child, above in enumerate(model.parents.values()) for parent in above]
    factors = model.indexed.factors
    scopes = (sorted(factors.scope(factor).tolist()) for factor in range(len(factors.scope_start) - 1))
    return sorted({pair for scope in scopes for pair in combinations(scope, 2)})


def _spreading(count: int, edges: Sequence[Edge], starts: Iterable[Sequence[int]]) -> Iterator[int]:
    """Variables breadth first, from each group of starting points in turn."""
    before, after = adjacent(count, edges)
    seen: set[int] = set()
    for start in starts:
        queue = deque(start)
        while queue:
            if (variable := queue.popleft()) not in seen:
                seen.add(variable)
                yield variable
                queue += before[variable] + after[variable]


def neighbourhood(count: int, edges: Sequence[Edge], focus: Sequence[int], size: int) -> list[int]:
    """The `size` variables nearest to those in focus."""
    return sorted(islice(_spreading(count, edges, [focus, *([variable] for variable in range(count))]), size))


def pointing_outwards(count: int, edges: Sequence[Edge]) -> list[Edge]:
    """Directions for undirected edges that make no cycle, and keep a grid looking like one."""
    order = _spreading(count, edges, ([variable] for variable in range(count)))
    rank = {variable: at for at, variable in enumerate(order)}
    return [(first, second) if rank[first] < rank[second] else (second, first) for first, second in edges]
