"""Choosing the paths of sequential Monte Carlo from their pilot runs.

A path that belief propagation guides keeps to one mode, so it is the main path only if there seems to be no other. A
mode that the main path misses gets a guided path of its own. Each particle then counts only in its own path's region,
as in stratified sampling, and the totals are added. If there may be more such modes than were found, annealing is the
main path, or one that looks ahead. Where it misses modes that combine freely, each combination is one more, and too
many are a doubt. So is a state that one pilot shows to have weight, if every choice of paths falls far short there.
"""

import math
from typing import NamedTuple

import numpy as np

from sampinf.estimates.resampling import effective_number
from sampinf.kernels.simd import LANES
from sampinf.model.indexed import Bools, Codes, Floats, Ints, logarithm
from sampinf.problem.belief_propagation import Beliefs
from sampinf.problem.graph import components
from sampinf.problem.rearranging import owners
from sampinf.samplers.smc.annealing import Annealing
from sampinf.samplers.smc.exploration import Exploration, Pilot
from sampinf.samplers.smc.look_ahead import LookAhead

_GUIDED_FAVOUR = 3.0  # it finds rare causes, which a pilot of another path may miss without a trace
_NEGLECT, _LEAST_NEGLECTED = 100.0, 1e-4  # the weight of some states over their beliefs, and as a share of the total
_SHORTFALL = 3.0  # the weight of a state by another pilot, over that by the chosen ones
_AMPLE_EFFECTIVE = 50  # particles of an unguided pilot, for it to have met any mode that matters
_FEW_ANCESTORS = 3
_FRINGE = 0.005  # of the particles of a guided path
_ALL_DIFFER = 3.0  # the mean square of their z-scores
_SHARE_ERROR = 0.1  # in the logarithm of the share of a sample that lies in a region
_NEGLIGIBLE = 11.0  # in ln Z
_MOST_LEFT_OUT = 1e-3  # of the weight, in modes that no path is known to reach
_LEAST_PROBABILITY, _MOST_VARIABLES = 0.01, 256  # by which regions are told apart
_CHECKING_SHARE = 0.1  # of the work, for the pilots that come after a good one
_UNREACHED = "the model has several modes, and the particles can reach only some of them"


class Region(NamedTuple):
    """The assignments that are likelier under a mode's marginals than under those of the main path."""

    variables: Ints
    first_states: Ints  # of those, in `log_ratios`
    log_ratios: Floats
    divergence: float  # the mean score under the mode
    least: float = 0.0  # the score that they exceed

    @classmethod
    def of(cls, state_start: Ints, probabilities: Floats, main: Pilot) -> "Region":
        """By the variables that differ most, of those that differ by more than chance."""
        counts = np.bincount((main.sample + state_start[:-1, None]).reshape(-1), minlength=state_start[-1])
        shares, effective = counts / len(main.ancestors), effective_number(np.bincount(main.ancestors).astype(float))
        # A guided path hardly draws what its beliefs rule out, so that must stay outside.
        log_ratios = np.log((probabilities + 1e-12) / (shares + _LEAST_PROBABILITY))
        noise = (probabilities * (1 - probabilities) + _LEAST_PROBABILITY) / effective
        squares, variable = (shares - probabilities) ** 2 / noise, owners(state_start)
        squares *= np.bincount(variable, probabilities)[variable] > 0  # barren variables have no beliefs
        is_clear = squares > (0 if squares.mean() > _ALL_DIFFER else 2 * math.log(10 * len(shares)))
        divergences = np.bincount(variable, probabilities * log_ratios) * (np.bincount(variable, is_clear) > 0)
        variables = np.argsort(-divergences, kind="stable")[: min(np.count_nonzero(divergences > 0), _MOST_VARIABLES)]
        return cls(variables, state_start[variables], log_ratios, divergences[variables].sum())

    def without(self, state_start: Ints, excluded: Bools) -> "Region":
        """Less the assignments that have one of the `excluded` states."""
        variables = np.union1d(self.variables, owners(state_start)[excluded])
        log_ratios = np.where(excluded, -np.inf, self.log_ratios)
        return self._replace(variables=variables, first_states=state_start[variables], log_ratios=log_ratios)

    def score(self, population: Codes) -> Floats:
        """Above 0 for the particles inside."""
        states = population[:, self.variables] + self.first_states[:, None]
        return self.log_ratios[states].sum(axis=1).reshape(-1) - self.least

    def share(self, population: Codes) -> float:
        return float(np.mean(self.score(population) > 0))

    def is_reached(self, pilot: Pilot) -> bool:
        """Whether enough of the pilot's ancestors led to particles that are typical of the mode."""
        is_typical = self.score(pilot.sample) > self.divergence / 2
        return not self.divergence or len(np.unique(pilot.ancestors[is_typical])) >= _FEW_ANCESTORS


