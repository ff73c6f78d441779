"""The functions that a fit moves, as vectors in which any point is a valid setting: probabilities as logarithms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from statistics import NormalDist

import numpy as np

from sigma.piecewise.gaussian import COEFFICIENTS, TARGET, VARIANCE
from sigma.piecewise.grid import Floats
from sigma.runtime.gaussian import functions as normals
from sigma.runtime.machine import Machine
from sigma.runtime.results.function_states import live_cells, state_of
from sigma.vm.gaussian import learning
from sigma.vm.learning import teaching

# The logarithm that stands for 0, so that differences stay finite.
LOG_OF_ZERO = -1000.0
# A normal whose examples were all guessed has this many more with the variance of its group, so it cannot collapse.
SPREAD_EXAMPLES = 0.01


def _log(values: Floats) -> Floats:
    return np.log(values, out=np.full(values.shape, LOG_OF_ZERO), where=values > 0)


def _joined(parts: Sequence[Floats]) -> Floats:
    return np.concatenate([np.zeros(0), *(part.ravel() for part in parts)])


def _scatter(vector: Floats, views: Sequence[Floats]) -> None:
    start = 0
    for view in views:
        view[...] = vector[start : (start := start + view.size)].reshape(view.shape)


class Parameters(ABC):
    """Some functions that are fitted in the same way. Their prior is what they were when the fit began."""

    def __init__(self, start: Machine, names: Sequence[str]) -> None:
        self.names = names
        self.initial = self.read(start)

    def _views(self, machine: Machine, field: str = "cells") -> list[Floats]:
        functions = (machine.program.functions[name] for name in self.names)
        return [live_cells(machine, function, getattr(function, field)) for function in functions]

    def _among(self, machine: Machine, names: Collection[str]) -> Floats:
        """1 for each entry of these functions, and 0 for the others."""
        return np.repeat([name in names for name in self.names], [view.size for view in self._views(machine)]) * 1.0

    def diagonals(self, machine: Machine, names: Collection[str]) -> Floats:
        """1 for each entry of these functions whose last two axes are of one type, and have the same value."""
        parts = [np.zeros(view.shape) for view in self._views(machine)]
        for name, part in zip(self.names, parts, strict=True):
            if name in names and (function := machine.program.functions.get(name)) and len(function.order) > 1:
                first, second = (function.axes[position].domain for position in function.order[-2:])
                part += np.eye(np.size(part, -1)) if first is second and not function.reals else 0
        return _joined(parts)

    @abstractmethod
    def read(self, machine: Machine) -> Floats: ...

    @abstractmethod
    def write(self, machine: Machine, vector: Floats) -> None: ...

    def prepare(self, machine: Machine, vector: Floats) -> None:
        """Make a machine ready for a pass."""
        self.write(machine, vector)

    @abstractmethod
    def shaken(self, machine: Machine, vector: Floats, names: Collection[str], chance: np.random.Generator) -> Floats:
        """A random start for some of the functions."""

    def log_prior(self, vector: Floats) -> float:
        return 0.0

    def improved(self, machine: Machine, vector: Floats) -> Floats:
        """The M-step, from the machine that a pass has left."""
        return vector

    @abstractmethod
    def settle(self, machine: Machine) -> None:
        """Leave that machine with the last word of the fit, and with each row of the table counted once."""


class Tables(Parameters):
    """Distributions. Each row becomes its prior and its expected counts together, as online if all were seen."""

    def __init__(self, start: Machine, names: Sequence[str]) -> None:
        super().__init__(start, names)
        counts, sizes = self._counts(start), [view.size for view in self._views(start)]
        self.row_counts = _joined(counts)
        self.widths = np.repeat(
            [size // c.size for size, c in zip(sizes, counts, strict=True)], [c.size for c in counts]
        )
        self.starts = np.cumsum(self.widths) - self.widths
        self.entries = _joined(self._views(start))
        self.prior, self.possible = self.row_counts.repeat(self.widths) * self.entries, self.entries > 0
        self.even = self._normalised(self.possible.astype(float))

    def _counts(self, machine: Machine) -> list[Floats]:
        states = (state_of(machine, machine.program.functions[name]) for name in self.names)
        return [state["counts and scales"][..., teaching.COUNT : teaching.COUNT + 1] for state in states]

    def _row_sums(self, cells: Floats) -> Floats:
        return np.add.reduceat(cells, self.starts).repeat(self.widths)

    def _normalised(self, cells: Floats) -> Floats:
        return cells / np.maximum(self._row_sums(cells), 1e-300)

    def _probabilities(self, vector: Floats) -> Floats:
        peaks = np.maximum.reduceat(vector, self.starts).repeat(self.widths)
        return self._normalised(np.exp(np.maximum(vector - peaks, -200.0)) * self.possible)

    def read(self, machine: Machine) -> Floats:
        return _log(_joined(self._views(machine)))

    def write(self, machine: Machine, vector: Floats) -> None:
        _scatter(self._probabilities(vector), self._views(machine))

    def log_prior(self, vector: Floats) -> float:
        return float(np.sum(self.prior * _log(self._probabilities(vector))))

    def _estimate(self, machine: Machine) -> Floats:
        totals = _joined(self._views(machine, "totals"))
        smoothed = totals + teaching.SMOOTHING * ((taught := self._row_sums(totals)) * self.even - totals)
        return np.where(taught > 0, self._normalised(self.prior + smoothed), self.entries)

    def improved(self, machine: Machine, vector: Floats) -> Floats:
        return _log(self._estimate(machine))

    def shaken(self, machine: Machine, vector: Floats, names: Collection[str], chance: np.random.Generator) -> Floats:
        return vector + self._among(machine, names) * chance.normal(size=len(vector))

    def settle(self, machine: Machine) -> None:
        taught = np.add.reduceat(_joined(self._views(machine, "totals")), self.starts)
        _scatter(self._estimate(machine), self._views(machine))
        _scatter(self.row_counts + taught, self._counts(machine))


class Normals(Parameters):
    """The machine keeps their moments, and fits them when it is asked."""

    def _states(self, machine: Machine) -> Iterator[dict[str, Floats]]:
        return (normals.state_of(machine, machine.program.space.normals[name]) for name in self.names)

    def _views(self, machine: Machine, field: str = "equations") -> list[Floats]:
        return [state[field] for state in self._states(machine)]

    def read(self, machine: Machine) -> Floats:
        copies = [view.copy() for view in self._views(machine)]
        for equations in copies:
            equations[..., VARIANCE] = _log(equations[..., VARIANCE])
        return _joined(copies)

    def write(self, machine: Machine, vector: Floats) -> None:
        _scatter(vector, views := self._views(machine))
        for equations in views:
            equations[..., VARIANCE] = np.exp(equations[..., VARIANCE].clip(max=700.0))

    def prepare(self, machine: Machine, vector: Floats) -> None:
        self.write(machine, vector)
        self._warm(machine, 1)

    def _warm(self, machine: Machine, sign: int) -> None:
        """Online, a group's first examples are neither shared among its rows nor filled in. In a pass they must be."""
        for statistics in self._views(machine, "statistics"):
            statistics[:, 0, learning.OFFERED] += sign * learning.ENOUGH_OFFERED * statistics.shape[-1]
            if (members := statistics.shape[1] - 1) > 1:
                statistics[:, -1, learning.OBSERVED] += sign * learning.EARLY_WARM_UP * members

    def improved(self, machine: Machine, vector: Floats) -> Floats:
        self.settle(machine := machine.copy())
        return self.read(machine)

    def settle(self, machine: Machine) -> None:
        """Guessed examples count as observed ones. Online they are trusted less, which is no M-step."""
        self._warm(machine, -1)
        views = self._views(machine, "statistics")
        guessed = [statistics.copy() for statistics in views]
        for statistics in views:
            statistics[..., learning.OBSERVED] += statistics[..., learning.INFERRED]
            statistics[..., learning.INFERRED] = 0.0
        whole = [statistics.copy() for statistics in views]
        machine.read(machine.program.planner.fit_normals)
        for state, before, statistics in zip(self._states(machine), guessed, whole, strict=True):
            self._keep_spread(state["equations"], before)
            state["statistics"][...] = statistics

    @staticmethod
    def _keep_spread(equations: Floats, statistics: Floats) -> None:
        inferred, observed = (statistics[:, :-1, field, None] for field in (learning.INFERRED, learning.OBSERVED))
        variances = equations[..., VARIANCE].reshape(*inferred.shape[:2], -1)
        typical = (inferred * variances).sum(1, keepdims=True) / (inferred.sum(1, keepdims=True) + 1e-300)
        share = (inferred > 0) * (variances > 0) * SPREAD_EXAMPLES / (inferred + observed + SPREAD_EXAMPLES)
        equations[..., VARIANCE] += (share * np.maximum(typical - variances, 0)).reshape(equations.shape[:-1])

    def shaken(self, machine: Machine, vector: Floats, names: Collection[str], chance: np.random.Generator) -> Floats:
        """The rows of a group move to different quantiles of their examples, in a random order for each child.

        A slope of 0 on a hidden parent would stay 0, so it is drawn too.
        """
        _scatter(vector, parts := [np.empty(view.shape) for view in self._views(machine)])
        for name, equations in zip(self.names, parts, strict=True):
            function = machine.program.space.normals[name]
            if name in names:
                self._draw_slopes(equations, normals.state_of(machine, function)["statistics"], chance)
            if name in names and function.members > 1:
                rows = equations.reshape(function.groups, function.members, *equations.shape[-2:])
                ranks = chance.random(rows.shape[:-1]).argsort(axis=1) + chance.uniform(0.1, 0.9, rows.shape[:-1])
                quantiles = np.vectorize(NormalDist().inv_cdf)(ranks / function.members)
                rows[..., TARGET] += quantiles * np.exp(rows[..., VARIANCE] / 2)
                rows[..., VARIANCE] -= np.log(function.members)
        return _joined(parts)

    @staticmethod
    def _draw_slopes(equations: Floats, statistics: Floats, chance: np.random.Generator) -> None:
        """Between them they explain about half of the child's variance, and leave its mean where it is."""
        *_, children, width = equations.shape
        parents, rows = width - COEFFICIENTS - children, equations.reshape(len(statistics), -1, children, width)
        pools = statistics[:, -1 if statistics.shape[1] > 2 else 0, learning.MOMENTS :]
        moments = pools.reshape(len(pools), -1, width + 1)
        means = moments[:, None, None, 0, COEFFICIENTS + 1 :][..., :parents]
        with np.errstate(invalid="ignore", divide="ignore"):  # a group with no examples, or a parent that is constant
            deviations = np.sqrt(moments[:, :1, VARIANCE] / moments[:, 1 : 1 + parents, VARIANCE])[:, None, None]
            scales = np.nan_to_num(np.exp(rows[..., VARIANCE, None] / 2) / deviations, posinf=0.0)
        slopes = rows[..., COEFFICIENTS : COEFFICIENTS + parents]
        drawn = (
            (abs(slopes) < learning.FLAT_SLOPE * scales)
            * scales
            * chance.normal(size=slopes.shape)
            / np.sqrt(2 * parents)
        )
        slopes += drawn
        rows[..., TARGET] += (drawn * means).sum(axis=-1)


