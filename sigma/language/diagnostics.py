"""Errors and warnings about a model, each with the line that it is about."""

from __future__ import annotations

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, islice
from types import TracebackType
from typing import Literal, NamedTuple

from msgspec import Struct

from sigma.errors import SigmaError, did_you_mean
from sigma.language.limits import MAX_ERRORS

# Characters of a long line that are shown on each side of the caret.
_CONTEXT = 100
# Characters that are kept at each end of a long message, and names that are searched for a near miss.
_MESSAGE_END = 400
_CANDIDATES = 20_000

# The file name of the text that the memories and the clock expand into.
EXPANSION = "<built in>"


class Place(Struct, frozen=True):
    """Where something was written. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    @property
    def is_implied(self) -> bool:
        """Whether it is in what an option expands into."""
        return self.file == EXPANSION


class ImpliedPlace(Place, frozen=True):
    """That of the declaration whose option has been expanded."""

    @property
    def is_implied(self) -> bool:
        return True


Severity = Literal["error", "warning"]


class Diagnostic(Struct, frozen=True):
    """An error or a warning. `excerpt` is the source line with a caret under it, and `fix` the likely remedy."""

    place: Place
    severity: Severity
    message: str
    fix: str = ""
    excerpt: str = ""

    def __str__(self) -> str:
        heading = f"{self.place.file}:{self.place.line}:{self.place.column}: {self.severity}: {self.message}"
        details = [*self.excerpt.split("\n"), self.fix]
        return "\n".join(map(_printable, [heading, *(f"    {line}" for line in details if line)]))


def _printable(line: str) -> str:
    """A line without the control characters that could take over a terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in line)


class ModelError(SigmaError):
    """A model is at fault. `diagnostics` holds all its errors, and any warnings, in the order written."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Fault(Exception):
    """Abandons the check of one construct. `at` is an offset into the `Sources`."""

    def __init__(self, at: int, message: str, fix: str = "") -> None:
        self.at, self.message, self.fix = at, message, fix


class AlreadyReported(Exception):
    """Abandons the check of a construct that depends on a faulty one."""


def suggest(name: str, known: Iterable[object], otherwise: str = "") -> str:
    """The fix for a name that is not known: its nearest neighbour, if it has one."""
    return did_you_mean(name[:_CONTEXT], islice(known, _CANDIDATES)).removeprefix("; ") or otherwise


class Origin(NamedTuple):
    """From `start` on, a generated text stands for that at the offset `at`, and repeats `length` characters of it."""

    start: int
    at: int
    length: int


class Source(Struct, frozen=True, dict=True):
    """A file's text. Its first character has the offset `base`. A generated text has `origins`, in order."""

    name: str
    text: str
    base: int
    origins: Sequence[Origin] = ()

    def origin_of(self, at: int) -> int:
        origin = self.origins[bisect_right(self.origins, at - self.base, key=lambda each: each.start) - 1]
        return origin.at + min(at - self.base - origin.start, origin.length)

    @cached_property
    def line_starts(self) -> Sequence[int]:
        return array("i", chain([0], (found.end() for found in re.finditer("\n", self.text))))


class Sources:
    """The files of a model laid end to end, so that one integer tells a file, a line and a column."""

    def __init__(self) -> None:
        self.files: list[Source] = []
        self.bases: list[int] = []
        self.size = 0

    def add(self, name: str, text: str, origins: Sequence[Origin] = ()) -> Source:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        source = Source(name, text, self.size, origins)
        self.files.append(source)
        self.bases.append(source.base)
        self.size += len(source.text) + 1
        return source

    def holding(self, at: int) -> Source:
        return self.files[bisect_right(self.bases, at) - 1]

    def text(self, start: int, end: int) -> str:
        source = self.holding(start)
        return source.text[start - source.base : end - source.base]

    def written(self, at: int) -> int:
        """The offset in a file that one in a generated text stands for."""
        while (source := self.holding(at)).origins:
            at = source.origin_of(at)
        return at

    def place(self, at: int) -> Place:
        source = self.holding(at)
        kind = ImpliedPlace if source.name == EXPANSION else Place
        if source.origins:
            source = self.holding(at := self.written(at))
        line = bisect_right(source.line_starts, at - source.base)
        return kind(source.name, line, at - source.base - source.line_starts[line - 1] + 1)

    def excerpt(self, at: int) -> str:
        """The line that holds an offset, and under it a caret."""
        at = self.written(at)
        before = self.text(max(at - _CONTEXT, self.holding(at).base), at).rpartition("\n")[2].replace("\t", " ")
        after = self.text(at, at + _CONTEXT).partition("\n")[0].replace("\t", " ")
        return f"{before}{after}\n{' ' * sum(map(_width, before))}^"


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


class Report:
    """Collects diagnostics. `with report:` records a Fault raised inside it, and carries on after the block."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.found: dict[tuple[int, str], Diagnostic] = {}
        self.errors = 0
        # Counts the checks that were abandoned too, so that a caller can tell whether its parts are whole.
        self.failures = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(error, Fault):
            self.error(error.at, error.message, error.fix)
        elif isinstance(error, AlreadyReported):
            self.failures += 1
        else:
            return False
        return True

    def error(self, at: int, message: str, fix: str = "") -> None:
        self._add("error", at, message, fix)
        self.errors += 1
        self.failures += 1
        if self.errors == MAX_ERRORS:
            last = Diagnostic(self.sources.place(at), "error", f"checking stopped after {MAX_ERRORS} errors")
            raise ModelError([*self.diagnostics(), last]) from None

    def warn(self, at: int, message: str, fix: str = "") -> None:
        self._add("warning", at, message, fix)

    def _add(self, severity: Severity, at: int, message: str, fix: str) -> None:
        if len(message) > 2 * _MESSAGE_END:
            message = f"{message[:_MESSAGE_END]} ... {message[-_MESSAGE_END:]}"
        self.found[at, message] = Diagnostic(self.sources.place(at), severity, message, fix, self.sources.excerpt(at))

    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """A mistake in the model as written is not repeated from the text that it expands into."""
        found = tuple(self.found[key] for key in sorted(self.found))
        written = tuple(diagnostic for diagnostic in found if not diagnostic.place.is_implied)
        return written if any(diagnostic.severity == "error" for diagnostic in written) else found

    def is_implied(self, at: int) -> bool:
        return self.sources.place(at).is_implied

    def raise_errors(self) -> None:
        if self.errors:
            raise ModelError(self.diagnostics())

    def copy(self) -> Report:
        other = Report(self.sources)
        other.found, other.errors = dict(self.found), self.errors
        return other
