"""Putting parents before their children."""

from collections.abc import Mapping, Sequence
from itertools import filterfalse

from sampinf.model.labels import LISTED
from sampinf.model.node import NodeError


def parents_first(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """The names with every parent before its children, and otherwise in their given order. A cycle is refused."""
    order: list[str] = []
    placed: set[str] = set()
    for start, above in parents.items():
        if start in placed:
            continue
        if placed.issuperset(above):
            order.append(start)
            placed.add(start)
            continue
        trail, visited = [(start, iter(above))], {start}
        while trail:
            name, pending = trail[-1]
            parent = next(filterfalse(placed.__contains__, pending), None)
            if parent is None:
                order.append(name)
                placed.add(name)
                trail.pop()
            elif parent in visited:
                raise _cycle([name for name, _ in trail], parent)
            else:
                visited.add(parent)
                trail.append((parent, iter(parents[parent])))
    return order


def _cycle(trail: list[str], first: str) -> NodeError:
    names = [first, *reversed(trail[trail.index(first) :])]
    if len(names) > 2 * LISTED:
        names[LISTED:-LISTED] = ["..."]
    return NodeError(f"the network has a cycle: {' -> '.join(names)}", first)
