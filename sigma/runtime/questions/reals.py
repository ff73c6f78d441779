"""Real rows, whose values are found one at a time by the chain rule: each is read from a query, and then perceived.

Strata are independent given the percepts, so each is done by itself.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from sigma.language.model import Model, Number, Pattern, Predicate
from sigma.piecewise import EVERYTHING, UNMET, Piecewise, Reals, Region, draws, is_open_ended
from sigma.piecewise.grid import Floats
from sigma.piecewise.mixtures import Mixture
from sigma.piecewise.summaries import Span
from sigma.runtime.core import Core
from sigma.runtime.gaussian.draws import draw_request, draws_of, log_peak_of
from sigma.runtime.percepts.calls import predicates_in
from sigma.runtime.percepts.reading import Call
from sigma.runtime.results.beliefs import Beliefs
from sigma.text import split_name

# The share of a piece's width by which a mode stands back from its open end.
INSIDE = 1e-7
# A label for each unique argument. That of a Gaussian's may be None.
Value = tuple[Any, ...]


class Row(NamedTuple):
    """`labels` and `indices` are on the universal arguments that take one."""

    name: str
    labels: tuple[Any, ...]
    indices: tuple[int, ...]

    def within(self, beliefs: Mapping[str, Piecewise]) -> Piecewise:
        belief = beliefs[self.name]
        names = (belief.axes[position].name for position in belief.shown if not belief.axes[position].unique)
        row: Piecewise = belief.at(**dict(zip(names, self.labels, strict=True))) if self.labels else belief
        return row


def is_real(predicate: Predicate) -> bool:
    return any(isinstance(argument.domain, Reals) for argument in predicate.arguments)


def _row_axes(belief: Piecewise) -> list[Any]:
    return [belief.axes[position] for position in belief.shown if not belief.axes[position].unique]


def _row_labels(belief: Piecewise) -> list[list[Any]]:
    return [[label for label in axis.labels if label != UNMET] for axis in _row_axes(belief)]


def _rows(belief: Piecewise) -> Iterator[Row]:
    for places in itertools.product(*map(enumerate, _row_labels(belief))):
        yield Row(belief.name, tuple(label for _, label in places), tuple(index for index, _ in places))


def _as_value(label: Any) -> Value:
    return label if type(label) is tuple else (label,)


def _cell(column: Any, row: Row) -> Any:
    for index in row.indices:
        column = column[index]
    return column


def _has_spread(belief: Piecewise) -> Any:
    """For each row, whether it has more than one possible value."""
    shape = [axis.size for axis in _row_axes(belief)]
    if isinstance(belief, Mixture):
        return np.broadcast_to(np.any(belief.cov() != 0, axis=(-1, -2)), shape)
    spread = np.zeros(shape, bool)
    for row in _rows(belief):
        (first, _), *others = row.within({belief.name: belief}).items(2)
        spread[row.indices] = bool(others) or any(isinstance(part, Span) for part in _as_value(first))
    return spread


class Conditioning(Struct, dict=True):
    """Queries with some percepts, and with values for some rows in place of those rows' own percepts."""

    core: Core
    query: Callable[..., Beliefs]
    calls: Sequence[Call]
    approximate: bool = False

    @property
    def model(self) -> Model:
        return self.core.model

    @cached_property
    def perceived(self) -> set[str]:
        """The predicates that have percepts."""
        return predicates_in(self.calls, self.model)

    def believe(self, values: Mapping[Row, Value], **options: Any) -> Beliefs:
        erased = [row for row in values if row.name in self.perceived and not self.model.predicates[row.name].gaussian]
        patterns = [self._pattern(row, (), 0) for row in erased] + [self._pattern(*pair, 1) for pair in values.items()]
        beliefs = self.query([*self.calls, tuple(patterns)], **options)
        self.approximate |= beliefs.status != "exact"
        return beliefs

    def _pattern(self, row: Row, value: Value, weight: float) -> Pattern:
        labels, terms = {False: iter(row.labels), True: iter(value)}, []
        for argument in self.model.predicates[row.name].arguments:
            label = None if argument.domain.name == "state" else next(labels[argument.unique], None)
            terms.append(EVERYTHING if label is None else Region((label,)))
        return Pattern(row.name, tuple(terms), expression=Number(weight))

    def up_to(self, names: Sequence[str]) -> Conditioning:
        """Without the percepts on later strata, which could be impossible once some rows are known."""
        strata = self.model.strata
        first = 1 + next(k for k, stratum in enumerate(strata) if names[0] in stratum.predicates)
        later = (self.model.predicates[name] for stratum in strata[first:] for name in stratum.predicates)
        dropped = {p.name for p in later if not any(is_open_ended(argument.domain) for argument in p.arguments)}
        return Conditioning(self.core, self.query, [_without(call, dropped) for call in self.calls])

    def joint_normal(self, beliefs: Beliefs, known: Mapping[Row, Value], rows: Sequence[Row]) -> tuple[Floats, Floats]:
        """The mean and covariance of some rows' arguments, where each row is one Gaussian.

        To perceive one argument a deviation away from its mean shifts each other by their covariance over that.
        """
        mean = self._means(beliefs, rows)
        covariance, at = np.zeros((len(mean), len(mean))), 0
        for row in rows:
            deviations = np.sqrt(np.maximum(row.within(beliefs).cov().diagonal(), 0))
            for argument, deviation in enumerate(deviations, at):
                if (shift := mean[argument] + deviation - mean[argument]) > 0:
                    value = (None,) * (argument - at) + (float(mean[argument] + shift),)
                    moved = self._means(self.believe({**known, row: value}), rows)
                    covariance[argument] = (moved - mean) * deviation**2 / shift
            at += len(deviations)
        return mean, (covariance + covariance.T) / 2

    @staticmethod
    def _means(beliefs: Beliefs, rows: Sequence[Row]) -> Floats:
        return np.array([x for value in _bests(beliefs, rows).values() for x in value], float)


