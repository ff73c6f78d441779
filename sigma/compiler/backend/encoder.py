"""From the loop IR to the words that the machine runs."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from sigma.graph.factor_graph import Node
from sigma.ir.linear import Linear
from sigma.ir.loops import Block, Instruction
from sigma.vm import header
from sigma.vm.addressing import OTHERWISE, RETURN, THEN
from sigma.vm.interpreter import opcode_of
from sigma.vm.numba_support.dispatch import STOP
from sigma.vm.operation import OPERATIONS, Operation


class Encoder:
    """`code` holds instructions and the tables that they read. `nodes` has the graph's node from each address on.

    An *exit* is the address of a word that is waiting for the address of the next instruction.
    """

    def __init__(self) -> None:
        self.code = array("q", [0] * header.PARTS)
        self.code[header.END_OF_ROUTINE] = STOP
        self.nodes: list[tuple[int, Node | None]] = [(0, None)]
        self._operations: set[Operation] = set()
        self._forms: dict[Linear, int] = {}
        self._copy: NDArray[np.int64] | None = None
        self._copied = 0

    def table(self, words: Iterable[int]) -> int:
        start = len(self.code)
        self.code.extend(words)
        return start

    def words(self) -> NDArray[np.int64]:
        """The code so far. What it gave before stays as it is, though later code may share its memory."""
        if self._copy is None:
            return np.frombuffer(self.code, np.int64)
        if len(self.code) > len(self._copy):
            self._copy, self._copied = np.zeros(2 * len(self.code), np.int64), 0
        self._copy[self._copied : len(self.code)], self._copied = self.code[self._copied :], len(self.code)
        return self._copy[: self._copied]

    def modules(self) -> frozenset[str]:
        """Those that declare the operations in the code so far."""
        return frozenset(operation.handler.__module__ for operation in self._operations)

    def reopen(self) -> None:
        """An array cannot grow while NumPy views it, so from now on the machine is given a copy."""
        if self._copy is None:
            self.code, self._copy = array("q", self.code), np.zeros(0, np.int64)

    def routine(self, block: Block) -> int:
        """Gives the address of its first instruction. The exits that are left over keep RETURN."""
        entry = self.table([RETURN])
        self._block(block, [entry])
        return self.code[entry]

    def _block(self, block: Block, exits: list[int]) -> tuple[list[int], list[int]]:
        """Gives the exits that leave the block, and apart from them those that end a search."""
        failures: list[int] = []
        loops: list[tuple[Instruction, int, list[int]]] = []  # each with its address, and the failures outside it
        for statement in block.body:
            if type(statement) is Block and statement.excludes:
                guard, *rest = statement.body
                assert isinstance(guard, Instruction)
                here = self._emit(guard.operation, guard, exits)
                failures, exits = failures + self._block(Block(rest), [here + THEN])[0], [here + OTHERWISE]
                continue
            if type(statement) is Block:
                exits, found = self._block(statement, exits)
                if statement.searches:
                    failures, exits = failures + exits, found
                continue
            operation = OPERATIONS[statement.handler]
            here = self._emit(operation, statement, exits)
            exits = [here + THEN]
            if operation.again:
                loops.append((statement, here, failures))
                failures = []
            elif statement.passing is None:
                exits.append(here + OTHERWISE)
            else:
                exits = [here + (THEN if statement.passing else OTHERWISE)]
                failures.append(here + (OTHERWISE if statement.passing else THEN))
        found, exits = (exits, []) if block.searches else ([], exits)
        for loop, first, outside in reversed(loops):
            assert loop.operation.again
            here = self._emit(loop.operation.again, loop, exits + failures)
            self._join_body(first, here, found)
            exits, failures = [first + OTHERWISE, here + OTHERWISE], outside
        return exits + failures, found

    def _join_body(self, first: int, again: int, found: list[int]) -> None:
        """Lead a loop's last instruction to where its first leads, even if that is not yet known."""
        self.code[again + THEN] = self.code[first + THEN]
        if first + THEN in found:
            found.append(again + THEN)

    def _emit(self, operation: Operation, instruction: Instruction, exits: Sequence[int]) -> int:
        words = [self._word(word) if type(word) is Linear else word for word in instruction.operands]
        code, here = self.code, len(self.code)
        code.fromlist([opcode_of(operation), RETURN, RETURN, *words])
        self._operations.add(operation)
        for exit in exits:
            code[exit] = here
        if self.nodes[-1][1] is not instruction.node:
            self.nodes.append((here, instruction.node))
        return here

    def _word(self, operand: Linear) -> int:
        if not operand.terms and operand.offset >= 0:
            return operand.offset
        if (form := self._forms.get(operand)) is None:
            form = self._forms[operand] = self.table([operand.offset, len(operand.terms), *chain(*operand.terms)])
        return ~form
