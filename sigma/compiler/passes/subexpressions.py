"""Common subexpressions: feedback takes a value, such as tanh(x), from where the forward pass left it."""

from __future__ import annotations

from collections.abc import Hashable

from sigma.compiler.backend.memory import Memory
from sigma.graph.factor_graph import Node
from sigma.ir.linear import Linear
from sigma.ir.loops import Block, Instruction, Operand, blocks_in
from sigma.vm import instructions as op


class Subexpressions:
    """Value numbering between the block that evaluates a node and those that reuse it.

    Each loop has registers of its own, so two instructions with equal operands give the same value on every turn.
    """

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._values: dict[Node, dict[Hashable, int]] = {}
        self._registers: set[int] = set()  # of the removed instructions, those that are no arrays

    def eliminate(self, routine: Block) -> None:
        for block in blocks_in(routine):
            if block.reuses in self._values:
                self._reuse(block, block.reuses, {})
            elif node := block.evaluates:
                computed = (part for part in block.body if isinstance(part, Instruction) and _computes(part, node))
                self._values[node] = {_value(instruction): instruction.number("out") for instruction in computed}

    def _reuse(self, block: Block, node: Node, earlier: dict[int, int]) -> None:
        """`earlier` has the register that stands for each one whose instruction has been removed."""
        for statement in list(block.body):
            if isinstance(statement, Block):
                self._reuse(statement, node, earlier)
                continue
            operands = zip(statement.operands, statement.operation.modes(), strict=False)
            statement.operands = tuple(
                self._renamed(operand, earlier) if mode.points_to == "memory" else operand for operand, mode in operands
            )
            if _computes(statement, node) and (register := self._values[node].get(_value(statement))):
                earlier[statement.number("out")] = register
                block.body.remove(statement)
                if statement.handler is op.calculate:
                    self._registers.add(statement.number("out"))

    def _renamed(self, address: Operand, earlier: dict[int, int]) -> Operand:
        start = self.memory.allocation_of(address.offset if isinstance(address, Linear) else address)
        if isinstance(address, Linear) and address.terms and start in self._registers:
            return address  # it is a later array's, with an index such as x - 1
        return address + (earlier.get(start, start) - start)


def _computes(instruction: Instruction, node: Node) -> bool:
    return instruction.node is node and instruction.handler in (op.calculate, op.map_along)


def _value(instruction: Instruction) -> Hashable:
    _out, *operands = instruction.operands
    return instruction.handler, *operands
