"""Looking for the modes of a distribution, as the fixed points of belief propagation from several starts.

Modes that differ from the first in separate variables can also hold together, so k of them make 2^k. The messages of
such a combination are the first's plus each one's difference from it, and so is its ln Z.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sampinf.model.indexed import Bools, Factors, Floats, Ints, starts
from sampinf.problem.belief_propagation import BeliefPropagation, Beliefs
from sampinf.problem.blocking import strengths_of
from sampinf.problem.rearranging import owners, peaks

_FEWEST_ROUNDS, _ROUNDS = 10, 60  # from each start, unless it settles sooner
_RANDOM_STARTS, _HUBS, _MOST_MODES = 2, 3, 10
_MOST_COMBINATIONS = 12
_STARTS = 2 + _RANDOM_STARTS + _HUBS
_PUSH, _HOLD, _HELD_ROUNDS = 3.0, 200.0, 3  # in logarithms: of a message at a start, and of the field on a hub
_DISTINCT = 0.3  # in some probability
_RULED_OUT = 1e-3  # a belief
_FAR, _LEAST_PROBABILITY = 8.0, 0.01  # a Kullback-Leibler divergence, which no one variable can then make up alone
_LIGHTEST = 12.0  # in ln Z below the first fixed point. Bethe's estimate may be out by a few


class Modes(NamedTuple):
    heavy: list[Beliefs]  # that from uniform messages, and then the others that may matter
    is_unique: bool  # whether no other fixed point may matter, and random starts lead to the first too
    is_complete: bool  # whether the random starts and the hubs led to no new one
    is_thorough: bool  # whether more work would change little
    combined: list[Beliefs]  # the heaviest combinations of the heavy ones
    left_out: float  # the share of the weight that is in the other combinations

    @property
    def guides(self) -> list[Beliefs]:
        """A mode's number is its place here."""
        return self.heavy + self.combined


def _opposite(propagation: BeliefPropagation, found: list[Beliefs]) -> Floats:
    """1 for the state of each variable that these fixed points favour least, and 0 for the others."""
    start, unlikely = propagation.state_start, -np.stack([beliefs.probabilities for beliefs in found]).max(axis=0)
    return (unlikely == peaks(unlikely, start)[owners(start)]).astype(float)


def _hubs(factors: Factors) -> Ints:
    """The most strongly tied variables. A rare state of one can hold together a mode that no other start is near."""
    strengths = strengths_of(factors.table_start[:-1], np.diff(factors.table_start), factors.values)
    arities = np.diff(factors.scope_start)
    ties = np.bincount(factors.scopes, (strengths * (arities > 1)).repeat(arities), len(factors.cards))
    return np.argsort(-ties, kind="stable")[: _HUBS + _MOST_MODES]


def _starts(
    propagation: BeliefPropagation, factors: Factors, found: list[Beliefs], held: list[Beliefs]
) -> Iterator[tuple[Floats, bool]]:
    """Messages, and whether they are random. The caller adds each new fixed point to `found`.

    The beliefs given each hub's unlikely state are added to `held`. A hub with a separate mode earns one more a try.
    """
    first, variable, known = found[0], owners(propagation.state_start), 0
    while known < len(found) <= min(int(factors.cards.max()), _MOST_MODES):  # such as one for each colour
        known = len(found)
        yield propagation.spread(_PUSH * _opposite(propagation, found)), False
    for seed in range(_RANDOM_STARTS):
        yield propagation.spread(np.random.default_rng(seed).normal(0, _PUSH / 3, len(first.logs))), True
    tries, is_changed = _HUBS, np.zeros(len(factors.cards), np.bool_)
    for hub in _hubs(factors):
        if len(held) == tries:
            return
        field = (_HOLD + np.ptp(first.logs[variable == hub])) * _opposite(propagation, [first]) * (variable == hub)
        beliefs = propagation.run(_HELD_ROUNDS * propagation.round_cost, first.messages, field)
        held.append(beliefs._replace(log_total=beliefs.log_total - field.max()))
        changed = differing(propagation.state_start, beliefs, first)
        if _is_another(held[-1], [first]) and not (changed & is_changed).any():
            tries, is_changed = tries + 1, is_changed | changed
        yield beliefs.messages, False


def defining_states(factors: Factors, beliefs: Beliefs, first: Beliefs) -> Bools:
    """False for the other states of each hub that has a state in this mode which the `first` all but rules out."""
    variable = owners(starts(factors.cards))
    is_own = (beliefs.probabilities > 1 - _DISTINCT) & (first.probabilities < _RULED_OUT)
    is_own &= np.isin(variable, _hubs(factors))
    return is_own | ~np.isin(variable, variable[is_own])


