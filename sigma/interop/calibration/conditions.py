"""What the columns of a table of means stand for: measures, or what sets one condition apart from the others."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sigma.errors import DataError, did_you_mean
from sigma.interop.calibration.objective import numbers_in, written_by
from sigma.interop.sweeps.choices import arguments_of, indices_in, predicate_named
from sigma.language import Model
from sigma.language.model import Predicate
from sigma.piecewise import Reals, Symbols, grows, label_of, number_of
from sigma.piecewise.grid import Floats
from sigma.runtime.percepts.batches import keys_for
from sigma.tables import Chunk, Column
from sigma.text import loosely, quoted, some, split_name


@dataclass(frozen=True, eq=False)
class Mean:
    """A column of observed means. `labels` are those of its name, as in `Latency.foil`. The fact `given` weighs it."""

    name: str
    column: str
    predicate: Predicate
    labels: Mapping[str, str]
    given: Predicate | None
    observed: Floats

    @property
    def predicates(self) -> list[Predicate]:
        return [self.predicate, self.given] if self.given else [self.predicate]


@dataclass(frozen=True, eq=False)
class Condition:
    """A row of the table. `labels` are for the measures' arguments, and `trials` is 1 at its rows of each session."""

    cells: Mapping[str, Any]
    parameters: Mapping[str, float]
    percepts: Mapping[str, Any]
    labels: Mapping[str, Any]
    trials: Sequence[Floats]


def means_in(table: Chunk, model: Model, texts: Sequence[str], others: Collection[str]) -> list[Mean]:
    """The measures that `texts` name, or else each that the model writes and that is none of the `others`."""
    keys = {column: key for column in table.columns if (key := _key_of(column, model))}
    predicates = {column: model.predicates[split_name(key, model.predicates)[0]] for column, key in keys.items()}
    if not texts:
        written = {column: each for column, each in predicates.items() if each.name in written_by(model)}
        taken = set(map(loosely, [*others, *(a.name for each in written.values() for a in each.arguments)]))
        texts = [keys[column] for column in written if loosely(column) not in taken or len(written) == 1]
        if written and (not texts or ("Time" in texts and len(texts) > 1)):  # the clock may set a condition
            raise DataError(f"name the measures to fit: the model predicts {some([keys[c] for c in written])}")
    if not texts:
        raise DataError(
            f"none of the means' columns, {some(list(table.columns))}, is a predicate that the model writes"
        )
    means = []
    for name, *given in (re.split(r"(?i)\s+if\s+", text.strip(), maxsplit=1) for text in dict.fromkeys(texts)):
        columns = [column for column, key in keys.items() if name in (key, predicates[column].name)]
        if not columns:
            raise DataError(
                f"the means have no column {predicate_named(split_name(name, model.predicates)[0], model).name}"
            )
        weight = predicate_named(given[0], model) if given else None
        means += [_mean(table.columns[column], keys[column], predicates[column], weight) for column in columns]
    return list({mean.name: mean for mean in means}.values())


def _key_of(column: str, model: Model) -> str | None:
    try:
        return keys_for([column], model.predicates, ())[column]
    except DataError:
        return None


def _mean(column: Column, key: str, predicate: Predicate, given: Predicate | None) -> Mean:
    arguments, labels = arguments_of(predicate), key.removeprefix(predicate.name).split(".")[1:]
    if len(labels) > len(arguments):
        raise DataError(f"column {quoted(column.name)} has more labels than {predicate.name} has arguments")
    named = {argument.name: label for argument, label in zip(arguments, labels, strict=False)}
    return Mean(key, column.name, predicate, named, given, numbers_in(column, predicate))


