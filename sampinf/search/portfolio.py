"""An algorithm portfolio (Gomes and Selman 2001) for MAP and marginal MAP.

Annealing and local search raise the best score L, and branch and bound lowers an upper bound U. The jobs run in rounds,
each twice as long as the last, until L >= U proves the answer, or progress ends, or the budget does.
"""

import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from sampinf.estimates.report import Checkpoint
from sampinf.model.indexed import Codes, Factors
from sampinf.planning import costs
from sampinf.problem.belief_propagation import BeliefPropagation
from sampinf.problem.buckets import NO_CAP
from sampinf.problem.order import Order
from sampinf.problem.rearranging import owners
from sampinf.problem.satisfiability import Feasibility, has_zeros
from sampinf.problem.sizing import Allowance
from sampinf.runtime.budget import Budget
from sampinf.runtime.deadline import Deadline
from sampinf.runtime.loop import Loop, Process, Status, Steps
from sampinf.search.annealing import Annealer, MoveSweeps, Starts, softened
from sampinf.search.branch_and_bound import branch_and_bound
from sampinf.search.guided_local_search import GuidedLocalSearch
from sampinf.search.incumbents import Incumbents, margin
from sampinf.search.jobs import AnnealingJob, BoundJob, JobResult, Snapshot, Solvers, run_job
from sampinf.search.max_elimination import relax
from sampinf.search.objective import Objective, timely_order
from sampinf.search.rounds import FEWEST_JOBS, FIRST_WORK, RoundSchedule
from sampinf.search.summation import Summation

_FEWEST_SWEEPS = 6
_PROMISING_GAP, _HOPELESS_GAP = 10.0, 50.0  # between the bound and the best: how much work the bound deserves
_SCORING_WORK, _SCORING_SHARE = 3e8, 0.03  # for the sum of one candidate: at most, and of `seconds`
_FINAL_SHARE = 0.3  # of the time, for scoring the winner afresh
_SPARE_FINALISTS = 2  # where scores are sampled
_SAT_STARTS = 64  # one for each chain
_BLOCK_CAP, _PAIR_CAP = 64, 1024
_MOVES_VARIABLES = 2000  # with fewer, blocks alone did as well
_BELIEF_VARIABLES, _BELIEF_ROUNDS = 200, 40  # a smaller model is not worth compiling belief propagation for