def differing(state_start: Ints, beliefs: Beliefs, other: Beliefs) -> Bools:
    """The variables that tell two modes apart."""
    return peaks(abs(beliefs.probabilities - other.probabilities), state_start) > _DISTINCT


def _is_another(beliefs: Beliefs, heavy: list[Beliefs]) -> bool:
    return beliefs.log_total > heavy[0].log_total - _LIGHTEST and all(_is_far(beliefs, other) for other in heavy)


def _is_far(beliefs: Beliefs, other: Beliefs) -> bool:
    """Whether draws by the `other` would hardly ever be typical of `beliefs`."""
    own = beliefs.probabilities
    return bool((own * np.log((own + _LEAST_PROBABILITY) / (other.probabilities + _LEAST_PROBABILITY))).sum() > _FAR)


def least_work(factors: Factors) -> float:
    """That `find_modes` may take, however little it is given."""
    return 2 * _FEWEST_ROUNDS * BeliefPropagation.cost(factors)


def find_modes(propagation: BeliefPropagation, factors: Factors, work: float) -> Modes:
    """From uniform messages, from their opposite, and from other starts if `work` allows or there are several modes."""
    each = float(np.clip(work / _STARTS, *np.multiply([_FEWEST_ROUNDS, _ROUNDS], propagation.round_cost)))
    found, agree = [propagation.run(max(each, min(_ROUNDS * propagation.round_cost, work / 2)))], True
    left, is_thorough = work - found[0].work, each >= _ROUNDS / 2 * propagation.round_cost
    held: list[Beliefs] = []
    is_complete = True
    for number, (messages, is_random) in enumerate(_starts(propagation, factors, found, held)):
        is_alone = len(_heavy(found)) == 1 and not any(_is_another(own, found[:1]) for own in held)
        if number and left < each / 2 and not is_thorough and is_alone:
            agree = False
            break
        beliefs = propagation.run(each, messages)
        left -= beliefs.work
        if all(abs(beliefs.probabilities - other.probabilities).max() > _DISTINCT for other in found):
            found.append(beliefs)
            agree &= not is_random
            is_complete &= not (is_random or held) or beliefs.log_total < found[0].log_total - _LIGHTEST
    heavy = _heavy(found)
    is_unique = agree and len(heavy) == 1
    for beliefs in held:  # a hub's mode need be no fixed point once the hub is let go
        if _is_another(beliefs, heavy):
            heavy, is_complete = [*heavy, beliefs], False
    return Modes(heavy, is_unique, is_complete, is_thorough, *_combinations(propagation.state_start, heavy))


def _combinations(state_start: Ints, heavy: list[Beliefs]) -> tuple[list[Beliefs], float]:
    """The heaviest that are new, and the share of the weight that is in the rest."""
    first, *others = heavy
    changes = [differing(state_start, beliefs, first) for beliefs in others]
    sets: list[tuple[float, list[int]]] = [(0.0, [])]  # ln Z over the first's, and the members
    for number, beliefs in enumerate(others):
        apart = {other for other in range(number) if not (changes[other] & changes[number]).any()}
        gain = beliefs.log_total - first.log_total
        sets += [(log + gain, [*members, number]) for log, members in sets if apart.issuperset(members)]
        sets = sorted(sets, reverse=True)[: 2**_MOST_MODES]
    log_total, variable = np.logaddexp.reduce([log for log, _ in sets]), owners(state_start)
    several = [(log, members) for log, members in sets if len(members) > 1 and log > log_total - _LIGHTEST]
    combined: list[Beliefs] = []
    for place, (log, members) in enumerate(several):
        if len(combined) == _MOST_COMBINATIONS:
            return combined, float(sum(np.exp(rest - log_total) for rest, _ in several[place:]))
        messages = first.messages + sum(others[number].messages - first.messages for number in members)
        logs = first.logs + sum(others[number].logs - first.logs for number in members)
        weights = np.exp(logs - peaks(logs, state_start)[variable])
        beliefs = Beliefs(messages, logs, weights / np.bincount(variable, weights)[variable], first.log_total + log, 0)
        if all(differing(state_start, beliefs, other).any() for other in heavy):
            combined.append(beliefs)
    return combined, 0.0


def _heavy(found: list[Beliefs]) -> list[Beliefs]:
    return found[:1] + [beliefs for beliefs in found[1:] if beliefs.log_total > found[0].log_total - _LIGHTEST]
