"""Looking up a long list of labels in a dictionary.

A corpus is larger than the processor's caches, so Python waits for memory at each word. This asks for them ahead,
and keeps the short texts that it has found in a cache, where each takes one read instead of the dictionary's four.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sigma.vm.native.loading import loaded
from sigma.vm.numba_support import simd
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

    LISTS: int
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
    KEYS: int = 2 * AHEAD  # the HEAD and TAIL of the labels whose slots are on their way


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


def look_up(
    lists: Sequence[Any], count: int, width: int, known: Mapping[str, int], cache: Indices
) -> tuple[Indices, list[Any]] | None:
    """The index of each label, or else the complement of its place in a list of those that are unknown.

    The lists, or tuples, have `count` items in all. Each item is a label or, given a `width`, a list of so many. If
    they are not as described, there is no result.
    """
    assert type(known) is dict
    unknown, numbers = list[Any](), dict[Any, int]()
    objects = np.array(packed(Objects, LISTS=id(lists), KNOWN=id(known), UNKNOWN=id(unknown), NUMBERS=id(numbers)))
    objects[Objects.LIST : Objects.INT + 1] = id(list), id(tuple), id(str), id(int)
    objects[Objects.LENGTH_AT] = objects[Objects.LENGTH :].ctypes.data
    objects[Objects.CACHE_BITS] = (len(cache) // Slot.SIZE).bit_length() - 1
    found = np.empty(count * max(width, 1), np.int64)
    return (found, unknown) if loaded(look_up_labels)(objects, cache, count, width, found) else None


@inlined
def _length(objects: Ints, items: int) -> int:
    """That of a list or a tuple, and otherwise -1."""
    if type_of(items) == objects[Objects.TUPLE]:
        return call("PyTuple_Size", items)
    return call("PyList_Size", items) if type_of(items) == objects[Objects.LIST] else -1


@inlined
def _item(objects: Ints, items: int, index: int) -> int:
    is_tuple = type_of(items) == objects[Objects.TUPLE]
    return call("PyTuple_GetItem", items, index) if is_tuple else call("PyList_GetItem", items, index)


@inlined
def _list_items(objects: Ints, found: Ints, at: int, end: int) -> bool:
    """Gives whether they just fill their room."""
    lists = objects[Objects.LISTS]
    count = _length(objects, lists)
    for index in range(count):
        prefetch(_item(objects, lists, min(index + AHEAD // 4, count - 1)))
        items = _item(objects, lists, index)
        length = _length(objects, items)
        if not 0 <= length <= end - at:
            return False
        for k in range(length):
            found[at + k] = _item(objects, items, k)
        at += length
    return at == end


@inlined
def _unpack(objects: Ints, count: int, width: int, found: Ints) -> bool:
    """Replace the items, which lie at the end, by their labels."""
    first = count * (width - 1)
    for index in range(count):
        prefetch(found[first + min(index + AHEAD, count - 1)])
        item = found[first + index]
        if _length(objects, item) != width:
            return False
        for k in range(width):
            found[index * width + k] = _item(objects, item, k)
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
def _key_of(objects: Ints, label: int) -> tuple[int, int]:
    """The HEAD and TAIL of a label's slot. A TAIL of 0 is for one that cannot be cached."""
    text = 0
    if type_of(label) == objects[Objects.STR]:
        text = call("PyUnicode_AsUTF8AndSize", label, objects[Objects.LENGTH_AT])
        if text == 0:  # it has a lone surrogate
            call("PyErr_Clear")
    length = objects[Objects.LENGTH]
    if text == 0 or length > LONGEST_CACHED:
        return 0, 0
    # A text starts on a word and ends in a 0, so the words that are read each hold some of it.
    tail = _first_bytes(word_at(text + length // 8 * 8), max(length - 8, 0))
    return _first_bytes(word_at(text), length), tail | length + 1 << 56


@inlined
def _slot_of(objects: Ints, head: int, tail: int) -> int:
    """The first of a pair. With only one, two common texts that shared it would keep evicting each other."""
    bits = objects[Objects.CACHE_BITS]
    return ((head * SCATTER + tail) * SCATTER >> 64 - bits & (1 << bits) - 2) * Slot.SIZE


@inlined
def _cached_index(objects: Ints, cache: Ints, label: int, head: int, tail: int) -> int:
    slot = _slot_of(objects, head, tail)
    for at in (slot, slot + Slot.SIZE):
        if tail != 0 and cache[at + Slot.HEAD] == head and cache[at + Slot.TAIL] == tail:
            return cache[at + Slot.INDEX]
    index = _index(objects, label)
    if tail != 0 and index >= 0:
        for field in range(slot, slot + Slot.SIZE):
            cache[field + Slot.SIZE] = cache[field]
        cache[slot + Slot.HEAD], cache[slot + Slot.TAIL], cache[slot + Slot.INDEX] = head, tail, index
    return index


@exposed
def look_up_labels(objects: Ints, cache: Ints, count: int, width: int, found: Ints) -> int:
    """`found` first holds the `id` of each label. Gives whether the lists had the right shape."""
    lock, total = call("PyGILState_Ensure"), count * max(width, 1)
    fits = _list_items(objects, found, total - count, total) and (width == 0 or _unpack(objects, count, width, found))
    for index in range((total + AHEAD) * fits):
        key, behind = Objects.KEYS + index % AHEAD * 2, index - AHEAD
        if behind >= 0:
            found[behind] = _cached_index(objects, cache, found[behind], objects[key], objects[key + 1])
        if index < total:
            prefetch(found[min(index + AHEAD, total - 1)])
            objects[key], objects[key + 1] = _key_of(objects, found[index])
            simd.prefetch(cache, _slot_of(objects, objects[key], objects[key + 1]))
    call("PyGILState_Release", lock)
    return int(fits)
