"""Tasks: routines that run only in the solves in which something schedules them, in the order of their priorities.

The scheduled ones form a pairing heap (Fredman, Sedgewick, Sleator and Tarjan, 1986), linked through their records.
A task that listens to lasting memory is *awake* from a change until it finds nothing to do, and is scheduled in every
solve meanwhile. Waking and dozing go through the undo log, so they are undone with the changes that caused them.
"""

from __future__ import annotations

from sigma.vm.header import AGENDA, FIRST_AWAKE, STAMP
from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.storage.memory import log_for_undo

STATE, NEXT_AWAKE, PRIORITY, ENTRY, SCHEDULED_IN, CHILD, SIBLING, FIELDS = range(8)
# A dozing task is still in the list of those that are awake, and leaves it when the next solve begins.
ASLEEP, AWAKE, DOZING = range(3)


@inlined
def _meld(ints: Ints, a: int, b: int) -> int:
    if a == 0 or b == 0:
        return a + b
    if ints[b + PRIORITY] < ints[a + PRIORITY]:
        a, b = b, a
    ints[b + SIBLING], ints[a + CHILD] = ints[a + CHILD], b
    return a


@inlined
def schedule(ints: Ints, task: int) -> None:
    if ints[task + SCHEDULED_IN] != ints[STAMP]:
        ints[task + SCHEDULED_IN], ints[task + CHILD], ints[task + SIBLING] = ints[STAMP], 0, 0
        ints[AGENDA] = _meld(ints, ints[AGENDA], task)


@inlined
def remove_first(ints: Ints) -> None:
    """Meld its children in pairs, and then the pairs from the last to the first."""
    child, pairs, root = ints[ints[AGENDA] + CHILD], 0, 0
    while child != 0:
        other = ints[child + SIBLING]
        following = ints[other + SIBLING] if other != 0 else 0
        pair = _meld(ints, child, other)
        ints[pair + SIBLING], pairs, child = pairs, pair, following
    while pairs != 0:
        pair, pairs = pairs, ints[pairs + SIBLING]
        root = _meld(ints, root, pair)
    ints[AGENDA] = root


@kernel
def _wake(ints: Ints, task: int) -> None:
    if log_for_undo(ints, task, PRIORITY) and log_for_undo(ints, FIRST_AWAKE, 1):
        if ints[task + STATE] == ASLEEP:
            ints[task + NEXT_AWAKE], ints[FIRST_AWAKE] = ints[FIRST_AWAKE], task
        ints[task + STATE] = AWAKE


@inlined
def wake(ints: Ints, task: int) -> None:
    if task != 0 and ints[task + STATE] != AWAKE:
        _wake(ints, task)


@inlined
def schedule_awake(ints: Ints) -> None:
    link = FIRST_AWAKE
    while ints[link] != 0:
        task = ints[link]
        if ints[task + STATE] == AWAKE:
            schedule(ints, task)
            link = task + NEXT_AWAKE
        elif log_for_undo(ints, task + STATE, 1) and log_for_undo(ints, link, 1):
            ints[task + STATE], ints[link] = ASLEEP, ints[task + NEXT_AWAKE]
        else:
            return
