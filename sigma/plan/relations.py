"""Relations as a program sees them, and summarising a stream of tuples through one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from sigma.errors import LimitError
from sigma.kernels import instructions as op, relations
from sigma.kernels.header import ONE, ZERO
from sigma.kernels.memory import MAX
from sigma.plan.assembler import Assembler
from sigma.plan.linear import Linear, dot, held_in, strides_of

KEY_BITS = 63
# No relation is indexed in more ways than this; further lookups use the nearest index and test the rest.
MAX_INDEXES = 8

Key = TypeVar("Key", bound=Hashable)
# Emits loops, and gives the indices of a tuple and the register that holds its value.
Stream = Callable[[], tuple[Mapping[Key, Linear], int]]


def key_bits(capacities: Sequence[int]) -> list[int]:
    return [(capacity - 1).bit_length() for capacity in capacities]


class Relation:
    """Its indexes are the alpha memories of the joins that read it, and are shared between them."""

    def __init__(self, asm: Assembler, name: str, capacities: Sequence[int], life: int) -> None:
        self.asm, self.name, self.capacities = asm, name, capacities
        bits = key_bits(capacities)
        if sum(bits) > KEY_BITS:
            raise LimitError(f"{name} is too large to hold: a tuple needs {sum(bits)} bits, and can have {KEY_BITS}")
        self.sizes = [1 << width for width in bits]
        self.strides = strides_of(self.sizes)
        self.address = asm.cells(relations.FIELDS)
        self.count = held_in(self.address + relations.COUNT)
        self.live = held_in(self.address + relations.LIVE)
        self.changes: Relation | None = None
        self._indexes: list[frozenset[int]] = []
        self._masks = asm.cells(2 * MAX_INDEXES)
        asm.preset(self.address + relations.MASKS, self._masks, life)
        self._index(frozenset(position for position, size in enumerate(self.sizes) if size > 1))

    def _index(self, positions: frozenset[int]) -> int:
        """The number of an index on these positions, or on some of them; -1 for none."""
        if positions not in self._indexes and len(self._indexes) < MAX_INDEXES:
            mask = sum((self.sizes[position] - 1) * self.strides[position] for position in positions)
            self.asm.preset(self._masks + 2 * len(self._indexes), mask)
            self._indexes.append(positions)
            self.asm.preset(self.address + relations.INDEXES, len(self._indexes))
        usable = [index for index in self._indexes if index <= positions]
        return self._indexes.index(max(usable, key=len)) if usable else -1

    def watched(self) -> Relation:
        """The old values of the tuples that have changed since the last solve."""
        if self.changes is None:
            self.changes = Relation(self.asm, self.name, self.capacities, relations.MANAGED)
            self.asm.preset(self.address + relations.CHANGES, self.changes.address)
        return self.changes

    def scan(
        self, known: Mapping[int, Linear], weight: int = ONE, zeros: bool = False, after: Linear | None = None
    ) -> tuple[list[Linear], int]:
        """Loop over the tuples with the known indices, or those after an entry: each, and its value times a weight."""
        asm = self.asm
        wanted = frozenset(position for position in known if self.sizes[position] > 1)
        index = self._index(wanted) if wanted else -1
        indexed = sorted(self._indexes[index]) if index >= 0 else []
        key = dot((known[position] for position in indexed), (self.strides[position] for position in indexed))
        indices, fields = [], []
        for position, (size, stride) in enumerate(zip(self.sizes, self.strides, strict=True)):
            if position in indexed or size == 1:
                indices.append(known.get(position, Linear()))
            else:
                fields += [asm.cells(), stride.bit_length() - 1, size - 1]
                indices.append(held_in(fields[-3]))
        cursor = asm.cells(4)
        sought = cursor, self.address, index, after or key
        asm.loop(op.SCAN, op.SCAN_NEXT, *sought, weight, int(zeros), len(fields) // 3, *fields)
        for position in wanted.difference(indexed):
            asm.is_zero(indices[position] - known[position])
        return indices, cursor + 3  # where SCAN leaves the weighed value

    def value(self, indices: Sequence[Linear], present: bool | None = None) -> int:
        """A tuple's value, or 0. Given `present`, go on only if the tuple is there, or only if it is not."""
        out, key = self.asm.cells(), dot(indices, self.strides)
        if present is None:
            self.asm.do(op.LOOK_UP, out, self.address, key, ONE, 1)
        else:
            self.asm.test(op.LOOK_UP, out, self.address, key, ONE, 1, passing=present)
        return out

    def weigh(self, indices: Sequence[Linear], weight: int = ONE) -> int:
        """A tuple's value times a weight, going on only if that is not 0."""
        out = self.asm.cells()
        self.asm.test(op.LOOK_UP, out, self.address, dot(indices, self.strides), weight, 0)
        return out

    def put(self, indices: Sequence[Linear], value: int, mode: int = MAX, moving: float | None = None) -> None:
        """Given `moving`, go on only if the tuple's value moved by more than that."""
        operands = self.address, dot(indices, self.strides), value, mode
        if moving is None:
            self.asm.do(op.PUT, *operands, ZERO)
        else:
            self.asm.test(op.PUT, *operands, self.asm.constant(moving))

    def empty(self) -> None:
        self.asm.do(op.EMPTY, self.address)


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
