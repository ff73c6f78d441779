"""From what users give as percepts, in Python or in the language, to checked cells of a predicate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sigma.errors import DataError, LimitError, UnknownNameError
from sigma.language.model import Model, Number, Pattern, Predicate
from sigma.piecewise import (
    STATE,
    UNMET,
    Axis,
    Domain,
    Integers,
    Piecewise,
    Reals,
    Region,
    Span,
    Symbols,
    grows,
    index_of,
    is_open_ended,
    number_of,
    ranges_of,
    real_of,
)
from sigma.piecewise.domains import BOOLEAN, runs_to_end
from sigma.runtime.vocabulary import Vocabulary
from sigma.text import quoted

# The cells that one percept may cover.
MAX_PERCEIVED_CELLS = 2**23
# So many weights of this size still have a finite sum.
MAX_WEIGHT = 1e300

# The percepts of one clause or call: patterns of the language, or values by keyword.
Call = Mapping[str, Any] | Sequence[Pattern]
# An index for each discrete argument, and a region for each real one.
Place = tuple[Any, ...]


class Block(NamedTuple):
    """An array along some arguments: of floats, which are weights, or of integers, the column of each row or -1.

    One that lists its cells has a weight for each, and `listed` holds their indices, an argument after another.
    """

    positions: tuple[int, ...]
    shape: tuple[int, ...]
    numbers: bytes
    dtype: np.dtype[Any]
    listed: bytes = b""


class Item(NamedTuple):
    """A cell. One that has a `block` stands for all the cells of that, of which its place is the last.

    A `missing` item marks cells that were given as None, where that matters: in a signal that feeds an objective, or
    along an open-ended type. Its place has None for "every index".
    """

    place: Place
    weight: float
    negated: bool = False
    missing: bool = False
    block: Block | None = None


def predicate_of(pattern: Pattern, model: Model) -> Predicate:
    """A pattern may have been built by hand or checked against another model, so nothing in it is taken on trust."""
    name, predicate = pattern.predicate, model.predicates.get(pattern.predicate)
    if predicate is None:
        raise UnknownNameError(f"this percept is of {name}, which the model lacks")
    if len(pattern.terms) != len(predicate.arguments):
        raise DataError(f"{name} has {len(predicate.arguments)} argument(s), not {len(pattern.terms)}")
    for argument, region in zip(predicate.arguments, pattern.terms, strict=True):
        if not (isinstance(region, Region) and _lies_in(region, argument.domain)):
            raise DataError(f"the {argument.name} of this percept of {name} is no part of type {argument.domain.name}")
    _check_weight(weight_of(pattern), predicate.kind)
    return predicate


def _lies_in(region: Region, domain: Domain) -> bool:
    """Discrete labels are checked as they are looked up."""
    if isinstance(domain, Symbols):
        return not region.spans
    points = region.labels if isinstance(domain, Reals) else ()
    inside = all(isinstance(x, int | float) and domain.low <= x < domain.high for x in points)
    return inside and all(low <= high and low <= domain.high and high >= domain.low for low, high in region.spans)


def _check_weight(weight: float, kind: str) -> None:
    if not math.isfinite(weight) or (kind != "signal" and (weight < 0 or (weight > 1 and kind == "fact"))):
        raise DataError(f"{weight:g} cannot be {'a degree, which lies in [0, 1]' if kind == 'fact' else 'a weight'}")
    if weight > MAX_WEIGHT and kind != "signal":
        raise DataError(f"a weight can be {MAX_WEIGHT:g} at most, not {weight:g}; scale the weights down")


def meet_symbols(predicate: Predicate, pattern: Pattern, vocabulary: Vocabulary) -> None:
    for argument, region in zip(predicate.arguments, pattern.terms, strict=True):
        if argument.domain.name in vocabulary and isinstance(region, Region):
            for label in region.labels:
                vocabulary[argument.domain.name].meet(label)


def runs_on(predicate: Predicate, pattern: Pattern) -> bool:
    """Whether what a percept covers depends on the length of an open-ended type."""
    pairs = zip(predicate.arguments, pattern.terms, strict=True)
    return any(is_open_ended(a.domain) and isinstance(t, Region) and runs_to_end(a.domain, t) for a, t in pairs)


def lengths_with(
    model: Model,
    stored: Mapping[str, int],
    patterns: Iterable[Pattern],
    keywords: Iterable[tuple[str, list[Item]]] = (),
) -> dict[str, int]:
    """How far open-ended types reach with some percepts. Neither `*` nor a removal reaches anywhere."""
    ends = [
        (argument.domain.name, index + 1)
        for name, items in keywords
        for item in items
        for argument, index in zip(model.predicates[name].arguments, item.place, strict=True)
        if is_open_ended(argument.domain) and index is not None
    ]
    for pattern in (p for p in patterns if not (p.negated and model.predicates[p.predicate].closed)):
        for argument, region in zip(model.predicates[pattern.predicate].arguments, pattern.terms, strict=True):
            if is_open_ended(domain := argument.domain) and isinstance(region, Region):
                ends += [(domain.name, span.stop) for span in ranges_of(domain, region) if span.stop < domain.size]
    return {name: max([length, *(end for other, end in ends if other == name)]) for name, length in stored.items()}


def ranges_in(
    predicate: Predicate, pattern: Pattern, vocabulary: Vocabulary, lengths: Mapping[str, int]
) -> list[Sequence[Any]]:
    """For each discrete argument, the ranges of indices that a percept covers; for a real one, its region."""
    covered: list[Sequence[Any]] = []
    for argument, region in zip(predicate.arguments, pattern.terms, strict=True):
        assert isinstance(region, Region)
        if isinstance(argument.domain, Reals):
            covered.append([[region]])
        elif lexicon := vocabulary.get(argument.domain.name):
            indices = [lexicon.meet(label) for label in region.labels]
            covered.append([range(index, index + 1) for index in indices] or [range(lexicon.size)])
        else:
            size, spans = argument.domain.size, ranges_of(argument.domain, region)
            end = lengths.get(argument.domain.name, size)
            covered.append([range(span.start, end) if span.stop == size else span for span in spans])
    return covered


def cell_count(covered: Sequence[Sequence[Any]]) -> int:
    return math.prod(sum(map(len, ranges)) for ranges in covered)


def weight_of(pattern: Pattern) -> float:
    return pattern.expression.value if isinstance(pattern.expression, Number) else 1.0


def refuse_if_many(pattern: Pattern, covered: Sequence[Sequence[Any]]) -> None:
    if (count := cell_count(covered)) > MAX_PERCEIVED_CELLS:
        raise LimitError(
            f"a percept of {pattern.predicate} covers {count:,} cells, and can cover {MAX_PERCEIVED_CELLS:,}"
        )


def items_in(pattern: Pattern, covered: Sequence[Sequence[Any]]) -> list[Item]:
    refuse_if_many(pattern, covered)
    weight, indices = weight_of(pattern), ([index for span in ranges for index in span] for ranges in covered)
    return [Item(place, weight, pattern.negated) for place in product(*indices)]


def block_in(pattern: Pattern, covered: Sequence[Sequence[range]]) -> Item:
    """All the cells of a pattern that has no real argument and is not negated."""
    refuse_if_many(pattern, covered)
    axes = [np.concatenate([np.arange(span.start, span.stop) for span in ranges]) for ranges in covered]
    indices, weights = (
        np.array(np.meshgrid(*axes, indexing="ij")),
        np.full(cell_count(covered), weight_of(pattern), float),
    )
    block = Block(tuple(range(len(axes))), weights.shape, weights.tobytes(), weights.dtype, indices.tobytes())
    return Item(tuple(int(axis.max()) for axis in axes), 1.0, block=block)


_PLAIN = frozenset({bool, int, float, str, tuple, list, set, dict})


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def _refuse_unmet(belief: Piecewise) -> None:
    for position, axis in enumerate(belief.axes if belief.kind != "signal" else ()):
        if grows(axis.domain) and any((part.coordinates[:, position] == axis.size - 1).any() for part in belief.parts):
            raise DataError(f'"{UNMET}" stands for the symbols that {axis.domain.name} has not met, and is no percept')


class Reader:
    """Reads Python values for one predicate: its arguments in declared order, nested, ending in a value or weights."""

    def __init__(self, predicate: Predicate, vocabulary: Vocabulary, marks_missing: bool = False) -> None:
        self.predicate, self.vocabulary, self.kind = predicate, vocabulary, predicate.kind
        self.marks_missing = marks_missing
        self.positions = [p for p, argument in enumerate(predicate.arguments) if argument.domain.name != STATE.name]
        self.arguments = [predicate.arguments[position] for position in self.positions]

    def items(self, value: Any, row: Sequence[Any] = ()) -> list[Item]:
        """`row` has labels for the first arguments."""
        if value is None and not self.marks_missing:
            return []
        try:
            found = list(self._walk(value, self.place_of(row)))
        except DataError as error:
            raise DataError(f"{self.predicate.name}: {error}") from None
        except RecursionError:
            raise DataError(f"{self.predicate.name}: the value is nested too deeply") from None
        return [Item(self.whole_place(place), weight or 0.0, missing=weight is None) for place, weight in found]

    def place_of(self, labels: Sequence[Any]) -> Place:
        if len(labels) > len(self.arguments):
            raise DataError(f"it has {len(self.arguments)} argument(s), not {len(labels)}")
        return self._extended((), labels)

    def whole_place(self, place: Place) -> Place:
        if len(place) == len(self.predicate.arguments):
            return place
        given = dict(zip(self.positions, place, strict=True))
        return tuple(given.get(position, 0) for position in range(len(self.predicate.arguments)))

    def size(self, depth: int) -> int:
        domain = self.arguments[depth].domain
        if isinstance(domain, Reals):
            return 0
        return self.vocabulary[domain.name].size - 1 if domain.name in self.vocabulary else domain.size

    def symbols(self, depth: int) -> Mapping[Any, int]:
        """The index of each symbol that an argument's type has kept."""
        domain = self.arguments[depth].domain
        return getattr(self.vocabulary.get(domain.name, domain), "indices", {})

    def labels(self, depth: int) -> list[Any]:
        return Axis("", self.arguments[depth].domain, False).labels

    def index(self, label: Any, depth: int) -> Any:
        domain = self.arguments[depth].domain
        if type(label) is int and type(domain) is Integers and domain.low <= label <= domain.high:
            return label - domain.low
        if isinstance(label, int) and number_of(label) is None:
            raise DataError(f"{quoted(label)} is too large")
        if not isinstance(domain, Reals):
            return (
                self.vocabulary[domain.name].meet(label) if domain.name in self.vocabulary else index_of(domain, label)
            )
        if isinstance(label, slice):
            label = (
                domain.low if label.start is None else label.start,
                domain.high if label.stop is None else label.stop,
            )
        if not (isinstance(label, tuple | Span) and len(label) == 2):
            return Region((real_of(domain, label),))
        low, high = real_of(domain, label[0]), real_of(domain, label[1], closed=True)
        if not low < high:
            raise DataError(f"the interval [{low:g}, {high:g}) is empty")
        return Region(spans=((low, high),))

    def _extended(self, place: Place, labels: Iterable[Any]) -> Place:
        for label in labels:
            place += (self.index(label, len(place)),)
        return place

    def _weight(self, value: Any) -> float:
        weight = None if isinstance(value, (dict, set, list, tuple)) else number_of(value)
        if weight is None and isinstance(value, str) and self.kind == "fact":
            weight = index_of(BOOLEAN, value)
        if weight is None:
            raise DataError(f"{quoted(value)} is not a finite number, and all of the arguments have been given")
        _check_weight(weight, self.kind)
        return weight

    def _is_joint(self, key: Any, depth: int) -> bool:
        """Whether a key gives several arguments, rather than an interval of one."""
        left = len(self.arguments) - depth
        interval = left == 1 and isinstance(self.arguments[depth].domain, Reals)
        return type(key) is tuple and 0 < len(key) <= left and not interval

    def _walk(self, value: Any, place: Place) -> Iterator[tuple[Place, float | None]]:
        depth, left = len(place), len(self.arguments) - len(place)
        if type(value) not in _PLAIN:
            value = self._plain(value, depth, left)
        if value is None:
            if self.marks_missing or any(is_open_ended(argument.domain) for argument in self.arguments[:depth]):
                yield place + (None,) * left, None
        elif left == 0:
            yield place, self._weight(value)
        elif isinstance(value, Mapping):
            for key, inner in value.items():
                yield from self._walk(inner, self._extended(place, key if self._is_joint(key, depth) else [key]))
        elif self._is_tuple(value, depth):
            yield self._extended(place, value[:left]), self._weight(value[left]) if len(value) > left else 1.0
        elif isinstance(value, list | Set | range) or (type(value) is tuple and self.size(depth)):
            yield from self._walk_list(value, place)
        elif left == 1 and self.kind != "signal":
            yield self._extended(place, [value]), 1.0
        else:
            names = ", ".join(argument.name for argument in self.arguments[depth:])
            raise DataError(f"{quoted(value)} is one value, but a list or a mapping over {names} is needed")

    def _plain(self, value: Any, depth: int, left: int) -> Any:
        """A result, a pandas object or an array, as Python's own values."""
        if isinstance(value, Piecewise):
            _refuse_unmet(value)
            value = dict(value.items()) if left and value.kind != "signal" else value.to_numpy()
        if hasattr(value, "to_numpy"):
            value = self._aligned(value, depth) if left and hasattr(value, "index") else value.to_numpy()
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.kind in "mM" and not np.isnat(value).all():  # some would become bare counts of their unit
                raise DataError(f"{quoted(value)} is a time; give it as a number, or as text")
            listing = self.kind == "fact" and value.dtype.kind in "iu" and value.shape[1:] == (left,) and left > 1
            as_tuples = listing and is_open_ended(self.arguments[depth].domain)
            value = list(map(tuple, value.tolist())) if as_tuples else value.tolist()
        return value

    def _aligned(self, value: Any, depth: int) -> Any:
        """A pandas Series or DataFrame as a mapping by its labels, or as a list where it has none."""
        from sigma.tables.memory import is_unlabelled

        if depth >= len(self.arguments):
            raise DataError("this DataFrame has more axes than there are arguments to give")
        index, names = value.index, [argument.name for argument in self.arguments[depth:]]
        if value.ndim == 1:
            inner = [None if type(cell).__name__ == "NAType" else cell for cell in value.tolist()]
        elif self.names_arguments(value, depth):
            return list(value[names].itertuples(index=False, name=None))
        else:
            inner = [self._aligned(row, depth + index.nlevels) for _, row in value.astype(object).iterrows()]
        if not is_unlabelled(index) or isinstance(self.arguments[depth].domain, Integers):
            if index.has_duplicates:
                raise DataError(f"the label {quoted(index[index.duplicated()][0])} is given twice")
            return dict(zip(index, inner, strict=True))
        if value.ndim > 1 and len(inner) != self.size(depth) and any(isinstance(row, dict) for row in inner):
            raise DataError(f"{names[0]} has {self.size(depth)} values, but there are {len(inner)} unlabelled rows")
        return inner

    def names_arguments(self, frame: Any, depth: int) -> bool:
        """Whether a DataFrame has a row for each tuple of a fact."""
        names = sorted(argument.name for argument in self.arguments[depth:])
        return self.kind == "fact" and len(names) > 1 and sorted(map(str, frame.columns)) == names

    def _is_tuple(self, value: Any, depth: int) -> bool:
        """A tuple names one cell: of a fact, perhaps with its degree, or of jointly unique arguments."""
        left = len(self.arguments) - depth
        if type(value) is not tuple or self.kind == "signal" or not self._is_joint(value[:left], depth):
            return False
        if self.kind == "fact":
            return (
                len(value) in (left, left + 1)
                and not isinstance(value[0], list | Mapping)
                and (left > 1 or len(value) == 1)
            )
        return len(value) == left > 1 and all(argument.unique for argument in self.arguments[depth:])

    def _walk_list(self, values: Any, place: Place) -> Iterator[tuple[Place, float | None]]:
        depth = len(place)
        if isinstance(values, range) and values[MAX_PERCEIVED_CELLS:]:
            raise LimitError(f"a percept of {self.predicate.name} can cover {MAX_PERCEIVED_CELLS:,} cells at most")
        if self.is_positional(values, depth):
            self._refuse_if_ambiguous(values, depth)
            yield from self._walk_positions(values, place)
            return
        self._refuse_if_a_mask(values, depth)
        for member in sorted(values, key=repr) if isinstance(values, Set) else values:
            yield from self._walk(tuple(member) if isinstance(member, list) else member, place)

    def _refuse_if_a_mask(self, values: Any, depth: int) -> None:
        are_bits = self.kind == "fact" and all(type(value) is int and value in (0, 1) for value in values)
        if are_bits and len(set(values)) < len(values) and is_open_ended(self.arguments[depth].domain):
            raise DataError("integers name positions, but these repeat as degrees would; write Booleans or floats")

    def _walk_positions(self, values: Any, place: Place) -> Iterator[tuple[Place, float | None]]:
        size, argument = self.size(len(place)), self.arguments[len(place)]
        open_ended = is_open_ended(argument.domain)
        complete = (self.kind == "signal" or argument.unique) and not open_ended
        if len(values) > size or (len(values) < size and complete):
            raise DataError(f"{argument.name} has {size} values, but the list for it has {len(values)} items")
        for index, inner in enumerate(values):
            in_table = self.kind == "fact" and isinstance(inner, list) and len(place) + 1 < len(self.arguments)
            empty = open_ended and isinstance(inner, list | Set | Mapping) and not inner
            walk = self._walk_positions if in_table and not open_ended else self._walk
            yield from walk(None if empty else inner, (*place, index))

    def _refuse_if_ambiguous(self, values: Any, depth: int) -> None:
        """On a fact of the type 0..1, the list [0, 1] could hold the degrees, or the values that are true."""
        whole = self.kind == "fact" and len(values) <= 2 and all(type(value) is int for value in values)
        if whole and 0 in values and sorted(values) == self.labels(depth):
            degrees = [float(value) for value in values]
            raise DataError(f"{values} is ambiguous: write {set(values)} for what is true, or {degrees} for degrees")

    def is_positional(self, values: Any, depth: int) -> bool:
        """Whether a list has an item for each value of an argument, rather than listing the values that hold."""
        last = depth == len(self.arguments) - 1
        if isinstance(values, Set | range):
            return False
        if self.kind != "fact":
            return not (last and self.arguments[depth].unique and any(isinstance(value, str) for value in values))
        if is_open_ended(self.arguments[depth].domain):  # it has no length to go by, so only the items' types tell
            types = set(map(type, values)) - {bool}
            are_degrees = any(issubclass(each, float | np.floating) for each in types)
            listing = tuple | int | np.integer | str if last and not are_degrees else tuple
            return not any(issubclass(each, listing) for each in types)
        if len(values) != self.size(depth) or any(type(value) is tuple for value in values):
            return False
        if last:
            return all(value is None or (_is_number(value) and 0 <= value <= 1) for value in values)
        return all(not isinstance(value, list) or self.is_positional(value, depth + 1) for value in values)
