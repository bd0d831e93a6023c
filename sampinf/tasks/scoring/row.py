"""One row as an ordinary question, in which its own evidence prunes the model."""

import math
from functools import cached_property
from hashlib import blake2b

import numpy as np

from sampinf.errors import ImpossibleEvidenceError, NotConvergedError
from sampinf.estimates.call import Call
from sampinf.estimates.pool import Pool
from sampinf.estimates.report import Estimate
from sampinf.estimates.statistics import StateProbabilities, Statistic
from sampinf.exact.enumeration import LogJoint
from sampinf.model.indexed import Findings, Floats
from sampinf.problem.order import Order
from sampinf.problem.reduction import Problem, reduce
from sampinf.problem.sizing import Allowance
from sampinf.tasks.marginals import Posteriors
from sampinf.tasks.posterior import Solved, solve
from sampinf.tasks.probability import Total
from sampinf.tasks.question import Question
from sampinf.tasks.scoring.scores import Scores


class RowQuestion(Question):
    """No part is set aside, because all of them bear on the row's probability."""

    @cached_property
    def _parts(self) -> tuple[Problem, None]:
        problem = reduce(self.model.indexed, self.findings, self.wanted.tolist())
        if problem.impossible:
            raise self.impossible()
        return problem, None


class _WithTotal(StateProbabilities):
    of_total = True

    def estimate(self, pool: Pool, count: int | None = None) -> Estimate:
        return Estimate._make(np.hstack((super().estimate(pool, count), pool.log10_total()))[:, :count])


class RowSum(Posteriors):
    """The posteriors and then log10 of the total, from the same sums or draws."""

    def enumerated(self, joint: LogJoint) -> Floats:
        return np.append(super().enumerated(joint), joint.log_z / math.log(10))

    def eliminated(self, order: Order) -> Floats:
        summed, question = self.summed(order), self.question
        log10 = (question.problem.log_constant + summed.log_total) / math.log(10)
        return np.append(np.minimum(question.readout.probabilities(summed.down()), 1), log10)

    def statistic(self) -> Statistic:
        return _WithTotal(self.question.cards, self.question.readout.possible)


def eliminate_row(question: RowQuestion, allowance: Allowance) -> Scores | None:
    """None if that takes more than the allowance."""
    task = RowSum(question)
    try:
        order = task.order(allowance)
        return Scores(task.eliminated(order)[:, None]) if task.fits(order, allowance) else None
    except ImpossibleEvidenceError:
        return Scores.impossible(question.cards.sum())


def solve_row(call: Call, question: RowQuestion) -> Scores:
    """By the method of the call, which is this row's alone."""
    try:
        estimate, run, _ = (
            _by_gibbs(call, question) if call.options.method == "gibbs" else solve(call, RowSum(question))
        )
    except ImpossibleEvidenceError:
        return Scores.impossible(question.cards.sum())
    except NotConvergedError:
        return Scores.unreliable(question.cards.sum(), "no draw agreed with the row, which is very rare or impossible")
    if run.interrupted:
        raise KeyboardInterrupt
    return Scores(estimate.value[:, None], estimate.stderr[:-1, None], run.method, run.draws, run.doubt, run.shortfall)


def _by_gibbs(call: Call, question: Question) -> Solved:
    """Chains say nothing of the total, so `auto` finds that."""
    model, findings, seconds = question.model, question.findings, call.options.seconds
    first = call.aside(method="auto", seconds=seconds and seconds / 3)
    first.deadline = call.deadline / 3
    total = solve(first, Total(Question(model, findings, [])))
    if total.run.interrupted or total.run.doubt:
        posteriors = Solved(Estimate.exactly(np.zeros(question.cards.sum())), total.run)
    else:
        posteriors = solve(call, Posteriors(Question(model, findings, question.wanted.tolist())))
    return posteriors._replace(estimate=Estimate._make(np.hstack((posteriors.estimate, total.estimate))))


def row_seed(seed: int, findings: Findings) -> int:
    """It follows from what the row says, so a row gets the same draws wherever it stands."""
    said = repr((seed, [(variable, findings[variable].tolist()) for variable in sorted(findings)]))
    return int.from_bytes(blake2b(said.encode(), digest_size=8).digest())
