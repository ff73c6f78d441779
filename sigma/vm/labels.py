"""Looking up a long list of labels in a dictionary.

A corpus is larger than the processor's caches, so Python waits for memory at each word. This asks for them ahead.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.vm.native.loading import loaded
from sigma.vm.numba_support.jit import Ints, exposed, inlined
from sigma.vm.numba_support.python_api import call, prefetch, type_of
from sigma.vm.records import Record, packed, record

# How many objects are on their way from memory.
AHEAD = 16


@record
class Objects(Record):
    """The `id` of each."""

    ITEMS: int
    KNOWN: int
    UNKNOWN: int  # a list
    NUMBERS: int  # a dictionary, with the number of each text or integer in that list
    LIST: int  # types
    TUPLE: int
    STR: int
    INT: int


def look_up(items: list[Any], width: int, known: Mapping[str, int]) -> tuple[NDArray[np.int64], list[Any]] | None:
    """The index of each label, or else the complement of its place in a list of those that are unknown.

    With a `width`, each item must be a list or a tuple of so many labels, or there is no result.
    """
    assert type(items) is list and type(known) is dict
    unknown, numbers, count = list[Any](), dict[Any, int](), len(items)
    objects = packed(Objects, ITEMS=id(items), KNOWN=id(known), UNKNOWN=id(unknown), NUMBERS=id(numbers))
    objects[Objects.LIST :] = map(id, (list, tuple, str, int))
    found = np.empty(count * max(width, 1), np.int64)
    return (found, unknown) if loaded(look_up_labels)(np.array(objects), count, width, found) else None


@inlined
def _unpack(objects: Ints, count: int, width: int, found: Ints) -> bool:
    """Replace the items, which lie at the end, by their labels."""
    first = count * (width - 1)
    for index in range(count):
        item = found[first + index]
        prefetch(found[first + min(index + AHEAD, count - 1)])
        if type_of(item) == objects[Objects.TUPLE] and call("PyTuple_Size", item) == width:
            for k in range(width):
                found[index * width + k] = call("PyTuple_GetItem", item, k)
        elif type_of(item) == objects[Objects.LIST] and call("PyList_Size", item) == width:
            for k in range(width):
                found[index * width + k] = call("PyList_GetItem", item, k)
        else:
            return False
    return True


@inlined
def _index(objects: Ints, label: int) -> int:
    """Only texts and integers are hashed, since another type could run code that frees a label."""
    is_plain = type_of(label) == objects[Objects.STR] or type_of(label) == objects[Objects.INT]
    for dictionary in range(2 * is_plain):
        value = call("PyDict_GetItemWithError", objects[Objects.KNOWN if dictionary == 0 else Objects.NUMBERS], label)
        if value != 0:
            return call("PyLong_AsLongLong", value)
    number = ~call("PyList_Size", objects[Objects.UNKNOWN])
    call("PyList_Append", objects[Objects.UNKNOWN], label)
    value = call("PyLong_FromLongLong", number) if is_plain else 0
    if value != 0:
        call("PyDict_SetItem", objects[Objects.NUMBERS], label, value)
        call("Py_DecRef", value)
    return number


@exposed
def look_up_labels(objects: Ints, count: int, width: int, found: Ints) -> int:
    """`found` first holds the `id` of each label. Gives whether the items had the right shape."""
    lock, total = call("PyGILState_Ensure"), count * max(width, 1)
    fits = call("PyList_Size", objects[Objects.ITEMS]) == count
    for index in range(count * fits):
        found[total - count + index] = call("PyList_GetItem", objects[Objects.ITEMS], index)
    fits = fits and (width == 0 or _unpack(objects, count, width, found))
    for index in range(total * fits):
        prefetch(found[min(index + AHEAD, total - 1)])
        found[index] = _index(objects, found[index])
    call("PyGILState_Release", lock)
    return int(fits)
