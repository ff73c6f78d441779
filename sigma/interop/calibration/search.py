"""The parameters of greatest likelihood, and intervals from its profile.

A point is in the unit cube, which stands for the parameters' bounds. Its deviance is -2 ln of its likelihood.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from sigma.errors import CycleError, LimitError
from sigma.interop.calibration.objective import Goodness, Objective, Predictions, Values
from sigma.language import ModelError
from sigma.piecewise.grid import Floats

# What a model may raise at some values of its parameters, and not at others.
FAILURES = (CycleError, LimitError, ModelError)
# Positive bounds in at least this ratio are searched on a logarithmic scale.
WIDE = 100
# An even scale is too coarse for what is this many times smaller than its bounds.
VAST = 1000
# A change of deviance that shows a step to be about as long as an interval.
_TELLING = 4.0
# Deviances this close are the same fit.
NEGLIGIBLE = 0.02
# How much worse than the start a failure counts as, for an optimiser that needs finite slopes.
_PENALTY = 1000.0
# As a share of a parameter's bounds, about the least width that its interval is expected to have.
_FIRST_STEP = 1 / 32
# How closely the ends of an interval are found, as a share of their distance from the estimate.
_NEAR_ENOUGH = 0.002


class Point(NamedTuple):
    deviance: float
    place: tuple[float, ...]


@dataclass(frozen=True)
class Bounds:
    """With a `width`, the scale is even that near the `centre`, and logarithmic further out."""

    low: float
    high: float
    centre: float = 0.0
    width: float = 0.0

    @property
    def is_wide(self) -> bool:
        return 0 < WIDE * self.low <= self.high

    def _scaled(self, value: float) -> float:
        if self.width:
            return math.asinh((value - self.centre) / self.width)
        return math.log(value) if self.is_wide else value

    def value_at(self, share: float) -> float:
        if not 0 < share < 1:
            return self.low if share <= 0 else self.high
        scaled = self._scaled(self.low) + (self._scaled(self.high) - self._scaled(self.low)) * share
        if self.width:
            return min(max(self.centre + self.width * math.sinh(scaled), self.low), self.high)
        return math.exp(scaled) if self.is_wide else scaled

    def share_at(self, value: float) -> float:
        low, held, high = map(self._scaled, [self.low, min(max(value, self.low), self.high), self.high])
        return (held - low) / (high - low)

    def around(self, value: float) -> Bounds:
        """Bounds that are far wider than a model's own value is large are searched most closely near that."""
        is_vast = not self.is_wide and self.high - self.low > VAST * (abs(value) or 1.0)
        return replace(self, centre=value, width=abs(value) or 1.0) if is_vast else self