class Choice(NamedTuple):
    main: Pilot
    strata: list[tuple[Pilot, Region]]
    doubt: str
    improves: bool  # whether more work might find a better one


def choose(exploration: Exploration, work: float) -> Choice | None:
    """With about `work` for the pilots. None if no particle was feasible."""
    modes = exploration.modes(work / 3, is_needed=True)
    is_trusted = bool(modes and modes.is_unique)
    guided = exploration.fitted(0, work / (2 if is_trusted else 8)) if modes else None
    left = work * (_CHECKING_SHARE if is_trusted and guided and guided.is_good else 1)
    plain = exploration.fitted(None, left / (4 if is_trusted else 2))
    left = work * _CHECKING_SHARE if plain and plain.is_good and (is_trusted or not modes) else left
    pilots = [pilot for pilot in (plain, *exploration.annealed(left / 4)) if pilot]
    pilots += exploration.looking_ahead(work / 3, [*pilots, guided] if guided else pilots)
    is_trusted |= any(pilot.size > _AMPLE_EFFECTIVE * (1 + pilot.variance) for pilot in pilots)
    is_trusted = is_trusted and not any(_refutes(exploration, pilot, guided) for pilot in pilots)
    everyone = [*pilots, guided] if guided else pilots
    if not everyone:
        return None
    rivals = [own for own in (everyone if is_trusted else pilots) if not any(map(own.falls_short_of, everyone))]
    doubt = ""
    if not rivals and (not pilots or guided and guided.log_total - max(own.log_total for own in pilots) > _NEGLIGIBLE):
        rivals, doubt = everyone[-1:], _UNREACHED
    rivals = sorted(rivals or pilots, key=lambda own: own.slowness_beside(everyone) / _GUIDED_FAVOUR ** (own is guided))
    strata = _strata(exploration, main := rivals[0], main is guided, work / 8)
    unguided = next((own for own in rivals if isinstance(own.path, LookAhead) and own.is_telling), None)
    if modes and not modes.is_complete:
        unguided = unguided or next((own for own in rivals if isinstance(own.path, Annealing)), None)
    if strata and unguided and unguided is not main:
        strata = _strata(exploration, main := unguided, False, work / 8)
    if _neglects(exploration, main, strata, everyone):
        for rival in (own for own in rivals if own is not main):
            if not _neglects(
                exploration, rival, more := _strata(exploration, rival, rival is guided, work / 8), everyone
            ):
                main, strata = rival, more
                break
        else:
            doubt = _UNREACHED
    if modes and modes.left_out > _MOST_LEFT_OUT and _misses_combinations(exploration, main):
        doubt = _UNREACHED
    if _lacks_combinations(exploration, main, strata):
        doubt = _UNREACHED
    improves = doubt or not main.is_good or modes and not modes.is_thorough
    return Choice(main, strata, doubt, bool(improves))


def _neglects(exploration: Exploration, main: Pilot, strata: list[tuple[Pilot, Region]], others: list[Pilot]) -> bool:
    """Whether another pilot shows far more weight in some state than these have found there."""
    shares, effective = exploration.shares(main), min(main.size / (1 + main.variance), len(main.witnesses) * LANES)
    unseen = math.log(_NEGLECT * (len(shares) + 1)) / effective  # the share that it might miss in some state
    found = [main.log_total + np.log(_SHORTFALL * shares + unseen / max(1 - unseen, 1e-9))]
    found += [pilot.log_total + logarithm(_SHORTFALL * exploration.shares(pilot)) for pilot, _ in strata]
    allowed = np.logaddexp.reduce(found)
    return any((exploration.log_floors(other) > allowed).any() for other in others if other is not main)


def _lacks_combinations(exploration: Exploration, main: Pilot, strata: list[tuple[Pilot, Region]]) -> bool:
    """Whether the strata reach new states in k disconnected parts, but not in all 2^k ways.

    This goes by the particles, since beliefs that have not settled may hide that modes combine.
    """
    heavy = [pilot for pilot, _ in strata if pilot.log_total - main.log_total > math.log(_MOST_LEFT_OUT)]
    if not heavy:
        return False
    model, core = exploration.model, exploration.model.chained.core
    roots = components(np.ones(len(core.cards), np.bool_), core.scope_start, core.scopes)
    numbers, parts = model.problem.numbers(model.chained.source[: len(roots)]), np.zeros(len(model.cards), np.int64)
    parts[numbers[numbers >= 0]] = roots[numbers >= 0]
    unmet = np.flatnonzero(exploration.shares(main) == 0)
    part = parts[owners(model.state_start)[unmet]]
    ways = {frozenset(part[exploration.shares(pilot)[unmet] > 0.5].tolist()) for pilot in heavy}
    return len(ways | {frozenset()}) < 1 << len(frozenset().union(*ways))


