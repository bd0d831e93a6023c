"""One call of a task: its options, its clock, and the promise about what it may return."""

import copy
import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sampinf.errors import Interrupted, NotConvergedError, SampinfWarning
from sampinf.estimates.options import Keywords, check_options
from sampinf.estimates.progress import Progress
from sampinf.estimates.report import Run
from sampinf.estimates.workers import Workers, usable_cores
from sampinf.problem.jit import clock
from sampinf.problem.streams import Stream

Answer = TypeVar("Answer")

DEFAULT_SECONDS = 60.0
_WINDING_UP = 0.97  # the share of the default time in which work may start
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Call:
    def __init__(self, label: str, keywords: Keywords) -> None:
        self._started, self.label = clock(), label
        self.options = options = check_options(keywords)
        self.deadline = options.seconds or (math.inf if options.draws else DEFAULT_SECONDS * _WINDING_UP)
        self.memory = options.memory_mb * 2**20  # in bytes

    @property
    def elapsed(self) -> float:
        """Seconds so far, without compilation."""
        return clock() - self._started

    @property
    def left(self) -> float:
        return self.deadline - self.elapsed

    def aside(self, **changes: Any) -> "Call":
        """A part of this call, on the same clock, with other options. It has a deadline only if they give `seconds`."""
        part = copy.copy(self)
        part.options = self.options._replace(seconds=None)._replace(**changes)
        part.deadline = part.options.seconds or math.inf
        return part

    def limited(self, share: float = _WINDING_UP) -> "Call":
        """The same call, which stops by this `share` of the default time if it has no `seconds`."""
        part = copy.copy(self)
        part.deadline = self.options.seconds or DEFAULT_SECONDS * share
        return part

    def stream(self, name: str) -> Stream:
        return Stream.of(self.options.seed).branch(name)

    @contextmanager
    def workers(self, most_threads: float = math.inf) -> Iterator[tuple[Workers, Progress]]:
        threads = int(max(min(self.options.threads or usable_cores(), most_threads), 1))
        with Workers(threads, self.options.executor) as workers, Progress(self.options.progress, self.label) as bar:
            yield workers, bar

    def run(self, method: str, reason: str, draws: int = 0, exact: bool = False, **details: Any) -> Run:
        return Run(method, draws, self.elapsed, self.options.seed, exact, reason, **details)

    def deliver(self, result: Answer, run: Run) -> Answer:
        """Return the result, warn about it or raise with it, as its reliability and the caller's budget decide."""
        if run.interrupted:
            raise Interrupted(result)
        if run.doubt and not self.options.has_budget:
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
        remedies = ["method='auto'"] if options.method not in ("auto", "importance") else []
        remedies.append(
            "more draws" if options.draws else "more seconds" if options.seconds else "a budget in seconds above 60"
        )
        if options.method in ("auto", "importance", "gibbs", "annealing"):
            remedies.append("a larger max_table" if options.max_table else "a larger memory_mb")
        return f"Try {' or '.join(remedies)}."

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
