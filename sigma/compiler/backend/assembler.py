"""Writing the loop IR, and handing each routine to the passes and the encoder."""

from __future__ import annotations

import hashlib
from array import array
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from sigma.compiler.backend.encoder import Encoder
from sigma.compiler.backend.memory import Memory
from sigma.compiler.passes.columnar import add_columnar_forms
from sigma.compiler.passes.fusion import fuse
from sigma.compiler.passes.subexpressions import Subexpressions
from sigma.compiler.passes.vectorisation import vectorise
from sigma.graph.factor_graph import FactorGraph, Node, Part
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear, form_of, held_in
from sigma.ir.loops import Block, Instruction, Operand, Statement, flatten
from sigma.language.model import Function, Predicate
from sigma.vm import instructions as op, operators
from sigma.vm.addressing import SHARES
from sigma.vm.header import ONE, ZERO
from sigma.vm.operation import Handler
from sigma.vm.storage.memory import REPLACE


def site(*words: object) -> int:
    """A number for a place that draws at random, which depends only on what is written there."""
    return int.from_bytes(hashlib.blake2b(repr(words).encode(), digest_size=7).digest())


class _Opening(Struct):
    """Instructions go into a block while it is open. This is a class since a generator takes thrice as long."""

    stack: list[Block]
    block: Block

    def __enter__(self) -> None:
        self.stack.append(self.block)

    def __exit__(self, *_: object) -> None:
        self.stack.pop()
        if self.block.body or self.block.searches:
            self.stack[-1].body.append(self.block)


class Assembler(Memory):
    """Loops and tests stay open until the end of the `block` that they are in."""

    def __init__(self, graph: FactorGraph, listing: bool = False) -> None:
        super().__init__()
        self.graph, self._listing, self.encoder = graph, listing, Encoder()
        self.table, self.is_appending = self.encoder.table, False
        self.routines: list[tuple[str, int, Block]] = []  # kept only for a listing
        self.origin: Node | None = None
        self._blocks: list[Block] = []
        self._ranges = 0  # counts the loops over ranges, without which most passes have nothing to do
        self._subexpressions = Subexpressions(self)

    @contextmanager
    def appending(self, start: int, graph: FactorGraph) -> Iterator[None]:
        """Compile more for a finished program, with memory from `start` on. Only the code is kept afterwards."""
        finished, allocated = dict(vars(self)), len(self.allocations)
        self.size, self.graph, self.is_appending = start, graph, True
        self._ints, self._reals, self.purposes, self._arrays, self._blocks = {}, {}, {}, [], []
        self.constants, self.capacities = ChainMap({}, self.constants), ChainMap({}, self.capacities)
        self.relations, self.narrowed = ChainMap({}, self.relations), ChainMap({}, self.narrowed)
        self.encoder.reopen()
        try:
            yield
        finally:
            vars(self).update(finished)
            del self.allocations[allocated:]

    @property
    def code(self) -> array[int]:
        return self.encoder.code

    def record(self, size: int, fields: dict[int, int]) -> int:
        return self.table(fields.get(position, 0) for position in range(size))

    def attribute(self, subject: Rule | Predicate | Function | None, part: Part | None = None) -> None:
        """Name the node of the graph that the next instructions belong to."""
        self.origin = self.graph.node_of(subject, part) if subject else None

    @property
    def last(self) -> Statement | None:
        return next(reversed(self._blocks[-1].body), None)

    def do(self, handler: Handler, *operands: Operand) -> None:
        """Add an instruction. If it is a loop, the rest of the block is its body."""
        self._blocks[-1].body.append(Instruction(handler, operands, self.origin))

    def test(self, handler: Handler, *operands: Operand, passing: bool = True) -> None:
        """Go on only if the instruction passes, or only if it does not."""
        self._blocks[-1].body.append(Instruction(handler, operands, self.origin, passing))

    def block(self, searches: bool = False, evaluates: Node | None = None, reuses: Node | None = None) -> _Opening:
        """With `searches`, go on after it, just once, if any binding reaches its end."""
        return _Opening(self._blocks, Block([], searches, evaluates, reuses))

    @contextmanager
    def apart(self, name: str) -> Iterator[list[int]]:
        """Compile instructions that can be run by themselves. The list that this gives is to hold their address."""
        entry: list[int] = []
        ranges = self._ranges
        self._blocks.append(routine := Block())
        yield entry
        self._blocks.pop()
        self._optimise(routine, self._ranges > ranges)
        entry.append(self.encoder.routine(routine))
        if self._listing:
            self.routines.append((name, entry[0], routine))

    def _optimise(self, routine: Block, has_ranges: bool) -> None:
        runs = self.graph.passes.runs
        if has_ranges and runs("vectorisation"):
            vectorise(routine, self)
        if runs("subexpressions", bool(self.graph.model.objectives)):
            self._subexpressions.eliminate(routine)
        flatten(routine)
        if has_ranges and runs("fusion"):
            fuse(routine, self)
        if runs("columnar"):
            add_columnar_forms(routine, self, is_forced=runs("columnar", worthwhile=False))

    # Common instructions

    def result(self, operation: Handler, *operands: Operand) -> int:
        out = self.cells()
        self.do(operation, out, *operands)
        return out

    def each(self, span: Operand) -> Linear:
        """Loop over the range at an address."""
        index, self._ranges = self.cells(op.COUNTER), self._ranges + 1
        self.do(op.each, index, form_of(span))
        return held_in(index)

    def count(self, count: int) -> Linear:
        return Linear() if count == 1 else self.each(self.span(0, count))

    def inside(self, index: Linear, span: Operand, passing: bool = True) -> None:
        self.test(op.inside, index, form_of(span), passing=passing)

    def is_zero(self, value: Linear, passing: bool = True) -> None:
        self.inside(value, self.span(0, 1), passing)

    def set(self, address: Operand, value: Operand) -> None:
        self.do(op.assign, form_of(address), form_of(value))

    def fetch(self, address: Operand) -> int:
        """A register that holds what is at an address."""
        address = form_of(address)
        return self.result(op.fetch, address) if address.terms else address.offset

    def weigh(self, address: Operand, weight: int = ONE, passing: bool = True) -> int:
        """What is at an address times a weight, going on only if that is not 0."""
        out = self.cells()
        self.test(op.weigh, out, form_of(address), weight, passing=passing)
        return out

    def calculate(self, operator: str, a: int, b: int = ZERO) -> int:
        if operator == "*" and ONE in (a, b):
            return b if a == ONE else a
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
        self.do(op.merge, form_of(address), a, b, mode)

    def zeroed(self) -> int:
        out = self.cells()
        self.set(out, 0)
        return out

    def terms(self, terms: int, weight: int) -> tuple[Linear, int]:
        """Loop over the indices that an instruction has put in `terms`: each, and the weight times its share."""
        index = self.each(terms)
        return index, self.weigh(index - held_in(terms) + terms + SHARES, weight)
