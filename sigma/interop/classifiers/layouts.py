"""How the columns of a table become the percepts of a model that was written for it.

The model's comments say so, and thereby its checkpoints do too.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from sigma.errors import DataError, did_you_mean
from sigma.interop.classifiers.quantities import date_of, is_blank, is_date_format, quantities, quantity
from sigma.language import Model, quote
from sigma.language.parsing.spelling import STRING, read_string
from sigma.piecewise import STATE, UNMET, Integers, Reals, Symbols, index_of, label_of
from sigma.runtime.percepts.batches import keys_for
from sigma.runtime.percepts.grouping import TO_JOIN, in_sequences
from sigma.tables import Chunk, Column, Table, read_table
from sigma.tables.numbers import AMBIGUOUS
from sigma.tables.table import distinct_names, find_column
from sigma.text import listed, loosely, quoted

_COLUMN = re.compile(
    rf"^(?:PREDICATE ([^\s(]+)\([^\n#]*)?# column ({STRING})(, the target)?"
    rf'(?:, in ({STRING}))?(?:, with "([.,])" for thousands)?(?:, of (Booleans|numbers))?',
    re.MULTILINE,
)
_MISSING = re.compile(rf"^# ({STRING}) means missing", re.MULTILINE)


class Notation(Struct, frozen=True):
    """How a column writes its values: a unit or a format of dates, a thousands mark, and what Python gave them as."""

    unit: str = ""
    thousands: str = ""
    given: str = ""

    def __str__(self) -> str:
        unit, thousands = f", in {quote(self.unit)}", f", with {quote(self.thousands)} for thousands"
        return unit * bool(self.unit) + thousands * bool(self.thousands) + f", of {self.given}" * bool(self.given)

    def as_given(self, value: Any) -> Any:
        """A predicted value, in the form that the column's cells had."""
        if isinstance(value, float) and is_date_format(self.unit):
            return date_of(value)
        if not (isinstance(value, str) and self.given):
            return value
        return (
            value == "true" if self.given == "Booleans" else int(value) if value.lstrip("-").isdigit() else float(value)
        )


def column_comment(column: str, is_target: bool, notation: Notation) -> str:
    """What follows a PREDICATE on its line. On a line of its own, it names a column that is left out."""
    return f"# column {quote(column)}{', the target' * is_target}{notation}"


def missing_comment(mark: str) -> str:
    return f"# {quote(mark)} means missing."


