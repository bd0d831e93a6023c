"""A distribution as the few rows that a plot has room for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sampinf.estimates.report import Estimate
from sampinf.model.indexed import Floats
from sampinf.plots.sheet import label


class Row(NamedTuple):
    label: str
    value: float
    low: float
    high: float
    prior: float = 0.0

    @property
    def percent(self) -> str:
        """Only a certainty reads 0% or 100%. What would round to either shows the end of its interval."""
        if self.high == 0 or self.low >= 1 - 1e-12:
            return f"{self.value:.0%}"
        if self.value < 0.0005:
            return f"<{np.ceil(self.high * 1000) / 1000:.1%}"
        if self.value > 0.9995:
            return f">{np.floor(self.low * 1000) / 1000:.1%}"
        return f"{self.value:.1%}"


def likeliest_rows(labels: Sequence[str], estimate: Estimate, most: int, prior: Floats | None = None) -> list[Row]:
    """At most `most` rows, in the states' own order. The least probable states share the last."""
    value, _, low, high = estimate
    prior = np.zeros(len(value)) if prior is None else prior
    ranked = np.argsort(-np.maximum(value, prior), kind="stable")
    kept, rest = (ranked, ranked[:0]) if len(ranked) <= most else (ranked[: most - 1], ranked[most - 1 :])
    rows = [Row(label(labels[at]), value[at], low[at], high[at], prior[at]) for at in np.sort(kept)]
    if len(rest):  # the sum of the intervals is wider than the interval of the sum, so it errs on the safe side
        sums = (min(1.0, float(numbers[rest].sum())) for numbers in (value, low, high, prior))
        rows.append(Row(f"({len(rest):,} others)", *sums))
    return rows


def as_list(variables: Iterable[str]) -> list[str]:
    """One name, or several."""
    return [variables] if isinstance(variables, str | int) else list(variables)
