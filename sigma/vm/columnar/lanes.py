"""Tests and arithmetic on columns. Every lane is written, even if it is not active. `map_along` does `calculate`."""

from __future__ import annotations

from typing import Annotated, TypeAlias

import numpy as np

from sigma.vm import operators, prng
from sigma.vm.addressing import (
    CELL,
    HIGH,
    ITEMS,
    LENGTH,
    LOW,
    Address,
    Cell,
    Flag,
    Index,
    Merging,
    Number,
    Operator,
    Out,
    list_of,
)
from sigma.vm.header import NOT_FINITE
from sigma.vm.numba_support.dispatch import keep_branch
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import MAX, SUM, fail, finite
from sigma.vm.tensor import stencils

Columns: TypeAlias = Annotated[int, list_of(CELL)]


@operation
@kernel
def spread(ints: Ints, out: Out, span: Cell, value: Index) -> None:
    """An integer, or the bits of a real, in every lane."""
    for i in range(ints[span + HIGH]):
        ints[out + i] = value


@operation
@kernel
def gather(ints: Ints, out: Out, span: Cell, active: Cell, start: Address, offsets: Cell) -> None:
    for i in range(ints[span + HIGH]):
        ints[out + i] = ints[(start + ints[offsets + i]) & -ints[active + i]]  # or what is at ZERO


@operation
@kernel
def unpack(ints: Ints, out: Out, span: Cell, keys: Cell, bit: Number, mask: Number) -> None:
    for i in range(ints[span + HIGH]):
        ints[out + i] = (ints[keys + i] >> bit) & mask


@operation
@kernel
def add_multiple(ints: Ints, out: Out, span: Cell, a: Cell, b: Cell, times: Number) -> None:
    for i in range(ints[span + HIGH]):
        ints[out + i] = ints[a + i] + times * ints[b + i]


@operation
@kernel
def to_real(ints: Ints, reals: Reals, out: Out, span: Cell, a: Cell) -> None:
    for i in range(ints[span + HIGH]):
        reals[out + i] = ints[a + i]


@operation
@kernel
def draw(code: Ints, ints: Ints, reals: Reals, out: Out, span: Cell, site: Number, normal: Flag, keys: Columns) -> None:
    count = ints[span + HIGH]
    spread(ints, out, span, prng.begin_draw(ints, site))
    for item in range(code[keys + LENGTH]):
        key = code[keys + ITEMS + item]
        for i in range(count):
            ints[out + i] = prng.mix(ints[out + i], ints[key + i])
    for i in range(count if normal else 0):
        reals[out + i] = prng.normal(ints[out + i])
    for i in range(0 if normal else count):
        reals[out + i] = prng.uniform(ints[out + i])


@fallible
@kernel
def require_finite(ints: Ints, reals: Reals, span: Cell, active: Cell, a: Cell) -> None:
    failures = 0
    for i in range(ints[span + HIGH]):
        failures |= ints[active + i] & int(not finite(reals[a + i]))
    if failures != 0:
        fail(ints, NOT_FINITE, 0)


@operation
@kernel
def compare(
    ints: Ints, reals: Reals, left: Out, span: Cell, active: Cell, operator: Operator, a: Cell, b: Cell
) -> bool:
    """`left` gets the lanes that are still active."""
    found = 0
    for i in range(ints[span + HIGH]):
        ints[left + i] = passed = ints[active + i] & int(operators.compare(operator, reals[a + i], reals[b + i]))
        found |= passed
    return found != 0


@operation
@kernel
def inside(ints: Ints, left: Out, span: Cell, active: Cell, index: Cell, bounds: Address, passing: Flag) -> bool:
    found, low, high = 0, ints[bounds + LOW], ints[bounds + HIGH]
    for i in range(ints[span + HIGH]):
        ints[left + i] = passed = ints[active + i] & int((low <= ints[index + i] < high) == passing)
        found |= passed
    return found != 0


@operation
@kernel
def whole(ints: Ints, reals: Reals, left: Out, out: Out, span: Cell, active: Cell, x: Cell) -> bool:
    found = 0
    for i in range(ints[span + HIGH]):
        is_whole, ints[out + i] = operators.as_whole(reals[x + i])
        ints[left + i] = passed = ints[active + i] & int(is_whole)
        found |= passed
    return found != 0


@inlined
def sum_or_max(old: float, value: float, mode: int) -> float:
    """Columns are merged in only these two modes, which take no jump."""
    return old + value if mode == SUM else np.maximum(old, value)


@inlined
def merged_run(
    ints: Ints, reals: Reals, lane: int, count: int, active: int, places: int, values: int, mode: int
) -> tuple[int, float]:
    """Merge the values of the lanes from an active one on that have its place, so as to store once. Gives their end."""
    place, value, end = ints[places + lane], reals[values + lane], lane + 1
    while end < count and ints[places + end] == place and ints[active + lane] != 0:
        if ints[active + end] != 0 and (mode == SUM or not reals[values + end] <= value):
            keep_branch()  # a maximum seldom changes
            value = sum_or_max(value, reals[values + end], mode)
        end += 1
    return end, value


@operation
@kernel
def merge(
    ints: Ints, reals: Reals, start: Address, span: Cell, active: Cell, offsets: Cell, values: Cell, mode: Merging
) -> None:
    lane, count = 0, ints[span + HIGH]
    while lane < count:
        end, value = merged_run(ints, reals, lane, count, active, offsets, values, mode)
        if ints[active + lane] != 0:
            reals[start + ints[offsets + lane]] = sum_or_max(reals[start + ints[offsets + lane]], value, mode)
        lane = end


@operation
@kernel
def keep_greatest(
    ints: Ints, reals: Reals, start: Address, span: Cell, active: Cell, offsets: Cell, values: Cell, size: Number
) -> None:
    lane, count = 0, ints[span + HIGH]
    while lane < count:
        end, value = merged_run(ints, reals, lane, count, active, offsets, values, MAX)
        if ints[active + lane] != 0:
            stencils.keep_greatest(reals, start + ints[offsets + lane], size, value)
        lane = end
