"""The one contraction, by sum or by max: out += scale * a * b over some axes.

An axis is four cells of code: the address of its live range, and its strides in the result and the two operands.
A percept narrows a live range, and a flat operand has stride 0, so neither costs any arithmetic.
Throughout, `do`, `da` and `db` are the strides of `out`, `a` and `b`.
"""

from __future__ import annotations

from sigma.kernels.header import OFFSET_TABLE, SECOND_ODOMETER, TABLE_CELLS
from sigma.kernels.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.kernels.memory import fill, larger
from sigma.kernels.odometer import turn, wheel_at, wind

AXIS = 4

# What is done with the result's old cells: added to; cleared; or cleared from the first live one to the last.
ADD, FRESH, FRESH_SPAN = range(3)

# Up to this many products are done in plain loops.
FEW = 32
# A line shorter than this gains nothing from vectorising. Many such are walked by a table of offsets.
SHORT, WORTH_A_TABLE = 8, 512


@vectorised
def _dots(
    reals: Reals, lines: int, out: int, do: int, a: int, da: int, b: int, db: int, count: int, scale: float
) -> None:
    for _ in range(lines):
        result = 0.0
        for i in range(count):
            result += reals[a + i] * reals[b + i]
        reals[out] += scale * result
        out, a, b = out + do, a + da, b + db


@vectorised
def _products(
    reals: Reals, lines: int, out: int, do: int, a: int, da: int, b: int, db: int, count: int, scale: float
) -> None:
    for _ in range(lines):
        for i in range(count):
            reals[out + i] += scale * reals[a + i] * reals[b + i]
        out, a, b = out + do, a + da, b + db


@vectorised
def _multiples(
    reals: Reals, lines: int, out: int, do: int, a: int, da: int, b: int, db: int, count: int, scale: float
) -> None:
    """Each line of a times one cell of b. Into one line they go by eights, which saves loading and storing it."""
    while do == 0 and lines >= 8:
        b0, b1, b2, b3 = reals[b], reals[b + db], reals[b + 2 * db], reals[b + 3 * db]
        b4, b5, b6, b7 = reals[b + 4 * db], reals[b + 5 * db], reals[b + 6 * db], reals[b + 7 * db]
        for i in range(a, a + count):
            first = b0 * reals[i] + b1 * reals[i + da] + b2 * reals[i + 2 * da] + b3 * reals[i + 3 * da]
            second = b4 * reals[i + 4 * da] + b5 * reals[i + 5 * da] + b6 * reals[i + 6 * da] + b7 * reals[i + 7 * da]
            reals[out + i - a] += scale * (first + second)
        lines, a, b = lines - 8, a + 8 * da, b + 8 * db
    for _ in range(lines):
        factor = scale * reals[b]
        for i in range(count):
            reals[out + i] += factor * reals[a + i]
        out, a, b = out + do, a + da, b + db


@inlined
def _merge(old: float, product: float, maximise: bool) -> float:
    return larger(old, product) if maximise else old + product


@inlined
def _plane(
    reals: Reals, out: int, a: int, b: int, outer: tuple[int, int, int, int], inner: tuple[int, int, int, int],
    scale: float, adding: bool, maximise: bool,
) -> float:  # fmt: skip
    """Two axes in plain loops, with any that is summed innermost. Returns the greatest cell written."""
    if outer[1] == 0 and inner[1] != 0:
        outer, inner = inner, outer
    lines, peak, result = outer[0], 0.0, 0.0
    while lines > 0:
        count, here, left, right = inner[0], out, a, b
        if inner[1] == 0:
            while count > 0:
                result = _merge(result, reals[left] * reals[right], maximise)
                count, left, right = count - 1, left + inner[2], right + inner[3]
            if outer[1] != 0 or lines == 1:
                reals[here] = _merge(reals[here], scale * result, maximise) if adding else result
                peak, result = larger(peak, result), 0.0
        else:
            while count > 0:
                result = reals[left] * reals[right]
                reals[here] = _merge(reals[here], scale * result, maximise) if adding else result
                count, here, left, right = count - 1, here + inner[1], left + inner[2], right + inner[3]
                peak = larger(peak, result)
        lines, out, a, b = lines - 1, out + outer[1], a + outer[2], b + outer[3]
    return peak


@kernel
def _by_table(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, maximise: bool) -> None:
    """List the offsets of the innermost axes once, so that they make one long loop."""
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
            product = scale * reals[a + ints[at + 1]] * reals[b + ints[at + 2]]
            cell = out + ints[at]
            reals[cell] = _merge(reals[cell], product, maximise)
        more, out, a, b = turn(ints, inner, out, a, b, 0)


