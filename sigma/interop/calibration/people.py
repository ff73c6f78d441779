"""From a user's tables to an objective for each person."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError
from sigma.interop.calibration.conditions import conditions_in, means_in, named
from sigma.interop.calibration.means import Means
from sigma.interop.calibration.objective import Objective
from sigma.interop.calibration.trials import Trials, names_in, only_response, response_of
from sigma.interop.classifiers.layouts import is_missing
from sigma.interop.sweeps.choices import with_predictors
from sigma.interop.sweeps.design import by_predicate
from sigma.language import Model
from sigma.piecewise import symbol_of
from sigma.tables import Chunk, read_table
from sigma.tables.table import find_column
from sigma.text import loosely, quoted

Objectives = dict[str | None, Objective]


@dataclass(frozen=True)
class Study:
    """How the tables are read. `person` and `session` name columns, and `fitted` the parameters that are sought."""

    model: Model
    fitted: Collection[str]
    measures: Sequence[str]
    person: str | None
    session: str | None
    missing: Sequence[str]
    ignore: Sequence[str]
    learning: bool

    def of_trials(self, data: Any, columns: Sequence[str] | None) -> Objectives:
        (table,) = self._without_ignored(self._read(data, columns))
        twins = [name.removesuffix("*Next") for name in table.columns if name.endswith("*Next")]
        model = with_predictors(self.model, twins)
        people = {name: self._sessions(rows) for name, rows in _split(table, self.person).items()}
        first = self._percepts(next(iter(people.values()))[0], model)
        names = names_in(self.measures or [only_response(model, first.columns)])
        responses = [response_of(name, logarithmic, model) for name, logarithmic in names.items()]
        model = with_predictors(model, names)
        return {
            name: Trials(model, self.learning, responses, [self._percepts(session, model) for session in sessions])
            for name, sessions in people.items()
        }

    def of_means(self, means: Any, data: Any, columns: Sequence[str] | None, cycles: int | None) -> Objectives:
        if data is None and cycles is None and not self.model.can_halt:
            raise DataError("give the trials as data, or a number of cycles; this model never halts")
        trials = [] if data is None else [self._read(data, columns)]
        table, *trials = self._without_ignored(self._read(means, None, blanks=False), *trials)
        return {
            name: self._means(_dropping(rows, [self.person]), self._own(trials[0], name) if trials else [], cycles)
            for name, rows in _split(table, self.person).items()
        }

    def _means(self, table: Chunk, sessions: Sequence[Chunk], cycles: int | None) -> Means:
        means = means_in(table, self.model, self.measures, sessions[0].columns if sessions else ())
        conditions = conditions_in(table, self.model, means, sessions)
        if both := [name for name in conditions[0].parameters if name in self.fitted]:
            raise DataError(f"{both[0]} is a column of the means, so it cannot also be fitted")
        # The model's own responses are what is averaged, so it is not told those of the data.
        responses = [each.name for mean in means for each in mean.predicates]
        percepts = [self._percepts(_dropping(each, responses), self.model, table.columns) for each in sessions]
        return Means(self.model, self.learning, means, conditions, percepts, cycles, len(self.fitted))

    def _read(self, source: Any, columns: Sequence[str] | None, blanks: bool = True) -> Chunk:
        """A row of empty cells is a missed trial, unless rows must name their person, session or condition."""
        conditions = () if blanks else getattr(getattr(source, "index", None), "names", ())  # as groupby leaves them
        likely = [
            *self.model.predicates,
            *map(str, filter(None, [self.person, self.session, *conditions])),
            *self.ignore,
        ]
        table = read_table(source, columns=columns, missing=self.missing, likely=likely).whole()
        if table.length and (self.person or self.session or not blanks):
            table = table.take(~np.all([is_missing(column) for column in table.columns.values()], axis=0))
        if not table.length:
            raise DataError(f"{table.origin.source or 'the table'} has no rows")
        return table

    def _without_ignored(self, *tables: Chunk) -> list[Chunk]:
        names = list(dict.fromkeys(name for table in tables for name in table.columns))
        ignored = [find_column(name, names, "ignore") for name in self.ignore]
        return [_dropping(table, ignored) for table in tables]

    def _own(self, trials: Chunk, person: str | None) -> list[Chunk]:
        """A person's sessions. Trials that name no person are everyone's."""
        if self.person and named(trials.columns, [self.person]):
            if person not in (people := _split(trials, self.person)):
                raise DataError(f"the data has no trials of the person {quoted(person)}")
            trials = people[person]
        return self._sessions(trials)

    def _sessions(self, trials: Chunk) -> list[Chunk]:
        return list(_split(trials, self.session).values())

    def _percepts(self, session: Chunk, model: Model, conditions: Collection[str] = ()) -> Chunk:
        """A column that sorts the trials is perceived too, if it is named for a predicate."""
        sorting = set(map(loosely, filter(None, [self.person, self.session, *conditions])))
        try:
            return by_predicate(_dropping(session, sorting - set(map(loosely, model.predicates))), model)
        except DataError as error:  # to ignore a column of people would run them together
            hint = "; if it tells people apart, give it as --person (in Python, person=)"
            raise DataError(f"{error}{'' if self.person or self.session else hint}") from None


def _dropping(table: Chunk, names: Collection[str | None]) -> Chunk:
    dropped = set(map(loosely, filter(None, names)))
    return replace(table, columns={name: each for name, each in table.columns.items() if loosely(name) not in dropped})


def _split(table: Chunk, name: str | None) -> dict[str | None, Chunk]:
    """The rows of each value of a column, in order of first appearance."""
    if name is None:
        return {None: table}
    column = table.columns[find_column(name, list(table.columns), "group the rows by")]
    labels, codes = column.as_labels()
    if (codes < 0).any():
        raise DataError(f"{table.where(int(codes.argmin()))}, column {column.name}: it is empty")
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {symbol_of(label): table.take(own) for label, own in zip(labels, rows, strict=True)}
