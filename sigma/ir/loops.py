"""The loop IR: nested loops, guards and stores over registers, in which joins and actions are written.

A block is a list of statements. A loop's body is the rest of its block, and a guard that fails skips the rest of its
block, or goes on to the next turn of the loop that it is in. Operands are as their operation declares them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, TypeAlias, final

from msgspec import Struct, field

from sigma.graph.factor_graph import Node
from sigma.ir.linear import Linear, form_of
from sigma.vm.operation import OPERATIONS, Handler, Operation

Operand: TypeAlias = int | Linear


@final
class Instruction(Struct, eq=False):
    """`node` is the one of the factor graph that it computes. A guard has the outcome on which it is `passing`."""

    handler: Handler
    operands: tuple[Operand, ...]
    node: Node | None
    passing: bool | None = None

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.handler]

    @property
    def is_loop(self) -> bool:
        return OPERATIONS[self.handler].again is not None

    def __getitem__(self, name: str) -> Operand:
        return self.operands[OPERATIONS[self.handler].positions[name]]

    def form(self, name: str) -> Linear:
        return form_of(self[name])

    def number(self, name: str) -> int:
        assert isinstance(operand := self[name], int)
        return operand

    @property
    def items(self) -> list[Any]:
        """The operands of each item of the list that it ends in."""
        words, size = self.operands[len(self.operation.operands) :], len(self.operation.items)
        return [words[start : start + size] for start in range(0, len(words), size)]

    def addresses(self, array_of: Callable[[Linear], int] = attrgetter("offset")) -> Iterator[int]:
        """The arrays and registers that its operands name, in order."""
        for operand, mode in zip(self.operands, self.operation.modes(), strict=False):
            if mode.points_to == "memory":
                yield operand if isinstance(operand, int) else array_of(operand)
            if not isinstance(operand, int):
                yield from dict(operand.terms)


@final
class Block(Struct, eq=False):
    """A block that `searches` is a guard, which passes, just once, if any binding reaches its end.

    One that `reuses` a node reaches it only with bindings and values that the block which `evaluates` it has just had.
    One that `excludes` starts with a guard, and if that passes, is done in place of the rest of the outer block.
    """

    body: list[Statement] = field(default_factory=list)
    searches: bool = False
    evaluates: Node | None = None
    reuses: Node | None = None
    excludes: bool = False


Statement: TypeAlias = Instruction | Block


def is_effect(statement: Statement) -> bool:
    """Whether what follows it is always done, and just once."""
    if type(statement) is Block:
        return not statement.searches
    return statement.passing is None and not statement.is_loop


def flatten(block: Block) -> None:
    """Remove the inner blocks that no guard or loop needs."""
    body: list[Statement] = []
    for statement in block.body:
        if type(statement) is Block:
            flatten(statement)
            if not statement.searches and (statement is block.body[-1] or all(map(is_effect, statement.body))):
                body += statement.body
                continue
        body.append(statement)
    block.body = body


def blocks_in(block: Block) -> Iterator[Block]:
    """Innermost first, so that each may be rewritten as it comes."""
    for statement in block.body:
        if type(statement) is Block:
            yield from blocks_in(statement)
    yield block


def instructions_in(block: Block) -> Iterator[Instruction]:
    return (statement for inner in blocks_in(block) for statement in inner.body if type(statement) is Instruction)


def lines_of(block: Block, write: Callable[[Instruction], str], depth: int = 0) -> Iterator[tuple[str, Node | None]]:
    """Each statement as indented text, with its node."""
    for statement in block.body:
        if type(statement) is Block:
            heading = "if any:" if statement.searches else "instead:" if statement.excludes else "do:"
            yield "  " * depth + heading, None
            yield from lines_of(statement, write, depth + 1)
        elif statement.is_loop:
            yield f"{'  ' * depth}for {write(statement).replace(' = ', ' in ', 1)}:", statement.node
            depth += 1
        else:
            keyword = {None: "", True: "if ", False: "unless "}[statement.passing]
            yield "  " * depth + keyword + write(statement), statement.node
