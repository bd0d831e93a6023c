"""Exact answers by model counting: the plans, and how much of a call's work they get before they are given up.

No formula gives the cost of a search in advance. So it runs in turns, and is judged by the share of its tree that is
done and, once a sampler has estimated the total weight, by the share of that which it has counted. Its work so far over
the smaller share is about the work that it needs.
"""

import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sampinf.errors import TooLargeError, option
from sampinf.estimates.call import Call, warn
from sampinf.estimates.report import Estimate
from sampinf.exact import ganak
from sampinf.exact.model_count import ModelCount
from sampinf.planning.feasibility import can_encode
from sampinf.planning.plans import Plan
from sampinf.planning.question import Answer, Question
from sampinf.planning.registry import PR
from sampinf.problem.clauses import zero_tables
from sampinf.problem.order import find_order
from sampinf.runtime.loop import Loop, Process, Status, Steps

METHOD = "counting"
_LEAST_CONSTRAINED = 0.5  # of the variables, that must be in tables with zeros
_MOST_PASSES = 256  # over the graph. One costs about a hundredth of the search
_SLICE = 2e7  # between looks at the clock, and the first try
_ALONE_WORK, _ALONE_SHARE = 4e8, 0.05  # before any other method, while it is promising: at most, and of the time limit
_ORDER_SHARE, _HOPELESS_ORDER = 0.25, 1e18  # of that work, for an order; the work of elimination past which none helps
_PROMISING = 1e-3  # the share of its tree that is done
_DOUBTFUL, _DOUBTFUL_SHARE = 1e-9, 0.25  # such a share, and what it earns of that work. The first forecasts are poor
_HOPEFUL = 10.0  # times the work that is left: needing less, it gets as much as the other methods, until one succeeds
_LEAST_SHARE = 0.05  # of their work, that it gets otherwise
_PATIENCE = 3.0  # times its first hopeful forecast
_RESERVE = 0.1  # of the time limit, which is kept for the other methods until they have an answer
_SAFETY = 2.0  # real time over counted work, at worst
_GANAK_AFTER, _GANAK_SHARE = 0.3, 0.7  # of the time limit; of the time that is then left


class Rivals(NamedTuple):
    """How the other methods stand."""

    work: float = 0.0  # so far
    log_total: float = -math.inf  # their estimate
    work_needed: float | None = None  # to finish; None if they have no reliable answer


