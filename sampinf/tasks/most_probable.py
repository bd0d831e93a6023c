"""MAP and marginal MAP: the most probable states of several variables together."""

import math
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from sampinf.errors import EvidenceError, ImpossibleEvidenceError, Interrupted, NotConvergedError
from sampinf.estimates.call import Call
from sampinf.estimates.options import Keywords, whole
from sampinf.estimates.report import Run
from sampinf.exact.maximum import best_assignments, eliminate_cheap
from sampinf.model.indexed import Bools, Codes, Findings, Ints
from sampinf.model.network import Model
from sampinf.problem.order import ENTRY_COST, Order, find_order
from sampinf.problem.reduction import Problem, Whole, reduce
from sampinf.problem.sizing import Allowance
from sampinf.samplers.landscape import Landscape
from sampinf.tasks.effort import demanded, describe_cost, rungs, search_work, too_large
from sampinf.tasks.posterior import enumerate_joint, solve
from sampinf.tasks.probability import Total
from sampinf.tasks.question import Question, ask
from sampinf.tasks.results.most_probable import MostProbable
from sampinf.tasks.search import Search

METHODS = ("enumeration", "elimination", "annealing")

_LN10 = math.log(10)
_FIRST_ORDER_WORK, _PROBE_WORK = 2e7, 1.2e8
_WHOLE_SUM_ENTRIES, _PART_SUM_ENTRIES = 2**16, 2**8  # of a bucket that is summed out before a search

Ranked = list[tuple[Ints, float, float]]


class Answer(NamedTuple):
    best: Ranked  # codes of the wanted variables, log10 and its standard error
    log10_bound: float
    optimal: bool
    run: Run


def most_probable(
    model: Model, evidence: Any = None, query: Any = None, *, top: int = 1, **options: Unpack[Keywords]
) -> MostProbable:
    """The most probable joint state of the `query` variables, by default all that are unobserved, given the evidence.

    Any others are summed out. With `top` above 1, the runners-up are the result's `alternatives`.
    """
    call, top = Call("most_probable", options), whole("top", top) or 1
    question = ask(call, METHODS, model, evidence, query, wants_variables=query is not None)
    findings = question.findings
    if query is None:
        observed = {
            variable for variable, weights in findings.items() if weights.max() == np.count_nonzero(weights) == 1
        }
        question = Question(model, findings, [v for v in range(len(model.variables)) if v not in observed])
    if call.options.method == "enumeration":
        best = enumerate_joint(call, question).best(question.wanted, top)
        answer = _proved(call, [(codes, score / _LN10, 0.0) for codes, score in best], "ranked every assignment")
    else:
        answer = _Maximisation(call, question, top).answer()
    log10_evidence = partial(_log10_evidence, model, findings, call.options.seed, call.options.memory_mb)
    result = MostProbable(model, findings, question.wanted.tolist(), *answer[:3], log10_evidence, answer.run)
    return call.deliver(result, answer.run)


def _log10_evidence(model: Model, findings: Findings, seed: int, memory_mb: float) -> float:
    call = Call("probability", {"seed": seed, "memory_mb": memory_mb})
    estimate, run, _ = solve(call, Total(Question(model, findings, [])))
    return call.deliver(float(estimate.value[0]), run)


def _proved(call: Call, best: Ranked, reason: str) -> Answer:
    method = "elimination" if call.options.method == "auto" else call.options.method
    return Answer(best, best[0][1], True, call.run(method, reason, exact=True))


