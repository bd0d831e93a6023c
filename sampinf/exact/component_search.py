"""Weighted model counting by search with cached components (Sang, Beame and Kautz 2005).

    Z(component) = sum over both values of a boolean of (the weight of what follows) * product of Z(parts that remain)

A component that has been met before is looked up. So the work grows with the number of distinct feasible components,
and not with the width of the graph. The search can pause at any point, and its trace is an AND/OR graph.
"""

import math
from typing import NamedTuple

import numpy as np

from sampinf.exact.and_or_graph import CHILDREN, END, LITERALS, Graph
from sampinf.exact.components import BOOLEANS, DECISION, KEY, NODE, Components, split
from sampinf.kernels.casts import int64
from sampinf.kernels.jit import in_place, inner
from sampinf.model.indexed import Codes, Floats, Ints
from sampinf.planning import costs
from sampinf.problem.clauses import Clauses
from sampinf.problem.failed_literals import Probes, probe
from sampinf.problem.unit_propagation import ClauseIndex, propagate, undo

_DECAY = 1.001  # of the activity, at each conflict
_LEAST_PROBED = 10  # booleans of a component
_PROBE_GAIN, _PROBE_SHARE = 4.0, 0.05  # the steps that probing earns: for each failure in splits, and of all the others
_FIRST_NODES = 2**10

# A frame is a component in the middle of a branch. Its parts are those from _FIRST to _END, and _NEXT is due.
_COMPONENT, _BRANCH, _TRAIL, _FIRST, _NEXT, _END = range(6)
_OWN, _PRODUCT, _EARLIER = 0, 2, 3  # columns of `logs`: each branch's own weight, this one's value so far, the first's
_DEPTH, _TRAIL_END, _NODES, _ITEMS, _STEPS, _CREDIT = range(6)  # `registers`


class _Stack(NamedTuple):
    values: Codes  # of the literals
    trail: Codes
    frames: Ints
    logs: Floats
    spans: Codes  # of each frame's node
    registers: Ints


class _Cache(NamedTuple):
    slots: Codes  # open addressing: a node's number + 1, or 0
    keys: Ints  # [node, 2]
    values: Floats  # ln Z


@inner
def _slot(cache: _Cache, key: Ints) -> int:
    """Where the key is, or the empty slot where it belongs."""
    slot = key[0] & (len(cache.slots) - 1)
    while cache.slots[slot]:
        node = cache.slots[slot] - 1
        if cache.keys[node, 0] == key[0] and cache.keys[node, 1] == key[1]:
            break
        slot = (slot + 1) & (len(cache.slots) - 1)
    return slot


@in_place
def _rehash(cache: _Cache, nodes: int) -> None:
    for node in range(nodes):
        cache.slots[_slot(cache, cache.keys[node])] = node + 1


@inner
def _open(index: ClauseIndex, parts: Components, probes: Probes, stack: _Stack) -> None:
    """Make the top frame's decision, and push the parts that remain."""
    values, trail, registers, activity = stack.values, stack.trail, stack.registers, probes.activity
    frame, logs = stack.frames[registers[_DEPTH]], stack.logs[registers[_DEPTH]]
    row, head = parts.table[frame[_COMPONENT]], frame[_TRAIL]
    end, conflict, steps = propagate(index, values, trail, head, row[DECISION] ^ frame[_BRANCH])
    failures, weight, frame[_NEXT], frame[_END] = 0, -np.inf, frame[_FIRST], frame[_FIRST]
    if conflict < 0 and registers[_CREDIT] >= 0 and row[BOOLEANS + 1] - row[BOOLEANS] > _LEAST_PROBED:
        end, conflict, taken, failures = probe(index, probes, values, trail, head, end)
        steps, registers[_CREDIT] = steps + taken, registers[_CREDIT] - taken
    if conflict < 0:
        frame[_END], weight, taken = split(index, parts, values, activity, frame[_COMPONENT], frame[_FIRST])
        steps, registers[_CREDIT] = steps + taken, registers[_CREDIT] + int(_PROBE_SHARE * taken)
        for literal in trail[head:end]:
            weight += index.weights[literal]
    else:
        activity[conflict >> 1] += activity[-1]
        activity[trail[head] >> 1] += activity[-1]
        activity[-1] *= _DECAY
        for boolean in range(len(activity) if activity[-1] > 1e50 else 0):
            activity[boolean] *= 1e-50
    registers[_CREDIT] += int(_PROBE_GAIN * steps * (failures + (conflict >= 0)))
    logs[_OWN + frame[_BRANCH]] = logs[_PRODUCT] = weight
    registers[_TRAIL_END], registers[_STEPS] = end, registers[_STEPS] + steps + 60


