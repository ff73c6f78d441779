"""Large contractions, whose axes are on the odometer.

Throughout, `do`, `da` and `db` are the strides of `out`, `a` and `b`, and a wheel is a count with those three.
"""

from __future__ import annotations

from sigma.vm.header import OFFSET_TABLE, TABLE_CELLS
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.numba_support.simd import Vector, load, multiply_add, spread
from sigma.vm.tensor.log_domain import merge, times
from sigma.vm.tensor.strided import Wheel, is_first_visit, take_innermost, turn, wheel_at

# The widths of vectors. A line is taken in the widest that it fills.
NARROW, MIDDLING, BROAD = 4, 8, 32
# Lines that are summed in registers. More would be more streams than the processor fetches ahead.
LINES_AT_ONCE = 8


@inlined
def _sum_of_lines(reals: Reals, a: int, b: int, db: int, summed: Wheel, zero: Vector) -> Vector:
    """A vector's width of each line of a, times the same of b or one cell of it."""
    result, lines = zero, summed[0]
    while lines > 0:
        other = load(reals, b, zero) if db != 0 else spread(reals[b], zero)
        result = multiply_add(load(reals, a, zero), other, result)
        lines, a, b = lines - 1, a + summed[2], b + summed[3]
    return result


@inlined
def _block(
    reals: Reals, out: int, a: int, b: int, kept: Wheel, summed: Wheel, line: Wheel, scale: float, fresh: bool,
    zero: Vector,
) -> None:  # fmt: skip
    """Three axes. A line's last vector overlaps the one before, so that none reads past its end."""
    width, factor, rows = simd.width_of(zero), spread(scale, zero), kept[0]
    while rows > 0:
        done, dot = 0, zero
        while done < line[0]:
            i = min(done, line[0] - width)
            part = _sum_of_lines(reals, a + i, b + i * line[3], line[3], summed, zero)
            if line[1] == 0:
                dot = multiply_add(part if i == done else simd.without_first(part, done - i), factor, dot)
            elif fresh:
                simd.store(reals, out + i, part)
            else:
                part = part if i == done else simd.without_first(part, done - i)
                simd.store(reals, out + i, multiply_add(part, factor, load(reals, out + i, zero)))
            done += width
        if line[1] == 0:
            reals[out] = simd.sum_of(dot) + (0.0 if fresh else reals[out])
        rows, out, a, b = rows - 1, out + kept[1], a + kept[2], b + kept[3]


@inlined
def _swapped(wheel: Wheel) -> Wheel:
    return wheel[0], wheel[1], wheel[3], wheel[2]


@inlined
def suits_vectors(line: Wheel) -> bool:
    return line[0] >= NARROW and line[1] <= 1 and max(line[2], line[3]) == 1


@kernel
def by_vectors(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, fresh: bool) -> None:
    """Sums of products. A fresh result has a scale of 1, and need not have been cleared."""
    line = wheel_at(ints, depth - 1)
    summed, depth = take_innermost(ints, depth - 1, True)
    kept, depth = take_innermost(ints, depth, False)
    swap, more = line[2] == 0, True
    if swap:
        line, summed, kept = _swapped(line), _swapped(summed), _swapped(kept)
    while more:
        first, done = fresh and is_first_visit(ints, depth), 0
        while done < summed[0]:
            some = min(summed[0] - done, LINES_AT_ONCE), 0, summed[2], summed[3]
            left, right = (b if swap else a) + done * summed[2], (a if swap else b) + done * summed[3]
            if line[0] >= BROAD and (line[0] % BROAD == 0 or line[0] >= 4 * BROAD):
                _block(reals, out, left, right, kept, some, line, scale, first, simd.zeros(BROAD))
            elif line[0] >= MIDDLING:
                _block(reals, out, left, right, kept, some, line, scale, first, simd.zeros(MIDDLING))
            else:
                _block(reals, out, left, right, kept, some, line, scale, first, simd.zeros(NARROW))
            first, done = False, done + LINES_AT_ONCE
        more, out, a, b = turn(ints, depth, out, a, b, 0)


@inlined
def by_table(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, arithmetic: int) -> None:
    """List the offsets of the short innermost axes once, so that they make one long loop."""
    inner, cells = depth, 1
    table = OFFSET_TABLE
    ints[table] = ints[table + 1] = ints[table + 2] = 0
    while inner > 0 and cells * wheel_at(ints, inner - 1)[0] <= TABLE_CELLS:
        inner -= 1
        count, do, da, db = wheel_at(ints, inner)
        for at in range(table + 3 * cells, table + 3 * cells * count, 3):
            before = at - 3 * cells
            ints[at], ints[at + 1], ints[at + 2] = ints[before] + do, ints[before + 1] + da, ints[before + 2] + db
        cells *= count
    more = True
    while more:
        for at in range(table, table + 3 * cells, 3):
            product = scale * times(reals[a + ints[at + 1]], reals[b + ints[at + 2]], arithmetic)
            cell = out + ints[at]
            reals[cell] = merge(reals[cell], product, arithmetic)
        more, out, a, b = turn(ints, inner, out, a, b, 0)
