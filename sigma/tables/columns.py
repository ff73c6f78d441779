"""One column of a table, in the form that is cheapest to turn into percepts."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import date, time
from functools import cached_property
from itertools import compress, count
from numbers import Number
from operator import itemgetter
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.errors import DataError
from sigma.tables.numbers import CURRENCY, read_number
from sigma.text import parse_number, printable, quoted
from sigma.vm.factorise import numbered

_LARGEST_EXACT_INTEGER = 2**53
_BOOLEANS = {bool, np.bool_}
# Spaces, control characters, the apostrophe, and all that is not ASCII.
_UNTIDY = re.compile(r"[^!-&(-~]")


class Origin(Struct, frozen=True):
    """Where some rows came from: a source's name, and each row's number in it.

    In a number such as 1.234, the mark is the `decimal` one or the `thousands` one, or else the number is refused.
    """

    source: str
    rows: NDArray[np.int64]
    decimal: str = "."
    thousands: str = ""
    unit: str = "row"

    def where(self, index: int) -> str:
        place = f"{self.unit} {self.rows[index]}"
        return f"{self.source}, {place}" if self.source else place

    def take(self, indices: Any) -> Origin:
        return replace(self, rows=self.rows[indices])


class Column(Struct, frozen=True, eq=False, dict=True):
    """Cells in one of three forms; the fields of the other two are None.

    - `labels`, the distinct cells in order of first appearance, and `codes` into them, with -1 for missing;
    - `numbers` [rows, ...], with NaN for missing, which stand for False and True if `is_boolean`;
    - `objects`, such as lists and mappings, with None for missing.
    """

    name: str
    origin: Origin
    labels: list[Any] | None = None
    codes: NDArray[np.int64] | None = None
    numbers: NDArray[np.float64] | None = None
    objects: list[Any] | None = None
    is_boolean: bool = False
    is_category: bool = False

    def __len__(self) -> int:
        return len(self.origin.rows)

    def take(self, indices: Any) -> Column:
        """The rows at `indices`, which may also be a slice or a mask. Labels that they do not use are dropped."""
        origin = self.origin.take(indices)
        if self.numbers is not None:
            return replace(self, origin=origin, numbers=self.numbers[indices])
        if self.objects is not None:
            return Column(self.name, origin, objects=[self.objects[i] for i in np.arange(len(self))[indices]])
        labels, codes = self.as_labels()
        used, codes = _distinct(codes[indices], lambda code: code >= 0)
        return replace(self, origin=origin, labels=[labels[code] for code in used.tolist()], codes=codes)

    def cells(self) -> list[Any]:
        """Each cell as a Python value, with None for missing."""
        if self.objects is not None:
            return self.objects
        if self.numbers is not None:
            return np.where(np.isnan(self.numbers), np.array(None), self._as_given(self.numbers)).tolist()
        labels, codes = self.as_labels()
        return list(map([*labels, None].__getitem__, codes.tolist()))

    def as_labels(self) -> tuple[list[Any], NDArray[np.int64]]:
        """`labels` and `codes`, also for a column that has one number in each row."""
        if self.labels is not None and self.codes is not None:
            return self.labels, self.codes
        if self.numbers is None or self.numbers.ndim > 1:
            raise DataError(f"column {printable(self.name)} must have one value in each cell")
        distinct, codes = _distinct(self.numbers + 0.0, lambda number: number == number)  # -0.0 becomes 0.0
        return self._as_given(distinct).tolist(), codes

    def _as_given(self, numbers: NDArray[np.float64]) -> NDArray[Any]:
        return numbers != 0 if self.is_boolean else numbers

    @cached_property
    def plain_numbers(self) -> list[float] | None:
        """The number of each label, if all are text that simply spells one."""
        return _plain_numbers(self.labels) if self.labels and self.origin.decimal == "." else None

    def as_numbers(self) -> NDArray[np.float64]:
        """The cells as numbers [rows, ...], with NaN for missing, or an error that names the first bad row."""
        if self.numbers is not None:
            return self.numbers
        if self.objects is not None:
            return self._stacked(self.objects)
        labels, codes = self.as_labels()
        if (numbers := self.plain_numbers) is None:
            numbers = [self._number(code, label) for code, label in enumerate(labels)]
            signs = {sign[0]: code for code, label in enumerate(labels) if (sign := CURRENCY.search(str(label)))}
            if len(signs) > 1:
                raise self.fault_in(min(signs.values()), f"is one of several currencies, {' and '.join(signs)}")
        return np.array([*numbers, np.nan], np.float64)[codes]

    def _number(self, code: int, label: Any) -> float:
        is_text = isinstance(label, str)
        try:
            text = str(int(label) if isinstance(label, bool | np.bool_) else label)
        except ValueError:  # an integer too long to spell, and so too large for a float
            text = "inf"
        try:
            decimal = self.origin.decimal if is_text else "."
            return np.nan if text.casefold() == "nan" else read_number(text, decimal, self.origin.thousands)
        except ValueError as fault:
            raise self.fault_in(code, str(fault)) from None

    def fault_in(self, code: int, fault: str) -> DataError:
        """An error that names the first cell with a label."""
        labels, codes = self.as_labels()
        return self._fault(int(np.argmax(codes == code)), f"{quoted(labels[code])} {fault}")

    def _stacked(self, objects: list[Any]) -> NDArray[np.float64]:
        rows = {}
        for index, cell in enumerate(objects):
            try:
                if cell is not None:
                    rows[index] = _reals(cell)
            except (TypeError, ValueError, OverflowError):
                raise self._fault(index, f"{quoted(cell)} is not a number or an array of numbers") from None
        shape = next(iter(rows.values())).shape if rows else ()
        numbers = np.full((len(objects), *shape), np.nan)
        for index, row in rows.items():
            if row.shape != shape:
                raise self._fault(index, f"the cell has shape {row.shape}, but earlier ones have {shape}")
            numbers[index] = row
        return numbers

    def _fault(self, index: int, message: str) -> DataError:
        return DataError(f"{self.origin.where(index)}, column {printable(self.name)}: {message}")


def encode(
    name: str, origin: Origin, cells: Any, missing: Collection[str], tidy: Callable[[str], str] = str.strip
) -> Column:
    """A column from a list or an array. Text goes through `tidy`, and is missing if then empty or in `missing`."""
    if isinstance(cells, np.ndarray):
        cells = cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells
        if _is_numeric(cells):
            return Column(name, origin, numbers=_numbers(cells, missing), is_boolean=cells.dtype == bool)
        if cells.dtype.kind in "SM":
            cells = np.ma.filled(np.ma.masked_where(cells != cells, cells.astype(str)), "")
    try:
        distinct, codes = _factorise(cells)
    except (TypeError, ValueError):  # Lists and mappings have no hash, and nor has a timedelta with no unit.
        distinct = None
    if distinct is not None and _are_tidy(distinct, missing):
        return Column(name, origin, distinct, codes)
    if distinct is None or any(isinstance(cell, tuple | frozenset) for cell in distinct):
        listed = cells.tolist() if isinstance(cells, np.ndarray) else cells
        return Column(name, origin, objects=[c if type(c) is list else _tidied(c, missing, tidy) for c in listed])
    tidied = [_tidied(cell, missing, tidy) for cell in distinct]
    if tidied == distinct and None not in tidied:
        return Column(name, origin, tidied, codes)
    labels, merged = _factorise(tidied)
    present = np.array([label is not None for label in labels], bool)
    return Column(name, origin, list(compress(labels, present)), _renumbered(merged, present)[codes])


def _are_tidy(cells: list[Any], missing: Collection[str]) -> bool:
    """Whether all are text that no tidying would change, which is quicker to ask of them together."""
    is_text = set(map(type, cells)) == {str} and not _UNTIDY.search("".join(cells))
    return is_text and {"", *missing}.isdisjoint(cells)


def _plain_numbers(texts: list[Any]) -> list[float] | None:
    """The usual column at one go, or None if any cell needs a closer look."""
    try:
        numbers = None if "_" in "".join(texts) else list(map(float, texts))
    except (TypeError, ValueError):
        return None
    return numbers if numbers and math.isfinite(sum(numbers)) else None


def _reals(cell: Any) -> NDArray[np.float64]:
    if np.iscomplexobj(cell):  # NumPy would drop the imaginary part
        raise TypeError
    return np.asarray(np.ma.filled(cell.astype(np.float64), np.nan) if np.ma.isMA(cell) else cell, np.float64)


def _factorise(cells: Any) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct cells and each cell's code, with no Python code run per cell."""
    if type(cells) is np.ndarray and cells.ndim == 1 and cells.dtype.kind in "UOb":
        firsts, codes = numbered(cells.astype(np.int32) if cells.dtype == bool else cells)
        distinct, merged = _factorise(cells[firsts].tolist())  # two objects may yet be equal
        return distinct, codes if len(distinct) == len(firsts) else merged[codes]
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    places: dict[Any, int] = defaultdict(count().__next__)
    found = itemgetter(*cells)(places) if len(cells) > 1 else [places[cell] for cell in cells]
    if (0 in places or 1 in places) and _mixes_booleans(cells):
        tagged, codes = _factorise([(cell, type(cell) in _BOOLEANS) for cell in cells])
        return [cell for cell, _ in tagged], codes
    if len(places) <= 256:
        return list(places), np.frombuffer(bytes(found), np.uint8).astype(np.int64)
    return list(places), np.fromiter(found, np.int64, len(found))


