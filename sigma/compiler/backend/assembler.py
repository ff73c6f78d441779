"""Writing instructions and laying out memory."""

from __future__ import annotations

import hashlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.passes.lanes import Lane
from sigma.errors import LimitError
from sigma.ir.linear import Linear, held_in
from sigma.vm import header, instructions as op, operators
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import REPLACE, SUM

# Cells of 8 bytes. Memory that is never written to costs nothing, so most models use far less than they lay out.
MAX_MEMORY = 2**31
# An array of this many cells starts on a cache line, where vector loads are quickest.
LEAST_ALIGNED, CACHE_LINE = 32, 8

Operand = int | Linear


def site(*words: object) -> int:
    """A number for a place that draws at random, which depends only on what is written there."""
    return int.from_bytes(hashlib.blake2b(repr(words).encode(), digest_size=7).digest())


@dataclass
class _Frame:
    """A block, or a loop with the instruction that repeats it. `entries` lead into it, `failures` to its end."""

    first: int = 0
    again: tuple[Operand, ...] = ()
    entries: Sequence[int] = ()
    failures: list[int] = field(default_factory=list)


class Assembler:
    """Loops and tests stay open until the end of the `block` that they are in."""

    def __init__(self) -> None:
        self.code = array("q", [0] * header.PARTS)
        self.size = header.SIZE
        self.origins: list[tuple[int, str]] = []
        self._ints: dict[int, int] = {}
        self._reals: dict[int, float] = {ONE: 1.0}
        self._blocks: list[tuple[int, NDArray[Any]]] = []
        self._constants: dict[object, int] = {0.0: ZERO, 1.0: ONE}
        self._forms: dict[Linear, int] = {}
        self._frames: list[_Frame] = []
        self._exits: list[int] = []
        self._last: tuple[int, Operand, tuple[Operand, ...]] = 0, op.STOP, ()
        self.lane: Lane | None = None
        self.vectors: list[Linear] = []  # those of every lane, so that one can use what an earlier one worked out

    # Memory

    def cells(self, count: int = 1, purpose: str = "the model") -> int:
        start = self.size if count < LEAST_ALIGNED else self.size + -self.size % CACHE_LINE
        self.size = start + count
        if self.size > MAX_MEMORY:
            raise LimitError(f"{purpose} is too large to hold: it needs {count:,} cells, and all have {MAX_MEMORY:,}")
        return start

    def integers(self, *values: int) -> int:
        start = self.cells(len(values))
        self.preset(start, *values)
        return start

    def preset(self, start: int, *values: int | float) -> None:
        for address, value in enumerate(values, start):
            (self._reals if isinstance(value, float) else self._ints)[address] = value  # type: ignore[assignment]

    def array(self, values: NDArray[Any], purpose: str = "the model") -> int:
        start = self.cells(values.size, purpose)
        self._blocks.append((start, values))
        return start

    def constant(self, value: float) -> int:
        if value not in self._constants:
            self._constants[value] = self.cells()
            self.preset(self._constants[value], float(value))
        return self._constants[value]

    def span(self, low: int, high: int) -> int:
        """A range that never changes."""
        if (low, high) not in self._constants:
            self._constants[low, high] = self.integers(low, high)
        return self._constants[low, high]

    def initial_memory(self) -> list[tuple[Any, NDArray[np.int64]]]:
        """Where memory does not start as 0, as (index, bits) pairs."""
        ints = np.array(list(self._ints), np.int64), np.array(list(self._ints.values()), np.int64)
        reals = np.array(list(self._reals), np.int64), np.array(list(self._reals.values()), np.float64).view(np.int64)
        blocks = [(slice(start, start + values.size), values.ravel().view(np.int64)) for start, values in self._blocks]
        return [*blocks, ints, reals]

    # Code

    def table(self, words: Iterable[int]) -> int:
        start = len(self.code)
        self.code.extend(words)
        return start

    def record(self, size: int, fields: dict[int, int]) -> int:
        return self.table(fields.get(position, 0) for position in range(size))

    def attribute(self, origin: str) -> None:
        """Name the conditional, predicate or function that the next instructions belong to."""
        self.origins.append((len(self.code), origin))

    @property
    def origin(self) -> str:
        return self.origins[-1][1] if self.origins else ""

    @property
    def is_looping(self) -> bool:
        return any(frame.again for frame in self._frames)

    def _emit(self, operation: Operand, *operands: Operand) -> int:
        words = [self._form(operand) if isinstance(operand, Linear) else operand for operand in (operation, *operands)]
        here = self.table([words[0], 0, 0, *words[1:]])
        self._last = here, operation, operands
        for exit in self._exits:
            self.code[exit] = here
        return here

    def _form(self, linear: Linear) -> int:
        if not linear.terms and linear.offset >= 0:
            return linear.offset
        if linear not in self._forms:
            words = [linear.offset, len(linear.terms), *(word for term in linear.terms for word in term)]
            self._forms[linear] = self.table(words)
        return ~self._forms[linear]

    def do(self, operation: int, *operands: Operand) -> None:
        here = self._emit(operation, *operands)
        self._exits = [here + op.THEN, here + op.OTHERWISE]

    def test(self, operation: int, *operands: Operand, passing: bool = True) -> None:
        """Go on only if the instruction passes, or only if it does not."""
        here = self._emit(operation, *operands)
        onward, back = (op.THEN, op.OTHERWISE) if passing else (op.OTHERWISE, op.THEN)
        self._exits = [here + onward]
        self._frames[-1].failures.append(here + back)

    def loop(self, first: int, again: int, *operands: Operand) -> None:
        here = self._emit(first, *operands)
        self._frames.append(_Frame(here, (again, *operands), self._exits))
        self._exits = [here + op.THEN]

    @contextmanager
    def block(self) -> Iterator[None]:
        depth, lane = len(self._frames), self.lane
        self._frames.append(_Frame())
        yield
        self.lane = lane
        while len(self._frames) > depth:
            frame = self._frames.pop()
            self._exits += frame.failures
            if frame.again and not self._write_along(frame):
                here = self._emit(*frame.again)
                self.code[here + op.THEN] = self.code[frame.first + op.THEN]
                self._exits = [frame.first + op.OTHERWISE, here + op.OTHERWISE]

    def _write_along(self, frame: _Frame) -> bool:
        """Replace a loop that only writes its values to neighbouring columns by one instruction, if this is one."""
        here, operation, operands = self._last
        if (frame.again[0], operation, self.code[frame.first + op.THEN]) != (op.EACH_WEIGHED_NEXT, op.WRITE, here):
            return False
        _, index, span, out, start, stride, weight = frame.again
        sheet, row, column, value, *how = operands
        assert isinstance(index, int) and isinstance(row, Linear) and isinstance(column, Linear)
        if value != out or row.stride(index) != 0 or column.stride(index) != 1:
            return False
        self._exits = list(frame.entries)
        self.do(op.WRITE_ALONG, sheet, row, column - held_in(index), weight, *how, span, start, stride)
        return True

    @contextmanager
    def any_passing(self) -> Iterator[None]:
        """Go on, just once, if any binding passes the test that this block ends with."""
        with self.block():
            yield
            passed, self._exits = self._exits, []
        self._frames[-1].failures += self._exits
        self._exits = passed

    @contextmanager
    def routine(self) -> Iterator[list[int]]:
        """Instructions that can be run by themselves. The list that this gives is to hold their address."""
        entry: list[int] = []
        start = self.table([0])
        self._exits = [start]
        with self.block():
            yield entry
        self.do(op.STOP)
        entry.append(self.code[start])

    # Common instructions

    def result(self, operation: int, *operands: Operand) -> int:
        out = self.cells()
        self.do(operation, out, *operands)
        return out

    def each(self, span: Operand) -> Linear:
        """Loop over the range at an address."""
        index = self.cells(2)
        self.loop(op.EACH, op.EACH_NEXT, index, Linear() + span)
        return held_in(index)

    def count(self, count: int) -> Linear:
        return Linear() if count == 1 else self.each(self.span(0, count))

    def inside(self, index: Linear, span: Operand, passing: bool = True) -> None:
        self.test(op.INSIDE, index, Linear() + span, passing=passing)

    def is_zero(self, value: Linear, passing: bool = True) -> None:
        self.inside(value, self.span(0, 1), passing)

    def set(self, address: Operand, value: Operand) -> None:
        self.do(op.SET, Linear() + address, Linear() + value)

    def fetch(self, address: Operand) -> int:
        """A register that holds what is at an address."""
        address = Linear() + address
        if self.lane and self.lane.varies(address):
            return self.lane.vector(address)
        return self.result(op.FETCH, address) if address.terms else address.offset

    def weigh(self, address: Operand, weight: int = ONE, passing: bool = True) -> int:
        """What is at an address times a weight, going on only if that is not 0."""
        address, frame = Linear() + address, self._frames[-1]
        if passing and frame.again[:1] == (op.EACH_NEXT,) and self._exits == [frame.first + op.THEN]:
            return self._weigh_in_loop(address, weight)
        out = self.cells()
        self.test(op.WEIGH, out, address, weight, passing=passing)
        return out

    def _weigh_in_loop(self, address: Linear, weight: int) -> int:
        """Replace the loop that has just been opened by one that skips the zeros itself."""
        frame, out = self._frames.pop(), self.cells(2)
        _, index, span = frame.again
        assert isinstance(index, int)
        stride, self._exits = address.stride(index), list(frame.entries)
        start = address - held_in(index) * stride
        self.loop(op.EACH_WEIGHED, op.EACH_WEIGHED_NEXT, index, span, out, start, stride, weight)
        return out

    def calculate(self, operator: str, a: int, b: int = ZERO) -> int:
        if operator == "*" and ONE in (a, b):
            return b if a == ONE else a
        if self.lane and self.lane.varies(a, b):
            return self.lane.calculate(operators.NAMES.index(operator), a, b)
        return self.result(op.CALCULATE, operators.NAMES.index(operator), a, b)

    def require(self, a: int, comparison: str, b: int) -> None:
        self.test(op.COMPARE, operators.NAMES.index(comparison), a, b)

    def number(self, value: Linear, scale: float = 1.0, shift: float = 0.0) -> int:
        """A register that holds scale * value + shift, as a real."""
        if not value.terms:
            return self.constant(scale * value.offset + shift)
        pairs = [word for register, factor in value.terms for word in (self.constant(scale * factor), register)]
        return self.result(op.AFFINE, self.constant(scale * value.offset + shift), len(value.terms), *pairs)

    def merge(self, address: Operand, a: int, b: int = ONE, mode: int = REPLACE) -> None:
        if self.lane and (mode == SUM or self.lane.varies(address)):
            self.lane.add(Linear() + address, a, b)
        else:
            self.do(op.MERGE, Linear() + address, a, b, mode)

    def zeroed(self) -> int:
        out = self.cells()
        self.set(out, 0)
        return out

    def terms(self, terms: int, weight: int) -> tuple[Linear, int]:
        """Loop over the indices that an instruction has put in `terms`: each, and the weight times its share."""
        index = self.each(terms)
        return index, self.weigh(index - held_in(terms) + terms + 2, weight)
