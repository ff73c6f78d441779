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
_AMOUNT = re.compile(r"-?[$€£¥]?\s?-?\d+([\s'’.,]\d{3})*([.,]\d+)?\s?([$€£¥%]|°?[^\W\d_]{1,3})?")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|no|number)\W*$|^id[\W_])|[a-z]I[Dd]$")
# Whole numbers are separate values if there are few of them: up to the root of the rows, within these bounds.
_FEW, _MANY = 5, 20
_MOST_CLASSES = 1000
# The share of a column of numbers that may be words.
_MOST_STRAYS = 0.2


class Useless(Exception):
    """Nothing can be learned from a column, for the reason given."""


def guess_type(column: Column, name: str, notes: list[str], classes: bool = False) -> Domain:
    """The type, called `name`, of a column. In a column of `classes`, many more whole numbers count as few."""
    labels, codes = column.as_labels()
    if not labels:
        raise Useless("it is empty")
    counts = np.bincount(codes[codes >= 0])
    words = np.array([is_word(label) for label in labels])
    strays = [code for code in np.flatnonzero(words).tolist() if str(labels[code]).casefold() not in _BLANKS]
    if not strays and not words.all():
        return _numeric_type(column.name, _numbers(column, words, notes), name, classes)
    if strays and _are_slips(strays, [str(labels[code]) for code in np.flatnonzero(~words)], counts, classes):
        raise _bad_cell(column, strays[0], "is not a number, as the others are; mend it, declare it with --missing")
    return _symbols(column, counts, name, classes)


def _most_codes(rows: int, classes: bool) -> float:
    """How many different numbers are few enough to be separate values."""
    return max(_FEW, min(_MANY, math.sqrt(rows)), min(_MOST_CLASSES, rows / 4) if classes else 0)


def _are_slips(strays: list[int], numbers: list[str], counts: NDArray[np.int64], classes: bool) -> bool:
    """Whether words are slips among quantities, and not values beside a few codes, as in 2, 4 and "more"."""
    slips, rows = counts[strays].sum(), counts.sum()
    if len(numbers) <= len(strays) or slips > max(1, _MOST_STRAYS * rows):
        return False
    fractions = any(re.search(r"[.,]\d*[1-9]", number) for number in numbers)
    return bool(len(counts) > _most_codes(rows, classes) or (fractions and slips == 1))


def _bad_cell(column: Column, code: int, fault: str) -> DataError:
    labels, codes = column.as_labels()
    place = f"{column.origin.where(int((codes == code).argmax()))}, column {printable(column.name)}"
    return DataError(f"{place}: {quoted(labels[code])} {fault}, or leave the column out with --ignore")


def _numeric_type(column: str, numbers: Floats, name: str, classes: bool) -> Domain:
    if not len(numbers):
        raise Useless("it is empty")
    distinct = np.unique(numbers)
    whole = bool((distinct == np.round(distinct)).all() and np.abs(distinct).max() <= MAX_INTEGER)
    if (whole or classes) and len(distinct) <= _most_codes(len(numbers), classes and whole):
        # Among classes, an integer that never occurs would be one more class.
        if whole and distinct[-1] - distinct[0] < len(distinct) * (1 if classes else 2):
            return Integers(name, int(distinct[0]), int(distinct[-1]))
        return Symbols(name, tuple(map(symbol_of, distinct.tolist())))
    if whole and not classes and _is_numbering(column, distinct, len(numbers)):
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


def _numbers(column: Column, words: NDArray[np.bool_], notes: list[str]) -> Floats:
    """The numbers in a column whose `words` all stand for no value."""
    if words.any():
        marks = ", ".join(quoted(column.as_labels()[0][code]) for code in np.flatnonzero(words))
        notes.append(f"{marks} counts as missing among the numbers of column {quoted(column.name)}")
    numbers = (without(column, words) if words.any() else column).as_numbers()
    return numbers[~np.isnan(numbers)]


def _symbols(column: Column, counts: NDArray[np.int64], name: str, classes: bool) -> Symbols:
    """Words that differ only in letter case are one, spelt as is commonest. Single letters are codes, and differ."""
    labels, _ = column.as_labels()
    spellings: Counter[str] = Counter()
    for label, count in zip(labels, counts.tolist(), strict=True):
        with suppress(DataError):  # such as infinity, which then counts as missing
            spellings[unicodedata.normalize("NFC", symbol_of(label))] += count
    del spellings[UNMET]  # No symbol can be spelt so.
    symbols = {(loosely(s) if len(s) > 1 else s): s for s, _ in reversed(spellings.most_common())}
    if not symbols:
        raise Useless("it holds neither words nor finite numbers")
    if len(symbols) > max(_FEW, counts.sum() * (0.9 if classes or len(symbols) <= _MANY else 0.5)):
        if amounts := _amounts(column):
            raise _bad_cell(column, amounts[0], "is not a plain number; write these with no unit or thousands mark")
        raise Useless("it looks like an id, since most rows have a value of their own")
    return Symbols(name, tuple(sorted(symbols.values())))


def _amounts(column: Column) -> list[int]:
    """In a column of numbers alone, the codes of those that are dressed up, as in "$1,200", "6 717" or "50 cm"."""
    labels, _ = column.as_labels()
    words = {code: str(label) for code, label in enumerate(labels) if is_word(label)}
    amounts = [code for code, word in words.items() if word.casefold() not in _BLANKS]
    dressed = all(_AMOUNT.fullmatch(words[code]) for code in amounts)
    return amounts if dressed and not _ID_NAME.search(column.name) else []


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
