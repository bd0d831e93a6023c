"""Rounds of attempts, each twice as long as the last, until the bound is met, progress ends or the budget does."""

import math
from collections.abc import Iterator

import numpy as np

from sampinf.estimates.call import Call
from sampinf.estimates.report import Checkpoint
from sampinf.exact.maximum import relax
from sampinf.exact.ranking import Shortlist, margin
from sampinf.model.indexed import Codes
from sampinf.problem.buckets import NO_CAP
from sampinf.problem.order import Order
from sampinf.problem.sizing import Allowance
from sampinf.samplers.annealing import Annealer, Starts, softened
from sampinf.samplers.attempts import Alarm, Attempt, Found, Plan, attempt, bounded
from sampinf.samplers.blocks import LANES, Blocks
from sampinf.samplers.guidance import Guidance
from sampinf.samplers.landscape import Landscape
from sampinf.samplers.summation import Summation
from sampinf.tasks.effort import table_entries
from sampinf.tasks.pace import FEWEST_JOBS, FIRST_WORK, Pace

_FEWEST_SWEEPS, _FEWEST_LANES = 8, 8
_SWEEP_SHARE, _MIXED_SWEEP_SHARE = 0.5, 0.25  # of an attempt's work, without and with variables to sum
_SCORING_WORK, _SCORING_SHARE = 3e8, 0.03  # for the sum of one candidate: at most, and of `seconds`
_SEARCH_SHARE = 0.7  # of the time, if the winner must be weighed afresh
_SPARE_FINALISTS = 2  # where scores are sampled
_BLOCK_CAP, _PAIR_CAP = 64, 1024


