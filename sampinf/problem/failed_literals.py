"""Failed-literal probing (Freeman 1995): a literal whose unit propagation ends in a conflict is false.

Only the literals of clauses that have just become short are tried, as in sharpSAT (Thurley 2006).
"""

from typing import NamedTuple

import numpy as np

from sampinf.kernels.casts import int64
from sampinf.kernels.jit import inner
from sampinf.model.indexed import Codes, Floats, Ints
from sampinf.problem.unit_propagation import OPEN, ClauseIndex, open_literals, propagate, undo

# Of a clause, for each to be tried as true and as false. Some planning problems are out of reach without the second.
_MOST_OPEN, _MOST_OPEN_DENIED = 4, 2


class Probes(NamedTuple):
    passed: Ints  # by literal: the last round in which it followed from one that did not fail. The last is this round
    activity: Floats  # by boolean: its conflicts, with the recent ones counting most. The last is what the next adds

    @classmethod
    def of(cls, index: ClauseIndex) -> "Probes":
        return cls(np.zeros(len(index.weights) + 1, np.int64), np.append(np.zeros(len(index.weights) // 2), 1.0))


@inner
def probe(
    index: ClauseIndex, probes: Probes, values: Codes, trail: Codes, head: int, end: int
) -> tuple[int, int, int, int]:
    """Around the trail's literals from `head` on. Returns what `propagate` does, and the number that failed."""
    passed, steps, failures, round_end = probes.passed, 0, 0, head
    while head < end:
        if head == round_end:
            passed[-1], round_end = passed[-1] + 1, end
        for place in range(index.shortened_start[trail[head]], index.shortened_start[trail[head] + 1]):
            clause, steps = index.shortened[place], steps + 4
            left = open_literals(index, values, clause)
            if left <= 0 or left > _MOST_OPEN:
                continue
            for at in range(index.start[clause], index.start[clause + 1]):
                for denied in range(1 + (left <= _MOST_OPEN_DENIED)):
                    literal = int64(index.literals[at]) ^ denied
                    if values[literal] != OPEN or passed[literal] == passed[-1]:
                        continue
                    reached, conflict, taken = propagate(index, values, trail, end, literal)
                    for implied in trail[end : reached if conflict < 0 else end]:
                        passed[implied] = passed[-1]
                    undo(values, trail, end, reached)
                    steps += taken
                    if conflict >= 0:
                        probes.activity[literal >> 1] += probes.activity[-1]
                        end, conflict, taken = propagate(index, values, trail, end, literal ^ 1)
                        steps, failures = steps + taken, failures + 1
                        if conflict >= 0:
                            return end, conflict, steps, failures
        head += 1
    return end, -1, steps, failures
