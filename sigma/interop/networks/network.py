"""A discrete network, and the checks that all its file formats share."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.errors import DataError, LimitError, did_you_mean
from sigma.language.diagnostics import Diagnostic, Place
from sigma.piecewise.domains import UNMET

MOST_ENTRIES = 2**22
MOST_STATES = 2**20
MOST_AXES = 32
# How far from 1 a row written with two decimals may plausibly sum, and how far one may without a warning.
ROUNDED, UNREMARKED = 0.02, 0.001 + 1e-12

# The property in which Sigma keeps a variable's name and states, percent-encoded, if a format does not allow them.
SPELLING = "spelling"

Array = NDArray[np.float64]


class Order(StrEnum):
    """How a table's entries are listed. In the standard, the last variable of its scope varies fastest."""

    standard = "standard"
    agrum = "agrum"
    pgmpy = "pgmpy"


class Factor(Struct, frozen=True):
    """A table with one axis per variable of its scope. A `conditional` one is a distribution over the last."""

    scope: tuple[str, ...]
    values: Array
    conditional: bool
    line: int


class Network(Struct):
    """Variables with their states, and factors, each in the order of the file.

    `log_constant` is ln of the product of the tables that have no variables. An influence diagram also has
    `decisions`, each with what is seen before it, and `utilities`, which are added up.
    """

    file: str
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    factors: list[Factor] = field(default_factory=list)
    entries: int = 0
    log_constant: float = 0.0
    warnings: list[Diagnostic] = field(default_factory=list)
    decisions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    utilities: dict[str, Factor] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)

    @property
    def is_a_diagram(self) -> bool:
        return bool(self.decisions or self.utilities)

    def warn(self, line: int, message: str, fix: str) -> None:
        self.warnings.append(Diagnostic(Place(self.file, line, 1), "warning", message, fix))

    def error(self, line: int, message: str) -> DataError:
        return DataError(f"{self.file}:{line}: {message}")

    def too_large(self, line: int, message: str) -> LimitError:
        return LimitError(f"{self.file}:{line}: {message}")

    def declare(self, name: str, states: Sequence[str], line: int, decision: bool = False) -> None:
        if name in self.states:
            raise self.error(line, f"the variable {name!r} is already declared on line {self.lines[name]}")
        if not states:
            raise self.error(line, f"the variable {name!r} has no states")
        if not name or not all(states):
            raise self.error(line, "a variable or one of its states has an empty name")
        if UNMET in states:
            raise self.error(line, f"{name!r} has a state called {UNMET!r}, which a model cannot hold; rename it")
        if (state := repeated(states)) is not None:
            raise self.error(line, f"the variable {name!r} has the state {state!r} twice")
        self.states[name], self.lines[name] = tuple(states), line
        if decision:
            self.decisions[name] = ()

    def _check_scope(self, scope: Sequence[str], line: int) -> None:
        for name in scope:
            if name not in self.states:
                raise self.error(line, f"no variable is called {name!r}{did_you_mean(name, map(repr, self.states))}")
        if (twice := repeated(scope)) is not None:
            raise self.error(line, f"this table names {twice!r} twice")

    def inform(self, decision: str, parents: Sequence[str], line: int) -> None:
        self._check_scope([*parents, decision], line)
        self.decisions[decision] = tuple(parents)

    def add_utility(self, name: str, parents: Sequence[str], numbers: str | None, line: int) -> None:
        """With no numbers it is 0."""
        if name in self.utilities or name in self.states:
            raise self.error(line, f"{name!r} is declared twice, or has two tables")
        shape = self.reserve(parents, line)
        values = np.zeros(shape) if numbers is None else self.numbers(numbers.split(), math.prod(shape), line, True)
        self.utilities[name] = Factor(tuple(parents), values.reshape(shape), False, line)

    def check_utilities(self, declared: Mapping[str, int]) -> None:
        for name, line in declared.items():
            if name not in self.utilities:
                raise self.error(line, f"the utility {name!r} has no table")

    def reserve(self, scope: Sequence[str], line: int) -> tuple[int, ...]:
        """The shape of a new table, which is checked against the limits before anything is allocated."""
        self._check_scope(scope, line)
        if len(scope) > MOST_AXES:
            raise self.too_large(line, f"this table has {len(scope):,} variables, and the limit is {MOST_AXES}")
        shape = tuple(len(self.states[name]) for name in scope)
        self.entries += math.prod(shape)
        if self.entries > MOST_ENTRIES:
            size = f"this table has {math.prod(shape):,} entries"
            raise self.too_large(line, f"{size}, and the limit for all of a network's tables is {MOST_ENTRIES:,}")
        return shape

    def numbers(self, words: Sequence[str], count: int, line: int, signed: bool = False) -> Array:
        """Exactly `count` weights, or any finite numbers if they are `signed`."""
        if len(words) != count:
            raise self.error(line, f"expected {count:,} numbers, but found {len(words):,}")
        try:
            values = np.array(words, dtype=np.float64)
        except ValueError as error:
            raise self.error(line, f"expected only numbers here; {error}") from None
        if signed and not np.isfinite(values).all():
            raise self.error(line, f"expected only finite numbers here, but found {values[~np.isfinite(values)][0]}")
        if not signed and not (values.min() >= 0 and values.max() < np.inf):
            wrong = words[int(np.argmin((values >= 0) & (values < np.inf)))]
            raise self.error(line, f"{wrong} is no probability: it is negative or not finite")
        return values

    def add_conditional(self, scope: Sequence[str], values: Array, line: int, row_lines: Any = 0) -> None:
        """`row_lines` has the line of each row, where that is known."""
        with np.errstate(over="ignore"):
            totals = values.sum(axis=-1)
        if (off := np.abs(totals - 1) > UNREMARKED).any():
            if (empty := totals == 0).any():
                raise self.error(line, f"every state of {scope[-1]!r} has probability 0{self.given(scope, empty)}")
            if (huge := np.isinf(totals)).any():
                raise self.error(line, f"the row for {scope[-1]!r}{self.given(scope, huge)} has too large a sum")
            row = f"the row for {scope[-1]!r}{self.given(scope, off)}"
            message = f"{row} sums to {np.asarray(totals)[off][0]:.6g}, and is scaled to 1"
            self.warn(int(np.broadcast_to(row_lines, off.shape)[off][0]) or line, message, "check its numbers")
        self.factors.append(Factor(tuple(scope), values, True, line))

    def given(self, scope: Sequence[str], rows: NDArray[np.bool_] | np.bool_) -> str:
        """Words for the first of the marked rows, such as " given 'Rain' = 'yes'"."""
        row = np.unravel_index(np.argmax(rows), rows.shape)
        parents = [f"{name!r} = {self.states[name][index]!r}" for name, index in zip(scope[:-1], row, strict=True)]
        return f" given {', '.join(parents)}" if parents else ""

    def check_bayesian(self) -> None:
        """Each variable must be the child of one table, and none its own ancestor."""
        tables: dict[str, Factor] = {}
        for factor in self.factors:
            child = factor.scope[-1]
            if tables.setdefault(child, factor) is not factor:
                raise self.error(factor.line, f"{child!r} already has a table on line {tables[child].line}")
        for name, line in self.lines.items():
            if name not in tables and name not in self.decisions:
                raise self.error(line, f"the variable {name!r} has no table")
        try:
            TopologicalSorter({child: factor.scope[:-1] for child, factor in tables.items()} | self.decisions).prepare()
        except CycleError as error:
            loop = error.args[1]
            line = tables[loop[0]].line if loop[0] in tables else self.lines[loop[0]]
            raise self.error(line, f"the network has a cycle: {' -> '.join(map(repr, loop))}") from None

    def as_first_spelt(self) -> Network:
        """With the names and states that Sigma had to respell, unless the file has since been given others."""
        if not self.spellings or self.is_a_diagram:
            return self
        network, names = replace(self, states={}, lines={}, spellings={}), {}
        for name, states in self.states.items():
            words = list(map(unquote, self.spellings.get(name, "").split()))
            names[name], *spelt = (
                words if len(words) == 1 + len(states) and self._is_respelt(name, words) else [name, *states]
            )
            network.declare(names[name], spelt, self.lines[name])
        network.factors = [
            replace(factor, scope=tuple(map(names.__getitem__, factor.scope))) for factor in self.factors
        ]
        return network

    def _is_respelt(self, name: str, words: Sequence[str]) -> bool:
        pairs = zip(words, (name, *self.states[name]), strict=True)
        return all(
            re.fullmatch(rf"(x_)?_?{plainly(word).lstrip('_')}(_\d+)?", now) or word == now for word, now in pairs
        )


def plainly(word: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", word)


def repeated(names: Sequence[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def sums_to_one(values: Array, tolerance: float) -> bool:
    """Whether every row along the last axis does."""
    return bool(values.max() <= 1 + tolerance and np.abs(values.sum(axis=-1) - 1).max() <= tolerance)
