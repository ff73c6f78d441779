"""The likelihood of one person's trials, on several measures together."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from sigma.errors import CycleError, DataError
from sigma.graph.operators import sources_of_open
from sigma.graph.rules import Rule
from sigma.interop.calibration.objective import (
    Goodness,
    Objective,
    Predictions,
    Values,
    agreement,
    normal_log_likelihood,
    numbers_in,
    written_by,
)
from sigma.interop.classifiers.layouts import is_missing
from sigma.interop.sweeps.choices import (
    arguments_of,
    check_choice,
    log_chances,
    observed_in,
    predicate_named,
    predictor_of,
    with_choices_stored,
)
from sigma.language import Model
from sigma.language.checking.strata import reach
from sigma.language.model import Predicate
from sigma.piecewise import Reals
from sigma.piecewise.grid import Floats
from sigma.runtime.results.beliefs import History
from sigma.tables import Chunk
from sigma.text import some, split_name


@dataclass(frozen=True)
class Response:
    """A measure. A signal's errors are normal, or are so in the logarithm if it is `logarithmic`."""

    predicate: Predicate
    logarithmic: bool

    @property
    def name(self) -> str:
        return self.predicate.name

    @property
    def is_signal(self) -> bool:
        return self.predicate.kind == "signal"

    def observed(self, trials: Chunk) -> Floats:
        """A number for each row, or NaN if it has no response. For a choice, the number only says that it was made."""
        if _is_vector(self.predicate):
            made = [column.as_labels()[1] >= 0 for key, column in trials.columns.items() if _is_part(key, self.name)]
            if not made:
                example = f"{self.name}.{arguments_of(self.predicate)[0].name}"
                raise DataError(f"the log likelihood of {self.name} needs a column for each argument, as {example}")
            return np.where(np.any(made, axis=0), 1.0, np.nan)
        column = observed_in(trials.columns, self.predicate)
        if self.predicate.kind == "distribution":
            return np.where(column.as_labels()[1] < 0, np.nan, 1.0)
        numbers = numbers_in(column, self.predicate)
        wrong = numbers <= 0 if self.logarithmic else (abs(numbers - 0.5) > 0.5) & (not self.is_signal)
        if wrong.any():
            fault = "has no logarithm" if self.logarithmic else "is no degree from 0 to 1"
            cell = f"{trials.where(int(wrong.argmax()))}, column {column.name}: {numbers[wrong][0]:g}"
            raise DataError(f"{cell} {fault}; if it marks a missed trial, list it as missing")
        return numbers

    def predicted(self, history: History, trials: Chunk, observed: Floats) -> Floats:
        """A signal's value in each cycle, or else ln of the chance that was given to the response."""
        record = history[predictor_of(self.predicate)]
        if self.predicate.kind == "distribution":
            return log_chances(record, observed_in(trials.columns, self.predicate))
        values = record.to_numpy()
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.is_signal:
                return np.log(values) if self.logarithmic else values
            return np.log(values**observed * (1 - values) ** (1 - observed))


def _is_vector(predicate: Predicate) -> bool:
    """Whether it is one open distribution over several reals, as a position is. Each has a column of its own."""
    reals = [argument.unique and isinstance(argument.domain, Reals) for argument in arguments_of(predicate)]
    return not predicate.closed and len(reals) > 1 and all(reals)


def _is_part(column: str, name: str) -> bool:
    return column.rpartition(".")[0] == name


def names_in(measures: Sequence[str]) -> dict[str, bool]:
    """The predicate of each measure, and whether it is to be compared in the logarithm."""
    found = (re.fullmatch(r"(?is)\s*(?:log[ _-]likelihood\s+|(log)\s+)?(.*?)\s*", text) for text in measures)
    return {each[2]: bool(each[1]) for each in found if each}


def only_response(model: Model, columns: Collection[str]) -> str:
    """The one column that the model predicts."""
    written = written_by(model)
    names = [name for column in columns if (name := column.removesuffix("*Next")) in written]
    vectors = (name for name in sorted(written) if _is_vector(model.predicates[name]))
    names += [name for name in vectors if any(_is_part(column, name) for column in columns)]
    if len(names) != 1:
        cause = f"the model predicts {some(names)}" if names else "no column is of a predicate that the model writes"
        raise DataError(f"name the measures to fit: {cause}")
    return names[0]


def response_of(name: str, logarithmic: bool, model: Model) -> Response:
    predicate = predicate_named(name, model)
    if predicate.kind == "distribution":
        if not _is_vector(predicate):
            check_choice(predicate, model)
    elif arguments_of(predicate):
        raise DataError(f"{name} has arguments, so a trial has no one value of it; write that to a predicate with none")
    if logarithmic and predicate.kind != "signal":
        raise DataError(f"only a signal is compared in the logarithm, and {name} is a {predicate.kind}")
    return Response(predicate, logarithmic)


