"""The IR and the machine code of a model, each line beside the node of the factor graph that it computes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sigma.compiler.backend.disassembler import Decoded, disassemble
from sigma.compiler.listing.symbols import Symbols
from sigma.compiler.program import Program
from sigma.graph.factor_graph import Node
from sigma.ir.loops import lines_of
from sigma.vm.addressing import RETURN

# Where the names of the nodes start, unless a line is longer.
_COLUMN = 96


def ir_lines(program: Program) -> Iterator[str]:
    """The program must have been planned for a `listing`."""
    symbols = Symbols(program.planner)
    for name, _, routine in program.space.asm.routines:
        yield from _section(name, lines_of(routine, lambda one: symbols.instruction(one.operation, one.operands)))
    for networks in filter(None, program.planner.networks.values()):
        yield from (*networks.listing(), "")


def asm_lines(program: Program) -> Iterator[str]:
    symbols, code = Symbols(program.planner), program.code.tolist()
    for name, entry, _ in program.space.asm.routines:
        lines = (
            (
                f"{one.address:>6}  {symbols.instruction(one.operation, one.operands)}{_jumps(one)}",
                program.node_at(one.address),
            )
            for one in disassemble(code, entry)
        )
        yield from _section(name, lines)


def _jumps(instruction: Decoded) -> str:
    then, otherwise = ("return" if to == RETURN else str(to) for to in (instruction.then, instruction.otherwise))
    return f" -> {then}" + f" else {otherwise}" * (instruction.operation.returns == "bool")


def _section(name: str, lines: Iterable[tuple[str, Node | None]]) -> Iterator[str]:
    written = [f"  {text:<{_COLUMN}}  # {node}" if node else f"  {text}" for text, node in lines]
    yield from (f"{name}:", *written, "") if written else ()
