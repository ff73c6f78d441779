"""When loopy propagation stops, and how strongly it is damped. CHANGE holds the last iteration's greatest change."""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.header import CHANGE, FAULT
from sigma.vm.numba_support.jit import Ints, Reals, inlined
from sigma.vm.storage.memory import fail, may_go_on

# Loopy propagation has settled when no normalised message moves by more than this.
SETTLED = 1e-8
MAX_ITERATIONS = 5000
# Damping starts light, and grows whenever this many iterations pass without halving the change.
LEAST_DAMPING, MOST_DAMPING, PATIENCE = 0.1, 0.9, 20


@inlined
def goes_on(ints: Ints, reals: Reals, iterations: int, culprit: int) -> bool:
    """Count an iteration. If another is not to follow, the messages have settled or there is a fault."""
    ints[header.APPROXIMATE] = 1
    ints[header.ITERATIONS] += 1
    if not reals[CHANGE] > SETTLED:
        return False
    if iterations == MAX_ITERATIONS:
        fail(ints, header.UNSETTLED, culprit)
    return may_go_on(ints) if iterations % 8 == 0 else ints[FAULT] == 0


@inlined
def adapted(reals: Reals, iterations: int, damping: float, earlier: float) -> tuple[float, float]:
    """The next damping, and the change with which to compare a later one."""
    if iterations % PATIENCE != 0:
        return damping, earlier
    return min(damping + 0.1, MOST_DAMPING) if reals[CHANGE] > earlier / 2 else damping, reals[CHANGE]
