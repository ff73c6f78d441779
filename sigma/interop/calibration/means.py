"""How near a model comes to the mean of each measure in each condition of an experiment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sigma.agent import Agent
from sigma.errors import DataError
from sigma.interop.calibration.conditions import Condition, Mean
from sigma.interop.calibration.objective import (
    Goodness,
    Objective,
    Predictions,
    Values,
    agreement,
    normal_log_likelihood,
)
from sigma.interop.sweeps.choices import arguments_of
from sigma.language.model import Predicate
from sigma.piecewise.grid import Floats
from sigma.runtime.results.beliefs import History
from sigma.tables import Chunk

_A_FEW = 2  # A measure's own deviation is fitted only if it has more than so many means for each parameter.


@dataclass(frozen=True, eq=False)
class Means(Objective):
    """With `sessions` of trials, a mean is over their cycles. With none, it is read when the run has ended."""

    measures: Sequence[Mean]
    conditions: Sequence[Condition]
    sessions: Sequence[Chunk]
    cycles: int | None
    parameters: int

    @cached_property
    def _runs(self) -> dict[Any, dict[Any, list[int]]]:
        """The conditions that are read from the same run, by its parameters and then by its percepts."""
        runs: dict[Any, dict[Any, list[int]]] = {}
        for row, condition in enumerate(self.conditions):
            alike = runs.setdefault(tuple(condition.parameters.items()), {})
            alike.setdefault(tuple(condition.percepts.items()), []).append(row)
        return runs

    def predict(self, values: Values, seeds: range) -> Predictions:
        read = (each for measure in self.measures for each in measure.predicates)
        record = list(dict.fromkeys(each.name for each in read)) if self.sessions else []
        sums = np.zeros((2, len(self.measures), len(self.conditions)))
        for parameters, alike in self._runs.items():
            for agent in self.agents({**values, **dict(parameters)}, seeds, record):
                for percepts, rows in alike.items():
                    for session, source in enumerate(self._run(agent, record, dict(percepts))):
                        self._add(sums, source, session, rows)
        means = np.divide(sums[0], sums[1], out=np.zeros_like(sums[0]), where=sums[1] > 0)
        return {measure.name: row for measure, row in zip(self.measures, means, strict=True)}

    def _run(self, agent: Agent, record: Sequence[str], percepts: Mapping[str, Any]) -> Sequence[Agent | History]:
        if self.sessions:
            return [self.run_through(agent, session, record, percepts) for session in self.sessions]
        (agent := agent.fork()).run(cycles=self.cycles, perceive=percepts)
        return [agent]

    def _add(self, sums: Floats, source: Agent | History, session: int, rows: Sequence[int]) -> None:
        """Add one run to the weighted total, and to the total weight, of each measure in some conditions."""
        reader = _Reader(source)
        for row in rows:
            condition = self.conditions[row]
            share = condition.trials[session] if self.sessions else 1.0
            for number, measure in enumerate(self.measures):
                labels = {**condition.labels, **measure.labels}
                weights = share * reader.read(measure.given, labels) if measure.given else share
                sums[0, number, row] += np.dot(weights, reader.read(measure.predicate, labels))
                sums[1, number, row] += np.sum(weights)

    def judge(self, predictions: Predictions) -> Goodness:
        known = {measure: ~np.isnan(measure.observed) for measure in self.measures}
        if empty := [measure.name for measure, rows in known.items() if not rows.any()]:
            raise DataError(f"no condition has a mean of {empty[0]}")
        pairs = {each.name: (predictions[each.name][rows], each.observed[rows]) for each, rows in known.items()}
        statistics = {key: value for name, pair in pairs.items() for key, value in agreement(name, *pair).items()}
        count = sum(len(observed) for _, observed in pairs.values())
        if all(len(observed) > _A_FEW * self.parameters for _, observed in pairs.values()):
            total = sum(normal_log_likelihood(predicted - observed, observed) for predicted, observed in pairs.values())
            return Goodness(total, count, len(pairs), statistics)
        # A measure with few means could be matched exactly, at any cost to the rest, so they share one deviation.
        units = np.concatenate([np.full(len(o), o.std() or abs(o[0]) or 1) for _, o in pairs.values()])
        predicted, observed = (np.concatenate(side) / units for side in zip(*pairs.values(), strict=True))
        return Goodness(
            normal_log_likelihood(predicted - observed, observed) - np.log(units).sum(), count, 1, statistics
        )

    def table(self, predictions: Predictions) -> list[dict[str, Any]]:
        rows = [dict(condition.cells) for condition in self.conditions]
        for measure in self.measures:
            for row, observed, predicted in zip(rows, measure.observed, predictions[measure.name], strict=True):
                row[f"{measure.name} observed"] = None if np.isnan(observed) else float(observed)
                row[f"{measure.name} predicted"] = float(predicted)
        return rows


class _Reader:
    """Reads a predicate from a finished agent, or from each cycle of a history. Many conditions read the same."""

    def __init__(self, source: Agent | History) -> None:
        self._source = source
        self._values: dict[str, Any] = {}
        self._numbers: dict[tuple[Any, ...], Any] = {}

    def read(self, predicate: Predicate, labels: Mapping[str, Any]) -> Any:
        """A unique argument that has no label is averaged."""
        arguments, name = arguments_of(predicate), predicate.name
        own = {argument.name: labels[argument.name] for argument in arguments if argument.name in labels}
        if (key := (name, *own.items())) not in self._numbers:
            if name not in self._values:
                self._values[name] = self._source[name]
            value = self._values[name].at(**own) if own else self._values[name]
            whole = value.mean() if len(own) < len(arguments) else value
            self._numbers[key] = whole.to_numpy() if hasattr(whole, "to_numpy") else whole
        return self._numbers[key]
