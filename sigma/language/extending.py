"""Adding conditionals to a checked model, in time that does not depend on its size where that can be done."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from msgspec import Struct

from sigma.errors import DataError
from sigma.language.checking.checker import Script, implied_by
from sigma.language.checking.conditionals import check_conditional
from sigma.language.checking.memories import with_cues_split
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Report, Sources
from sigma.language.loading import parse_standalone
from sigma.language.model import Chunk, Conditional, Model, Table
from sigma.language.parsing import syntax
from sigma.language.parsing.files import Reader
from sigma.piecewise import Symbols
from sigma.text import some

ADDED = "<added>"

Key = TypeVar("Key")
Value = TypeVar("Value")


class Appended(Mapping[Key, Value]):
    """A mapping that never changes. A longer one shares its items, so adding one takes constant time."""

    def __init__(self, items: Mapping[Key, Value]) -> None:
        self._items = {key: (position, value) for position, (key, value) in enumerate(items.items())}
        self._length = len(items)

    @staticmethod
    def of(items: Mapping[Key, Value], key: Key, value: Value) -> Appended[Key, Value]:
        """The items and a new one."""
        longer: Appended[Key, Value] = object.__new__(Appended)
        entry = len(items), value
        # Only the first to extend a mapping can share with it, even among threads.
        if not (isinstance(items, Appended) and vars(items).setdefault("_heir", entry) is entry):
            items = Appended(items)
        items._items[key] = entry
        longer._items, longer._length = items._items, len(items) + 1
        return longer

    def __getitem__(self, key: Key) -> Value:
        position, value = self._items[key]
        if position >= self._length:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[Key]:
        return islice(list(self._items), self._length)

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class Extended(Struct, frozen=True, dict=True):
    """The origin of a model with added `texts`, by position. They are read with the rest only if that is asked for."""

    base: Script
    texts: Mapping[int, str]

    @cached_property
    def script(self) -> Script:
        return self._read()[0]

    def _read(self) -> tuple[Script, Report]:
        reader = Reader()
        for source in self.base.sources.files:
            reader.report.sources.add(source.name, source.text, source.origins)
        for text in self.texts.values():
            reader.read_text(text, ADDED, None)
        for node in reader.declarations:
            if not isinstance(node, syntax.Conditional | syntax.Unreadable):
                reader.report.error(node.at, "only conditionals can be added", "declare this in the model's file")
        declarations = [*self.base.declarations, *reader.declarations]
        implied = implied_by(declarations, reader.report)
        return Script(reader.report.sources, declarations, self.base.given, implied, self.base.unfit), reader.report

    @property
    def sources(self) -> Sources:
        return self.script.sources

    @property
    def given(self) -> Mapping[str, float]:
        return self.base.given

    @property
    def unfit(self) -> frozenset[str]:
        return self.base.unfit

    def with_parameters(self, values: Mapping[str, float]) -> Model:
        script, report = self._read()
        return script.with_parameters(values, report)

    def text(self, tables: Mapping[str, Table]) -> str:
        return self.script.text(tables)

    def chunk_text(self, model: Model, chunk: Chunk) -> str:
        return self.base.chunk_text(model, chunk)


def _origin_with(model: Model, text: str) -> Extended:
    origin = model.origin
    if isinstance(origin, Extended):
        return Extended(origin.base, Appended.of(origin.texts, len(origin.texts), text))
    if not isinstance(origin, Script):  # an imported network
        origin = parse_standalone(origin.text({}), origin.sources.files[0].name).origin
    assert isinstance(origin, Script)
    return Extended(origin, {0: text})


def checked_with(model: Model, text: str) -> Model:
    """The model with more conditionals, all checked again."""
    checked = _origin_with(model, text).with_parameters({})
    for name, domain in checked.types.items():
        if isinstance(domain, Symbols) and domain != model.types[name]:
            new = [symbol for symbol in domain.symbols if symbol not in model.symbol_indexes[name]]
            raise DataError(
                f"an added conditional can name only the symbols that the model does; list {some(new)} in TYPE {name}"
            )
    return checked


def plain_rules(model: Model, text: str) -> tuple[list[Conditional], set[str]] | None:
    """The conditionals in a text, and the parameters that they build in, if each can be checked by itself.

    That leaves out any that has a fault, a function, a condact, a Gaussian or a new symbol.
    """
    reader = Reader()
    reader.read_text(text, ADDED, None)
    nodes = [node for node in reader.declarations if isinstance(node, syntax.Conditional)]
    names = {node.name.text for node in nodes if node.name.text not in model.conditionals}
    if len(names) < len(reader.declarations) or any(node.function or node.learning or node.condacts for node in nodes):
        return None
    scope = Scope(reader.report, model.parameters, model.predicates, model.symbol_indexes, listed=model.listed)
    conditionals = [check_conditional(with_cues_split(node, scope), scope) for node in nodes]
    gaussian = any(model.predicates[p.predicate].gaussian for c in conditionals for p in (*c.conditions, *c.actions))
    new_symbols = scope.met or any(conditional.fresh for conditional in conditionals)
    return None if reader.report.diagnostics() or new_symbols or gaussian else (conditionals, scope.consumed)


def extended(model: Model, text: str, conditionals: list[Conditional], consumed: set[str]) -> Model:
    """The model with some `plain_rules`, which must link no predicates in a way that its own do not."""
    known = model.conditionals
    for conditional in conditionals:
        known = Appended.of(known, conditional.name, conditional)
    longer = replace(model, conditionals=known, live=model.live - consumed, origin=_origin_with(model, text))
    vars(longer).update(can_halt=model.can_halt, objectives=model.objectives, symbol_indexes=model.symbol_indexes)
    return longer
