"""How kernels are compiled and cached, and a clock that stands still while they are."""

import contextlib
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: log-weights hold -inf, and reordered sums would make results depend on the CPU's vector width.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}

_SOURCE_STAMP = zlib.crc32(
    b"".join(
        path.read_bytes()
        for folder in ("problem", "exact", "samplers")
        for path in sorted((Path(__file__).parents[1] / folder).glob("*.py"))
    )
)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk where a folder is writable."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
        # numba watches only the kernel's own file, and would miss a change in a function that it calls.
        index = dispatcher._cache._cache_file
        index._source_stamp = (index._source_stamp, _SOURCE_STAMP)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, and so counts no references."""
    return cast(Function, numba.njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    """An `inner` function that is always inlined, so that the loop around it can vectorise."""
    return cast(Function, numba.njit(**_INNER, forceinline=True)(function))


class _CompilerWatch(event.Listener):
    """Adds up the time in which any thread is compiling a kernel or loading one."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._since = 0.0
        self._depth = 0
        self._lock = threading.Lock()

    def on_start(self, _: event.Event) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.perf_counter()
            self._depth += 1

    def on_end(self, _: event.Event) -> None:
        with self._lock:
            if self._depth == 1:
                self.seconds += time.perf_counter() - self._since
            self._depth = max(self._depth - 1, 0)

    def now(self) -> float:
        return (self._since if self._depth else time.perf_counter()) - self.seconds

    def after_fork(self) -> None:
        self._depth, self._lock = 0, threading.Lock()
        global_compiler_lock._lock = threading.RLock()


class _CompilerNotice(event.Listener):
    """Tells a person at a terminal, once, why the first run is slow."""

    due = True

    def on_start(self, started: event.Event) -> None:
        if self.due and started.data["dispatcher"].py_func.__module__.startswith("sampinf."):
            self.due = False
            if sys.stderr is not None and sys.stderr.isatty():
                print("sampinf: compiling kernels for this machine; later runs reuse them.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


_watch = _CompilerWatch()
event.register("numba:compiler_lock", _watch)
event.register("numba:compile", _CompilerNotice())
clock = _watch.now

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody can release.
    os.register_at_fork(
        before=lambda: global_compiler_lock._lock.acquire(),
        after_in_parent=lambda: global_compiler_lock._lock.release(),
        after_in_child=_watch.after_fork,
    )
