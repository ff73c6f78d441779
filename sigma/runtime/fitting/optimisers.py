"""Two ways uphill. Each yields the points that it accepts, for as long as it can find any."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, Protocol, TypeVar

import numpy as np

from sigma.piecewise.grid import Floats, Indices

# L-BFGS remembers this many steps, and shortens a step this many times before it gives up.
MEMORY, MOST_SHORTENINGS = 8, 12
# A step must gain this share of what its slope promised.
SUFFICIENT = 1e-4
# A difference is taken over this share of a parameter's size.
NUDGE = 1e-4


class Scored(Protocol):
    vector: Floats

    @property
    def score(self) -> float: ...


Point = TypeVar("Point", bound=Scored)
# Gives None for a vector that the model cannot run with.
Trial = Callable[[Floats], Point | None]


def accelerated_em(point: Point, attempt: Trial[Point], improved: Callable[[Point], Floats]) -> Iterator[Point]:
    """SQUAREM (Varadhan and Roland, 2008): two steps of EM show a curve, and a third point is tried far along it."""
    longest = 4.0
    while second := attempt(improved(point)):
        first_step, third = second.vector - point.vector, improved(second)
        if np.allclose(third, second.vector, rtol=0, atol=1e-9):  # as it is at once, if nothing is hidden
            yield second
            return
        bend = third - second.vector - first_step
        length = float(np.clip(np.linalg.norm(first_step) / (np.linalg.norm(bend) + 1e-300), 1.0, longest))
        leap = (
            attempt(point.vector + 2 * length * first_step + length**2 * bend) if second.score > point.score else None
        )
        landing = leap and (leap if length == 1.0 else attempt(improved(leap)))
        if landing and landing.score >= second.score:
            point, longest = landing, longest * (4 if length == longest else 1)
        else:
            point, longest = second, max(longest / 4, 1.0)
        yield point


def l_bfgs(
    point: Point,
    attempt: Trial[Point],
    height: Callable[[Point], float],
    slopes_at: Callable[[Point], Floats],
    curvatures_at: Callable[[Point], Floats],
) -> Iterator[Point]:
    """Limited-memory BFGS (Nocedal, 1980). It backs off from a step at which a number overflows, as from a bad one."""
    steps: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    slopes = slopes_at(point)
    while slopes.any():
        direction = _direction(slopes, steps, curvatures_at(point))
        length, promised = 1.0 if steps else min(1.0, 1.0 / np.abs(direction).max()), float(slopes @ direction)
        for _ in range(MOST_SHORTENINGS):
            tried = attempt(point.vector + length * direction)
            if tried and height(tried) >= height(point) + SUFFICIENT * length * promised:
                break
            length /= 4
        else:
            return
        step, change = length * direction, slopes - (slopes := slopes_at(tried))
        if (curvature := float(step @ change)) > 0:
            steps.append((step, change, curvature))
        else:
            steps.clear()
        yield (point := tried)


class Differences(Generic[Point]):
    """A score's derivatives in the `free` parameters. Its curvatures are found once, and correct each later slope."""

    def __init__(self, attempt: Trial[Point], free: Indices, sizes: Floats) -> None:
        self._attempt, self._free, self._nudges = attempt, free, NUDGE * sizes
        self._bends: Floats | None = None

    def _rises(self, point: Point, sign: int) -> Floats:
        """The score's change for each unit of each parameter."""
        rises = np.zeros(len(point.vector))
        for k in self._free:
            vector = point.vector.copy()
            vector[k] += sign * self._nudges[k]
            rises[k] = ((self._attempt(vector) or point).score - point.score) / self._nudges[k]
        return rises

    def slopes(self, point: Point) -> Floats:
        rises = self._rises(point, 1)
        if self._bends is None:
            self._bends = (rises + self._rises(point, -1)) / 2
        return rises - self._bends

    def curvatures(self, _: Point) -> Floats:
        """No parameter is taken to be so flat that one nat would move it by more than its size."""
        assert self._bends is not None
        curvatures, nudges = np.ones(len(self._bends)), self._nudges[self._free]
        curvatures[self._free] = np.maximum(2 * abs(self._bends[self._free]) / nudges, (NUDGE / nudges) ** 2)
        return curvatures


def _direction(slopes: Floats, steps: deque[tuple[Floats, Floats, float]], curvatures: Floats) -> Floats:
    direction, shares = slopes.copy(), []
    for step, change, curvature in reversed(steps):
        shares.append(step @ direction / curvature)
        direction -= shares[-1] * change
    direction /= curvatures
    if steps:
        _, change, curvature = steps[-1]
        direction *= curvature / (change @ (change / curvatures))
    for (step, change, curvature), share in zip(steps, reversed(shares), strict=True):
        direction += (share - change @ direction / curvature) * step
    return direction