class Counting(Process):
    """One search for a question, which plans advance."""

    def __init__(self, call: Call, question: Question[Any]) -> None:
        self._call, self._question = call, question
        self._count: ModelCount | None = None
        self._alone = min(_ALONE_WORK, _ALONE_SHARE * 1e9 * call.deadline)
        self._patience = 0.0  # the work in all after which its forecasts are no longer believed; 0 before any
        self._has_tried_ganak, self._goal, self._seconds = False, 0.0, 0.0

    @property
    def suits(self) -> bool:
        """Whether the model is constrained enough for `auto` to try."""
        factors = self._question.problem.factors
        constrained = np.unique(factors.taken(np.flatnonzero(zero_tables(factors))).scopes)
        is_cheap = can_encode(self._call, factors) and self._question.graph_passes <= _MOST_PASSES
        return is_cheap and len(constrained) > _LEAST_CONSTRAINED * len(factors.cards)

    @property
    def count(self) -> ModelCount:
        if not self._count:
            question, factors = self._question, self._question.problem.factors
            stages, work = question.maxed.astype(np.int64), _ORDER_SHARE * self._alone
            order = find_order(factors, work, stages, _HOPELESS_ORDER, may_give_up=True)
            self._count = ModelCount(factors, order, question.maxed, question.task != PR, self._call.memory / 2)
        return self._count

    def pursue(self, work: float) -> None:
        """Until it is done or full, or has done so much `work` in all, or the time is up."""
        self._goal, question = work, self._question
        with Loop(self._call, 1) as loop:
            loop.run(self)
        question.log_floor = question.problem.log_constant + self.count.search.log_total

    def advance(self) -> Steps:
        search = self.count.search
        while search.work < self._goal and not (search.is_done or search.is_full):
            began = self._call.elapsed
            search.advance(min(search.work + _SLICE, self._goal))
            self._seconds += self._call.elapsed - began
            yield Status(note=f"counting: {search.nodes:,} components")

    def turns(self, why: str, rivals: Rivals) -> Iterator[Plan]:
        """Those that are due. The caller stops at an exact answer."""
        call, question = self._call, self._question
        while (work := self._due(rivals)) and call.left > 0:
            yield Count(call, question, METHOD, why, self, work)
        if question.task != PR or self._has_tried_ganak or rivals.work_needed is not None:
            return
        if not (python := ganak.interpreter()):
            call.suggestions.append("the extra sampinf[counting], whose exact counter suits models with many zeros")
        elif call.elapsed > _GANAK_AFTER * call.limited().deadline and call.left > 0:
            self._has_tried_ganak = True
            yield CountByGanak(call, question, METHOD, why, self.count, python)

    def _due(self, rivals: Rivals) -> float:
        """The work in all up to which it may now go on, or 0."""
        if not self._count:
            return _SLICE
        search, call, log_share = self._count.search, self._call.limited(), self._question.log_floor - rivals.log_total
        is_weighed, is_alone = rivals.log_total > -math.inf and log_share < 0, rivals.work_needed is None
        share = min(search.progress, math.exp(log_share) if is_weighed else 1)
        if search.work < self._patience:
            share = math.sqrt(share * search.progress)  # the total is rough, and a late change of mind serves no method
        pace = self._seconds * 1e9 / search.work if call.options.seconds and self._seconds else _SAFETY
        needed, left = search.work * (1 / max(share, 1e-100) - 1), 1e9 * call.left / pace
        spare = left - _RESERVE * 1e9 * call.deadline / pace * is_alone
        is_believed = is_weighed and search.work < (self._patience or math.inf)
        if not rivals.work:
            most = self._alone * (1 if share > _PROMISING else _DOUBTFUL_SHARE * (share > _DOUBTFUL))
        elif is_believed and needed < min(spare, _SAFETY * (rivals.work_needed or math.inf)):
            most = self._patience = self._patience or _PATIENCE * (search.work + needed)
        elif is_alone:
            most = rivals.work * (1 if needed < _HOPEFUL * left else _LEAST_SHARE)
        else:
            most = 0
        return 0 if search.is_full or search.work >= most else float(min(most, 1.25 * search.work + _SLICE))


@dataclass
class Count(Plan):
    """Goes on with the search until it has done `work` in all. If that is unlimited, it must finish."""

    counting: Counting
    work: float = math.inf

    @property
    def cost(self) -> float:
        return min(1e9 * self.call.deadline, 6e10)

    def run(self) -> Answer[Any]:
        self.counting.pursue(self.work)
        search = (count := self.counting.count).search
        if search.is_done and search.log_total == -math.inf:
            raise self.question.impossible()
        if search.is_done and (numbers := self.question.by_counting(self.call, count)) is not None:
            answer = self._answer(numbers)
            answer.reason = f"{self.why}an exact search of the feasible assignments, with {search.nodes:,} components"
            return answer
        if self.work == math.inf and not self.call.interrupted:
            limit = f"{option('memory_mb')} is {self.call.options.memory_mb:g}" if search.is_full else "the time is up"
            raise TooLargeError(
                f"counting is not done after {search.nodes:,} components, and {limit}; use {option('method', 'auto')}"
            )
        return Answer(None, self.method, "", {}, finished=False)

    def _action(self) -> str:
        return "an exact search of the feasible assignments" + ", unless that proves slow" * (self.work < math.inf)


@dataclass
class CountByGanak(Plan):
    count: ModelCount
    python: str

    @property
    def cost(self) -> float:
        return 1e9 * _GANAK_SHARE * self.call.limited().left

    def run(self) -> Answer[Any]:
        try:
            found = ganak.log_total(self.python, self.count.clauses, self.count.search.log_total, self.cost / 1e9)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[-1]
            warn(f"Ganak failed, so it was left out: {cause}")
            found = None
        if found is None:
            return Answer(None, self.method, "", {}, finished=False)
        return self._answer(
            Estimate.exactly(np.array([self.question.log10(self.question.problem.log_constant + found)]))
        )

    def _action(self) -> str:
        return "an exact count by Ganak"