class Weights(Parameters):
    """Those of one objective. Under the likelihood they have a Gaussian prior, with the precisions that they had."""

    def __init__(self, start: Machine, names: Sequence[str]) -> None:
        functions = [start.program.functions[name] for name in names]
        self.names, self.by_likelihood, learning = names, functions[0].by_likelihood, functions[0].function.learning
        assert learning and learning.objective
        self.objective = learning.objective
        self.sign = 1.0 if learning.rule == "maximize" else -1.0
        self.logarithmic = self._among(start, [function.name for function in functions if function.is_logarithmic]) > 0
        self.precisions = _joined(self._views(start, "precisions")) if self.by_likelihood else np.zeros(1)
        super().__init__(start, names)

    def read(self, machine: Machine) -> Floats:
        return np.where(self.logarithmic, _log(cells := _joined(self._views(machine))), cells)

    def write(self, machine: Machine, vector: Floats) -> None:
        _scatter(np.exp(vector.clip(max=700.0), out=vector.copy(), where=self.logarithmic), self._views(machine))

    def log_prior(self, vector: Floats) -> float:
        return -0.5 * float(np.sum(self.precisions * (vector - self.initial) ** 2))

    def shaken(self, machine: Machine, vector: Floats, names: Collection[str], chance: np.random.Generator) -> Floats:
        return vector + self._among(machine, names) * self.logarithmic * chance.normal(size=len(vector))

    def settle(self, machine: Machine) -> None:
        """The pass ran with these weights, and has added to their precisions."""

    def total(self, machine: Machine) -> float:
        """The sum of a signal that is the objective, with the sign that makes more of it better."""
        return self.sign * machine.reals.item(machine.program.space.objective_totals[self.objective])

    def slopes(self, machine: Machine, vector: Floats) -> Floats:
        return _joined(self._views(machine, "totals")) - self.precisions * (vector - self.initial)

    def curvatures(self, machine: Machine) -> Floats:
        """A guess at each weight's second derivative, up to a factor that they share."""
        return _joined(self._views(machine, "precisions")) + 1e-6 if self.by_likelihood else np.ones(1)


def parameters_of(machine: Machine) -> list[Parameters]:
    """The other functions that learn have no statistics to add up, and learn afresh in each pass, a row at a time."""
    program = machine.program
    fitted = [function for function in program.functions.values() if function.totals]
    groups: dict[object, list[str]] = {}
    for function in fitted:
        assert (learning := function.function.learning)
        groups.setdefault((learning.objective, learning.rule), []).append(function.name)
    tables, curves = groups.pop((None, "natural"), []), [n for n, f in program.space.normals.items() if f.learner]
    found = [kind(machine, names) for kind, names in ((Tables, tables), (Normals, curves)) if names]
    return [*found, *(Weights(machine, names) for names in groups.values())]
