"""Pilot runs along each path, which show the one that reaches the posterior at the least cost.

Every run's total is unbiased, so by Markov's inequality it is seldom far too high. A path whose total is far below
another's has therefore missed something. The seeds are fixed, so the choice depends on the problem alone.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sampinf.estimates.resampling import systematic
from sampinf.kernels.simd import LANES
from sampinf.kernels.streams import Stream
from sampinf.model.indexed import Bools, Codes, Factors, Floats, Ints, logarithm, ranges, starts
from sampinf.planning import costs
from sampinf.problem.belief_propagation import BeliefPropagation, Beliefs
from sampinf.problem.clauses import encoding_cost
from sampinf.problem.rearranging import joined, owners
from sampinf.problem.sweep_orders import breadth_first, findings_in_time
from sampinf.problem.target import Target
from sampinf.samplers.moves.conditionals import Conditionals
from sampinf.samplers.moves.mixture import Moves
from sampinf.samplers.moves.model import MoveModel
from sampinf.samplers.smc.annealing import FROM_UNARY_TABLES, ZEROS_FIRST, Annealing, PilotAnnealing, refined
from sampinf.samplers.smc.fitted_twisting import fit_twisting
from sampinf.samplers.smc.look_ahead import LookAhead
from sampinf.samplers.smc.modes import Modes, defining_states, differing, find_modes, least_work
from sampinf.samplers.smc.paths import ModelPath
from sampinf.samplers.smc.population import Population, follow
from sampinf.samplers.smc.sequential import Sequential
from sampinf.samplers.smc.sequential_proposal import SequentialProposal, in_order, ratio_tables

_FEWEST_PARTICLES, _MOST_PARTICLES = 256, 2**14
_ENOUGH_EFFECTIVE = 16  # particles of a pilot, to judge it by
_CHEAP_MODES = 5e7  # work that may go on looking for modes, however small the budget
_FEW_ANCESTORS, _FEW_WITNESSES = 4, 3
_CAP_STEP, _CAPS = 8, (32, 256, 2048)  # on the rows of a context, in turn. The first fit in registers
_FEW_ENTRIES = 1e5  # that are always worth fitting
_DEEPER_FAVOUR = 1.5  # looking further ahead finds rare states that matter later, which no pilot run can show
_SMALL_VARIANCE = 8.0  # of the weights. A costlier path gains little below it
_USUAL_STEPS, _MANY_STEPS = 60, 200  # of annealing, by which its pilot is sized
_CHEAP_ANNEALING = 1e8  # work that may go on each route, however small the budget
_CHEAP_LOOK, _CHECKING_PARTICLES = 1e8, 1024  # for the pilots that look ahead, where they are only a check
_ISLAND = 0.1  # of their particles, in a state that a good pilot has not met, for them to be run at full length
_MARKOV_MARGIN = 7.0  # in logarithms: an unbiased total is so far too high under once in 1,000 runs
_SPREAD, _SPREAD_WORK = 0.5, 5e7  # of the log-weights in a step of annealing, for a pilot of so much work
_FITTED_BYTES = 48  # for each entry of a bucket, while it is fitted
_RARE = -3.0  # ln of a state's own weight, below which the first route may never meet it
_SAMPLE, _MOST_WITNESSED = 2 * LANES, 2**21  # particles; particles times variables


class Pilot(NamedTuple):
    path: ModelPath
    log_total: float
    variance: float  # of one particle's weight, over the square of its mean
    size: float
    sample: Codes  # some of its final particles, with equal weights
    ancestors: Ints  # the first of each of those
    witnesses: Codes  # more of them, to show the states that another path neglects

    @property
    def slowness(self) -> float:
        """The work for each effective particle."""
        return (1 + self.variance) * self.path.cost

    @property
    def is_telling(self) -> bool:
        """Whether it was large enough to show its variance."""
        return self.size > _ENOUGH_EFFECTIVE * (1 + self.variance)

    @property
    def is_good(self) -> bool:
        return self.is_telling and self.variance < _SMALL_VARIANCE

    def slowness_beside(self, others: Sequence["Pilot"]) -> float:
        """A total below another's shows variance that the run itself did not."""
        due = max(other.log_total - math.sqrt((1 + other.variance) / other.size) for other in others)
        return max(self.slowness, self.size * max(due - self.log_total, 0) ** 2 * self.path.cost)

    def beats(self, other: "Pilot", favour: float) -> bool:
        if self.falls_short_of(other) or other.falls_short_of(self):
            return self.log_total > other.log_total
        return self.slowness < favour * other.slowness

    @property
    def log_floor(self) -> float:
        """The true total is hardly ever below this."""
        return self.log_total - _margin((1 + self.variance) / self.size)

    def falls_short_of(self, other: "Pilot") -> bool:
        variance = (1 + self.variance) / self.size + (1 + other.variance) / other.size
        return other.log_total - self.log_total > _margin(variance)


