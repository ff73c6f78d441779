"""Reading the trace of a substate: what each predicate held in each of its cycles."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, field

from sigma.compiler.reflection import Reflector
from sigma.compiler.storage.stores import FactStore
from sigma.runtime.checkpoint.snapshot import tuples_of
from sigma.runtime.machine import Machine
from sigma.vm.reflection import tracing
from sigma.vm.reflection.records import ANY
from sigma.vm.reflection.tracing import Item
from sigma.vm.storage.relations import VERSION

Terms = tuple[int, ...]
Tuples = Sequence[tuple[Terms, float]]

_BITS, _REAL = struct.Struct("q"), struct.Struct("d")


def bits_of(value: float) -> int:
    return _BITS.unpack(_REAL.pack(value))[0]


def covers(wide: Terms, narrow: Terms) -> bool:
    return all(term in (ANY, other) for term, other in zip(wide, narrow, strict=True))


class Holding:
    """A predicate's tuples, indexed on whichever arguments are asked for."""

    def __init__(self, tuples: Tuples) -> None:
        self.tuples = tuples
        self._indexes: dict[tuple[int, ...], dict[Terms, list[tuple[Terms, float]]]] = {}

    def within(self, terms: Terms) -> Tuples:
        known = tuple([position for position, term in enumerate(terms) if term > ANY])
        if not (known and self.tuples):
            return self.tuples
        if known not in self._indexes:
            index = self._indexes[known] = defaultdict[Terms, list[tuple[Terms, float]]](list)
            for entry in self.tuples:
                index[tuple([entry[0][position] for position in known])].append(entry)
        return self._indexes[known].get(tuple([terms[position] for position in known]), ())


class Moment(Struct):
    """Memory at one quiescence, and what followed. `nested` has the items of the substates that it made."""

    words: dict[str, tuple[int, ...]]
    stale: bool = False
    at_rest: bool = False
    nested: list[tuple[int, list[int]]] = field(default_factory=list)
    choices: list[int] = field(default_factory=list)


class Contents:
    """What predicates hold at the moments of a trace. Those that it leaves out cannot change within a substate."""

    def __init__(self, reflector: Reflector) -> None:
        self.reflector = reflector
        self._facts: dict[str, tuple[int, Holding]] = {}  # with their versions, since large ones seldom change
        self._known: dict[tuple[str, tuple[int, ...] | None], Holding] = {}

    def read_from(self, machine: Machine, words: list[int]) -> list[Moment]:
        """The moments of the substate with which some words of its trace begin."""
        self._machine, self._known = machine, {}
        moments: list[Moment] = []
        for kind, depth, body in _items(words):
            if depth != words[Item.DEPTH]:
                continue
            if kind == tracing.MEMORY:
                moments.append(Moment(dict(self._parts(body))))
            elif kind == tracing.OUTCOME:
                moments[-1].stale, moments[-1].at_rest = map(bool, body)
            elif kind == tracing.CHOICE:
                moments[-1].choices = body
            else:
                moments[-1].nested.append((kind, body))
        return moments

    def _parts(self, body: list[int]) -> Iterator[tuple[str, tuple[int, ...]]]:
        at = 0
        for extent in self.reflector.traced:
            start, at = at + 1, at + 1 + 2 * body[at]
            yield extent.store.name, tuple(body[start:at])

    def of(self, moment: Moment, name: str) -> Holding:
        words = moment.words.get(name)
        if (holding := self._known.get((name, words))) is None:
            holding = self._known[name, words] = self._present(name) if words is None else self._decoded(name, words)
        return holding

    def _decoded(self, name: str, words: tuple[int, ...]) -> Holding:
        indices = map(self.reflector.parts[name].indices, words[::2])
        return Holding(
            [(terms, _REAL.unpack(_BITS.pack(bits))[0]) for terms, bits in zip(indices, words[1::2], strict=True)]
        )

    def _present(self, name: str) -> Holding:
        machine, store = self._machine, self.reflector.parts[name].store
        if isinstance(store, FactStore):
            version = machine.words[store.content.address + VERSION]
            if name not in self._facts or self._facts[name][0] != version:
                content = tuples_of(machine, store.content)
                self._facts[name] = version, _holding(content.coordinates, content.values)
            return self._facts[name][1]
        extent = self.reflector.parts[name]
        cells = machine.reals[extent.cells.start :][: store.size]
        return Holding([(extent.indices(key), cells.item(key)) for key in np.flatnonzero(cells).tolist()])


def _holding(coordinates: np.ndarray, values: np.ndarray) -> Holding:
    return Holding(list(zip(map(tuple, coordinates[values != 0].tolist()), values[values != 0].tolist(), strict=True)))


def _items(words: list[int]) -> Iterator[tuple[int, int, list[int]]]:
    at = 0
    while at < len(words):
        kind, depth, length = words[at : at + Item.SIZE]
        at += Item.SIZE + length
        yield kind, depth, words[at - length : at]