@inner
def _close(parts: Components, stack: _Stack, graph: Graph, records: bool) -> None:
    """Record the top frame's branch, and take its decision back."""
    registers = stack.registers
    frame, logs = stack.frames[registers[_DEPTH]], stack.logs[registers[_DEPTH]]
    if logs[_PRODUCT] == -np.inf:
        logs[_OWN + frame[_BRANCH]] = -np.inf
    elif records:
        span, at = stack.spans[registers[_DEPTH], frame[_BRANCH]], registers[_ITEMS]
        span[LITERALS] = at
        for literal in stack.trail[frame[_TRAIL] : registers[_TRAIL_END]]:
            graph.items[at], at = literal, at + 1
        span[CHILDREN] = at
        for part in range(frame[_FIRST], frame[_END]):
            graph.items[at], at = parts.table[part, NODE], at + 1
        span[END] = registers[_ITEMS] = at
    undo(stack.values, stack.trail, frame[_TRAIL], registers[_TRAIL_END])
    registers[_TRAIL_END] = frame[_TRAIL]


@inner
def _finish(parts: Components, stack: _Stack, graph: Graph, cache: _Cache, records: bool) -> None:
    """Make the top frame a node, and pop it."""
    depth, node = stack.registers[_DEPTH], stack.registers[_NODES]
    key, logs = parts.table[stack.frames[depth, _COMPONENT], KEY:], stack.logs[depth]
    cache.slots[_slot(cache, key)], cache.values[node] = node + 1, np.logaddexp(logs[_EARLIER], logs[_PRODUCT])
    cache.keys[node, 0], cache.keys[node, 1] = key[0], key[1]
    for branch in range(2 * records):
        graph.weights[node, branch] = logs[_OWN + branch]
        for column in range(END + 1):
            graph.spans[node, branch, column] = stack.spans[depth, branch, column]
    stack.registers[_DEPTH], stack.registers[_NODES] = depth - 1, node + 1


@in_place
def _search(
    index: ClauseIndex, parts: Components, probes: Probes, stack: _Stack, graph: Graph, cache: _Cache, steps: int
) -> None:
    """Until it is done, has taken so many `steps` in all, or may run out of room."""
    registers, records = stack.registers, len(graph.items) > 0
    while registers[_DEPTH] >= 0 and registers[_STEPS] < steps and registers[_NODES] < len(cache.values):
        depth = registers[_DEPTH]
        frame, logs = stack.frames[depth], stack.logs[depth]
        if frame[_NEXT] < 0:
            _open(index, parts, probes, stack)
        elif frame[_NEXT] < frame[_END] and logs[_PRODUCT] > -np.inf:
            registers[_STEPS] += 30
            node = int64(cache.slots[_slot(cache, parts.table[frame[_NEXT], KEY:])]) - 1
            if node >= 0:
                parts.table[frame[_NEXT], NODE] = node
                logs[_PRODUCT], frame[_NEXT] = logs[_PRODUCT] + cache.values[node], frame[_NEXT] + 1
            else:
                child, registers[_DEPTH] = stack.frames[depth + 1], depth + 1
                child[_COMPONENT], child[_BRANCH], child[_TRAIL] = frame[_NEXT], 0, registers[_TRAIL_END]
                child[_FIRST], child[_NEXT], stack.logs[depth + 1, _EARLIER] = frame[_END], -1, -np.inf
        elif records and registers[_ITEMS] + len(stack.trail) > len(graph.items):
            return
        else:
            _close(parts, stack, graph, records)
            if frame[_BRANCH]:
                _finish(parts, stack, graph, cache, records)
            else:
                frame[_BRANCH], frame[_NEXT], logs[_EARLIER] = 1, -1, logs[_PRODUCT]


