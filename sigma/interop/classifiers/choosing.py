"""Choosing which columns depend on which, in the model for a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from sigma.agent import Agent
from sigma.errors import DataError, LimitError
from sigma.interop.classifiers.layouts import Layout, is_missing
from sigma.interop.classifiers.predicting import Progress, predict
from sigma.interop.classifiers.rows import in_memory
from sigma.interop.classifiers.writing import Feature, Outline, arcs_of
from sigma.interop.structure import predictors
from sigma.interop.structure.arcs import Constraints, Structure
from sigma.interop.structure.networks import networks
from sigma.interop.structure.regressions import are_enough, regressions
from sigma.interop.structure.samples import Sample
from sigma.piecewise import Reals, index_of
from sigma.piecewise.grid import Floats
from sigma.tables import Chunk, Column
from sigma.tables.table import find_column
from sigma.text import quoted

MOST_NETWORK_COLUMNS = 1000
# Normals and free-form densities are compared on this many rows, in this many folds.
ROWS_COMPARED, FOLDS = 1500, 3


def constraints_of(features: Sequence[Feature], required: Any, forbidden: Any) -> Constraints:
    """From pairs of columns, each a parent and its child. Positions count only the features that are kept."""
    kept = [feature for feature in features if feature.domain]
    wanted, barred = _arcs(features, required, "require"), _arcs(features, forbidden, "forbid")
    for parent, child in wanted:
        arc = f"the arc from {quoted(parent.column)} to {quoted(child.column)} cannot be required"
        if left_out := next((feature for feature in (parent, child) if not feature.domain), None):
            raise DataError(f"{arc}, since {quoted(left_out.column)} is left out: {left_out.left_out}")
        if (parent, child) in barred:
            raise DataError(f"{arc}, since it is also forbidden")
        if isinstance(parent.domain, Reals) and not isinstance(child.domain, Reals):
            raise DataError(f"{arc}, since only a real column can have a real parent; require it the other way round")
    parents = [tuple(kept.index(parent) for parent, own in wanted if own is child) for child in kept]
    try:
        TopologicalSorter(dict(enumerate(parents))).prepare()
    except CycleError as error:
        loop = " -> ".join(quoted(kept[position].column) for position in error.args[1])
        raise DataError(f"the required arcs go round in a loop: {loop}") from None
    return Constraints(parents, {(kept.index(p), kept.index(c)) for p, c in barred if p.domain and c.domain})


def _arcs(features: Sequence[Feature], arcs: Any, verb: str) -> list[tuple[Feature, Feature]]:
    pairs = list(arcs) if isinstance(arcs, Iterable) else [arcs]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise DataError(f"the arcs to {verb} must be pairs of columns, as in [(parent, child)], not {quoted(arcs)}")
    by_column = {feature.column: feature for feature in features}

    def feature(column: object) -> Feature:
        return by_column[find_column(str(column), list(by_column), f"{verb} an arc for")]

    return list(dict.fromkeys((feature(parent), feature(child)) for parent, child in pairs))


def _numbers(column: Column, feature: Feature) -> Any:
    assert feature.domain
    if isinstance(feature.domain, Reals):
        return column.as_numbers()
    labels, codes = column.as_labels()
    return np.array([*(index_of(feature.domain, label) for label in labels), -1])[codes]


def structures(
    outline: Outline, rows: Chunk, constraints: Constraints, chance: np.random.Generator
) -> Iterator[Structure]:
    """Yields the best so far, after each small piece of work. The rows must be in a random order."""
    sizes = [getattr(feature.domain, "size", 0) for feature in outline.kept]
    sample = Sample.of([_numbers(rows.columns[f.predicate], f) for f in outline.kept], sizes, chance)
    for child, parents in enumerate(constraints.required):
        if parents and not sample.fits([*parents, child]):
            raise LimitError(f"{quoted(outline.kept[child].column)} is required to have more parents than it can")
    if (target := outline.target_position) is None:
        if len(sizes) > MOST_NETWORK_COLUMNS:
            raise LimitError(f"a network can have {MOST_NETWORK_COLUMNS:,} columns, and this table has {len(sizes):,}")
        yield from networks(sample, constraints, chance)
    elif not sizes[target]:
        yield from regressions(sample, target, constraints)
    else:
        yield (naive := predictors.naive(constraints, target))
        yield from (search := predictors.ClassifierSearch(sample, target, constraints)).run()
        if (reals := sample.reals(range(len(sizes)))) and not any(sample.reals(p) for p in constraints.required):
            classes, rows = sample.columns[target][:ROWS_COMPARED], rows.take(slice(ROWS_COMPARED))
            best = None
            for form in _forms_of_reals(search.structure, naive, reals):
                heights = _held_out(outline, form, rows, classes)
                best = (form, heights) if best is None or predictors.is_clear(heights - best[1]) else best
                yield best[0]


def _forms_of_reals(normal: Structure, naive: Structure, reals: Sequence[int]) -> Iterator[Structure]:
    """Densities of any shape given the class, for every real column and then for those that helped; then normals."""
    every, helping = list(normal.parents), list(normal.parents)
    for real in reals:
        every[real] = naive.parents[real]
        helping[real] = tuple(parent for parent in normal.parents[real] if parent in every[real])
    for parents in [every, helping] if helping != every else [every]:
        yield replace(normal, parents=parents, normal=False)
    yield normal


def _held_out(outline: Outline, structure: Structure, rows: Chunk, classes: Any) -> Floats:
    """How well each row's class is predicted, by an agent that has learned from the other folds."""
    assert outline.target
    model, scores = outline.model(structure, rows), np.zeros(rows.length)
    for fold in range(min(FOLDS, rows.length)):
        held, agent = np.arange(rows.length) % FOLDS == fold, Agent(model, 0)
        train(agent, rows.take(~held))
        beliefs = predict(agent, in_memory(rows.take(held)), outline.target)[outline.target].to_numpy()
        scores[held] = predictors.brier_scores(beliefs.T, classes[held])
    return scores


def train(
    agent: Agent, rows: Chunk, in_one_pass: bool = False, progress: Progress = None, record: Sequence[str] = ()
) -> None:
    """One pass is exact, unless a parent has missing cells. A real target may learn only where none of its own has."""
    arcs, target = arcs_of(agent.model), Layout.of(agent.model).target
    gaps = {parent: is_missing(rows.columns[parent]) for parent, _ in arcs if parent in rows.columns}
    own = [gaps[parent] for parent, child in arcs if child == target and agent.model.predicates[child].gaussian]
    if np.any(own) and are_enough(complete := ~np.any(own, axis=0), len(own)):
        train(agent, rows.take(complete), in_one_pass, progress)
        agent.run(in_memory(rows.take(~complete)), ignore=[str(target)])
    elif not in_one_pass and any(missing.any() for missing in gaps.values()):
        agent.fit(in_memory(rows), restarts=0, progress=progress)
    else:
        agent.run(in_memory(rows), progress=progress, record=record)