def _mixes_booleans(cells: Iterable[Any]) -> bool:
    """True and 1 are one key, but may be two symbols."""
    types = set(map(type, cells))
    return bool(types & _BOOLEANS) and any(issubclass(other, Number) for other in types - _BOOLEANS)


def _tidied(cell: Any, missing: Collection[str], tidy: Callable[[str], str]) -> Any:
    if isinstance(cell, str):
        text = tidy(cell)
        return None if not text or text in missing else text
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float | int) and (cell != cell or (missing and cell in map(parse_number, missing))):
        return None
    if type(cell).__name__ in ("NAType", "NaTType"):  # pandas' own marks for missing
        return None
    return str(cell) if isinstance(cell, date | time) or type(cell).__name__ == "Interval" else cell


def _is_numeric(cells: NDArray[Any]) -> bool:
    """Whether floats hold the cells without loss. A column of booleans is better kept as labels."""
    if cells.dtype.kind in "iu":
        plain = np.asarray(cells)
        return max(int(plain.max(initial=0)), -int(plain.min(initial=0))) <= _LARGEST_EXACT_INTEGER
    return cells.dtype.kind == "f" or (cells.dtype.kind == "b" and cells.ndim > 1)


def _numbers(cells: NDArray[Any], missing: Collection[str]) -> NDArray[np.float64]:
    numbers = cells.astype(np.float64, copy=False)
    numbers = np.asarray(numbers if type(numbers) is np.ndarray else np.ma.filled(numbers, np.nan))
    markers = [number for number in map(parse_number, missing) if number is not None]
    return np.where(np.isin(numbers, markers), np.nan, numbers) if markers else numbers


def _distinct(cells: NDArray[Any], is_present: Callable[[Any], Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The distinct numbers in order of first appearance, and each cell's code, with -1 for missing."""
    firsts, codes = numbered(cells)
    present = is_present(distinct := cells[firsts])
    return distinct[present], _renumbered(codes, present)


def _renumbered(codes: NDArray[np.int64], present: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Codes into only the labels that are present, with -1 for the rest."""
    return codes if present.all() else np.where(present, present.cumsum() - 1, -1)[codes]
