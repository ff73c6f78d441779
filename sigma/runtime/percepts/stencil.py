"""The input buffer of many cycles whose records all have the same layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sigma.runtime.machine import END, record
from sigma.vm import input_buffer
from sigma.vm.native.loading import loaded
from sigma.vm.spans import pick_records

LONG_SLICE = 128

_NOTHING = record(input_buffer.NOTHING)
_RECORD = np.dtype(f"V{len(END)}")


class Stencil:
    """Each cycle's records are picked from one stock, and are then given that cycle's numbers."""

    def __init__(self) -> None:
        self._parts = bytearray()
        self._firsts: list[int] = []  # for each record of a cycle, where its choices start in the stock
        self._codes: dict[int, NDArray[np.int64]] = {}  # by the record that they choose
        self._numbers: list[tuple[slice, slice, NDArray[np.float64], NDArray[np.void] | None]] = []
        self._records = np.empty((0, 0), _RECORD)

    @property
    def width(self) -> int:
        return len(self._firsts)

    @property
    def fewest_cycles(self) -> int:
        """Each template costs a call for each slice, so many of them want long slices, whatever the cache holds."""
        return min(len(self._numbers), LONG_SLICE)

    def add_constant(self, records: bytes) -> None:
        self._firsts += range(len(self._parts) // len(END), (len(self._parts) + len(records)) // len(END))
        self._parts += records

    def add_choices(self, choices: Sequence[bytes], codes: NDArray[np.int64], missing: bytes = b"") -> None:
        """Each cycle gets the records that its code chooses, or those of `missing` for -1."""
        choices = [missing, *choices]
        for at in range(0, max(map(len, choices)), len(END)):
            self._codes[self.width] = np.ascontiguousarray(codes, np.int64)
            self._firsts.append(len(self._parts) // len(END) + 1)
            self._parts += b"".join([records[at : at + len(END)] or _NOTHING for records in choices])

    def add_template(self, template: bytes, slots: slice, numbers: NDArray[np.float64], missing: bytes) -> None:
        """Each cycle gets the template with its numbers in the slots. A NaN gets its record of `missing`, or none."""
        start, numbers = self.width, numbers.reshape(len(numbers), -1)
        self.add_constant(template)
        for_nan = np.frombuffer(missing or _NOTHING, _RECORD) if np.isnan(numbers).any() else None
        self._numbers.append((slice(start, self.width), slots, numbers, for_nan))

    @cached_property
    def _choices(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """The stock, and for each record of a cycle its first choice there and the address of its codes, or 0."""
        addresses = np.zeros(self.width, np.int64)
        addresses[list(self._codes)] = [codes.ctypes.data for codes in self._codes.values()]
        return np.frombuffer(self._parts, np.int64), np.array(self._firsts, np.int64), addresses

    def records(self, start: int, stop: int) -> memoryview:
        """Each slice takes the place of the last, since fresh memory costs more than filling it."""
        if is_new := len(self._records) < stop - start:
            self._records = np.empty((stop - start, self.width), _RECORD)
        records = self._records[: stop - start]
        if is_new or self._codes or any(for_nan is not None for *_, for_nan in self._numbers):
            loaded(pick_records)(*self._choices, self.width, start, stop, records.view(np.int64).ravel())
        for place, slots, numbers, for_nan in self._numbers:
            records[:, place].view(np.float64)[:, slots] = numbers[start:stop]
            if for_nan is not None:
                np.copyto(records[:, place], for_nan, where=np.isnan(numbers[start:stop]))
        return records.view(np.uint8).ravel().data
