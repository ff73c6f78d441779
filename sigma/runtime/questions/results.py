"""What `mpe` and `sample` give back, and the labelling of the machine's answers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sigma.language.model import Predicate
from sigma.piecewise import STATE, UNMET, Axis, Domain, Integers, Piecewise, Reals, Symbols, grows
from sigma.piecewise.grid import Floats, Indices
from sigma.runtime.vocabulary import Vocabulary

# More labels than this are quicker to pick out of an array.
FEW_LABELS = 64


class Assignment(dict[str, Any]):
    """A label for each open distribution, or a list with one for each row.

    `log_probability` is ln P(assignment, percepts). Less `log_evidence`, it is ln P(assignment | percepts).
    """

    log_probability: float
    status: str


class Assignments(dict[str, list[Any]]):
    """What an `Assignment` would have for some distributions, as a list with an entry for each cycle of a run.

    `log_probability` is an array, with that of each cycle's whole assignment.
    """

    log_probability: Floats


class Samples(dict[str, Any]):
    """A column of draws for each open distribution, as `run` takes them. `seed` makes them again.

    A column of single labels is an array. Any other is a list, of tuples or of lists with a label for each row.
    """

    seed: int
    status: str

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, dict) and self.keys() == other.keys()
        return alike and all(list(column) == list(other[name]) for name, column in self.items())  # type: ignore[index]

    def __ne__(self, other: object) -> bool:
        return not self == other


def has_value_first(predicate: Predicate) -> bool:
    """Whether a unique argument comes before a universal one. A percept of it then cannot be a list of its rows."""
    kinds = [argument.unique for argument in predicate.arguments if argument.domain != STATE]
    return kinds != sorted(kinds) and not predicate.gaussian


def as_tuples(belief: Piecewise, draws: Sequence[Any]) -> list[dict[tuple[Any, ...], int]]:
    """From nested lists of rows, each row's whole tuple with a weight of 1. A list of them would be read as weights."""
    axes = [belief.axes[position] for position in belief.shown]
    rows = [list(enumerate(label for label in axis.labels if label != UNMET)) for axis in axes if not axis.unique]

    def whole(cell: Any, row: Sequence[tuple[int, Any]]) -> tuple[Any, ...]:
        for index, _ in row:
            cell = cell[index]
        values, labels = iter(cell if type(cell) is tuple else [cell]), (label for _, label in row)
        return tuple(next(values if axis.unique else labels) for axis in axes)

    return [{whole(draw, row): 1 for row in itertools.product(*rows)} for draw in draws]


def status_of(approximate: object) -> str:
    return "approximate" if approximate else "exact"


class Arrangement(Struct, frozen=True, dict=True):
    """How a distribution's rows and columns are numbered: the positions of their arguments, outermost first."""

    predicate: Predicate
    rows: Sequence[int]
    columns: Sequence[int]
    capacities: Sequence[int]

    def domain(self, position: int) -> Domain:
        return self.predicate.arguments[position].domain

    @cached_property
    def width(self) -> int:
        return math.prod(self.capacities[position] for position in self.columns)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """Those of a row, as declared."""
        return tuple([Axis(a.name, a.domain, True) for a in self.predicate.arguments if a.unique])

    @cached_property
    def has_reals(self) -> bool:
        return any(isinstance(self.domain(position), Reals) for position in self.columns)

    @cached_property
    def named_rows(self) -> list[int]:
        """The universal arguments that take a label, as declared."""
        return [position for position in sorted(self.rows) if self.domain(position) != STATE]

    @cached_property
    def inner_rows(self) -> int:
        """Those for each value of the outermost argument. The machine lists them all, whether or not they exist."""
        return math.prod(self.capacities[position] for position in self.rows[1:])

    @cached_property
    def is_a_list(self) -> bool:
        return len(self.rows) == len(self.named_rows) == 1 and not grows(self.domain(self.rows[0]))

    def labelled(self, values: Indices, lengths: Sequence[int], count: int, vocabulary: Vocabulary) -> list[Any]:
        """From the columns chosen for each row in turn, a label or nested lists of labels for each of so many draws."""
        if not self.rows:
            return self.labels(values, vocabulary)
        if count == 1 and self.is_a_list:
            return [self.labels(values, vocabulary)]
        # As in a percept, the symbol that stands for those not met has no row.
        sizes = {p: length - grows(self.domain(p)) for p, length in zip(self.rows, lengths, strict=True)}
        values = values.reshape(lengths[0], *(self.capacities[p] for p in self.rows[1:]), count)
        values = values[*map(slice, sizes.values())].transpose(-1, *np.argsort(self.rows))
        labels, shape = self.labels(values.ravel(), vocabulary), [count, *map(sizes.__getitem__, self.named_rows)]
        while len(shape) > 1:
            size = shape.pop()
            labels = [labels[k * size : (k + 1) * size] for k in range(math.prod(shape))]
        return labels

    @cached_property
    def is_one_symbol(self) -> bool:
        return not self.named_rows and len(self.columns) == 1 and isinstance(self.domain(self.columns[0]), Symbols)

    def column(self, values: Indices, lengths: Sequence[int], count: int, vocabulary: Vocabulary) -> Any:
        """As `labelled`, but an array if each draw is one integer."""
        if self.named_rows or len(self.columns) > 1:
            return self.labelled(values, lengths, count, vocabulary)
        return values + cast(Integers, self.domain(self.columns[0])).low

    def write_symbols(self, values: Indices, vocabulary: Vocabulary, out: NDArray[np.object_]) -> None:
        domain = cast(Symbols, self.domain(self.columns[0]))
        if grows(domain):
            out[:] = labels_in(domain, values, vocabulary)
        else:
            np.array(domain.symbols, object).take(values, out=out, mode="clip")

    def labels(self, columns: Indices, vocabulary: Vocabulary) -> list[Any]:
        if len(self.columns) == 1:
            return labels_in(self.domain(self.columns[0]), columns, vocabulary)
        indices = np.unravel_index(columns, [self.capacities[position] for position in self.columns])
        parts = (labels_in(self.domain(p), indices[self.columns.index(p)], vocabulary) for p in sorted(self.columns))
        return list(zip(*parts, strict=True))


def labels_in(domain: Domain, indices: Indices, vocabulary: Vocabulary) -> list[Any]:
    """A growing type may be large, and so is not spelt out."""
    assert not isinstance(domain, Reals)
    if isinstance(domain, Integers):
        return list((indices + domain.low).tolist())
    if (lexicon := vocabulary.get(domain.name)) is not None:
        known, count, later = lexicon.symbols, len(lexicon.symbols), [*lexicon.fresh, UNMET]
        return [known[k] if k < count else later[k - count] for k in indices.tolist()]
    symbols = domain.symbols
    if len(indices) > FEW_LABELS + len(symbols):
        return cast(list[Any], np.array(symbols, object).take(indices).tolist())
    return [symbols[k] for k in indices.tolist()]