class Layout(Struct):
    """`predicates` has each column's predicate, or None if it is left out. It is empty for any other model.

    `unknown` gathers, for each column, a warning about the first cell that the model had no place for.
    """

    model: Model
    predicates: Mapping[str, str | None]
    missing: Sequence[str] = ()
    target: str | None = None
    notations: Mapping[str, Notation] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(model: Model) -> Layout:
        text = str(model)
        found = [row for row in _COLUMN.findall(text) if not row[0] or row[0] in model.predicates]
        predicates = {read_string(column): predicate or None for predicate, column, *_ in found}
        target = next((predicate for predicate, _, is_target, *_ in found if is_target and predicate), None)
        notations = {name: Notation(unit and read_string(unit), *rest) for name, _, _, unit, *rest in found}
        return Layout(model, predicates, [read_string(mark) for mark in _MISSING.findall(text)], target, notations)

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
        self,
        data: Any,
        columns: Sequence[str] | None = None,
        missing: Sequence[str] = (),
        ignore: Collection[str] = (),
        sequence: str | None = None,
        scored: str | None = None,
    ) -> Table:
        """A table whose columns are named for predicates. See `Agent.run` for the options.

        The predicate that is to be `scored` keeps the values that its type lacks, so that they count as mistakes.
        """
        marks, expected = [*self.missing, *listed("missing", missing)], [*self.model.predicates, *self.predicates]
        table = read_table(data, columns=columns, missing=marks, expected=expected)
        ignored = {find_column(name, table.names, "ignore") for name in listed("ignore", ignore)}
        left_out = {loosely(name) for name, predicate in self.predicates.items() if predicate is None}
        ignored |= {name for name in table.names if loosely(name) in left_out and not self.predicates.get(name)}
        names = {name: self._key(name) for name in table.names if name not in ignored}
        if (
            sequence is not None
            and names.get(sequence := find_column(sequence, table.names, TO_JOIN)) not in self.model.predicates
        ):
            names.pop(sequence, None)
        if (joined := in_sequences(table, self.model, names, sequence, bool(marks))) is not table:
            table, names = joined, {name: self._key(name) for name in joined.names}

        def rows(start: int, stop: int) -> Chunk:
            chunk = table.rows(start, stop)
            fitted = {key: self._fitted(chunk.columns[name], key, key == scored) for name, key in names.items()}
            return Chunk(fitted, chunk.origin)

        return Table(distinct_names(list(names.values()), "the table"), table.length, rows)

    def warn(self) -> None:
        for warning in self.unknown.values():
            warnings.warn(warning, stacklevel=3)

    def _key(self, column: str) -> str:
        try:
            return self.predicate_of(column)
        except DataError:  # It may be a row, as `Bit.x` is. If not, the agent will say so.
            with suppress(DataError):
                return keys_for([column], self.model.predicates, ())[column]
            return column

    def _fitted(self, column: Column, key: str, is_scored: bool) -> Column:
        """A model that was written from a sample will meet labels that the sample lacked. They count as missing."""
        if key not in self.notations:
            return column
        domain, notation = self.model.predicates[key].arguments[-1].domain, self.notations[key]
        if notation.thousands and not column.origin.thousands:  # A few rows may not show what the first table did.
            decimal = "." if notation.thousands == "," else ","
            column = replace(column, origin=replace(column.origin, decimal=decimal, thousands=notation.thousands))
        if isinstance(domain, Reals):
            numbers = quantities(column, notation.unit)
            # Beyond the examples, learned densities keep the same odds, so the nearest bound stands for any number.
            held = numbers if is_scored else np.clip(numbers, domain.low, np.nextafter(domain.high, domain.low))
            fitted = Column(column.name, column.origin, numbers=np.where(np.isfinite(numbers), held, np.nan))
        else:
            fitted = _labels_within(column, domain, notation.unit, is_scored)
        lost = is_missing(fitted) & ~is_missing(column)
        if lost.any():
            row = int(lost.argmax())
            cell = quoted(column.take([row]).cells()[0])
            place = f"{column.origin.where(row)}, column {quoted(column.name)}"
            self.unknown.setdefault(column.name, f"{place}: {cell} is outside its type; such values count as missing")
        return fitted


def is_missing(column: Column) -> Any:
    if column.objects is not None:
        return np.array([cell is None for cell in column.objects], bool)
    if column.numbers is not None:
        return np.isnan(column.numbers).all(axis=tuple(range(1, column.numbers.ndim)))
    return column.as_labels()[1] < 0


def _labels_within(column: Column, domain: Symbols | Integers, unit: str, keeps_others: bool) -> Column:
    def spelling(label: object) -> object:
        """A cell as the type spells it, or None."""
        readings = [label]
        if isinstance(label, str) and label not in getattr(domain, "indices", ()) and not is_blank(label):
            try:
                readings.insert(0, quantity(label, column.origin, unit))
            except ValueError as fault:
                if AMBIGUOUS.match(f"\n{label}\n"):
                    raise column.fault_in(labels.index(label), str(fault)) from None
        for reading in readings:
            with suppress(DataError):
                own = label_of(domain, index_of(domain, reading))
                return label if own == UNMET else own
        return label if keeps_others and not is_blank(label) else None

    labels, codes = column.as_labels()
    spelt = [spelling(label) for label in labels]
    known = {label: code for code, label in enumerate(dict.fromkeys(label for label in spelt if label is not None))}
    return Column(column.name, column.origin, list(known), np.array([*(known.get(s, -1) for s in spelt), -1])[codes])
