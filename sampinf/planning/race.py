"""Sharing a call's work among samplers, so that the one that is gaining fastest gets most of it.

A contender's slowness is the work that it would need for an interval of ±1: its work so far times its interval squared.
The least slow leads. Another gets a turn when its work after that turn, times a handicap, is below the leader's:

    handicap = 4 * its slowness / the leader's.

An untried sampler counts as equal to a leader that is reliable, and as four times as fast as one that is not. So a
sampler that is ten times slower gets a fortieth of the leader's work, and none is dropped for a bad start. A turn goes
on from where the last one paused. All work is counted and not timed, so a seed repeats the race until time grows short.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sampinf.errors import TooLargeError
from sampinf.estimates.batches import Sampler
from sampinf.estimates.call import Call
from sampinf.estimates.driver import Estimation
from sampinf.estimates.pool import Pool
from sampinf.planning.counting import Rivals
from sampinf.planning.plans import Plan, build
from sampinf.planning.question import Answer, Question
from sampinf.planning.registry import METHODS, Variant, load
from sampinf.planning.sums import estimated
from sampinf.samplers.setting import Setting
from sampinf.samplers.smc.floor_check import MISSED, is_short

_HANDICAP = 4.0
_FIRST_TURN = 1e7
_STAGE_GAIN = 6.0  # in slowness, that is expected of a first stronger stage
_LEAST_HANDICAP, _HOPELESS_HANDICAP = 0.5, 8.0
_HOPELESS_WORTH = 4.0  # effective draws
_SAFETY = 2.0  # real time over counted work, at worst
_DOUBTED_WIDTH = 0.05  # about that at which a sound sampler becomes reliable. No unreliable one is taken to be better
_PAYING_SHARE = 0.3  # of the work that is left: a turn that takes more cannot repay itself
_CONTRADICTION = 7.0  # standard errors


@dataclass(eq=False)
class Contender:
    """One sampler, at one stage. `previous` is the same at the stage before."""

    variant: Variant
    setting: Setting
    previous: "Contender | None" = None
    estimation: Estimation | None = None
    answer: Answer[Any] | None = None
    is_out: bool = False
    prepared: float = field(default=0.0, repr=False)  # the work that went into building the sampler

    @property
    def sampler(self) -> Sampler:
        assert self.estimation
        return self.estimation.sampler

    @property
    def work(self) -> float:
        return self.prepared + (self.estimation.work if self.estimation else 0)

    @property
    def next_turn(self) -> float:
        if not self.estimation:
            return max(load(self.variant.sampler).preparation(self.setting), 1.0)
        return max(self.estimation.least_work, self.estimation.work, _FIRST_TURN)

    @property
    def is_reliable(self) -> bool:
        return bool(self.answer and self.answer.numbers is not None and not self.answer.doubt)

    @property
    def is_promising(self) -> bool:
        in_time = _DOUBTED_WIDTH**2 * 1e9 * self.setting.budget.left / _SAFETY
        return self.is_reliable or self.is_waiting and (self.slowness or 0) < in_time

    @property
    def is_hopeless(self) -> bool:
        """Whether it has found nothing feasible so far, or all its weight is in a few draws."""
        pool = self.weighted_pool
        return self._has_no_start or bool(
            pool and pool.draws and (not pool.feasible or pool.effective().min() < _HOPELESS_WORTH)
        )

    @property
    def _has_no_start(self) -> bool:
        estimation = self.estimation
        return bool(estimation and estimation.warm_up and estimation.work and not estimation.warm_up.states)

    @property
    def is_waiting(self) -> bool:
        """Whether it has had a pilot run, and is yet to sample."""
        return bool(self.estimation and not self.estimation.work and self.sampler.slowness and not self.is_out)

    @property
    def slowness(self) -> float | None:
        """None until something shows it."""
        if not (estimation := self.estimation):
            return None
        least = 0 if self.is_reliable else _DOUBTED_WIDTH**2 * estimation.work
        if self.answer and self.answer.numbers is not None:
            return max(self.answer.effort.width**2 * self.answer.effort.work, least)
        if estimation.pool.draws or self._has_no_start or not self.sampler.is_feasible:
            return 4 * max(self.work, _FIRST_TURN)
        hint = estimation.warm_up.slowness if estimation.warm_up else self._pilot_slowness
        return None if hint is None else max(hint, least)

    @property
    def _pilot_slowness(self) -> float | None:
        """If the last stage chose the same sampler, its draws have shown how far a pilot run flatters that."""
        own, last = self.sampler.slowness, self.previous
        if own and last and last.is_reliable and last.sampler.describe() == self.sampler.describe():
            return own * max((last.slowness or 0) / (last.sampler.slowness or math.inf), 1)
        return own

    @property
    def weighted_pool(self) -> Pool | None:
        """Markov chains do not weigh what they find."""
        return self.estimation.pool if self.estimation and not self.estimation.warm_up else None

    @property
    def comparable_pool(self) -> Pool | None:
        """If it weighs the reduced problem. Ancestral samplers weigh the whole network."""
        return None if METHODS[self.variant.method].ancestral else self.weighted_pool

    def reject(self, doubt: str) -> None:
        assert self.answer
        self.answer.details["doubt"], self.answer.effort, self.is_out = doubt, self.answer.effort.refuted(), True

    def expected_slowness(self, untried: float) -> float:
        """A stronger stage is expected to gain what the last one did."""
        if self.is_out or self.estimation and not self.sampler.is_feasible:
            return math.inf
        if (own := self.slowness) is not None:
            return own
        if not self.previous:
            return untried
        if (last := self.previous.slowness) is None or not self.previous.sampler.improves:
            return math.inf
        if self.previous.is_waiting and self.previous.next_turn < self.next_turn:
            return math.inf
        before = self.previous.previous
        has_trend = before and before.is_reliable and self.previous.is_reliable
        return last / (float(np.clip(before.slowness / (last or 1), 1, _STAGE_GAIN)) if has_trend else _STAGE_GAIN)  # type: ignore[union-attr, operator]


@dataclass
class Turn(Plan):
    """Builds the contender's sampler if it has none, or else samples until it has done `work` in all."""

    contender: Contender
    work: float
    may_be_refused: bool = False

    @property
    def cost(self) -> float:
        return min(self.contender.next_turn + self.work, 1e9 * self.call.deadline)

    def run(self) -> Answer[Any]:
        contender, question = self.contender, self.question
        if contender.estimation:
            answer = estimated(self.call, question, self.method, contender.estimation, self.work)
            answer.reason = self.why + answer.reason
            return answer
        contender.prepared = contender.next_turn
        try:
            sampler, check = build(contender.variant, contender.setting)
            arguments = question.statistic(), question.wanted, check, question.log_ceiling
            contender.estimation = Estimation(self.call, sampler, *arguments)
        except TooLargeError:
            contender.is_out = True
            if not self.may_be_refused:
                raise
        return Answer(None, self.method, "", {}, finished=False)

    def _action(self) -> str:
        return f"sampling, first by {self.method}, and then by whichever sampler gains fastest"


