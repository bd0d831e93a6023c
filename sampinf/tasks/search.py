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
from sampinf.samplers.annealing import Annealer, softened
from sampinf.samplers.attempts import Alarm, Attempt, Found, Plan, attempt, bounded
from sampinf.samplers.blocks import LANES, Blocks
from sampinf.samplers.landscape import Landscape
from sampinf.samplers.summation import Summation
from sampinf.tasks.effort import table_entries

_FIRST_WORK, _LONGEST_WORK = 2e7, 2e9  # of one attempt
_FEWEST_SWEEPS = 4
_JOBS = 4  # in a round
_PATIENCE, _LEAST_WORK = 4, 4e9  # with no budget, a search ends at so many times the work that found its best
_SCORING_WORK, _SCORING_SHARE = 3e8, 0.03  # for the sum of one candidate: at most, and of `seconds`
_SEARCH_SHARE = 0.7  # of the time, if the winner must be weighed afresh
_SPARE_FINALISTS = 2  # where scores are sampled
_HOPELESS_GAP = 50.0  # between the bound and the best, from which the bound is seldom worked on
_BLOCK_CAP, _PAIR_CAP = 64, 1024


class Search:
    """Scores leave out `constant`, the logarithm of the factor that was split off the landscape."""

    def __init__(self, call: Call, landscape: Landscape, constant: float, order: Order, top: int) -> None:
        self._call, self.landscape, self._constant, self.order = call, landscape, constant, order
        self._entries, self._max_table = table_entries(call, landscape.factors), call.options.max_table or NO_CAP
        self._joint: Codes | None = None
        self._rest = math.inf  # a bound on all that is not in the shortlist
        self.draws, self.history = 0, []
        self.summation: Summation | None = None
        if not landscape.maxed.all():
            work = min(_SCORING_SHARE * 1e9 * (call.options.seconds or math.inf), _SCORING_WORK)
            self.summation = Summation(landscape, self._allowance(work, 0.5 / _JOBS))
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

    def _plan(self) -> Plan:
        landscape, factors, alarm = self.landscape, self.landscape.factors, self._alarm
        stream, everything = self._call.stream("pilot"), np.ones_like(landscape.maxed)
        has_zeros = np.isneginf(factors.values).any()
        work = min(3e7 * (1 + 3 * has_zeros), 0.05e9 * self._call.left)
        relaxed = relax(factors, self.order, everything, self._allowance(work, 0.1), alarm)
        if relaxed.log_total == -np.inf:
            self._rest = -math.inf
        pair = int(np.quantile(factors.cards, 0.9)) ** 2
        caps = [_BLOCK_CAP, pair] if _BLOCK_CAP < pair <= _PAIR_CAP else [_BLOCK_CAP]
        kinds = [(landscape, cap) for cap in caps]
        kinds += [(Landscape(softened(factors), landscape.maxed), _BLOCK_CAP)] if has_zeros else []
        annealers = [Annealer(own, relaxed, min(cap, self._max_table), stream, alarm) for own, cap in kinds]
        blocks = None
        if self.summation:
            offsets, cap = factors.table_start[:-1].copy(), min(_BLOCK_CAP, self._max_table)
            blocks = Blocks(factors, offsets, factors.values, self.summation.variables, cap, 3)
        return Plan(landscape, self.order, annealers, self.summation, blocks, alarm)

    def _round(self, plan: Plan, first: int, count: int, work: float, with_bound: bool) -> Iterator[Attempt]:
        left = (self._call.options.draws or math.inf) - self.draws
        for number in range(first, first + count):
            stream = self._call.stream(f"attempt {number}")
            if with_bound and number == first:
                yield Attempt(number, stream, self._allowance(work, 0.4), 0, 0)
            elif left > 0:
                share, cost = 0.25 if self.summation else 0.6, plan.annealers[number % len(plan.annealers)].cost
                draws = min(max(share * work / cost, _FEWEST_SWEEPS * LANES), np.ceil(left / (first + count - number)))
                lanes = int(min(LANES, max(draws // _FEWEST_SWEEPS, 1)))
                sweeps = int(draws // lanes)
                left -= lanes * sweeps
                yield Attempt(number, stream, self._allowance((1 - share) * work, 0.5 / count), lanes, sweeps)

    def anneal(self) -> None:
        call, options, plan = self._call, self._call.options, self._plan()
        work, spent, found_at, number = max(_FIRST_WORK, 2 * self.summation.cost if self.summation else 0), 0.0, 0.0, 0
        next_bound = 0.0
        with call.workers() as (workers, progress):
            count = _JOBS if not options.seconds else workers.threads * -(-_JOBS // workers.threads)
            while not (self.is_settled and (number or not len(self.shortlist))):
                before, started = (self.best, self.shortlist.floor), call.elapsed
                known = self.shortlist.copy(), self._joint
                jobs = [(job, *known) for job in self._round(plan, number, count, work, work >= next_bound)]
                try:
                    for found in workers.map(attempt, plan, jobs):
                        self._absorb(found)
                except BaseException:
                    self._alarm.ring()
                    raise
                if work >= next_bound:
                    next_bound = work * (7 if self._rest - self.best > _HOPELESS_GAP and len(self.shortlist) else 1.5)
                number, spent = number + count + 1, spent + count * work
                if (
                    self.best > before[0] + margin(before[0])
                    or self.scores_are_exact
                    and self.shortlist.floor > before[1]
                ):
                    found_at = spent
                patience = max(_PATIENCE * found_at, _LEAST_WORK) if len(self.shortlist) else math.inf
                done = [self.draws / (options.draws or math.inf), call.elapsed / self._deadline]
                done += [] if options.has_budget else [spent / patience]
                progress.update(max(done), f"best log10 {(self.best + self._constant) / math.log(10):.4f}")
                if max(done) >= 1:
                    break
                growth = 2.0
                if options.seconds:
                    rounds_left = (self._deadline - call.elapsed) / max(call.elapsed - started, 1e-3)
                    growth = 2 if rounds_left > 5 else 0.9 * rounds_left
                work = float(np.clip(work * growth, _FIRST_WORK, _LONGEST_WORK))
