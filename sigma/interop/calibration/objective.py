"""What a search needs of one person's data: the model's predictions, and how well they fit."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sigma.agent import Agent
from sigma.errors import CycleError
from sigma.interop.classifiers.rows import in_memory
from sigma.interop.sweeps.choices import indices_in
from sigma.language import Model
from sigma.language.model import Predicate
from sigma.piecewise import BOOLEAN
from sigma.piecewise.grid import Floats
from sigma.runtime.results.beliefs import History
from sigma.tables import Chunk, Column

Values = Mapping[str, float]
Predictions = dict[str, Floats]

# An agent takes new values in about an eighth of the time that a new plan takes, but one plan serves every seed.
_MOST_SEEDS_TO_SET = 8
# Errors below this share of the observations' size are rounding, and count as no better than it.
_EXACT = 1e-9


@dataclass(frozen=True)
class Goodness:
    """`deviations` counts the standard deviations of errors that were fitted along with the parameters."""

    log_likelihood: float
    observations: int
    deviations: int
    statistics: dict[str, float]


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    model: Model
    learning: bool

    @abstractmethod
    def predict(self, values: Values, seeds: range) -> Predictions:
        """For each measure, what the model gives for each observation, on average over the seeds."""

    @abstractmethod
    def judge(self, predictions: Predictions) -> Goodness: ...

    def table(self, predictions: Predictions) -> list[dict[str, Any]]:
        """The predictions beside the observations, where those are few enough to be read."""
        return []

    def agents(self, values: Values, seeds: range, record: Sequence[str]) -> Iterator[Agent]:
        in_place = len(seeds) <= _MOST_SEEDS_TO_SET and self.model.live.issuperset(values)
        model = self.model if in_place else self.model.with_parameters(**values)
        for seed in seeds:
            agent = Agent(model, seed)
            agent.learning = self.learning
            if self._capacities:  # or it would be planned again each time that a type outgrew its room
                agent._core.give_room(self._capacities)
            if in_place and values:
                agent.run(cycles=0, record=record)  # before `set`, so that this plan is the model's, and is kept
                agent.set(**values)
            yield agent

    @cached_property
    def _capacities(self) -> dict[str, int]:
        """The room that its runs have needed."""
        return {}

    def run_through(self, agent: Agent, percepts: Chunk, record: Sequence[str], perceive: Any = None) -> History:
        """With a fork of the agent. A model that stopped early would seem to fit better, for having less to explain."""
        history = (agent := agent.fork()).run(in_memory(percepts), record=record, perceive=perceive)
        if history.cycles < percepts.length:
            raise CycleError(f"{percepts.where(history.cycles - 1)}: the model halted before the end of the data")
        for name, room in agent._core.shape.capacities:
            self._capacities[name] = max(room, self._capacities.get(name, 0))
        return history


def written_by(model: Model) -> set[str]:
    """The predicates that the model has a part in, and so can predict."""
    patterns = (pattern for each in model.conditionals.values() for pattern in (*each.actions, *each.condacts))
    return {pattern.predicate.removesuffix("*Next") for pattern in patterns}


def numbers_in(column: Column, predicate: Predicate) -> Floats:
    """A fact's cells may also say true or false."""
    labels = column.as_labels()[0]
    if predicate.kind == "fact" and any(str(label).casefold() in BOOLEAN.symbols for label in labels):
        return np.array([0, 1, np.nan])[indices_in(BOOLEAN, column)]
    return column.as_numbers()


def normal_log_likelihood(errors: Floats, observed: Floats) -> float:
    """That of errors from a normal distribution with a mean of 0, whose deviation is the one that fits them best."""
    variance = max(float(np.mean(errors**2)), (_EXACT * float(abs(observed).max() or 1)) ** 2)
    return -len(errors) / 2 * (math.log(2 * math.pi * variance) + 1)


def agreement(name: str, predicted: Floats, observed: Floats) -> dict[str, float]:
    """The root mean square error, and Pearson's correlation."""
    varied = predicted.std() > 0 and observed.std() > 0
    return {
        f"{name} rmse": math.sqrt(np.mean((predicted - observed) ** 2)),
        f"{name} r": float(np.corrcoef(predicted, observed)[0, 1]) if varied else math.nan,
    }
