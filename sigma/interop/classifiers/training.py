"""From a table to a trained agent."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sigma.errors import DataError
from sigma.interop.classifiers.clustering import best_start
from sigma.interop.classifiers.guessing import Useless, guess_type
from sigma.interop.classifiers.layouts import Layout, find_column, is_missing
from sigma.interop.classifiers.predicting import Progress, as_columns, predict
from sigma.interop.classifiers.rows import in_memory
from sigma.interop.classifiers.scoring import Score, score
from sigma.interop.classifiers.writing import CLUSTER, Feature, model_text, predicate_names
from sigma.language import Model, parse_standalone
from sigma.piecewise import Reals
from sigma.tables import Chunk, Table, listed, read_table
from sigma.text import counted, quoted

if TYPE_CHECKING:
    from sigma.agent import Agent

MOST_CLUSTERS = 1000


@dataclass
class Classifier:
    """An agent that predicts any column of a table from any others, with its score on the rows `held_out`."""

    agent: Agent
    held_out: Score | None = None
    features: Sequence[Feature] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def model(self) -> Model:
        return self.agent.model

    @property
    def accuracy(self) -> float | None:
        return self.held_out.accuracy if self.held_out else None

    def predict(
        self, data: Any, column: str | None = None, *, probabilities: bool = False, **reading: Any
    ) -> dict[str, list[Any]]:
        """For each row, the likeliest value of a column (by default the target) and its probability, or a real's mean.

        `reading` is `columns`, `missing` and `ignore`, as for `learn`. Unknown values count as missing, with a warning.
        """
        layout = Layout.of(self.model)
        name = layout.predicate_of(column or layout.target or CLUSTER)
        history = predict(self.agent, layout.read(data, **reading), [name])
        for warning in layout.unknown.values():
            warnings.warn(warning, stacklevel=2)
        return as_columns(history[name], layout.column_of(name), probabilities)

    def score(self, data: Any, column: str | None = None, **reading: Any) -> Score:
        layout = Layout.of(self.model)
        return score(self.agent, layout.read(data, **reading), layout.predicate_of(column or layout.target or CLUSTER))

    def save(self, path: str | os.PathLike[str]) -> None:
        self.agent.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Classifier:
        from sigma.agent import Agent

        return cls(Agent.load(path))


def learn(
    data: Any,
    target: str | None = None,
    *,
    clusters: int | None = None,
    holdout: int = 5,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    ignore: Collection[str] = (),
    progress: Progress = None,
) -> Classifier:
    """Write a naive Bayes model for a table, train it, and score its predictions of the column `target`.

    One row in `holdout` (0 for none), drawn evenly from the classes, is learned from only after it has been scored.
    With `clusters`, every column depends on a hidden `Cluster`, and the target, if any, is one column among them.
    """
    from sigma.agent import Agent

    _check_options(target, clusters, holdout, seed)
    missing, ignore = listed("missing", missing), listed("ignore", ignore)
    whole = (data if isinstance(data, Table) else read_table(data, columns=columns, missing=missing)).whole()
    if not whole.length:
        raise DataError(f"{whole.origin.source or 'the table'} has no rows to learn from")
    target = None if target is None else find_column(target, list(whole.columns), "predict")
    notes: list[str] = []
    features = _features(whole, target, ignore, bool(clusters), notes)
    name = next((feature.predicate for feature in features if feature.column == target), None)
    text = model_text(Path(whole.origin.source).name, features, name, clusters, [mark.strip() for mark in missing])
    model = parse_standalone(text, "the model for this table")
    rows = _percepts(whole, Layout.of(model), None if clusters else name, notes)
    chance = np.random.default_rng(seed)
    rows = rows.take(chance.permutation(rows.length))
    held = _held_out(rows, name, holdout)
    training, testing = in_memory(rows.take(~held)), in_memory(rows.take(held))
    agent = best_start(model, rows.take(~held), clusters, chance) if clusters else Agent(model, seed)
    agent.run(training, progress=progress)
    result = score(agent, testing, name) if name and testing.length else None
    agent.run(testing)
    return Classifier(agent, result, features, notes)


def _check_options(target: object, clusters: object, holdout: object, seed: object) -> None:
    if not (isinstance(target, str) or (target is None and clusters is not None)):
        raise DataError("give the name of a target column, or a number of clusters")
    if clusters is not None and not (isinstance(clusters, Integral) and 1 <= int(clusters) <= MOST_CLUSTERS):
        raise DataError(f"clusters must be a whole number from 1 to {MOST_CLUSTERS:,}, not {clusters!r}")
    if not isinstance(holdout, Integral) or int(holdout) < 0 or holdout == 1:
        raise DataError(f"holdout must be 0 for none, or a whole number from 2 up, not {holdout!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise DataError(f"seed must be a whole number from 0 up, not {seed!r}")


def _features(
    rows: Chunk, target: str | None, ignore: Collection[str], hidden: bool, notes: list[str]
) -> list[Feature]:
    columns, features = list(rows.columns), []
    ignored = {find_column(column, columns, "ignore") for column in ignore}
    names = predicate_names(columns)
    for column in columns:
        name = names[column]
        try:
            if column in ignored:
                raise Useless("it was ignored")
            domain = guess_type(rows.columns[column], f"{name}_values", notes, column == target and not hidden)
        except Useless as reason:
            if column == target:
                raise DataError(f"column {quoted(column)} cannot be the target: {reason}") from None
            notes += [] if column in ignored else [f"left out column {quoted(column)}: {reason}"]
            features.append(Feature(column, name, left_out=str(reason)))
            continue
        if column == target and isinstance(domain, Reals) and not hidden:
            raise DataError(
                f"column {quoted(column)} holds quantities, not classes; a model with --clusters K can predict it"
            )
        features.append(Feature(column, name, domain))
    if not any(feature.domain and feature.column != target for feature in features):
        raise DataError("; ".join(["there is no column to learn from", *notes]))
    return features


def _percepts(table: Chunk, layout: Layout, target: str | None, notes: list[str]) -> Chunk:
    """The rows as the model takes them, without those that lack the `target` predicate."""
    rows = layout.read(in_memory(table)).whole()
    # Marks among numbers have a note already.
    notes += [warning for column, warning in layout.unknown.items() if not any(quoted(column) in n for n in notes)]
    if target and (unlabelled := is_missing(rows.columns[target])).any():
        notes.append(f"left out {counted(int(unlabelled.sum()), 'row')} with no {quoted(layout.column_of(target))}")
        return rows.take(~unlabelled)
    return rows


def _held_out(shuffled: Chunk, target: str | None, every: int) -> NDArray[np.bool_]:
    """Counting off the rows class by class gives each class its share."""
    held = np.zeros(shuffled.length, bool)
    if every:
        classes = shuffled.columns[target].codes if target else None
        order = np.arange(shuffled.length) if classes is None else np.argsort(classes, kind="stable")
        held[order[every - 1 :: every]] = True
    return held
