"""The one contraction, by sum or by max: out += scale * a * b over some axes.

A percept narrows a live range, and a flat operand has stride 0, so neither costs any arithmetic.
Throughout, `do`, `da` and `db` are the strides of `out`, `a` and `b`.
"""

from __future__ import annotations

from sigma.vm.addressing import ITEMS
from sigma.vm.header import TABLE_CELLS
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fill
from sigma.vm.tensor.blocks import BROAD, MIDDLING, add_rows, block, by_table, by_vectors, suits_vectors
from sigma.vm.tensor.live import clear_live
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN, merge, times
from sigma.vm.tensor.strided import ONCE, Axis, Loop, advance, axes_in, loop_at, loop_over, set_loop

# What is done with the result's old cells: added to; cleared; or cleared from the first live one to the last.
ADD, FRESH, FRESH_SPAN = range(3)

# Up to this many products are done in plain loops.
FEW = 32
# A line shorter than this gains little from vectorising. Many such are walked by a table of offsets.
SHORT, WORTH_A_TABLE = 8, 512


@inlined
def plane(
    reals: Reals, out: int, a: int, b: int, outer: Loop, inner: Loop, scale: float, adding: bool, arithmetic: int
) -> None:
    """Two axes in plain loops, with any that is summed innermost."""
    if outer.out == 0 and inner.out != 0 and outer.turns > 1:
        outer, inner = inner, outer
    lines, result = outer.turns, 0.0
    while lines > 0:
        count, here, left, right = inner.turns, out, a, b
        if inner.out == 0:
            while count > 0:
                result = merge(result, times(reals[left], reals[right], arithmetic), arithmetic)
                count, left, right = count - 1, left + inner.a, right + inner.b
            if outer.out != 0 or lines == 1:
                reals[here] = merge(reals[here], scale * result, arithmetic) if adding else result
                result = 0.0
        else:
            while count > 0:
                result = times(reals[left], reals[right], arithmetic)
                reals[here] = merge(reals[here], scale * result, arithmetic) if adding else result
                count, here, left, right = count - 1, here + inner.out, left + inner.a, right + inner.b
        lines, out, a, b = lines - 1, out + outer.out, a + outer.a, b + outer.b


@inlined
def _add_cells(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, arithmetic: int) -> None:
    inner, outer = loop_at(ints, depth - 1), loop_at(ints, depth - 2)
    cells, more = 1, True
    for loop in range(depth):
        cells *= loop_at(ints, loop).turns
    if inner.turns < SHORT and inner.turns * outer.turns <= TABLE_CELLS and cells >= WORTH_A_TABLE:
        by_table(ints, reals, depth, out, a, b, scale, arithmetic)
        return
    while more:
        plane(reals, out, a, b, outer, inner, scale, True, arithmetic)
        more, out, a, b = advance(ints, depth - 2, out, a, b, 0)


@kernel
def _by_cells(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, arithmetic: int) -> None:
    if arithmetic == PLAIN:  # as a constant, so that the loops test nothing
        _add_cells(ints, reals, depth, out, a, b, scale, PLAIN)
    elif arithmetic == MAXIMISING:
        _add_cells(ints, reals, depth, out, a, b, scale, MAXIMISING)
    else:
        _add_cells(ints, reals, depth, out, a, b, scale, arithmetic)


@inlined
def contract(
    code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int, scale: float, how: int, arithmetic: int
) -> None:
    """`code` holds the list of axes, and may be the memory itself. Only what is added can have a scale."""
    origin, span, written, depth = out, 1, 1, 0
    inner = outer = ONCE
    for axis in axes_in(code, axes):
        low, (count, do, da, db) = loop_over(code, ints, axis)
        out, a, b = out + low * do, a + low * da, b + low * db
        if count == 1:
            continue
        if count <= 0:
            if how != ADD and do == 0:
                clear_live(code, ints, reals, axes, origin)
            return
        span, written = span + (count - 1) * do, written * (count if do != 0 else 1)
        if inner.out == do * count and inner.a == da * count and inner.b == db * count:
            count *= inner.turns
        else:
            if outer.turns > 1:
                set_loop(ints, depth, outer)
                depth += 1
            outer = inner
        inner = Loop(count, do, da, db)
    if how == FRESH_SPAN and written < span:
        fill(reals, out, span, 0.0)
    vectorising = arithmetic == PLAIN and suits_vectors(inner)
    if arithmetic == PLAIN and depth == 0 and outer.turns * inner.turns <= (FEW if vectorising else WORTH_A_TABLE):
        plane(reals, out, a, b, outer, inner, scale, how == ADD, PLAIN)
        return
    if vectorising and depth == outer.out == 0 and inner.out == 1 and inner.a + inner.b == 1 and inner.turns < BROAD:
        add_rows(reals, out, a, b, outer, inner, scale, how != ADD)
        return
    set_loop(ints, depth, outer)
    set_loop(ints, depth + 1, inner)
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
def line_axes(code: Ints, axes: int) -> tuple[int, int]:
    """Of two, the one that is kept and the one that is summed."""
    first, second = axes + ITEMS, axes + ITEMS + Axis.SIZE
    return (first, second) if code[first + Axis.OUT] != 0 else (second, first)


@inlined
def contract_line(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int) -> bool:
    """A fresh result with one axis kept and one summed, as most messages are. It does nothing unless that is small."""
    kept, summed = line_axes(code, axes)
    (low, outer), (first, inner) = loop_over(code, ints, kept), loop_over(code, ints, summed)
    lines, count = outer.turns, inner.turns
    if not 0 < lines * count <= FEW:
        return False
    out, a, b = out + low, a + low * outer.a + first * inner.a, b + low * outer.b + first * inner.b
    # With the commonest counts as constants, the compiler unrolls the loops.
    if count == lines == 2:
        plane(reals, out, a, b, Loop(2, 1, outer.a, outer.b), Loop(2, 0, inner.a, inner.b), 1.0, False, PLAIN)
    elif count == 1 and lines >= MIDDLING and outer.a == 0 and outer.b == 1:
        block(reals, out, b, a, ONCE, ONCE, Loop(lines, 1, 1, 0), 1.0, True, simd.zeros(MIDDLING))
    elif lines == 1 and count >= MIDDLING and inner.a == inner.b == 1:
        block(reals, out, a, b, ONCE, ONCE, Loop(count, 0, 1, 1), 1.0, True, simd.zeros(MIDDLING))
    elif count == 1:
        plane(reals, out, a, b, Loop(lines, 1, outer.a, outer.b), Loop(1, 0, inner.a, inner.b), 1.0, False, PLAIN)
    else:
        plane(reals, out, a, b, Loop(lines, 1, outer.a, outer.b), Loop(count, 0, inner.a, inner.b), 1.0, False, PLAIN)
    return True