def _misses_combinations(exploration: Exploration, main: Pilot) -> bool:
    """Whether modes combine, and the main pilot keeps to one side of the difference between some two."""
    if not (modes := exploration.modes(0)) or not modes.combined:
        return False
    sides = (side for other in modes.heavy[1:] for side in exploration.contrasts(other, modes.heavy[0]))
    return not all(Region.of(exploration.model.state_start, side, main).is_reached(main) for side in sides)


def _strata(exploration: Exploration, main: Pilot, is_guided: bool, work: float) -> list[tuple[Pilot, Region]]:
    if not (modes := exploration.modes(0)):
        return []
    guides = modes.guides if _misses_combinations(exploration, main) else modes.heavy
    works = [work] * len(modes.heavy) + [work / max(len(modes.combined), 1)] * len(modes.combined)
    others = list(enumerate(guides))[is_guided:]
    strata = [own for mode, beliefs in others if (own := _stratum(exploration, main, mode, beliefs, works[mode]))]
    for pilot, region in strata:
        parts = pilot.log_floor, main.log_floor
        shares = logarithm(np.array([region.share(pilot.sample), 1 - region.share(main.sample)]))
        exploration.log_floor = max(exploration.log_floor, np.logaddexp.reduce(parts + shares) - _SHARE_ERROR)
    return strata


def _refutes(exploration: Exploration, pilot: Pilot, guided: Pilot | None) -> bool:
    """Whether the pilot finds weight in states that belief propagation all but rules out, as it can on short loops.

    The guided path would never draw them, and its weights would look even. By Markov's inequality, chance refutes
    sound beliefs about once in `_NEGLECT` times.
    """
    if not guided or not (modes := exploration.modes(0)):
        return False
    found = exploration.shares(pilot) * np.exp(min(pilot.log_total - guided.log_total, 0))
    beliefs = exploration.probabilities(modes.heavy[0])[: len(found)]
    order = np.argsort(beliefs, kind="stable")
    return bool((found - _NEGLECT * beliefs)[order].cumsum().max(initial=0) > _LEAST_NEGLECTED)


def _stratum(
    exploration: Exploration, main: Pilot, mode: int, beliefs: Beliefs, work: float
) -> tuple[Pilot, Region] | None:
    """A guided path for a mode that has weight, and that the main pilot reached by few of its ancestors or none."""
    region = Region.of(exploration.model.state_start, exploration.probabilities(beliefs), main)
    if region.is_reached(main):
        return None
    pilot = exploration.sequential(mode, work / 8)
    if not (pilot and pilot.is_good and region.share(pilot.sample) > 0.5) and (
        confined := _confined(exploration, mode, region, pilot, work / 8)
    ):
        pilot, region = confined
    elif pilot and region.share(pilot.sample) > 0.5:
        fitted = exploration.fitted(mode, work)  # which may find its way to a heavier mode
        pilot = fitted if fitted and region.share(fitted.sample) > 0.5 else pilot
    if not pilot or region.share(pilot.sample) <= 0.5:
        return None
    typical, scores = region.divergence / 2, region.score(main.witnesses)
    # Of what lies between the two, the main path keeps all that it reaches and the guided path hardly does.
    reached = np.quantile(np.maximum(region.score(pilot.witnesses), 0), _FRINGE)
    region = region._replace(least=min(scores[scores < typical].max(initial=0), reached))
    log_total = pilot.log_total if pilot.is_telling else pilot.log_floor
    share = math.exp(log_total - np.logaddexp(log_total, main.log_total))
    is_missed = share * main.size > _FEW_ANCESTORS * (1 + main.variance)
    # Where a sound pilot shows no way in, a mode cannot be left to the main path, however uneven its own weights are.
    is_unseen = main.is_telling and not (scores > 0).any()
    is_missed |= is_unseen and pilot.log_total - main.log_total > math.log(_MOST_LEFT_OUT)
    is_harmless = pilot.variance < 2 * (1 + main.variance) and pilot.is_telling
    is_heavy = share > (_FEW_ANCESTORS / len(main.ancestors) if (scores > 0).any() else math.exp(-_NEGLIGIBLE))
    return (pilot, region) if is_heavy and (is_missed or is_harmless) else None


def _confined(
    exploration: Exploration, mode: int, region: Region, free: Pilot | None, work: float
) -> tuple[Pilot, Region] | None:
    """A guided path still aims at the whole distribution, so its few strays to a heavier mode may carry its weight.

    This one cannot stray. It is refused if the `free` path shows that it would miss a part of its own mode.
    """
    if not (confined := exploration.confined(mode, work)):
        return None
    narrow = region.without(exploration.model.state_start, confined[1])
    if free and ((region.score(free.witnesses) > region.divergence / 2) & (narrow.score(free.witnesses) < 0)).any():
        return None
    return confined[0], narrow
