"""The target distribution: a model given its evidence, with the variables that are wanted of it."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from sampinf.errors import ImpossibleEvidenceError
from sampinf.model.indexed import Bools, Codes, Findings, IndexedGate, IndexedModel, Ints, starts
from sampinf.problem.chains import rechained
from sampinf.problem.order import Order, find_order
from sampinf.problem.readout import Readout
from sampinf.problem.reduction import Problem, positions, reduce
from sampinf.problem.satisfiability import Feasibility

_SECOND_GAIN = 10  # entries for each unit of affordable work. A longer search seldom brings a costlier order in reach


class Target:
    """It keeps what every method derives from it. With no `wanted` variables, only its total weight is of interest."""

    needs_total = False  # whether the parts that do not bear on the wanted variables must be summed too

    def __init__(self, model: IndexedModel, findings: Findings, wanted: Sequence[int] | Ints) -> None:
        self.findings, self.wanted = findings, np.array(wanted, np.int64)
        self.model, self._sweep = rechained(model, findings, self.wanted)
        self.cards = model.factors.cards[self.wanted]
        self._orders: dict[bool, tuple[float, Order]] = {}
        self._allowed: Bools | None = None  # the model's states, less those that `prune` has removed
        self._zeros: tuple[Problem, Feasibility] | None = None
        self.log_floor = -np.inf  # a proved lower bound on ln of the problem's total

    def reduced(self, without: Sequence[IndexedGate] = ()) -> Problem:
        """With all its independent parts. The gates that it is `without` still rule out what they did."""
        wanted = None if len(self.wanted) == self.model.visible else self.wanted.tolist()
        allowed = self.reduced().kept if without else self._allowed
        if (problem := reduce(self.model, self.findings, wanted, allowed=allowed, without=without)).impossible:
            raise self.impossible()
        return problem

    def feasibility(self, stop: Callable[[], bool]) -> Feasibility:
        """The SAT solver's work on it so far."""
        if not self._zeros:
            self._zeros = (problem := self.reduced()), Feasibility(problem.core, stop)
        return self._zeros[1]

    def prune(self) -> bool:
        """Remove the states that `feasibility` has proved impossible. Whether there were any."""
        assert self._zeros
        problem, feasibility = self._zeros
        if feasibility.is_feasible is False:
            raise self.impossible()
        if not len(states := np.flatnonzero(feasibility.is_impossible)):
            return False
        self._allowed, self._orders = np.ones_like(problem.kept), {}
        self._allowed[problem.places()[states]] = False
        del self._parts
        vars(self).pop("readout", None)
        return True

    def solutions(self, problem: Problem, count: int, work: float) -> Codes:
        """Up to `count` from `feasibility`, as [variable, solution] of one of this target's problems."""
        assert self._zeros
        solved, feasibility = self._zeros
        found = feasibility.solutions(count, work)
        places = solved.places()[starts(solved.core.cards)[:-1, None] + found]
        numbers = solved.numbers(problem.source[: len(problem.core.cards)])
        codes = np.zeros((len(problem.source), found.shape[1]), np.uint16)
        codes[: len(numbers)] = (
            positions(problem.places(), len(problem.kept))[places[numbers]] - starts(problem.core.cards)[:-1, None]
        )
        return codes

    @cached_property
    def _parts(self) -> tuple[Problem, Problem | None]:
        problem = self.reduced()
        if len(self.wanted) == self.model.visible or self.needs_total or not len(self.wanted):
            return problem, None
        return problem.split(self.wanted.tolist())

    @property
    def problem(self) -> Problem:
        """Raises ImpossibleEvidenceError where arc consistency proves that."""
        return self._parts[0]

    @property
    def aside(self) -> Problem | None:
        """The parts that do not bear on the wanted variables, if the evidence may be impossible there."""
        return self._parts[1]

    @cached_property
    def readout(self) -> Readout:
        return Readout(self.problem, self.wanted)

    @property
    def sweep(self) -> Ints | None:
        """The stage of each of the problem's variables in a sweep along the chains of noisy gates, if there is one."""
        return None if self._sweep is None else self._sweep[self.problem.source]

    @property
    def log_ceiling(self) -> float:
        """A bound on ln of the total. That of a Bayesian network is 1, times each finding's largest weight."""
        if self.model.order is None:
            return np.inf
        with np.errstate(divide="ignore"):
            return float(np.log([weights.max() for weights in self.findings.values()]).sum())

    def elimination_order(self, work: float, with_barren: bool, affordable: float = np.inf) -> Order:
        """The best found with so much `work`, for the core or for the whole problem.

        One that is far from `affordable` may be partial.
        """
        with_barren = with_barren and self.problem.barren > 0
        factors = self.problem.factors if with_barren else self.problem.core
        spent, order = self._orders.get(with_barren, (0.0, None))
        may_gain = order and (order.is_partial or spent < work / 2) and order.work < _SECOND_GAIN * affordable
        if not order or may_gain:
            order = find_order(factors, work, affordable=affordable, sweep=self.sweep, may_give_up=True)
            self._orders[with_barren] = work, order
        return order

    def forget_orders(self) -> None:
        """After a short search, whose poor order must not discourage a long one."""
        self._orders = {}

    def impossible(self) -> ImpossibleEvidenceError:
        return ImpossibleEvidenceError()