@dataclass(frozen=True)
class Search:
    """Every point is tried with the same seeds, so even a noisy model has one deviance at each."""

    objective: Objective
    bounds: Mapping[str, Bounds]
    seeds: range

    def values_at(self, place: Floats | tuple[float, ...]) -> Values:
        return {name: each.value_at(float(x)) for (name, each), x in zip(self.bounds.items(), place, strict=True)}

    def assess(self, place: Floats | tuple[float, ...]) -> tuple[Predictions, Goodness]:
        predictions = self.objective.predict(self.values_at(place), self.seeds)
        with np.errstate(over="ignore", invalid="ignore"):
            return predictions, self.objective.judge(predictions)

    def point(self, place: Floats | tuple[float, ...]) -> Point:
        deviance = math.inf
        with suppress(*FAILURES):
            deviance = -2 * self.assess(place)[1].log_likelihood
        return Point(math.inf if math.isnan(deviance) else deviance, tuple(map(float, place)))

    def survey(self, count: int) -> list[tuple[float, ...]]:
        """The model's own values, and then places spread evenly through the bounds."""
        from scipy.stats import qmc

        own = tuple(each.share_at(self.objective.model.parameters[name]) for name, each in self.bounds.items())
        spread = qmc.Sobol(len(own), seed=0).random_base2(math.ceil(math.log2(count))).tolist() if own else []
        return [own, *map(tuple, spread)]

    def descend(self, start: Point, smooth: bool, held: int | None = None) -> Point:
        """The best point found from `start`, with the parameter at the position `held` kept as it is."""
        free = [position for position in range(len(start.place)) if position != held]
        tried = {start.place: start}

        def deviance(shares: Floats) -> float:
            place = np.array(start.place)
            place[free] = shares
            point = tried[tuple(place)] = tried.get(tuple(place)) or self.point(place)
            return point.deviance - start.deviance if point.deviance < math.inf else _PENALTY

        if free and start.deviance < math.inf:
            shares = np.array(start.place)[free]
            _by_slopes(deviance, shares) if smooth else _by_simplex(deviance, shares, held is None)
        return min(tried.values(), key=lambda point: point.deviance)

    def magnified(self, best: Point) -> tuple[Search, Point] | None:
        """The same search on finer scales around a point, if the likelihood changes there too fast for these."""
        values, bounds = self.values_at(best.place), dict(self.bounds)
        for position, (name, each) in enumerate(self.bounds.items()):
            step = 1 / VAST
            while step > 1e-15 and self._change(best, position, step) > _TELLING:
                step /= 8
            ends = [each.value_at(best.place[position] + side * step) for side in (-1, 1)]
            if step < 1 / VAST and ends[0] < ends[1]:
                bounds[name] = replace(each, centre=values[name], width=4 * (ends[1] - ends[0]))
        if bounds == self.bounds:
            return None
        finer = replace(self, bounds=bounds)
        return finer, finer.point(tuple(each.share_at(values[name]) for name, each in bounds.items()))

    def _change(self, centre: Point, position: int, step: float) -> float:
        """The greater of those in the deviance, a step to each side. Where the model fails, it is no guide."""
        places = (np.array(centre.place) + side * step * (np.arange(len(centre.place)) == position) for side in (-1, 1))
        changes = (abs(self.point(place.clip(0, 1)).deviance - centre.deviance) for place in places)
        return max((change for change in changes if change < math.inf), default=0.0)

    def at_bounds(self, best: Point) -> Point:
        """A simplex only nears a bound. An estimate is put on one that it is close to, if that fits no worse."""
        place = tuple(round(x) if min(x, 1 - x) < 1e-4 else x for x in best.place)
        point = best if place == best.place else self.point(place)
        return point if point.deviance <= best.deviance + 1e-9 else best

    def limit(self, best: Point, smooth: bool, rise: float, position: int, side: int) -> tuple[int, int, float, Point]:
        """Where the profile of one parameter has risen by `rise`, towards its bound at `side`, which is 0 or 1.

        It also gives the best point that it met, which may be better than `best`.
        """
        from scipy.optimize import brentq

        centre, met, sign = best.place[position], {0.0: best}, 2 * side - 1

        @cache
        def height(distance: float) -> float:
            """The root of the rise, which is nearly a straight line. It is 1 at the limit."""
            place = _along(met, distance)
            place[position] = centre + sign * distance
            point = self.descend(self.point(place), smooth, position)
            if point.deviance < math.inf:
                met[distance] = point
            root = min(math.sqrt(max(point.deviance - best.deviance, 0) / rise), 1000)
            return 1.0 if abs(root - 1) < _NEAR_ENOUGH else root

        room = abs(side - centre)
        inner, outer = 0.0, min(_FIRST_STEP, room)
        while outer < room and height(outer) < 1:
            inner, outer = outer, min(outer * 1.1 / max(height(outer), 0.25), room)
        if outer and height(outer) > 1:
            closeness = _NEAR_ENOUGH if smooth else 0.03
            outer = brentq(lambda d: height(d) - 1 if d else -1, inner, outer, xtol=1e-9, rtol=closeness)
        return position, side, side if outer == room else centre + sign * outer, min(met.values())


def _along(met: Mapping[float, Point], distance: float) -> Floats:
    """Where a profile's path is likely to be, from the two nearest points that are known to be on it."""
    near, *others = sorted(met, key=lambda known: abs(known - distance))[:2]
    place = np.array(met[near].place)
    for far in others:
        place += (np.array(met[far].place) - place) * max((distance - near) / (far - near), -4)
    return place.clip(0, 1)


def _by_slopes(deviance: Callable[[Floats], float], start: Floats) -> None:
    """L-BFGS-B's first step is as long as the slope. In whole bounds, that would take it to a corner."""
    from scipy.optimize import minimize

    bounds, options = [(0, 1 / _FIRST_STEP)] * len(start), {"ftol": 1e-5, "gtol": 1e-3, "eps": 1e-6, "maxiter": 200}
    minimize(
        lambda x: deviance(x * _FIRST_STEP), start / _FIRST_STEP, method="L-BFGS-B", bounds=bounds, options=options
    )


def _by_simplex(deviance: Callable[[Floats], float], start: Floats, closely: bool) -> None:
    """Nelder-Mead needs no slopes. It moves in angles, since a simplex that is clipped at a bound stays flat there."""
    from scipy.optimize import minimize

    angles = np.arccos(1 - 2 * start)
    options = {
        "initial_simplex": angles + (0.3 if closely else 0.15) * np.eye(len(start) + 1, len(start), -1),
        "xatol": 1e-3 if closely else 2e-2,
        "fatol": math.inf,
        "adaptive": len(start) > 3,
    }
    minimize(lambda angles: deviance((1 - np.cos(angles)) / 2), angles, method="Nelder-Mead", options=options)


def rise_for(level: float, goodness: Goodness, parameters: int) -> float | None:
    """How far the deviance may rise within an interval, or None if there are too few observations to say.

    That is χ²'s quantile for many observations, and makes the interval Student's where the model is a straight line.
    """
    from scipy.special import fdtri

    spare = goodness.observations - parameters - 2 * max(goodness.deviations - 1, 0)
    return goodness.observations * math.log1p(fdtri(1, spare, level) / spare) if spare > 0 else None
