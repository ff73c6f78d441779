"""A clustered copy of a large lasting relation, in which the entries of each bucket of one index lie side by side.

To follow an index through a relation that does not fit in the cache costs a miss for each entry. Once such steps have
cost about as much as a copy would, one is made. It changes neither what a scan finds nor its order.
"""

from __future__ import annotations

from sigma.vm.addressing import Cell, Number
from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import relations
from sigma.vm.storage.memory import allocate
from sigma.vm.storage.relations import CLUSTERED, COPY, COUNT, ENTRY_BITS, KEY, VALUE, Copy, entry_at, link_at

LEAST_CLUSTERED = 2**14
# Copying this many entries takes about as long as one cache miss.
COPIED_PER_MISS = 16
# A copy is made again only if it lacks over one entry in this many.
OUTGROWN = 32
# A place has the position of an entry's copy, and above that the count of the copies from there to its bucket's end.
ONE_COPY = ENTRY_BITS + 1


@inlined
def clustered(ints: Ints, relation: int, index: int) -> int:
    """The count of the entries, from the first on, that have copies in the order of an index."""
    count = ints[relation + CLUSTERED]
    return count if count != 0 and ints[ints[relation + COPY] + Copy.INDEX] == index else 0


@fallible
def renew(ints: Ints, relation: Cell, index: Number) -> None:
    """Make a copy if one is due. No scan may be under way in the old one."""
    count, copy = ints[relation + COUNT], ints[relation + COPY]
    is_outgrown = copy != 0 and (count - ints[relation + CLUSTERED]) * OUTGROWN > count >= LEAST_CLUSTERED
    if is_outgrown and ints[copy + Copy.MISSES] * COPIED_PER_MISS > count:
        _cluster(ints, relation, index, copy)


@inlined
def note_misses(ints: Ints, relation: int, misses: int) -> None:
    if ints[relation + COPY] != 0:
        ints[ints[relation + COPY] + Copy.MISSES] += misses


@kernel
def _cluster(ints: Ints, relation: int, index: int, copy: int) -> None:
    count, room = ints[relation + COUNT], ints[relation + relations.CAPACITY] + 1
    if count >= ints[copy + Copy.ROOM]:
        start = allocate(ints, 3 * room)
        if start == 0:
            return
        ints[copy + Copy.PLACES], ints[copy + Copy.KEYS], ints[copy + Copy.VALUES] = (
            start,
            start + room,
            start + 2 * room,
        )
        ints[copy + Copy.ROOM] = room
    relations.link_new(ints, relation, index)
    places, taken = ints[copy + Copy.PLACES], 0
    for entry in range(1, count + 1):
        older = ints[link_at(ints, relation, index, entry_at(ints, relation, entry))] & ENTRY_BITS
        ints[places + entry] = ints[places + older] + ONE_COPY
    for entry in range(count, 0, -1):
        at = entry_at(ints, relation, entry)
        if ints[places + entry] & ENTRY_BITS == 0:  # the newest of its bucket
            ints[places + entry] += taken + 1
            taken += ints[places + entry] // ONE_COPY
        position, older = ints[places + entry] & ENTRY_BITS, ints[link_at(ints, relation, index, at)] & ENTRY_BITS
        if older != 0:
            ints[places + older] += position + 1
        ints[ints[copy + Copy.KEYS] + position] = ints[at + KEY]
        ints[ints[copy + Copy.VALUES] + position] = ints[at + VALUE]
    ints[relation + CLUSTERED], ints[copy + Copy.INDEX], ints[copy + Copy.MISSES] = count, index, 0
