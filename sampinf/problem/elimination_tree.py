"""The variables that a search decides first, so that the model falls apart: those at the centre of an order's tree."""

import math

import numpy as np

from sampinf.kernels.casts import int64
from sampinf.kernels.jit import kernel
from sampinf.model.indexed import Factors, Floats, Ints
from sampinf.problem.graph import memberships
from sampinf.problem.order import Order
from sampinf.problem.reduction import positions

_SCALE, _MOST = 100.0, 1e7  # as in sharpSAT-TD


@kernel
def _walk(scope_start: Ints, scopes: Ints, member_start: Ints, members: Ints, levels: Ints) -> tuple[Ints, Ints, Ints]:
    """For variables that are numbered in order: each bucket's parent and width, and each variable's least of `levels`.

    A variable is in every bucket on the way up to its own from the first variable of any of its tables (Liu 1990).
    """
    count, least = len(levels), levels.copy()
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
                least[variable] = min(least[variable], levels[bucket])
                bucket = parents[bucket]
    return parents, widths, least


@kernel
def _levels(parents: Ints, widths: Ints) -> Ints:
    """The number of cliques between each bucket and the centroid of its tree."""
    sizes, levels, centres = np.ones(len(parents), np.int64), np.zeros(len(parents), np.int64), parents.copy()
    for bucket in range(len(parents)):
        sizes[parents[bucket]] += sizes[bucket] * (parents[bucket] != bucket)
    roots = parents.copy()
    for bucket in range(len(parents) - 1, -1, -1):
        parent = parents[bucket]
        roots[bucket] = roots[parent]
        if 2 * sizes[bucket] > sizes[roots[bucket]]:  # on the way down to the centroid, which is the last such
            centres[roots[bucket]] = bucket
        if parent != bucket:
            step = int64(widths[bucket] != widths[parent] + 1)
            levels[bucket] = levels[parent] + (-step if centres[roots[bucket]] == bucket else step)
    return levels - levels[centres[roots]]


def priorities(factors: Factors, order: Order) -> Floats:
    """The narrower the tree is for its size, the more they weigh (Korhonen and Järvisalo 2021)."""
    if order.is_partial or not (count := len(factors.cards)):
        return np.zeros(len(factors.cards))
    place = positions(order.variables, count)
    scopes = place[factors.scopes[: factors.scope_start[-1]]]
    graph = factors.scope_start, scopes, *memberships(count, factors.scope_start, scopes)
    parents, widths, _ = _walk(*graph, np.zeros(count, np.int64))
    levels, ratio = _walk(*graph, _levels(parents, widths))[2], count / widths.max(initial=1)
    return -min(_SCALE * math.exp(min(ratio, 100)) / count, _MOST) * levels[place] / levels.max(initial=1)
