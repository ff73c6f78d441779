"""Reading instructions back from the code, by the declarations that wrote them, and checking them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sigma.ir.linear import Linear
from sigma.ir.loops import Operand
from sigma.vm import addressing
from sigma.vm.addressing import OPCODE, OPERANDS, OTHERWISE, RETURN, THEN
from sigma.vm.interpreter import instruction_set
from sigma.vm.operation import Operation


class Decoded(NamedTuple):
    address: int
    operation: Operation
    operands: list[Operand]
    then: int
    otherwise: int


def decode(code: Sequence[int], address: int) -> Decoded:
    operation, start = instruction_set()[code[address + OPCODE]], address + OPERANDS
    end = start + len(operation.operands)
    end += len(operation.items) * code[end - 1] if operation.items else 0
    operands = [
        _form(code, word) if mode.is_form else word
        for word, mode in zip(code[start:end], operation.modes(), strict=False)
    ]
    return Decoded(address, operation, operands, code[address + THEN], code[address + OTHERWISE])


def _form(code: Sequence[int], word: int) -> Linear:
    if word >= 0:
        return Linear(word)
    first, count = ~word + addressing.FORM_TERMS, code[~word + addressing.FORM_COUNT]
    starts = range(first, first + count * addressing.FORM_TERM, addressing.FORM_TERM)
    terms = tuple((code[at + addressing.REGISTER], code[at + addressing.COEFFICIENT]) for at in starts)
    return Linear(code[~word + addressing.FORM_OFFSET], terms)


def disassemble(code: Sequence[int], entry: int) -> list[Decoded]:
    """The instructions that a routine can reach, in the order of their addresses."""
    found: dict[int, Decoded] = {}
    waiting = [entry]
    while waiting:
        if (address := waiting.pop()) != RETURN and address not in found:
            found[address] = instruction = decode(code, address)
            waiting += instruction.then, instruction.otherwise
    return [found[address] for address in sorted(found)]


def defects(instructions: Iterable[Decoded], code_size: int, memory_size: int) -> Iterator[str]:
    """Operands that point outside the program. The machine checks none, so the compiler's tests do."""
    for instruction in instructions:
        for operand, mode in zip(instruction.operands, instruction.operation.modes(), strict=False):
            form = Linear() + operand
            addresses = [(register, memory_size) for register, _ in form.terms]
            if mode.points_to and not form.terms:
                addresses.append((form.offset, code_size if mode.points_to == "code" else memory_size))
            if not all(0 <= address <= size for address, size in addresses) or (
                mode.names and form.offset >= len(mode.names)
            ):
                yield f"{instruction.operation.name} at {instruction.address} has the operand {operand}"
