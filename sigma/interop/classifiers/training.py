"""From a table to a trained agent."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.agent import Agent, planned_to_record
from sigma.errors import DataError
from sigma.interop.classifiers.choosing import constraints_of, structures, train
from sigma.interop.classifiers.clustering import best_start
from sigma.interop.classifiers.guessing import KINDS, Guess, Useless
from sigma.interop.classifiers.layouts import Layout, Notation, is_missing
from sigma.interop.classifiers.predicting import Progress, as_columns, predict
from sigma.interop.classifiers.rows import in_memory
from sigma.interop.classifiers.scoring import Score, score
from sigma.interop.classifiers.writing import CLUSTER, Feature, Outline, arcs_of, is_read_one_way, predicate_names
from sigma.interop.structure.predictors import naive
from sigma.language import Model
from sigma.piecewise import Reals
from sigma.tables import Chunk, read_table
from sigma.tables.table import find_column
from sigma.text import counted, listed, quoted

MOST_CLUSTERS = 1000
# To record the target in so many rows takes less time than to plan once more for predicting it.
MOST_ROWS_RECORDED = 1000
STRUCTURES = ("learned", "naive")


@dataclass
class Classifier:
    """An agent that predicts any column of a table from any others, with its score on the rows `held_out`."""

    agent: Agent
    held_out: Score | None = None
    features: Sequence[Feature] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def model(self) -> Model:
        """The model that was written for the table."""
        return self.agent.model

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """Each parent and its child, by their columns' names."""
        layout = Layout.of(self.model)
        return [(layout.column_of(parent), layout.column_of(child)) for parent, child in arcs_of(self.model)]

    @property
    def accuracy(self) -> float | None:
        """The accuracy on the held-out rows, or None if there were none or the target is real."""
        return self.held_out.accuracy if self.held_out else None

    def predict(
        self, data: Any, column: str | int | None = None, *, probabilities: bool = False, **reading: Any
    ) -> dict[str, list[Any]]:
        """For each row, the likeliest value of a column (by default the target) and its probability, or a real's mean.

        `reading` is `columns`, `missing` and `ignore`, as for `learn`. Unknown values count as missing, with a warning.
        """
        layout = Layout.of(self.model)
        name = self._predicate(layout, column)
        history = predict(self.agent, layout.read(data, **reading), [name])
        layout.warn()
        title, notation = layout.column_of(name), layout.notations.get(name, Notation())
        answers = as_columns(history[name], title, probabilities)
        return answers | {title: list(map(notation.as_given, answers[title]))} if title in answers else answers

    def score(self, data: Any, column: str | int | None = None, **reading: Any) -> Score:
        """How well it predicts a column of another table, by default the target."""
        layout = Layout.of(self.model)
        name = self._predicate(layout, column)
        result = score(self.agent, layout.read(data, **reading, scored=name), name)
        layout.warn()
        return result

    @staticmethod
    def _predicate(layout: Layout, column: str | int | None) -> str:
        if column is None and not layout.target and CLUSTER not in layout.model.predicates:
            raise DataError("this network has no target, so name the column that is wanted")
        name = layout.predicate_of(layout.target or CLUSTER if column is None else str(column))
        if is_read_one_way(layout.model, name):
            raise DataError(
                f"this network tells nothing of {quoted(column)}; learn one with it as the target, or with none"
            )
        return name

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trained agent as a checkpoint."""
        self.agent.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Classifier:
        """The classifier that `save` or `sigma learn --save` wrote."""
        return cls(Agent.load(path))


def learn(
    data: Any,
    target: str | int | None = None,
    *,
    clusters: int | None = None,
    structure: str = "learned",
    required: Collection[tuple[Any, Any]] = (),
    forbidden: Collection[tuple[Any, Any]] = (),
    holdout: int = 5,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    ignore: Collection[str] = (),
    types: Mapping[Any, str] | None = None,
    progress: Progress = None,
) -> Classifier:
    """Write a Bayesian network for a table, train it, and score its predictions of any column `target`.

    Its `structure` is "learned", with any arcs (parent, child) that are `required` or `forbidden`, or "naive" Bayes.
    One row in `holdout` (0 for none), drawn evenly from the classes, is learned from only after it has been scored.
    With `clusters`, every column depends on a hidden `Cluster`, and the target, if any, is one column among them.
    `types` says of any column that it holds "symbols", "integers" or "reals".
    After Ctrl-C, the KeyboardInterrupt has the best so far as its `classifier`.
    """
    _check_options(target, clusters, holdout, seed, types)
    _check_structure(structure, target, clusters, bool(required or forbidden))
    missing, ignore = listed("missing", missing), listed("ignore", ignore)
    whole = read_table(data, columns=columns, missing=missing, likely=[] if target is None else [str(target)]).whole()
    if whole.columns:  # A row of empty cells has nothing to teach.
        whole = whole.take(~np.all([is_missing(column) for column in whole.columns.values()], axis=0))
    if not whole.length:
        raise DataError(f"{whole.origin.source or 'the table'} has no rows to learn from")
    target = None if target is None else find_column(str(target), list(whole.columns), "predict")
    notes: list[str] = []
    features = _features(whole, target, ignore, types or {}, bool(clusters), notes)
    name = next((feature.predicate for feature in features if feature.column == target), None)
    outline = Outline(Path(whole.origin.source).name, features, name, clusters, [mark.strip() for mark in missing])
    if structure == "naive":
        _require_classes(outline)
    constraints, chance = constraints_of(features, required, forbidden), np.random.default_rng(seed)
    rows = _percepts(whole, Layout.of(outline.declarations()), None if clusters else name, notes)
    rows = rows.take(chance.permutation(rows.length))
    held = _held_out(rows, name, holdout if name or clusters else 0)
    training, testing = rows.take(~held), rows.take(held)

    def trained(agent: Agent, in_one_pass: bool, record: Sequence[str] = ()) -> Classifier:
        try:
            train(agent, training, in_one_pass, progress, record)
        except KeyboardInterrupt as stop:
            stop.classifier = Classifier(agent, None, features, notes)  # type: ignore[attr-defined]
            raise
        result = score(agent, in_memory(testing), name) if name and testing.length else None
        train(agent, testing, True, record=record)
        return Classifier(agent, result, features, notes)

    if clusters:
        return trained(best_start(outline.with_clusters(), training, clusters, chance), True)
    target_position = outline.target_position
    best = naive(constraints, target_position) if structure == "naive" and target_position is not None else None
    try:
        for step, found in enumerate(() if best else structures(outline, training, constraints, chance)):
            best = found
            if progress:
                progress(step, None)
    except KeyboardInterrupt as stop:
        if best:
            stop.classifier = trained(Agent(outline.model(best, training), seed), True)  # type: ignore[attr-defined]
        raise
    assert best
    model = outline.model(best, training)
    if structure == "naive" and name and rows.length <= MOST_ROWS_RECORDED:
        return trained(planned_to_record(model, seed, name), False, [name])
    return trained(Agent(model, seed), False)


def _require_classes(outline: Outline) -> None:
    for feature in outline.kept:
        if feature.predicate == outline.target and isinstance(feature.domain, Reals):
            raise DataError(
                f"column {quoted(feature.column)} holds quantities, not classes, so naive Bayes cannot predict it; a"
                f" learned structure can, and --type {quoted(f'{feature.column}=symbols')} makes a class of each value"
            )


def _check_structure(structure: object, target: object, clusters: object, has_arcs: bool) -> None:
    if structure not in STRUCTURES:
        raise DataError(f"structure is {' or '.join(STRUCTURES)}, not {quoted(structure)}")
    if structure == "naive" and (target is None or clusters):
        raise DataError("naive Bayes needs a target column, and has no clusters")
    if has_arcs and (clusters or structure == "naive"):
        raise DataError("arcs can be required or forbidden only where the structure is learned, with no clusters")


def _check_options(target: object, clusters: object, holdout: object, seed: object, types: object) -> None:
    if not isinstance(target, str | Integral | None):
        raise DataError(f"give the name of a target column, not {quoted(target)}")
    if clusters is not None and not (isinstance(clusters, Integral) and 1 <= int(clusters) <= MOST_CLUSTERS):
        raise DataError(f"clusters must be a whole number from 1 to {MOST_CLUSTERS:,}, not {clusters!r}")
    if not isinstance(holdout, Integral) or int(holdout) < 0 or holdout == 1:
        raise DataError(f"holdout must be 0 for none, or a whole number from 2 up, not {holdout!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise DataError(f"seed must be a whole number from 0 up, not {seed!r}")
    if not isinstance(types, Mapping | None):
        raise DataError(f"types must map columns to their types, not {quoted(types)}")
    for kind in (types or {}).values():
        if kind not in KINDS:
            raise DataError(f"a column's type is one of {', '.join(KINDS)}, not {quoted(kind)}")


def _features(
    rows: Chunk, target: str | None, ignore: Collection[str], types: Mapping[Any, str], hidden: bool, notes: list[str]
) -> list[Feature]:
    """Beside a real target, Booleans and few whole numbers are amounts too, so that each column has one slope."""
    columns, features, amounts = list(rows.columns), {}, False
    ignored = {find_column(column, columns, "ignore") for column in ignore}
    kinds = {find_column(str(column), columns, "give a type"): kind for column, kind in types.items()}
    names = predicate_names(columns)
    for column in sorted(columns, key=lambda column: column != target):
        name = names[column]
        try:
            if column in ignored:
                raise Useless("it was ignored")
            guess = Guess(rows.columns[column], f"{name}_values", notes, column == target and not hidden, amounts)
            domain, notation = guess.make(kinds.get(column))
        except Useless as reason:
            if column == target:
                raise DataError(f"column {quoted(column)} cannot be the target: {reason}") from None
            notes += [] if column in ignored else [f"left out column {quoted(column)}: {reason}"]
            features[column] = Feature(column, name, left_out=str(reason))
            continue
        amounts |= column == target and isinstance(domain, Reals) and not hidden
        features[column] = Feature(column, name, domain, notation=notation)
    if not any(feature.domain and feature.column != target for feature in features.values()):
        raise DataError("; ".join(["there is no column to learn from", *notes]))
    return [features[column] for column in columns]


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
