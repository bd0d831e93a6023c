"""A layered drawing of an acyclic graph, after Sugiyama, Tagawa and Toda (1981).

An edge that skips layers gets a thin lane of its own in each, so no edge passes behind a box.
"""

import math
from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

BOX_GAP, LANE_GAP = 14.0, 6.0
LAYER_GAP, WIDEST_LAYER_GAP = 30.0, 110.0
SWEEPS = 24
SWEEP_WORK = 200_000  # a large graph gets fewer sweeps


class Layout(NamedTuple):
    """Boxes come first in `centres` and `layers`, then the lanes. A route lists an edge's stops from top to bottom."""

    centres: list[float]
    layers: list[int]
    bands: list[tuple[float, float]]  # the top and bottom of each layer
    routes: list[list[int]]
    width: float


def layered(sizes: Sequence[tuple[float, float]], edges: Sequence[tuple[int, int]]) -> Layout:
    """Place boxes of these widths and heights so that every edge points down."""
    layers = _layers(len(sizes), edges)
    routes = []
    for upper, lower in edges:
        skipped = range(layers[upper] + 1, layers[lower])
        routes.append([upper, *range(len(layers), len(layers) + len(skipped)), lower])
        layers += skipped
    above, below = adjacent(len(layers), [step for route in routes for step in pairwise(route)])
    sweeps = max(2, min(SWEEPS, SWEEP_WORK // max(1, len(layers))))
    rows = _untangled(_first_rows(layers, above, below), above, below, sweeps)
    widths = [width for width, _ in sizes] + [0.0] * (len(layers) - len(sizes))
    centres = _centres(rows, widths, above, below, sweeps)
    bands, top = [], 0.0
    for row in rows:
        bottom = top + max((sizes[node][1] for node in row if node < len(sizes)), default=0.0)
        bands.append((top, bottom))
        reach = max((abs(centres[node] - centres[other]) for node in row for other in below[node]), default=0.0)
        top = bottom + min(WIDEST_LAYER_GAP, LAYER_GAP + reach / 14)  # long, flat edges are hard to follow
    return Layout(
        centres, layers, bands, routes, max((x + w / 2 for x, w in zip(centres, widths, strict=True)), default=0)
    )


def adjacent(count: int, edges: Sequence[tuple[int, int]]) -> tuple[list[list[int]], list[list[int]]]:
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    for upper, lower in edges:
        above[lower].append(upper)
        below[upper].append(lower)
    return above, below


def _layers(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """Each node goes in the first layer below its parents that has room, then sinks if that shortens its edges."""
    parents, children = adjacent(count, edges)
    order = list(TopologicalSorter(dict(enumerate(parents))).static_order())
    room = max(6, round(1.4 * math.sqrt(count)))
    layers, filled = [0] * count, Counter[int]()

    def place(node: int, layer: int, step: int) -> None:
        while filled[layer] >= room:
            layer += step
        layers[node] = layer
        filled[layer] += 1

    for node in order:
        if parents[node]:
            place(node, 1 + max(layers[parent] for parent in parents[node]), 1)
    for node in reversed(order):
        if len(children[node]) > len(parents[node]):
            filled[layers[node]] -= bool(parents[node])
            place(node, min(layers[child] for child in children[node]) - 1, -1)
    for node in order:
        if not parents[node] and not children[node]:
            place(node, 0, 1)
    rank = {layer: number for number, layer in enumerate(sorted(set(layers)))}
    return [rank[layer] for layer in layers]


def _first_rows(layers: list[int], above: list[list[int]], below: list[list[int]]) -> list[list[int]]:
    """Depth-first order, which already draws a tree without crossings."""
    rows: list[list[int]] = [[] for _ in range(max(layers, default=-1) + 1)]
    seen: set[int] = set()
    stack = list(reversed(range(len(layers))))
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            rows[layers[node]].append(node)
            stack += reversed(below[node] + above[node])
    return rows


def _untangled(rows: list[list[int]], above: list[list[int]], below: list[list[int]], sweeps: int) -> list[list[int]]:
    """Sort each row by the mean place of its neighbours, down and up by turns, and keep the fewest crossings."""
    place = {node: at for row in rows for at, node in enumerate(row)}
    best, fewest = [list(row) for row in rows], _crossings(rows, below, place)
    for sweep in range(sweeps):
        neighbours = below if sweep % 2 else above
        for row in reversed(rows) if sweep % 2 else rows:
            tied = [node for node in row if neighbours[node]]
            tied = tied[::-1] if sweep % 4 > 1 else tied  # breaking ties the other way escapes a standstill
            moved = iter(sorted(tied, key=lambda node: fmean([place[other] for other in neighbours[node]])))
            row[:] = [next(moved) if neighbours[node] else node for node in row]
            place.update((node, at) for at, node in enumerate(row))
        if (crossings := _crossings(rows, below, place)) < fewest:
            best, fewest = [list(row) for row in rows], crossings
    return best


def _crossings(rows: list[list[int]], below: list[list[int]], place: dict[int, int]) -> int:
    total = 0
    for row in rows:
        ends: list[int] = []
        for node in row:
            for end in sorted(place[other] for other in below[node]):
                total += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return total


def _centres(
    rows: list[list[int]], widths: list[float], above: list[list[int]], below: list[list[int]], sweeps: int
) -> list[float]:
    """Pull each node towards its neighbours, as far as the order and spacing of its row allow."""
    from scipy.optimize import isotonic_regression

    def spacing(left: int, right: int) -> float:
        return (widths[left] + widths[right]) / 2 + (BOX_GAP if widths[left] or widths[right] else LANE_GAP)

    packed = [[0.0, *accumulate(spacing(*pair) for pair in pairwise(row))] for row in rows]
    centres = [0.0] * len(widths)
    for row, offsets in zip(rows, packed, strict=True):
        for node, offset in zip(row, offsets, strict=True):
            centres[node] = offset - offsets[-1] / 2
    for sweep in range(sweeps):
        for row, offsets in list(zip(rows, packed, strict=True))[:: -1 if sweep % 2 else 1]:
            near = [above[node] + below[node] or [node] for node in row]
            wanted = [fmean([centres[n] for n in nodes]) - offset for nodes, offset in zip(near, offsets, strict=True)]
            pull = [len(nodes) * (1 if widths[node] else 2) for node, nodes in zip(row, near, strict=True)]
            for node, offset, shift in zip(row, offsets, isotonic_regression(wanted, weights=pull).x, strict=True):
                centres[node] = offset + float(shift)
    left = min((centre - width / 2 for centre, width in zip(centres, widths, strict=True)), default=0.0)
    return [centre - left for centre in centres]
