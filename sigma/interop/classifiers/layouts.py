"""How the columns of a table become the percepts of a model that was written for it.

The model's comments say so, and thereby its checkpoints do too.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sigma.errors import DataError, did_you_mean
from sigma.interop.classifiers.guessing import is_word, without
from sigma.language import Model, quote
from sigma.language.spelling import STRING, read_string
from sigma.piecewise import STATE, Domain, Reals, Symbols, index_of, symbol_of
from sigma.piecewise.domains import loosely
from sigma.tables import Chunk, Column, Table, listed, read_table
from sigma.tables.table import distinct_names
from sigma.text import quoted

_COLUMN = re.compile(rf"^(?:PREDICATE ([^\s(]+)\([^\n#]*)?# column ({STRING})(, the target)?", re.MULTILINE)
_MISSING = re.compile(rf"^# ({STRING}) means missing", re.MULTILINE)


def column_comment(column: str, is_target: bool = False) -> str:
    """What follows a PREDICATE on its line. On a line of its own, it names a column that is left out."""
    return f"# column {quote(column)}{', the target' * is_target}"


def missing_comment(mark: str) -> str:
    return f"# {quote(mark)} means missing."


@dataclass
class Layout:
    """`predicates` has each column's predicate, or None if it is left out. It is empty for any other model.

    `unknown` gathers, for each column, a warning about the first cell that the model had no place for.
    """

    model: Model
    predicates: Mapping[str, str | None]
    missing: Sequence[str] = ()
    target: str | None = None
    unknown: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(model: Model) -> Layout:
        text = str(model)
        found = [row for row in _COLUMN.findall(text) if not row[0] or row[0] in model.predicates]
        predicates = {read_string(column): predicate or None for predicate, column, _ in found}
        target = next((predicate for predicate, _, is_target in found if is_target and predicate), None)
        return Layout(model, predicates, [read_string(mark) for mark in _MISSING.findall(text)], target)

    def predicate_of(self, name: str) -> str:
        """The predicate that a column or a predicate's own name stands for, in any letter case that leaves no doubt."""
        known = {**{predicate: predicate for predicate in self.model.predicates}, **self.predicates}
        alike = {known[name]} if name in known else {known[other] for other in known if loosely(other) == loosely(name)}
        if len(alike) != 1:
            raise DataError(f"there is no predicate or column {quoted(name)}{did_you_mean(name, known)}")
        if (predicate := alike.pop()) is None:
            raise DataError(f"column {quoted(name)} was left out of the model")
        return predicate

    def column_of(self, predicate: str) -> str:
        return next((column for column, own in self.predicates.items() if own == predicate), predicate)

    def default_columns(self) -> list[str]:
        """For a file with no header: the open predicates in declared order, with a column for each of their rows."""
        names = list(self.predicates)
        for predicate in () if names else self.model.predicates.values():
            if predicate.place is not None and not predicate.closed and not predicate.twin_of:
                rows = [a.domain for a in predicate.arguments if not a.unique and a.domain != STATE]
                symbols = rows[0].symbols if len(rows) == 1 and isinstance(rows[0], Symbols) else ()
                names += [f"{predicate.name}.{symbol}" for symbol in symbols] or [predicate.name]
        return names

    def read(
        self, data: Any, columns: Sequence[str] | None = None, missing: Sequence[str] = (), ignore: Collection[str] = ()
    ) -> Table:
        """A table whose columns are named for predicates. See `Agent.run` for the options."""
        if not isinstance(data, Table):
            expected = [*self.model.predicates, *self.predicates]
            data = read_table(
                data, columns=columns, missing=[*self.missing, *listed("missing", missing)], expected=expected
            )
        ignored = {find_column(name, data.names, "ignore") for name in listed("ignore", ignore)}
        ignored |= {name for name in data.names if self.predicates.get(name, name) is None}
        names = {name: self._key(name) for name in data.names if name not in ignored}

        def rows(start: int, stop: int) -> Chunk:
            chunk = data.rows(start, stop)
            return Chunk({key: self._fitted(chunk.columns[name], key) for name, key in names.items()}, chunk.origin)

        return Table(distinct_names(list(names.values()), "the table"), data.length, rows)

    def _key(self, column: str) -> str:
        try:
            return self.predicate_of(column)
        except DataError:  # It may be a row, as `Bit.x` is. If not, the agent will say so.
            return column

    def _fitted(self, column: Column, key: str) -> Column:
        """A model that was written from a sample will meet values that the sample lacked. They count as missing."""
        if not self.predicates or key not in self.predicates.values():
            return column
        domain = self.model.predicates[key].arguments[-1].domain
        fitted = _numbers_within(column, domain) if isinstance(domain, Reals) else _labels_within(column, domain)
        lost = is_missing(fitted) & ~is_missing(column)
        if lost.any():
            row = int(lost.argmax())
            cell = quoted(column.take([row]).cells()[0])
            place = f"{column.origin.where(row)}, column {quoted(column.name)}"
            self.unknown.setdefault(column.name, f"{place}: {cell} is outside its type; such values count as missing")
        return fitted


def find_column(name: str, names: Sequence[str], purpose: str) -> str:
    """The column of that name, in any letter case that leaves no doubt."""
    alike = [name] if name in names else [other for other in names if loosely(other) == loosely(name.strip())]
    if len(alike) != 1:
        hint = did_you_mean(name, names) or f"; the columns are {', '.join(map(quoted, names[:30]))}"
        raise DataError(f"there is no column {quoted(name)} to {purpose}{hint}")
    return alike[0]


def is_missing(column: Column) -> Any:
    return np.isnan(column.numbers) if column.numbers is not None else column.as_labels()[1] < 0


def _numbers_within(column: Column, domain: Reals) -> Column:
    try:
        numbers = column.as_numbers()
    except DataError:
        numbers = without(column, np.array([is_word(label) for label in column.as_labels()[0]], bool)).as_numbers()
    inside = (domain.low <= numbers) & (numbers < domain.high)
    return Column(column.name, column.origin, numbers=np.where(inside, numbers, np.nan))


def _labels_within(column: Column, domain: Domain) -> Column:
    assert not isinstance(domain, Reals)

    def spelling(label: object) -> object:
        """A cell as the type spells it, or None. A number may have a decimal comma."""
        for text in (label, str(label).replace(",", ".")):
            try:
                index_of(domain, text)
                return text if text is label else symbol_of(text)
            except DataError:
                continue
        return None

    labels, codes = column.as_labels()
    spelt = [spelling(label) for label in labels]
    return without(replace(column, labels=spelt, codes=codes, numbers=None), np.array([s is None for s in spelt], bool))
