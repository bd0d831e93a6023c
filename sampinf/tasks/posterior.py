"""The choice of method for the tasks whose answer is a sum: marginals, a joint distribution, and the evidence."""

import math
from typing import NamedTuple

import numpy as np

from sampinf.estimates.call import Call
from sampinf.estimates.driver import Outcome, drive, half_width
from sampinf.estimates.pool import Pool
from sampinf.estimates.report import Estimate, Run
from sampinf.estimates.statistics import Statistic
from sampinf.exact.enumeration import LogJoint, log_joint
from sampinf.model.indexed import Floats
from sampinf.problem.order import Order
from sampinf.problem.sizing import Allowance
from sampinf.samplers.ancestral import Ancestral
from sampinf.tasks.effort import Rung, demanded, describe_cost, search_work, too_large
from sampinf.tasks.feasibility import is_feasible
from sampinf.tasks.question import Question
from sampinf.tasks.sampling import climb, require_feasible_aside

_SAFE_DRAWS = 3000  # draws times the mean weight over the largest possible: then unseen draws weigh under 0.001
_AUDIT_SHARE, _LEAST_AUDIT_WORK = 0.05, 3e7
_AUDIT_STDERRS, _AUDIT_SLACK = 5.0, 5e-4


class Sum:
    """What one task adds to the choice of method."""

    passes = 2  # that elimination makes

    def __init__(self, question: Question) -> None:
        self.question = question

    def order(self, allowance: Allowance) -> Order:
        return self.question.order(search_work(allowance), True, allowance.work)

    def enumerated(self, joint: LogJoint) -> Floats:
        raise NotImplementedError

    def eliminated(self, order: Order) -> Floats:
        raise NotImplementedError

    def statistic(self) -> Statistic:
        raise NotImplementedError


class Solved(NamedTuple):
    estimate: Estimate
    run: Run
    log_bound: float = math.inf


def enumerate_joint(call: Call, question: Question) -> LogJoint:
    joint = log_joint(question.model.expanded.factors, question.findings, call.options.memory_mb)
    if joint.log_z == -np.inf:
        raise question.impossible()
    return joint


def solve(call: Call, task: Sum) -> Solved:
    """Raises ImpossibleEvidenceError where a method proves that."""
    question, method = task.question, call.options.method
    if method == "enumeration":
        value = task.enumerated(enumerate_joint(call, question))
        return Solved(Estimate.exactly(value), call.run(method, "summed over every assignment", exact=True))
    if method in ("forward", "likelihood_weighting"):
        sampler = Ancestral(question.model.indexed, question.findings, question.wanted, method == "forward")
        outcome = drive(call, sampler, task.statistic(), question.wanted, audit=AncestralAudit(call, task))
        return _sampled(call, method, outcome, "drew parents before children")
    require_feasible_aside(call, question)
    orders: list[Order] = []

    def prefer_exact(rung: Rung) -> bool:
        if method == "auto":
            orders.append(task.order(rung.exact))
        return method == "auto" and rung.exact.covers(orders[-1], task.passes)

    if method == "elimination":
        allowance = demanded(call, question.problem.factors)
        orders.append(task.order(allowance))
        if not allowance.covers(orders[-1], task.passes):
            raise too_large(call, orders[-1], task.passes)
    elif attempt := climb(call, question, task.statistic, method, prefer_exact):
        why = f"elimination would need {describe_cost(orders[-1], task.passes)}, so " if orders else ""
        chosen = "importance" if method == "auto" else method
        return _sampled(call, chosen, attempt.outcome, why + attempt.reason)._replace(log_bound=attempt.log_bound)
    value = task.eliminated(orders[-1])
    reason = f"{'an exact answer is cheap, with' if method == 'auto' else 'summed over'} tables of {orders[-1].work:,.0f} entries"
    return Solved(Estimate.exactly(value), call.run("elimination", reason, exact=True))


def _sampled(call: Call, method: str, outcome: Outcome, reason: str) -> Solved:
    if outcome.estimate is None:
        raise call.nothing_feasible()
    tolerance, shortfall = call.options.tolerance, ""
    if tolerance and not call.options.has_budget and outcome.width > tolerance:
        shortfall = f"time ran out with an interval of ±{outcome.width:.2g}, short of the tolerance of {tolerance:g}"
    details = {"doubt": outcome.doubt, "interrupted": outcome.interrupted, "trace": outcome.trace}
    return Solved(
        outcome.estimate,
        call.run(method, reason, outcome.draws, shortfall=shortfall, history=outcome.history, **details),
    )
