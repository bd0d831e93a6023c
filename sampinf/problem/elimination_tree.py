"""Which variables a search should decide first, so that the model falls apart: those at the root of an order's tree."""

import math

import numpy as np

from sampinf.kernels.jit import kernel
from sampinf.model.indexed import Factors, Floats, Ints
from sampinf.problem.graph import memberships
from sampinf.problem.order import Order
from sampinf.problem.reduction import positions

_SCALE, _MOST = 100.0, 1e7  # as in sharpSAT-TD


@kernel
def _levels(scope_start: Ints, scopes: Ints, member_start: Ints, members: Ints) -> tuple[Ints, int]:
    """For variables that are numbered in order: the depth of each one's clique in the junction tree, and the width.

    A variable is in the message of every bucket on the way up to it from the first variable of any of its tables
    (Liu 1990).
    """
    count = len(member_start) - 1
    parents, marks, widths = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, np.int64)
    for variable in range(count):
        parents[variable] = marks[variable] = variable
        for factor in members[member_start[variable] : member_start[variable + 1]]:
            bucket = variable
            for other in scopes[scope_start[factor] : scope_start[factor + 1]]:
                bucket = min(bucket, other)
            while marks[bucket] != variable:
                if parents[bucket] == bucket:
                    parents[bucket] = variable
                marks[bucket], widths[bucket] = variable, widths[bucket] + 1
                bucket = parents[bucket]
    levels, width = np.zeros(count, np.int64), 1
    for variable in range(count - 1, -1, -1):
        parent = parents[variable]
        if parent != variable:
            levels[variable] = levels[parent] + (widths[variable] != widths[parent] + 1)
        width = max(width, widths[variable])
    return levels, width


def priorities(factors: Factors, order: Order) -> Floats:
    """The narrower the tree is for its size, the more they weigh (Korhonen and Järvisalo 2021)."""
    if order.is_partial or not (count := len(factors.cards)):
        return np.zeros(len(factors.cards))
    place = positions(order.variables, count)
    scopes = place[factors.scopes[: factors.scope_start[-1]]]
    levels, width = _levels(factors.scope_start, scopes, *memberships(count, factors.scope_start, scopes))
    return -min(_SCALE * math.exp(min(count / width, 100)) / count, _MOST) * levels[place] / levels.max(initial=1)
