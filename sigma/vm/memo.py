"""A memoised join is recorded in the second solve that finds its inputs the same, and is replayed from then on.

If its last inputs lasted that long, as they do while an operator is applied, new ones are recorded at once.
"""

from __future__ import annotations

from typing import Annotated, TypeAlias

from sigma.vm.addressing import CELL, ITEMS, LENGTH, Cell, list_of
from sigma.vm.numba_support.jit import Ints
from sigma.vm.operation import operation

# A memo's record: its state, whether the last solve found its inputs the same, and what each then held.
STATE, REPEATED, INPUTS = range(3)
CHANGED, RECORDING, RECORDED, REPLAYING = range(4)

Cells: TypeAlias = Annotated[int, list_of(CELL)]


@operation
def is_stale(code: Ints, ints: Ints, memo: Cell, inputs: Cells) -> bool:
    repeated, position = 1, 0
    while position < code[inputs + LENGTH]:
        now = ints[code[inputs + ITEMS + position]]
        if ints[memo + INPUTS + position] != now:
            ints[memo + INPUTS + position], repeated = now, 0
        position += 1
    state = RECORDING if repeated or ints[memo + REPEATED] else CHANGED
    ints[memo + STATE] = REPLAYING if repeated and ints[memo + STATE] >= RECORDED else state
    ints[memo + REPEATED] = repeated
    return ints[memo + STATE] != REPLAYING


@operation
def is_recording(ints: Ints, memo: Cell) -> bool:
    return ints[memo + STATE] == RECORDING


@operation
def finish(ints: Ints, memo: Cell) -> bool:
    """Passes if the join is to be replayed. A recording that a fault cut short never gets here, and is made again."""
    if ints[memo + STATE] == RECORDING:
        ints[memo + STATE] = RECORDED
    return ints[memo + STATE] == REPLAYING
