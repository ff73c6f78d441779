"""Writing instructions and laying out memory."""

from __future__ import annotations

import hashlib
from array import array
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.backend.encoder import Encoder
from sigma.compiler.passes.fusion import fuse
from sigma.compiler.passes.lanes import Lane
from sigma.errors import LimitError
from sigma.graph.factor_graph import FactorGraph, Node, Part
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear, held_in
from sigma.ir.loops import Block, Instruction, Operand, Statement, is_effect
from sigma.language.model import Function, Predicate
from sigma.vm import header, instructions as op, operators
from sigma.vm.addressing import SHARES
from sigma.vm.header import ONE, ZERO
from sigma.vm.operation import Handler
from sigma.vm.records import Record
from sigma.vm.storage.memory import REPLACE, SUM

# Cells of 8 bytes. Memory that is never written to costs nothing, so most models use far less than they lay out.
MAX_MEMORY = 2**31
# An array of this many cells starts on a cache line, where vector loads are quickest.
LEAST_ALIGNED, CACHE_LINE = 32, 8


def site(*words: object) -> int:
    """A number for a place that draws at random, which depends only on what is written there."""
    return int.from_bytes(hashlib.blake2b(repr(words).encode(), digest_size=7).digest())


def _flattened(block: Block) -> list[Statement]:
    """The same statements, without the blocks that no guard or loop needs."""
    if block.searches:
        return [block]
    block.body = _without_last_block(block.body)
    return block.body if all(map(is_effect, block.body)) else [block]


def _without_last_block(body: list[Statement]) -> list[Statement]:
    while body and isinstance(last := body[-1], Block) and not last.searches:
        body = body[:-1] + last.body
    return body


