"""The tables of a network, and how their variables lie in memory."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct

from sigma.vm.header import ONE, READING, TEACHING
from sigma.vm.tensor.contraction import FEW
from sigma.vm.tensor.strided import LONG_AXIS

# A need that marks what the message to a duplicated variable depends on, and which is therefore iterated.
ITERATED = 1 << 20
ON_DEMAND = READING | TEACHING

Strides = dict[int, int]


class Origin(Protocol):
    """A row or a factor. `name` is its predicate or its conditional, and it prints as the one that it is."""

    @property
    def name(self) -> str: ...


class Tensor(Struct, eq=False):
    """`needs` has the modes in which the message back to it is wanted, and `back` is where that goes.

    Only a leaf has an address before it is encoded. Any other has the origin of a leaf that went into it.
    """

    address: int
    strides: Strides
    origin: Origin | None = None
    needs: int = 0
    back: Tensor | None = None
    is_factor: bool = False  # if so, the message back to it is scaled where it lies
    is_product: bool = False  # of many of one shape
    spanned: bool = False  # whether it is read from its first live cell to its last
    unscaled: int = 1  # the leaves multiplied into it since it was last rescaled

    @property
    def urgency(self) -> int:
        """How often the message back to it is wanted: never, on demand, in each solve, or in each iteration."""
        return bool(self.needs) + bool(self.needs & ~ON_DEMAND) + bool(self.needs & ITERATED)


UNIT = Tensor(ONE, {}, unscaled=0)


class Variables:
    """Each one's capacity and the address of its live range, and the order in which they are summed out."""

    def __init__(self, sizes: Sequence[int], spans: Sequence[int], order: Sequence[int]) -> None:
        self.sizes, self.spans, self.order = sizes, spans, order
        self._ranks = {variable: (sizes[variable] < LONG_AXIS, rank) for rank, variable in enumerate(order)}

    def size(self, scope: Collection[int]) -> int:
        size = 1
        for variable in scope:
            size *= self.sizes[variable]
        return size

    def layout(self, scope: Collection[int]) -> Strides:
        """The variable that is summed out last is innermost."""
        if len(scope) <= 1:
            return dict.fromkeys(scope, 1)
        strides, size = {}, 1
        for variable in sorted(scope, key=self._ranks.__getitem__, reverse=True):
            strides[variable] = size
            size *= self.sizes[variable]
        return strides

    def axes(self, first: Tensor, second: Tensor = UNIT, third: Tensor = UNIT) -> list[int]:
        """The list of Axis for up to three tensors, in the order that walks all, or else the largest, as they lie."""
        out, a, b = first.strides, second.strides, third.strides
        variables = list({**out, **a, **b})
        if len(variables) > 2 and all(len(own) <= 1 or own == self.layout(own) for own in (out, a, b)):
            variables.sort(key=self._ranks.__getitem__)
        elif len(variables) > 2 or (len(variables) == 2 and self.size(variables) > FEW):
            least, middle, most = sorted((out, a, b), key=self.size)
            variables.sort(key=lambda v: (most.get(v, math.inf), middle.get(v, 0), least.get(v, 0)), reverse=True)
        words = [len(variables)]
        for variable in variables:
            words += (self.spans[variable], out.get(variable, 0), a.get(variable, 0), b.get(variable, 0))
        return words
