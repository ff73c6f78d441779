"""A variable that was duplicated, once for each mini-bucket, to break the loops through it (Dechter and Rish, 2003).

Each copy is summed out against a message that stands for the other copies, and those messages are iterated.
"""

from __future__ import annotations

from sigma.vm.addressing import HIGH, LOW
from sigma.vm.header import CHANGE, TOTAL
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import fill, larger
from sigma.vm.tensor.log_domain import MAXIMISING, accumulate, inverse, merge, narrowed, times


@record
class Duplicated(Record):
    """The record goes on with each Copy."""

    RANGE: int
    COPIES: int
    WORK: int  # a row of cells


@record
class Copy(Record):
    MESSAGE: int
    BACK: int  # the product of all else, summed down to this copy


@inlined
def _copy_at(variable: int, copy: int) -> int:
    return variable + Duplicated.SIZE + copy * Copy.SIZE


@inlined
def _range_of(code: Ints, ints: Ints, variable: int) -> tuple[int, int]:
    return ints[code[variable + Duplicated.RANGE] + LOW], ints[code[variable + Duplicated.RANGE] + HIGH]


@inlined
def reset(code: Ints, ints: Ints, reals: Reals, variable: int) -> None:
    low, high = _range_of(code, ints, variable)
    for copy in range(code[variable + Duplicated.COPIES]):
        fill(reals, code[_copy_at(variable, copy) + Copy.MESSAGE] + low, high - low, 1.0 / (high - low))


@kernel
def update(code: Ints, ints: Ints, reals: Reals, variable: int, damping: float, arithmetic: int) -> bool:
    """Give each copy the product of what came back to the others, and correct the total. Fails if they cannot agree."""
    (low, high), copies = _range_of(code, ints, variable), code[variable + Duplicated.COPIES]
    work, correction = code[variable + Duplicated.WORK], 1.0
    for own in range(copies):
        message, back = code[_copy_at(variable, own) + Copy.MESSAGE], code[_copy_at(variable, own) + Copy.BACK]
        mass = counted = joint = 0.0
        for i in range(low, high):
            others = 1.0
            for other in range(copies):
                if other != own:
                    others = times(others, reals[code[_copy_at(variable, other) + Copy.BACK] + i], arithmetic)
            reals[work + i] = others
            mass = merge(mass, others, arithmetic & ~MAXIMISING)
            counted = merge(counted, times(reals[message + i], reals[back + i], arithmetic), arithmetic)
            joint = merge(joint, times(others, reals[back + i], arithmetic), arithmetic)
        if joint == 0.0:
            return False
        correction = times(joint if own == 0 else correction, inverse(counted, arithmetic), arithmetic)
        scale = inverse(mass, arithmetic)
        for i in range(low, high):
            change = narrowed(times(reals[work + i], scale, arithmetic), arithmetic) - reals[message + i]
            reals[CHANGE] = larger(reals[CHANGE], abs(change))
            reals[message + i] = 0.0 if reals[work + i] == 0.0 else reals[message + i] + (1.0 - damping) * change
    accumulate(reals, TOTAL, correction)
    return True
