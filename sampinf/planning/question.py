"""What a task asks, and what comes back. Each kind of question says how each kind of method answers it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sampinf.estimates.batches import Sampler
from sampinf.estimates.call import Call
from sampinf.estimates.driver import Check
from sampinf.estimates.statistics import Statistic
from sampinf.exact.enumeration import LogJoint
from sampinf.exact.model_count import ModelCount
from sampinf.model.indexed import Bools, Factors, Findings, IndexedModel, Ints
from sampinf.model.network import Model
from sampinf.problem.buckets import lay_out
from sampinf.problem.order import Order
from sampinf.problem.sizing import Allowance
from sampinf.problem.target import Target


class Effort(NamedTuple):
    """Of a sampled estimate."""

    width: float = math.inf  # half the widest interval
    work: float = 0.0  # counted
    efficiency: float = 0.0  # the effective share of the draws

    def refuted(self) -> "Effort":
        """For draws that are known to have missed something, whose narrow intervals say nothing."""
        return self._replace(width=max(self.width, 1.0))


@dataclass
class Answer[Numbers]:
    """`details` are the fields of the result's `Run`, such as `doubt`."""

    numbers: Numbers
    method: str
    reason: str
    details: dict[str, Any]
    finished: bool = True  # whether no other plan need be tried
    log_bound: float = math.inf  # on ln of the total
    effort: Effort = Effort(0.0)

    @property
    def doubt(self) -> str:
        return str(self.details.get("doubt", ""))

    @property
    def is_short(self) -> bool:
        """Of a tolerance. Under a relative one, the answer with the narrower intervals may be the one that is."""
        return bool(self.details.get("shortfall"))


class Question[Numbers](Target):
    task: str  # of the registry
    passes = 1.0  # the cost of elimination, in upward passes

    def __init__(
        self, network: Model, findings: Findings, wanted: Sequence[int] | Ints = (), model: IndexedModel | None = None
    ) -> None:
        """`model` stands in for the network's own arrays, and may have more variables."""
        super().__init__(model or network.indexed, findings, wanted)
        self.network = network

    def with_codes(self, codes: Sequence[int] | Ints, places: slice = slice(None)) -> Findings:
        """The findings, and that the wanted variables in these `places` have these states."""
        findings = dict(self.findings)
        for variable, card, code in zip(self.wanted[places].tolist(), self.cards[places], codes, strict=True):
            findings[variable] = findings.get(variable, 1.0) * (np.arange(card) == code)
        return findings

    @property
    def factors(self) -> Factors:
        """What elimination works on."""
        return self.problem.factors

    @property
    def maxed(self) -> Bools:
        """Which of the problem's variables are maximised."""
        return np.zeros(len(self.problem.source), np.bool_)

    @property
    def graph_passes(self) -> float:
        """That `by_counting` takes, at most."""
        return 1

    def log10(self, log_total: float) -> float:
        """Rounding must not take a probability above 1."""
        return (min(log_total, self.log_ceiling) if log_total > 0 else log_total) / math.log(10)

    def order(self, allowance: Allowance) -> Order:
        """An order for them, from a search that is worth its while if elimination may take `allowance`."""
        raise NotImplementedError

    def fits(self, order: Order, allowance: Allowance) -> bool:
        """Whether elimination in this order fits."""
        if not allowance.covers(order, self.passes):
            return False
        cap = allowance.max_table
        return order.work <= cap or not lay_out(self.factors, order.variables, cap).is_split

    def bounded(self, numbers: Numbers) -> Numbers:
        """An unreliable answer, put right as far as `log_floor` can."""
        return numbers

    def by_enumeration(self, call: Call, joint: LogJoint) -> Numbers:
        raise NotImplementedError

    def by_elimination(self, call: Call, order: Order, allowance: Allowance) -> Numbers | None:
        raise NotImplementedError

    def by_counting(self, call: Call, count: ModelCount) -> Numbers | None:
        """Once its search is done, and has found weight. None if the time ran out."""
        raise NotImplementedError

    def statistic(self) -> Statistic:
        """What is estimated, or what a pilot run estimates."""
        raise NotImplementedError

    def by_sampling(self, call: Call, method: str, sampler: Sampler, check: Check) -> Answer[Numbers | None]:
        """Its numbers are None if no draw was feasible."""
        raise NotImplementedError
