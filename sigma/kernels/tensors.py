"""The arithmetic of messages: contracting two tensors, and multiplying many of one shape.

An axis is four cells of code: the address of its live range, and its strides in the result and the two operands.
A percept narrows a live range, and a flat operand has stride 0, so neither costs any arithmetic.
"""

from __future__ import annotations

import math

from sigma.kernels.header import LOG_TOTAL, ODOMETER
from sigma.kernels.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.kernels.memory import fill

AXIS = 4

# Below this many cells a vectorised loop costs more than it saves.
SHORT = 8
# A message is rescaled when its peak leaves this range; the product of a few then cannot overflow.
LOW_PEAK, HIGH_PEAK = 2.0**-32, 2.0**32
# A running product hands its exponent over when it leaves this range.
LOW_PRODUCT, HIGH_PRODUCT = 1e-60, 1e60
# However unlikely a value is beside the likeliest, it stays possible.
LEAST_EXPONENT = -760
LOG_2 = math.log(2.0)


@vectorised
def _dot(reals: Reals, count: int, a: int, b: int) -> float:
    result = 0.0
    for i in range(count):
        result += reals[a + i] * reals[b + i]
    return result


@vectorised
def _long_line(reals: Reals, count: int, out: int, a: int, b: int, db: int, scale: float) -> None:
    if db == 0:
        scale *= reals[b]
        for i in range(count):
            reals[out + i] += scale * reals[a + i]
    else:
        for i in range(count):
            reals[out + i] += scale * reals[a + i] * reals[b + i]


@vectorised
def _four_lines(reals: Reals, count: int, out: int, a: int, da: int, b: int, db: int, scale: float) -> None:
    """Four rows of a matrix into one vector, which is then loaded and stored a quarter as often."""
    b0, b1, b2, b3 = scale * reals[b], scale * reals[b + db], scale * reals[b + 2 * db], scale * reals[b + 3 * db]
    a1, a2, a3 = a + da, a + 2 * da, a + 3 * da
    for i in range(count):
        reals[out + i] += b0 * reals[a + i] + b1 * reals[a1 + i] + b2 * reals[a2 + i] + b3 * reals[a3 + i]


@inlined
def _line(reals: Reals, count: int, out: int, do: int, a: int, da: int, b: int, db: int, scale: float) -> None:
    if do == 0:
        if count >= SHORT and da == 1 and db == 1:
            reals[out] += scale * _dot(reals, count, a, b)
            return
        result = 0.0
        while count > 0:
            result += reals[a] * reals[b]
            count, a, b = count - 1, a + da, b + db
        reals[out] += scale * result
    elif count >= SHORT and do == 1 and da == 1 and db <= 1:
        _long_line(reals, count, out, a, b, db, scale)
    else:
        while count > 0:
            reals[out] += scale * reals[a] * reals[b]
            count, out, a, b = count - 1, out + do, a + da, b + db


@kernel
def _max_line(reals: Reals, count: int, out: int, do: int, a: int, da: int, b: int, db: int) -> None:
    for i in range(count):
        reals[out + i * do] = max(reals[out + i * do], reals[a + i * da] * reals[b + i * db])


@inlined
def wind(ints: Ints, depth: int, count: int, do: int, da: int, db: int) -> None:
    """Add a wheel to the odometer."""
    wheel = ODOMETER + 5 * depth
    ints[wheel], ints[wheel + 1], ints[wheel + 2], ints[wheel + 3], ints[wheel + 4] = 0, count, do, da, db


@inlined
def turn(ints: Ints, depth: int, out: int, a: int, b: int) -> tuple[bool, int, int, int]:
    """Advance the odometer: whether there is another position, and its three addresses."""
    wheel = ODOMETER + 5 * (depth - 1)
    while wheel >= ODOMETER:
        position = ints[wheel]
        if position + 1 < ints[wheel + 1]:
            ints[wheel] = position + 1
            return True, out + ints[wheel + 2], a + ints[wheel + 3], b + ints[wheel + 4]
        ints[wheel] = 0
        out, a, b = out - position * ints[wheel + 2], a - position * ints[wheel + 3], b - position * ints[wheel + 4]
        wheel -= 5
    return False, out, a, b


@inlined
def contract(
    code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int, scale: float, fresh: bool, maximise: bool
) -> tuple[int, int]:
    """Add scale * a * b into `out` over the live ranges, or take the maximum. Returns the span of `out` written.

    `axes` is the address of their count, followed by the axes from outermost to innermost.
    """
    span, depth = 1, 0
    n1, o1, a1, b1 = 1, 0, 0, 0  # the innermost axis so far
    n2, o2, a2, b2 = 1, 0, 0, 0  # and the one around it
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        low, do, da, db = ints[code[axis]], code[axis + 1], code[axis + 2], code[axis + 3]
        count = ints[code[axis] + 1] - low
        out, a, b, span = out + low * do, a + low * da, b + low * db, span + (count - 1) * do
        if count <= 0:
            return out, 0
        if count == 1:
            continue
        if o1 == do * count and a1 == da * count and b1 == db * count:
            count *= n1
        else:
            if n2 > 1:
                wind(ints, depth, n2, o2, a2, b2)
                depth += 1
            n2, o2, a2, b2 = n1, o1, a1, b1
        n1, o1, a1, b1 = count, do, da, db
    if a1 != 1 and b1 == 1:
        a, a1, a2, b, b1, b2 = b, b1, b2, a, a1, a2
        for wheel in range(ODOMETER, ODOMETER + 5 * depth, 5):
            ints[wheel + 3], ints[wheel + 4] = ints[wheel + 4], ints[wheel + 3]
    start = out
    if fresh:
        fill(reals, start, span, 0.0)
    by_fours = n1 >= SHORT and o1 == 1 and a1 == 1 and b1 == 0 and o2 == 0 and not maximise
    more = True
    while more:
        row = 0
        while by_fours and row + 4 <= n2:
            _four_lines(reals, n1, out, a + row * a2, a2, b + row * b2, b2, scale)
            row += 4
        while row < n2:
            if maximise:
                _max_line(reals, n1, out + row * o2, o1, a + row * a2, a1, b + row * b2, b1)
            else:
                _line(reals, n1, out + row * o2, o1, a + row * a2, a1, b + row * b2, b1, scale)
            row += 1
        more, out, a, b = turn(ints, depth, out, a, b)
    return start, span