class Race:
    def __init__(self, call: Call, question: Question[Any], variants: list[Variant], settings: list[Setting]) -> None:
        """`settings` are those of the stages."""
        self._call, self._question = call, question
        self.contenders: list[Contender] = []
        for variant in variants:
            # On a large model most of the preparation is the same at every stage, so the first ones save nothing.
            works, previous = [load(variant.sampler).preparation(setting) for setting in settings], None
            for setting, work, next_work in zip(settings, works, [*works[1:], math.inf], strict=True):
                if 1.5 * work <= next_work and (work or not previous):
                    self.contenders.append(previous := Contender(variant, setting, previous))

    @property
    def work(self) -> float:
        return sum(contender.work for contender in self.contenders)

    @property
    def work_needed(self) -> float:
        """By the best contender, to finish."""
        needs = [own.estimation.work_needed for own in self.contenders if own.estimation and own.is_reliable]
        return min(needs, default=math.inf)

    @property
    def standing(self) -> Rivals:
        pools = (own.weighted_pool for own in self.contenders if own.estimation and not own.estimation.is_refuted)
        setting, totals = self.contenders[0].setting, [pool.log_mean for pool in pools if pool and pool.feasible]
        log_total = max([*totals, setting.exploration.log_floor if setting.is_explored else -math.inf])
        is_answered = any(own.is_reliable for own in self.contenders)
        return Rivals(self.work, log_total, self.work_needed if is_answered else None)

    def turns(self, answers: list[Answer[Any]], why: str) -> Iterator[Turn | None]:
        """The caller adds each turn's answer to `answers`, which keeps only the latest of each contender.

        None is a pause for other plans, after which the next turn is chosen for the time that they have left.
        """
        while (self._call.left > 0 or not answers) and (choice := self._next()):
            contender, work = choice
            others = any(own.estimation for own in self.contenders)
            yield Turn(self._call, self._question, contender.variant.method, why, contender, work, others)
            answer = answers.pop()
            answers[:] = [own for own in answers if own is not contender.answer]
            if contender.estimation and contender.estimation.work:
                answers.append(answer)
                contender.answer = answer
                self._compare(contender)
            for own in self.contenders:
                if own.answer and (pool := own.comparable_pool) and is_short(pool, own.setting):
                    own.reject(MISSED)
            if answer.finished and (not answer.doubt or self._call.left < 0.03 * self._call.deadline):
                return
            contender.is_out |= answer.finished or bool(answer.reason and not contender.work > contender.prepared)
            yield None

    @property
    def _is_in_trouble(self) -> bool:
        """Whether some draws have been made, and no answer is reliable."""
        is_tried = any(own.answer or own.is_out for own in self.contenders)
        return is_tried and not any(own.is_reliable for own in self.contenders)

    def _next(self) -> tuple[Contender, float] | None:
        """Whose turn it is, and the work up to which it may sample."""
        running = [own for own in self.contenders if own.estimation and own.expected_slowness(math.inf) < math.inf]
        hopeful = (own for own in running if not own.is_hopeless)
        leader = min(hopeful, key=lambda own: own.expected_slowness(math.inf), default=None)
        best = max(leader.expected_slowness(math.inf), 1e-9) if leader else 1.0
        untried = best if leader and leader.is_promising else best / _HANDICAP
        has_answer = any(own.answer and own.answer.numbers is not None for own in self.contenders)
        left = min(self.work_needed, 1e9 * self._call.left) if leader or has_answer else math.inf
        if any(own.is_reliable for own in running):
            left *= _PAYING_SHARE
        elif leader and not leader.is_promising and (due := self._due(leader, running)):
            return due, due.next_turn
        elif leader:
            left = max(left - _SAFETY * leader.next_turn, left / 4) / _SAFETY  # first of all, there must be an answer
        else:
            left /= _SAFETY
        bids: dict[Contender, float] = {}
        for own in self.contenders:
            if own.variant.is_fallback and not own.estimation and not self._is_in_trouble:
                continue
            if own is not leader and (slowness := own.expected_slowness(untried)) < math.inf and own.next_turn <= left:
                handicap = max(_HANDICAP * slowness / best, _LEAST_HANDICAP) if leader else 1
                bids[own] = (own.work + own.next_turn) * max(handicap, _HOPELESS_HANDICAP * own.is_hopeless)
        rival = min(bids, key=bids.__getitem__, default=None)
        if leader and leader.estimation and (not rival or leader.work + leader.next_turn / 2 < bids[rival]):
            work, most = leader.estimation.work, bids[rival] - leader.prepared if rival else math.inf
            return leader, max(work + leader.next_turn, min(most, 4 * work))
        return (rival, rival.work - rival.prepared + rival.next_turn) if rival else None

    def _due(self, leader: Contender, running: list[Contender]) -> Contender | None:
        """One whose pilot run promises an answer, once a leader without any has had a fair share of its first turn."""
        waiting = min((own for own in running if own.is_promising), key=lambda own: own.slowness or 0, default=None)
        is_late = waiting and 2 * _SAFETY * waiting.next_turn > 1e9 * self._call.left
        return waiting if waiting and (is_late or _HANDICAP * leader.work > waiting.next_turn) else None

    def _compare(self, contender: Contender) -> None:
        """Of two reliable answers that contradict each other, neither stays so, unless it found clearly more weight."""
        for other in self.contenders:
            if other is contender or not (other.is_reliable and contender.is_reliable):
                continue
            assert other.answer and contender.answer
            (first, first_stderr, *_), (second, second_stderr, *_) = other.answer.numbers, contender.answer.numbers
            if (abs(first - second) > _CONTRADICTION * np.hypot(first_stderr, second_stderr) + 1e-3).any():
                for own, rival in ((other, contender), (contender, other)):
                    if not _outweighs(own, rival):
                        own.reject("two samplers disagree, so one has missed a mode")


def _outweighs(own: Contender, other: Contender) -> bool:
    first, second = own.comparable_pool, other.comparable_pool
    return bool(first and second and first.log10_total().low[0] > second.log10_total().high[0])
