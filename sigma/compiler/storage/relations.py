"""Relations as a program sees them, and summarising a stream of tuples through one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.storage.keys import Packing
from sigma.ir.linear import Linear, held_in
from sigma.vm import instructions as op
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage import relations
from sigma.vm.storage.memory import MAX

# No relation is indexed in more ways than this; further lookups use the nearest index and test the rest.
MAX_INDEXES = 8

Key = TypeVar("Key", bound=Hashable)
# Emits loops, and gives the indices of a tuple and the register that holds its value.
Stream = Callable[[], tuple[Mapping[Key, Linear], int]]


_packing = lru_cache(maxsize=256)(Packing)


class NeedsIndex(Exception):
    """A join that is being added to a program needs an index which one of its relations has no room for."""


class Relation:
    """Its indexes are the alpha memories of the joins that read it, and are shared between them."""

    def __init__(self, asm: Assembler, name: str, capacities: Sequence[int], life: int) -> None:
        self.asm, self.name, self.capacities = asm, name, capacities
        self.packing, self._is_appended = _packing(tuple(capacities)), asm.is_appending
        self._tail = self.packing.words - 1
        self.address = asm.cells(relations.SOUGHT + (1 + MAX_INDEXES) * self._tail)
        self.listener = self.address + relations.LISTENER
        self.sought = self.address + relations.SOUGHT
        self.count = held_in(self.address + relations.COUNT)
        self.live = held_in(self.address + relations.LIVE)
        self.changes: Relation | None = None
        self._indexes: list[frozenset[int]] = []
        self._masks = asm.cells(2 * MAX_INDEXES)
        asm.preset(self.address + relations.TAIL, self._tail, self._masks, life)
        asm.preset(self.address + relations.COPY, asm.cells(relations.Copy.SIZE) if life == relations.LASTING else 0)
        if not self._tail:
            asm.relations[self.address] = capacities
        self._index(frozenset(position for position, capacity in enumerate(capacities) if capacity > 1))

    @property
    def width(self) -> int:
        """The cells of an entry."""
        return relations.KEY_TAIL + self._tail + len(self._indexes)

    def extent(self, count: int) -> int:
        """The cells of heap that room for some tuples takes."""
        return max(1 << (count - 1).bit_length(), relations.SMALLEST_CAPACITY) * (self.width + len(self._indexes))

    def key(self, indices: Sequence[Linear]) -> list[Linear]:
        return [word if isinstance(word, Linear) else Linear(word) for word in self.packing.pack(indices)]

    def _seek(self, indices: Sequence[Linear]) -> Linear:
        """Write a key's tail where the next instruction will look for it, and give its first word."""
        first, *tail = self.key(indices)
        for address, word in enumerate(tail, self.sought):
            self.asm.set(address, word)
        return first

    def _index(self, positions: frozenset[int]) -> int:
        """The number of an index on these positions, or on some of them, or NO_INDEX."""
        if positions not in self._indexes and len(self._indexes) < MAX_INDEXES:
            if self.asm.is_appending and not self._is_appended:
                raise NeedsIndex
            first, *tail = self.packing.pack([mask * (p in positions) for p, mask in enumerate(self.packing.masks)])
            self.asm.preset(self._masks + 2 * len(self._indexes), first)
            self.asm.preset(self.sought + (1 + len(self._indexes)) * self._tail, *tail)
            self._indexes.append(positions)
            self.asm.preset(self.address + relations.INDEXES, len(self._indexes), self.width)
        usable = [index for index in self._indexes if index <= positions]
        return self._indexes.index(max(usable, key=len)) if usable else op.NO_INDEX

    def watched(self) -> Relation:
        """The old values of the tuples that have changed since the last solve."""
        if self.changes is None:
            self.changes = Relation(self.asm, self.name, self.capacities, relations.MANAGED)
            self.asm.preset(self.address + relations.CHANGES, self.changes.address)
        return self.changes

    def _telling(self, known: Mapping[int, Linear]) -> frozenset[int]:
        return frozenset(position for position in known if self.capacities[position] > 1)

    def _search(self, known: Mapping[int, Linear]) -> tuple[int, frozenset[int], Linear]:
        """The best index for some known indices, its positions, and the key to seek under it."""
        index = self._index(wanted) if (wanted := self._telling(known)) else op.NO_INDEX
        indexed = self._indexes[index] if index >= 0 else frozenset()
        return index, indexed, self._seek([known[p] if p in indexed else Linear() for p in range(len(self.capacities))])

    def scan(
        self, known: Mapping[int, Linear], weight: int = ONE, zeros: bool = False, after: Linear | None = None
    ) -> tuple[list[Linear], int]:
        """Loop over the tuples with the known indices, or those after an entry: each, and its value times a weight."""
        asm, (index, indexed, key) = self.asm, self._search(known)
        indices, fields = [], []
        for position, mask in enumerate(self.packing.masks):
            if position in indexed or not mask:
                indices.append(known.get(position, Linear()))
            else:
                fields += [asm.cells(), self.packing.first_bit(position), mask]
                indices.append(held_in(fields[-3]))
        cursor = asm.cells(op.CURSOR)
        sought = cursor, self.address, index, after or key
        asm.do(op.scan, *sought, weight, int(zeros), len(fields) // op.FIELD, *fields)
        for position in self._telling(known) - indexed:
            asm.is_zero(indices[position] - known[position])
        return indices, cursor + op.WEIGHED

    def greatest(self, known: Mapping[int, Linear]) -> int:
        """The greatest degree of a fact's tuples with the known indices, or 0."""
        index, indexed, key = self._search(known)
        if indexed == self._telling(known):
            return self.asm.result(op.exists, self.address, index, key)
        out = self.asm.zeroed()
        with self.asm.block():
            self.asm.merge(out, self.scan(known)[1], mode=MAX)
        return out

    def value(self, indices: Sequence[Linear], present: bool | None = None) -> int:
        """A tuple's value, or 0. Given `present`, go on only if the tuple is there, or only if it is not."""
        out, key = self.asm.cells(), self._seek(indices)
        if present is None:
            self.asm.do(op.look_up, out, self.address, key, ONE, 1)
        else:
            self.asm.test(op.look_up, out, self.address, key, ONE, 1, passing=present)
        return out

    def weigh(self, indices: Sequence[Linear], weight: int = ONE) -> int:
        """A tuple's value times a weight, going on only if that is not 0."""
        out = self.asm.cells()
        self.asm.test(op.look_up, out, self.address, self._seek(indices), weight, 0)
        return out

    def put(self, indices: Sequence[Linear], value: int, mode: int = MAX, moving: float | None = None) -> None:
        """Given `moving`, go on only if the tuple's value moved by more than that."""
        operands = self.address, self._seek(indices), value, mode
        if moving is None:
            self.asm.do(op.put, *operands, ZERO)
        else:
            self.asm.test(op.put, *operands, self.asm.constant(moving))

    def empty(self) -> None:
        self.asm.do(op.empty, self.address)


def summarised(
    asm: Assembler, name: str, stream: Stream[Key], kept: Mapping[Key, int], mode: int, zeros: bool = False
) -> Stream[Key]:
    """A stream with one tuple for each value of the `kept` keys, which are given with their capacities.

    Without `zeros` the values may not be negative, and those that are 0 are left out.
    """

    def through_register() -> tuple[Mapping[Key, Linear], int]:
        out = asm.zeroed()
        with asm.block():
            asm.merge(out, stream()[1], mode=mode)
        return dict.fromkeys(kept, Linear()), asm.weigh(out)

    def through_relation() -> tuple[Mapping[Key, Linear], int]:
        memory = Relation(asm, f"a join in {name}", list(kept.values()), relations.MANAGED)
        memory.empty()
        with asm.block():
            indices, value = stream()
            memory.put([indices[key] for key in kept], value, mode)
        found, value = memory.scan({}, zeros=zeros)
        return dict(zip(kept, found, strict=True)), value

    return through_relation if zeros or any(capacity > 1 for capacity in kept.values()) else through_register
