"""Building samplers for a question, and stronger ones when they fail."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sampinf.estimates.call import Call
from sampinf.estimates.driver import Outcome, drive
from sampinf.estimates.statistics import Statistic
from sampinf.samplers.gibbs import Gibbs
from sampinf.samplers.importance import Importance
from sampinf.samplers.proposal import Proposal
from sampinf.tasks.effort import Rung, rungs
from sampinf.tasks.feasibility import is_feasible
from sampinf.tasks.question import Question

_BLOCK_CAP, _LARGEST_BLOCK = 16, 1024  # entries of a bucket of a Gibbs block


class Attempt(NamedTuple):
    outcome: Outcome
    reason: str
    log_bound: float
    rung: Rung

    @property
    def shortcoming(self) -> tuple[bool, float]:
        return bool(self.outcome.doubt) or self.outcome.estimate is None, self.outcome.width


def require_feasible_aside(call: Call, question: Question) -> None:
    """The parts of the model that the answer does not depend on must still allow the evidence."""
    feasible = question.aside is None or is_feasible(call, question.aside, 2e10)
    if not feasible:
        raise call.nothing_feasible() if feasible is None else question.impossible()


def build(call: Call, question: Question, rung: Rung) -> Importance | Gibbs:
    problem, allowance = question.problem, rung.proposal
    order = question.order(allowance.work / 3, with_tail=False)
    proposal = Proposal(problem, order, question.readout, allowance)
    if proposal.log_bound == -np.inf:
        raise question.impossible()
    spare_bytes = max(0.8 * call.memory - proposal.values.nbytes - 3 * problem.factors.values.nbytes, call.memory / 8)
    if call.options.method != "gibbs":
        return Importance(proposal, spare_bytes, allowance.work)
    # A block should be able to hold all the variables of a table with zeros, since they may only move together.
    core = problem.core
    sizes, zeros = np.diff(core.table_start), np.flatnonzero(np.isneginf(core.values[: core.table_start[-1]]))
    hard = sizes[np.searchsorted(core.table_start, zeros, "right") - 1]
    growth = max(math.sqrt(allowance.work / 5e7) / 2, 1)
    cap = max(_BLOCK_CAP * growth, hard[hard <= _LARGEST_BLOCK].max(initial=0))
    return Gibbs(proposal, min(cap, allowance.max_table), spare_bytes)


def climb(
    call: Call, question: Question, statistic: Callable[[], Statistic], prefer_exact: Callable[[Rung], bool]
) -> Attempt | None:
    """The best of the attempts, or None as soon as `prefer_exact` says so."""
    attempts: list[Attempt] = []
    for rung in rungs(call, question.problem.factors):
        if attempts and call.left < 1.5e-9 * rung.proposal.work:
            break
        if prefer_exact(rung):
            return None
        sampler = build(call, question, rung)
        outcome = drive(call, sampler, statistic(), question.wanted, rung.patience if sampler.can_grow else math.inf)
        earlier = f", after {len(attempts)} weaker {'tries' if attempts[1:] else 'try'}" if attempts else ""
        attempts.append(Attempt(outcome, sampler.describe() + earlier, sampler.log_bound, rung))
        if outcome.finished or not sampler.can_grow:
            break
        del sampler  # before the next one takes its memory
    best = min(reversed(attempts), key=lambda attempt: attempt.shortcoming)
    return best._replace(outcome=best.outcome._replace(interrupted=attempts[-1].outcome.interrupted))
