"""Splitting what is left of a component into the parts that no clause joins.

A component is a stretch of one array of booleans and of one of listed clauses. Its parts are stretches within those, so
a search needs no more room however deep it goes. Its key is a 128-bit Zobrist hash of both, as in Ganak (Sharma, Roy,
Soos and Meel 2019): a billion components have two alike with a chance below 1e-20.
"""

from typing import NamedTuple

import numpy as np

from sampinf.kernels.casts import int64, uint32, uint64
from sampinf.kernels.jit import inlined, inner
from sampinf.model.indexed import Codes, Floats, Ints
from sampinf.problem.unit_propagation import OPEN, ClauseIndex, open_literals

BOOLEANS, CLAUSES, KEY, DECISION, NODE = 0, 2, 4, 6, 7  # columns of `table`; the first three are pairs
_SHORTNESS = 100.0  # a clause of k open literals counts 1 + this / k^2, so that the tightest choice is made first
_UNFINISHED = 1e8  # for the other states of the variable that was just decided. Half-set variables spoil the cache


class Components(NamedTuple):
    table: Ints  # a stack
    scores: Floats  # of each one's decision
    members: Codes  # all booleans, and then all listed clauses, numbered on from them
    hashes: Ints  # [member, 2]
    priorities: Floats  # of each boolean, for being decided
    sources: Ints  # the variable of each boolean
    counts: Floats  # scratch: each boolean's clauses
    roots: Codes  # scratch: a union-find forest over the booleans
    parts: Ints  # scratch: each member's component, or -1
    before: Codes  # scratch: `members` before they were sorted

    @classmethod
    def of(cls, index: ClauseIndex, priorities: Floats, sources: Ints) -> "Components":
        """The first holds everything."""
        booleans, size = len(priorities), len(priorities) + len(index.penalties)
        table, members = np.zeros((booleans + 2, NODE + 1), np.int64), np.arange(size, dtype=np.uint32)
        table[0, :NODE] = 0, booleans, booleans, size, 0, 0, index.given ^ 1
        hashes = np.random.default_rng(0).integers(-(2**63), 2**63, (size, 2))
        scratch = np.zeros(booleans), members[:booleans].copy(), np.zeros(size, np.int64), members.copy()
        return cls(table, np.zeros(len(table)), members, hashes, priorities, sources, *scratch)


@inlined
def _root(roots: Codes, boolean: int) -> int:
    while roots[boolean] != boolean:
        roots[boolean] = roots[roots[boolean]]
        boolean = roots[boolean]
    return boolean


@inner
def _join(index: ClauseIndex, own: Components, values: Codes, whole: Ints) -> tuple[float, int]:
    """Leaves in `parts` a boolean of each live clause. Returns ln of the broken clauses' penalties, and the steps."""
    members, roots, counts, penalty, steps = own.members, own.roots, own.counts, 0.0, 0
    for boolean in members[whole[BOOLEANS] : whole[BOOLEANS + 1]]:
        roots[boolean], counts[boolean], own.parts[boolean] = boolean, 0, -1
    for member in members[whole[CLAUSES] : whole[CLAUSES + 1]]:
        clause, first = uint32(member - len(roots)), -1
        steps += 6 + int64(index.start[clause + 1]) - int64(index.start[clause])
        left = open_literals(index, values, clause)
        if left == 0:
            penalty += index.penalties[clause]
        elif left > 0:
            count = 1 + _SHORTNESS / (left * left)
            for place in range(index.start[clause], index.start[clause + 1]):
                literal = index.literals[place]
                if values[literal] == OPEN:
                    counts[literal >> 1] += count
                    root = _root(roots, uint32(literal >> 1))
                    first = root if first < 0 else first
                    roots[root] = first
            steps += 4 * left
        own.parts[member] = first
    for boolean in members[whole[BOOLEANS] : whole[BOOLEANS + 1]]:
        if values[2 * boolean] == OPEN:
            root, first, end = (
                _root(roots, boolean),
                index.implied_start[2 * boolean],
                index.implied_start[2 * boolean + 2],
            )
            steps, neighbours = steps + 14 + int64(end) - int64(first), 0
            for place in range(first, end):
                literal = index.implied[place]
                if values[literal] == OPEN:
                    neighbours += 1
                    if roots[literal >> 1] != root:
                        roots[_root(roots, uint32(literal >> 1))] = root
            counts[boolean] += neighbours
    return penalty, steps


@inner
def _sort(own: Components, column: int, first: int, end: int, top: int, new_top: int) -> None:
    """Bring each new component's members together, given their numbers in the pair of columns. The rest go last."""
    table, at = own.table, first
    for part in range(top, new_top):
        at, table[part, column], table[part, column + 1] = at + table[part, column + 1], at, at
    for place in range(first, end):
        own.before[uint64(place)] = own.members[uint64(place)]
    for member in own.before[first:end]:
        part = own.parts[member]
        if part < 0:
            own.members[uint64(at)], at = member, at + 1
        else:
            own.members[uint64(table[part, column + 1])] = member
            table[part, column + 1] += 1


@inlined
def _enrol(own: Components, member: int, part: int, column: int) -> None:
    row, own.parts[member] = uint64(part), part
    own.table[row, column + 1] += 1
    own.table[row, KEY] ^= own.hashes[member, 0]
    own.table[row, KEY + 1] ^= own.hashes[member, 1]


@inner
def split(
    index: ClauseIndex, own: Components, values: Codes, activity: Floats, component: int, top: int
) -> tuple[int, float, int]:
    """Push the parts from `top` on, the largest last. Returns the new top, ln of the penalties, and the steps.

    A part's decision is its boolean with the highest sum of priority, clauses and conflicts, as in sharpSAT-TD
    (Korhonen and Järvisalo 2021).
    """
    table, whole, new_top, recency = own.table, own.table[component], top, 1 / activity[-1]
    penalty, steps = _join(index, own, values, whole)
    for boolean in own.members[whole[BOOLEANS] : whole[BOOLEANS + 1]]:
        if values[2 * boolean] == OPEN:
            root = _root(own.roots, boolean)
            if own.parts[root] < 0:
                own.parts[root], own.scores[new_top] = new_top, -np.inf
                for column in range(NODE):
                    table[new_top, column] = 0
                new_top += 1
            part = own.parts[root]
            _enrol(own, boolean, part, BOOLEANS)
            score = own.priorities[boolean] + own.counts[boolean] + activity[boolean] * recency
            score += _UNFINISHED * (own.sources[boolean] == own.sources[whole[DECISION] >> 1])
            if score > own.scores[part]:
                own.scores[part], table[part, DECISION] = score, 2 * boolean + 1
    for member in own.members[whole[CLAUSES] : whole[CLAUSES + 1]]:
        if own.parts[member] >= 0:
            _enrol(own, member, own.parts[own.parts[member]], CLAUSES)
    for column in range(BOOLEANS, KEY, 2):
        _sort(own, column, whole[column], whole[column + 1], top, new_top)
    for part in range(top, new_top - 1):
        if (
            table[part, BOOLEANS + 1] - table[part, BOOLEANS]
            > table[new_top - 1, BOOLEANS + 1] - table[new_top - 1, BOOLEANS]
        ):
            for column in range(NODE):
                table[part, column], table[new_top - 1, column] = table[new_top - 1, column], table[part, column]
    return new_top, penalty, steps
