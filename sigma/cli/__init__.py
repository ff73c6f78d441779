"""The `sigma` command. Exit status: 0 for success, 1 for a fault in the model, data or tests, 2 for wrong usage.

This file imports nothing that takes time, since a Ctrl-C before `main` has begun prints a traceback.
"""

import sys

# What a shell reports for a program that Ctrl-C has ended.
INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    """Run a command line, which by default is the process's own, and exit."""
    hook, sys.unraisablehook = sys.unraisablehook, _repeat_interrupt
    try:
        from sigma.cli.application import status_of

        sys.exit(status_of(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = hook


def _repeat_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, so it is sent again once that has returned."""
    from _thread import interrupt_main
    from threading import Timer

    if isinstance(lost.exc_value, KeyboardInterrupt):
        Timer(0.01, interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
