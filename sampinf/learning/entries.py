"""The entries of a network's tables, as the rows of a printed table or a DataFrame."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import Any

from sampinf.learning.data import Data
from sampinf.learning.skeleton import Skeleton
from sampinf.model.labels import quoted
from sampinf.tasks.results.table import Table, left_out

LABELS = ("variable", "given", "state")


def labels(skeleton: Skeleton) -> Iterator[tuple[str, str, str]]:
    for family in skeleton.families:
        for states in product(*family.parent_states):
            given = ", ".join(map("=".join, zip(family.parents, states, strict=True)))
            yield from ((family.name, given, state) for state in family.states)


def label_columns(skeleton: Skeleton) -> dict[str, Any]:
    return dict(zip(LABELS, map(list, zip(*labels(skeleton), strict=True)), strict=True))


def entry_table(
    title: str, data: Data, header: list[str], cells: Callable[[int], Iterable[str]], max_rows: int | None
) -> Table:
    """`cells` gives the numbers of an entry."""
    skeleton, rows, last = data.skeleton, [], ("", "")
    for entry, (name, given, state) in enumerate(islice(labels(skeleton), max_rows)):
        rows.append(["" if name == last[0] else name, "" if (name, given) == last else given, state, *cells(entry)])
        last = name, given
    notes = left_out(skeleton.size, len(rows), "entries")
    if data.hidden:
        notes.append(f"Never observed: {quoted([skeleton.variables[variable] for variable in data.hidden])}")
    gaps = data.gaps.sum() / (data.cases * len(data.gaps) or 1)
    source = f" from {data.cases:,.15g} case{'s' * (data.cases != 1)}" + f", {100 * gaps:.3g}% of cells missing" * bool(
        gaps
    )
    return Table(title + source, [*LABELS, *header], rows, len(LABELS), notes)