class _Maximisation:
    def __init__(self, call: Call, question: Question, top: int) -> None:
        self.call, self.question, self.top = call, question, top
        self.problem = reduce(question.model.indexed, question.findings, question.wanted.tolist(), with_tail=False)
        if self.problem.impossible:
            raise question.impossible()
        is_wanted = np.zeros(len(self.problem.source_start), np.bool_)
        is_wanted[question.wanted] = True
        self.maxed = is_wanted[self.problem.source]

    def answer(self) -> Answer:
        call, factors, method = self.call, self.problem.factors, self.call.options.method
        exact = demanded(call, factors) if method == "elimination" else next(rungs(call, factors)).exact
        order = self._order(min(_FIRST_ORDER_WORK, search_work(exact)), exact)
        cheap = exact._replace(work=min(exact.work, max(2 * _PROBE_WORK, 3e4 * len(self.maxed))))
        if method != "annealing" and cheap.covers(order, 1) or not len(self.maxed):
            return self._eliminated(order)
        if method == "elimination":
            if not exact.covers(order := self._order(search_work(exact), exact), 1):
                raise too_large(call, order, 1)
            return self._eliminated(order)
        rest, search = self._search(order)
        interrupted = False
        try:
            if method == "auto":
                search.branch(min(_PROBE_WORK, 0.1 * exact.work))
                if not search.is_settled:
                    order = min(order, self._order(search_work(exact), exact), key=lambda order: order.work)
                    if exact.covers(order, 1):
                        return self._eliminated(order)
            if not search.is_settled:
                search.anneal()
        except KeyboardInterrupt:
            if not len(search.shortlist):
                raise
            interrupted = True
        why = f"elimination would need {describe_cost(order, 1)}, so " if method == "auto" else ""
        return self._searched(rest, search, why, interrupted)

    def _order(self, work: float, exact: Allowance) -> Order:
        return find_order(self.problem.factors, work, self.maxed.astype(np.int64), exact.work)

    def _entry(self, codes: Codes, score: float) -> tuple[Ints, float, float]:
        return self.problem.lift(codes)[self.question.wanted], (self.problem.log_constant + score) / _LN10, 0.0

    def _eliminated(self, order: Order) -> Answer:
        best = best_assignments(self.problem.factors, order, self.maxed, self.top)
        if not best:
            raise self.question.impossible()
        why = "an exact answer is cheap, with" if self.call.options.method == "auto" else "maximised over"
        return _proved(self.call, [self._entry(*entry) for entry in best], f"{why} tables of {order.work:,.0f} entries")

    def _search(self, order: Order) -> tuple[Problem, Search]:
        """A search of what is left once the cheap variables are summed out."""
        factors, count = self.problem.factors, len(self.maxed)
        left, constant = np.ones(count, np.bool_), 0.0
        if not self.maxed.all():
            for limit in (_WHOLE_SUM_ENTRIES, _PART_SUM_ENTRIES):
                limit = min(limit, self.call.options.max_table or limit, self.call.memory / 200 / count)
                elimination, frontier = eliminate_cheap(factors, order, ~self.maxed, limit, 1.0)
                if (frontier.exact | self.maxed).all():
                    break
            factors, left, constant = frontier.factors(elimination.values), ~frontier.exact, elimination.log_total
        whole = Whole(factors)
        rest = whole.restricted(np.zeros(whole.state_start[-1]), np.flatnonzero(left), whole.every_factor)
        rest.log_constant += constant
        if rest.impossible:
            raise self.question.impossible()
        numbers = rest.numbers(order.variables)
        landscape = Landscape(rest.factors, self.maxed[rest.source])
        constant = self.problem.log_constant + rest.log_constant
        return rest, Search(self.call, landscape, constant, order._replace(variables=numbers[numbers >= 0]), self.top)

    def _searched(self, rest: Problem, search: Search, why: str, interrupted: bool) -> Answer:
        call = self.call
        if search.bound == -np.inf:
            raise self.question.impossible()
        if not len(search.shortlist):
            raise call.nothing_feasible()
        best = [self._entry(rest.lift(codes), rest.log_constant + score) for codes, score in search.shortlist.ranked()]
        bound = (self.problem.log_constant + rest.log_constant + search.bound) / _LN10
        if search.is_settled and not search.draws and call.options.method == "auto":
            return _proved(call, best, why + "branched and bounded on mini-buckets")
        run = call.run(
            "annealing", why + "annealed", search.draws, interrupted=interrupted, history=tuple(search.history)
        )
        return Answer(best, best[0][1] if search.is_optimal else bound, search.is_optimal, run)
