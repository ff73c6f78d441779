"""Integers that are worked out at run time as a sum of registers: indices, addresses and keys."""

from __future__ import annotations

from collections.abc import Iterable
from typing import final

from msgspec import Struct

# The end of a range that has none.
ENDLESS = 2**62

# Registers, each with its coefficient.
Terms = tuple[tuple[int, int], ...]


@final
class Linear(Struct, frozen=True):
    """`offset`, plus each register's content times its coefficient."""

    offset: int = 0
    terms: Terms = ()

    def stride(self, register: int) -> int:
        """A register's coefficient."""
        return dict(self.terms).get(register, 0)

    def split(self, register: int) -> tuple[Linear, int]:
        """The form without a register, and that register's coefficient."""
        return Linear(self.offset, tuple(term for term in self.terms if term[0] != register)), self.stride(register)

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.offset + other, self.terms)
        if not (self.terms and other.terms):
            return Linear(self.offset + other.offset, self.terms or other.terms)
        terms = dict(self.terms)
        for register, coefficient in other.terms:
            terms[register] = terms.get(register, 0) + coefficient
        return Linear(self.offset + other.offset, tuple([term for term in terms.items() if term[1]]))

    __radd__ = __add__

    def __mul__(self, factor: int) -> Linear:
        if factor == 1:
            return self
        if not (self.terms and factor):
            return Linear(self.offset * factor)
        return Linear(self.offset * factor, tuple([(register, scale * factor) for register, scale in self.terms]))

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1


def form_of(value: Linear | int) -> Linear:
    return Linear(value) if isinstance(value, int) else value


def held_in(register: int) -> Linear:
    return Linear(0, ((register, 1),))


def dot(indices: Iterable[Linear], strides: Iterable[int]) -> Linear:
    return sum((index * stride for index, stride in zip(indices, strides, strict=True)), Linear())


def strides_of(sizes: Iterable[int]) -> list[int]:
    """Row-major strides."""
    strides, stride = [], 1
    for size in reversed(list(sizes)):
        strides.append(stride)
        stride *= size
    return strides[::-1]
