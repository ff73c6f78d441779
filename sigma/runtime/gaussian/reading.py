"""From Python values to the percepts of a Gaussian predicate."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sigma.errors import DataError, did_you_mean
from sigma.language.model import Predicate
from sigma.piecewise import EVERYTHING, Reals, Region, is_open_ended, number_of
from sigma.piecewise.gaussian import GREATEST_VALUE, Normal
from sigma.runtime.percepts.reading import Item, Place, Reader
from sigma.runtime.vocabulary import Vocabulary
from sigma.text import quoted


class GaussianReader(Reader):
    """Rows are nested as usual. A row is a number or a normal for each real argument: in order, or by name."""

    def __init__(self, predicate: Predicate, vocabulary: Vocabulary) -> None:
        super().__init__(predicate, vocabulary)
        self.positions.sort(key=lambda position: predicate.arguments[position].unique)
        self.arguments = [predicate.arguments[position] for position in self.positions]
        self.names = [argument.name for argument in self.arguments if argument.unique]
        self.depth = len(self.arguments) - len(self.names)

    def items(self, value: Any, row: Sequence[Any] = ()) -> list[Item]:
        """A label past those of the row names a real argument."""
        for name in reversed(row[self.depth :]):
            value = {name: value}
        return super().items(value, row[: self.depth])

    def whole_place(self, place: Place) -> Place:
        given = dict(zip(self.positions, place, strict=True))
        return tuple(given.get(position, 0) for position in range(len(self.predicate.arguments)))

    def _walk(self, value: Any, place: Place) -> Iterator[tuple[Place, float | None]]:
        if hasattr(value, "to_numpy") and hasattr(value, "index") and len(place) < self.depth:
            value = self._aligned(value, len(place))
        elif hasattr(value, "to_dict") and set(getattr(value, "index", ())) <= set(self.names):
            value = value.to_dict()
        elif hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biufOU":
            value = np.asanyarray(value).tolist()  # in which a masked cell is None
        if len(place) == self.depth:
            regions = self._regions(value)
            if not (self.predicate.closed and all(region.everything for region in regions)):
                yield place + regions, 1.0
        elif isinstance(value, Mapping):
            for key, inner in value.items():
                yield from self._walk(
                    inner,
                    self._extended(place, key if type(key) is tuple and len(key) <= self.depth - len(place) else [key]),
                )
        elif isinstance(value, list | tuple):
            argument, size = self.arguments[len(place)], self.size(len(place))
            if len(value) > size or (len(value) < size and not is_open_ended(argument.domain)):
                raise DataError(f"{argument.name} has {size} values, but the list for it has {len(value)} items")
            for index, inner in enumerate(value):
                yield from self._walk(inner, (*place, index))
        elif value is not None:
            name = self.arguments[len(place)].name
            raise DataError(f"{quoted(value)} is one value, but a list or a mapping over {name} is needed")

    def _regions(self, value: Any) -> tuple[Region, ...]:
        names = self.names
        if isinstance(value, Mapping):
            for name in value.keys() - names:
                raise DataError(f"it has no real argument {quoted(name)}{did_you_mean(name, names)}")
            value = [value.get(name) for name in names]
        elif value is None or not isinstance(value, list | tuple):
            value = [value] * (len(names) if value is None else 1)
        if len(value) != len(names):
            wanted = "a number or a normal" + f" for each of {', '.join(names)}" * (len(names) > 1)
            raise DataError(f"it holds a Gaussian, and takes {wanted}, not {len(value)} value(s)")
        return tuple(map(_region, value))


def _region(value: Any) -> Region:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return EVERYTHING
    if isinstance(value, Normal):
        return value
    number = None if isinstance(value, list | tuple | slice | Mapping | Reals) else number_of(value)
    if number is None or abs(number) > GREATEST_VALUE:
        raise DataError(f"{quoted(value)} is neither a number within ±{GREATEST_VALUE:g} nor a normal")
    return Region((float(number),))
