"""What every result has: how it was reached, its diagnostics, and ways to show it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sampinf.estimates.report import Checkpoint, Run
from sampinf.model.indexed import Findings
from sampinf.model.network import Model
from sampinf.tasks.results.table import Table

if TYPE_CHECKING:
    import pandas as pd

PRINTED_ROWS = 120


class Result(ABC):
    model: Model
    findings: Findings
    run: Run

    @property
    def method(self) -> str:
        """The method that gave the answer; never "auto"."""
        return self.run.method

    @property
    def draws(self) -> int:
        return self.run.draws

    @property
    def seconds(self) -> float:
        return self.run.seconds

    @property
    def seed(self) -> int:
        """Pass it back, with the same options, to repeat the run."""
        return self.run.seed

    @property
    def exact(self) -> bool:
        return self.run.exact

    @property
    def reliable(self) -> bool:
        """Whether the error bars can be trusted. If not, `doubt` says why."""
        return self.run.reliable

    @property
    def reason(self) -> str:
        """What was done and, under `auto`, why."""
        return self.run.reason

    @property
    def doubt(self) -> str:
        return self.run.doubt

    @property
    def interrupted(self) -> bool:
        """Whether this is only the answer so far, at Ctrl-C."""
        return self.run.interrupted

    @property
    def history(self) -> tuple[Checkpoint, ...]:
        """The answer at several points of the run."""
        return self.run.history

    @cached_property
    def diagnostics(self) -> Mapping[str, float]:
        """ArviZ's `r_hat`, `ess` and `pareto_k`, as they apply, from a bounded share of the draws."""
        from sampinf.estimates.diagnostics import diagnose

        return {} if self.exact or self.run.trace is None else diagnose(self.run.trace)

    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """The columns of `to_dataframe`, without pandas."""

    @abstractmethod
    def _numbers(self, max_rows: int | None) -> Table: ...

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_text(self, max_rows: int | None = None) -> str:
        """The printed table, by default with every row."""
        return self._table(max_rows).text()

    def __repr__(self) -> str:
        return self.to_text(PRINTED_ROWS)

    def _repr_html_(self) -> str:
        return self._table(PRINTED_ROWS).html()

    def alerts(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        partial = ["PARTIAL: interrupted, so this is only the answer so far"] if self.interrupted else []
        return partial + ([f"UNRELIABLE: {self.doubt}"] if self.doubt else [])

    def provenance(self) -> str:
        """The method and its cost, in one line."""
        effort = f", {self.draws:,} draws, seed {self.seed}" if self.draws else ""
        duration = f"{self.seconds:.2f} s" if self.seconds >= 0.1 else f"{self.seconds * 1000:.1f} ms"
        return f"{self.method}{' (exact)' if self.exact else ''}{effort}, {duration}"

    def _table(self, max_rows: int | None) -> Table:
        table = self._numbers(max_rows)
        why = [f"Why: {self.reason}"] if self.reason else []
        return table._replace(notes=[*table.notes, f"Method: {self.provenance()}", *why], alerts=self.alerts())