@kernel
def _many(ints: Ints, reals: Reals, depth: int, out: int, a: int, b: int, scale: float, maximise: bool) -> None:
    """All the axes are on the odometer."""
    inner, outer = wheel_at(ints, depth - 1), wheel_at(ints, depth - 2)
    count, do, da, db = inner
    cells = 1
    for wheel in range(depth):
        cells *= wheel_at(ints, wheel)[0]
    if count < SHORT and count * outer[0] <= TABLE_CELLS and cells >= WORTH_A_TABLE:
        _by_table(ints, reals, depth, out, a, b, scale, maximise)
        return
    long, more = count >= SHORT and not maximise, True
    while more:
        if long and (do, da, db) == (0, 1, 1):
            _dots(reals, outer[0], out, outer[1], a, outer[2], b, outer[3], count, scale)
        elif long and (do, da, db) == (1, 1, 1):
            _products(reals, outer[0], out, outer[1], a, outer[2], b, outer[3], count, scale)
        elif long and (do, da, db) == (1, 1, 0):
            _multiples(reals, outer[0], out, outer[1], a, outer[2], b, outer[3], count, scale)
        elif long and (do, da, db) == (1, 0, 1):
            _multiples(reals, outer[0], out, outer[1], b, outer[3], a, outer[2], count, scale)
        elif maximise:
            _plane(reals, out, a, b, outer, inner, scale, True, True)
        else:
            _plane(reals, out, a, b, outer, inner, scale, True, False)
        more, out, a, b = turn(ints, depth - 2, out, a, b, 0)


@inlined
def live_span(code: Ints, ints: Ints, axes: int) -> tuple[int, int]:
    """The offset and length of the cells of a result from its first live one to its last."""
    first, span = 0, 1
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        first += ints[code[axis]] * code[axis + 1]
        span += (ints[code[axis] + 1] - ints[code[axis]] - 1) * code[axis + 1]
    return first, max(span, 0)


@kernel
def peak_of(ints: Ints, reals: Reals, start: int, count: int) -> float:
    peak = 0  # floats that are not negative order as their bits do, and integer maxima vectorise
    for i in range(start, start + count):
        peak = max(peak, ints[i])
    ints[OFFSET_TABLE] = peak
    return reals[OFFSET_TABLE]


@kernel
def scale_live(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, scale: float) -> float:
    """Multiply a result's live cells by a scale, or clear them with 0, and return their peak."""
    depth = SECOND_ODOMETER
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        count, stride = ints[code[axis] + 1] - ints[code[axis]], code[axis + 1]
        out += ints[code[axis]] * stride
        if stride != 0 and count != 1:
            if depth > SECOND_ODOMETER and wheel_at(ints, depth - 1)[1] == stride * count:
                depth, count = depth - 1, count * wheel_at(ints, depth - 1)[0]
            wind(ints, depth, count, stride, 0, 0)
            depth += 1
    count, stride, _, _ = wheel_at(ints, depth - 1 if depth > SECOND_ODOMETER else -1)
    peak, more = 0.0, True
    while more:
        if stride == 1 and scale == 0.0:
            fill(reals, out, count, 0.0)
        elif stride == 1 and scale == 1.0 and count >= SHORT:
            peak = larger(peak, peak_of(ints, reals, out, count))
        else:
            for i in range(count):
                reals[out + i * stride] = reals[out + i * stride] * scale if scale != 0.0 else 0.0
                peak = larger(peak, reals[out + i * stride])
        more, out, _, _ = turn(ints, depth - 1, out, 0, 0, SECOND_ODOMETER)
    return peak


@inlined
def contract(
    code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int, scale: float, how: int, maximise: bool
) -> float:
    """`axes` is the address of their count, then of each, outermost first. Returns the peak of a fresh result."""
    origin, span, written, depth = out, 1, 1, 0
    inner = outer = (1, 0, 0, 0)
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        low, do, da, db = ints[code[axis]], code[axis + 1], code[axis + 2], code[axis + 3]
        count = ints[code[axis] + 1] - low
        out, a, b = out + low * do, a + low * da, b + low * db
        if count == 1:
            continue
        if count <= 0:
            return scale_live(code, ints, reals, axes, origin, 0.0) if how != ADD and do == 0 else 0.0
        span, written = span + (count - 1) * do, written * (count if do != 0 else 1)
        if inner[1] == do * count and inner[2] == da * count and inner[3] == db * count:
            count *= inner[0]
        else:
            if outer[0] > 1:
                wind(ints, depth, outer[0], outer[1], outer[2], outer[3])
                depth += 1
            outer = inner
        inner = (count, do, da, db)
    cells, contiguous = outer[0] * inner[0], max(inner[1], inner[2], inner[3]) == 1
    few = depth == 0 and cells <= (FEW if contiguous else WORTH_A_TABLE)
    whole_span = how == FRESH_SPAN or 4 * written > span
    if how != ADD and whole_span and (written < span or not few):
        fill(reals, out, span, 0.0)
    if few:
        return _plane(reals, out, a, b, outer, inner, scale, how == ADD, maximise)
    wind(ints, depth, outer[0], outer[1], outer[2], outer[3])
    wind(ints, depth + 1, inner[0], inner[1], inner[2], inner[3])
    if how != ADD and not whole_span:
        scale_live(code, ints, reals, axes, origin, 0.0)
    _many(ints, reals, depth + 2, out, a, b, scale, maximise)
    if how == ADD:
        return 0.0
    return peak_of(ints, reals, out, span) if whole_span else scale_live(code, ints, reals, axes, origin, 1.0)
