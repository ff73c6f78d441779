"""Clearing, trimming and scaling the live cells of one table, whose axes are as for the result of a contraction."""

from __future__ import annotations

from sigma.vm.header import SECOND_ODOMETER, TOTAL
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN, accumulate, inverse, merge, narrowed, times
from sigma.vm.tensor.strided import AXIS, STILL, Wheel, turn, wind

# A message is scaled to a peak of 1 on its way to the total, which takes the scale; on its way back; as floats, for
# what reads it; or to a sum of 1, as floats.
COUNTED, UNCOUNTED, NARROWED, NORMALISED = range(4)


@inlined
def live_span(code: Ints, ints: Ints, axes: int) -> tuple[int, int]:
    """The offset and length of the cells from the first live one to the last."""
    first, span, axis = 0, 1, axes + 1
    while axis < axes + 1 + AXIS * code[axes]:
        first += ints[code[axis]] * code[axis + 1]
        span, axis = span + (ints[code[axis] + 1] - ints[code[axis]] - 1) * code[axis + 1], axis + AXIS
    return first, max(span, 0)


@inlined
def _wind_live(code: Ints, ints: Ints, axes: int, out: int) -> tuple[int, int, Wheel]:
    """Put all but the innermost line on the second odometer. Gives the first cell, the odometer's end and the line."""
    depth, line = SECOND_ODOMETER, STILL
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        count, stride = ints[code[axis] + 1] - ints[code[axis]], code[axis + 1]
        out += ints[code[axis]] * stride
        if stride != 0 and count != 1:
            if line[1] == stride * count:
                count *= line[0]
            elif line[0] != 1:
                wind(ints, depth, line)
                depth += 1
            line = (count, stride, 0, 0)
    return out, depth, line


@kernel
def clear_live(code: Ints, ints: Ints, reals: Reals, axes: int, out: int) -> None:
    (out, depth, line), more = _wind_live(code, ints, axes, out), True
    while more:
        for i in range(line[0]):
            reals[out + i * line[1]] = 0.0
        more, out, _, _ = turn(ints, depth, out, 0, 0, SECOND_ODOMETER)


@kernel
def _is_ruled_out(code: Ints, ints: Ints, reals: Reals, axes: int, cells: int, live: int, index: int) -> bool:
    """Whether all the live cells are 0 once a range is set to one index, as it is left."""
    ints[live], ints[live + 1] = index, index + 1
    (cells, depth, line), more = _wind_live(code, ints, axes, cells), True
    while more:
        for i in range(line[0]):
            if reals[cells + i * line[1]] != 0.0:
                return False
        more, cells, _, _ = turn(ints, depth, cells, 0, 0, SECOND_ODOMETER)
    return True


@kernel
def trim(code: Ints, ints: Ints, reals: Reals, axes: int, cells: int) -> None:
    """Draw in the ends of each live range past values that a factor rules out. One is left, even if impossible."""
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        live = code[axis]
        low, high = ints[live], ints[live + 1]
        while high - low > 1 and _is_ruled_out(code, ints, reals, axes, cells, live, low):
            low += 1
        while high - low > 1 and _is_ruled_out(code, ints, reals, axes, cells, live, high - 1):
            high -= 1
        ints[live], ints[live + 1] = low, high


@inlined
def _rescale(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, how: int, arithmetic: int) -> None:
    out, depth, line = _wind_live(code, ints, axes, out)
    size, more, end = 0.0, True, line[0] * line[1] if line[1] != 0 else 1
    measuring, stride = arithmetic & ~MAXIMISING if how == NORMALISED else arithmetic | MAXIMISING, max(line[1], 1)
    while more:
        i = 0
        while i < end:
            size, i = merge(size, reals[out + i], measuring), i + stride
        more, out, _, _ = turn(ints, depth, out, 0, 0, SECOND_ODOMETER)
    scale, more = inverse(size, arithmetic), size != 0.0
    if how == COUNTED and more:
        accumulate(reals, TOTAL, size)
    while more:
        i = 0
        while i < end:
            scaled = times(reals[out + i], scale, arithmetic)
            reals[out + i], i = narrowed(scaled, arithmetic) if how >= NARROWED else scaled, i + stride
        more, out, _, _ = turn(ints, depth, out, 0, 0, SECOND_ODOMETER)


@kernel
def rescale(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, how: int, arithmetic: int) -> None:
    if arithmetic == PLAIN:  # as a constant, so that the loops call nothing
        _rescale(code, ints, reals, axes, out, how, PLAIN)
    else:
        _rescale(code, ints, reals, axes, out, how, arithmetic)
