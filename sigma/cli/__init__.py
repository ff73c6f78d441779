"""The `sigma` command. Exit status: 0 for success, 1 for a fault in the model, data or tests, 2 for wrong usage."""

from __future__ import annotations

import _thread
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

# What a shell reports for a program that Ctrl-C has ended.
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command line, which by default is the process's own, and exit."""
    hook, sys.unraisablehook = sys.unraisablehook, _repeat_interrupt
    try:
        # Imported here, so that even the earliest Ctrl-C prints no traceback.
        from sigma.cli.application import status_of

        sys.exit(status_of(sys.argv[1:] if arguments is None else list(arguments)))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = hook


def _repeat_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, so it is sent again once that has returned."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
