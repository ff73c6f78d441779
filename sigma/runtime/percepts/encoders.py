"""The writers of a program's percepts, one for each keyword."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.program import Program
from sigma.errors import DataError
from sigma.runtime import gaussian
from sigma.runtime.percepts.keywords import KeywordEncoder, has_part_among, split_key
from sigma.runtime.vocabulary import Vocabulary


class Encoders(dict[str, KeywordEncoder]):
    """By keyword. `known` has what each remembers, in plain dicts, which Python reads faster."""

    def __init__(self, program: Program, vocabulary: Vocabulary) -> None:
        self.program, self.vocabulary = program, vocabulary
        self.known: dict[str, dict[Any, bytes]] = {}
        self.names_rows = False  # whether any keyword so far has a dot

    def __missing__(self, key: str) -> KeywordEncoder:
        store, row = split_key(key, self.program)
        if store.predicate.read_only or store.predicate.above_of:
            raise DataError(f"{store.name} describes a substate, and cannot be perceived")
        if isinstance(store, GaussianStore):
            encoder: KeywordEncoder = gaussian.GaussianEncoder(store, row, self.program, self.vocabulary)
        else:
            encoder = KeywordEncoder(store, row, self.program, self.vocabulary)
        self[key], self.known[key] = encoder, encoder.known
        self.names_rows |= bool(row)
        return encoder

    def overlap(self, keys: Collection[str]) -> bool:
        """Whether one keyword writes whole rows, of which another names some."""
        in_order = sorted(map(str, keys))
        return any(self[key].writes_whole_rows and has_part_among(key, in_order) for key in keys)

    @staticmethod
    def of(program: Program, vocabulary: Vocabulary) -> Encoders:
        """Agents share them, unless their symbols can differ."""
        if vocabulary:
            return Encoders(program, vocabulary)
        if "encoders" not in program.shared:
            program.shared["encoders"] = Encoders(program, vocabulary)
        return program.shared["encoders"]
