"""The numbers that a sweep can take from each run."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.language import Model, parse_reading
from sigma.piecewise import STATE, Piecewise, index_of
from sigma.tables import Column

if TYPE_CHECKING:
    from sigma.agent import Agent
    from sigma.interop.environments import Episodes
    from sigma.runtime.results.beliefs import History

LOG_EVIDENCE, LOG_LIKELIHOOD, MEAN_RETURN = "log evidence", "log likelihood", "mean return"


@dataclass(frozen=True)
class Outcome:
    """A finished run. It has a history, or the episodes that it played."""

    agent: Agent
    history: History | None = None
    episodes: Episodes | None = None


@dataclass(frozen=True)
class Measure:
    """`record` names the predicate whose predictions it needs, if any."""

    take: Callable[[Outcome], float]
    record: str | None = None


def measure_of(text: str, model: Model, observed: Mapping[str, Column], playing: bool) -> Measure:
    """`observed` has the data's columns by predicate."""
    keywords, name = _keywords(text)
    if not keywords:
        reading = parse_reading(text, model)
        return Measure(lambda outcome: outcome.agent.read(reading))
    if playing != (keywords == MEAN_RETURN):
        raise DataError(f"{keywords} {'cannot be measured in' if playing else 'needs'} an environment")
    if keywords == LOG_LIKELIHOOD:
        _check_choices(name, model, observed)
        return Measure(partial(_log_likelihood, name, observed[name]), name)
    return Measure(_mean_return if playing else _log_evidence)


def _keywords(text: str) -> tuple[str, str]:
    """The measure's own name, if it is no reading, and the predicate that follows."""
    found = re.fullmatch(r"(?i)(log[ _-]evidence|mean[ _-]return)|(log[ _-]likelihood)\b\s*([\w*]*)", text.strip())
    if found:
        return re.sub("[_-]", " ", (found[1] or found[2]).lower()), found[3] or ""
    if "(" not in text and "<" not in text:
        kinds = f'"{LOG_EVIDENCE}", "{LOG_LIKELIHOOD} NAME", "{MEAN_RETURN}", or a reading such as "mean Q(x:3)"'
        raise DataError(f"{text!r} is not a measure, which is one of {kinds}")
    return "", ""


def _check_choices(name: str, model: Model, observed: Mapping[str, Column]) -> None:
    predicate = model.predicates.get(name)
    if not name:
        raise DataError(f'name the predicate that holds the choices, as in "{LOG_LIKELIHOOD} Choice"')
    if predicate is None:
        raise UnknownNameError(f"there is no predicate {name}{did_you_mean(name, model.predicates)}")
    if predicate.closed or [each.unique for each in predicate.arguments if each.domain != STATE] != [True]:
        raise DataError(f"the {LOG_LIKELIHOOD} of {name} needs it to be an open distribution with one argument")
    if name not in observed:
        raise DataError(f"the {LOG_LIKELIHOOD} of {name} needs data with a column {name}")


def _log_evidence(outcome: Outcome) -> float:
    assert outcome.history is not None
    return float(outcome.history.log_evidence.sum())


def _mean_return(outcome: Outcome) -> float:
    if not outcome.episodes:
        raise DataError("no episode was finished, so there is no return")
    return float(np.mean(outcome.episodes.returns))


def _log_likelihood(name: str, choices: Column, outcome: Outcome) -> float:
    """Each choice is scored by what was predicted in its own cycle. A row with no choice adds nothing."""
    assert outcome.history is not None
    if not outcome.history.cycles:
        return 0.0
    in_each_cycle = choices.take(np.arange(outcome.history.cycles) % len(choices))
    with np.errstate(divide="ignore"):
        return float(np.log(_chances(outcome.history[name], in_each_cycle)).sum())


def _chances(predicted: Piecewise, choices: Column) -> np.ndarray:
    axis = predicted.axes[predicted.shown[-1]]
    if axis.real:
        pairs = zip(predicted.labels(), choices.as_numbers().tolist(), strict=True)
        return np.array([predicted[cycle, choice] for cycle, choice in pairs if choice == choice])
    labels, codes = choices.as_labels()
    indices, made = np.array([index_of(axis.discrete, label) for label in labels], int), np.flatnonzero(codes >= 0)
    return predicted.to_numpy()[made, indices[codes[made]]]
