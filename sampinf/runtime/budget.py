"""The options and the clock of one call. Ctrl-C is a deadline that has come early."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sampinf.kernels.clock import clock
from sampinf.kernels.streams import Stream
from sampinf.runtime.options import Keywords, check_options

DEFAULT_SECONDS = 60.0
_WINDING_UP = 0.97  # the share of the default time in which work may start


class Budget:
    """Its parts, from `part` and `limited`, share its clock and its Ctrl-C."""

    def __init__(self, label: str, keywords: Keywords) -> None:
        self._started, self.label = clock(), label
        self.options = options = check_options(keywords)
        self.deadline = options.seconds or (math.inf if options.draws else DEFAULT_SECONDS * _WINDING_UP)
        self.memory = options.memory_mb * 2**20  # in bytes
        self._interruptions: list[BaseException] = []
        self.suggestions: list[str] = []  # what else to try, if no answer is reliable

    @property
    def elapsed(self) -> float:
        """Seconds so far, without compilation."""
        return clock() - self._started

    @property
    def left(self) -> float:
        return 0.0 if self._interruptions else self.deadline - self.elapsed

    def is_over(self) -> bool:
        return self.left <= 0

    @property
    def interrupted(self) -> bool:
        return bool(self._interruptions)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C ends the block and the time, so that the caller can go on to give the answer so far."""
        try:
            yield
        except BaseException as error:
            if not is_interruption(error):
                raise
            self._interruptions.append(error)

    def part(self, seconds: float = math.inf, **changes: Any) -> Self:
        """A part of this call with other options, which ends `seconds` from now.

        Those seconds are a budget that may size its work only if this call has one. A new `tolerance` replaces both
        of the call's tolerances.
        """
        part = copy.copy(self)
        part._started, part.deadline = clock(), seconds
        budget = seconds if self.options.seconds and seconds < math.inf else None
        changes = {"relative_tolerance": None} | changes if "tolerance" in changes else changes
        part.options = self.options._replace(seconds=budget, **changes)
        return part

    def limited(self, share: float = _WINDING_UP) -> Self:
        """The same call, which stops by this `share` of the default time if it has no `seconds`."""
        part = copy.copy(self)
        part.deadline = self.options.seconds or DEFAULT_SECONDS * share
        return part

    def stream(self, name: str) -> Stream:
        return Stream.of(self.options.seed).branch(name)


def is_interruption(error: BaseException | None) -> bool:
    """Ctrl-C while a kernel hands back its arrays comes out of numba as a SystemError that it has caused."""
    while isinstance(error, SystemError):
        error = error.__cause__ or error.__context__
    return isinstance(error, KeyboardInterrupt)
