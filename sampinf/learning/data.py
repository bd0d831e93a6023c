"""Cases, reduced to what learning needs: counts of entries, and the distinct rows whose gaps matter.

A gap with no observed descendant sums out of its row's probability, so it neither matters nor is counted.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sampinf.errors import EvidenceError
from sampinf.estimates.call import Call
from sampinf.formats.cases import UNOBSERVED, Cases
from sampinf.learning.call import require_room
from sampinf.learning.skeleton import Skeleton
from sampinf.model.indexed import Bools, Codes, Floats

_CELL_BYTES = 12  # for each cell that is kept: its code, its masks, and copies while rows are merged
_MOST_CASES = 1e100


@dataclass(frozen=True, eq=False)
class Data:
    skeleton: Skeleton
    counts: Floats  # of the rows with no gap that matters
    cells: Codes  # [variable, row] of the others, distinct and sorted
    weights: Floats  # how often each of those occurred
    cases: float
    gaps: Floats  # for each variable, the cases that leave it unobserved

    @cached_property
    def counted(self) -> Bools:
        """Which `cells` are observed or have an observed descendant."""
        return self.skeleton.with_ancestors(self.cells >= 0)

    @cached_property
    def unsure(self) -> Bools:
        """Which `cells` are counted in an entry that depends on the gaps."""
        gaps = self.cells < 0
        return self.counted & np.array([gaps[scope].any(axis=0) for scope in self.skeleton.scopes])

    @cached_property
    def observed(self) -> Floats:
        """The counts that do not depend on the gaps."""
        return self.counts + self.skeleton.count(self.cells, self.counted & ~self.unsure, self.weights)

    @cached_property
    def open(self) -> Bools:
        """The tables whose counts depend on the gaps."""
        return np.asarray(self.unsure.any(axis=1))

    @cached_property
    def hidden(self) -> list[int]:
        """The variables that no case observes."""
        ever = np.add.reduceat(self.counts, self.skeleton.table_start[:-1]) > 0
        return np.flatnonzero(~ever & (self.cells < 0).all(axis=1)).tolist()

    @property
    def closed(self) -> bool:
        """Whether the posterior is a Dirichlet distribution for each row."""
        return not len(self.weights)

    def joined(self, later: "Data") -> "Data":
        """With `later` cases, whose skeleton has these states and perhaps more."""
        old, new = self.skeleton, later.skeleton
        places = []
        for name in old.variables:
            codes = {state: code for code, state in enumerate(new.states[name])}
            places.append(np.array([*map(codes.get, old.states[name]), UNOBSERVED], later.cells.dtype))
        counts = later.counts.copy()
        for scope, before, after in zip(old.scopes, old.tables(self.counts), new.tables(counts), strict=True):
            after[np.ix_(*(places[variable][:-1] for variable in scope))] += before
        cells = np.array([own[column] for own, column in zip(places, self.cells, strict=True)])
        merged = _merged([(cells, self.weights), (later.cells, later.weights)])
        return Data(new, counts, *merged, self.cases + later.cases, self.gaps + later.gaps)


def read(call: Call, skeleton: Skeleton, source: Any, counts_column: str | None) -> Data:
    cases = Cases(source, skeleton.states, counts=counts_column)
    present = np.array([name in cases.positions for name in skeleton.variables])
    counts, gaps, total = np.zeros(skeleton.size), np.zeros(len(present)), 0.0
    parts = [(np.zeros((len(present), 0), np.int16 if skeleton.cards.max() <= 2**15 else np.int32), np.zeros(0))]
    for block in cases.checked_blocks():
        codes, weights = block.codes, block.counts()
        if not present.all():
            codes = np.full((len(present), codes.shape[1]), UNOBSERVED, parts[0][0].dtype)
            codes[present] = block.codes
        if weights is not None and weights.max() > _MOST_CASES:
            raise EvidenceError(f"{block.place(int(weights.argmax()))}: a count cannot be above {_MOST_CASES}")
        total += codes.shape[1] if weights is None else weights.sum()
        if codes.min() >= 0:
            counts += skeleton.count(codes, None, weights)
            continue
        weights, seen = np.ones(codes.shape[1]) if weights is None else weights, codes >= 0
        gaps += [weights[~own].sum() for own in seen]
        kept = (skeleton.with_ancestors(seen) != seen).any(axis=0) & (weights > 0)
        counts += skeleton.count(codes, seen & ~kept & (weights > 0), weights)
        parts.append(_merged([(codes[:, kept], weights[kept])]))
        if _size(parts[1:]) > max(_size(parts[:1]), 2**24) or _size(parts) > call.memory:
            parts = [_merged(parts)]
        require_room(call, _size(parts), f"the distinct rows with gaps among the first {total:,.0f} cases")
    return Data(skeleton, counts, *_merged(parts), float(total), gaps)


def _size(parts: list[tuple[Codes, Floats]]) -> int:
    return _CELL_BYTES * sum(cells.size for cells, _ in parts)


def _merged(parts: list[tuple[Codes, Floats]]) -> tuple[Codes, Floats]:
    rows = np.ascontiguousarray(np.concatenate([cells.T for cells, _ in parts]))
    distinct, places = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), return_inverse=True)
    weights = np.bincount(places, np.concatenate([weights for _, weights in parts]), len(distinct))
    return np.ascontiguousarray(distinct.view(rows.dtype).reshape(-1, rows.shape[1]).T), weights.astype(float)
