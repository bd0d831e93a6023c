"""Markov chains of the shared moves, on the model as it stands. Nothing is summed out, so this suits very large models.

A replicate is a tile of chains. They start from independent variables, both flat and by their own tables, and from each
mode that belief propagation finds. Where there are zeros they start from the paths of sequential Monte Carlo instead.
If no path is known to reach the posterior, some start from the far-flung solutions of the SAT solver too.
"""

import copy
import math
from typing import Self

import numpy as np

from sampinf.estimates.batches import Batch
from sampinf.estimates.resampling import shuffled
from sampinf.kernels.simd import FOLDS, LANES
from sampinf.kernels.streams import Stream
from sampinf.kernels.vectors import STRANDS
from sampinf.model.indexed import Codes, Floats, logarithm
from sampinf.planning import costs
from sampinf.samplers.gibbs.chains import Chains, WindowedChains
from sampinf.samplers.moves.conditionals import independent
from sampinf.samplers.moves.tables import NO_TALLY, ROUNDING, Tally
from sampinf.samplers.setting import Setting
from sampinf.samplers.smc.paths import ModelPath
from sampinf.samplers.smc.population import follow

_SETTLING_SWEEPS = 8  # before the moves are tried
_TRIAL_SWEEPS = 24 * 512  # of one lane: the trials of the moves may cost as much as the shortest warm-up
_NEGLIGIBLE = 11.0  # in ln Z. A path that finds less weight than another may still be the only way to its mode
_CANDIDATES = 4  # particles for each start from a path
_GROUP = LANES // FOLDS  # chains whose sums are kept together


