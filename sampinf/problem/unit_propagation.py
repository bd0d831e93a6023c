"""Unit propagation: where all but one literal of a hard clause are false, that one is true.

It keeps no state but the literals' values, so one index serves any number of searches and particles. A trail lists the
true literals in the order in which they were set.
"""

from typing import NamedTuple

import numpy as np

from sampinf.kernels.casts import int64, uint32, uint64
from sampinf.kernels.jit import inlined, inner
from sampinf.model.indexed import Codes, Floats, Ints, starts
from sampinf.problem.clauses import Clauses
from sampinf.problem.rearranging import owners

OPEN, TRUE, FALSE = 0, 1, 2  # the value of a literal


class ClauseIndex(NamedTuple):
    """Hard clauses of up to two literals are implications. The others are listed, each with its penalty.

    There is one more boolean than the clauses have. Its literal `given` is the last, and implies the unit clauses.
    """

    implied_start: Codes  # by literal
    implied: Codes
    start: Codes
    literals: Codes
    penalties: Floats
    shortened_start: Codes  # by literal: the listed hard clauses that lose a literal when it is true
    shortened: Codes
    weights: Floats

    @classmethod
    def of(cls, clauses: Clauses) -> "ClauseIndex":
        given, lengths = len(clauses.weights) + 1, np.diff(clauses.start)
        is_short = np.isneginf(clauses.penalties) & (lengths <= 2)
        short, listed = np.flatnonzero(is_short), clauses.taken(np.flatnonzero(~is_short))
        pairs = np.append(clauses.literals, [0, 0])[clauses.start[short, None] + np.arange(2)]
        pairs[lengths[short, None] <= np.arange(2)] = given ^ 1
        owner = owners(listed.start)
        is_hard = np.isneginf(listed.penalties)[owner]
        implied = _grouped(pairs.ravel() ^ 1, pairs[:, ::-1].ravel(), given + 1)
        shortened = _grouped(listed.literals[is_hard] ^ 1, owner[is_hard], given + 1)
        start, literals = listed.start.astype(np.uint32), listed.literals.astype(np.uint32)
        return cls(*implied, start, literals, listed.penalties, *shortened, np.append(clauses.weights, [0, 0]))

    @property
    def given(self) -> int:
        return len(self.weights) - 1


def _grouped(keys: Ints, items: Ints, count: int) -> tuple[Codes, Codes]:
    """Each key's distinct items."""
    keys, items = np.divmod(np.unique(keys << 32 | items), 1 << 32)
    return starts(np.bincount(keys, minlength=count)).astype(np.uint32), items.astype(np.uint32)


@inlined
def _assign(values: Codes, trail: Codes, end: int, literal: int) -> int:
    values[literal], values[literal ^ 1], trail[uint64(end)] = TRUE, FALSE, literal
    return end + 1


@inlined
def undo(values: Codes, trail: Codes, first: int, end: int) -> None:
    for place in range(uint64(first), uint64(end)):
        values[trail[place]] = values[trail[place] ^ 1] = OPEN


@inlined
def open_literals(index: ClauseIndex, values: Codes, clause: int) -> int:
    """How many a listed clause has, or -1 if it is satisfied."""
    count = 0
    for place in range(index.start[clause], index.start[clause + 1]):
        if values[index.literals[place]] == TRUE:
            return -1
        count += values[index.literals[place]] == OPEN
    return count


@inner
def propagate(index: ClauseIndex, values: Codes, trail: Codes, end: int, decision: int) -> tuple[int, int, int]:
    """Add an open literal to the trail, and all that follows from it.

    Returns the trail's new end, a literal of a clause that has become false or else -1, and the steps taken.
    """
    head, steps = end, 0
    end = _assign(values, trail, end, uint32(decision))
    while head < end:
        literal = trail[uint64(head)]
        head += 1
        steps += 4 + int64(index.implied_start[literal + 1]) - int64(index.implied_start[literal])
        for place in range(index.implied_start[literal], index.implied_start[literal + 1]):
            other = index.implied[place]
            if values[other] == FALSE:
                return end, int64(other), steps
            if values[other] == OPEN:
                end = _assign(values, trail, end, other)
        for place in range(index.shortened_start[literal], index.shortened_start[literal + 1]):
            clause, left, last = index.shortened[place], 0, literal
            for at in range(index.start[clause], index.start[clause + 1]):
                other = index.literals[at]
                steps += 2
                if values[other] != FALSE:
                    left, last = left + 1 + (values[other] == TRUE), other
                    if left > 1:
                        break
            if left == 0:
                return end, int64(literal), steps
            if left == 1:
                end = _assign(values, trail, end, last)
    return end, -1, steps
