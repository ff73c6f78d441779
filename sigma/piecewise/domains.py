"""The types that an argument or variable ranges over, and the regions of them."""

from __future__ import annotations

import math
from functools import cache, cached_property
from typing import TypeGuard

from msgspec import Struct

from sigma.text import loosely

Label = str | int | float

# The label of the symbol that stands for all that a growing type has not met.
UNMET = "..."
# How far a type with no bounds reaches, where it holds no Gaussian.
FARTHEST = 1e30


class Symbols(Struct, frozen=True, dict=True):
    """Named values. A growing type has one more, last, for all that are not yet met."""

    name: str
    symbols: tuple[str, ...]
    growing: bool = False

    @property
    def size(self) -> int:
        return len(self.symbols) + self.growing

    @cached_property
    def indices(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    @cached_property
    def loose_indices(self) -> dict[str, int | None]:
        """Indices by `loosely(symbol)`, with None where several symbols look alike."""
        found: dict[str, int | None] = {}
        for index, spelling in enumerate(map(loosely, self.symbols)):
            found[spelling] = None if spelling in found else index
        return found


class Integers(Struct, frozen=True):
    """The integers from `low` to `high`, both included. For an open-ended type, `high` is as far as it may reach."""

    name: str
    low: int
    high: int
    open_ended: bool = False

    def first(self, count: int) -> Integers:
        """An open-ended type as it is in one cycle. What lies past its end reads as 0."""
        return Integers(self.name, self.low, self.low + count - 1, open_ended=True)

    @property
    def size(self) -> int:
        return self.high - self.low + 1


class Reals(Struct, frozen=True):
    """The interval [low, high). Both ends are infinite in a type that is declared as `real`."""

    name: str
    low: float
    high: float


Domain = Symbols | Integers | Reals

BOOLEAN = Symbols("boolean", ("false", "true"))
STATE = Integers("state", 0, 0)


def grows(domain: Domain | None) -> TypeGuard[Symbols]:
    return isinstance(domain, Symbols) and domain.growing


def is_open_ended(domain: Domain | None) -> TypeGuard[Integers]:
    return isinstance(domain, Integers) and domain.open_ended


def is_unbounded(domain: Domain | None) -> TypeGuard[Reals]:
    return isinstance(domain, Reals) and math.isinf(domain.high)


def bounded(domain: Domain) -> Domain:
    """A type as grids hold it. They follow the mass, so bounds that nothing reaches can stand for none."""
    return _widest(domain.name) if is_unbounded(domain) else domain


@cache
def _widest(name: str) -> Reals:
    """One object for each name, since types are told apart by identity."""
    return Reals(name, -FARTHEST, FARTHEST)


def varies(domain: Domain | None) -> bool:
    """Whether a type's size is known only at run time."""
    return grows(domain) or is_open_ended(domain)


class Region(Struct, frozen=True):
    """Part of a type: single labels and spans. With neither it is the whole type.

    A span of integers includes both ends; a span of reals is [low, high), and a real label is an exact point.
    """

    labels: tuple[Label, ...] = ()
    spans: tuple[tuple[float, float], ...] = ()

    @property
    def everything(self) -> bool:
        return not self.labels and not self.spans

    @property
    def is_single(self) -> bool:
        return len(self.labels) == 1 and not self.spans


EVERYTHING = Region()


def runs_to_end(domain: Integers, region: Region) -> bool:
    """Whether a region is `*`, or has a part such as `3..*`."""
    return region.everything or any(high >= domain.high for _, high in region.spans)
