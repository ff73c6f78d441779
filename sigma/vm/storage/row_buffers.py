"""Row buffers: dense rows that each know their support, the span of columns outside which they are 0.

Reading, clearing and logging a row cost only its support, so one word of a large vocabulary costs one cell.
"""

from __future__ import annotations

from sigma.vm.addressing import HIGH, LOW, RANGE
from sigma.vm.header import DIRTY_BUFFERS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import copy, fill, log_for_undo
from sigma.vm.storage.tasks import wake

# TOUCHED lists the COUNT rows written in this solve. A support is a range, and is (0, 0) for an empty row.
# LISTENER is a task to schedule or wake when it is written, or 0.
# A buffer of short rows that are only ever overwritten may be IS_DENSE, and then keeps no supports.
# One whose cells are only read within the supports may have an OWN_WIDTH, which lets its rows be overlaid.
WIDTH, DATA, SUPPORTS, TOUCHED, COUNT, NEXT_DIRTY, LISTENER, IS_DENSE, OWN_WIDTH, FIELDS = range(10)


@inlined
def row_at(ints: Ints, row_buffer: int, row: int) -> int:
    return ints[row_buffer + DATA] + row * ints[row_buffer + WIDTH]


@inlined
def support_at(ints: Ints, row_buffer: int, row: int) -> int:
    return ints[row_buffer + SUPPORTS] + RANGE * row


@inlined
def support(ints: Ints, row_buffer: int, row: int) -> tuple[int, int]:
    """A row buffer that does not exist has only empty rows."""
    if row_buffer == 0:
        return 0, 0
    at = support_at(ints, row_buffer, row)
    return ints[at + LOW], ints[at + HIGH]


@inlined
def written(ints: Ints, row_buffer: int, row: int) -> bool:
    return support(ints, row_buffer, row)[HIGH] != 0


@inlined
def cell(ints: Ints, reals: Reals, row_buffer: int, row: int, column: int) -> float:
    return 0.0 if row_buffer == 0 else reals[row_at(ints, row_buffer, row) + column]


@inlined
def _widen(ints: Ints, at: int, column: int) -> None:
    ints[at + LOW] = column if ints[at + HIGH] == 0 else min(ints[at + LOW], column)
    ints[at + HIGH] = max(ints[at + HIGH], column + 1)


@inlined
def reach(ints: Ints, row_buffer: int, row: int, column: int) -> int:
    """The address of a cell that is about to be written, in a row buffer that is emptied before each solve."""
    at = support_at(ints, row_buffer, row)
    if ints[at + HIGH] == 0:
        count = ints[row_buffer + COUNT]
        if count == 0:
            ints[row_buffer + NEXT_DIRTY] = ints[DIRTY_BUFFERS]
            ints[DIRTY_BUFFERS] = row_buffer
        ints[ints[row_buffer + TOUCHED] + count] = row
        ints[row_buffer + COUNT] = count + 1
    _widen(ints, at, column)
    return row_at(ints, row_buffer, row) + column


@inlined
def reshape(ints: Ints, reals: Reals, row_buffer: int, row: int, low: int, high: int) -> None:
    """Zero a row, and give it a new support."""
    at = support_at(ints, row_buffer, row)
    fill(reals, row_at(ints, row_buffer, row) + ints[at + LOW], ints[at + HIGH] - ints[at + LOW], 0.0)
    ints[at + LOW], ints[at + HIGH] = low, high


@inlined
def overwrite(ints: Ints, reals: Reals, row_buffer: int, row: int, low: int, high: int) -> None:
    """Give a row a new support, all of which is about to be written."""
    if ints[row_buffer + IS_DENSE] != 0:
        fill(reals, row_at(ints, row_buffer, row), ints[row_buffer + WIDTH], 0.0)
    elif support(ints, row_buffer, row) != (low, high):
        reshape(ints, reals, row_buffer, row, low, high)