def _bests(beliefs: Beliefs, rows: Sequence[Row]) -> dict[Row, Value]:
    bests = {name: beliefs[name].best() for name in {row.name for row in rows}}
    return {row: _as_value(_cell(bests[row.name], row)) for row in rows}


def are_one_normal(beliefs: Beliefs, rows: Sequence[Row]) -> bool:
    """Whether no row of their predicates is a mixture, and nothing in these rows is flat."""
    values = {name: beliefs[name] for name in {row.name for row in rows}}
    if not all(isinstance(value, Mixture) and (value.components[0] == 1).all() for value in values.values()):
        return False
    flat = {name: _flat_arguments(value) for name, value in values.items()}
    return not any(flat[row.name][row.indices].any() for row in rows)


def _flat_arguments(belief: Piecewise) -> Any:
    return np.isinf(np.diagonal(belief.cov(), axis1=-1, axis2=-2))


def is_one_normal(row: Piecewise) -> bool:
    return isinstance(row, Mixture) and len(row.components[0]) == 1 and not row.components[-1].any()


def _without(call: Call, names: set[str]) -> Call:
    if isinstance(call, Mapping):
        return {key: value for key, value in call.items() if split_name(str(key), names)[0] not in names}
    return tuple(pattern for pattern in call if pattern.predicate not in names)


class RealRows:
    """Those of a model, given its percepts. `strata` has the distributions of each, and `open` the rows in doubt."""

    def __init__(self, conditioning: Conditioning, names: Sequence[str]) -> None:
        self.conditioning, self.beliefs, model = conditioning, conditioning.believe({}), conditioning.model
        self.names = [name for name in names if is_real(model.predicates[name])]
        self.strata = [own for s in model.strata if (own := [name for name in s.predicates if name in names])]
        self.open = {name: self._in_doubt(name) for name in self.names}

    def _in_doubt(self, name: str) -> list[Row]:
        spread = _has_spread(self.beliefs[name])
        return [row for row in _rows(self.beliefs[name]) if spread[row.indices]]

    def _parts(self, names: Sequence[str]) -> tuple[Conditioning, list[Row], list[Row]]:
        """A stratum's queries, and its discrete and real rows that are in doubt."""
        discrete = [row for name in names if name not in self.open for row in self._in_doubt(name)]
        return self.conditioning.up_to(names), discrete, [row for name in names for row in self.open.get(name, ())]

    def _filled(self, count: int, found: Mapping[Row, Sequence[Value]]) -> dict[str, list[Any]]:
        """A column for each real predicate. A row that was not in doubt has its one value."""
        columns = {}
        for name in self.names:
            best = np.empty([axis.size for axis in _row_axes(self.beliefs[name])], object)
            best[()] = self.beliefs[name].best()
            cells = np.repeat(
                best[None, *(slice(len(labels)) for labels in _row_labels(self.beliefs[name]))], count, axis=0
            )
            for row in self.open[name]:
                labels = (value[0] if len(value) == 1 else value for value in found[row])
                np.moveaxis(cells, 0, -1)[row.indices] = np.fromiter(labels, object, count)
            columns[name] = cells.tolist()
        return columns

    def likeliest(self, chosen: Mapping[str, list[Any]], log_posterior: float) -> tuple[dict[str, list[Any]], float]:
        """The columns of the reals, and the log probability.

        `log_posterior` is that of the discrete values alone, unless a row on a grid was maximised with them.
        """
        found: dict[Row, Value] = {}
        has_grids = any(rows and not isinstance(self.beliefs[name], Mixture) for name, rows in self.open.items())
        log = self.beliefs.log_evidence + (0.0 if has_grids else log_posterior)
        for names in (names for names in self.strata if has_grids or any(map(self.open.get, names))):
            conditioning, discrete, reals = self._parts(names)
            known = {row: _as_value(_cell(chosen[row.name][0], row)) for row in discrete}
            log += _log_probability(conditioning, known) if has_grids else 0.0
            log += _add_modes(conditioning, known, reals, found) if reals else 0.0
            self.conditioning.approximate |= conditioning.approximate or bool(discrete and reals)
        return self._filled(1, {row: [value] for row, value in found.items()}), log

    def draws(self, chosen: Mapping[str, list[Any]], count: int, random: np.random.Generator) -> dict[str, Any]:
        """The columns of the reals. Draws that agree in their discrete values share their first queries."""
        found: dict[Row, list[Value]] = {row: [()] * count for rows in self.open.values() for row in rows}
        for names in (names for names in self.strata if any(map(self.open.get, names))):
            (conditioning, discrete, reals), groups = self._parts(names), defaultdict(list)
            for draw in range(count):
                groups[tuple(_as_value(_cell(chosen[row.name][draw], row)) for row in discrete)].append(draw)
            for values, members in groups.items():
                drawn = _draw(conditioning, dict(zip(discrete, values, strict=True)), reals, len(members), random)
                for row, own in zip(reals, drawn, strict=True):
                    for member, value in zip(members, own, strict=True):
                        found[row][member] = value
            self.conditioning.approximate |= conditioning.approximate
        columns = self._filled(count, found)
        return {n: np.array(column) if column and type(column[0]) is float else column for n, column in columns.items()}


