"""Settings of the whole interpreter, for when the command is all that it runs."""

import _thread
import atexit
import gc
import sys
import threading


def own_the_process() -> None:
    # Imports make many objects that all stay alive. Searching them, then and at exit, is much of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.unraisablehook = _repeat_lost_interrupt


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser or a callback from C, and imports and numba run many."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
