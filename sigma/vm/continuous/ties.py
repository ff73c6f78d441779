"""Finding the values that so many examples of a density share that they are point masses.

Candidates are counted as by Misra and Gries ("Finding repeated elements", 1982). One is promoted when it stands out,
which a value that only rounding has made common does not. It is promoted in all rows at once, so that a mass in one is
never weighed against a density in another.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Cell, Real
from sigma.vm.continuous.sketches import SLOTS
from sigma.vm.header import STAMP, TICK
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import log_for_undo

# A function's ties, all in floats. The first PROMOTED slots are point masses, and any other with CREDIT is a candidate.
# DROPPED counts the candidates that ran out of credit, and REPEATS how often those had been met again.
PROMOTED, DROPPED, REPEATS, VALUES = range(4)
HITS, CREDITS, SIZE = (VALUES + k * SLOTS for k in (1, 2, 3))
# After them come the example that was counted last, and its instance, which may tell it to several rows.
LAST_VALUE, LAST_INSTANCE, ROOM = range(SIZE, SIZE + 3)

MOST_PROMOTED = SLOTS // 2
# A point mass has been met so often, and for each time that the candidate on either side has, this many more.
FEWEST_HITS, STANDING_OUT = 8.0, 4.0
# If all the examples have had only a few values, each one that has been met so often is a point mass.
HITS_AMONG_FEW = 32.0
# So many candidates at a time earn this much credit by a repeat, so that a value as rare as one in 200 keeps its slot.
MOST_FAVOURED, FAVOUR = 4, 64.0


@inlined
def slot_of(reals: Reals, ties: int, x: float) -> int:
    for slot in range(SLOTS):
        if reals[ties + VALUES + slot] == x and reals[ties + CREDITS + slot] > 0.0:
            return slot
    return -1


@inlined
def _credit(reals: Reals, ties: int, slot: int) -> float:
    """What a candidate has after another hit."""
    others, credit = 0, reals[ties + CREDITS + slot] + 1.0
    for other in range(int(reals[ties + PROMOTED]), SLOTS if credit > 1.0 else 0):
        others += int(other != slot and reals[ties + CREDITS + other] > reals[ties + HITS + other])
    return max(credit, FAVOUR) if credit > 1.0 and others < MOST_FAVOURED else credit


@fallible
@kernel
def count(ints: Ints, reals: Reals, ties: Cell, x: Real) -> None:
    """Count an exact example. If it is new and no slot is free, every candidate loses a credit."""
    instance = ints[STAMP] + ints[TICK]
    if (reals[ties + LAST_VALUE] == x and ints[ties + LAST_INSTANCE] == instance) or not log_for_undo(ints, ties, SIZE):
        return
    reals[ties + LAST_VALUE], ints[ties + LAST_INSTANCE], found = x, instance, slot_of(reals, ties, x)
    for slot in range(SLOTS):
        if found < 0 and reals[ties + CREDITS + slot] == 0.0:
            reals[ties + VALUES + slot], reals[ties + HITS + slot], found = x, 0.0, slot
    if found >= 0:
        reals[ties + HITS + found] += 1.0
        reals[ties + CREDITS + found] = _credit(reals, ties, found)
        return
    for slot in range(int(reals[ties + PROMOTED]), SLOTS):
        reals[ties + CREDITS + slot] -= 1.0
        if reals[ties + CREDITS + slot] == 0.0:
            reals[ties + DROPPED] += 1.0
            reals[ties + REPEATS] += reals[ties + HITS + slot] - 1.0


@inlined
def _hits_beside(reals: Reals, ties: int, slot: int, side: float) -> float:
    """Those of the nearest candidate on one side."""
    nearest, hits = np.inf, 0.0
    for other in range(SLOTS):
        gap = side * (reals[ties + VALUES + other] - reals[ties + VALUES + slot])
        if 0.0 < gap < nearest and reals[ties + CREDITS + other] > 0.0:
            nearest, hits = gap, reals[ties + HITS + other]
    return hits


@kernel
def due(reals: Reals, ties: int) -> int:
    """A candidate that is to be promoted, or -1."""
    few = reals[ties + DROPPED] == 0.0 and reals[ties + CREDITS + MOST_PROMOTED] == 0.0  # slots fill in order
    for slot in range(int(reals[ties + PROMOTED]), SLOTS if reals[ties + PROMOTED] < MOST_PROMOTED else 0):
        hits = reals[ties + HITS + slot]
        if hits >= max(FEWEST_HITS, 2.0 * reals[ties + REPEATS]) and reals[ties + CREDITS + slot] > 0.0:
            rivals = max(_hits_beside(reals, ties, slot, -1.0), _hits_beside(reals, ties, slot, 1.0))
            if hits >= FEWEST_HITS + STANDING_OUT * rivals or (few and hits >= HITS_AMONG_FEW):
                return slot
    return -1


@inlined
def promote(reals: Reals, ties: int, slot: int) -> None:
    """Swap a candidate with the first of them, and count it among the point masses."""
    first = int(reals[ties + PROMOTED])
    for field in (VALUES, HITS, CREDITS):
        reals[ties + field + first], reals[ties + field + slot] = (
            reals[ties + field + slot],
            reals[ties + field + first],
        )
    reals[ties + PROMOTED] += 1.0
