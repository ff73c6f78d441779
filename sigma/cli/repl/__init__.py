"""The workbench: commands from a terminal or a pipe."""

from __future__ import annotations

import io
import sys

from sigma.cli import stopping
from sigma.cli.repl.session import Session
from sigma.cli.terminal import complain, note
from sigma.errors import SigmaError

__all__ = ["Session", "converse", "read_commands"]


def converse(session: Session) -> None:
    from sigma.cli.repl.prompt import prompter

    prompt = prompter(session)
    note("help lists the commands, Tab completes, and Ctrl-D leaves")
    while not (session.finished or stopping.received):
        try:
            _attempt(session, prompt.prompt(f"sigma {session.agent.cycle}> "))
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def read_commands(session: Session) -> bool:
    """Carry out each line of standard input, and tell whether all succeeded."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)
    succeeded = True
    for number, line in enumerate(sys.stdin, 1):
        if not _attempt(session, line):
            note(f"line {number} failed: {line.strip()[:100]}")
            succeeded = False
        if session.finished or stopping.received:
            break
    return succeeded


def _attempt(session: Session, line: str) -> bool:
    try:
        session.perform(line)
    except KeyboardInterrupt:
        note(f"interrupted after cycle {session.agent.cycle:,}")
    except SigmaError as error:
        complain(error)
    except OSError:  # the output is closed or full, so there is no one left to tell
        raise
    except Exception as error:  # not even a fault of ours may cost the user what the agent has learned
        complain(f"{type(error).__name__}: {error}")
    else:
        return True
    return False
