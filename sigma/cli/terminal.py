"""Results go to standard output, and all else to standard error. No text is ever taken for markup or control codes."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from sigma.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Progress = Callable[[int, int | None], object]


@cache
def console(stderr: bool = False) -> Console:
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def safe(text: object) -> str:
    """Text of any number of lines, with its control characters spelled out."""
    return "\n".join(printable(line, len(line)) for line in str(text).split("\n"))


def say(text: object = "", style: str | None = None) -> None:
    """Print a result. Long lines are not wrapped."""
    _print(text, style, stderr=False)


def note(text: object, style: str | None = None) -> None:
    """Print something that is no result, such as a warning."""
    _print(text, style, stderr=True)


def _print(text: object, style: str | None, stderr: bool) -> None:
    if style and console(stderr).is_terminal:
        console(stderr).out(safe(text), style=style)
    else:
        print(safe(text), file=sys.stderr if stderr else sys.stdout, flush=True)


def warn(text: object) -> None:
    note(f"warning: {text}", "yellow")


def complain(error: object) -> None:
    """Print an error. A model's diagnostics say for themselves what they are."""
    note(error if hasattr(error, "diagnostics") else f"error: {error}", "red")


def styled(text: str, style: str) -> Text:
    """A cell for `print_table`."""
    from rich.text import Text

    return Text(text, style)


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]], numeric: Collection[int] = ()) -> None:
    """Print aligned columns, those at the positions `numeric` to the right. No cell is cut to fit the terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(header))
    for position, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="right" if position in numeric else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(str(cell), 200)) for cell in row))
    wide = Console(width=10_000, force_terminal=console().is_terminal)
    with wide.capture() as captured:
        wide.print(table)
    print("\n".join(line.rstrip(" ") for line in captured.get().splitlines()), flush=True)


def print_json(data: Any) -> None:
    """JSON has no NaN or infinity, so they become null."""
    try:
        text = json.dumps(data, allow_nan=False)
    except ValueError:
        text = json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None))
    print(text, flush=True)


@contextmanager
def progress_bar(label: str = "cycles", wanted: bool = True) -> Iterator[Progress | None]:
    """A callback that takes the amounts done and due, or None if standard error is no terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich import progress

    count = progress.TextColumn("{task.completed:,.0f} {task.description}", markup=False)
    columns = progress.BarColumn(), count, progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=console(True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, due: bar.update(task, completed=done, total=due)