class Search:
    """Scores leave out `constant`, the logarithm of the factor that was split off the landscape."""

    def __init__(self, call: Call, landscape: Landscape, constant: float, order: Order, top: int) -> None:
        self._call, self.landscape, self._constant, self.order = call, landscape, constant, order
        self._entries, self._max_table = table_entries(call, landscape.factors), call.options.max_table or NO_CAP
        self._joint: Codes | None = None
        self._rest = math.inf  # a bound on all that is not in the shortlist
        self._most_lanes = np.clip(self._entries / 8 / len(landscape.maxed), 1, LANES)
        self.draws, self.history = 0, list[Checkpoint]()
        self.summation: Summation | None = None
        if not landscape.maxed.all():
            work = min(_SCORING_SHARE * 1e9 * (call.options.seconds or math.inf), _SCORING_WORK)
            self.summation = Summation(landscape, self._allowance(work, 0.5 / FEWEST_JOBS))
        self.scores_are_exact = self.summation is None or self.summation.is_exact
        self.shortlist = Shortlist(top if self.scores_are_exact else top + _SPARE_FINALISTS, landscape.maxed)
        self._deadline = call.deadline * (1 if self.scores_are_exact else _SEARCH_SHARE)
        self._alarm = Alarm(self._deadline - call.elapsed)

    def _allowance(self, work: float, memory_share: float) -> Allowance:
        return Allowance(work, memory_share * self._entries, self._max_table)

    @property
    def best(self) -> float:
        return self.shortlist.leader[1] if len(self.shortlist) else -math.inf

    @property
    def bound(self) -> float:
        return max(self._rest, self.best) if self.scores_are_exact else self._rest

    @property
    def is_optimal(self) -> bool:
        return self.scores_are_exact and self._rest <= self.best + margin(self.best)

    @property
    def is_settled(self) -> bool:
        """Whether the whole shortlist is proved."""
        return self._rest <= (self.shortlist.floor if self.scores_are_exact else -math.inf)

    def _absorb(self, found: Found) -> None:
        before, self.draws = self.best, self.draws + found.draws
        for codes, score in found.candidates:
            self.shortlist.add(codes, score)
        self._rest = min(self._rest, found.bound)
        for joint in [found.joint] if self.summation else [found.joint, *(codes for codes, _ in found.candidates[:1])]:
            if joint is not None:
                self._joint = (joint if self._joint is None else self._joint).copy()
                self.landscape.fuse(self._joint, joint)
        if self._joint is not None and not self.summation:
            self.shortlist.add(self._joint, self.landscape.score(self._joint))
        if self.best > before:
            log10 = np.array([(self.best + self._constant) / math.log(10)])
            self.history.append(Checkpoint(self.draws, self._call.elapsed, log10, np.zeros(1)))

    def branch(self, work: float) -> None:
        """Branch and bound alone."""
        allowance = self._allowance(work, 1)
        self._absorb(bounded(self.landscape, self.summation, self.order, allowance, self.shortlist, self._alarm))

    def _plan(self) -> Plan | None:
        """None if nothing is possible."""
        landscape, factors, alarm = self.landscape, self.landscape.factors, self._alarm
        stream, everything = self._call.stream("pilot"), np.ones_like(landscape.maxed)
        has_zeros = np.isneginf(factors.values).any()
        work = min(3e7 * (1 + 3 * has_zeros), 0.05e9 * self._call.left)
        relaxed = relax(factors, self.order, everything, self._allowance(work, 0.1), alarm)
        if relaxed.log_total == -np.inf:
            self._rest = -math.inf
            return None
        starts = Starts(relaxed)
        pair = int(np.quantile(factors.cards, 0.9)) ** 2
        caps = [_BLOCK_CAP, pair] if _BLOCK_CAP < pair <= _PAIR_CAP else [_BLOCK_CAP]
        kinds = [(landscape, cap) for cap in caps]
        soft = softened(factors) if has_zeros else factors
        kinds += [(Landscape(soft, landscape.maxed), _BLOCK_CAP)] if has_zeros else []
        annealers = [Annealer(own, starts, min(cap, self._max_table), stream, alarm) for own, cap in kinds]
        blocks = None
        if self.summation:
            offsets, cap = factors.table_start[:-1].copy(), min(_BLOCK_CAP, self._max_table)
            blocks = Blocks(factors, offsets, factors.values, self.summation.variables, cap, 3)
        return Plan(landscape, self.order, annealers, Guidance(landscape, soft), self.summation, blocks, alarm)

    def _round(self, plan: Plan, first: int, pace: Pace) -> Iterator[Attempt]:
        """Jobs numbered from `first`, which share what is left of `draws`."""
        left, end = (self._call.options.draws or math.inf) - self.draws, first + pace.jobs
        share = _MIXED_SWEEP_SHARE if self.summation else _SWEEP_SHARE
        for number in range(first, end):
            stream, cost = self._call.stream(f"attempt {number}"), plan.annealer(number).cost
            due = max(share * pace.work / cost, _FEWEST_SWEEPS * _FEWEST_LANES)
            draws = min(due, np.ceil(left / (end - number)))
            work = max(pace.work * draws / due, FIRST_WORK)
            if pace.bounds and number == first:
                yield Attempt(number, stream, self._allowance(work, 0.4), 0, 0)
            elif draws:
                lanes = 2 ** int(np.log2(np.clip(draws / _FEWEST_SWEEPS, 1, self._most_lanes)))
                sweeps = int(draws // lanes)
                left -= lanes * sweeps
                yield Attempt(number, stream, self._allowance((1 - share) * work, 0.4 / pace.jobs), lanes, sweeps)

    def anneal(self) -> None:
        if (plan := self._plan()) is None:
            return
        number, done = 0, 0.0
        with self._call.workers() as (workers, progress):
            pace = Pace(self._call, self._deadline, workers.threads, 2 * self.summation.cost if self.summation else 0)
            while done < 1 and not self.is_settled:
                best, floor, known = self.best, self.shortlist.floor, (self.shortlist.copy(), self._joint)
                try:
                    for found in workers.map(attempt, plan, [(job, *known) for job in self._round(plan, number, pace)]):
                        self._absorb(found)
                except BaseException:
                    self._alarm.ring()
                    raise
                number += pace.jobs + 1  # so that every kind of attempt comes first in turn
                improved = self.best > best + margin(best) or self.scores_are_exact and self.shortlist.floor > floor
                done = pace.advance(self.draws, improved, self._rest - self.best)
                progress.update(done, f"best log10 {(self.best + self._constant) / math.log(10):.4f}")
