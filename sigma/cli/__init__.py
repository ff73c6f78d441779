"""The `sigma` command. Exit status: 0 for success, 1 for a fault in the model, data or tests, 2 for wrong usage.

This file imports nothing that takes time, since a Ctrl-C before `main` has begun prints a traceback.
"""

import sys

# A shell reports this plus the number of the signal that ended a program, which for Ctrl-C is 2.
_SIGNALLED = 128
INTERRUPTED = _SIGNALLED + 2


def main(arguments: list[str] | None = None) -> None:
    """Run a command line, which by default is the process's own, and exit."""
    hook, sys.unraisablehook = sys.unraisablehook, _repeat_interrupt
    try:
        from sigma.cli import stopping

        with stopping.as_ctrl_c():
            status = _status(sys.argv[1:] if arguments is None else arguments)
        sys.exit(_SIGNALLED + stopping.received[0] if stopping.received else status)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = hook


def _status(arguments: list[str]) -> int | str | None:
    try:
        from sigma.cli.application import status_of

        return status_of(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError:  # not even an error could be printed, as when the terminal has closed
        return 1


def _repeat_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, so it is sent again once that has returned."""
    from _thread import interrupt_main
    from threading import Timer

    if isinstance(lost.exc_value, KeyboardInterrupt):
        Timer(0.01, interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
