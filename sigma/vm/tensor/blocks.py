"""Large contractions, whose loops are in the strided iterator. `db` is the stride of `b`."""

from __future__ import annotations

from sigma.vm.header import OFFSET_TABLE, TABLE_CELLS
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.numba_support.simd import Vector, load, multiply_add, spread
from sigma.vm.records import Record, record
from sigma.vm.tensor.log_domain import merge, times
from sigma.vm.tensor.strided import ONCE, Loop, advance, is_first_visit, loop_at, take_innermost

# The widths of vectors. A line is taken in the widest that it fills.
NARROW, MIDDLING, BROAD = 4, 8, 32
# Lines that are summed in registers. More would be more streams than the processor fetches ahead.
LINES_AT_ONCE = 8


@record
class Offsets(Record):
    OUT: int
    A: int
    B: int


@inlined
def _sum_of_lines(reals: Reals, a: int, b: int, db: int, summed: Loop, zero: Vector) -> Vector:
    """A vector's width of each line of a, times the same of b or one cell of it."""
    result, lines = zero, summed.turns
    while lines > 0:
        other = load(reals, b, zero) if db != 0 else spread(reals[b], zero)
        result = multiply_add(load(reals, a, zero), other, result)
        lines, a, b = lines - 1, a + summed.a, b + summed.b
    return result


@inlined
def block(
    reals: Reals, out: int, a: int, b: int, kept: Loop, summed: Loop, line: Loop, scale: float, fresh: bool,
    zero: Vector,
) -> None:  # fmt: skip
    """Three axes. A line's last vector overlaps the one before, so that none reads past its end."""
    width, factor, rows = simd.width_of(zero), spread(scale, zero), kept.turns
    while rows > 0:
        done, dot = 0, zero
        while done < line.turns:
            i = min(done, line.turns - width)
            part = _sum_of_lines(reals, a + i, b + i * line.b, line.b, summed, zero)
            if line.out == 0:
                dot = multiply_add(part if i == done else simd.without_first(part, done - i), factor, dot)
            elif fresh:
                simd.store(reals, out + i, part)
            else:
                part = part if i == done else simd.without_first(part, done - i)
                simd.store(reals, out + i, multiply_add(part, factor, load(reals, out + i, zero)))
            done += width
        if line.out == 0:
            reals[out] = simd.sum_of(dot) + (0.0 if fresh else reals[out])
        rows, out, a, b = rows - 1, out + kept.out, a + kept.a, b + kept.b


@inlined
def _swapped(loop: Loop) -> Loop:
    return Loop(loop.turns, loop.out, loop.b, loop.a)


@inlined
def suits_vectors(line: Loop) -> bool:
    return line.turns >= NARROW and line.out <= 1 and max(line.a, line.b) == 1


@inlined
def add_rows(reals: Reals, out: int, a: int, b: int, summed: Loop, line: Loop, scale: float, fresh: bool) -> None:
    """A vector times a matrix with short rows, for which to set up a nest of loops would take the longer."""
    if line.a == 0:
        a, b, summed = b, a, _swapped(summed)
    if line.turns >= MIDDLING:
        block(reals, out, a, b, ONCE, summed, Loop(line.turns, 1, 1, 0), scale, fresh, simd.zeros(MIDDLING))
    else:
        block(reals, out, a, b, ONCE, summed, Loop(line.turns, 1, 1, 0), scale, fresh, simd.zeros(NARROW))


@kernel
def by_vectors(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, fresh: bool) -> None:
    """Sums of products. A fresh result has a scale of 1, and need not have been cleared."""
    line = loop_at(ints, depth - 1)
    summed, depth = take_innermost(ints, depth - 1, True)
    kept, depth = take_innermost(ints, depth, False)
    swap, more = line.a == 0, True
    if swap:
        line, summed, kept = _swapped(line), _swapped(summed), _swapped(kept)
    while more:
        first, done = fresh and is_first_visit(ints, depth), 0
        while done < summed.turns:
            some = Loop(min(summed.turns - done, LINES_AT_ONCE), 0, summed.a, summed.b)
            left, right = (b if swap else a) + done * summed.a, (a if swap else b) + done * summed.b
            if line.turns >= BROAD and (line.turns % BROAD == 0 or line.turns >= 4 * BROAD):
                block(reals, out, left, right, kept, some, line, scale, first, simd.zeros(BROAD))
            elif line.turns >= MIDDLING:
                block(reals, out, left, right, kept, some, line, scale, first, simd.zeros(MIDDLING))
            else:
                block(reals, out, left, right, kept, some, line, scale, first, simd.zeros(NARROW))
            first, done = False, done + LINES_AT_ONCE
        more, out, a, b = advance(ints, depth, out, a, b, 0)


@inlined
def by_table(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, arithmetic: int) -> None:
    """List the offsets of the short innermost axes once, so that they make one long loop."""
    inner, cells = depth, 1
    table = OFFSET_TABLE
    ints[table + Offsets.OUT] = ints[table + Offsets.A] = ints[table + Offsets.B] = 0
    while inner > 0 and cells * loop_at(ints, inner - 1).turns <= TABLE_CELLS:
        inner -= 1
        loop, size = loop_at(ints, inner), Offsets.SIZE * cells
        for at in range(table + size, table + size * loop.turns, Offsets.SIZE):
            ints[at + Offsets.OUT] = ints[at - size + Offsets.OUT] + loop.out
            ints[at + Offsets.A] = ints[at - size + Offsets.A] + loop.a
            ints[at + Offsets.B] = ints[at - size + Offsets.B] + loop.b
        cells *= loop.turns
    more = True
    while more:
        for at in range(table, table + Offsets.SIZE * cells, Offsets.SIZE):
            product = scale * times(reals[a + ints[at + Offsets.A]], reals[b + ints[at + Offsets.B]], arithmetic)
            cell = out + ints[at + Offsets.OUT]
            reals[cell] = merge(reals[cell], product, arithmetic)
        more, out, a, b = advance(ints, inner, out, a, b, 0)