def _longer(array: Codes, length: int) -> Codes:
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class ComponentSearch:
    """Booleans with higher `priorities` tend to be decided first. It keeps its graph only if it `records`."""

    def __init__(self, clauses: Clauses, priorities: Floats, records: bool, memory: float) -> None:
        self._index, self._log_constant, self._memory = ClauseIndex.of(clauses), clauses.log_constant, memory
        self._parts = Components.of(self._index, np.append(priorities, 0), np.append(clauses.sources, -1))
        self._probes = Probes.of(self._index)
        booleans, nodes = len(priorities) + 1, _FIRST_NODES * records
        frames, logs = np.zeros((booleans + 1, _END + 1), np.int64), np.full((booleans + 1, _EARLIER + 1), -np.inf)
        frames[0, [_BRANCH, _FIRST, _NEXT]] = 1, 1, -1  # the root has one branch, in which the unit clauses hold
        values, trail = np.zeros(2 * booleans, np.uint8), np.zeros(booleans, np.uint32)
        spans = np.zeros((booleans + 1, 2, END + 1), np.uint32)
        self._stack = _Stack(values, trail, frames, logs, spans, np.zeros(_CREDIT + 1, np.int64))
        self._graph = Graph(
            _longer(spans[:0], nodes), np.empty(4 * booleans * records, np.uint32), np.empty((nodes, 2))
        )
        slots, keys = np.zeros(2 * _FIRST_NODES, np.uint32), np.empty((_FIRST_NODES, 2), np.int64)
        self._cache, self.is_full = _Cache(slots, keys, np.empty(_FIRST_NODES)), False

    @property
    def work(self) -> float:
        return float(self._stack.registers[_STEPS]) * costs.CLAUSE_STEP

    @property
    def nodes(self) -> int:
        return int(self._stack.registers[_NODES])

    @property
    def is_done(self) -> bool:
        return bool(self._stack.registers[_DEPTH] < 0)

    @property
    def graph(self) -> Graph:
        """Once it is done. Its values leave out the clauses' constant."""
        spans, items, weights = self._graph
        return Graph(spans[: self.nodes], items[: self._stack.registers[_ITEMS]], weights[: self.nodes])

    @property
    def log_total(self) -> float:
        """Of the assignments that are counted so far."""
        if self.is_done:
            return self._log_constant + float(self._cache.values[self.nodes - 1])
        depth = self._stack.registers[_DEPTH]
        frames, logs = self._stack.frames[: depth + 1], self._stack.logs[: depth + 1]
        # A branch has a known factor for its frame below only if that is the last of its parts.
        factors = np.where(frames[:-1, _NEXT] == frames[:-1, _END] - 1, logs[:-1, _PRODUCT], -np.inf)
        return self._log_constant + float(np.logaddexp.reduce(np.append(0, factors.cumsum()) + logs[:, _EARLIER]))

    @property
    def progress(self) -> float:
        """The share of the tree that is done, if every branch were as large as its twin (Kilby et al. 2006)."""
        branches = self._stack.frames[1 : self._stack.registers[_DEPTH] + 1, _BRANCH][:1000]
        return 1.0 if self.is_done else float(branches @ 0.5 ** np.arange(1, len(branches) + 1))

    def advance(self, work: float) -> None:
        """Until it is done or full, or has done so much `work` in all."""
        steps = math.ceil(work / costs.CLAUSE_STEP)
        while not self.is_done and not self.is_full and self._stack.registers[_STEPS] < steps:
            self._make_room()
            _search(self._index, self._parts, self._probes, self._stack, self._graph, self._cache, steps)

    def _make_room(self) -> None:
        """An array is doubled only if that fits beside its old copy and, later, the passes over the graph."""
        (spans, items, weights), (slots, keys, values) = self._graph, self._cache
        needs_items = 0 < len(items) < self._stack.registers[_ITEMS] + len(self._stack.trail)
        if needs_items or self.nodes == len(values):
            held = sum(array.nbytes for array in (*self._graph, *self._cache))
            self.is_full = 3 * held > self._memory or len(items) >= 2**31
        if needs_items and not self.is_full:
            self._graph = Graph(spans, items := _longer(items, 2 * len(items)), weights)
        if self.nodes == len(values) and not self.is_full:
            self._graph = Graph(_longer(spans, 2 * len(spans)), items, _longer(weights, 2 * len(spans)))
            slots, keys, values = (
                np.zeros(2 * len(slots), np.uint32),
                _longer(keys, len(slots)),
                _longer(values, len(slots)),
            )
            self._cache = _Cache(slots, keys, values)
            _rehash(self._cache, self.nodes)
