"""The writers of a program's percepts, one for each keyword."""

from __future__ import annotations

from typing import Any

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.program import Program
from sigma.runtime.gaussian.tapes import GaussianTapes
from sigma.runtime.percepts.tapes import ValueTapes, split_key
from sigma.runtime.vocabulary import Vocabulary


class Tapes(dict[str, ValueTapes]):
    """By keyword. `known` has what each remembers, in plain dicts, which Python reads faster."""

    def __init__(self, program: Program, vocabulary: Vocabulary) -> None:
        self.program, self.vocabulary = program, vocabulary
        self.known: dict[str, dict[Any, bytes]] = {}

    def __missing__(self, key: str) -> ValueTapes:
        store, row = split_key(key, self.program)
        if isinstance(store, GaussianStore):
            tapes: ValueTapes = GaussianTapes(store, row, self.program, self.vocabulary)
        else:
            tapes = ValueTapes(store, row, self.program, self.vocabulary)
        self[key], self.known[key] = tapes, tapes.known
        return tapes

    @staticmethod
    def of(program: Program, vocabulary: Vocabulary) -> Tapes:
        """Agents share them, unless their symbols can differ."""
        if vocabulary:
            return Tapes(program, vocabulary)
        if "tapes" not in program.shared:
            program.shared["tapes"] = Tapes(program, vocabulary)
        return program.shared["tapes"]