class Portfolio(Process):
    """Scores leave out `constant`, the logarithm of the factor that was split off the objective.

    Its tables may have so many `entries` in all.
    """

    def __init__(
        self, call: Budget, objective: Objective, constant: float, order: Order, top: int, entries: float
    ) -> None:
        self._call, self.objective, self._constant, self.order = call, objective, constant, order
        self._entries, self._max_table = entries, call.options.max_table or NO_CAP
        self._joint: Codes | None = None  # the best by the joint score
        self._local_optima: list[Codes] = []
        self._feasibility: Feasibility | None = None
        self._open_bound = objective.trivial_bound()  # on all that is not among the incumbents
        self._bound_work = 0.0  # of the last try at lowering it
        self._most_lanes = max(int(entries / 8 / (len(objective.maxed) + 1)), 1)
        self.draws, self.history = 0, list[Checkpoint]()
        self.summation: Summation | None = None
        held = 3 * len(objective.factors.values) + 64 * len(objective.maxed)  # entries, by each job
        if not objective.maxed.all():
            work = min(_SCORING_SHARE * 1e9 * (call.options.seconds or math.inf), _SCORING_WORK)
            self.summation = Summation(objective, self._allowance(work, 0.5 / FEWEST_JOBS), 3 * call.left)
            held += self.summation.entries
        self._most_threads = 0.5 * entries / (held + 1)
        self.scores_are_exact = self.summation is None or self.summation.is_exact
        self.incumbents = Incumbents(top if self.scores_are_exact else top + _SPARE_FINALISTS, objective.maxed)
        reserve = self.summation.cost / 1e9 if self.summation else 0.0  # for the last score
        if not self.scores_are_exact and call.deadline < math.inf:
            reserve = max(_FINAL_SHARE * call.deadline, costs.RESCORING_SETUPS * objective.setup_cost / 1e9)
        self._seconds = max(call.deadline - reserve, 0.4 * call.deadline)
        self._deadline = Deadline(self._seconds - call.elapsed)

    @property
    def best(self) -> float:
        return self.incumbents.best[1] if len(self.incumbents) else -math.inf

    @property
    def bound(self) -> float:
        return max(self._open_bound, self.best) if self.scores_are_exact else self._open_bound

    @property
    def is_optimal(self) -> bool:
        return self.is_solved or self.scores_are_exact and self._open_bound <= self.best + margin(self.best)

    @property
    def is_solved(self) -> bool:
        """Whether all the incumbents are proved."""
        if len(self.incumbents) and not self.objective.maxed.any():
            return True  # there is only one assignment
        return self._open_bound <= (self.incumbents.cutoff if self.scores_are_exact else -math.inf)

    def probe(self, work: float) -> None:
        """Branch and bound alone, if so much `work` is enough to try it."""
        if work >= self.objective.setup_cost:
            found, allowance = self.incumbents.copy(), self._allowance(work, 1)
            bound = branch_and_bound(self.objective, self.summation, self.order, allowance, found, self._deadline)
            self._absorb(JobResult(found.ranked(), bound=bound))
            self._bound_work = work
        self._satisfy(work)

    def _satisfy(self, work: float) -> None:
        """If nothing feasible is known, give the SAT solver so much more `work`."""
        if self._joint is not None or self._open_bound == -np.inf or not has_zeros(self.objective.factors):
            return
        self._feasibility = self._feasibility or Feasibility(self.objective.factors, self._deadline)
        if (is_feasible := self._feasibility.decide(work)) is False:
            self._open_bound = -np.inf
        elif is_feasible:
            self._absorb(JobResult([], self._feasibility.solutions()[:, 0].copy()))

    def run(self) -> None:
        if (solvers := self._build_solvers()) is None:
            return
        least_work = max(_FEWEST_SWEEPS * solvers.annealers[0].cost(16) / solvers.sweep_share, 2 * solvers.scoring_cost)
        with Loop(self._call, self._most_threads) as loop:
            self._solvers, self._workers = solvers, loop.workers
            self._next_job, self._done = 0, 0.0
            has_answer = len(self.incumbents) > 0
            self._schedule = RoundSchedule(self._call, self._seconds, loop.workers.threads, least_work, has_answer)
            try:
                loop.run(self)
            finally:
                self._deadline.ring()  # after Ctrl-C, jobs on other threads are still running
        if not len(self.incumbents) and self._joint is not None and not self.scores_are_exact:
            # Under tight constraints, sampling can miss every term of a sum that is known to have one.
            self.incumbents.add(self._joint, self.objective.score(self._joint))

    def advance(self) -> Steps:
        self._last_scores = self.best, self.incumbents.cutoff
        self._satisfy(self._schedule.work * FEWEST_JOBS)
        before, self._local_optima = Snapshot(self.incumbents.copy(), self._joint, self._local_optima), []
        with closing(self._workers.map(run_job, self._solvers, [(job, before) for job in self._jobs()])) as results:
            for result in results:
                self._absorb(result)
                if self._is_finished():
                    self._deadline.ring()
                    return
                # The loop must not cut off jobs that are winding up with their best, or the only hope of an answer.
                if len(self.incumbents) and not self._deadline():
                    yield Status(self._done, f"best log10 {self._best_log10():.4f}")

    def review(self) -> bool:
        if self._is_finished():
            return True
        best, cutoff = self._last_scores
        improved = self.best > best + margin(best) or self.scores_are_exact and self.incumbents.cutoff > cutoff
        self._next_job += self._schedule.jobs + 1  # so that every kind of job comes first in turn
        self._done = self._schedule.advance(self.draws, improved)
        return self._done >= 1

    def _is_finished(self) -> bool:
        """A search that has an answer anneals at least once, as it was asked to."""
        return self.is_solved and (self.draws > 0 or not len(self.incumbents))

    def _best_log10(self) -> float:
        return (self.best + self._constant) / math.log(10)

    def _allowance(self, work: float, memory_share: float) -> Allowance:
        return Allowance(work, memory_share * self._entries, self._max_table)

    def _absorb(self, result: JobResult) -> None:
        before, self.draws = self.best, self.draws + result.draws
        for codes, score in result.candidates:
            self.incumbents.add(codes, score)
        self._open_bound = min(self._open_bound, result.bound)
        if result.local_optimum is not None:
            self._local_optima.append(result.local_optimum)
        joints = [codes for codes in (self._joint, result.joint) if codes is not None]
        joints += [] if self.summation else [codes for codes, _ in result.candidates[:1]]
        if joints:
            self._joint = self.objective.fused(joints[0], joints[1:])
            if not self.summation:
                self.incumbents.add(self._joint, self.objective.score(self._joint))
        if self.best > before:
            self.history.append(Checkpoint(self.draws, self._call.elapsed, np.array([self._best_log10()]), np.zeros(1)))

    def _build_solvers(self) -> Solvers | None:
        """None if nothing is possible."""
        objective, factors, deadline = self.objective, self.objective.factors, self._deadline
        is_hard, everything = has_zeros(factors), np.ones_like(objective.maxed)
        work = min(3e7 * (1 + 3 * is_hard), 0.05e9 * self._call.left)
        relaxed = None
        if is_hard or work >= objective.setup_cost:
            order = self.order
            if self.summation:  # the joint score is free to take the variables in any order
                order = timely_order(factors, work / 3, np.zeros(len(everything), np.int64), math.inf, deadline.left)
            relaxed = relax(factors, order, everything, self._allowance(work, 0.1), deadline)
            if not self.summation or relaxed.log_total == -np.inf:
                self._open_bound = min(self._open_bound, relaxed.log_total)
            self._satisfy(work)
            if self._open_bound == -np.inf:
                return None
        if len(everything) >= _BELIEF_VARIABLES:
            self._try_beliefs(min(2 * work, _BELIEF_ROUNDS * BeliefPropagation.cost(factors)))
        soft = softened(factors) if is_hard else None
        starts = Starts(factors, relaxed)
        if self._feasibility:
            starts.solutions = self._feasibility.solutions(_SAT_STARTS, work)
        annealers, blocks = self._annealers(starts, soft), None
        if self.summation:
            divisions = 3 if 5 * objective.setup_cost < 1e9 * deadline.left else 1
            blocks = objective.blocks(self.summation.variables, min(_BLOCK_CAP, self._max_table), divisions)
        guided = GuidedLocalSearch(objective, soft or factors)
        return Solvers(objective, self.order, annealers, guided, self.summation, blocks, deadline)

    def _try_beliefs(self, work: float) -> None:
        """Each variable's likeliest state by belief propagation. It finds a narrow peak, such as a codeword."""
        objective, start = self.objective, self.objective.state_start
        if work >= _BELIEF_ROUNDS / 4 * BeliefPropagation.cost(objective.factors):
            likeliest = np.lexsort((-BeliefPropagation(objective.factors).run(work).logs, owners(start)))[start[:-1]]
            if objective.score(codes := (likeliest - start[:-1]).astype(np.uint16)) > -np.inf:
                self._absorb(JobResult([], codes))

    def _annealers(self, starts: Starts, soft: Factors | None) -> list[Annealer]:
        """By small blocks, by blocks that hold two variables of many states, on the `soft` tables, and by moves."""
        objective, stream = self.objective, self._call.stream("pilot")
        pair = int(np.quantile(objective.factors.cards, 0.9)) ** 2
        kinds = [(objective, _BLOCK_CAP)]
        kinds += [(objective, pair)] if _BLOCK_CAP < pair <= min(_PAIR_CAP, self._entries / 1e5) else []
        kinds += [(Objective(soft, objective.maxed), _BLOCK_CAP)] if soft else []
        annealers = [Annealer(own, starts, min(cap, self._max_table), stream, self._deadline) for own, cap in kinds]
        if len(objective.maxed) >= _MOVES_VARIABLES and 3 * objective.setup_cost < 1e9 * self._deadline.left:
            annealers.append(annealers[0].by(MoveSweeps(objective)))
        return annealers

    def _jobs(self) -> Iterator[BoundJob | AnnealingJob]:
        """Those of the next round, which share what is left of `draws`."""
        schedule, sweep_share, first = self._schedule, self._solvers.sweep_share, self._next_job
        left, end = (self._call.options.draws or math.inf) - self.draws, first + schedule.jobs
        for number in range(first, end):
            stream, cost = self._call.stream(f"attempt {number}"), self._solvers.annealer(number).cost
            lanes = next((n for n in (64, 32) if _FEWEST_SWEEPS * cost(n) <= sweep_share * schedule.work), 16)
            lanes = min(lanes, self._most_lanes)
            due = lanes * max(sweep_share * schedule.work // cost(lanes), 2)
            draws = min(due, np.ceil(left / (end - number)))
            work = max(schedule.work * draws / due, FIRST_WORK)
            if number == first and (bound_work := self._work_for_bound(work)):
                self._bound_work = bound_work
                yield BoundJob(self._allowance(bound_work, 0.4))
            elif draws:
                lanes = lanes if draws == due else int(np.clip(draws // _FEWEST_SWEEPS, 1, lanes))
                sweeps, allowance = int(draws // lanes), self._allowance((1 - sweep_share) * work, 0.4 / schedule.jobs)
                left -= lanes * sweeps
                yield AnnealingJob(number, stream, allowance, lanes, sweeps)

    def _work_for_bound(self, work: float) -> float:
        """In a round whose jobs get `work`. It is 0 unless that is well above the last try's."""
        gap = self._open_bound - self.best
        work *= 3 if gap < _PROMISING_GAP else 1
        least = max(self._bound_work * (7 if _HOPELESS_GAP < gap < math.inf else 1.5), self.objective.setup_cost)
        return work if least <= work < 0.3e9 * self._deadline.left else 0.0
