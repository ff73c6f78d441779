"""Learning: an instance's message becomes statistics for the rows of a function, which are applied once a cycle.

A function is described by a table in the code. Its children are its last axes, so each row is contiguous.
"""

from __future__ import annotations

from sigma.vm import continuous
from sigma.vm.addressing import Address, Cell, Index, Number, Real, RealFlag, Table
from sigma.vm.header import DIVERGED, FAULT, MESSAGE, ROWS_TO_UPDATE, STAMP, STATISTICS, TICK
from sigma.vm.inference import rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import START, USED, extend, fail, finite, larger, log_for_undo

(
    RULE,
    CELLS,
    WIDTH,
    ROWS,  # the address of the ROW_FIELDS cells of each row
    BREADTH,  # the address of the size of the children's domain
    RATE,  # the address of a fixed rate, or 0
    SCALED,  # whether long rows are left unnormalised, so that learning one cell costs one cell
    SLOPES,  # the gradient rule's row buffer
    WIDTHS,
    FLOOR,
    UPDATES,
    DENSITY,  # how a real child's density is laid out
    TOTALS,  # in a fit, where the statistics of each cell are added up in place of any update; otherwise 0
    FIELDS,
) = range(14)

NATURAL, GRADIENT = range(2)

# COUNT and SCALE last. The rest serve one cycle, or one instance.
COUNT, SCALE, SOLVE, OBSERVED, INFERRED, STEP, INSTANCE, LEAST, MOST, COVERED, MASS, ROW_FIELDS = range(12)

LASTING = SCALE + 1

# An entry of a message. PLACE is the cell's address, or the position of a real child; COLUMN is in the child's row.
ROW, PLACE, VALUE, ARRIVING, SPAN, COLUMN, ENTRY = range(7)


@record
class Statistic(Record):
    """An expected count for one cell of a function's row, or for one place in its density.

    The first that a cycle gives each row is in ROWS_TO_UPDATE, and any others are in STATISTICS.
    """

    FUNCTION: int
    ROW: int
    PLACE: int
    MASS: int


# Evidence whose message varies by less than this share favours no value.
FLAT = 1e-9
# An example was observed, not inferred, if one cell has this share of what it teaches.
NEARLY_ALL = 1.0 - 1e-6
# The share of each step that is spread evenly, so that no possible value becomes impossible.
SMOOTHING = 1e-9
# A long row is normalised, and smoothed, once its scale has fallen this far.
LEAST_SCALE = 1e-6


@inlined
def row_at(code: Ints, function: int, row: int) -> int:
    return code[function + ROWS] + row * ROW_FIELDS


@inlined
def _message_span(ints: Ints) -> tuple[int, int]:
    return ints[MESSAGE + START], ints[MESSAGE + START] + ints[MESSAGE + USED]


@fallible
def add_to_message(
    ints: Ints, reals: Reals, row: Index, place: Real, value: Real, arriving: Real, span: Real, column: Index
) -> None:
    """Add one cell to the message of the instance that is about to teach."""
    entry = extend(ints, MESSAGE, ENTRY)
    if entry != 0:
        ints[entry + ROW], ints[entry + COLUMN] = row, column
        reals[entry + PLACE], reals[entry + VALUE] = place, value
        reals[entry + ARRIVING], reals[entry + SPAN] = arriving, span


@inlined
def give(code: Ints, ints: Ints, reals: Reals, function: int, row: int, place: float, mass: float, field: int) -> None:
    """Add a statistic for a row. `field` is OBSERVED or INFERRED."""
    if mass == 0.0:  # it underflowed, and a row's statistics are divided by their sum
        return
    if code[function + TOTALS] != 0:
        reals[code[function + TOTALS] + int(place) - code[function + CELLS]] += mass
        return
    at, buffer = row_at(code, function, row), STATISTICS
    if ints[at + SOLVE] != ints[STAMP]:
        ints[at + SOLVE], reals[at + OBSERVED], reals[at + INFERRED], buffer = ints[STAMP], 0.0, 0.0, ROWS_TO_UPDATE
    reals[at + field] += mass
    statistic = extend(ints, buffer, Statistic.SIZE)
    if statistic != 0:
        ints[statistic + Statistic.FUNCTION], ints[statistic + Statistic.ROW] = function, row
        reals[statistic + Statistic.PLACE], reals[statistic + Statistic.MASS] = place, mass


