"""A strided iterator: walking up to three arrays together, over any number of axes.

Its nest of loops lies in the header, with the innermost last. The arrays are a result, `out`, and two operands.
"""

from __future__ import annotations

from typing import NamedTuple

from sigma.vm.addressing import HIGH, ITEMS, LENGTH, LOW
from sigma.vm.header import LOOPS
from sigma.vm.numba_support.jit import Ints, inlined
from sigma.vm.records import Record, record

# An axis this long goes outermost, so that narrowing it leaves a short span.
LONG_AXIS = 1024
# A message is rescaled once more factors than this have been multiplied into it. Few will leave the range of floats
# sooner, and those that do are worked out again in the log domain.
MOST_UNSCALED = 32


@record
class Axis(Record):
    """A list of axes is their count and then each one, outermost first."""

    RANGE: int  # the address of its live range
    OUT: int  # its stride in each array
    A: int
    B: int


@record
class Counter(Record):
    """One loop of the nest."""

    POSITION: int
    COUNT: int
    OUT: int
    A: int
    B: int


class Loop(NamedTuple):
    """A number of turns, and the stride in each array."""

    turns: int
    out: int
    a: int
    b: int


ONCE = Loop(1, 0, 0, 0)


@inlined
def axes_in(words: Ints, axes: int) -> range:
    return range(axes + ITEMS, axes + ITEMS + words[axes + LENGTH] * Axis.SIZE, Axis.SIZE)


@inlined
def loop_over(words: Ints, ints: Ints, axis: int) -> tuple[int, Loop]:
    """An axis's first live index, and the loop over them all."""
    low, high = ints[words[axis + Axis.RANGE] + LOW], ints[words[axis + Axis.RANGE] + HIGH]
    return low, Loop(high - low, words[axis + Axis.OUT], words[axis + Axis.A], words[axis + Axis.B])


@inlined
def set_loop(ints: Ints, depth: int, loop: Loop) -> None:
    at = LOOPS + Counter.SIZE * depth
    ints[at + Counter.POSITION] = 0
    ints[at + Counter.COUNT], ints[at + Counter.OUT], ints[at + Counter.A], ints[at + Counter.B] = loop


@inlined
def loop_at(ints: Ints, depth: int) -> Loop:
    """Outside the first loop there is one that runs just once."""
    at = LOOPS + Counter.SIZE * depth
    if depth < 0:
        return ONCE
    return Loop(ints[at + Counter.COUNT], ints[at + Counter.OUT], ints[at + Counter.A], ints[at + Counter.B])


@inlined
def take_innermost(ints: Ints, depth: int, summed: bool) -> tuple[Loop, int]:
    """Take out the innermost loop that is summed, or that is not, if there is one. Gives it and the new depth."""
    position = depth - 1
    while position >= 0 and (loop_at(ints, position).out == 0) != summed:
        position -= 1
    if position < 0:
        return ONCE, depth
    taken = loop_at(ints, position)
    while position < depth - 1:
        set_loop(ints, position, loop_at(ints, position + 1))
        position += 1
    return taken, depth - 1


@inlined
def is_first_visit(ints: Ints, depth: int) -> bool:
    """Whether every loop that is summed is in its first turn."""
    depth -= 1
    while depth >= 0 and (ints[LOOPS + Counter.SIZE * depth + Counter.POSITION] == 0 or loop_at(ints, depth).out != 0):
        depth -= 1
    return depth < 0


@inlined
def advance(ints: Ints, depth: int, out: int, a: int, b: int, first: int) -> tuple[bool, int, int, int]:
    """Advance the loops from `first` up to `depth`: whether there is another position, and its three addresses."""
    at = LOOPS + Counter.SIZE * (depth - 1)
    while at >= LOOPS + Counter.SIZE * first:
        position = ints[at + Counter.POSITION]
        if position + 1 < ints[at + Counter.COUNT]:
            ints[at + Counter.POSITION] = position + 1
            return True, out + ints[at + Counter.OUT], a + ints[at + Counter.A], b + ints[at + Counter.B]
        ints[at + Counter.POSITION] = 0
        out -= position * ints[at + Counter.OUT]
        a, b = a - position * ints[at + Counter.A], b - position * ints[at + Counter.B]
        at -= Counter.SIZE
    return False, out, a, b