def _margin[Number: (float, Floats)](variance: Number) -> Number:
    """Four standard errors of a logarithm, more where it is skewed, but no more than Markov's inequality needs."""
    return np.minimum(4 * np.sqrt(variance) + 3 * variance, _MARKOV_MARGIN)


def pilot_of(path: ModelPath, run: Population) -> Pilot:
    count = len(run.weights)
    variance = max(count / run.effective - 1, loss := float(run.losses.sum()), 0)
    if run.effective < _FEW_ANCESTORS:
        variance = max(variance, loss**2)  # the ancestors show no more than their number. Pilots suggest this instead
    sample = path.states(run.particles, chosen := systematic(run.weights, _SAMPLE, 0))
    witnesses = _tiles(min(count, _MOST_WITNESSED / (sample.shape[1] + 1)), LANES)
    more = path.states(run.particles, systematic(run.weights, witnesses, 0))
    return Pilot(path, path.log_base + run.log_total, variance, count, sample, run.ancestors[chosen], more)


def _unary_tables(cards: Ints, allowed: Bools) -> Factors:
    """That rule out the other states."""
    held = np.unique(owners(start := starts(cards))[~allowed])
    return Factors(
        cards,
        np.arange(len(held) + 1),
        held,
        starts(cards[held]),
        logarithm(allowed[ranges(start, held)].astype(float)),
    )


def _tiles(count: float, least: int) -> int:
    return int(np.clip(count, least, _MOST_PARTICLES)) // LANES * LANES