@inlined
def overlay_rows(ints: Ints, row_buffer: int) -> None:
    """Lay an empty buffer's rows on the same cells, before each gets a single 1. Wide rows then cost no page each."""
    if ints[row_buffer + OWN_WIDTH] != 0 and ints[row_buffer + COUNT] == 0:
        ints[row_buffer + WIDTH] = 0


@inlined
def separate_rows(ints: Ints, reals: Reals, row_buffer: int) -> None:
    """Give any overlaid rows their own cells again."""
    if ints[row_buffer + WIDTH] == 0:
        _set_first_cells(ints, reals, row_buffer, 0.0)
        ints[row_buffer + WIDTH] = ints[row_buffer + OWN_WIDTH]
        _set_first_cells(ints, reals, row_buffer, 1.0)


@kernel
def _set_first_cells(ints: Ints, reals: Reals, row_buffer: int, value: float) -> None:
    for at in range(ints[row_buffer + TOUCHED], ints[row_buffer + TOUCHED] + ints[row_buffer + COUNT]):
        reals[row_at(ints, row_buffer, ints[at]) + support(ints, row_buffer, ints[at])[LOW]] = value


@inlined
def empty_dirty(ints: Ints, reals: Reals) -> None:
    while ints[DIRTY_BUFFERS] != 0:
        row_buffer = ints[DIRTY_BUFFERS]
        ints[DIRTY_BUFFERS] = ints[row_buffer + NEXT_DIRTY]
        for i in range(ints[row_buffer + COUNT]):
            reshape(ints, reals, row_buffer, ints[ints[row_buffer + TOUCHED] + i], 0, 0)
        ints[row_buffer + COUNT] = 0


@inlined
def _log_row(ints: Ints, row_buffer: int, row: int, low: int, high: int) -> bool:
    """Log a lasting row that is about to get a new support, with the cells of both that and the old one."""
    wake(ints, ints[row_buffer + LISTENER])
    start, (old_low, old_high) = row_at(ints, row_buffer, row), support(ints, row_buffer, row)
    return (
        log_for_undo(ints, support_at(ints, row_buffer, row), RANGE)
        and (old_high == 0 or log_for_undo(ints, start + old_low, old_high - old_low))
        and (high == 0 or (old_low <= low and high <= old_high) or log_for_undo(ints, start + low, high - low))
    )


@kernel
def reshape_lasting(ints: Ints, reals: Reals, row_buffer: int, row: int, low: int, high: int) -> bool:
    logged = _log_row(ints, row_buffer, row, low, high)
    if logged:
        reshape(ints, reals, row_buffer, row, low, high)
    return logged


@inlined
def replace_lasting(ints: Ints, reals: Reals, row_buffer: int, row: int, source: int, low: int, high: int) -> bool:
    """Give a row the cells from `low` to `high` of the one at `source`."""
    logged = _log_row(ints, row_buffer, row, low, high)
    if logged:
        overwrite(ints, reals, row_buffer, row, low, high)
        copy(ints, row_at(ints, row_buffer, row) + low, source + low, high - low)
    return logged


@kernel
def store(ints: Ints, reals: Reals, row_buffer: int, row: int, column: int, value: float) -> None:
    """Set one cell of a lasting row buffer."""
    at, address = support_at(ints, row_buffer, row), row_at(ints, row_buffer, row) + column
    if reals[address] != value and log_for_undo(ints, at, RANGE) and log_for_undo(ints, address, 1):
        wake(ints, ints[row_buffer + LISTENER])
        _widen(ints, at, column)
        reals[address] = value


@kernel
def normalise_lasting(ints: Ints, reals: Reals, row_buffer: int, row: int) -> None:
    """Make a row sum to 1, or be empty, with its support drawn tight."""
    start = row_at(ints, row_buffer, row)
    low, high = support(ints, row_buffer, row)
    at = support_at(ints, row_buffer, row)
    if not (log_for_undo(ints, at, RANGE) and log_for_undo(ints, start + low, high - low)):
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
