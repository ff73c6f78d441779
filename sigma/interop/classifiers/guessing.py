"""Working out what each column of a table holds: symbols, small integers, reals, or nothing to learn from."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress

import numpy as np
from msgspec import Struct

from sigma.errors import DataError
from sigma.interop.classifiers.layouts import Notation
from sigma.interop.classifiers.quantities import (
    date_formats,
    is_bare,
    is_blank,
    is_date_format,
    quantities,
    unit_of,
)
from sigma.language.limits import MAX_INTEGER, MAX_TYPE_SIZE
from sigma.piecewise import UNMET, Domain, Integers, Reals, Symbols, number_of, symbol_of
from sigma.piecewise.grid import Floats
from sigma.tables import Column
from sigma.tables.numbers import CURRENCY
from sigma.text import loosely, quoted

KINDS = ("symbols", "integers", "reals")

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|no|number)\W*$|^id[\W_])|[a-z]I[Dd]$")
# Whole numbers are separate values if there are few of them: up to the root of the rows, within these bounds.
_FEW, _MANY = 5, 20
_MOST_CLASSES = 1000
# Words in a column of numbers are slips if they fill at most this share of it, or are at most this many.
_SHARE_OF_SLIPS, _MOST_SLIPS = 0.2, 3


class Useless(Exception):
    """Nothing can be learned from a column, for the reason given."""


class Guess(Struct, dict=True):
    """The choice of a type, called `name`, for a column. In a column of `classes`, many more numbers count as few.

    In a column of `amounts`, none do.
    """

    column: Column
    name: str
    notes: list[str]
    classes: bool
    amounts: bool = False

    def __post_init__(self) -> None:
        self.labels, self.codes = self.column.as_labels()
        self.counts = np.bincount(self.codes[self.codes >= 0])
        self.rows = int(self.counts.sum())
        self.is_varied = len(self.labels) > min(most_codes(self.rows, self.classes), self.rows / 2)

    def make(self, kind: str | None) -> tuple[Domain, Notation]:
        """The type, which is of one of the `KINDS` if that is given, and how the column writes its values."""
        if not self.labels:
            raise Useless("it is empty")
        if kind == "symbols" or (not kind and (self.column.is_category or self._has_codes())):
            return self._symbols(is_certain=bool(kind) or self.column.is_category), Notation(given=self._given())
        is_plain = self.column.plain_numbers is not None
        unit = "" if is_plain else self._date_format(kind) or self._unit(kind)
        if unit is None:
            return self._symbols(is_certain=False), Notation(given=self._given())
        numbers = quantities(self.column, unit)
        domain = self._numeric_type(numbers[~np.isnan(numbers)], "reals" if is_date_format(unit) else kind)
        if not is_plain:
            self._note_readings(numbers, unit)
        return domain, Notation(unit, self._thousands(), "" if isinstance(domain, Reals) else self._given())

    def _given(self) -> str:
        types = set(map(type, self.labels))
        return "Booleans" if types == {bool} else "numbers" if types <= {int, float} else ""

    def _thousands(self) -> str:
        mark = self.column.origin.thousands
        return mark if mark and any(mark in str(label) for label in self.labels) else ""

    def _has_codes(self) -> bool:
        """Whether the spelling of numbers matters, as in the postcode 01234, or in the versions 3.1 and 3.10."""
        texts = self.labels
        if not all(isinstance(text, str) and text.replace(".", "", 1).isdigit() for text in texts):
            return False
        few = texts if len(texts) <= 2 * _MANY else []
        fractions = Counter(number for number in map(number_of, few) if number and number % 1)
        twins = [text for text in few if fractions[number_of(text) or 0] > 1]
        codes = twins or re.findall(r"(?m)^0\d{4,}$", "\n".join(texts))
        if codes:
            self._note(f"codes such as {' and '.join(map(quoted, codes[:2]))} are symbols", "reals")
        return bool(codes)

    def _date_format(self, kind: str | None) -> str | None:
        formats = date_formats(self.column) if kind or self.is_varied else []
        if len(formats) > 1:
            fault = "could have the day or the month first; write dates as 2024-01-31"
            raise self._bad_cell(next(code for code, label in enumerate(self.labels) if not is_blank(label)), fault)
        return formats[0] if formats else None

    def _unit(self, kind: str | None) -> str | None:
        """The unit of a column of quantities, or None for a column of words. A mixture is an error."""
        if self._given() == "Booleans" and self.amounts:
            return ""
        if self._given() == "numbers" and self.column.numbers is not None and np.isfinite(self.labels).all():
            return ""
        may_be_dressed = kind or (self.is_varied and not _ID_NAME.search(self.column.name))
        units = {code: unit_of(label) for code, label in enumerate(self.labels) if not is_blank(label)}
        if not may_be_dressed:  # A few cells such as "<18" or "2-" are names of classes.
            units = {code: "" if is_bare(self.labels[code]) else None for code in units}
        rows: Counter[str] = Counter()
        for code, unit in units.items():
            if unit is not None:
                rows[unit] += self.counts[code]
        common = next((unit for unit in rows if CURRENCY.fullmatch(unit)), max(rows, key=rows.__getitem__, default=""))
        fitting = {common, ""} if CURRENCY.fullmatch(common) else {common}
        strays = [code for code, unit in units.items() if unit not in fitting and number_of(self.labels[code]) != 0]
        if not strays:
            return common if units else None
        if kind or self._are_slips(strays, units):
            fault = f"is not a number{f' in {quoted(common)}' * bool(common)}, as the others are"
            raise self._bad_cell(strays[0], f"{fault}; mend it, declare it with --missing")
        return None

    def _are_slips(self, strays: list[int], units: dict[int, str | None]) -> bool:
        """Whether strays are faults among quantities, and not values beside a few codes, as in 2, 4 and "more"."""
        slips, numbers = self.counts[strays].sum(), [str(self.labels[code]) for code in units.keys() - set(strays)]
        is_long = len(self.labels) > most_codes(self.rows, self.classes)
        # A word, or a capital letter as in the seat 12A, shows that the cells are not all amounts.
        are_amounts = not any(unit is None or (len(unit) == 1 and unit.isupper()) for unit in units.values())
        if is_long and are_amounts and ("%" in units.values() or 2 * len(units) > self.rows):
            return True
        if len(numbers) <= len(strays):
            return False
        if slips > max(1, _SHARE_OF_SLIPS * self.rows):
            return len(strays) <= _MOST_SLIPS and len(numbers) > most_codes(self.rows, self.classes)
        return is_long or (slips == 1 and any(re.search(r"[.,]\d*[1-9]", number) for number in numbers))

    def _bad_cell(self, code: int, fault: str) -> DataError:
        options = f"{self._option('symbols')}, or leave the column out with --ignore"
        return self.column.fault_in(code, f"{fault}, take the cells as they are with {options}")

    def _option(self, kind: str) -> str:
        return f"--type {quoted(f'{self.column.name}={kind}')}"

    def _note(self, remark: str, other_kind: str = "") -> None:
        advice = f"; {self._option(other_kind)} changes that" if other_kind else ""
        self.notes.append(f"in column {quoted(self.column.name)}, {remark}{advice}")

    def _note_readings(self, numbers: Floats, unit: str) -> None:
        """Tell of the blanks, and of one cell of each sort that does not simply spell its number."""
        texts = self.labels if self.column.numbers is None else []
        if blanks := [quoted(label) for label in texts if is_blank(label)]:
            self._note(f"{', '.join(blanks)} counts as missing among the numbers")
        if is_date_format(unit) or self._given():
            return
        read, examples = dict(zip(self.codes.tolist(), numbers.tolist(), strict=True)), dict[bool, str]()
        for code, label in enumerate(map(str, self.labels)):
            if not is_blank(label) and number_of(label.replace(",", ".")) != read[code]:
                examples.setdefault(label[0] in "<>≤≥", f"{quoted(label)} is read as {read[code]:.12g}")
        if examples:
            self._note(f"{' and '.join(examples.values())}, and others likewise", "symbols")

    def _numeric_type(self, numbers: Floats, kind: str | None) -> Domain:
        if not len(numbers):
            raise Useless("it is empty")
        distinct = np.unique(numbers)
        whole = bool((distinct == np.round(distinct)).all() and np.abs(distinct).max() <= MAX_INTEGER)
        low, high, classes = float(distinct[0]), float(distinct[-1]), self.classes
        if kind == "integers":
            if not whole or high - low >= MAX_TYPE_SIZE:
                fault = "its numbers lie too far apart" if whole else "it has numbers that are not whole"
                raise DataError(f"column {quoted(self.column.name)} cannot hold integers, since {fault}")
            return Integers(self.name, int(low), int(high))
        if (
            not (kind or self.amounts)
            and (whole or classes)
            and len(distinct) <= most_codes(len(numbers), classes and whole)
        ):
            # Among classes, an integer that never occurs would be one more class.
            if whole and high - low < len(distinct) * (1 if classes else 2):
                return Integers(self.name, int(low), int(high))
            return Symbols(self.name, tuple(map(symbol_of, distinct.tolist())))
        if not kind and whole and not classes and _is_numbering(self.column.name, distinct, len(numbers)):
            raise Useless(f"it looks like an id; {self._option('reals')} keeps it")
        return _generous_range(self.name, low, high)

    def _symbols(self, is_certain: bool) -> Symbols:
        """Words that differ only in letter case are one, spelt as is commonest.

        Single letters stay apart. So do all, if they are certain to be symbols, or if case is all that they differ in.
        """
        spellings: Counter[str] = Counter()
        for label, count in zip(self.labels, self.counts.tolist(), strict=True):
            with suppress(DataError):  # such as infinity, which then counts as missing
                spellings[unicodedata.normalize("NFC", symbol_of(label))] += count
        del spellings[UNMET]  # No symbol can be spelt so.
        symbols = {(loosely(s) if len(s) > 1 else s): s for s, _ in reversed(spellings.most_common())}
        kept = set(symbols.values())
        if is_certain or len(symbols) == 1:
            symbols = {s: s for s in spellings}
        elif merged := next((s for s in spellings if s not in kept), None):
            self._note(f"{quoted(merged)} counts as {quoted(symbols[loosely(merged)])}, and others likewise", "symbols")
        if not symbols:
            raise Useless("it holds neither words nor finite numbers")
        share = 0.9 if self.classes or len(symbols) <= _MANY else 0.5
        if not is_certain and len(symbols) > max(_FEW, self.rows * share):
            reason = "it looks like an id, since most rows have a value of their own"
            raise Useless(f"{reason}; {self._option('symbols')} keeps it")
        if stopped := next((key for key in symbols if key.endswith(".") and key[:-1] in symbols), None):
            self._note(f"{quoted(symbols[stopped])} and {quoted(symbols[stopped[:-1]])} are different symbols")
        return Symbols(self.name, tuple(sorted(symbols.values())))


def most_codes(rows: int, classes: bool) -> float:
    """How many different numbers are few enough to be separate values."""
    return max(_FEW, min(_MANY, math.sqrt(rows)), min(_MOST_CLASSES, rows / 4) if classes else 0)


def _is_numbering(column: str, distinct: Floats, rows: int) -> bool:
    consecutive = len(distinct) == rows and distinct[-1] - distinct[0] < 1.1 * rows
    return bool(consecutive or (2 * len(distinct) > rows and _ID_NAME.search(column)))


def _generous_range(name: str, low: float, high: float) -> Reals:
    """Round bounds that leave as much room again on each side, though none below 0 if no number is."""
    room = max(high - low, abs(high) * 1e-6) or 1.0
    if not 1e-90 < room < 1e90:
        raise Useless("its numbers are too large or too small")
    digits = -math.floor(math.log10(room))
    lower = round(math.floor((low - room) * 10.0**digits) / 10.0**digits, digits)
    upper = round(math.ceil((high + room) * 10.0**digits) / 10.0**digits, digits)
    return Reals(name, max(lower, 0.0) if low >= 0 else lower, upper)