class LocalGibbs(WindowedChains):
    lanes = least_step = LANES
    _thinning = 1

    def __init__(self, setting: Setting) -> None:
        exploration, work = setting.exploration, setting.allowance.work
        model = exploration.model
        self._circuit, self._readout, self._barren = model.circuit, model.readout, exploration.barren
        self._watched, self.rounding = int(model.state_start[len(model.cards) - model.problem.barren]), ROUNDING
        work = max(work, _TRIAL_SWEEPS * exploration.moves.single_cost / 2)
        modes = exploration.modes(work)
        logs = [
            model.unary,
            0 * model.unary,
            *(logarithm(exploration.probabilities(own)) for own in (modes.heavy if modes else ())),
        ]
        self._products = [independent(model.cards, model.circuit.free, own) for own in logs]
        self._paths: list[ModelPath] = []
        self._solutions = np.zeros((len(model.cards), 0), np.uint16)
        if model.has_zeros:
            self._find_starts(setting, [None, *range(len(modes.heavy) if modes else 0)], work)
        self._moves, self._is_free = exploration.moves, not model.has_zeros
        self.is_feasible = bool(self._paths or self._solutions.size) or self._is_free
        if state := self.start(Stream.of(0), 1):
            exploration.tune(self.warm(state, _SETTLING_SWEEPS).codes[None], work, setting.allowance.max_table)
        self._moves = exploration.moves
        self.warm_cost = self._moves.cost
        self.start_cost = sum(_CANDIDATES * LANES * path.cost + path.call_cost for path in self._paths)
        self.cost = self.warm_cost + float(self._barren.costs.sum())
        self.most_threads = setting.budget.memory / (model.state_start[-1] * 8 * 4 * FOLDS + 1)

    def _find_starts(self, setting: Setting, guides: list[int | None], work: float) -> None:
        exploration = setting.exploration
        pilots = [*(exploration.sequential(mode, work / 6) for mode in guides), *exploration.annealed(work / 3)]
        found = [pilot for pilot in pilots if pilot]
        found += exploration.looking_ahead(work / 6, found)
        lightest = max((own.log_total for own in found), default=0) - _NEGLIGIBLE
        self._paths = [own.path for own in found if own.log_total > lightest]
        if not any(own.is_telling and own.log_total > lightest for own in found):
            setting.require_possible()
            self._solutions = setting.target.solutions(exploration.model.problem, self.replicates * FOLDS, work / 6)

    def unreached(self, means: Floats) -> bool:
        """The solver's starts are not draws, so an island that they lack may have any weight."""
        return bool(self._solutions.size and (means == 0).any())

    @classmethod
    def preparation(cls, setting: Setting) -> float:
        """With the warm-up, which no other sampler needs."""
        warming = costs.WARMED_AXIS * len(setting.target.problem.core.scopes)
        return setting.allowance.work + warming + setting.exploration_cost

    def describe(self) -> str:
        return f"Markov chains that move {self._moves.describe()}"

    def start(self, stream: Stream, effort: int) -> Chains | None:
        codes = np.zeros((len(self._circuit.state_start) - 1, LANES), np.uint16)
        sources: list[Codes] = []
        for number, path in enumerate(self._paths):
            if (run := follow(path, _CANDIDATES * LANES * effort, own := stream.branch(number))).effective:
                sources.append(path.states(run.particles, shuffled(run.weights, LANES, own.key)))
        if self._solutions.size:
            picks = stream.generator().integers(self._solutions.shape[1], size=FOLDS)
            sources.append(self._solutions[None, :, np.resize(picks, LANES)])
        for number, product in enumerate(self._products if self._is_free else ()):
            sources.append(codes[None].copy())
            product.draw(sources[-1], stream.branch(number).key, NO_TALLY)
            self._circuit.evaluate(sources[-1])
        if not sources:
            return None
        # The chains of a group start alike, so that the group shows where they are trapped.
        kinds = (np.arange(LANES) % FOLDS + stream.key % FOLDS) % len(sources)
        for kind, source in enumerate(sources):
            codes[:, kinds == kind] = source[0][:, kinds == kind]
        nothing_yet = np.zeros((self._watched, FOLDS), np.float32)
        return Chains(codes, stream.next(), nothing_yet, nothing_yet, 0, 1.0)

    def _sweep(self, state: Chains, sweeps: int, kept: int | None) -> tuple[Chains, Floats, list[Codes]]:
        """The barren variables are drawn too, unless `kept` is None. So many sweeps' codes are returned."""
        codes, tally = state.codes[None].copy(), Tally(True, np.zeros((self._circuit.state_start[-1], FOLDS)))
        history: list[Codes] = []
        first = state.stream.key % 2**32
        for number in range(sweeps * self._thinning):
            self._moves.sweep(codes, state.stream, first + number, tally)
            if kept is not None and len(self._barren.sites):
                self._barren.draw(codes, state.stream.branch(number).key, tally)
            if (number + 1) % self._thinning == 0 and len(history) < (kept or 0):
                history.append(codes[0, :, : self.lanes].copy())
        # So scaled, a group's mean varies as much as one chain's.
        watched = (tally.sums[: self._watched] * (1 / math.sqrt(_GROUP) / self._thinning)).astype(np.float32)
        return state.advanced(codes[0], watched, sweeps), tally.sums, history

    def warm(self, state: Chains, sweeps: int) -> Chains:
        return self._sweep(state, sweeps, None)[0]

    def narrowed(self, states: list[Chains], chains: int) -> tuple[Self, list[Chains]]:
        """Each replicate gives rows from its first lanes, a few sweeps apart."""
        narrow = copy.copy(self)
        narrow.replicates = min(self.replicates, max(chains // LANES, 2))
        narrow.lanes = narrow.least_step = min(LANES, chains // narrow.replicates)
        narrow._thinning = math.ceil(4 * states[0].autocorrelation_time)
        narrow.cost *= narrow._thinning * LANES / narrow.lanes
        return narrow, states[: narrow.replicates]

    def step(self, state: Chains, size: int, keep: int) -> tuple[Chains, Batch]:
        sweeps = -(-size // self.lanes)
        state, sums, history = self._sweep(state, sweeps, -(-keep // self.lanes))
        by_strand = (sums[:, :STRANDS] + sums[:, STRANDS:]).T * (STRANDS / LANES / sweeps / self._thinning)
        states = self._readout.states(np.hstack(history or [state.codes]), keep)
        return state, self._batch(state, size, self._readout.probabilities(by_strand), states)
