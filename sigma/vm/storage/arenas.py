"""Arenas: heap for linked records that are all dropped at once. What is claimed never moves, and is not cleared."""

from __future__ import annotations

from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import allocate

LEAST_CHUNK, MOST_CHUNK = 256, 2**20
START = (0, 0)


@record
class Arena(Record):
    FIRST: int  # of its chunks, which are a linked list
    CHUNK: int  # the one in use
    NEXT: int  # its first free cell
    END: int
    ROOM: int  # in all of them


@record
class Chunk(Record):
    NEXT: int
    END: int


@kernel
def _move_on(ints: Ints, arena: int, count: int) -> bool:
    """Go to a later chunk with enough room. The heap takes nothing back, so a new one has room to spare."""
    link = ints[arena + Arena.CHUNK] + Chunk.NEXT if ints[arena + Arena.CHUNK] != 0 else arena + Arena.FIRST
    chunk = ints[link]
    while chunk != 0 and chunk + Chunk.SIZE + count >= ints[chunk + Chunk.END]:
        chunk = ints[chunk + Chunk.NEXT]
    if chunk == 0:
        size = Chunk.SIZE + max(count + count // 4 + 1, min(max(ints[arena + Arena.ROOM], LEAST_CHUNK), MOST_CHUNK))
        chunk = allocate(ints, size)
        if chunk == 0:
            return False
        ints[chunk + Chunk.NEXT], ints[chunk + Chunk.END], ints[link] = ints[link], chunk + size, chunk
        ints[arena + Arena.ROOM] += size
    rewind(ints, arena, (chunk, chunk + Chunk.SIZE))
    return True


@inlined
def claim(ints: Ints, arena: int, count: int) -> int:
    """The address of `count` cells, or 0 after a fault."""
    if ints[arena + Arena.NEXT] + count >= ints[arena + Arena.END] and not _move_on(ints, arena, count):
        return 0
    ints[arena + Arena.NEXT] += count
    return ints[arena + Arena.NEXT] - count


@inlined
def position(ints: Ints, arena: int) -> tuple[int, int]:
    return ints[arena + Arena.CHUNK], ints[arena + Arena.NEXT]


@inlined
def rewind(ints: Ints, arena: int, to: tuple[int, int]) -> None:
    """Drop all that has been claimed since a position, or since START."""
    chunk, free = to
    ints[arena + Arena.CHUNK], ints[arena + Arena.NEXT] = chunk, free
    ints[arena + Arena.END] = ints[chunk + Chunk.END] if chunk != 0 else 0
