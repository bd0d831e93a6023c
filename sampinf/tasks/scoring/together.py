"""Rows solved exactly, in lanes, by one plan for every pattern of gaps."""

import math
from collections.abc import Generator
from functools import cached_property

import numpy as np

from sampinf.estimates.workers import Workers
from sampinf.exact.rows import Rows
from sampinf.model.indexed import Bools, Codes, Factors, Floats, IndexedModel, Ints, starts
from sampinf.problem.reduction import ancestors, ranges, whole_of
from sampinf.tasks.scoring.scores import Scores

_LOCAL_JOB, _REMOTE_JOB = 3, 20  # in `Rows.job_rows`


class Together:
    """`columns` are variables of the model, and those marked in `gaps` are unobserved in some rows."""

    def __init__(self, model: IndexedModel, columns: Ints, gaps: Bools, wanted: Ints, allowance: float) -> None:
        self._factors, number = _relevant(model, [*columns, *wanted])
        self.rows = Rows(self._factors, number[columns], gaps, number[wanted], allowance=allowance)

    @cached_property
    def _plan(self) -> tuple[Rows, Floats]:
        return self.rows, self.rows.values(self._factors.values)

    def scores(self, workers: Workers, cells: Codes) -> Generator[Scores, None, None]:
        size = self.rows.job_rows * (_LOCAL_JOB if workers.local else _REMOTE_JOB)
        jobs = ((cells[:, start : start + size],) for start in range(0, cells.shape[1], size))
        return workers.map(_solve, self._plan, jobs)


def _solve(plan: tuple[Rows, Floats], cells: Codes) -> Scores:
    rows, values = plan
    log_totals, posteriors = rows.solve(values, cells)
    return Scores(np.vstack((np.minimum(posteriors, 1), log_totals / math.log(10))))


def _relevant(model: IndexedModel, variables: list[int]) -> tuple[Factors, Ints]:
    """The log-tables that bear on these variables, and each variable's number among them."""
    factors = whole_of(model).factors
    if model.order is None:
        return factors, np.arange(len(factors.cards))
    kept = ancestors(model, variables)
    chosen, number = np.flatnonzero(kept), kept.cumsum() - 1
    cards, scope_start, scopes, table_start, values = factors
    return Factors(
        cards[chosen],
        starts(np.diff(scope_start)[chosen]),
        number[scopes[ranges(scope_start, chosen)]],
        starts(np.diff(table_start)[chosen]),
        values[ranges(table_start, chosen)],
    ), number
