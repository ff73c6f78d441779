"""Declaring an operation. The encoder, the dispatch, the disassembler and the verifier all read these declarations.

A handler's signature is its instruction's format. It may start with any of `code`, `ints` and `reals`, and each other
parameter is an operand, annotated with a type from `addressing`. A handler that returns a bool is a test, and one
that returns an int calls the routine at that address.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, cycle
from typing import Any, TypeAlias

from msgspec import Struct

from sigma.vm.addressing import NUMBER, Mode
from sigma.vm.numba_support.jit import Function, inlined, is_kernel

Handler: TypeAlias = Callable[..., Any]

ARRAYS = ("code", "ints", "reals")


class Operation(Struct, eq=False, dict=True):
    """A `fallible` one may record a fault. A loop's first instruction has the one that takes it round `again`."""

    handler: Handler
    position: int  # among those of its module
    arrays: Sequence[str]
    operands: dict[str, Mode]
    returns: str
    fallible: bool
    again: Operation | None = None

    @property
    def name(self) -> str:
        module = self.handler.__module__.rpartition(".")[2]
        return self.handler.__name__ if module == "instructions" else f"{module}.{self.handler.__name__}"

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.operands)}

    @cached_property
    def items(self) -> Sequence[Mode]:
        """The modes of an item of its list, if it ends in one."""
        return [*self.operands.values()][-1].items if self.operands else ()

    def modes(self) -> Iterator[Mode]:
        """The mode of each word in turn, without end if there is a list."""
        return chain(self._fixed_modes, cycle(self.items))

    @cached_property
    def _fixed_modes(self) -> list[Mode]:
        return [NUMBER if mode.items else mode for mode in self.operands.values()]


OPERATIONS: dict[Handler, Operation] = {}
_POSITIONS: defaultdict[str, Iterator[int]] = defaultdict(count)


def operation(handler: Function, fallible: bool = False) -> Function:
    annotations = dict(handler.__annotations__)
    returns = annotations.pop("return")
    arrays = [name for name in annotations if name in ARRAYS]
    aliases = {name: handler.__globals__[alias] for name, alias in annotations.items() if name not in ARRAYS}
    operands = {name: alias.__metadata__[0] for name, alias in aliases.items()}
    OPERATIONS[handler] = Operation(handler, next(_POSITIONS[handler.__module__]), arrays, operands, returns, fallible)
    return handler if is_kernel(handler) else inlined(handler)


def fallible(handler: Function) -> Function:
    """An operation after which the machine looks for a fault."""
    return operation(handler, fallible=True)


def repeats(first: Handler) -> Callable[[Function], Function]:
    """The operation that moves a loop on. It has the operands of the loop's first, and Ctrl-C may stop it."""

    def declare(handler: Function) -> Function:
        fallible(handler)
        OPERATIONS[first].again = OPERATIONS[handler]
        return handler

    return declare
