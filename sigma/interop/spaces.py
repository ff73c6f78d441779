"""A Gymnasium space as a flat list of numbers, in the order that the space gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from sigma.errors import DataError
from sigma.extras import require
from sigma.text import quoted

Numbers = Sequence[Any]


class Slot(NamedTuple):
    """One number of a space. Both bounds are included, and `key` is its name in a Dict, if it has one to itself."""

    low: float
    high: float
    scalar: Callable[[Any], Any]
    whole: bool
    boxed: bool = False
    key: object = None

    @property
    def start(self) -> int:
        """The number for which a type's first symbol stands."""
        return int(self.low) if self.whole and self.low > -math.inf else 0

    def rounded(self, number: float) -> float:
        """A real as the space would hold it, which is often as a float32."""
        with np.errstate(over="ignore"):
            return number if self.whole else float(self.scalar(number))


def slots_of(space: Any) -> list[Slot]:
    spaces = require("gymnasium.spaces", "gym")
    if isinstance(space, spaces.Dict):
        parts = {key: slots_of(part) for key, part in space.spaces.items()}
        return [s._replace(key=key) if len(part) == 1 else s for key, part in parts.items() for s in part]
    if isinstance(space, spaces.Tuple):
        return [slot for part in space.spaces for slot in slots_of(part)]
    if isinstance(space, spaces.Text):
        return [Slot(-math.inf, math.inf, str, True)]
    if isinstance(space, spaces.Box):
        low, high = np.where(space.bounded_below, space.low, -np.inf), space.high
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + (space.n - 1)
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + (space.nvec - 1)
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise DataError(f"the space {quoted(space)} is no fixed list of numbers; wrap the environment to make it one")
    scalar, whole, boxed = space.dtype.type, space.dtype.kind != "f", isinstance(space, spaces.Box)
    bounds = zip(np.ravel(low).tolist(), np.ravel(high).tolist(), strict=True)
    return [Slot(least, most, scalar, whole, boxed) for least, most in bounds]


def flattener(space: Any) -> Callable[[Any], Numbers]:
    """How an observation becomes a number for each slot."""
    parts = getattr(space, "spaces", None)
    if parts is None:
        return _array_flattener(space)
    keyed = isinstance(parts, Mapping)
    readers = {key: flattener(part) for key, part in (parts.items() if keyed else enumerate(parts))}

    def flatten(value: Any) -> Numbers:
        given = value if keyed else dict(enumerate(value)) if isinstance(value, tuple | list | np.ndarray) else None
        if not isinstance(given, Mapping) or given.keys() != readers.keys():
            raise _misfit(value, space)
        return [number for key, read in readers.items() for number in read(given[key])]

    return flatten


def _array_flattener(space: Any) -> Callable[[Any], Numbers]:
    shape, kinds = long_axes(space.shape or ()), "U" if space.dtype.kind == "U" else "biuf"
    shapes = shape, [math.prod(shape)]

    def flatten(value: Any) -> Numbers:
        if type(value) is int and not shape:
            return (value,)
        try:
            array = np.asarray(value)
        except ValueError:  # its rows differ in length
            raise _misfit(value, space) from None
        if array.dtype.kind not in kinds or long_axes(array.shape) not in shapes:
            raise _misfit(value, space)
        return array.ravel().tolist()

    return flatten


def long_axes(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _misfit(value: Any, space: Any) -> DataError:
    return DataError(f"the environment gave {quoted(value)}, which does not have the form of its space {quoted(space)}")


def unflatten(space: Any, numbers: Iterator[Any]) -> Any:
    """The member of a space that the next numbers make."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, Mapping):
        return {key: unflatten(part, numbers) for key, part in parts.items()}
    if parts is not None:
        return tuple(unflatten(part, numbers) for part in parts)
    if not hasattr(space, "low") and not space.shape:  # Discrete or Text
        return next(numbers)
    return np.array(list(islice(numbers, math.prod(space.shape))), space.dtype).reshape(space.shape)


def positions_for(names: Sequence[object], slots: Sequence[Slot]) -> list[int]:
    """The slot of each name. A name that is the key of one slot takes that one, and the rest go in order."""
    keyed: dict[str, list[int]] = {}
    for position, slot in enumerate(slots):
        if slot.key is not None:
            keyed.setdefault(_plain(slot.key), []).append(position)
    found = [keyed.pop(_plain(name), []) if keyed else [] for name in names]
    rest = iter(sorted(set(range(len(slots))) - {same[0] for same in found if len(same) == 1}))
    return [same[0] if len(same) == 1 else next(rest) for same in found]


def _plain(name: object) -> str:
    return str(name).casefold().replace("-", "_").replace(" ", "_")
