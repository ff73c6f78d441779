"""Looking up a long list of labels in a dictionary.

A corpus is larger than the processor's caches, so Python waits for memory at each word. This asks for them ahead,
and keeps the short texts that it has found in a cache, where each takes one read instead of the dictionary's four.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from sigma.vm.native.loading import loaded
from sigma.vm.numba_support.jit import Ints, exposed, inlined
from sigma.vm.numba_support.python_api import call, prefetch, type_of, word_at
from sigma.vm.records import Record, packed, record
from sigma.vm.spans import Indices

# How many objects are on their way from memory.
AHEAD = 16
# The bytes of the longest text that is cached, and an odd number whose multiples look random.
LONGEST_CACHED, SCATTER = 15, 0x2545F4914F6CDD1D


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
    LENGTH_AT: int  # the address of the next cell, into which Python writes a text's length
    LENGTH: int
    CACHE_BITS: int


@record
class Slot(Record):
    """A text's bytes, the last of which is 1 more than its length, and its index."""

    HEAD: int
    TAIL: int
    INDEX: int


def cache_for(count: int, old: Indices | None = None) -> Indices:
    """One with room for so many texts. It holds good for one dictionary, for as long as that only grows."""
    size = Slot.SIZE << count.bit_length() + 1
    return old if old is not None and len(old) >= size else np.zeros(size, np.int64)


def look_up(items: list[Any], width: int, known: Mapping[str, int], cache: Indices) -> tuple[Indices, list[Any]] | None:
    """The index of each label, or else the complement of its place in a list of those that are unknown.

    With a `width`, each item must be a list or a tuple of so many labels, or there is no result.
    """
    assert type(items) is list and type(known) is dict
    unknown, numbers, count = list[Any](), dict[Any, int](), len(items)
    objects = np.array(packed(Objects, ITEMS=id(items), KNOWN=id(known), UNKNOWN=id(unknown), NUMBERS=id(numbers)))
    objects[Objects.LIST : Objects.INT + 1] = id(list), id(tuple), id(str), id(int)
    objects[Objects.LENGTH_AT] = objects[Objects.LENGTH :].ctypes.data
    objects[Objects.CACHE_BITS] = (len(cache) // Slot.SIZE).bit_length() - 1
    found = np.empty(count * max(width, 1), np.int64)
    return (found, unknown) if loaded(look_up_labels)(objects, cache, count, width, found) else None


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


@inlined
def _first_bytes(word: int, count: int) -> int:
    return word & ~(-1 << 8 * count) if count < 8 else word


@inlined
def _cached_index(objects: Ints, cache: Ints, label: int) -> int:
    text = 0
    if type_of(label) == objects[Objects.STR]:
        text = call("PyUnicode_AsUTF8AndSize", label, objects[Objects.LENGTH_AT])
        if text == 0:  # it has a lone surrogate
            call("PyErr_Clear")
    length, bits = objects[Objects.LENGTH], objects[Objects.CACHE_BITS]
    if text == 0 or length > LONGEST_CACHED:
        return _index(objects, label)
    # A text starts on a word and ends in a 0, so the words that are read each hold some of it.
    head, tail = _first_bytes(word_at(text), length), _first_bytes(word_at(text + length // 8 * 8), max(length - 8, 0))
    tail |= length + 1 << 56
    slot = ((head * SCATTER + tail) * SCATTER >> 64 - bits & (1 << bits) - 1) * Slot.SIZE
    if cache[slot + Slot.HEAD] == head and cache[slot + Slot.TAIL] == tail:
        return cache[slot + Slot.INDEX]
    index = _index(objects, label)
    if index >= 0:
        cache[slot + Slot.HEAD], cache[slot + Slot.TAIL], cache[slot + Slot.INDEX] = head, tail, index
    return index


@exposed
def look_up_labels(objects: Ints, cache: Ints, count: int, width: int, found: Ints) -> int:
    """`found` first holds the `id` of each label. Gives whether the items had the right shape."""
    lock, total = call("PyGILState_Ensure"), count * max(width, 1)
    fits = call("PyList_Size", objects[Objects.ITEMS]) == count
    for index in range(count * fits):
        found[total - count + index] = call("PyList_GetItem", objects[Objects.ITEMS], index)
    fits = fits and (width == 0 or _unpack(objects, count, width, found))
    for index in range(total * fits):
        prefetch(found[min(index + AHEAD, total - 1)])
        found[index] = _cached_index(objects, cache, found[index])
    call("PyGILState_Release", lock)
    return int(fits)
