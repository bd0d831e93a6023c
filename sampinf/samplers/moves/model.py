"""Arranging a target for the moves: which variables are free, and which items each of them reaches."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from sampinf.kernels.jit import kernel
from sampinf.kernels.memory import zeros
from sampinf.kernels.simd import LANES
from sampinf.model.indexed import Codes, Factors, IndexedGate, Ints, ranges, starts
from sampinf.planning import costs
from sampinf.problem.functions import Functions, defined_shares, inputs_first, varies
from sampinf.problem.graph import memberships
from sampinf.problem.noisy_or import Level, levels_of, scopes_of
from sampinf.problem.readout import Readout
from sampinf.problem.rearranging import centred, joined, owners, peaks, summed_by_state
from sampinf.problem.reduction import Problem
from sampinf.problem.sweep_orders import breadth_first
from sampinf.problem.target import Target
from sampinf.samplers.moves.circuit import FUNCTION, NOISY_GATE, OR_GATE, OUTPUT, TABLE, Circuit, Gates
from sampinf.samplers.moves.conditionals import table_costs
from sampinf.samplers.moves.tables import Tables, padded

_LEAST_DEFINED = 0.25  # of a table's rows, for it to count as a function and not as a constraint
_MOST_REACH = 200  # items for each axis of the model. Past it a sweep is too slow, and deterministic variables are free


def _live_gates(target: Target) -> list[IndexedGate]:
    """Those whose helpers would otherwise have to be sampled."""
    problem, gates = target.problem, target.model.gates
    numbers, core = problem.numbers(np.arange(len(problem.source_start) - 1)), len(problem.core.cards)
    live = [gate for gate in gates if ((numbers[gate.helpers] >= 0) & (numbers[gate.helpers] < core)).any()]
    return [gate for gate in live if levels_of(gate, problem, numbers) is not None]


class MoveModel:
    """`chained` is the problem with every gate as a chain of tables. `problem` lacks the gates that are `levels`."""

    def __init__(self, chained: Problem, problem: Problem, gates: Sequence[IndexedGate], wanted: Ints) -> None:
        self.chained = chained
        self.problem = problem.renumbered(breadth_first(problem.core))  # neighbours then share the cache
        numbers = self.problem.numbers(np.arange(len(self.problem.source_start) - 1))
        self.levels = [level for gate in gates for level in levels_of(gate, self.problem, numbers) or ()]
        self.readout, self.cards = Readout(self.problem, wanted), self.problem.factors.cards
        self.state_start = starts(self.cards)
        core = self.problem.core._replace(cards=self.cards)
        if not self._arrange(core, np.flatnonzero(defined_shares(core) >= _LEAST_DEFINED), follow_gates=True):
            self._arrange(core, np.zeros(0, np.int64), follow_gates=False)

    @classmethod
    def of(cls, target: Target) -> Self:
        if not (gates := _live_gates(target)):
            return cls(target.problem, target.problem, (), target.wanted)
        chained = target.reduced()
        return cls(chained, target.reduced(gates), gates, target.wanted)

    def _arrange(self, core: Factors, candidates: Ints, follow_gates: bool) -> bool:
        """False if the free variables reach too many items."""
        count, levels = len(self.cards), self.levels
        ors = np.flatnonzero([follow_gates and level.is_deterministic for level in levels])
        functions = Functions.of(core, candidates)
        outputs = np.append([levels[number].child for number in ors], functions.outputs).astype(np.int64)
        inputs = _listed(scopes_of([levels[number] for number in ors], False), functions.states[1:3])
        distinct = np.sort(np.unique(outputs, return_index=True)[1])
        order = distinct[inputs_first(count, *_chosen(inputs, distinct), outputs[distinct])]
        is_or, used = order < len(ors), order[order >= len(ors)] - len(ors)
        self.deterministic = core.taken(candidates[used])
        is_free = np.arange(count) < count - self.problem.barren
        is_free[outputs[order]] = False

        weights = functions.weights.taken(used)
        scored = joined(core.taken(np.delete(np.arange(len(core.scope_start) - 1), candidates[used])), weights)
        is_unary = (np.diff(scored.scope_start) == 1) & is_free[scored.scopes[scored.scope_start[:-1]]]
        largest = peaks(scored.values, scored.table_start)
        scored.values[:] -= largest.repeat(np.diff(scored.table_start))
        self.unary, log_scale = centred(summed_by_state(scored, np.flatnonzero(is_unary)), self.state_start)
        self.log_constant = self.problem.log_constant + float(largest.sum()) + log_scale
        self.factors = scored.taken(np.flatnonzero(~is_unary & varies(scored)))

        tables, noisy = (
            np.arange(len(self.factors.scope_start) - 1),
            np.delete(np.arange(len(levels)), ors[order[is_or]]),
        )
        numbers = np.where(is_or, np.append(ors, 0)[np.minimum(order, len(ors))], (~is_or).cumsum() - 1)
        kinds = np.where(is_or, OR_GATE, FUNCTION), np.full(len(tables), TABLE), np.full(len(noisy), NOISY_GATE)
        columns = kinds, (numbers, tables, noisy), (outputs[order], np.full(len(tables) + len(noisy), -1))
        items = np.stack([np.concatenate(column) for column in columns], axis=1).astype(np.int32)
        scopes = _listed(_chosen(inputs, order), self.factors[1:3], scopes_of([levels[n] for n in noisy], True))
        room = len(scopes[1]) * (_MOST_REACH if len(order) else 1)
        self.reach_start, reach = _reach(*memberships(count, *scopes), items[:, OUTPUT].copy(), is_free, room)
        if self.reach_start[-1] > room:
            return False
        self.reach = (np.sort(owners(self.reach_start) * len(items) + reach) % max(len(items), 1)).astype(np.int32)
        followed, gates = Tables.of(functions.states.taken(used)), _gates(levels, self.cards)
        parts = padded(self.unary), items, len(order), followed, Tables.of(self.factors), gates
        self.circuit = Circuit(self.state_start, np.flatnonzero(is_free), *parts)
        return True

    @cached_property
    def has_zeros(self) -> bool:
        may_fail = (not level.leak or level.certain in level.effects for level in self.levels)
        return any(may_fail) or bool(np.isneginf(self.factors.values).any())

    @cached_property
    def item_costs(self) -> np.ndarray:
        """Of going through each item once, for one lane."""
        kinds, numbers, _ = self.circuit.items.T
        result = np.where(kinds == NOISY_GATE, costs.METROPOLIS_GATE, 0.0) + costs.METROPOLIS_ITEM
        for kind, tables in ((FUNCTION, self.circuit.functions), (TABLE, self.circuit.tables)):
            result[kinds == kind] += sum(table_costs(tables))[numbers[kinds == kind]]  # type: ignore[index]
        return result

    @cached_property
    def evaluation_cost(self) -> float:
        rows = len(self.circuit.free) + len(self.circuit.gates.causes)
        return float(self.item_costs.sum()) + costs.METROPOLIS_ITEM * rows

    def population(self, count: int) -> Codes:
        """Room for so many particles, in whole tiles."""
        return zeros((-(-count // LANES), len(self.cards), LANES), np.uint16)


def _listed(*lists: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Lists of lists, each given as its starts and its elements, one after another."""
    lengths = np.concatenate([np.diff(start) for start, _ in lists])
    return starts(lengths), np.concatenate([elements[: start[-1]] for start, elements in lists])


