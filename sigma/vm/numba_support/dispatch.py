"""Threaded code (Bell, 1973): each declared operation is a case that decodes its operands and runs its handler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Case(NamedTuple):
    """The handler takes some `arrays`, by position, and then what each decoder reads at its offset from `here`.

    `successor(code, ints, here, result)` gives the address of the next instruction.
    """

    handler: Callable[..., Any]
    arrays: Sequence[int]
    decoders: Sequence[tuple[Callable[..., Any], int]]
    successor: Callable[..., int]


# Gives the cases by opcode. It is not called until they are to be compiled or interpreted.
Cases = Callable[[], Mapping[int, Case]]

DISPATCHERS: dict[Callable[..., None], tuple[Cases, Callable[..., int]]] = {}
# The opcode at the address RETURN, which spares every other instruction a test for the end.
STOP = 0


def keep_branch() -> None:
    """Stop LLVM from making a select of the branch that this is on, or vectors of the loop that it is in.

    The processor predicts a branch and runs on, but after a select each later instruction would wait for the test.
    """


def dispatcher(cases: Cases, opcode_at: Callable[..., int]) -> Callable[..., None]:
    """`run(code, ints, reals, here)` does instructions until it meets STOP."""

    def interpret(code: Any, ints: Any, reals: Any, here: int) -> None:
        while (opcode := opcode_at(code, here)) != STOP:
            case, arrays = cases()[opcode], (code, ints, reals)
            operands = [decode(*arrays, here + offset) for decode, offset in case.decoders]
            here = case.successor(code, ints, here, case.handler(*(arrays[k] for k in case.arrays), *operands))

    DISPATCHERS[interpret] = cases, opcode_at
    return interpret
