"""Working out what each column of a table holds: symbols, small integers, reals, or nothing to learn from."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sigma.errors import DataError
from sigma.language.limits import MAX_INTEGER
from sigma.piecewise import UNMET, Domain, Integers, Reals, Symbols, number_of, symbol_of
from sigma.piecewise.domains import loosely
from sigma.piecewise.grid import Floats
from sigma.tables import Column
from sigma.text import printable, quoted

# What stands for "no value" among numbers. Among words, the same marks could be values.
_BLANKS = {"?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "unknown"}
_GROUPED = re.compile(r"-?\d{1,3}((,\d{3})+(\.\d+)?|(\.\d{3})+,\d+)")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|no|number)\W*$|^id[\W_])|[a-z]I[Dd]$")
# Whole numbers are separate values if there are few of them: up to the root of the rows, within these bounds.
_FEW, _MANY = 5, 20
_MOST_CLASSES = 1000
# A column is one of numbers if this share of its cells are, and it has too many for them to be codes.
_MOSTLY = 0.8


class Useless(Exception):
    """Nothing can be learned from a column, for the reason given."""


def guess_type(column: Column, name: str, notes: list[str], classes: bool = False) -> Domain:
    """The type, called `name`, of a column. In a column of `classes`, many more numbers count as few."""
    labels, codes = column.as_labels()
    if not labels:
        raise Useless("it is empty")
    counts = np.bincount(codes[codes >= 0])
    numbers = _numbers(column, counts, notes)
    if numbers is None:
        return _symbols(labels, counts, name, classes)
    if not len(numbers):
        raise Useless("it is empty")
    distinct = np.unique(numbers)
    whole = bool((distinct == np.round(distinct)).all() and np.abs(distinct).max() <= MAX_INTEGER)
    few = max(_FEW, min(_MANY, math.sqrt(len(numbers))))
    most = max(few, min(_MOST_CLASSES, len(numbers) / 4)) if classes and whole else few
    if len(distinct) <= most and (whole or classes):
        # Among classes, an integer that never occurs would be one more class.
        if whole and distinct[-1] - distinct[0] < len(distinct) * (1 if classes else 2):
            return Integers(name, int(distinct[0]), int(distinct[-1]))
        return Symbols(name, tuple(map(symbol_of, distinct.tolist())))
    if whole and not classes and _is_numbering(column.name, distinct, len(numbers)):
        raise Useless("it looks like an id")
    return _generous_range(name, float(distinct[0]), float(distinct[-1]))


def without(column: Column, unwanted: NDArray[np.bool_]) -> Column:
    """A column in which the labels that are marked are missing."""
    labels, codes = column.as_labels()
    kept = np.where(np.append(unwanted, True)[codes], -1, codes)
    return replace(column, labels=labels, codes=kept, numbers=None).take(slice(None))


def is_word(label: object) -> bool:
    """Whether a cell is no number, however its decimals and thousands are marked."""
    if isinstance(label, str):
        return number_of(label.replace(",", ".")) is None and not _GROUPED.fullmatch(label)
    return isinstance(label, bool) or number_of(label) is None


def _numbers(column: Column, counts: NDArray[np.int64], notes: list[str]) -> Floats | None:
    """The numbers in a column of numbers."""
    labels, codes = column.as_labels()
    words = np.array([is_word(label) for label in labels])
    odd = [code for code in np.flatnonzero(words).tolist() if str(labels[code]).casefold() not in _BLANKS]
    if odd and (~words).sum() > _MANY and counts[~words].sum() >= _MOSTLY * counts.sum():
        place = f"{column.origin.where(int((codes == odd[0]).argmax()))}, column {printable(column.name)}"
        fix = "mend it, declare it with --missing, or leave the column out with --ignore"
        raise DataError(f"{place}: {quoted(labels[odd[0]])} is not a number, as the others are; {fix}")
    if odd or words.all():
        return None
    if words.any():
        marks = ", ".join(quoted(labels[code]) for code in np.flatnonzero(words))
        notes.append(f"{marks} counts as missing among the numbers of column {quoted(column.name)}")
    numbers = (without(column, words) if words.any() else column).as_numbers()
    return numbers[~np.isnan(numbers)]


def _symbols(labels: list[object], counts: NDArray[np.int64], name: str, classes: bool) -> Symbols:
    """Words that differ only in letter case are one, spelt as is commonest. Single letters are codes, and differ."""
    spellings: Counter[str] = Counter()
    for label, count in zip(labels, counts.tolist(), strict=True):
        with suppress(DataError):  # such as infinity, which then counts as missing
            spellings[unicodedata.normalize("NFC", symbol_of(label))] += count
    del spellings[UNMET]  # No symbol can be spelt so.
    symbols = {(loosely(s) if len(s) > 1 else s): s for s, _ in reversed(spellings.most_common())}
    if not symbols:
        raise Useless("it holds neither words nor finite numbers")
    if len(symbols) > max(_FEW, counts.sum() * (0.9 if classes or len(symbols) <= _MANY else 0.5)):
        raise Useless("it looks like an id, since most rows have a value of their own")
    return Symbols(name, tuple(sorted(symbols.values())))


def _is_numbering(column: str, distinct: Floats, rows: int) -> bool:
    consecutive = len(distinct) == rows and distinct[-1] - distinct[0] < 1.1 * rows
    return bool(consecutive or (2 * len(distinct) > rows and _ID_NAME.search(column)))


def _generous_range(name: str, low: float, high: float) -> Reals:
    """Round bounds that leave as much room again on each side, though none below 0 if no number is."""
    room = max(high - low, abs(high) * 1e-6) or 1.0
    if not 1e-100 < room < 1e100:
        raise Useless("its numbers are too large or too small")
    digits = -math.floor(math.log10(room))
    lower = round(math.floor((low - room) * 10.0**digits) / 10.0**digits, digits)
    upper = round(math.ceil((high + room) * 10.0**digits) / 10.0**digits, digits)
    return Reals(name, max(lower, 0.0) if low >= 0 else lower, upper)
