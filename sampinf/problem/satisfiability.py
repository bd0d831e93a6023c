"""What a SAT solver shows of the zeros: whether any assignment is feasible, some that are, and the states in none.

The solver is Glucose (Audemard and Simon 2009), from python-sat. It runs in short slices of counted work, so it keeps
to a deadline and to Ctrl-C, and gives the same answers on every run.
"""

import weakref
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sampinf.model.indexed import Bools, Codes, Factors, Ints
from sampinf.planning import costs
from sampinf.problem.clauses import Clauses, encode

_SLICE = 5e6  # of work, between looks at the clock
_EXPLORING = 50  # times the work of loading the clauses. Planning problems needed 30 to settle every state
_MOST_SOLUTIONS = 512  # that are kept: one for each Markov chain


def has_zeros(factors: Factors) -> bool:
    return bool(factors.values[: factors.table_start[-1]].min(initial=0) == -np.inf)


def signed(literals: Ints) -> list[int]:
    """As the DIMACS format numbers them."""
    numbers: list[int] = (((literals >> 1) + 1) * (2 * (literals & 1) - 1)).tolist()
    return numbers


def listed(clauses: Clauses) -> list[list[int]]:
    literals = signed(clauses.literals)
    return [literals[first:end] for first, end in pairwise(clauses.start.tolist())]


class Solver:
    """Of the hard clauses. It gives up once it is told to `stop`."""

    def __init__(self, clauses: Clauses, stop: Callable[[], bool]) -> None:
        from pysat.solvers import Glucose42  # here, so that a model without zeros does not wait for it

        self._solver, self._stop, self._booleans = Glucose42(listed(clauses)), stop, len(clauses.sources)
        self.work = self.loading = costs.SAT_LITERAL * (len(clauses.literals) + self._booleans)
        self._effort, self._each = (
            0.0,
            costs.SAT_PROPAGATION + costs.SAT_OCCURRENCE * len(clauses.literals) / (self._booleans + 1),
        )
        weakref.finalize(self, self._solver.delete)  # its own clean-up fails if it is left until Python exits

    def prefer(self, truths: Bools) -> None:
        """The values that it tries first."""
        self._solver.set_phases(signed(2 * np.arange(len(truths)) + truths))
        self.work += costs.SAT_LITERAL * len(truths) / 2

    def solve(self, assumed: Sequence[int] = (), work: float = np.inf) -> bool | None:
        """Given some `signed` literals. None if it has done so much `work` in all without an answer."""
        while True:
            self._solver.prop_budget(int(_SLICE / self._each) + self._booleans)
            # To expect an interrupt is to leave the signal handlers and the interpreter's lock to Python.
            is_feasible: bool | None = self._solver.solve_limited(assumed, expect_interrupt=True)
            counts = self._solver.accum_stats()
            effort = self._each * counts["propagations"] + costs.SAT_CONFLICT * counts["conflicts"]
            self.work, self._effort = self.work + costs.SAT_CALL + effort - self._effort, effort
            if is_feasible is not None or self.work >= work or self._stop():
                return is_feasible

    def solution(self) -> Bools:
        """After `solve` has found one."""
        truths, model = np.zeros(self._booleans, np.bool_), self._solver.get_model()[: self._booleans]
        truths[: len(model)] = np.array(model) > 0
        return truths

    def core(self) -> list[int]:
        """After `solve` has found none: assumed literals that cannot all hold."""
        return self._solver.get_core() or []

    def add(self, clause: Sequence[int]) -> None:
        self._solver.add_clause(clause)


class Feasibility:
    """Of some log-tables. Each state ends up in a solution or proved impossible, as in finding a formula's backbone
    (Janota, Lynce and Marques-Silva 2015). The solutions are far apart, but they are not draws from any distribution.
    """

    def __init__(self, factors: Factors, stop: Callable[[], bool]) -> None:
        self._clauses, self._stop, self._rng = encode(factors, with_soft=False), stop, np.random.default_rng(0)
        self._solver, self._truths = Solver(self._clauses, stop), list[Bools]()
        self.is_feasible: bool | None = None
        self.is_impossible, self._is_met = np.zeros((2, len(self._clauses.states)), np.bool_)  # by state

    @property
    def work(self) -> float:
        return self._solver.work

    def decide(self, work: float) -> bool | None:
        """With so much more `work`."""
        if self.is_feasible is None:
            self.is_feasible = self._meet([], self.work + work)
        return self.is_feasible

    def explore(self, work: float, most_work: float) -> None:
        """Settle the states with so much more `work` or, once one proves impossible, with up to `most_work`."""
        end, states = self.work + work, self._clauses.states
        last = self.work + min(work + _EXPLORING * self._solver.loading, most_work)
        for state in self._rng.permutation(len(states)) if self.decide(work) else ():
            if self.work >= end or self._stop():
                return
            if self._is_met[state] or self.is_impossible[state]:
                continue
            if self._meet(literal := signed(states[state : state + 1]), end) is False:
                self.is_impossible[state], end = True, last
                self._solver.add([-literal[0]])

    def _meet(self, assumed: list[int], work: float) -> bool | None:
        """After each solution the solver is steered to the states that none has had, and otherwise at random."""
        states = self._clauses.states
        if is_feasible := self._solver.solve(assumed, work):
            truths = self._solver.solution()
            self._is_met |= truths[states >> 1] == states & 1
            self._truths += [truths] * (len(self._truths) < _MOST_SOLUTIONS)
            wanted, unmet = self._rng.random(len(truths)) < 0.5, states[~self._is_met & ~self.is_impossible]
            wanted[unmet >> 1] = unmet & 1
            self._solver.prefer(wanted)
            self._solver.work += costs.SAT_LITERAL * len(truths) / 2
        return is_feasible

    def solutions(self, count: int = 0, work: float = 0.0) -> Codes:
        """As [variable, solution]: those so far, and up to `count` in all if so much more `work` finds them."""
        end = self.work + work
        while (
            self.is_feasible
            and len(self._truths) < min(count, _MOST_SOLUTIONS)
            and self.work < end
            and not self._stop()
        ):
            self._meet([], end)
        return self._clauses.codes(
            np.array(self._truths, np.uint8).reshape(len(self._truths), len(self._clauses.sources)).T
        )
