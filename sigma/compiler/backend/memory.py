"""Laying out an agent's memory, and what it holds at the start."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import MutableMapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.errors import LimitError
from sigma.vm import header
from sigma.vm.header import ONE, ZERO
from sigma.vm.records import Record

# Cells of 8 bytes. Memory that is never written to costs nothing, so most models use far less than they lay out.
MAX_MEMORY = 2**31
# An array of this many cells starts on a cache line, where vector loads are quickest.
LEAST_ALIGNED, CACHE_LINE = 32, 8


class Memory:
    """`capacities` has the furthest end of each range that is known to start at 0, by its address."""

    def __init__(self) -> None:
        self.size = header.SIZE
        self.heap = 0  # cells that a first cycle is known to want there
        self.allocations: list[int] = []
        self.purposes: dict[int, str] = {}
        self.capacities: MutableMapping[int, int] = {}
        self.narrowed: MutableMapping[int, int] = {}  # the same for each that tests have cut short
        self.relations: MutableMapping[int, Sequence[int]] = {}  # the capacities of each whose keys fit in a word
        self.constants: MutableMapping[object, int] = {0.0: ZERO, 1.0: ONE}
        self._scratch: tuple[int, ...] = ()
        self._ints: dict[int, int] = {}
        self._reals: dict[int, float] = {ONE: 1.0}
        self._arrays: list[tuple[int, NDArray[Any]]] = []

    def cells(self, count: int = 1, purpose: str = "") -> int:
        start = self.size if count < LEAST_ALIGNED else self.size + -self.size % CACHE_LINE
        self.size = start + count
        self.allocations.append(start)
        if purpose:
            self.purposes[start] = purpose
        if self.size > MAX_MEMORY:
            purpose = purpose or "the model"
            raise LimitError(f"{purpose} is too large to hold: it needs {count:,} cells, and all have {MAX_MEMORY:,}")
        return start

    def integers(self, *values: int) -> int:
        start = self.cells(len(values))
        self._ints.update(enumerate(values, start))
        return start

    def preset(self, start: int, *values: int | float) -> None:
        for address, value in enumerate(values, start):
            (self._reals if isinstance(value, float) else self._ints)[address] = value  # type: ignore[assignment]

    def fields(self, start: int, kind: type[Record], **values: int) -> int:
        """Give some fields of the record at an address their first values. Gives that address."""
        self._ints.update({start + getattr(kind, name): int(value) for name, value in values.items()})
        return start

    def array(self, values: NDArray[Any], purpose: str = "") -> int:
        start = self.cells(values.size, purpose)
        self._arrays.append((start, values))
        return start

    def constant(self, value: float) -> int:
        if value not in self.constants:
            self.constants[value] = self.cells()
            self.preset(self.constants[value], float(value))
        return self.constants[value]

    def span(self, low: int, high: int) -> int:
        """A range that never changes."""
        if (low, high) not in self.constants:
            self.constants[low, high] = self.integers(low, high)
            if low == 0 < high:
                self.capacities[self.constants[low, high]] = high
        return self.constants[low, high]

    def scratch(self, number: int, count: int) -> int:
        """One of a series of arrays that all routines share."""
        if number == len(self._scratch):
            self._scratch += (self.cells(count),)
        return self._scratch[number]

    def is_constant_span(self, span: int) -> bool:
        return self.constants.get((0, self.capacities.get(span))) == span

    def allocation_of(self, address: int) -> int:
        """The first of the cells that were laid out together with one."""
        return address if address < header.SIZE else self.allocations[bisect_right(self.allocations, address) - 1]

    def initial_memory(self) -> list[tuple[Any, NDArray[np.int64]]]:
        """Where memory does not start as 0, as (index, bits) pairs."""
        ints = np.array(list(self._ints), np.int64), np.array(list(self._ints.values()), np.int64)
        reals = np.array(list(self._reals), np.int64), np.array(list(self._reals.values()), np.float64).view(np.int64)
        blocks = [(slice(start, start + values.size), values.ravel().view(np.int64)) for start, values in self._arrays]
        return [*blocks, ints, reals]