class Assembler:
    """Loops and tests stay open until the end of the `block` that they are in."""

    def __init__(self, graph: FactorGraph, listing: bool = False) -> None:
        self.graph, self._listing, self.encoder = graph, listing, Encoder()
        self.table, self.is_appending = self.encoder.table, False
        self.routines: list[tuple[str, int, Block]] = []  # these two are kept only for a listing
        self.allocations: list[int] = []
        self.size = header.SIZE
        self.origin: Node | None = None
        self._ints: dict[int, int] = {}
        self._reals: dict[int, float] = {ONE: 1.0}
        self._arrays: list[tuple[int, NDArray[Any]]] = []
        self.constants: MutableMapping[object, int] = {0.0: ZERO, 1.0: ONE}
        self._blocks: list[Block] = []
        self.lane: Lane | None = None
        self.vectors: list[Linear] = []  # those of every lane, so that one can use what an earlier one worked out

    @contextmanager
    def appending(self, start: int, graph: FactorGraph) -> Iterator[None]:
        """Compile more for a finished program, with memory from `start` on. Only the code is kept afterwards."""
        finished = dict(vars(self))
        self.size, self.graph, self.is_appending = start, graph, True
        self._ints, self._reals, self._arrays, self._blocks = {}, {}, [], []
        self.constants = ChainMap({}, self.constants)
        self.encoder.reopen()
        try:
            yield
        finally:
            vars(self).update(finished)

    @property
    def code(self) -> array[int]:
        return self.encoder.code

    # Memory

    def cells(self, count: int = 1, purpose: str = "the model") -> int:
        start = self.size if count < LEAST_ALIGNED else self.size + -self.size % CACHE_LINE
        self.size = start + count
        if self._listing:
            self.allocations.append(start)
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

    def fields(self, start: int, kind: type[Record], **values: int) -> int:
        """Give some fields of the record at an address their first values. Gives that address."""
        self._ints.update({start + getattr(kind, name): int(value) for name, value in values.items()})
        return start

    def array(self, values: NDArray[Any], purpose: str = "the model") -> int:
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
        return self.constants[low, high]

    def initial_memory(self) -> list[tuple[Any, NDArray[np.int64]]]:
        """Where memory does not start as 0, as (index, bits) pairs."""
        ints = np.array(list(self._ints), np.int64), np.array(list(self._ints.values()), np.int64)
        reals = np.array(list(self._reals), np.int64), np.array(list(self._reals.values()), np.float64).view(np.int64)
        blocks = [(slice(start, start + values.size), values.ravel().view(np.int64)) for start, values in self._arrays]
        return [*blocks, ints, reals]

    # Code

    def record(self, size: int, fields: dict[int, int]) -> int:
        return self.table(fields.get(position, 0) for position in range(size))

    def attribute(self, subject: Rule | Predicate | Function | None, part: Part | None = None) -> None:
        """Name the node of the graph that the next instructions belong to."""
        self.origin = self.graph.node_of(subject, part) if subject else None

    @property
    def last(self) -> Statement | None:
        return next(reversed(self._blocks[-1].body), None)

    @property
    def is_looping(self) -> bool:
        return any(isinstance(part, Instruction) and part.is_loop for block in self._blocks for part in block.body)

    def do(self, handler: Handler, *operands: Operand) -> None:
        """Add an instruction. If it is a loop, the rest of the block is its body."""
        self._blocks[-1].body.append(Instruction(handler, operands, self.origin))

    def test(self, handler: Handler, *operands: Operand, passing: bool = True) -> None:
        """Go on only if the instruction passes, or only if it does not."""
        self._blocks[-1].body.append(Instruction(handler, operands, self.origin, passing))

    @contextmanager
    def block(self, searches: bool = False) -> Iterator[None]:
        """With `searches`, go on after it, just once, if any binding reaches its end."""
        lane = self.lane
        self._blocks.append(block := Block(searches=searches))
        yield
        self.lane = lane
        self._blocks.pop()
        self._blocks[-1].body += _flattened(block)

    @contextmanager
    def apart(self, name: str) -> Iterator[list[int]]:
        """Compile instructions that can be run by themselves. The list that this gives is to hold their address."""
        entry: list[int] = []
        self._blocks.append(routine := Block())
        with self.block():
            yield entry
        self._blocks.pop()
        routine.body = _without_last_block(routine.body)
        if self.graph.passes.runs("fusion"):
            fuse(routine)
        entry.append(self.encoder.routine(routine))
        if self._listing:
            self.routines.append((name, entry[0], routine))

    # Common instructions

    def result(self, operation: Handler, *operands: Operand) -> int:
        out = self.cells()
        self.do(operation, out, *operands)
        return out

    def each(self, span: Operand) -> Linear:
        """Loop over the range at an address."""
        index = self.cells(op.COUNTER)
        self.do(op.each, index, Linear() + span)
        return held_in(index)

    def count(self, count: int) -> Linear:
        return Linear() if count == 1 else self.each(self.span(0, count))

    def inside(self, index: Linear, span: Operand, passing: bool = True) -> None:
        self.test(op.inside, index, Linear() + span, passing=passing)

    def is_zero(self, value: Linear, passing: bool = True) -> None:
        self.inside(value, self.span(0, 1), passing)

    def set(self, address: Operand, value: Operand) -> None:
        self.do(op.assign, Linear() + address, Linear() + value)

    def fetch(self, address: Operand) -> int:
        """A register that holds what is at an address."""
        address = Linear() + address
        if self.lane and self.lane.varies(address):
            return self.lane.vector(address)
        return self.result(op.fetch, address) if address.terms else address.offset

    def weigh(self, address: Operand, weight: int = ONE, passing: bool = True) -> int:
        """What is at an address times a weight, going on only if that is not 0."""
        out = self.cells()
        self.test(op.weigh, out, Linear() + address, weight, passing=passing)
        return out

    def calculate(self, operator: str, a: int, b: int = ZERO) -> int:
        if operator == "*" and ONE in (a, b):
            return b if a == ONE else a
        if self.lane and self.lane.varies(a, b):
            return self.lane.calculate(operators.NAMES.index(operator), a, b)
        return self.result(op.calculate, operators.NAMES.index(operator), a, b)

    def require(self, a: int, comparison: str, b: int) -> None:
        self.test(op.compare, operators.NAMES.index(comparison), a, b)

    def number(self, value: Linear, scale: float = 1.0, shift: float = 0.0) -> int:
        """A register that holds scale * value + shift, as a real."""
        if not value.terms:
            return self.constant(scale * value.offset + shift)
        pairs = [word for register, factor in value.terms for word in (self.constant(scale * factor), register)]
        return self.result(op.affine, self.constant(scale * value.offset + shift), len(value.terms), *pairs)

    def merge(self, address: Operand, a: int, b: int = ONE, mode: int = REPLACE) -> None:
        if self.lane and (mode == SUM or self.lane.varies(address)):
            self.lane.add(Linear() + address, a, b)
        else:
            self.do(op.merge, Linear() + address, a, b, mode)

    def zeroed(self) -> int:
        out = self.cells()
        self.set(out, 0)
        return out

    def terms(self, terms: int, weight: int) -> tuple[Linear, int]:
        """Loop over the indices that an instruction has put in `terms`: each, and the weight times its share."""
        index = self.each(terms)
        return index, self.weigh(index - held_in(terms) + terms + SHARES, weight)
