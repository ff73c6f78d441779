"""A program's decoders, one for each predicate."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.program import Program
from sigma.compiler.storage.exports import is_fixed
from sigma.compiler.storage.stores import Store
from sigma.piecewise import Axis, Kind
from sigma.piecewise.grid import Floats
from sigma.runtime import gaussian
from sigma.runtime.results.contents import Decoder, words_of
from sigma.vm import requests


class Decoders(dict[str, Decoder]):
    """Those of one program, made as they are needed, and where each predicate lies in an output that has several."""

    def __init__(self, program: Program, exported: Sequence[Store], start: int) -> None:
        self.stores, self._every_store = {store.name: store for store in exported}, program.stores
        self.declared = [name for name in program.model.predicates if name in self.stores]
        self.vectors: dict[str, tuple[Sequence[Axis], Kind, slice]] = {}  # the commonest case, ready to hand
        self._fixed: dict[str, slice] = {}
        for store in takewhile(is_fixed, exported):
            self._fixed[store.name] = slice(start, start := start + store.size)
        self._end, self._rest = start, [store.name for store in exported if store.name not in self._fixed]

    def find(self, name: str, output: Floats) -> Floats:
        decoder = self[name]
        if name in self._fixed:
            if decoder.is_vector:
                self.vectors[name] = decoder.axes, decoder.kind, self._fixed[name]
            return output[self._fixed[name]]
        start, words = self._end, words_of(output)
        for other in self._rest[: self._rest.index(name)]:
            start += self[other].length(words, start)
        return output[start : start + decoder.length(words, start)]

    def __missing__(self, name: str) -> Decoder:
        store = self._every_store[name]
        self[name] = gaussian.GaussianDecoder(store) if isinstance(store, GaussianStore) else Decoder(store)
        return self[name]

    @staticmethod
    def of(program: Program) -> Decoders:
        """For the output of a query."""
        if "decoders" not in program.shared:
            program.shared["decoders"] = Decoders(program, program.exported, requests.SUMMARY)
        return program.shared["decoders"]

    @staticmethod
    def of_records(program: Program) -> Decoders:
        """For the record of a cycle."""
        recorded = [program.stores[name] for name in program.shape.recorded]
        return Decoders(program, recorded, requests.SUMMARY + len(program.extents.growing))
