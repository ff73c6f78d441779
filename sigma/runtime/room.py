"""Choosing the room that a plan gives to the types that grow."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import cast

from msgspec import Struct, field
from msgspec.structs import replace

from sigma.compiler.program import Program
from sigma.compiler.shape import Shape
from sigma.errors import LimitError
from sigma.language.model import Model
from sigma.piecewise import Integers, is_open_ended
from sigma.runtime.checkpoint.snapshot import Memory
from sigma.runtime.vocabulary import Vocabulary

# The room for each unit that is needed, where more would pass a limit. Any margin saves planning again soon.
MARGINS = 2, 1.0625, 1
# Past so many symbols, to double both sides of an array takes longer than to plan again.
MOST_SQUARED_FREELY = 1024


class Needs(Struct):
    """What the call under way is known to need. Any more room is spare, and must not make the call fail."""

    lengths: dict[str, int] = field(default_factory=dict)
    nodes: int = 0

    def note(self, lengths: Mapping[str, int]) -> None:
        self.lengths |= {name: max(length, self.lengths.get(name, 0)) for name, length in lengths.items()}

    def shape(self, shape: Shape, model: Model, memory: Memory, vocabulary: Vocabulary, margin: float) -> Shape:
        """One with room for these and for the lasting state, whatever earlier calls have needed."""
        sizes = {name: max(self.lengths.get(name, 1), 1) for name in model.least_lengths}
        for name, content in memory.contents.items():
            for position, length in content.lengths.items():
                domain = model.predicates[name].arguments[position].domain
                sizes[domain.name] = max(sizes[domain.name], length)
        room = {
            name: min(math.ceil(margin * size), cast(Integers, model.types[name]).size) for name, size in sizes.items()
        }
        room |= {name: math.ceil(margin * max(size, memory.sizes[name])) for name, size in vocabulary.sizes().items()}
        return replace(shape, capacities=tuple(sorted(room.items())), nodes=self.nodes or min(shape.nodes, 1))


def room_for_symbols(program: Program, vocabulary: Vocabulary) -> dict[str, int]:
    """New capacities for the growing types that have outgrown their own."""
    extents, types = program.extents, program.model.types
    wanted = {}
    for name, lexicon in vocabulary.items():
        if (size := lexicon.size) > (capacity := extents.capacity(types[name])):
            is_costly = size > MOST_SQUARED_FREELY and _is_squared(program.model, name)
            wanted[name] = max(size + size // 8, capacity + capacity // 2) if is_costly else 2 * size
    return wanted


def _is_squared(model: Model, name: str) -> bool:
    """Whether some dense array has two axes of a type."""
    shapes = [[a.domain for a in p.arguments] for p in model.predicates.values() if p.kind != "fact"]
    shapes += [list(function.table.domains) for function in model.functions.values()]
    return any(sum(domain.name == name for domain in shape) > 1 for shape in shapes)


def room_for_lengths(program: Program, lengths: Mapping[str, int]) -> dict[str, int]:
    """The same for open-ended types. It at least doubles, so that a type that keeps growing is seldom replanned."""
    wanted = {}
    for name, length in lengths.items():
        domain = program.model.types[name]
        assert is_open_ended(domain)
        if length > domain.size:
            raise LimitError(f"the type {name} cannot reach past {domain.high:,}")
        if length > (capacity := program.extents.capacity(domain)):
            wanted[name] = min(max(length, 2 * capacity), domain.size)
    return wanted
