"""The course of one person's fit, from a survey of the bounds to a row of results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sigma.errors import CycleError, DataError, SigmaError
from sigma.interop.calibration.objective import Objective
from sigma.interop.calibration.results import Estimate
from sigma.interop.calibration.search import FAILURES, NEGLIGIBLE, Bounds, Point, Search, rise_for
from sigma.interop.sweeps.design import in_one_line
from sigma.interop.sweeps.workers import Share

NOISY_SEEDS = 100
_SURVEYED = 16  # places for each parameter
_SEEDS_TO_HEAR_NOISE = 8
_MOST_PROFILES = _MOST_MAGNIFICATIONS = 3


@dataclass(frozen=True)
class Estimator:
    """With no count of `seeds`, a model has as many as its noise calls for. With no `level`, there are no intervals."""

    bounds: Mapping[str, Bounds]
    seeds: int | None
    starts: int
    level: float | None

    def final(self, person: str | None, objective: Objective) -> Estimate:
        return list(self.estimates(person, objective, itertools.starmap))[-1]

    def estimates(self, person: str | None, objective: Objective, share: Share) -> Iterator[Estimate]:
        """Each is better or fuller than the last, so that an interrupted fit has something to show."""
        bounds = {name: each.around(objective.model.parameters[name]) for name, each in self.bounds.items()}
        try:
            for estimate in self._improving(Search(objective, bounds, range(1)), share):
                # In a group, values that merely solve the equations, as for a row of totals, would skew the mean.
                if (count := estimate.statistics["observations"]) < len(self.bounds) + (person is not None):
                    raise DataError(f"there are too few observations to fit: {count}")
                yield replace(estimate, person=person)
        except (SigmaError, MemoryError) as error:
            yield Estimate(person, error=in_one_line(error))

    def _improving(self, search: Search, share: Share, noisy: bool = False) -> Iterator[Estimate]:
        places = search.survey(_SURVEYED * max(len(self.bounds), self.starts // 2, 1))
        if noisy := noisy or _is_noisy(search, places[:4]):
            search = replace(search, seeds=range(self.seeds or NOISY_SEEDS))
        starts = _starts(search, sorted(share(search.point, zip(places))), places[0])[: self.starts]
        yield _estimate(search, best := starts[0])
        for point in share(search.descend, [(start, not noisy) for start in starts]):
            yield _estimate(search, best := min(best, point))
        if not noisy and _is_noisy(search, [best.place]):
            yield from self._improving(search, share, noisy=True)
            return
        for _ in range(_MOST_MAGNIFICATIONS):
            if not (finer := search.magnified(best)):
                break
            search = finer[0]
            yield _estimate(search, best := search.descend(finer[1], not noisy))
        # Slopes say nothing of steps and kinks. If a search without them does better, the likelihood has some.
        polished = search.descend(best, smooth=False)
        smooth = not noisy and polished.deviance > best.deviance - NEGLIGIBLE
        yield _estimate(search, best := search.at_bounds(polished))
        best, intervals = self._profiled(search, best, smooth, share)
        # The search has fitted its own seeds' noise too, so the fit is judged on others.
        fresh = range(len(search.seeds), 2 * len(search.seeds)) if noisy else search.seeds
        yield replace(_estimate(replace(search, seeds=fresh), best), intervals=intervals, finished=True)

    def _profiled(
        self, search: Search, best: Point, smooth: bool, share: Share
    ) -> tuple[Point, dict[str, tuple[float, float]]]:
        """A profile may come upon a better point, and then starts again from there."""
        if not self.level or not (rise := rise_for(self.level, search.assess(best.place)[1], len(self.bounds))):
            return best, {}
        ends = np.zeros((len(self.bounds), 2))
        for attempt in range(1, _MOST_PROFILES + 1):
            lowest = best
            for position, side, end, met in share(
                search.limit, [(best, smooth, rise, *e) for e in np.ndindex(ends.shape)]
            ):
                ends[position, side], lowest = end, min(lowest, met)
            # Noise leaves small hollows everywhere, which are not worth a new start.
            if attempt == _MOST_PROFILES or best.deviance - lowest.deviance < (NEGLIGIBLE if smooth else rise / 4):
                break
            best = search.descend(lowest, smooth)
        lows, highs = search.values_at(ends[:, 0]), search.values_at(ends[:, 1])
        return best, {name: (lows[name], highs[name]) for name in self.bounds}


def _is_noisy(search: Search, places: Sequence[tuple[float, ...]]) -> bool:
    for values in map(search.values_at, places):
        with suppress(*FAILURES):
            runs = (search.objective.predict(values, range(seed, seed + 1)) for seed in range(_SEEDS_TO_HEAR_NOISE))
            for one, other in itertools.pairwise(runs):
                if not all(np.array_equal(one[name], other[name], equal_nan=True) for name in one):
                    return True
    return False


def _starts(search: Search, points: Sequence[Point], own: tuple[float, ...]) -> list[Point]:
    """The points at which the model works. Its own values are not enough, as where a parameter must be whole."""
    working = [point for point in points if point.deviance < math.inf]
    if any(point.place != own or not own for point in working):
        return working
    place = points[-1].place if working else own
    values = ", ".join(f"{name}={value:.6g}" for name, value in search.values_at(place).items())
    try:
        search.assess(place)
        raise CycleError("its predictions are not finite")
    except FAILURES as error:
        tried = f"the model fails at all values that were tried{' but its own' * bool(working)}; at {values}: "
        raise CycleError(f"{tried if own else ''}{error}") from None


def _estimate(search: Search, best: Point) -> Estimate:
    predictions, goodness = search.assess(best.place)
    free, deviance = len(search.bounds) + goodness.deviations, -2 * goodness.log_likelihood
    statistics = {
        "log likelihood": float(goodness.log_likelihood),
        "aic": float(deviance + 2 * free),
        "bic": float(deviance + math.log(goodness.observations) * free),
        "observations": goodness.observations,
        "seeds": len(search.seeds),
    }
    table = search.objective.table(predictions)
    return Estimate(None, search.values_at(best.place), {}, statistics | goodness.statistics, table)