def _chosen(lists: tuple[Ints, Ints], chosen: Ints) -> tuple[Ints, Ints]:
    return starts(np.diff(lists[0])[chosen]), lists[1][ranges(lists[0], chosen)]


def _gates(levels: list[Level], cards: Ints) -> Gates:
    parent_start, parents = scopes_of(levels, False)
    effect_start = starts(cards[parents])
    required_start = effect_start[-1] + starts([len(level.required) for level in levels])
    numbers = np.concatenate([[], *(level.effects for level in levels), *(level.required for level in levels)])
    gates = np.stack([[level.child for level in levels], required_start[:-1], np.diff(required_start)], axis=1)
    causes = np.stack([owners(parent_start), effect_start[:-1]], axis=1)[np.argsort(parents, kind="stable")]
    leaks, certain = np.array([level.leak for level in levels]), np.array([level.certain for level in levels])
    cause_start = starts(np.bincount(parents, minlength=len(cards)))
    return Gates(gates.astype(np.int32), leaks, certain, cause_start, causes.astype(np.int32), padded(numbers))


@kernel
def _reach(user_start: Ints, users: Ints, outputs: Codes, is_free: Codes, room: int) -> tuple[Ints, Codes]:
    """The items that each free variable can change, through any functions. It gives up once past `room`."""
    start, reach = np.zeros(len(is_free) + 1, np.int64), np.empty(room + len(outputs), np.int32)
    seen, end = np.zeros(len(outputs), np.int64), 0
    for source in range(len(is_free)):
        head, variable = end, source if is_free[source] and end <= room else -1
        while variable >= 0:
            for item in users[user_start[variable] : user_start[variable + 1]]:
                if seen[item] <= source:
                    seen[item], reach[end] = source + 1, item
                    end += 1
            variable = -1
            while variable < 0 and head < end:
                variable, head = outputs[reach[head]], head + 1
        start[source + 1] = end
    return start, reach[:end]