@dataclass(frozen=True, eq=False)
class Trials(Objective):
    """Each session has a new agent. Its columns are named for predicates."""

    responses: Sequence[Response]
    sessions: Sequence[Chunk]

    @cached_property
    def _observed(self) -> dict[str, list[Floats]]:
        return {each.name: [each.observed(session) for session in self.sessions] for each in self.responses}

    @cached_property
    def _scored(self) -> dict[str, Floats]:
        """Each response, or NaN if it is missing, or if a signal is from which its own cycle predicts it."""
        scored = {name: np.concatenate(sessions) for name, sessions in self._observed.items()}
        for name, numbers in scored.items():
            inputs = _signals_behind(self.model, name)
            for column in (
                key for key in self.sessions[0].columns if split_name(key, self.model.predicates)[0] in inputs
            ):
                numbers[np.concatenate([is_missing(session.columns[column]) for session in self.sessions])] = np.nan
        return scored

    @cached_property
    def _percepts(self) -> list[Chunk]:
        """A closed fact or signal is recorded as its cycle leaves it, and a percept there would give it away.

        A response that nothing reads is left out too, so that a run which happens to rule it out can go on.
        """
        predicates = [response.predicate for response in self.responses]
        read = {p.predicate for each in self.model.conditionals.values() for p in (*each.conditions, *each.condacts)}
        withheld = {each.name for each in predicates if each.closed and not each.select}
        withheld |= {each.name for each in predicates if not each.closed} - read.union(self._joint)
        stored = (with_choices_stored(self.model, session, self._observed) for session in self.sessions)
        return [replace(s, columns={k: c for k, c in s.columns.items() if k not in withheld}) for s in stored]

    @cached_property
    def _joint(self) -> list[str]:
        """Where condacts link two responses, each is predicted from the other, so their chances do not multiply.

        The cycle's evidence then stands for all the open distributions, as it does if one of them is a vector.
        """
        names = [r.name for r in self.responses if r.predicate.kind == "distribution" and not r.predicate.closed]
        linked = any(len(set(names) & set(stratum.predicates)) > 1 for stratum in self.model.strata)
        return names if linked or any(_is_vector(response.predicate) for response in self.responses) else []

    def predict(self, values: Values, seeds: range) -> Predictions:
        record = [predictor_of(response.predicate) for response in self.responses]
        totals: Predictions = {}
        for agent in self.agents(values, seeds, record):
            histories = [self.run_through(agent, percepts, record) for percepts in self._percepts]
            for response in self.responses:
                new, old = self._predicted(response, histories), totals.get(response.name)
                with np.errstate(invalid="ignore"):
                    add = np.add if response.is_signal else np.logaddexp
                    totals[response.name] = new if old is None else add(old, new)
        return {response.name: _averaged(response, totals[response.name], len(seeds)) for response in self.responses}

    def _predicted(self, response: Response, histories: Sequence[History]) -> Floats:
        if response.name in self._joint:
            return np.concatenate([each.log_evidence * (response.name == self._joint[0]) for each in histories])
        parts = zip(histories, self.sessions, self._observed[response.name], strict=True)
        return np.concatenate([response.predicted(*part) for part in parts])

    def judge(self, predictions: Predictions) -> Goodness:
        total, count, deviations = 0.0, 0, 0
        statistics: dict[str, float] = {}
        for response in self.responses:
            observed = self._scored[response.name]
            if not (made := ~np.isnan(observed)).any():
                raise DataError(f"no trial has a value of {response.name}")
            predicted = np.where(made | (response.name in self._joint), predictions[response.name], 0)
            self._check_possible(response, predicted)
            count += int(made.sum())
            if not response.is_signal:
                total += float(predicted.sum())
            else:
                predicted, observed = (
                    predicted[made],
                    np.log(observed[made]) if response.logarithmic else observed[made],
                )
                stretch = float(observed.sum()) * response.logarithmic  # keeps it a density of the response itself
                total += normal_log_likelihood(predicted - observed, observed) - stretch
                statistics |= agreement(f"{'log ' * response.logarithmic}{response.name}", predicted, observed)
                deviations += 1
        return Goodness(total, count, deviations, statistics)

    def _check_possible(self, response: Response, predicted: Floats) -> None:
        if not np.isfinite(predicted).all():
            rows = np.concatenate([session.origin.rows for session in self.sessions])
            place = replace(self.sessions[0].origin, rows=rows).where(int(np.isfinite(predicted).argmin()))
            cause = "is not above 0" if response.is_signal else "gives no chance to what was observed"
            raise CycleError(f"{place}: the model's {response.name} {cause}")


def _signals_behind(model: Model, response: str) -> set[str]:
    """The open signals that nothing writes, and from which a response is worked out within a cycle."""
    rules = [Rule.of(model, conditional) for conditional in model.conditionals.values()]
    writers = (rule for rule in rules if any(action.predicate == response for action in rule.actions))
    starts = [response, f"{response}*Next", *(c.predicate for rule in writers for c in rule.conditions)]
    behind = (model.predicates.get(name) for name in reach(sources_of_open(model, rules), starts))
    return {each.name for each in behind if each and each.kind == "signal" and not each.closed} - written_by(model)


def _averaged(response: Response, total: Floats, seeds: int) -> Floats:
    """A response that no seed made may be only rare, so it counts as made by half of one."""
    if response.is_signal:
        return total / seeds
    return np.where(np.isneginf(total) & (seeds > 1), math.log(0.5), total) - math.log(seeds)
