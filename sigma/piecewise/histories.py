"""Histories: the values of consecutive cycles, as one function."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.piecewise import entries, regions
from sigma.piecewise.axis import CYCLE, Axis, Kind
from sigma.piecewise.domains import Integers, grows, is_open_ended
from sigma.piecewise.entries import Part
from sigma.piecewise.grid import Floats, Indices
from sigma.piecewise.mixtures import Mixture, stacked
from sigma.piecewise.selection import plain_index
from sigma.piecewise.value import Piecewise


class Ragged(Piecewise):
    """As a whole it is as long as its longest cycle, with 0 past the others' ends. One cycle has its own length.

    Its source is the value of each cycle.
    """

    __slots__ = ()

    def _select(self, labels: Mapping[int, object]) -> Any:
        index = plain_index(self._axes[0].domain, labels.get(0))
        if index is None:
            return super()._select(labels)
        value, rest = self._source[index], {p - 1: label for p, label in labels.items() if p}
        return value._select(rest) if rest else value

    def __iter__(self) -> Iterator[Any]:
        return iter(self._source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ragged, (self._name, self._axes, self._kind, None, list(self._source))

    def _gather(self) -> list[Part]:
        return Piecewise.rows(self._name, self._axes, _as_rows(self._source), self._kind).parts

    def _array(self) -> Floats:
        arrays = [value._dense for value in self._source]
        if any(array is None for array in arrays) or any(grows(axis.domain) or axis.real for axis in self._axes):
            return super()._array()
        entries.check_size(shape := [axis.size for axis in self._axes])
        values = np.zeros(shape)
        for row, array in zip(values, arrays, strict=True):
            row[*map(slice, array.shape)] = array
        return values


class Packed(Sequence[Piecewise]):
    """The values of some cycles, end to end along their first axis, which is open-ended. The others are fixed.

    Each is made when it is read. To keep thousands of them costs more than to make them.
    """

    def __init__(self, name: str, axes: Sequence[Axis], kind: Kind, values: Floats, lengths: Indices) -> None:
        self.name, self.axes, self.kind, self.lengths = name, axes, kind, lengths
        self.values = values if kind == "signal" else np.maximum(values, 0, out=values)  # see `Piecewise._signed`
        self._edges = [0, *lengths.cumsum().tolist()]
        self._axes_by_length = {length: self._axes_of(length) for length in set(lengths.tolist())}

    def _axes_of(self, length: int) -> Sequence[Axis]:
        first, *others = self.axes
        assert isinstance(first.domain, Integers)
        return Axis(first.name, first.domain.first(length), first.unique), *others

    @cached_property
    def best(self) -> NDArray[Any] | None:
        """That of every position, or None if positions are not rows."""
        whole = Piecewise(self.name, [_cycles(1, len(self.values)), *self.axes[1:]], self.kind, self.values)
        return whole.best() if any(axis.unique for axis in self.axes) and not self.axes[0].unique else None

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, cycle: Any) -> Any:
        return self._between(self._edges[cycle := range(len(self))[cycle]], self._edges[cycle + 1])

    def __iter__(self) -> Iterator[Piecewise]:
        return map(self._between, self._edges, self._edges[1:])

    def _between(self, start: int, stop: int) -> Piecewise:
        value = _Unpacked()
        value._name, value._axes, value._kind = self.name, self._axes_by_length[stop - start], self.kind
        value._packed, value._start, value._stop, value._parts = self, start, stop, None
        return value


class _Unpacked(Piecewise):
    """One cycle's value. A corpus has thousands, so the commonest ways to read one are short."""

    __slots__ = ("_packed", "_start", "_stop")
    __init__ = object.__init__
    _source = None
    _packed: Packed
    _start: int
    _stop: int

    @property
    def _dense(self) -> Floats:  # type: ignore[override]
        return self._packed.values[self._start : self._stop]

    def to_numpy(self) -> Floats:
        return self._packed.values[self._start : self._stop].copy()

    def best(self) -> Any:
        return super().best() if (best := self._packed.best) is None else best[self._start : self._stop].copy()


def by_position(history: Piecewise) -> tuple[Axis, Indices, Piecewise] | None:
    """The first open-ended universal axis, its length in each cycle, and a history with an entry for each row."""
    along = [p for p, axis in enumerate(history._axes) if is_open_ended(axis.domain) and not axis.unique]
    if not (along and isinstance(history, Ragged)):
        return None
    position, source = along[0], history._source
    if isinstance(source, Packed):
        axes = [_cycles(1, len(source.values)), *source.axes[1:]]
        return history._axes[position], source.lengths, Piecewise(source.name, axes, source.kind, source.values)
    lengths = np.array([value.axes[position - 1].size for value in source])
    starts, parts = np.cumsum(lengths) - lengths, []
    for part in history.parts:
        coordinates = part.coordinates.copy()
        coordinates[:, 0] = starts[coordinates[:, 0]] + coordinates[:, position]
        parts.append(regions.without(replace(part, coordinates=coordinates), {position: []}))
    axes = [_cycles(1, int(lengths.sum())), *history._axes[1:position], *history._axes[position + 1 :]]
    parts = parts if any(axis.real for axis in axes) else [part.summed() for part in parts]
    return history._axes[position], lengths, history._of_parts(axes, parts)


def _cycles(first: int, count: int) -> Axis:
    return Axis(CYCLE, Integers(CYCLE, first, first + count - 1), False)


def _as_rows(values: Sequence[Piecewise]) -> list[tuple[tuple[int, ...], Piecewise]]:
    return [((cycle,), value) for cycle, value in enumerate(values)]


def stack(name: str, values: Sequence[Piecewise], first_cycle: int = 1) -> Piecewise:
    """A history: the values of consecutive cycles along a new, leading axis."""
    cycles = _cycles(first_cycle, len(values))
    if not values:
        return Piecewise.dense(name, [cycles], np.empty(0), "signal")
    last = values[-1]  # Growing types never shrink, so the last value's axes hold all the others'.
    axes = [replace(axis, grid=None) for axis in last.axes]
    if ragged := [position for position, axis in enumerate(axes) if is_open_ended(axis.domain)]:
        for position in ragged:
            axes[position] = max([value._axes[position] for value in values], key=attrgetter("domain.high"))
    if isinstance(last, Mixture):
        return stacked(name, [cycles, *axes], [value for value in values if isinstance(value, Mixture)])
    if ragged:
        return Ragged(name, [cycles, *axes], last.kind, None, values)
    arrays = [value._dense for value in values if value._dense is not None]
    if len(arrays) == len(values) and len({a.shape for a in arrays}) == 1 and not any(a.real for a in axes):
        return Piecewise.dense(name, [cycles, *axes], np.stack(arrays), last.kind)
    return Piecewise.rows(name, [cycles, *axes], _as_rows(values), last.kind)
