"""Walking up to three strided arrays together, over any number of axes.

A wheel is WHEEL cells of the header: its position, its count, and its stride in each array. The last is innermost.
"""

from __future__ import annotations

from sigma.kernels.header import ODOMETER
from sigma.kernels.jit import Ints, inlined

WHEEL = 5


@inlined
def wind(ints: Ints, depth: int, count: int, do: int, da: int, db: int) -> None:
    wheel = ODOMETER + WHEEL * depth
    ints[wheel], ints[wheel + 1], ints[wheel + 2], ints[wheel + 3], ints[wheel + 4] = 0, count, do, da, db


@inlined
def wheel_at(ints: Ints, depth: int) -> tuple[int, int, int, int]:
    """A wheel's count and strides. Outside the first there is one that never turns."""
    wheel = ODOMETER + WHEEL * depth
    if depth < 0:
        return 1, 0, 0, 0
    return ints[wheel + 1], ints[wheel + 2], ints[wheel + 3], ints[wheel + 4]


@inlined
def turn(ints: Ints, depth: int, out: int, a: int, b: int, first: int) -> tuple[bool, int, int, int]:
    """Advance the wheels from `first` up to `depth`: whether there is another position, and its three addresses."""
    wheel = ODOMETER + WHEEL * (depth - 1)
    while wheel >= ODOMETER + WHEEL * first:
        position = ints[wheel]
        if position + 1 < ints[wheel + 1]:
            ints[wheel] = position + 1
            return True, out + ints[wheel + 2], a + ints[wheel + 3], b + ints[wheel + 4]
        ints[wheel] = 0
        out, a, b = out - position * ints[wheel + 2], a - position * ints[wheel + 3], b - position * ints[wheel + 4]
        wheel -= WHEEL
    return False, out, a, b
