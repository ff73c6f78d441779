"""The operations by which a cycle costs what changed and what matches, as in Rete (Forgy, 1982).

An *alpha index* is a hash table from the constants that conditions test to the tasks that wait for them.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import header
from sigma.vm.addressing import RETURN, Cell, Index, Number, Out
from sigma.vm.header import AGENDA, BUFFERS_NOTICED, RELATIONS_NOTICED
from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.prng import GOLDEN
from sigma.vm.storage import relations, row_buffers, tasks
from sigma.vm.storage.memory import allocate, copy, log_for_undo

# An index has a power of two of slots, which are probed linearly. No key is negative.
SLOTS, BITS, KEYS, INDEX = range(4)
KEY, WAITING, SLOT = range(3)
NO_KEY = -1
# A link of the list that is WAITING in a slot.
TASK, NEXT = range(2)


@inlined
def slot_of(ints: Ints, index: int, key: int) -> int:
    """The slot that has a key, or the empty one where it would go."""
    bits = ints[index + BITS]
    position = int(np.int64((np.uint64(key) * GOLDEN) >> np.uint64(64 - bits)))
    while ints[ints[index + SLOTS] + SLOT * position + KEY] not in (key, NO_KEY):
        position = (position + 1) & ((1 << bits) - 1)
    return ints[index + SLOTS] + SLOT * position


@inlined
def _schedule_all(ints: Ints, link: int) -> None:
    while link != 0:
        tasks.schedule(ints, ints[link + TASK])
        link = ints[link + NEXT]


@fallible
def begin(ints: Ints) -> None:
    ints[AGENDA] = ints[BUFFERS_NOTICED] = ints[RELATIONS_NOTICED] = 0
    tasks.schedule_awake(ints)


@operation
def activate(ints: Ints, index: Cell, key: Index) -> bool:
    """Fails if no task waits for the key."""
    first = ints[slot_of(ints, index, key) + WAITING]
    _schedule_all(ints, first)
    return first != 0


@operation
def is_awaited(ints: Ints, first: Out, index: Cell, key: Index) -> bool:
    """Whether any task waits for a key. `first` gets the link of one that does."""
    ints[first] = ints[slot_of(ints, index, key) + WAITING]
    return ints[first] != 0


@operation
def call_each(ints: Ints, cursor: Cell) -> int:
    """Call the tasks of a list at once, from the link in `cursor` on, whether or not they have run in this solve."""
    link = ints[cursor]
    if link == 0:
        return RETURN
    ints[cursor] = ints[link + NEXT]
    return ints[ints[link + TASK] + tasks.ENTRY]


@operation
@kernel
def activate_all(ints: Ints, index: Cell) -> None:
    for position in range(1 << ints[index + BITS]):
        _schedule_all(ints, ints[ints[index + SLOTS] + SLOT * position + WAITING])


@kernel
def _double(ints: Ints, index: int) -> bool:
    old, count = ints[index + SLOTS], 1 << ints[index + BITS]
    new = allocate(ints, 2 * count * SLOT)
    if new == 0:
        return False
    for slot in range(new, new + 2 * count * SLOT, SLOT):
        ints[slot + KEY] = NO_KEY
    ints[index + SLOTS], ints[index + BITS] = new, ints[index + BITS] + 1
    for slot in range(old, old + count * SLOT, SLOT):
        if ints[slot + KEY] != NO_KEY:
            copy(ints, slot_of(ints, index, ints[slot + KEY]), slot, SLOT)
    return True


@fallible
@kernel
def insert(ints: Ints, index: Cell, key: Number, link: Cell) -> None:
    """Have the task of a link wait for a key."""
    if log_for_undo(ints, index, INDEX) and (2 * ints[index + KEYS] < 1 << ints[index + BITS] or _double(ints, index)):
        slot = slot_of(ints, index, key)
        if log_for_undo(ints, slot, SLOT):
            ints[index + KEYS] += int(ints[slot + KEY] == NO_KEY)
            ints[slot + KEY], ints[link + NEXT], ints[slot + WAITING] = key, ints[slot + WAITING], link


@fallible
def wake(ints: Ints, task: Cell) -> None:
    tasks.wake(ints, task)


@operation
def schedule(ints: Ints, task: Cell) -> None:
    tasks.schedule(ints, task)


@fallible
def doze(ints: Ints, task: Cell) -> None:
    if log_for_undo(ints, task + tasks.STATE, 1):
        ints[task + tasks.STATE] = tasks.DOZING


@inlined
def _notice(ints: Ints, newest: int, noticed: int, link: int, listener: int) -> None:
    """Schedule the listeners of the stores that have been written for the first time since this was last done."""
    store = ints[newest]
    while store != ints[noticed]:
        if ints[store + listener] != 0:
            tasks.schedule(ints, ints[store + listener])
        store = ints[store + link]
    ints[noticed] = ints[newest]


@operation
def run(ints: Ints, last: Number) -> int:
    """Call each scheduled task whose priority is at most `last`."""
    _notice(ints, header.DIRTY_BUFFERS, BUFFERS_NOTICED, row_buffers.NEXT_DIRTY, row_buffers.LISTENER)
    _notice(ints, header.DIRTY_RELATIONS, RELATIONS_NOTICED, relations.NEXT_DIRTY, relations.LISTENER)
    task = ints[AGENDA]
    if task == 0 or ints[task + tasks.PRIORITY] > last:
        return RETURN
    tasks.remove_first(ints)
    return ints[task + tasks.ENTRY]
