"""Choosing the instructions for a contraction that vectorisation has found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from math import inf

from msgspec import Struct

from sigma.ir.linear import Linear
from sigma.ir.loops import Instruction, Operand
from sigma.vm import instructions as op
from sigma.vm.header import ONE
from sigma.vm.operation import Handler
from sigma.vm.tensor.contraction import FEW

# Up to this many short lines are quicker one at a time than as a block.
MOST_UNROLLED = 3


class Axis(Struct, eq=False):
    """A loop over the range at `span`. If that is known to start at 0, its `capacity` is its furthest end.

    The counter runs from `start`, if that range is the part of the loop's own that some `tests` of its counter pass.
    """

    loop: Instruction
    span: int
    capacity: int | None
    is_constant: bool
    start: Linear = Linear()
    tests: frozenset[tuple[Operand, ...]] = frozenset()

    @property
    def counter(self) -> int:
        return self.loop.number("counter")

    def line(self, address: Linear) -> tuple[Linear, int]:
        """Where an array starts along this axis, and its stride."""
        rest, stride = address.split(self.counter)
        return rest + self.start * stride, stride


def add_products(
    axes: Sequence[Axis], out: Linear, a: Linear, b: Linear, scale: int
) -> Iterator[tuple[Handler, Sequence[Operand]]]:
    """out += scale * a * b, over some axes, whose counters the addresses are written in."""
    strides = {axis: [address.stride(axis.counter) for address in (out, a, b)] for axis in axes}
    starts = [reduce(lambda rest, axis: axis.line(rest)[0], axes, address) for address in (out, a, b)]
    axes = sorted(axes, key=lambda axis: max(strides[axis]), reverse=True)
    *across, along = sorted(axes, key=_length)
    are_short = all(axis.capacity is not None and axis.capacity <= FEW for axis in axes)
    if scale == ONE and are_short and len(across) <= 1 and all(_length(axis) <= MOST_UNROLLED for axis in across):
        for line in range(int(_length(across[0])) if across else 1):
            shifted = (start + line * step for start, step in zip(starts, strides[[*across, along][0]], strict=True))
            yield op.add_along, (*shifted, *strides[along], along.span)
    else:
        yield op.contract, (*starts, scale, len(axes), *(word for axis in axes for word in (axis.span, *strides[axis])))


def _length(axis: Axis) -> float:
    return axis.capacity or 0 if axis.is_constant else inf
