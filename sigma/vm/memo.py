"""A memoised join is recorded in the second solve that finds its inputs the same, and is replayed from then on."""

from __future__ import annotations

from typing import Annotated, TypeAlias

from sigma.vm.addressing import CELL, ITEMS, LENGTH, Cell, list_of
from sigma.vm.numba_support.jit import Ints
from sigma.vm.operation import operation

# A memo's record: its state, and then what each input held when the join last ran.
STATE, INPUTS = range(2)
CHANGED, RECORDING, RECORDED, REPLAYING = range(4)

Cells: TypeAlias = Annotated[int, list_of(CELL)]


@operation
def is_stale(code: Ints, ints: Ints, memo: Cell, inputs: Cells) -> bool:
    state, position = REPLAYING if ints[memo + STATE] >= RECORDED else RECORDING, 0
    while position < code[inputs + LENGTH]:
        now = ints[code[inputs + ITEMS + position]]
        if ints[memo + INPUTS + position] != now:
            ints[memo + INPUTS + position], state = now, CHANGED
        position += 1
    ints[memo + STATE] = state
    return state != REPLAYING


@operation
def is_recording(ints: Ints, memo: Cell) -> bool:
    return ints[memo + STATE] == RECORDING


@operation
def finish(ints: Ints, memo: Cell) -> None:
    """A recording that a fault cut short never gets here, and so is made again."""
    if ints[memo + STATE] == RECORDING:
        ints[memo + STATE] = RECORDED


@operation
def is_replaying(ints: Ints, memo: Cell) -> bool:
    return ints[memo + STATE] == REPLAYING
