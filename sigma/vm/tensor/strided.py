"""Walking up to three strided arrays together, over any number of axes.

A wheel is WHEEL cells of the header: its position, its count, and its stride in each array. The last is innermost.
"""

from __future__ import annotations

from typing import TypeAlias

from sigma.vm.header import ODOMETER
from sigma.vm.numba_support.jit import Ints, inlined

WHEEL = 5
# The cells of code for an axis: the address of its live range, and three strides.
AXIS = 4

# A count and three strides.
Wheel: TypeAlias = tuple[int, int, int, int]
STILL = (1, 0, 0, 0)


@inlined
def wind(ints: Ints, depth: int, wheel: Wheel) -> None:
    at = ODOMETER + WHEEL * depth
    ints[at] = 0
    ints[at + 1], ints[at + 2], ints[at + 3], ints[at + 4] = wheel


@inlined
def wheel_at(ints: Ints, depth: int) -> Wheel:
    """Outside the first wheel there is one that never turns."""
    at = ODOMETER + WHEEL * depth
    if depth < 0:
        return STILL
    return ints[at + 1], ints[at + 2], ints[at + 3], ints[at + 4]


@inlined
def take_innermost(ints: Ints, depth: int, summed: bool) -> tuple[Wheel, int]:
    """Take off the innermost wheel that is summed, or that is not, if there is one. Gives it and the new depth."""
    position = depth - 1
    while position >= 0 and (wheel_at(ints, position)[1] == 0) != summed:
        position -= 1
    if position < 0:
        return STILL, depth
    taken = wheel_at(ints, position)
    while position < depth - 1:
        wind(ints, position, wheel_at(ints, position + 1))
        position += 1
    return taken, depth - 1


@inlined
def is_first_visit(ints: Ints, depth: int) -> bool:
    """Whether no wheel that is summed has turned."""
    while depth > 0 and (ints[ODOMETER + WHEEL * (depth - 1)] == 0 or wheel_at(ints, depth - 1)[1] != 0):
        depth -= 1
    return depth == 0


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
