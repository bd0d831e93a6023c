"""One call of a task: its budget, and whether it returns its result, warns about it or raises."""

import os
import sys
import warnings
from typing import Any, Self

from sampinf.errors import Interrupted, NotConvergedError, SampinfError, SampinfWarning, option
from sampinf.estimates.report import Run
from sampinf.runtime.budget import Budget, is_interruption
from sampinf.runtime.options import DEFAULT_MEMORY_MB

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Call(Budget):
    """In its `with` block, Ctrl-C at any point comes out as `Interrupted`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        cut_short = is_interruption(error) or self.interrupted and isinstance(error, SampinfError)
        if cut_short and not isinstance(error, Interrupted):
            raise Interrupted from None

    def run(self, method: str, reason: str, draws: int = 0, exact: bool = False, **details: Any) -> Run:
        return Run(
            method, draws, self.elapsed, self.options.seed, exact, reason, interrupted=self.interrupted, **details
        )

    def deliver[Answer](self, result: Answer, run: Run, has_budget: bool | None = None) -> Answer:
        """Return the result, warn about it or raise with it, as its reliability and the caller's budget decide."""
        if run.interrupted:
            raise Interrupted(result)
        if run.doubt and not (self.options.has_budget if has_budget is None else has_budget):
            raise NotConvergedError(
                f"no reliable answer after {run.seconds:.0f} s: {run.doubt}. {self.advice()} "
                "The partial answer is this error's `result`.",
                result,
            )
        if run.doubt:
            warn(f"this result is unreliable: {run.doubt}. {self.advice()}")
        elif run.shortfall:
            warn(run.shortfall)
        return result

    def advice(self) -> str:
        options = self.options
        remedies = [] if options.method == "auto" else [option("method", "auto")]
        remedies.append(
            "more draws" if options.draws else "more seconds" if options.seconds else "a budget in seconds above 60"
        )
        if options.max_table or options.memory_mb < DEFAULT_MEMORY_MB:
            remedies.append(f"a larger {option('max_table' if options.max_table else 'memory_mb')}")
        return f"Try {' or '.join(dict.fromkeys(remedies + self.suggestions))}."

    def nothing_feasible(self) -> NotConvergedError:
        return NotConvergedError(
            f"no draw agreed with the evidence in {self.elapsed:.2g} s: it is very rare, or impossible. {self.advice()}"
        )


def warn(message: str) -> None:
    """Warn at the line of the user's program that made the call."""
    frame, level = sys._getframe(1), 2
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SampinfWarning, stacklevel=level)
