"""When the SAT solver is asked whether evidence is possible, and which states it leaves."""

from sampinf.estimates.call import Call
from sampinf.model.indexed import Factors
from sampinf.problem.clauses import encoding_cost
from sampinf.problem.reduction import Problem
from sampinf.problem.satisfiability import Feasibility, has_zeros
from sampinf.problem.target import Target

_ASIDE_WORK = 2e10
_ENCODING_SHARE, _PRUNING_SHARE = 0.01, 0.04  # of the time limit, at most
_FIRST_WORK, _MOST_WORK = 2e7, 1e9  # for pruning: until it finds an impossible state, and in all


def is_feasible(call: Call, problem: Problem, most_work: float) -> bool | None:
    """None if so much work did not settle it."""
    if problem.impossible or not has_zeros(problem.core):
        return not problem.impossible
    return Feasibility(problem.core, call.is_over).decide(most_work)


def require_feasible_aside(call: Call, target: Target) -> None:
    """The parts of the model that the answer does not depend on must still allow the evidence."""
    feasible = target.aside is None or is_feasible(call, target.aside, _ASIDE_WORK)
    if not feasible:
        raise call.nothing_feasible() if feasible is None else target.impossible()


def can_encode(call: Call, factors: Factors, with_soft: bool = True) -> bool:
    """Whether its clauses take so little of the time that they are worth a try."""
    return encoding_cost(factors, with_soft) < _ENCODING_SHARE * 1e9 * call.limited().deadline


def prune(call: Call, target: Target) -> bool:
    """Remove the states that a short search proves impossible, before any method is built. Whether there were any."""
    most = min(_PRUNING_SHARE * 1e9 * call.deadline, _MOST_WORK)
    if not has_zeros(core := target.problem.core) or not can_encode(call, core, with_soft=False):
        return False
    target.feasibility(call.is_over).explore(min(_FIRST_WORK, most), most)
    return target.prune()
