"""Multiplying many messages of one shape, and sending each the product of all the others.

A product has a list of its inputs in the code. Cells are taken two at a time, which halves the reading of that list.
"""

from __future__ import annotations

from sigma.vm.addressing import ITEMS, LENGTH
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.tensor.blocks import MIDDLING
from sigma.vm.tensor.log_domain import LOG_DOMAIN, MAXIMISING, inverse, merge, narrowed, times


@record
class Input(Record):
    CELLS: int
    STRIDE: int
    BACK: int  # where the message back to it goes


@inlined
def _are_contiguous(code: Ints, inputs: int, end: int) -> bool:
    at = inputs + ITEMS
    while at < end and code[at + Input.STRIDE] == 1:
        at += Input.SIZE
    return at == end


@inlined
def multiply(code: Ints, reals: Reals, inputs: int, first: int, span: int, out: int, arithmetic: int) -> None:
    i, end = first, inputs + ITEMS + Input.SIZE * code[inputs + LENGTH]
    while arithmetic & LOG_DOMAIN == 0 and i + MIDDLING <= first + span and _are_contiguous(code, inputs, end):
        part = simd.spread(1.0, simd.zeros(MIDDLING))
        for at in range(inputs + ITEMS, end, Input.SIZE):
            part = simd.product(part, simd.load(reals, code[at + Input.CELLS] + i, part))
        simd.store(reals, out + i, part)
        i += MIDDLING
    while i < first + span:
        j, at, left, right = min(i + 1, first + span - 1), inputs + ITEMS, 1.0, 1.0
        while at < end:
            left = times(left, reals[code[at + Input.CELLS] + i * code[at + Input.STRIDE]], arithmetic)
            right = times(right, reals[code[at + Input.CELLS] + j * code[at + Input.STRIDE]], arithmetic)
            at += Input.SIZE
        reals[out + i], reals[out + j] = left, right
        i += 2


@inlined
def leave_each_out(code: Ints, reals: Reals, inputs: int, first: int, span: int, back: int, arithmetic: int) -> None:
    """What came back to the product, times the inputs before and after. Nothing is divided, so zeros stay exact."""
    i, end = first, inputs + ITEMS + Input.SIZE * code[inputs + LENGTH]
    while i < first + span:
        j, at = min(i + 1, first + span - 1), inputs + ITEMS
        left, right = reals[back + i], reals[back + j]
        while at < end:
            own, stride, out = code[at + Input.CELLS], code[at + Input.STRIDE], code[at + Input.BACK]
            reals[out + i], reals[out + j] = left, right
            left = times(left, reals[own + i * stride], arithmetic)
            right = times(right, reals[own + j * stride], arithmetic)
            at += Input.SIZE
        at, left, right = end - Input.SIZE, 1.0, 1.0
        while at > inputs + ITEMS:
            left = times(left, reals[code[at + Input.CELLS] + i * code[at + Input.STRIDE]], arithmetic)
            right = times(right, reals[code[at + Input.CELLS] + j * code[at + Input.STRIDE]], arithmetic)
            at -= Input.SIZE
            out = code[at + Input.BACK]
            reals[out + i], reals[out + j] = (
                times(left, reals[out + i], arithmetic),
                times(right, reals[out + j], arithmetic),
            )
        i += 2


@kernel
def narrow_product(reals: Reals, out: int, a: int, b: int, count: int, arithmetic: int) -> None:
    """The products of log-domain cells, as floats whose greatest is 1."""
    peak = 0.0
    for i in range(count):
        reals[out + i] = times(reals[a + i], reals[b + i], arithmetic)
        peak = merge(peak, reals[out + i], arithmetic | MAXIMISING)
    scale = inverse(peak, arithmetic)
    for i in range(count):
        reals[out + i] = narrowed(times(reals[out + i], scale, arithmetic), arithmetic)