def conditions_in(table: Chunk, model: Model, means: Sequence[Mean], sessions: Sequence[Chunk]) -> list[Condition]:
    """`sessions` still have all their columns, which need not be percepts."""
    columns = {name: column for name, column in table.columns.items() if all(name != m.column for m in means)}
    for name, column in columns.items():
        if None in (cells := column.cells()):
            raise DataError(f"{table.where(cells.index(None))}, column {name}: a condition cannot be left empty")
    labels = _labels(columns, means)
    settings = named({name: each for name, each in columns.items() if name not in model.predicates}, model.parameters)
    parameters = {name: column.as_numbers().tolist() for name, column in settings.items()}
    shared = named(columns, sessions[0].columns if sessions else ())
    used = set(map(loosely, [*labels, *parameters, *shared]))
    percepts = dict(_percept(column, model) for name, column in columns.items() if loosely(name) not in used)
    trials = [_trials(shared, session, table.length) for session in sessions]
    if sessions and not (met := np.hstack(trials).any(axis=1)).all():
        raise DataError(f"{table.where(int(met.argmin()))}: the data has no trial with this {' and '.join(shared)}")
    shown = {name: column.cells() for name, column in columns.items()}
    return [
        Condition(*(_row(part, row) for part in (shown, parameters, percepts, labels)), [t[row] for t in trials])  # type: ignore[call-arg,arg-type]
        for row in range(table.length)
    ]


def named(columns: Mapping[str, Column], names: Collection[str]) -> dict[str, Column]:
    """The columns that have one of the names, in any letter case."""
    loose = {loosely(name): column for name, column in columns.items()}
    return {name: columns.get(name, loose[loosely(name)]) for name in names if loosely(name) in loose}


def _row(columns: Mapping[str, Sequence[Any]], row: int) -> dict[str, Any]:
    return {name: cells[row] for name, cells in columns.items()}


def _labels(columns: Mapping[str, Column], means: Sequence[Mean]) -> dict[str, list[Any]]:
    labels: dict[str, list[Any]] = {}
    for mean, predicate in ((one, each) for one in means for each in one.predicates):
        arguments = [argument for argument in arguments_of(predicate) if argument.name not in mean.labels]
        found = named(columns, [argument.name for argument in arguments])
        lacking = [argument for argument in arguments if argument.name not in found]
        if lacking and (len(lacking) > 1 or not lacking[0].unique or isinstance(lacking[0].domain, Symbols)):
            raise DataError(
                f"the means need a column {lacking[0].name}, to say which value of {predicate.name} is meant"
            )
        labels |= {a.name: _cells(found[a.name], a.domain) for a in arguments if a.name in found}
    return labels


def _cells(column: Column, domain: Any) -> list[Any]:
    if isinstance(domain, Reals):
        return column.as_numbers().tolist()
    return column.cells() if grows(domain) else [label_of(domain, int(i)) for i in indices_in(domain, column)]


def _percept(column: Column, model: Model) -> tuple[str, list[Any]]:
    if not (key := _key_of(column.name, model)):
        hint = did_you_mean(column.name, [*model.predicates, *model.parameters]) or "; rename it, or ignore it"
        raise DataError(f"column {quoted(column.name)} of the means names no predicate, argument or parameter{hint}")
    predicate = model.predicates[split_name(key, model.predicates)[0]]
    arguments = arguments_of(predicate)
    if predicate.kind == "signal" or not arguments:
        return key, numbers_in(column, predicate).tolist()
    return key, _cells(column, arguments[-1].domain)


def _trials(shared: Mapping[str, Column], session: Chunk, conditions: int) -> Floats:
    """[conditions, trials], with 1 where they agree in every column that both tables have."""
    agree = np.ones((conditions, session.length))
    for name, column in shared.items():
        agree *= spellings(column)[:, None] == spellings(session.columns[name])
    return agree


def spellings(column: Column) -> Any:
    """The cells as text that is the same for `2` and `2.0`, or for `Foil` and `foil`."""
    labels, codes = column.as_labels()
    texts = [loosely(str(label if (number := number_of(label)) is None else number)) for label in labels]
    return np.array([*texts, ""])[codes]
