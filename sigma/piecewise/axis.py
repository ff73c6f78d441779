"""One dimension of a piecewise function."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from sigma.piecewise.domains import STATE, Domain, Integers, Reals, Symbols
from sigma.piecewise.grid import EMPTY_GRID, Floats, Grid
from sigma.piecewise.labels import label_of

Kind = Literal["fact", "distribution", "signal", "function"]

# The name of a history's leading axis.
CYCLE = "cycle"


class Axis(Struct, frozen=True, dict=True):
    """An argument or variable. A discrete axis has an entry for each value of its type; a real one has its grid's."""

    name: str
    domain: Domain
    unique: bool
    grid: Grid | None = None

    @cached_property
    def real(self) -> bool:
        return isinstance(self.domain, Reals)

    @cached_property
    def is_state(self) -> bool:
        return self.domain.name == STATE.name and self.domain == STATE

    @property
    def discrete(self) -> Symbols | Integers:
        assert not isinstance(self.domain, Reals)
        return self.domain

    @property
    def size(self) -> int:
        return (self.grid or EMPTY_GRID).size if self.real else self.discrete.size

    @cached_property
    def moments(self) -> Floats:
        """On an axis of numbers, what each entry counts for in the mass and in the first moment: [entries, 2]."""
        weights = (self.grid or EMPTY_GRID).weights if self.real else np.ones(self.size)
        return np.array([weights, weights * np.array(self.labels)]).T

    @property
    def labels(self) -> list[str | int | float]:
        """The label of each entry; on a real axis, the point at which it lies."""
        if self.real:
            return (self.grid or EMPTY_GRID).points.tolist()
        return [label_of(self.discrete, index) for index in range(self.size)]