class Exploration:
    """What the samplers that use moves learn of a target. It is shared by all their stages."""

    def __init__(self, target: Target, memory: float) -> None:
        self._target, self._memory, self.model = target, memory, MoveModel.of(target)
        self.moves, self.preparation = Moves(self.model), self.cost(target)
        self._modes: Modes | None = None
        self._modes_work = self._annealing_work = self._look_ahead_work = 0.0
        self._annealed: list[Pilot] = []
        self._looking_ahead: list[Pilot] = []
        self.log_floor = -math.inf  # of the total, by all the pilot runs so far
        self._paths: dict[tuple[int | None, int, bool], Sequential | None] = {}
        self._pilots: dict[Sequential, tuple[int, Pilot | None]] = {}

    @staticmethod
    def cost(target: Target) -> float:
        factors = target.problem.factors
        return costs.PREPARED_AXIS * len(factors.scopes) + costs.PREPARED_ENTRY * float(factors.table_start[-1])

    @classmethod
    def first_cost(cls, target: Target) -> float:
        """With the search for modes and the annealing that are done on any budget."""
        return 3 * cls.cost(target) + _CHEAP_MODES + 2 * _CHEAP_ANNEALING

    @staticmethod
    def least_work(target: Target) -> float:
        """That `choose` needs, to look for a second mode and to fit the smallest twisting."""
        core = target.problem.core
        fit = costs.FITTED_VARIABLE * len(core.cards) + costs.FITTED_ENTRY * _CAPS[0] * core.cards.sum()
        return max(2.1 * float(fit), 1.5 * least_work(core))

    @cached_property
    def _order(self) -> Ints:
        problem, target = self.model.chained, self._target
        if target.model.order is None:
            return breadth_first(problem.core)
        numbers = problem.numbers(findings_in_time(target.model, target.findings))
        return numbers[(numbers >= 0) & (numbers < len(problem.core.cards))]

    @cached_property
    def _factors(self) -> Factors:
        return in_order(self.model.chained.core, self._order)

    @cached_property
    def _propagation(self) -> BeliefPropagation:
        return BeliefPropagation(self._factors)

    @cached_property
    def _look_ahead(self) -> LookAhead:
        return LookAhead(self.model, self._order)

    @cached_property
    def barren(self) -> Conditionals:
        """Draws the variables that have no observed descendant."""
        factors, barren = self.model.problem.factors, self.model.problem.barren
        tables, variables = np.arange(len(factors.scope_start) - 1), np.arange(len(factors.cards))
        proposal = SequentialProposal.of(
            factors.taken(tables[len(tables) - barren :]), variables[len(variables) - barren :]
        )
        return proposal.conditionals(variables)

    def modes(self, work: float, is_needed: bool = False) -> Modes | None:
        """None if `work` is too little to look for them, unless that `is_needed`."""
        core, work = self.model.chained.core, max(work, _CHEAP_MODES)
        is_due = not self._modes or not self._modes.is_thorough and work > 2 * self._modes_work
        if is_due and len(core.scopes) and (is_needed or least_work(core) <= work):
            self._modes, self._modes_work = find_modes(self._propagation, self._factors, work), work
            self._paths = {key: path for key, path in self._paths.items() if key[0] is None}
        return self._modes

    def probabilities(self, beliefs: Beliefs) -> Floats:
        """Of the states of the moves' problem; 0 for the barren variables."""
        by_place = np.zeros(len(self.model.chained.kept))
        by_place[self.model.chained.places()[: len(beliefs.probabilities)]] = beliefs.probabilities
        return by_place[self.model.problem.places()]

    def contrasts(self, beliefs: Beliefs, other: Beliefs) -> tuple[Floats, Floats]:
        """The `probabilities` of two modes, with 0 for the variables in which they are alike."""
        start = self._propagation.state_start
        kept = differing(start, beliefs, other).repeat(np.diff(start))
        first, second = (own._replace(probabilities=own.probabilities * kept) for own in (beliefs, other))
        return self.probabilities(first), self.probabilities(second)

    def tune(self, sample: Codes, work: float, most_table: float) -> None:
        """Choose the moves, by a trial on feasible particles."""
        self.moves = self.moves.tuned(self.model, sample, work, most_table)

    def sequential(self, mode: int | None, work: float) -> Pilot | None:
        """Twisted by one of the modes, or by none. None if every particle died."""
        return self._pilot(mode, 0, work)

    def fitted(self, mode: int | None, work: float) -> Pilot | None:
        """The same, or with fitted twisting if that is better. Its contexts grow while that pays."""
        cards = self.model.chained.core.cards
        whole = np.exp(min(np.log(cards).sum(), 20))
        most = min((work - costs.FITTED_VARIABLE * len(cards)) / costs.FITTED_ENTRY, self._memory / _FITTED_BYTES)
        sizes = {cap: min(cap, whole) * cards.sum() for cap in _CAPS if cap < _CAP_STEP * whole or cap == _CAPS[0]}
        caps = [cap for cap, entries in sizes.items() if 0 < entries <= max(most, _FEW_ENTRIES)]
        best, failures = self.sequential(mode, work / (16 if caps else 4)), 0
        for cap in caps:
            if best and best.is_good and sizes[cap] > max(most / 8, _FEW_ENTRIES):
                break
            pilot = self._pilot(mode, cap, work / 8)
            if pilot and (not best or pilot.beats(best, _DEEPER_FAVOUR)):
                best = pilot
            elif self._path(mode, cap) and (failures := failures + 1) > (not best or not best.is_telling):
                break
        return best

    def confined(self, mode: int, work: float) -> tuple[Pilot, Bools] | None:
        """Guided, with the hubs held in the states that define the mode; and the states that this rules out."""
        if (allowed := self._defining_states(mode)).all() or not (pilot := self._pilot(mode, 0, work, True)):
            return None
        assert self._modes
        return pilot, self.probabilities(self._modes.guides[mode]._replace(probabilities=(~allowed).astype(float))) > 0

    def _defining_states(self, mode: int) -> Bools:
        assert self._modes
        return defining_states(self._factors, self._modes.guides[mode], self._modes.heavy[0])

    def _path(self, mode: int | None, cap: int, is_confined: bool = False) -> Sequential | None:
        """With no `cap`, nothing is fitted."""
        if (key := (mode, cap, is_confined)) in self._paths:
            return self._paths[key]
        beliefs = None if mode is None or not self._modes else self._modes.guides[mode]
        tables, constant = ratio_tables(self._factors, beliefs and self._propagation.cavities(beliefs))
        twisting, self._paths[key] = "guided by belief propagation" * (mode is not None), None
        if is_confined and mode is not None:
            tables = joined(tables, _unary_tables(tables.cards, self._defining_states(mode)))
        if cap:
            weights = beliefs.probabilities if beliefs else np.ones(self._factors.cards.sum())
            if not (fit := fit_twisting(tables, self._order, cap, weights)):
                return None
            tables, constant, twisting = fit[0], constant + fit[1], f"looking ahead by tables of up to {cap:,} rows"
        self._paths[key] = Sequential(self.model, SequentialProposal.of(tables, self._order, constant), twisting)
        return self._paths[key]

    def _pilot(self, mode: int | None, cap: int, work: float, is_confined: bool = False) -> Pilot | None:
        if not (path := self._path(mode, cap, is_confined)):
            return None
        count = _tiles(min(max(work / path.cost, _FEWEST_PARTICLES), self._memory / path.particle_bytes), LANES)
        if count > 2 * self._pilots.get(path, (0, None))[0]:
            run = follow(path, count, Stream.of(0))
            self._pilots[path] = count, self._noted(path.merged(run.losses), run)
        return self._pilots[path][1]

    def annealed(self, work: float, most_work: float = _CHEAP_ANNEALING) -> list[Pilot]:
        """Along each route that can be followed to its end in about `work`, or in `most_work` if it needs more."""
        model, moves = self.model, self.moves.frugal()
        step_cost = moves.cost + model.evaluation_cost
        least = _MANY_STEPS * (LANES * step_cost + 4 * costs.PATH_STEP)
        work = max(work, min(least, most_work) if least < 3 * most_work else 1)
        if work <= (3 if self._annealed else 1.5) * self._annealing_work or not len(model.circuit.free):
            return self._annealed
        routes = [FROM_UNARY_TABLES, ZEROS_FIRST][: 1 + bool(model.has_zeros or model.unary.min(initial=0) < _RARE)]
        spread, self._annealed, self._annealing_work = _SPREAD * min(_SPREAD_WORK / work, 1) ** 0.25, [], work
        steps = _USUAL_STEPS * _SPREAD / spread
        count = _tiles(min(work / step_cost / steps / 2, self._memory / 4 / (len(model.cards) + 1), 1024), LANES)
        most_steps = work / (count * step_cost + 4 * costs.PATH_STEP)
        for route in routes if most_steps > 20 else ():
            path = PilotAnnealing(model, moves, route, spread, most_steps)
            run = follow(path, count, Stream.of(0))
            if pilot := self._noted(Annealing(model, moves, path.schedule), run):
                self._annealed.append(pilot)
        return self._annealed

    def shares(self, pilot: Pilot) -> Floats:
        """Of each state among its witnesses, for all but the barren variables."""
        core, start = len(self.model.cards) - self.model.problem.barren, self.model.state_start
        counts = sum(
            np.bincount((own[:core] + start[:core, None]).ravel(), minlength=start[core]) for own in pilot.witnesses
        )
        return np.asarray(counts) / (len(pilot.witnesses) * LANES)

    def log_floors(self, pilot: Pilot) -> Floats:
        """As its `log_floor`, for the weight of each of those states; -inf where too few of its particles show it."""
        shares = self.shares(pilot)
        effective = np.maximum(shares * pilot.size / (1 + pilot.variance), 1e-9)
        return np.where(
            effective > _FEW_WITNESSES, pilot.log_total + logarithm(shares) - _margin(1 / effective), -np.inf
        )

    def looking_ahead(self, work: float, others: Sequence[Pilot] = ()) -> list[Pilot]:
        """By unit propagation. If some `others` are good, only to look for an island with a state that they lack."""
        good = [pilot for pilot in others if pilot.is_good]
        if not self.model.has_zeros or good and all(self.shares(pilot).all() for pilot in good):
            return []
        if good:
            self._look(_CHEAP_LOOK, _CHECKING_PARTICLES)
            unmet = np.any([self.shares(pilot) == 0 for pilot in good], axis=0)
            heavy = (own for own in self._looking_ahead if own.log_total > good[0].log_total - _MARKOV_MARGIN)
            if not any(self.shares(own)[unmet].max() > _ISLAND for own in heavy):
                return self._looking_ahead
        self._look(max(work, 4 * _CHEAP_LOOK if good else _CHEAP_LOOK), _MOST_PARTICLES)
        return self._looking_ahead

    def _look(self, work: float, most_particles: int) -> None:
        """A run that heeds only the zeros, a cautious one and, unless that is telling, one that resamples."""
        if work <= 3 * self._look_ahead_work or encoding_cost(self.model.chained.core) > 3 * work:
            return
        path, self._look_ahead_work, self._looking_ahead = self._look_ahead, work, []
        for share, is_next_cautious in ((0.1, True), (0.6, False), (0.3, False)):
            if LANES * path.cost > work:
                return
            count = _tiles(min(share * work / path.cost, self._memory / path.particle_bytes, most_particles), LANES)
            run = follow(path, count, Stream.of(0))
            if pilot := self._noted(path.measured(run), run):
                self._looking_ahead.append(pilot)
                last = path, run
            if pilot and pilot.is_telling and not is_next_cautious:
                return
            path = last[0].fitted(last[1], is_next_cautious) if self._looking_ahead else path.measured(run)

    def _noted(self, path: ModelPath, run: Population) -> Pilot | None:
        if not run.effective:
            return None
        pilot = pilot_of(path, run)
        self.log_floor = max(self.log_floor, pilot.log_floor)
        return pilot

    def finer(self, pilot: Pilot) -> ModelPath:
        """A pilot's path as it is best run. Annealing gets the tuned moves, and twice the steps."""
        if isinstance(pilot.path, Annealing):
            return Annealing(self.model, self.moves.frugal(), refined(pilot.path.schedule))
        return pilot.path
