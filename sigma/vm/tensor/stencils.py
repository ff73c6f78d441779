"""Operations on the lines of signals, for shifted reads, indices as numbers, noise, extremes, and storing."""

from __future__ import annotations

from typing import Annotated, TypeAlias

import numpy as np

from sigma.vm import prng
from sigma.vm.addressing import (
    HIGH,
    INDEX,
    ITEMS,
    LENGTH,
    LOW,
    NUMBER,
    RANGE,
    Address,
    Cell,
    Flag,
    Index,
    Number,
    Out,
    Real,
    form,
    list_of,
)
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import copy, fill, log_for_undo

# A part of a range is itself a range from 0, followed by where it starts in the whole.
START, PART = RANGE, RANGE + 1
# Each is a first value and a step.
Runs: TypeAlias = Annotated[int, list_of(INDEX, NUMBER)]


@operation
def narrow(ints: Ints, part: Out, span: Cell, start: Index, shift: Index, bounds: Address) -> None:
    """`inside`, for all the indices from `start` on at once: those that lie within the bounds once shifted."""
    low, high = max(start, ints[bounds + LOW] - shift), min(start + ints[span + HIGH], ints[bounds + HIGH] - shift)
    ints[part + HIGH], ints[part + START] = max(high - low, 0), low


@operation
@kernel
def fetch_clamped(
    ints: Ints, reals: Reals, out: Out, line: Address, stride: Number, first: Index, bounds: Address, span: Cell
) -> None:
    """`clamp` and `fetch`, along a range from 0."""
    count, low, high = ints[span + HIGH], ints[bounds + LOW], ints[bounds + HIGH]
    if count == 0 or low >= high:
        return
    before, after = min(max(low - first, 0), count), min(max(high - first, 0), count)
    fill(reals, out, before, reals[line + low * stride])
    if stride == 1:
        copy(ints, out + before, line + first + before, after - before)
    else:
        for i in range(before, after):
            reals[out + i] = reals[line + (first + i) * stride]
    fill(reals, out + after, count - after, reals[line + (high - 1) * stride])


@operation
def count_along(ints: Ints, reals: Reals, out: Out, first: Index, span: Cell) -> None:
    for i in range(ints[span + HIGH]):
        reals[out + i] = first + i


@operation
@kernel
def draw_along(
    code: Ints, ints: Ints, reals: Reals, out: Out, site: Number, normal: Flag, span: Cell, keys: Runs
) -> None:
    count, state = ints[span + HIGH], prng.begin_draw(ints, site)
    for i in range(count):
        ints[out + i] = state
    for key in range(keys + ITEMS, keys + ITEMS + 2 * code[keys + LENGTH], 2):
        first, step = form(code, ints, reals, key), code[key + 1]
        for i in range(count):
            ints[out + i] = prng.mix(ints[out + i], first + i * step)
    for i in range(count if normal else 0):
        reals[out + i] = prng.normal(ints[out + i])
    for i in range(0 if normal else count):
        reals[out + i] = prng.uniform(ints[out + i])


@inlined
def _greater(old: float, is_seen: bool, value: float) -> float:
    """An undefined value wins wherever it comes, so that it is always reported."""
    return value if (not is_seen) | (value > old) | np.isnan(value) else old


@operation
def keep_greatest(reals: Reals, address: Address, size: Number, value: Real) -> None:
    """An array of `size` cells is followed by a flag for each, which says whether it has had a value."""
    reals[address], reals[address + size] = _greater(reals[address], reals[address + size] != 0.0, value), 1.0


@operation
@kernel
def keep_greatest_along(
    ints: Ints, reals: Reals, out: Address, size: Number, a: Address, do: Number, da: Number, span: Cell
) -> None:
    count = ints[span + HIGH]
    if do == da == 1:
        for i in range(count):
            keep_greatest(reals, out + i, size, reals[a + i])
    elif do != 0:
        for i in range(count):
            keep_greatest(reals, out + i * do, size, reals[a + i * da])
    elif count != 0:
        greatest = reals[a]
        for i in range(1, count):
            greatest = _greater(greatest, True, reals[a + i * da])
        keep_greatest(reals, out, size, greatest)


@fallible
@kernel
def store_matched(ints: Ints, reals: Reals, signal: Cell, sums: Cell, matched: Cell, size: Number) -> None:
    """Replace the cells of a closed signal that have matched, a run at a time."""
    start = 0
    while start < size:
        end = start
        while end < size and reals[matched + end] != 0.0:
            end += 1
        if end > start and log_for_undo(ints, signal + start, end - start):
            copy(ints, signal + start, sums + start, end - start)
        start = end + 1