@kernel
def _teach_target(code: Ints, ints: Ints, reals: Reals, function: int, gate: float, child: int, row: int) -> None:
    """Jeffrey's rule: each cell of the child's row gets its target, shared among the parents as they are believed."""
    first, last = _message_span(ints)
    mass = 0.0
    for column in range(rows.whole(code, ints, child, row)):
        mass += rows.target(code, ints, reals, child, row, column)
    totals = rows.work_cells(code, child)
    for entry in range(first, last, ENTRY):
        reals[totals + ints[entry + COLUMN]] = 0.0
    for entry in range(first, last, ENTRY):
        reals[totals + ints[entry + COLUMN]] += reals[entry + VALUE] * reals[entry + ARRIVING]
    for entry in range(first, last, ENTRY):
        joint = reals[entry + VALUE] * reals[entry + ARRIVING]
        wanted = rows.target(code, ints, reals, child, row, ints[entry + COLUMN]) / max(mass, 1.0)
        if joint > 0.0 and wanted > 0.0:
            share = joint / reals[totals + ints[entry + COLUMN]]
            give(code, ints, reals, function, ints[entry + ROW], reals[entry + PLACE], gate * wanted * share, INFERRED)


@kernel
def _teach_gradient(code: Ints, ints: Ints, reals: Reals, function: int, child: int, row: int) -> None:
    first, last = _message_span(ints)
    backups, negations = (code[child + rows.BACKUPS], code[child + rows.BACKUP_NEGATIONS]) if child != 0 else (0, 0)
    backed_up = rows.has_mass(ints, reals, child, backups, row)
    joint = 0.0
    for entry in range(first, last, ENTRY):
        if backed_up:
            reals[entry + ARRIVING] *= row_buffers.cell(ints, reals, backups, row, ints[entry + COLUMN])
        reals[entry + ARRIVING] *= 1.0 - row_buffers.cell(ints, reals, negations, row, ints[entry + COLUMN])
        joint += reals[entry + VALUE] * reals[entry + ARRIVING]
    if joint > 0.0:
        for entry in range(first, last, ENTRY):
            column = int(reals[entry + PLACE]) - code[function + CELLS] - ints[entry + ROW] * code[function + WIDTH]
            slope = row_buffers.reach(ints, code[function + SLOPES], ints[entry + ROW], column)
            reals[slope] += reals[entry + ARRIVING] / joint


@inlined
def _teach_likelihood(code: Ints, ints: Ints, reals: Reals, function: int, gate: float) -> None:
    """Each cell is taught its posterior share, except in rows over which the message is flat."""
    first, last = _message_span(ints)
    ints[TICK] += 1
    joint = 0.0
    for entry in range(first, last, ENTRY):
        at, arriving = row_at(code, function, ints[entry + ROW]), reals[entry + ARRIVING]
        if ints[at + INSTANCE] != ints[TICK]:
            ints[at + INSTANCE] = ints[TICK]
            reals[at + LEAST], reals[at + MOST], reals[at + COVERED], reals[at + MASS] = arriving, arriving, 0.0, 0.0
        reals[at + LEAST], reals[at + MOST] = min(reals[at + LEAST], arriving), larger(reals[at + MOST], arriving)
        reals[at + COVERED] += reals[entry + SPAN]
        reals[entry + VALUE] *= arriving
        reals[at + MASS] += reals[entry + VALUE]
        joint += reals[entry + VALUE]
    breadth = reals[code[function + BREADTH]] * (1.0 - FLAT)
    given = peak = 0.0
    for entry in range(first, last, ENTRY):
        at = row_at(code, function, ints[entry + ROW])
        covered = reals[at + COVERED] >= breadth
        if covered and reals[at + MOST] - reals[at + LEAST] <= FLAT * reals[at + MOST]:
            reals[entry + VALUE] = 0.0
        given += reals[entry + VALUE]
        # A real child that is known to lie in an interval has been observed, if coarsely.
        peak = larger(peak, reals[at + MASS] if code[function + DENSITY] != 0 and not covered else reals[entry + VALUE])
    field = OBSERVED if peak >= NEARLY_ALL * given else INFERRED
    for entry in range(first, last, ENTRY):
        if reals[entry + VALUE] > 0.0:
            mass = gate * (reals[entry + VALUE] / joint)
            give(code, ints, reals, function, ints[entry + ROW], reals[entry + PLACE], mass, field)


@fallible
@kernel
def teach(code: Ints, ints: Ints, reals: Reals, function: Table, gate: Real, child: Table, row: Index) -> None:
    """Turn an instance's message into statistics. `child` is the distribution whose `row` actions may have written."""
    if ints[FAULT] == 0:
        if code[function + RULE] == GRADIENT:
            _teach_gradient(code, ints, reals, function, child, row)
        elif rows.is_target(code, ints, reals, child, row):
            _teach_target(code, ints, reals, function, gate, child, row)
        else:
            _teach_likelihood(code, ints, reals, function, gate)
    ints[MESSAGE + USED] = 0


