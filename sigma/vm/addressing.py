"""Operands that are sums of integer registers. `sigma.vm.instructions` gives their layout."""

from __future__ import annotations

from sigma.vm.numba_support.jit import Ints, inlined


@inlined
def form(code: Ints, ints: Ints, operand: int) -> int:
    at = code[operand]
    if at >= 0:  # the commoner case, which the compiler lays out without a jump
        return at
    at = ~at
    value, terms = code[at], code[at + 1]
    if terms > 0:
        value += ints[code[at + 2]] * code[at + 3]
        while terms > 1:
            value += ints[code[at + 2 * terms]] * code[at + 2 * terms + 1]
            terms -= 1
    return value
