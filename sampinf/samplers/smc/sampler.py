"""Sequential Monte Carlo, along the path that pilot runs favour. Each step of a replicate is one whole population.

Its final particles are resampled and swept a few times, which keeps them properly weighted. A marginal is the mean of
the conditional probabilities in those sweeps, which is Rao-Blackwellisation (Gelfand and Smith 1990).
"""

import math

import numpy as np

from sampinf.estimates.batches import Batch, Sampler
from sampinf.estimates.resampling import relative, shuffled, systematic
from sampinf.kernels.simd import FOLDS, LANES
from sampinf.kernels.streams import Stream
from sampinf.model.indexed import Codes, Ints
from sampinf.planning import costs
from sampinf.samplers.moves.conditionals import count_all
from sampinf.samplers.moves.tables import ROUNDING, Tally
from sampinf.samplers.setting import Setting
from sampinf.samplers.smc.annealing import Annealing
from sampinf.samplers.smc.choice import Choice, choose
from sampinf.samplers.smc.exploration import Exploration, pilot_of
from sampinf.samplers.smc.known_solutions import DOUBT, KnownSolutions
from sampinf.samplers.smc.paths import by_variable, taken
from sampinf.samplers.smc.population import follow
from sampinf.samplers.smc.sequential import Sequential

_MOST_PARTICLES, _MOST_BYTES = 2**16, 2**28  # of a population
_CACHED_BYTES = 2**22  # a larger population is slower, so it is used only if the weights need it
_LEAST_WORTH, _AMPLE_WORTH = 2, 32  # effective particles in a population
_SWEPT_SHARE, _MOST_SWEEPS = 0.5, 32  # of the path's cost, for the final sweeps
_LONG_STEP, _FEWEST_REPLICATES = 4e6, 32  # where even the least step is long, fewer replicates take them
_FEW_DISTINCT = 32  # the variance of the weights above which the final sweeps are worth tuning
_COSTLY_SWEEP = 2.5  # times that share. Then the states are only counted
_SWEPT_PER_EFFECTIVE = 4  # more would mostly be copies


def _whole_tiles(count: float) -> int:
    return max(math.ceil(count / LANES), 1) * LANES


def _last_resort(setting: Setting) -> Choice | None:
    if not setting.require_possible():
        return None
    path = KnownSolutions(setting.target, setting.exploration.model, setting.allowance.work / 8)
    return Choice(pilot_of(path, follow(path, 4 * LANES, Stream.of(0))), [], DOUBT, True)