@inlined
def _normalise(ints: Ints, reals: Reals, at: int, start: int, width: int, scale: float) -> None:
    if log_for_undo(ints, start, width):
        possible = 0
        for i in range(width):
            possible += int(reals[start + i] > 0.0)
        share = SMOOTHING * (1.0 - scale) / possible
        scale *= 1.0 - SMOOTHING * (1.0 - reals[at + SCALE])  # the steps that put off smoothing give it up now
        for i in range(width):
            reals[start + i] = reals[start + i] * scale + share if reals[start + i] > 0.0 else 0.0
        reals[at + SCALE] = 1.0


@inlined
def _count_with_inferred(count: float, inferred: float) -> float:
    """n inferred examples count as n^0.6, so that early guesses fade."""
    weight = count ** (5.0 / 3.0)
    if inferred < 1e-3 * weight:  # the series is then exact to rounding, and far quicker than a power
        x = inferred / weight
        return count + count * x * (0.6 - x * (0.12 - x * (0.056 - x * 0.0336)))
    return (weight + inferred) ** 0.6


@inlined
def _take_step(code: Ints, ints: Ints, reals: Reals, function: int, row: int) -> None:
    """Shrink a row by 1 - step, and note in STEP what its statistics are to fill. The rest has gone to smoothing."""
    at, rate, width = row_at(code, function, row), code[function + RATE], code[function + WIDTH]
    mass, count = reals[at + OBSERVED] + reals[at + INFERRED], reals[at + COUNT] + reals[at + OBSERVED]
    if reals[at + INFERRED] > 0.0:
        count = _count_with_inferred(count, reals[at + INFERRED])
    step = min(1.0, mass / count if rate == 0 else mass * reals[rate])
    reals[at + COUNT], scale = count, reals[at + SCALE] * (1.0 - step)
    if code[function + SCALED] != 0 and scale >= LEAST_SCALE:
        reals[at + SCALE], reals[at + STEP] = scale, step / scale
        return
    if code[function + DENSITY] != 0:
        continuous.densities.begin_update(code, ints, reals, code[function + DENSITY], row, step, mass / count)
    else:
        _normalise(ints, reals, at, code[function + CELLS] + row * width, width, scale)
    reals[at + STEP] = step * (1.0 - SMOOTHING) / reals[at + SCALE]


@inlined
def _add(code: Ints, ints: Ints, reals: Reals, function: int, row: int, statistic: int) -> None:
    at, place = row_at(code, function, row), reals[statistic + Statistic.PLACE]
    amount = reals[at + STEP] * (reals[statistic + Statistic.MASS] / (reals[at + OBSERVED] + reals[at + INFERRED]))
    if ints[FAULT] != 0:
        return
    if code[function + DENSITY] != 0:
        continuous.densities.absorb(code, ints, reals, code[function + DENSITY], row, place, amount)
    elif code[function + SCALED] == 0 or log_for_undo(ints, int(place), 1):
        reals[int(place)] += amount


@inlined
def _statistics_in(ints: Ints, buffer: int) -> range:
    return range(ints[buffer + START], ints[buffer + START] + ints[buffer + USED], Statistic.SIZE)


@fallible
@kernel
def learn(code: Ints, ints: Ints, reals: Reals) -> None:
    """The natural rule: move each row that was taught toward the mean of its statistics."""
    densities = 0
    for statistic in _statistics_in(ints, ROWS_TO_UPDATE):
        function, row = ints[statistic + Statistic.FUNCTION], ints[statistic + Statistic.ROW]
        if not log_for_undo(ints, row_at(code, function, row) + COUNT, LASTING):
            return
        densities |= code[function + DENSITY]
        _take_step(code, ints, reals, function, row)
        _add(code, ints, reals, function, row, statistic)
    for statistic in _statistics_in(ints, STATISTICS):
        _add(code, ints, reals, ints[statistic + Statistic.FUNCTION], ints[statistic + Statistic.ROW], statistic)
    if densities != 0:
        for statistic in _statistics_in(ints, ROWS_TO_UPDATE):
            density = code[ints[statistic + Statistic.FUNCTION] + DENSITY]
            if density != 0 and ints[FAULT] == 0:
                continuous.densities.redraw(code, ints, reals, density, ints[statistic + Statistic.ROW])


@fallible
@kernel
def ascend(ints: Ints, reals: Reals, weights: Cell, slopes: Cell, count: Number, rate: Real, taught: RealFlag) -> None:
    """Move weights along the slope of an objective."""
    if taught and log_for_undo(ints, weights, count):
        undefined = 0
        for i in range(count):
            reals[weights + i] += rate * reals[slopes + i]
            undefined += int(not finite(reals[weights + i]))
        if undefined != 0:
            fail(ints, DIVERGED, 0)


@fallible
def add_entry_to_message(
    ints: Ints, reals: Reals, row: Index, entry: Address, scale: Real, arriving: Real, column: Index
) -> None:
    add_to_message(ints, reals, row, float(entry), reals[entry] * scale, arriving, 1.0, column)