def _log(density: float) -> float:
    return math.log(density) if density > 0 else -math.inf


def _log_probability(conditioning: Conditioning, values: Mapping[Row, Value]) -> float:
    items = list(values.items())
    return sum(_log(row.within(conditioning.believe(dict(items[:k])))[value]) for k, (row, value) in enumerate(items))


def _mode(row: Piecewise) -> Value:
    """A density that rises to the open end of a piece is 0 at its peak, so a point just inside is taken."""
    best = _as_value(row.best())
    if isinstance(row, Mixture) or None in best:
        return best
    grids = [grid for part in row.parts for grid in part.grids.values()]
    atoms, cuts = ({x for grid in grids for x in getattr(grid, name).tolist()} for name in ("atoms", "cuts"))
    ends = [getattr(row.axes[position].domain, "high", None) for position in row.shown]
    choices = (
        [x] * (x != end) + [x - INSIDE * (x - max(below))]
        if type(x) is float and x in cuts - atoms and (below := [cut for cut in cuts if cut < x])
        else [x]
        for x, end in zip(best, ends, strict=True)
    )
    return max(itertools.product(*choices), key=lambda value: row[value] * (1 + 1e-6 * (value == best)))


def _add_modes(
    conditioning: Conditioning, known: dict[Row, Value], rows: Sequence[Row], found: dict[Row, Value]
) -> float:
    """Each takes its mode given those before it, which is the joint mode if it is alone, or if all are normal.

    Gives the logarithm of their density there.
    """
    if conditioning.model.predicates[rows[0].name].gaussian:
        beliefs = conditioning.believe(known, first=partial(draw_request, rows[0].name, 1, 0))
        if are_one_normal(beliefs, rows):
            found.update(_bests(beliefs, rows))
            return log_peak_of(conditioning.core.machine, rows[0].name)
    log = 0.0
    for row in rows:
        belief = row.within(conditioning.believe(known))
        found[row] = value = _mode(belief)
        alone = len(rows) == 1 and not isinstance(belief, Mixture)
        conditioning.approximate |= not (alone or is_one_normal(belief) or value == (None,))
        if value != (None,):
            known[row], log = value, log + _log(belief[value])
    return log


def _draw(
    conditioning: Conditioning, known: dict[Row, Value], rows: Sequence[Row], count: int, random: np.random.Generator
) -> Sequence[Sequence[Value]]:
    """For each row, its value in each draw."""
    if all(conditioning.model.predicates[row.name].gaussian for row in rows):
        return _draw_gaussians(conditioning, known, rows, count, random)
    drawn = [[value] for value in draws.draw(rows[0].within(conditioning.believe(known)), count, random)]
    for values in drawn:
        for row in rows[1:]:
            belief = row.within(conditioning.believe(known | dict(zip(rows, values, strict=False))))
            values += draws.draw(belief, 1, random)
    return list(zip(*drawn, strict=True))


def _draw_gaussians(
    conditioning: Conditioning, known: dict[Row, Value], rows: Sequence[Row], count: int, random: np.random.Generator
) -> list[list[Value]]:
    request = partial(draw_request, rows[0].name, count, int(random.integers(2**52)))
    beliefs, drawn = conditioning.believe(known, first=request), []
    for name, group in itertools.groupby(rows, lambda row: row.name):
        places, are_flat = [row.indices for row in group], _flat_arguments(beliefs[name])
        for place, points in zip(places, draws_of(conditioning.core.machine, name, places, count), strict=True):
            drawn.append(list(map(tuple, np.where(are_flat[place], np.array(None), points).tolist())))
    return drawn
