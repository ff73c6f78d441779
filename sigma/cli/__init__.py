"""The `sigma` command. Exit status: 0 for success, 1 for a fault in the model, data or tests, 2 for wrong usage."""

from __future__ import annotations

import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from sigma.cli import commands
from sigma.cli.terminal import complain, say
from sigma.errors import SigmaError

# What a shell reports for a program that SIGINT or SIGPIPE has ended.
INTERRUPTED, PIPE_CLOSED = 130, 141
_FIRST = ("run", "query", "check", "test", "graph", "repl", "learn", "import")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command line, which by default is the process's own, and exit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(_status(sys.argv[1:] if arguments is None else list(arguments)))


def _status(arguments: list[str]) -> int | str | None:
    try:
        return _application(arguments)(arguments, prog_name="sigma")
    except SystemExit as finished:
        return finished.code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return PIPE_CLOSED
    except SigmaError as error:
        complain(error)
    except MemoryError:
        complain("there is not enough memory for this; try a smaller --budget, or fewer cycles with --record")
    except OSError as error:
        _abandon_output()
        complain(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    return 1


def _abandon_output() -> None:
    """Python would otherwise try to flush it once more on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _application(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that is asked for is imported."""
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback()(_sigma)
    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
    names = [name for name in dict.fromkeys([*_FIRST, *modules]) if name in modules]
    for name in [name for name in arguments[:1] if name in modules] or names:
        application.command(name)(importlib.import_module(f"{commands.__name__}.{modules[name]}").command)
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"sigma {version('sigma-cog')}")
        raise typer.Exit


def _sigma(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Sigma: a cognitive architecture in which rules, probabilities and neural nets are one mechanism.

    New here? `sigma examples` lists models that are ready to run.
    """
