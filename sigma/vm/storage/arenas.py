"""Arenas: heap for linked records that are all dropped at once. What is claimed never moves, and is not cleared."""

from __future__ import annotations

from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import allocate

LEAST_CHUNK, MOST_CHUNK = 256, 2**20


@record
class Arena(Record):
    START: int  # of the chunk in use
    NEXT: int
    END: int
    CLAIMED: int  # in all chunks, since the last reset


@kernel
def _add_chunk(ints: Ints, arena: int, size: int) -> bool:
    start = allocate(ints, size)
    if start != 0:
        ints[arena + Arena.START], ints[arena + Arena.NEXT], ints[arena + Arena.END] = start, start, start + size
    return start != 0


@inlined
def claim(ints: Ints, arena: int, count: int) -> int:
    """The address of `count` cells, or 0 after a fault."""
    if ints[arena + Arena.NEXT] + count >= ints[arena + Arena.END]:
        chunk = min(max(ints[arena + Arena.CLAIMED], LEAST_CHUNK), MOST_CHUNK)
        if not _add_chunk(ints, arena, max(count + 1, chunk)):
            return 0
    ints[arena + Arena.NEXT] += count
    ints[arena + Arena.CLAIMED] += count
    return ints[arena + Arena.NEXT] - count


@kernel
def reset(ints: Ints, arena: int) -> bool:
    """The heap takes nothing back, so an arena that needed several chunks gets one that would have held them all."""
    claimed, room = ints[arena + Arena.CLAIMED], ints[arena + Arena.END] - ints[arena + Arena.START]
    if claimed >= room > 0 and not _add_chunk(ints, arena, claimed + claimed // 2):
        return False
    ints[arena + Arena.NEXT], ints[arena + Arena.CLAIMED] = ints[arena + Arena.START], 0
    return True
