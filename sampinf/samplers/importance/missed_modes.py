"""Looking for a mode that importance sampling has missed, with short chains from far-apart starts.

An assignment's weight, over the chance that a sweep drew it, estimates without bias the weight of what that sweep can
reach. So by Markov's inequality a chain that stays in a state shows, near enough, a lower bound on that state's weight.
"""

import math
from functools import cached_property

import numpy as np

from sampinf.estimates.driver import Check
from sampinf.estimates.pool import Pool
from sampinf.model.indexed import Floats, logarithm
from sampinf.problem.rearranging import owners
from sampinf.problem.satisfiability import has_zeros
from sampinf.samplers.gibbs.overdispersed_starts import OverdispersedStarts
from sampinf.samplers.gibbs.sampler import Gibbs
from sampinf.samplers.importance.sampler import Importance
from sampinf.samplers.moves.blocks import LANES
from sampinf.samplers.setting import Setting
from sampinf.samplers.smc.floor_check import FloorCheck

_LOOSE_BOUND = math.log(1e3)  # past it, the proposal may hide a mode that holds much of the weight
_MOST_WORK, _TIME_SHARE = 5e8, 0.05
_RUNS, _SETTLING, _WEIGHED = 2, 3, 5  # of a replicate of chains; sweeps; sweeps
_LEAST_SHARE = 0.01  # of the weight, for a state to be looked for among the particles
_SHORTFALL = 50  # a state whose particles weigh this many times too little was missed
_DWARFING = 0.1  # of all the weight in the pool, that one batch has beyond its own share
_LEAST_PARTICLES = 4096  # that must miss it


class MissedModeCheck(Check):
    """The chains are left out where they would be costly. Annealing has the last word."""

    def __init__(self, setting: Setting, sampler: Importance) -> None:
        self._setting, self._budget = setting, (budget := setting.budget)
        self._work = min(_MOST_WORK, _TIME_SHARE * 1e9 * (budget.options.seconds or math.inf))
        self._sampler, self._stream, self._spare_bytes = sampler, budget.stream("missed modes"), budget.memory / 8
        self._proposal, self._floor_check = sampler.proposal, FloorCheck(setting, sampler)
        self._variables = np.flatnonzero(~self._proposal.collapsed.exact)

    def __call__(self, pool: Pool) -> str:
        if not pool.feasible or self._budget.interrupted:
            return ""
        log_total = min(pool.log_mean, pool.log_bound)
        if self._proposal.log_bound - log_total < _LOOSE_BOUND:
            return ""
        shares = np.exp(np.minimum(np.maximum(self._log_weights, self._island_weights) - log_total, 0))
        if self._misses(np.where(shares > _LEAST_SHARE, shares / _SHORTFALL, 0), pool):
            return "the draws have missed a mode that carries weight, as runs from other starts show"
        return self._floor_check(pool)

    @cached_property
    def _island_weights(self) -> Floats:
        """As `_log_weights`, by particles that look ahead. They reach feasible states that no chain can move to."""
        proposal, problem = self._proposal, self._setting.target.problem
        by_place = np.full(len(problem.kept), -np.inf)
        if has_zeros(problem.core) and self._setting.is_comparable:
            exploration = self._setting.exploration
            for pilot in exploration.looking_ahead(0):
                shown = pilot.log_total + logarithm(exploration.shares(pilot))
                np.maximum.at(by_place, exploration.model.problem.places()[: len(shown)], shown)
        is_drawn = np.isin(owners(proposal.state_start), self._variables)
        return np.where(is_drawn, by_place[problem.places()], -np.inf)

    @cached_property
    def _log_weights(self) -> Floats:
        """For each state of the problem, ln of the weight that a chain has shown it to have."""
        proposal, blocks = self._proposal, self._sampler.blocks
        shown = np.full(proposal.state_start[-1], -np.inf)
        if not blocks or LANES * _RUNS * ((_SETTLING + _WEIGHED) * blocks.cost + 6 * proposal.cost) > self._work:
            return shown
        gibbs = Gibbs(proposal, 0, self._spare_bytes, blocks)
        for run in range(_RUNS):
            if not (state := gibbs.start(self._stream.branch(run), 1)):
                continue
            if run:
                state = state._replace(
                    codes=OverdispersedStarts(proposal).forced(state.codes, self._stream.branch("hubs").key)
                )
            state = gibbs.warm(state, _SETTLING)
            first, stays = state.codes, np.ones((len(self._variables), gibbs.lanes), np.bool_)
            least = np.full(gibbs.lanes, np.inf)
            for _ in range(_WEIGHED):
                state = gibbs.warm(state._replace(sums=np.zeros_like(state.sums)), 1)
                drawn = blocks.own_start[self._variables, None] + state.codes[self._variables]
                log_chances = logarithm(np.take_along_axis(state.sums, drawn, 0).astype(float)).sum(axis=0)
                log_chances[log_chances == -np.inf] = np.inf  # a chain that was forced, and is not yet feasible
                least = np.minimum(least, proposal.log_exact_part + blocks.scores(state.codes) - log_chances)
                stays &= (state.codes == first)[self._variables]
            places = proposal.state_start[self._variables, None] + first[self._variables]
            np.maximum.at(shown, places, np.where(stays, least, -np.inf))
        return shown

    def _misses(self, due: Floats, pool: Pool) -> bool:
        """Whether some state never has its `due` share in batches like the pool's, or only in one that dwarfs those."""
        sampler, state_start, draws = self._sampler, self._proposal.state_start, pool.draws
        size = int(np.clip(draws // sampler.replicates, sampler.least_step, sampler.most_step))
        for made in range(0, max(draws // 4, _LEAST_PARTICLES), size):
            if not due.any():
                break
            codes, weights, log_totals, _ = sampler.proposal.particles(size, self._stream.branch(f"particles {made}"))
            if (log_totals - pool.log_means).max() > math.log(1 + _DWARFING * draws / size):
                return True
            if log_totals.min() > -np.inf:
                places = np.flatnonzero(due)
                variables = np.searchsorted(state_start, places, "right") - 1
                seen = [
                    weights[codes[v] == place - state_start[v]].sum()
                    for v, place in zip(variables, places, strict=True)
                ]
                due[places[seen >= due[places] * size]] = 0
        return bool(due.any())
