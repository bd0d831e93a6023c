"""What every sampler is built from."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sampinf.planning import costs
from sampinf.problem.sizing import Allowance
from sampinf.problem.target import Target
from sampinf.runtime.budget import Budget
from sampinf.runtime.deadline import Deadline
from sampinf.samplers.importance.proposal import Proposal

if TYPE_CHECKING:
    from sampinf.samplers.smc.exploration import Exploration


class Setting:
    """A target, the call's budget, and the `allowance` for getting ready. Samplers in one setting share a proposal."""

    def __init__(self, target: Target, budget: Budget, allowance: Allowance) -> None:
        self.target, self.budget, self.allowance = target, budget, allowance
        self._explorations: list[Exploration] = []

    def allowing(self, allowance: Allowance) -> "Setting":
        """Another setting, which shares this one's exploration."""
        other = Setting(self.target, self.budget, allowance)
        other._explorations = self._explorations
        return other

    @property
    def is_explored(self) -> bool:
        return bool(self._explorations)

    @property
    def exploration(self) -> "Exploration":
        from sampinf.samplers.smc.exploration import Exploration  # here, so that exact answers do not wait for it

        if not self._explorations:
            self._explorations.append(Exploration(self.target, self.budget.memory / 4))
        return self._explorations[0]

    @property
    def is_comparable(self) -> bool:
        """With gates, the exploration keeps even the parts that the query does not need, and so has another total."""
        return len(self.exploration.model.chained.source) == len(self.target.problem.source)

    @property
    def exploration_cost(self) -> float:
        """The work that a sampler still needs for `exploration`, beside its allowance."""
        from sampinf.samplers.smc.exploration import Exploration

        return Exploration.cost(self.target) if self.is_explored else Exploration.first_cost(self.target)

    @property
    def proposal_cost(self) -> float:
        """The work that is still needed for `proposal`."""
        least = costs.PROPOSAL_AXIS * len(self.target.problem.factors.scopes)
        return 0.0 if "proposal" in vars(self) else self.allowance.work + least

    @cached_property
    def proposal(self) -> Proposal:
        target = self.target
        order = target.elimination_order(self.allowance.work / 3, with_barren=False)
        stop = Deadline(self.budget.left / 2)  # the rest is for its draws
        proposal = Proposal(target.problem, order, target.readout, self.allowance, stop)
        if proposal.log_bound == -np.inf:
            raise target.impossible()
        return proposal

    def require_possible(self) -> bool:
        """For a sampler that finds nothing feasible: whether the SAT solver does. Raises if it proves nothing is."""
        if (is_feasible := self.target.feasibility(self.budget.is_over).decide(self.allowance.work)) is False:
            raise self.target.impossible()
        return bool(is_feasible)

    @property
    def spare_bytes(self) -> float:
        """For particles or chains, beside the proposal and the copies of the factors."""
        memory, tables = self.budget.memory, self.proposal.values.nbytes + 3 * self.target.problem.core.values.nbytes
        return max(0.8 * memory - tables, memory / 8)
