"""From the values that users write to places in a type, and back."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import TypeGuard

import numpy as np

from sigma.errors import DataError, did_you_mean
from sigma.piecewise.domains import BOOLEAN, UNMET, Integers, Reals, Region, Symbols, is_open_ended
from sigma.text import loosely, parse_number, printable, quoted

_BITS = {"0": 0, "1": 1}
_SYMBOLS_LISTED = 8


def index_of(domain: Symbols | Integers, value: object) -> int:
    """The index in a discrete type of a Python value or a data cell, or a DataError that says why it has none.

    A symbol that a growing type has not met gets the last index, UNMET's; `symbol_of` spells it.
    """
    if isinstance(domain, Integers):
        return _integer_index(domain, value)
    index = domain.indices.get(value) if isinstance(value, str) else None
    return _symbol_index(domain, symbol_of(value)) if index is None else index


def symbol_of(value: object) -> str:
    """The symbol that a value spells: " dog " is dog, True is true, and 3.0 is 3."""
    if isinstance(value, str):
        return str(value).strip()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if _is_integer(value) and int(value).bit_length() < 10_000:  # Python refuses to write more
        return str(value)
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return str(int(value)) if value == int(value) else str(value)
    raise DataError(f"{quoted(value)} is not a symbol")


def real_of(domain: Reals, value: object, *, closed: bool = False) -> float:
    """The point of a real type that a value gives. `closed` also admits the type's upper bound."""
    number = number_of(value)
    if number is None:
        raise DataError(f"{quoted(value)} is not a number, which type {domain.name} needs")
    if not (domain.low <= number < domain.high or (closed and number == domain.high)):
        raise DataError(f"{number:.12g} is outside type {domain.name}, [{domain.low:.12g}, {domain.high:.12g})")
    return number


def number_of(value: object) -> float | None:
    """The finite number that a value is or spells, or None."""
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if _is_integer(value) or isinstance(value, Fraction):
        return float(value) if abs(int(value)) <= sys.float_info.max else None
    if isinstance(value, np.bool_):
        return float(value)
    return parse_number(str(value))


def label_of(domain: Symbols | Integers, index: int) -> str | int:
    if isinstance(domain, Integers):
        return domain.low + index
    return domain.symbols[index] if index < len(domain.symbols) else UNMET


def ranges_of(domain: Symbols | Integers, region: Region, *, unmet: bool = False) -> list[range]:
    """The indices that a region covers, as sorted ranges that do not touch.

    A symbol that a growing type has not met covers nothing, or with `unmet` the type's last entry.
    """
    if region.everything:
        return [range(domain.size)]
    indices = [index_of(domain, label) for label in region.labels if not is_past_the_end(domain, label)]
    if isinstance(domain, Symbols):
        spans = [(index, index + 1) for index in indices if unmet or index < len(domain.symbols)]
    else:
        spans = [(index, index + 1) for index in indices] + [
            (math.ceil(max(low, domain.low)) - domain.low, math.floor(min(high, domain.high)) - domain.low + 1)
            for low, high in region.spans
        ]
    return [range(int(start), int(stop)) for start, stop in merged(spans)]


def is_past_the_end(domain: Symbols | Integers, label: object) -> bool:
    return is_open_ended(domain) and _is_integer(label) and label > domain.high


def merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The union of half-open spans, as sorted spans that do not touch."""
    union: list[tuple[float, float]] = []
    for low, high in sorted(spans):
        if union and low <= union[-1][1]:
            union[-1] = (union[-1][0], max(high, union[-1][1]))
        elif low < high:
            union.append((low, high))
    return union


def _is_integer(value: object) -> TypeGuard[int]:
    """NumPy counts a span of time as an integer, whatever its unit."""
    return isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64)


def _integer_index(domain: Integers, value: object) -> int:
    if type(value) is str and value.isascii() and value.isdigit() and len(value) < sys.float_info.dig:
        value = int(value)  # as a file gives it
    number = value if type(value) is int else int(value) if _is_integer(value) else number_of(value)
    if number is None and isinstance(value, str):
        number = BOOLEAN.indices.get(value.strip().casefold())
    if number is None or number != int(number):
        raise DataError(f"{quoted(value)} is not a whole number, which type {domain.name} needs")
    if not domain.low <= number <= domain.high:
        high = "*" if domain.open_ended and number < domain.low else domain.high
        raise DataError(f"{quoted(int(number))} is outside type {domain.name}, {domain.low}..{high}")
    return int(number) - domain.low


def _symbol_index(domain: Symbols, symbol: str) -> int:
    if symbol in domain.indices:
        return domain.indices[symbol]
    if domain.growing:
        return len(domain.symbols)
    number = parse_number(symbol)
    spelling = loosely(symbol) if number is None else symbol_of(number)
    index = domain.loose_indices.get(spelling)
    if index is None and domain.symbols == BOOLEAN.symbols:
        index = _BITS.get(spelling)
    if index is None:
        raise DataError(f"{quoted(symbol)} is not a symbol of type {domain.name}{_hint(domain, symbol)}")
    return index


def _hint(domain: Symbols, symbol: str) -> str:
    if domain.symbols == BOOLEAN.symbols and 0 < (chance := parse_number(symbol) or 0) < 1:
        return f"; to weigh both values, give {{True: {chance:g}, False: {1 - chance:g}}}"
    more = ", ..." if len(domain.symbols) > _SYMBOLS_LISTED else ""
    listing = f", which has {', '.join(domain.symbols[:_SYMBOLS_LISTED])}{more}"
    return printable(did_you_mean(symbol, domain.symbols) or listing, 200)
