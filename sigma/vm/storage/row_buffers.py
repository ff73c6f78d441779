"""Sheets: dense rows that each know their hull, the span of columns outside which they are 0.

Reading, clearing and journalling a row cost only its hull, so one word of a large vocabulary costs one cell.
"""

from __future__ import annotations

from sigma.vm.addressing import HIGH, LOW, RANGE
from sigma.vm.header import DIRTY_SHEETS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fill, remember
from sigma.vm.storage.tasks import wake

# TOUCHED lists the COUNT rows written in this solve. A hull is a range, and is (0, 0) for an empty row.
# LISTENER is a task to schedule or wake when it is written, or 0.
# A buffer of short rows that are only ever overwritten may be IS_DENSE, and then keeps no hulls.
WIDTH, DATA, HULLS, TOUCHED, COUNT, NEXT_DIRTY, LISTENER, IS_DENSE, FIELDS = range(9)


@inlined
def row_at(ints: Ints, sheet: int, row: int) -> int:
    return ints[sheet + DATA] + row * ints[sheet + WIDTH]


@inlined
def _hull_at(ints: Ints, sheet: int, row: int) -> int:
    return ints[sheet + HULLS] + RANGE * row


@inlined
def hull(ints: Ints, sheet: int, row: int) -> tuple[int, int]:
    """A sheet that does not exist has only empty rows."""
    if sheet == 0:
        return 0, 0
    at = _hull_at(ints, sheet, row)
    return ints[at + LOW], ints[at + HIGH]


@inlined
def written(ints: Ints, sheet: int, row: int) -> bool:
    return hull(ints, sheet, row)[HIGH] != 0


@inlined
def cell(ints: Ints, reals: Reals, sheet: int, row: int, column: int) -> float:
    return 0.0 if sheet == 0 else reals[row_at(ints, sheet, row) + column]


@inlined
def _widen(ints: Ints, at: int, column: int) -> None:
    ints[at + LOW] = column if ints[at + HIGH] == 0 else min(ints[at + LOW], column)
    ints[at + HIGH] = max(ints[at + HIGH], column + 1)


@inlined
def reach(ints: Ints, sheet: int, row: int, column: int) -> int:
    """The address of a cell that is about to be written, in a sheet that is emptied before each solve."""
    at = _hull_at(ints, sheet, row)
    if ints[at + HIGH] == 0:
        count = ints[sheet + COUNT]
        if count == 0:
            ints[sheet + NEXT_DIRTY] = ints[DIRTY_SHEETS]
            ints[DIRTY_SHEETS] = sheet
        ints[ints[sheet + TOUCHED] + count] = row
        ints[sheet + COUNT] = count + 1
    _widen(ints, at, column)
    return row_at(ints, sheet, row) + column


@inlined
def reshape(ints: Ints, reals: Reals, sheet: int, row: int, low: int, high: int) -> None:
    """Zero a row, and give it a new hull."""
    at = _hull_at(ints, sheet, row)
    fill(reals, row_at(ints, sheet, row) + ints[at + LOW], ints[at + HIGH] - ints[at + LOW], 0.0)
    ints[at + LOW], ints[at + HIGH] = low, high


@inlined
def overwrite(ints: Ints, reals: Reals, sheet: int, row: int, low: int, high: int) -> None:
    """Give a row a new hull, all of which is about to be written."""
    if ints[sheet + IS_DENSE] != 0:
        fill(reals, row_at(ints, sheet, row), ints[sheet + WIDTH], 0.0)
    elif hull(ints, sheet, row) != (low, high):
        reshape(ints, reals, sheet, row, low, high)


@inlined
def empty_dirty(ints: Ints, reals: Reals) -> None:
    while ints[DIRTY_SHEETS] != 0:
        sheet = ints[DIRTY_SHEETS]
        ints[DIRTY_SHEETS] = ints[sheet + NEXT_DIRTY]
        for i in range(ints[sheet + COUNT]):
            reshape(ints, reals, sheet, ints[ints[sheet + TOUCHED] + i], 0, 0)
        ints[sheet + COUNT] = 0


@kernel
def reshape_lasting(ints: Ints, reals: Reals, sheet: int, row: int, low: int, high: int) -> bool:
    """As `reshape`, with both the old hull and the new one journalled."""
    wake(ints, ints[sheet + LISTENER])
    start = row_at(ints, sheet, row)
    old_low, old_high = hull(ints, sheet, row)
    if not (remember(ints, _hull_at(ints, sheet, row), RANGE) and remember(ints, start + old_low, old_high - old_low)):
        return False
    if (low < old_low or high > old_high) and not remember(ints, start + low, high - low):
        return False
    reshape(ints, reals, sheet, row, low, high)
    return True


@kernel
def store(ints: Ints, reals: Reals, sheet: int, row: int, column: int, value: float) -> None:
    """Set one cell of a lasting sheet."""
    at, address = _hull_at(ints, sheet, row), row_at(ints, sheet, row) + column
    if reals[address] != value and remember(ints, at, RANGE) and remember(ints, address, 1):
        wake(ints, ints[sheet + LISTENER])
        _widen(ints, at, column)
        reals[address] = value


@kernel
def normalise_lasting(ints: Ints, reals: Reals, sheet: int, row: int) -> None:
    """Make a row sum to 1, or be empty, with its hull drawn tight."""
    start = row_at(ints, sheet, row)
    low, high = hull(ints, sheet, row)
    at = _hull_at(ints, sheet, row)
    if not (remember(ints, at, RANGE) and remember(ints, start + low, high - low)):
        return
    peak = mass = 0.0
    for column in range(low, high):
        peak = max(peak, reals[start + column])
    ints[at + LOW] = ints[at + HIGH] = 0
    for column in range(low, high):
        if reals[start + column] > 0.0:
            mass += reals[start + column] / peak
            _widen(ints, at, column)
    for column in range(ints[at + LOW], ints[at + HIGH]):
        reals[start + column] = reals[start + column] / peak / mass
