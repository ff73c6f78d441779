"""Clearing, trimming and scaling the live cells of one table, whose axes are as for the result of a contraction."""

from __future__ import annotations

from sigma.vm.addressing import HIGH, LOW
from sigma.vm.header import SECOND_NEST, TOTAL
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.tensor.log_domain import (
    LOG_DOMAIN,
    MAXIMISING,
    PLAIN,
    accumulate,
    inverse,
    logarithm,
    merge,
    narrowed,
    times,
)
from sigma.vm.tensor.strided import ONCE, Axis, Loop, advance, axes_in, loop_over, set_loop

# A message is scaled to a peak of 1 on its way to the total, which takes the scale; on its way back; as floats, for
# what reads it; or to a sum of 1, as floats.
COUNTED, UNCOUNTED, NARROWED, NORMALISED = range(4)


@inlined
def live_span(code: Ints, ints: Ints, axes: int) -> tuple[int, int]:
    """The offset and length of the cells from the first live one to the last."""
    first, span = 0, 1
    for axis in axes_in(code, axes):
        low, loop = loop_over(code, ints, axis)
        first, span = first + low * loop.out, span + (loop.turns - 1) * loop.out
    return first, max(span, 0)


@inlined
def _nest_live(code: Ints, ints: Ints, axes: int, out: int) -> tuple[int, int, Loop]:
    """Put all but the innermost line in the second nest. Gives the first cell, the nest's end and the line."""
    depth, line = SECOND_NEST, ONCE
    for axis in axes_in(code, axes):
        low, (count, stride, _, _) = loop_over(code, ints, axis)
        out += low * stride
        if stride != 0 and count != 1:
            if line.out == stride * count:
                count *= line.turns
            elif line.turns != 1:
                set_loop(ints, depth, line)
                depth += 1
            line = Loop(count, stride, 0, 0)
    return out, depth, line


@kernel
def clear_live(code: Ints, ints: Ints, reals: Reals, axes: int, out: int) -> None:
    (out, depth, line), more = _nest_live(code, ints, axes, out), True
    while more:
        for i in range(line.turns):
            reals[out + i * line.out] = 0.0
        more, out, _, _ = advance(ints, depth, out, 0, 0, SECOND_NEST)


@kernel
def _is_ruled_out(code: Ints, ints: Ints, reals: Reals, axes: int, cells: int, live: int, index: int) -> bool:
    """Whether all the live cells are 0 once a range is set to one index, as it is left."""
    ints[live + LOW], ints[live + HIGH] = index, index + 1
    (cells, depth, line), more = _nest_live(code, ints, axes, cells), True
    while more:
        for i in range(line.turns):
            if reals[cells + i * line.out] != 0.0:
                return False
        more, cells, _, _ = advance(ints, depth, cells, 0, 0, SECOND_NEST)
    return True


@kernel
def trim(code: Ints, ints: Ints, reals: Reals, axes: int, cells: int) -> None:
    """Draw in the ends of each live range past values that a factor rules out. One is left, even if impossible."""
    for axis in axes_in(code, axes):
        live = code[axis + Axis.RANGE]
        low, high = ints[live + LOW], ints[live + HIGH]
        while high - low > 1 and _is_ruled_out(code, ints, reals, axes, cells, live, low):
            low += 1
        while high - low > 1 and _is_ruled_out(code, ints, reals, axes, cells, live, high - 1):
            high -= 1
        ints[live + LOW], ints[live + HIGH] = low, high


@inlined
def _rescale(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, how: int, arithmetic: int) -> bool:
    out, depth, line = _nest_live(code, ints, axes, out)
    size, more, end = 0.0, True, line.turns * line.out if line.out != 0 else 1
    measuring, stride = arithmetic & ~MAXIMISING if how == NORMALISED else arithmetic | MAXIMISING, max(line.out, 1)
    while more:
        i = 0
        while i < end:
            size, i = merge(size, reals[out + i], measuring), i + stride
        more, out, _, _ = advance(ints, depth, out, 0, 0, SECOND_NEST)
    scale, more = inverse(size, arithmetic), size != 0.0
    if how == COUNTED and more:
        accumulate(reals, TOTAL, size)
    while more:
        i = 0
        while i < end:
            scaled = times(reals[out + i], scale, arithmetic)
            reals[out + i], i = narrowed(scaled, arithmetic) if how >= NARROWED else scaled, i + stride
        more, out, _, _ = advance(ints, depth, out, 0, 0, SECOND_NEST)
    return size != 0.0


@kernel
def rescale(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, how: int, arithmetic: int) -> bool:
    """Whether any live cell is other than 0."""
    if arithmetic == PLAIN:  # as a constant, so that the loops call nothing
        return _rescale(code, ints, reals, axes, out, how, PLAIN)
    return _rescale(code, ints, reals, axes, out, how, arithmetic)


@inlined
def keep_logarithms(code: Ints, ints: Ints, reals: Reals, axes: int, message: int, flag: int, arithmetic: int) -> None:
    """Set a flag if a message is in the log domain, and if so write the logarithms of its cells after the flag."""
    ints[flag], out = arithmetic & LOG_DOMAIN, flag + 1
    if arithmetic & LOG_DOMAIN != 0:
        first, span = live_span(code, ints, axes)
        for cell in range(first, first + span):
            reals[out + cell] = logarithm(reals[message + cell])