@inlined
def live_span(code: Ints, ints: Ints, axes: int) -> tuple[int, int]:
    """The offset and length of the cells of a result from its first live one to its last."""
    first, span = 0, 1
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        first += ints[code[axis]] * code[axis + 1]
        span += (ints[code[axis] + 1] - ints[code[axis]] - 1) * code[axis + 1]
    return first, max(span, 0)


@kernel
def _rescale_now(ints: Ints, reals: Reals, start: int, span: int) -> int:
    peak = 0
    for i in range(span):
        peak = max(peak, ints[start + i])
    if peak == 0:
        return 0
    exponent = (peak >> 52) - 1023
    scale = math.ldexp(1.0, -min(exponent, 1022))
    for i in range(span):
        reals[start + i] *= scale
    return min(exponent, 1022)


@inlined
def rescale(ints: Ints, reals: Reals, start: int, span: int, counted: bool) -> None:
    """Keep a message's peak near 1, by a power of two, which loses nothing. A counted scale joins the total."""
    if span < SHORT:
        peak, i = 0.0, 0
        while i < span:
            peak, i = max(peak, reals[start + i]), i + 1
    else:
        bits = 0  # floats that are not negative order as their bits do, and integer maxima vectorise
        for i in range(span):
            bits = max(bits, ints[start + i])
        ints[ODOMETER] = bits
        peak = reals[ODOMETER]
    if peak < LOW_PEAK or peak > HIGH_PEAK:
        exponent = _rescale_now(ints, reals, start, span)
        if counted:
            reals[LOG_TOTAL] += exponent * LOG_2


@kernel
def _narrow(ints: Ints, reals: Reals, start: int, span: int, exponents: int) -> int:
    """Fold an exponent per cell into the cells, but for the largest, which is returned."""
    top = -(2**62)
    for i in range(span):
        if reals[start + i] > 0.0:
            top = max(top, math.frexp(reals[start + i])[1] + ints[exponents + i])
    for i in range(span):
        if reals[start + i] > 0.0:
            mantissa, exponent = math.frexp(reals[start + i])
            reals[start + i] = math.ldexp(mantissa, int(max(exponent + ints[exponents + i] - top, LEAST_EXPONENT)))
    return 0 if top == -(2**62) else top


@inlined
def multiply(code: Ints, ints: Ints, reals: Reals, inputs: int, first: int, span: int, out: int, work: int) -> None:
    """The product of many tensors, with an exponent per cell. `inputs` is their count, then (address, step) pairs.

    `work` keeps what `leave_one_out` needs: whether any exponent was used, and each cell's product of its
    non-zero inputs, exponent and number of zeros.
    """
    products, exponents, zeros = work + 1, work + 1 + span, work + 1 + 2 * span
    wide = False
    for i in range(span):
        product, exponent, missing = 1.0, 0, 0
        for pair in range(inputs + 1, inputs + 1 + 2 * code[inputs], 2):
            factor = reals[code[pair] + (first + i) * code[pair + 1]]
            if LOW_PRODUCT < product * factor < HIGH_PRODUCT:
                product *= factor
            elif factor == 0.0:
                missing += 1
            else:
                product, old = math.frexp(product)
                factor, new = math.frexp(factor)
                product, exponent, wide = product * factor, exponent + old + new, True
        reals[products + i], ints[exponents + i], ints[zeros + i] = product, exponent, missing
        reals[out + first + i] = product if missing == 0 else 0.0
    ints[work] = int(wide)
    if wide:
        reals[LOG_TOTAL] += _narrow(ints, reals, out + first, span, exponents) * LOG_2
    rescale(ints, reals, out + first, span, True)


@inlined
def leave_one_out(
    ints: Ints, reals: Reals, first: int, span: int, out: int, back: int, own: int, step: int, work: int
) -> None:
    """The message to one input of a product: what came back to the product, times all the other inputs."""
    products, exponents, zeros = work + 1, work + 1 + span, work + 1 + 2 * span
    i = 0
    while i < span:
        factor = reals[own + (first + i) * step]
        others = 0.0
        if ints[zeros + i] == int(factor == 0.0):
            others = reals[products + i] if factor == 0.0 else reals[products + i] / factor
        reals[out + first + i] = others * reals[back + first + i]
        i += 1
    if ints[work] != 0:
        _narrow(ints, reals, out + first, span, exponents)
    rescale(ints, reals, out + first, span, False)
