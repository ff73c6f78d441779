"""The one contraction, by sum or by max: out += scale * a * b over some axes.

An axis is four cells of code: the address of its live range, and its strides in the result and the two operands.
A percept narrows a live range, and a flat operand has stride 0, so neither costs any arithmetic.
Throughout, `do`, `da` and `db` are the strides of `out`, `a` and `b`.
"""

from __future__ import annotations

from sigma.vm.header import TABLE_CELLS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fill
from sigma.vm.tensor.blocks import by_table, by_vectors, suits_vectors
from sigma.vm.tensor.live import clear_live
from sigma.vm.tensor.log_domain import PLAIN, merge, times
from sigma.vm.tensor.strided import AXIS, STILL, Wheel, turn, wheel_at, wind

# What is done with the result's old cells: added to; cleared; or cleared from the first live one to the last.
ADD, FRESH, FRESH_SPAN = range(3)

# Up to this many products are done in plain loops.
FEW = 32
# A line shorter than this gains little from vectorising. Many such are walked by a table of offsets.
SHORT, WORTH_A_TABLE = 8, 512


@inlined
def _plane(
    reals: Reals, out: int, a: int, b: int, outer: Wheel, inner: Wheel, scale: float, adding: bool, arithmetic: int
) -> None:
    """Two axes in plain loops, with any that is summed innermost."""
    if outer[1] == 0 and inner[1] != 0 and outer[0] > 1:
        outer, inner = inner, outer
    lines, result = outer[0], 0.0
    while lines > 0:
        count, here, left, right = inner[0], out, a, b
        if inner[1] == 0:
            while count > 0:
                result = merge(result, times(reals[left], reals[right], arithmetic), arithmetic)
                count, left, right = count - 1, left + inner[2], right + inner[3]
            if outer[1] != 0 or lines == 1:
                reals[here] = merge(reals[here], scale * result, arithmetic) if adding else result
                result = 0.0
        else:
            while count > 0:
                result = times(reals[left], reals[right], arithmetic)
                reals[here] = merge(reals[here], scale * result, arithmetic) if adding else result
                count, here, left, right = count - 1, here + inner[1], left + inner[2], right + inner[3]
        lines, out, a, b = lines - 1, out + outer[1], a + outer[2], b + outer[3]


@inlined
def _add_cells(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, arithmetic: int) -> None:
    inner, outer = wheel_at(ints, depth - 1), wheel_at(ints, depth - 2)
    cells, more = 1, True
    for wheel in range(depth):
        cells *= wheel_at(ints, wheel)[0]
    if inner[0] < SHORT and inner[0] * outer[0] <= TABLE_CELLS and cells >= WORTH_A_TABLE:
        by_table(ints, reals, depth, out, a, b, scale, arithmetic)
        return
    while more:
        _plane(reals, out, a, b, outer, inner, scale, True, arithmetic)
        more, out, a, b = turn(ints, depth - 2, out, a, b, 0)


@kernel
def _by_cells(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, arithmetic: int) -> None:
    if arithmetic == PLAIN:  # as a constant, so that the loops test nothing
        _add_cells(ints, reals, depth, out, a, b, scale, PLAIN)
    else:
        _add_cells(ints, reals, depth, out, a, b, scale, arithmetic)


@inlined
def contract(
    code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int, scale: float, how: int, arithmetic: int
) -> None:
    """`axes` is the address of their count, then of each, outermost first. Only what is added can have a scale."""
    origin, span, written, depth = out, 1, 1, 0
    inner = outer = STILL
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        low, do, da, db = ints[code[axis]], code[axis + 1], code[axis + 2], code[axis + 3]
        count = ints[code[axis] + 1] - low
        out, a, b = out + low * do, a + low * da, b + low * db
        if count == 1:
            continue
        if count <= 0:
            if how != ADD and do == 0:
                clear_live(code, ints, reals, axes, origin)
            return
        span, written = span + (count - 1) * do, written * (count if do != 0 else 1)
        if inner[1] == do * count and inner[2] == da * count and inner[3] == db * count:
            count *= inner[0]
        else:
            if outer[0] > 1:
                wind(ints, depth, outer)
                depth += 1
            outer = inner
        inner = (count, do, da, db)
    if how == FRESH_SPAN and written < span:
        fill(reals, out, span, 0.0)
    vectorising = arithmetic == PLAIN and suits_vectors(inner)
    if arithmetic == PLAIN and depth == 0 and outer[0] * inner[0] <= (FEW if vectorising else WORTH_A_TABLE):
        _plane(reals, out, a, b, outer, inner, scale, how == ADD, PLAIN)
        return
    wind(ints, depth, outer)
    wind(ints, depth + 1, inner)
    if vectorising:
        by_vectors(ints, reals, depth + 2, out, a, b, scale, how != ADD)
        return
    if how != ADD and 4 * written > span:
        fill(reals, out, span, 0.0)
    elif how != ADD:
        clear_live(code, ints, reals, axes, origin)
    _by_cells(ints, reals, depth + 2, out, a, b, scale, arithmetic)


@kernel
def contract_afresh(
    code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int, how: int, arithmetic: int
) -> None:
    contract(code, ints, reals, axes, out, a, b, 1.0, how, arithmetic)


@inlined
def contract_line(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int) -> bool:
    """A fresh result with one axis kept and one summed, as most messages are. It does nothing unless that is small."""
    kept, summed = (axes + 1, axes + 1 + AXIS) if code[axes + 2] != 0 else (axes + 1 + AXIS, axes + 1)
    low, first = ints[code[kept]], ints[code[summed]]
    lines, count = ints[code[kept] + 1] - low, ints[code[summed] + 1] - first
    if not 0 < lines * count <= FEW:
        return False
    outer, inner = (1, code[kept + 2], code[kept + 3]), (0, code[summed + 2], code[summed + 3])
    out, a, b = out + low, a + low * outer[1] + first * inner[1], b + low * outer[2] + first * inner[2]
    # With the commonest counts as constants, the compiler unrolls the loops.
    if count == lines == 2:
        _plane(reals, out, a, b, (2, *outer), (2, *inner), 1.0, False, PLAIN)
    elif count == 1:
        _plane(reals, out, a, b, (lines, *outer), (1, *inner), 1.0, False, PLAIN)
    else:
        _plane(reals, out, a, b, (lines, *outer), (count, *inner), 1.0, False, PLAIN)
    return True
