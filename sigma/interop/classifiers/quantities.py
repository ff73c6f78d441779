"""Cells that stand for quantities: numbers with a unit or a bound, percentages, and dates."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from sigma.errors import DataError
from sigma.piecewise import number_of
from sigma.piecewise.grid import Floats
from sigma.tables import Column
from sigma.tables.columns import Origin
from sigma.tables.numbers import CURRENCY, read_number
from sigma.text import quoted

# What stands for "no value" among numbers. Among words, the same marks could be values.
_BLANKS = {"?", "-", "–", "--", ".", "na", "n/a", "#n/a", "#div/0!", "nan", "null", "none", "missing", "unknown"}
_DRESSED = re.compile(r"(?:([<>≤≥])=?\s?)?(.*?)(?:\s?(%|°?[^\W\d_]{1,3}|°|(?<=\s)[a-z]+))?", re.DOTALL)
_MARKED = re.compile(r"[-+−]?[\d\s.,'’]+([eE][-+]?\d+)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The unit of a column of dates is their format. A date in ISO's format is read in any such column.
ISO = "%Y-%m-%d"
_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d"]
_DAYS += ["%d %b %Y", "%d-%b-%Y", "%b %d, %Y"]
_DATE_FORMATS = [ISO, *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S"))]


def is_blank(label: object) -> bool:
    return isinstance(label, str) and label.casefold() in _BLANKS


def is_date_format(unit: str) -> bool:
    return "%d" in unit


def is_bare(label: object) -> bool:
    """Whether a cell is a number with nothing but its sign, and its decimal and thousands marks."""
    if isinstance(label, str):
        return number_of(label) is not None or (bool(_MARKED.fullmatch(label)) and unit_of(label) == "")
    return not isinstance(label, bool) and number_of(label) is not None


def unit_of(label: object) -> str | None:
    """The unit or currency of a quantity, which is "" for a bare number, or None for a word."""
    if not isinstance(label, bool) and number_of(label) is not None:
        return ""
    with suppress(ValueError):
        _, number, unit = _parts(label)
        read_number(number, ".,", "")
        return unit
    return None


def date_formats(column: Column) -> list[str]:
    """The formats that most of a column's cells are in. There are two if no day tells day from month."""

    def count(form: str, labels: list[object]) -> int:
        return sum(_days(label, form, strictly=True) is not None for label in labels)

    labels = column.as_labels()[0]
    counts = {form: count(form, labels) for form in _DATE_FORMATS if count(form, labels[:3])}
    return [form for form, count in counts.items() if count == max(counts.values()) and 2 * count > len(labels)]


def quantity(label: object, origin: Origin, unit: str) -> float:
    """A cell's number, or NaN for a blank. A ValueError says why a cell is neither."""
    if is_blank(label):
        return np.nan
    if is_date_format(unit):
        if (days := _days(label, unit)) is None:
            raise ValueError(f"is not a date such as {datetime(2024, 1, 31):{unit}}")
        return days
    if isinstance(label, int | float):
        return np.nan if (number := number_of(label)) is None else number
    bound, digits, own = _parts(label)
    number = read_number(digits, origin.decimal, origin.thousands) / (100 if own == "%" else 1)
    if own not in ("", unit):
        raise ValueError(f"is not in {quoted(unit)}, as the column is" if unit else "is not a plain number")
    # Halfway to a limit of detection is the usual stand-in for what lies below it.
    return number / 2 if bound in ("<", "≤") and number > 0 else number


def quantities(column: Column, unit: str) -> Floats:
    """Each cell's `quantity`, or an error that names the first that has none."""
    if column.numbers is not None and not is_date_format(unit):
        return column.numbers
    labels, codes = column.as_labels()
    if not unit and not CURRENCY.search("".join(label for label in labels if isinstance(label, str))):
        with suppress(DataError):
            return column.as_numbers()
    numbers = np.full(len(labels) + 1, np.nan)
    for code, label in enumerate(labels):
        try:
            numbers[code] = quantity(label, column.origin, unit)
        except ValueError as fault:
            raise column.fault_in(code, str(fault)) from None
    return numbers[codes]


def date_of(days: float) -> str:
    return (_EPOCH + timedelta(seconds=round(days * 86400))).replace(tzinfo=None).isoformat(" ")


def _parts(label: object) -> tuple[str, str, str]:
    """The bound, the number and the unit."""
    match = _DRESSED.fullmatch(str(label))
    assert match
    bound, number, unit = match.groups("")
    return bound, number, unit or "".join(CURRENCY.findall(number))


def _days(label: object, form: str, strictly: bool = False) -> float | None:
    """The days since 1970. A time with no zone is taken to be in UTC."""
    if not isinstance(label, str):
        return None
    try:
        is_iso = re.match(r"\d{4}-\d\d-\d\d", label) and (form == ISO or not strictly)
        moment = datetime.fromisoformat(label) if is_iso else datetime.strptime(label, form)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(1)
