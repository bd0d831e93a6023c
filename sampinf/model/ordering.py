"""Putting parents before their children."""

from collections.abc import Mapping, Sequence

from sampinf.model.labels import LISTED
from sampinf.model.node import NodeError


def parents_first(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """The names with every parent before its children, and otherwise in their given order. A cycle is refused."""
    placed: dict[str, None] = {}
    for start in parents:
        trail, on_trail = [(start, iter(parents[start]))], {start}
        while trail:
            name, pending = trail[-1]
            parent = next((parent for parent in pending if parent not in placed), None)
            if parent is None:
                placed[name] = None
                trail.pop()
            elif parent in on_trail:
                raise _cycle([name for name, _ in trail], parent)
            else:
                on_trail.add(parent)
                trail.append((parent, iter(parents[parent])))
    return list(placed)


def _cycle(trail: list[str], first: str) -> NodeError:
    names = [first, *reversed(trail[trail.index(first) :])]
    if len(names) > 2 * LISTED:
        names[LISTED:-LISTED] = ["..."]
    return NodeError(f"the network has a cycle: {' -> '.join(names)}", first)
