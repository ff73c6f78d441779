"""The labelled, immutable piecewise function that beliefs, functions and histories all are."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.piecewise import entries, regions, summaries
from sigma.piecewise.axis import CYCLE, Axis, Kind
from sigma.piecewise.domains import Reals, Region, Symbols
from sigma.piecewise.entries import Part
from sigma.piecewise.grid import Floats, Indices
from sigma.piecewise.labels import label_of
from sigma.piecewise.numeric import Numeric
from sigma.piecewise.regions import Cover
from sigma.piecewise.selection import cover_of_label, is_whole, narrowed, plain_index

Cells = Floats | tuple[float, ...]

_WHOLE = slice(0, None)
_ZERO = np.zeros(())  # which NumPy need not convert on each call


class Piecewise(Numeric):
    """A function of labelled axes: symbols, integers, and reals cut into polynomial pieces.

    On a real axis it holds densities (degrees, for a fact), and masses at exact points. The constructors trust
    their input and keep it without copying, so the caller must not change it afterwards.
    """

    __slots__ = ("_axes", "_by_first_index", "_dense", "_kind", "_name", "_parts", "_source", "status")
    status: str  # only a posterior has one

    def __init__(
        self,
        name: str,
        axes: Sequence[Axis],
        kind: Kind,
        dense: Floats | None = None,
        source: Any = None,
        parts: list[Part] | None = None,
    ) -> None:
        self._name, self._axes, self._kind = name, axes, kind
        self._dense, self._source, self._parts = dense, source, parts

    @staticmethod
    def dense(name: str, axes: Sequence[Axis], values: Floats, kind: Kind) -> Piecewise:
        """From an array with a dimension for each axis."""
        if len(axes) == 1 or (len(axes) == 2 and axes[0].is_state and kind != "function"):
            return vector(name, axes, kind, values if len(axes) == 1 else values[0], _WHOLE)
        return Piecewise(name, axes, kind, values)

    @staticmethod
    def sparse(name: str, axes: Sequence[Axis], coordinates: Indices, values: Floats, kind: Kind) -> Piecewise:
        """From distinct `coordinates` [entries, axes] and their `values`; the rest is 0."""
        return Piecewise(name, axes, kind, None, (coordinates, values))

    @staticmethod
    def rows(name: str, axes: Sequence[Axis], rows: list[tuple[tuple[int, ...], Piecewise]], kind: Kind) -> Piecewise:
        """From the indices of each row on the discrete universal axes, and its function of the other axes."""
        if len(rows) == 1 and not rows[0][0]:  # there are no axes but the row's own
            return rows[0][1]
        return Piecewise(name, axes, kind, None, rows)

    @property
    def name(self) -> str:
        """The name of its predicate or function."""
        return self._name

    @property
    def kind(self) -> Kind:
        """Whether it is a fact, a distribution, a signal or a function."""
        return self._kind

    @property
    def axes(self) -> tuple[Axis, ...]:
        """All the axes, a belief's hidden `state` included."""
        return tuple(self._axes)

    @property
    def shown(self) -> list[int]:
        """The positions of the axes that take a label: all but a belief's `state`."""
        return [p for p, axis in enumerate(self._axes) if not axis.is_state or self._kind == "function"]

    @property
    def is_history(self) -> bool:
        """Whether its first axis counts cycles."""
        return bool(self._axes) and self._axes[0].name == CYCLE and not self._axes[0].unique

    @property
    def parts(self) -> list[Part]:
        """The non-zero entries, grouped by the grids that they lie on."""
        if self._parts is None:
            self._parts = self._gather()
        return self._parts

    @property
    def pieces(self) -> int:
        """The most pieces and exact points that any row has on a real axis, or 0 if there is none."""
        grids = [grid for part in self.parts for grid in part.grids.values()]
        return max((grid.pieces + len(grid.atoms) for grid in grids), default=0)

    # Reading

    def __getitem__(self, key: Any) -> Any:
        """Fix the leading axes: a float if none is left, and otherwise a Piecewise. See `at`."""
        labels = key if type(key) is tuple else (key,)
        if self._dense is not None and len(labels) == len(self._axes):
            indices = tuple(map(plain_index, [axis.domain for axis in self._axes], labels))
            if None not in indices:
                return self._settled(float(self._dense[indices]))
        positions = range(len(self._axes)) if len(labels) == len(self._axes) else self.shown
        if len(labels) > len(positions):
            raise UnknownNameError(f"{self._signature()} takes {len(positions)} label(s), not {len(labels)}")
        return self._select(dict(zip(positions, labels, strict=False)))

    def at(self, /, **labels: Any) -> Any:
        """Fix axes by name: a float if none is left, and otherwise a Piecewise.

        A real label reads the mass at that exact point, or else the density. A slice, which leaves out its stop,
        gives the mass of that part of a unique axis, and narrows a universal one.
        """
        return self._select({self._position(name): label for name, label in labels.items()})

    def read(self, where: Sequence[Region]) -> float:
        """Read a region of each axis as a condition does: sum the unique ones, then maximise (a signal: sum)."""
        covers = self._covers(where)
        if self._dense is not None and None not in (indices := tuple(map(regions.single_index, covers))):
            return self._settled(float(self._dense[indices]))
        return self._bounded(regions.read(self._axes, self.parts, covers, self._kind), dict(enumerate(covers)))

    def within(self, where: Sequence[Region]) -> Piecewise:
        """The same function, but 0 outside a region of each axis."""
        covers = dict(enumerate(self._covers(where)))
        return self._of_parts(self._axes, [regions.restrict(self._axes, part, covers) for part in self.parts])

    def best(self) -> Any:
        """The label of the greatest value: a tuple for several axes, and None if all is 0.

        With universal axes beside unique ones, or in a history, it is an array that has each row's best.
        """
        rows, over = self._split()
        if not over:
            raise DataError(f"{self._signature()} is a single number, so it has no best label")
        has_reals = any(axis.real for axis in self._axes)
        if isinstance(self._source, tuple) and not (rows or has_reals or self._signed()):
            coordinates, values = self._source
            return summaries.best_entry(self._axes, coordinates, values, over)
        if has_reals or (self._dense is None and not self._signed()):
            return summaries.best_of_parts(self._axes, self.parts, rows, over)[()]
        return summaries.best_of_dense(self._axes, self._array(), rows, over)[()]

    def mean(self, axis: Any = None, **options: Any) -> Any:
        """The expected value of the unique axis of numbers, or of the one named `axis`; NaN where all is 0.

        It is a float if at most one row holds anything, and otherwise (always, in a history) an array with each
        row's mean. With no unique axis, it is NumPy's mean of the values, and takes NumPy's `options`.
        """
        if not any(each.unique for each in self._axes):
            return self._average(axis, options)
        return self._by_row(*summaries.row_means(self._axes, self.parts, self._split()[0], self._averaged(axis)))

    def std(self, axis: Any = None, **options: Any) -> Any:
        """The standard deviation, given as `mean` gives the mean."""
        if not any(each.unique for each in self._axes):
            return np.std(
                self.to_numpy(), self.shown.index(self._position(axis)) if isinstance(axis, str) else axis, **options
            )
        rows, _, covariances = self._moments([self._averaged(axis)])
        return self._by_row(rows, np.sqrt(np.maximum(covariances[:, 0, 0], 0)))

    def cov(self) -> Floats:
        """The covariance matrix of the unique axes of numbers, in declared order; with several rows, one for each."""
        numbers = [p for p, axis in enumerate(self._axes) if axis.unique and not isinstance(axis.domain, Symbols)]
        rows, _, covariances = self._moments(numbers or [self._averaged(None)])
        return np.asarray(self._by_row(rows, covariances))

    def _moments(self, positions: Sequence[int]) -> tuple[Indices, Floats, Floats]:
        return summaries.row_moments(self._axes, self.parts, self._split()[0], positions)

    def _by_row(self, filled: Indices, values: Floats) -> Any:
        if len(values) <= 1 and not self.is_history:
            value = values[0] if len(values) else np.full(values.shape[1:], np.nan)
            return value if value.ndim else float(value)
        shape = [*(self._axes[position].size for position in self._split()[0]), *values.shape[1:]]
        entries.check_size(shape)
        result = np.full(shape, np.nan)
        result[tuple(filled.T)] = values
        return result

    def items(self, limit: int | None = None) -> list[tuple[Any, float]]:
        """The label, or tuple of labels, and the value of each non-zero entry, up to `limit` of them.

        A piece of a real axis is a `Span`, with its mass if the axis is unique and otherwise its average.
        """
        columns, values = summaries.listing(self._axes, self._first_parts(limit), limit)
        labels = summaries.keys([columns[position] for position in self.shown], len(values))
        return list(zip(labels, (values if self._signed() else np.maximum(values, 0)).tolist(), strict=True))

    def labels(self, axis: str | None = None) -> list[Any]:
        """The labels along the first or the named dimension of `to_numpy()`; on a real axis, the points sampled."""
        if axis is None and not self.shown:
            return []
        position = self.shown[0] if axis is None else self._position(axis)
        if self._axes[position].real and self._dense is None:
            return entries.gridded(self._axes, entries.joined(self._axes, self.parts))[position].labels
        return self._axes[position].labels

    # Other forms

    def to_numpy(self) -> Floats:
        """A new array, with a dimension for each axis in declared order. `labels` names its entries."""
        values = self._array() if (dense := self._dense) is None else dense
        if 1 in values.shape:  # which a hidden state's axis has
            values = values.reshape([values.shape[position] for position in self.shown])
        return np.array(values, np.float64) if self._signed() else np.asarray(np.maximum(values, _ZERO))

    def to_pandas(self) -> Any:
        """A Series of `items()`, indexed by label. Discrete values keep their zeros, unless they are held sparsely."""
        from sigma.piecewise.export import to_pandas

        return to_pandas(self, complete=self._dense is not None and not any(axis.real for axis in self._axes))

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`: the name, kind, axes and non-zero entries."""
        from sigma.piecewise.export import to_json

        return to_json(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw on the Matplotlib axes `ax`, or on a new figure, and return the axes."""
        from sigma.piecewise.plots import plot

        return plot(self, ax)

    def __repr__(self) -> str:
        from sigma.piecewise.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from sigma.piecewise.display import as_html

        return as_html(self)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else repr(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.to_numpy(), dtype)

    def __float__(self) -> float:
        if self.shown:
            raise DataError(f"{self._signature()} is not a single number; give it labels, or take its mean() or best()")
        return float(self.to_numpy())

    def __int__(self) -> int:
        return int(float(self))

    def __bool__(self) -> bool:
        return any(part.blocks.any() for part in self.parts)

    def __len__(self) -> int:
        if not self.shown:
            raise TypeError(f"{self._name} is a single number, and has no length")
        first = self._axes[self.shown[0]]
        return len(self.labels()) if first.real else first.size

    def __iter__(self) -> Iterator[Any]:
        """The values, or the rows, along the first axis."""
        if not self.shown:
            raise TypeError(f"{self._name} is a single number, and cannot be iterated")
        if len(self.shown) == 1:
            return iter(self.to_numpy().tolist())
        return (self._select({self.shown[0]: label}) for label in self.labels())

    def __contains__(self, key: object) -> bool:
        """Whether anything is held at these labels."""
        try:
            return bool(self[key])
        except UnknownNameError:
            return False

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Piecewise):
            return self.shown == other.shown and dict(self.items()) == dict(other.items()) and self._same_curves(other)
        return NotImplemented if self.shown else float(self) == other

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self._parts if self._dense is None and self._source is None else None
        return Piecewise, (self._name, self._axes, self._kind, self._dense, self._source, parts)

    # Internals

    def _signed(self) -> bool:
        """Whether a negative value is meant; in a density or a degree it can only be rounding."""
        if self._kind == "function":
            return not any(axis.unique and axis.real for axis in self._axes)
        return self._kind == "signal"

    def _settled(self, value: float) -> float:
        return value if value >= 0 or self._signed() else max(value, 0.0)

    def _bounded(self, value: float, covers: Mapping[int, Cover]) -> float:
        """A polynomial may overshoot a degree or a probability by a little. Only a density can truly pass 1."""
        reals = [cover for cover in covers.values() if isinstance(cover, Region)]
        bounded = self._kind == "fact" or (self._kind == "distribution" and not any(cover.labels for cover in reals))
        return self._settled(1.0 if reals and bounded and 1 < value < 1.001 else value)

    def _signature(self) -> str:
        return f"{self._name}({' '.join(self._axes[position].name for position in self.shown)})"

    def _position(self, name: str) -> int:
        names = [axis.name for axis in self._axes]
        if name not in names:
            raise UnknownNameError(f"{self._signature()} has no axis {name}{did_you_mean(name, names)}")
        return names.index(name)

    def _covers(self, where: Sequence[Region]) -> list[Cover]:
        return [regions.cover_of(axis, region, self._kind) for axis, region in zip(self._axes, where, strict=True)]

    def _split(self) -> tuple[list[int], list[int]]:
        """The axes that tell rows apart, and those that a row ranges over."""
        shown = self.shown
        if any(self._axes[position].unique for position in shown):
            rows = [position for position in shown if not self._axes[position].unique]
        else:
            rows = shown[:1] if self.is_history and len(shown) > 1 else []
        for axis in (self._axes[position] for position in rows if self._axes[position].real):
            raise DataError(
                f"{self._signature()} has a row for every real {axis.name}; pick one with at({axis.name}=...)"
            )
        return rows, [position for position in shown if position not in rows]

    def _averaged(self, name: str | None) -> int:
        numbers = [p for p, axis in enumerate(self._axes) if axis.unique and not isinstance(axis.domain, Symbols)]
        if name is not None:
            numbers = [self._position(name)] if self._position(name) in numbers else []
        if not numbers:
            raise DataError(f"{self._signature()} has no mean, which needs a unique argument of numbers; try best()")
        if len(numbers) > 1:
            first = self._axes[numbers[0]].name
            raise DataError(f'{self._signature()} has several means; name one, as in mean("{first}")')
        return numbers[0]

    def _average(self, axis: str | int | None, options: Mapping[str, Any]) -> Any:
        if any(each.real for each in self._axes):
            raise DataError(f"{self._signature()} is not a distribution, so it has no mean")
        dimension = self.shown.index(self._position(axis)) if isinstance(axis, str) else axis
        mean = self.to_numpy().mean(dimension, **options)
        return mean if mean.ndim else float(mean)

    def _same_curves(self, other: Piecewise) -> bool:
        return not self.pieces or np.array_equal(self.to_numpy(), other.to_numpy())

    def _array(self) -> Floats:
        if self._dense is not None:
            return self._dense
        return entries.to_dense(self._axes, entries.joined(self._axes, self.parts))

    def _gather(self) -> list[Part]:
        axes = self._axes
        if self._dense is not None:
            return [entries.from_dense(axes, self._dense)]
        if isinstance(self._source, tuple):
            return [entries.from_sparse(axes, *self._source)]
        parts = [entries.in_row(axes, index, row.axes, part) for index, row in self._source for part in row.parts]
        return parts if any(axis.real for axis in axes) else [entries.joined(axes, parts).summed()]

    def _of_parts(self, axes: Sequence[Axis], parts: list[Part]) -> Piecewise:
        if len(parts) == 1:
            return Piecewise(self._name, entries.gridded(axes, parts[0]), self._kind, parts=parts)
        return Piecewise(self._name, [replace(axis, grid=None) for axis in axes], self._kind, parts=parts)

    def _select(self, labels: Mapping[int, object]) -> Any:
        """Sum over the labelled axes, except that a slice of a universal axis narrows it."""
        axes, value, fixed = self._axes, self, {}
        for position, label in labels.items():
            if is_whole(label):
                continue
            try:
                cover = cover_of_label(axes[position], label, self._kind)
            except DataError as error:
                raise UnknownNameError(f"{self._signature()}: {error}") from None
            if axes[position].unique or not isinstance(label, slice | summaries.Span):
                fixed[position] = cover
            else:
                value = value._narrow(position, cover)
        return value._sum(fixed)

    def _narrow(self, position: int, cover: Cover) -> Piecewise:
        axes = list(self._axes)
        if isinstance(cover, Region):
            return self._of_parts(axes, [regions.restrict(axes, part, {position: cover}) for part in self.parts])
        span = cover[0] if cover else range(0)
        axes[position] = narrowed(axes[position], span)
        if self._dense is not None:
            return Piecewise(self._name, axes, self._kind, self._dense.take(span, position))
        shift = span.start * (np.arange(len(axes)) == position)
        parts = [regions.restrict(axes, part, {position: cover}) for part in self.parts]
        return self._of_parts(axes, [replace(part, coordinates=part.coordinates - shift) for part in parts])

    def _first_parts(self, count: int | None) -> list[Part]:
        """Parts that hold the first `count` entries, so that showing a long history need not go through all of it."""
        if count is not None and self._dense is not None and self._axes and not any(axis.real for axis in self._axes):
            head = entries.from_dense(self._axes, self._dense[:count])
            if len(head.blocks) >= count:
                return [head]
        return self.parts

    def _near(self, indices: Mapping[int, int]) -> list[Part]:
        """The parts that can hold these indices. A long history has a part for each cycle, too many to search."""
        if len(self.parts) <= 1 or 0 not in indices:
            return self.parts
        if not hasattr(self, "_by_first_index"):
            groups: dict[int, list[Part]] = {}
            for part in self.parts:
                for index in set(part.coordinates[:, 0].tolist()):
                    groups.setdefault(index, []).append(part)
            self._by_first_index = groups
        return self._by_first_index.get(indices[0], [])

    def _sum(self, covers: dict[int, Cover]) -> Any:
        left = [axis for position, axis in enumerate(self._axes) if position not in covers]
        single = all(position in covers for position in self.shown)
        indices = {p: index for p, cover in covers.items() if (index := regions.single_index(cover)) is not None}
        if self._dense is not None and len(indices) == len(covers):
            values = self._dense[tuple(indices.get(position, slice(None)) for position in range(len(self._axes)))]
            return self._settled(float(values.item())) if single else self.dense(self._name, left, values, self._kind)
        parts = [regions.without(part, covers) for part in regions.total(self._axes, self._near(indices), covers)]
        if not single:
            return self._of_parts(left, parts)
        return self._bounded(float(sum(part.blocks.sum() for part in parts)), covers)


class _Vector(Piecewise):
    """The commonest value, and the quickest to make and read: one axis, whose entries are a run of some cells."""

    __slots__ = ("_cells", "_run")
    __init__ = object.__init__  # see `vector`
    _source = None
    _cells: Cells
    _run: slice

    @property
    def _dense(self) -> Floats:  # type: ignore[override]
        values = np.asarray(self._cells[self._run])
        return values if len(self._axes) == 1 else values[None]

    def __getitem__(self, key: Any) -> Any:
        index = plain_index(self._axes[-1].domain, key)
        return super().__getitem__(key) if index is None else float(self._cells[self._run.start + index])

    def best(self) -> Any:
        values, domain = self._cells[self._run], self._axes[-1].domain
        if type(domain) is not Reals and len(values):
            index = values.index(max(values)) if isinstance(values, tuple) else operator.index(values.argmax())
            if index or values[0]:
                return label_of(domain, index)  # type: ignore[arg-type]
        return super().best()

    def items(self, limit: int | None = None) -> list[tuple[Any, float]]:
        last, values = self._axes[-1], self._dense.ravel()
        if last.real or not self.shown:
            return super().items(limit)
        indices = values.nonzero()[0][:limit]
        held = values[indices] if self._signed() else np.maximum(values[indices], 0.0)
        return list(zip(summaries.labels_at(last, indices), held.tolist(), strict=True))

    def mean(self, axis: Any = None, **options: Any) -> Any:
        last = self._axes[-1]
        if axis is None and last.unique and not isinstance(last.domain, Symbols):
            return summaries.vector_mean(last, self._dense)
        return super().mean(axis, **options)


def vector(name: str, axes: Sequence[Axis], kind: Kind, cells: Cells, run: slice) -> Piecewise:
    """A query makes many, and Python calls a function in half the time that it takes to call an `__init__`."""
    value = _Vector()
    value._name, value._axes, value._kind = name, axes, kind
    value._cells, value._run, value._parts = cells, run, None
    return value