class SMC(Sampler):
    def __init__(self, setting: Setting) -> None:
        exploration, budget, work = setting.exploration, setting.budget, self._work(setting)
        model, self._wants_states = exploration.model, len(setting.target.wanted) > 0
        self._readout, self._state_count = model.readout, int(model.state_start[-1])
        self._core_start = model.state_start[: len(model.cards) - model.problem.barren + 1]
        self.rounding = ROUNDING * len(model.chained.factors.scopes)
        if not (choice := choose(exploration, work) or _last_resort(setting)):
            self.cost, self.is_feasible, self.improves = work / self.replicates, False, True
            return
        main, strata, self.doubt, self.improves = choice
        self.rounding += ROUNDING * abs(main.log_total - main.path.log_base)  # large logarithms keep fewer decimals
        if isinstance(main.path, Annealing) or self._wants_states and main.variance > _FEW_DISTINCT:
            exploration.tune(main.sample, work / 3, setting.allowance.max_table)
        self._paths = [exploration.finer(pilot) for pilot in (main, *(pilot for pilot, _ in strata))]
        self._regions, self._moves, self._barren = (
            [region for _, region in strata],
            exploration.moves,
            exploration.barren,
        )
        if isinstance(main.path, Sequential) and not (self._wants_states or strata):
            self._paths = [main.path.forgetful()]
        self.cost = sum(path.cost for path in self._paths) + 5
        variance = max(main.slowness / self._paths[0].cost - 1, 0)
        self._sweeps, self._swept_share = 0, min(_SWEPT_PER_EFFECTIVE / (1 + variance), 1)
        if self._wants_states:
            self._plan_sweeps(len(model.cards))
        self.slowness = (1 + variance) * self.cost
        particle_bytes = sum(path.particle_bytes for path in self._paths) + 6 * len(model.cards) * self._wants_states
        room = min(budget.memory / 4, _MOST_BYTES) / particle_bytes
        most = min(max(_CACHED_BYTES / particle_bytes, _AMPLE_WORTH * variance, 1024), room, _MOST_PARTICLES)
        in_time = 1e9 * budget.left / 3 / self.cost if budget.options.seconds else math.inf
        self.step_cost = sum(path.call_cost for path in self._paths)
        self.step_cost += costs.TALLIED_STATE * self._state_count * self._wants_states
        least = max(_LEAST_WORTH * variance, self.step_cost / self.cost, LANES)
        self.replicates = self.replicates if least * self.cost < _LONG_STEP else _FEWEST_REPLICATES
        self.most_step, self.least_step = _whole_tiles(most), _whole_tiles(min(least, most, in_time / self.replicates))
        self.most_threads = max(0.7 * budget.memory / (self.most_step * particle_bytes), 1)

    def _plan_sweeps(self, variables: int) -> None:
        work = _SWEPT_SHARE * self.cost / self._swept_share
        if self._moves.cost > work:
            self._moves = self._moves.frugal()
        sweep = self._moves.cost + self._barren.costs.sum()
        self._sweeps = int(np.clip(work / sweep, self._moves.cost < _COSTLY_SWEEP * work, _MOST_SWEEPS))
        reading = self._sweeps * sweep if self._sweeps else self._barren.costs.sum() + costs.COUNTED_ROW * variables
        self.cost += self._swept_share * (reading + costs.RESAMPLED_ROW * variables)

    @staticmethod
    def _work(setting: Setting) -> float:
        return max(setting.allowance.work, Exploration.least_work(setting.target))

    @classmethod
    def preparation(cls, setting: Setting) -> float:
        return cls._work(setting) + setting.exploration_cost

    def describe(self) -> str:
        if not self.is_feasible:
            return "sequential Monte Carlo"
        strata = f", with {len(self._regions)} more for separate modes" if self._regions else ""
        return f"sequential Monte Carlo, {self._paths[0].describe()}{strata}"

    def step(self, state: Stream, size: int, keep: int) -> tuple[Stream, Batch]:
        count, swept = _whole_tiles(size), _whole_tiles(max(size * self._swept_share, keep * self._wants_states))
        log_total, effective, codes = self._run(count, swept, state)
        sums, states = np.zeros((self._state_count, FOLDS)), np.zeros((len(self._readout.numbers), keep), np.uint16)
        if codes is not None and self._wants_states:
            tally = Tally(True, sums)
            for number in range(max(self._sweeps, 1)):
                if self._sweeps:
                    self._moves.sweep(codes, state.branch("sweeps"), number, tally)
                else:
                    count_all(codes, self._core_start, tally)
                self._barren.draw(codes, state.branch(f"barren {number}").key, tally)
            if keep:
                states = self._readout.states(
                    by_variable(taken(codes, shuffled(np.ones(swept), _whole_tiles(keep), state.key))), keep
                )
        means = self._readout.probabilities(sums.sum(axis=1)[None] / (swept * max(self._sweeps, 1)))
        log_mass = np.array([[log_total + math.log(size)]])
        log_squares = 2 * log_mass - math.log(max(effective * size / count, 1))
        return state.next(), Batch(log_mass, log_squares, means, states, np.full(keep, log_total))

    def _run(self, count: int, swept: int, stream: Stream) -> tuple[float, float, Codes | None]:
        """ln of the total, the effective number of particles, and `swept` of them if states are wanted."""
        log_totals, effective, parts, log_weights = [], [], [], []
        for number, path in enumerate(self._paths if self.is_feasible else ()):
            if not (run := follow(path, count, own := stream.branch(number))).effective:
                continue
            log_total = path.log_base + run.log_total
            if not self._regions:
                chosen = systematic(run.weights, swept, own.key)
                return (
                    log_total,
                    min(run.effective, swept),
                    path.states(run.particles, chosen) if self._wants_states else None,
                )
            parts.append(path.states(run.particles, systematic(run.weights, swept, own.key)))
            is_own = self._stratum(parts[-1]) == number
            log_weights.append(np.where(is_own, log_total - math.log(swept), -np.inf))
            log_totals.append(np.logaddexp.reduce(log_weights[-1]))
            effective.append(min(run.effective, max(is_own.sum(), 1)))
        if (log_total := np.logaddexp.reduce(log_totals)) == -np.inf:
            return -np.inf, 0.0, None
        chosen, shares = (
            systematic(relative(np.concatenate(log_weights)), swept, stream.key),
            np.exp(log_totals - log_total),
        )
        return log_total, 1 / (shares**2 / effective).sum(), taken(np.concatenate(parts), chosen)

    def _stratum(self, codes: Codes) -> Ints:
        """The number of the path that each particle belongs to."""
        return np.argmax([np.zeros(len(codes) * LANES), *(region.score(codes) for region in self._regions)], axis=0)
