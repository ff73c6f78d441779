"""Multiplying many messages of one shape, and keeping messages within the range of floats."""

from __future__ import annotations

import math

from sigma.kernels.header import APPROXIMATE, LOG_TOTAL
from sigma.kernels.jit import Ints, Reals, inlined, kernel
from sigma.kernels.memory import larger

# A message is rescaled when its peak leaves this range; the product of a few then cannot overflow.
LOW_PEAK, HIGH_PEAK = 2.0**-32, 2.0**32
# A running product hands its exponent over when it leaves this range.
LOW_PRODUCT, HIGH_PRODUCT = 1e-60, 1e60
# However unlikely a value is beside the likeliest, it stays possible.
LEAST_EXPONENT = -760
# A product whose likeliest value has a factor this small may rest on a value that was so raised, or on an underflow.
DOUBTFUL = 2.0**-600
LOG_2 = math.log(2.0)


@inlined
def needs_rescaling(peak: float) -> bool:
    return peak > HIGH_PEAK or 0.0 < peak < LOW_PEAK


@kernel
def rescaling(reals: Reals, peak: float, counted: bool) -> float:
    """The power of two, which loses nothing, that brings a peak near 1. A counted scale joins the total."""
    exponent = max(math.frexp(peak)[1], -1000)
    if counted:
        reals[LOG_TOTAL] += exponent * LOG_2
    return math.ldexp(1.0, -exponent)


@kernel
def _rescale(reals: Reals, start: int, span: int, peak: float, counted: bool) -> None:
    scale = rescaling(reals, peak, counted)
    for i in range(start, start + span):
        reals[i] *= scale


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


@kernel
def _note_doubt(code: Ints, ints: Ints, reals: Reals, inputs: int, first: int, span: int, out: int) -> None:
    for i in range(first, first + span):
        for pair in range(inputs + 1, inputs + 1 + 2 * code[inputs], 2):
            if reals[out + i] > LOW_PEAK and reals[code[pair] + i * code[pair + 1]] < DOUBTFUL:
                ints[APPROXIMATE] = 1


@kernel
def _note_doubt_from_behind(ints: Ints, reals: Reals, back: int, span: int, exponents: int, zeros: int) -> None:
    likeliest = 0
    for i in range(span):
        likeliest = i if ints[exponents + i] > ints[exponents + likeliest] else likeliest
    if 0.0 < reals[back + likeliest] < DOUBTFUL and ints[zeros + likeliest] == 0:
        ints[APPROXIMATE] = 1


@inlined
def multiply(code: Ints, ints: Ints, reals: Reals, inputs: int, first: int, span: int, out: int, work: int) -> None:
    """The product of many tensors, with an exponent per cell. `inputs` is their count, then (address, step) pairs.

    `work` keeps what `leave_one_out` needs: whether any exponent was used, and each cell's product of its
    non-zero inputs, exponent and number of zeros.
    """
    products, exponents, zeros = work + 1, work + 1 + span, work + 1 + 2 * span
    wide, peak = False, 0.0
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
        peak = larger(peak, reals[out + first + i])
    ints[work] = int(wide)
    if wide:
        reals[LOG_TOTAL] += _narrow(ints, reals, out + first, span, exponents) * LOG_2
        _note_doubt(code, ints, reals, inputs, first, span, out)
    elif needs_rescaling(peak):
        _rescale(reals, out + first, span, peak, True)


@inlined
def leave_one_out(
    ints: Ints, reals: Reals, first: int, span: int, out: int, back: int, own: int, step: int, work: int
) -> None:
    """The message to one input of a product: what came back to the product, times all the other inputs."""
    products, exponents, zeros = work + 1, work + 1 + span, work + 1 + 2 * span
    i, peak = 0, 0.0
    while i < span:
        factor = reals[own + (first + i) * step]
        others = 0.0
        if ints[zeros + i] == int(factor == 0.0):
            others = reals[products + i] if factor == 0.0 else reals[products + i] / factor
        reals[out + first + i] = others * reals[back + first + i]
        i, peak = i + 1, larger(peak, reals[out + first + i])
    if ints[work] != 0:
        _note_doubt_from_behind(ints, reals, back + first, span, exponents, zeros)
        _narrow(ints, reals, out + first, span, exponents)
    elif needs_rescaling(peak):
        _rescale(reals, out + first, span, peak, False)
