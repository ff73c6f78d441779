"""A variable that was cut into copies, to break the loops through it.

A cut's record in the code is the address of its live range, the count of its copies, a row of cells to work in, and for
each copy the addresses of its guess and of the message that comes back to it.
"""

from __future__ import annotations

from sigma.vm.header import CHANGE, TOTAL
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fill, larger
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN, accumulate, inverse, merge, narrowed, times

LIVE, COPIES, WORK, PAIRS = range(4)


@inlined
def reset(code: Ints, ints: Ints, reals: Reals, cut: int) -> None:
    low, high = ints[code[cut + LIVE]], ints[code[cut + LIVE] + 1]
    for copy in range(code[cut + COPIES]):
        fill(reals, code[cut + PAIRS + 2 * copy] + low, high - low, 1.0 / (high - low))


@inlined
def _mend(
    code: Ints, reals: Reals, cut: int, low: int, high: int, copies: int, damping: float, arithmetic: int
) -> bool:
    pairs, work, most = cut + PAIRS, code[cut + WORK], reals[CHANGE]
    correction = 1.0
    for own in range(copies):
        guess, back = code[pairs + 2 * own], code[pairs + 2 * own + 1]
        mass = counted = joint = 0.0
        for i in range(low, high):
            others = 1.0
            for other in range(copies):
                if other != own:
                    others = times(others, reals[code[pairs + 2 * other + 1] + i], arithmetic)
            reals[work + i] = others
            mass = merge(mass, others, arithmetic & ~MAXIMISING)
            counted = merge(counted, times(reals[guess + i], reals[back + i], arithmetic), arithmetic)
            joint = merge(joint, times(others, reals[back + i], arithmetic), arithmetic)
        if joint == 0.0:
            return False
        correction = times(joint if own == 0 else correction, inverse(counted, arithmetic), arithmetic)
        scale = inverse(mass, arithmetic)
        for i in range(low, high):
            change = narrowed(times(reals[work + i], scale, arithmetic), arithmetic) - reals[guess + i]
            most = larger(most, abs(change))
            reals[guess + i] = 0.0 if reals[work + i] == 0.0 else reals[guess + i] + (1.0 - damping) * change
    accumulate(reals, TOTAL, correction)
    reals[CHANGE] = most
    return True


@kernel
def _mend_any(code: Ints, reals: Reals, cut: int, low: int, high: int, damping: float, arithmetic: int) -> bool:
    return _mend(code, reals, cut, low, high, code[cut + COPIES], damping, arithmetic)


@inlined
def mend(code: Ints, ints: Ints, reals: Reals, cut: int, damping: float, arithmetic: int) -> bool:
    """Give each copy the product of what came back to the others, and correct the total. Fails if they cannot agree."""
    low, high = ints[code[cut + LIVE]], ints[code[cut + LIVE] + 1]
    if low == 0 and high == code[cut + COPIES] == 2 and arithmetic == PLAIN:  # as constants, so that the loops unroll
        return _mend(code, reals, cut, 0, 2, 2, damping, PLAIN)
    return _mend_any(code, reals, cut, low, high, damping, arithmetic)
