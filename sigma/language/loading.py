"""The ways in: a model from a file or from text, and percepts and readings from text."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from sigma.errors import DataError
from sigma.garbage import uncollected
from sigma.language.checking.checker import Script, implied_by
from sigma.language.checking.percepts import check_percepts, check_reading
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Report, Source, Sources
from sigma.language.model import Model, Pattern
from sigma.language.parsing.files import Reader
from sigma.language.parsing.plain import plain_patterns


@uncollected()
def load(path: str | os.PathLike[str], /, **parameters: float) -> Model:
    """Reads and checks a model file. Keywords set its PARAMETERs."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"load takes the path of a model file, not {type(path).__name__}")
    reader = Reader()
    reader.read_path(Path(path))
    return _checked(reader, parameters)


def parse(text: str, /, **parameters: float) -> Model:
    """Checks the text of a model. Keywords set its PARAMETERs, and imports are relative to the working directory."""
    return parse_named(text, "<text>", Path(), parameters)


def parse_standalone(text: str, name: str, parameters: Mapping[str, float] | None = None) -> Model:
    """Checks text that may import nothing, such as that in a checkpoint. Diagnostics call it `name`."""
    return parse_named(text, name, None, parameters or {})


@uncollected()
def parse_named(text: str, name: str, folder: Path | None, parameters: Mapping[str, float]) -> Model:
    reader = Reader()
    reader.read_text(_text(text), name, folder)
    return _checked(reader, parameters)


def empty_model() -> Model:
    """That of an empty text, with no wait for the parser."""
    reader = Reader()
    reader.report.sources.add("<text>", "")
    return _checked(reader, {})


def _checked(reader: Reader, parameters: Mapping[str, float]) -> Model:
    return script_of(reader).with_parameters(parameters, reader.report)


def script_of(reader: Reader) -> Script:
    implied = implied_by(reader.declarations, reader.report)
    return Script(reader.report.sources, reader.declarations, {}, implied)


def parse_percepts(text: str, model: Model) -> tuple[Pattern, ...]:
    """Percepts as they follow `Perceive:`. Each has a region for every argument, and a Number as its weight."""
    scope = _scope(model)
    with scope.report:
        source = scope.report.sources.add("<percepts>", _text(text))
        percepts = check_percepts(plain_patterns(source) or _fragment(source, "patterns", "PERCEIVE"), scope)
    scope.report.raise_errors()
    return percepts


def parse_reading(text: str, model: Model) -> tuple[Literal["value", "mean", "function"], Pattern]:
    """What `Concept(value:dog)`, `mean Weight()` or `Function Prior<dog>` reads, as in an `Expect`."""
    scope = _scope(model)
    with scope.report:
        source = scope.report.sources.add("<reading>", _text(text))
        reading = check_reading(_fragment(source, "reading", "EXPECT"), model.conditionals, scope)
    scope.report.raise_errors()
    return reading


def _fragment(source: Source, start: str, clause: str) -> Any:
    from sigma.language.parsing.parser import parse_fragment

    return parse_fragment(source, start, clause)


def _scope(model: Model) -> Scope:
    return Scope(Report(Sources()), model.parameters, model.predicates, model.symbol_indexes, perceiving=True)


def _text(text: object) -> str:
    if not isinstance(text, str):
        raise DataError(f"expected text in the Sigma language, not {type(text).__name__}")
    return text
