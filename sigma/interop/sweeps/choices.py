"""Scoring the choices in a table: what is recorded for each, what is perceived, and the chance that it was given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.graph.operators import rules_feeding, watched_by
from sigma.graph.rules import Rule
from sigma.language import Model, parse
from sigma.language.model import Argument, Predicate, is_operator
from sigma.piecewise import STATE, Domain, Piecewise, Reals, grows, index_of, label_of
from sigma.piecewise.grid import Floats, Indices
from sigma.piecewise.mixtures import Mixture
from sigma.tables import Chunk, Column


def predicate_named(name: str, model: Model) -> Predicate:
    if name not in model.predicates:
        raise UnknownNameError(f"there is no predicate {name}{did_you_mean(name, model.predicates)}")
    return model.predicates[name]


def arguments_of(predicate: Predicate) -> list[Argument]:
    return [argument for argument in predicate.arguments if argument.domain != STATE]


def predictor_of(predicate: Predicate) -> str:
    """The predicate whose record predicts this one. A selection's twin shows the chances that its decision gives."""
    return f"{predicate.name}*Next" if predicate.select else predicate.name


def observed_in(columns: Mapping[str, Column], predicate: Predicate) -> Column:
    found = [columns[key] for key in {predicate.name, predictor_of(predicate)} if key in columns]
    if len(found) != 1:
        raise DataError(f"the log likelihood of {predicate.name} needs data with a column {predicate.name}, just once")
    return found[0]


def check_choice(predicate: Predicate, model: Model) -> None:
    """Refuse a predicate that gives no chance to each value of a column."""
    name, arguments, twin = predicate.name, arguments_of(predicate), model.predicates.get(predictor_of(predicate))
    if (predicate.closed and not predicate.select) or [argument.unique for argument in arguments] != [True]:
        kinds = "an open distribution, or a selection such as Selected,"
        raise DataError(f"the log likelihood of {name} needs it to be {kinds} with one argument")
    domain = arguments[0].domain
    if predicate.select and (predicate.select == "mean" or isinstance(domain, Reals) or grows(domain)):
        raise DataError(f"{name} can be scored only if it selects among fixed values, by best, sample or boltzmann")
    if predicate.select not in (None, "sample") and twin and not twin.preview:
        raise DataError(f"{twin.name} is written, so it does not show the chances of {name}; use select=sample")


def with_predictors(model: Model, names: Iterable[str]) -> Model:
    """The model, with the twin of each selection that is to be scored. A twin exists once a condition reads it."""
    twins = {predictor_of(model.predicates[name]) for name in names if name in model.predicates}
    lacking = enumerate(sorted(twins - model.predicates.keys()), len(model.conditionals))
    readers = [f"CONDITIONAL Score-Choice-{number} Conditions: {twin}()" for number, twin in lacking]
    return parse("\n".join([str(model), *readers])) if readers else model


def with_choices_stored(model: Model, data: Chunk, names: Iterable[str]) -> Chunk:
    """The percepts of a table whose columns are named for predicates, with each selection replaced by the table's."""
    columns = dict(data.columns)
    for predicate in (model.predicates[name] for name in names if model.predicates[name].select):
        twin, domain = predictor_of(predicate), arguments_of(predicate)[0].domain
        indices = indices_in(domain, observed_in(columns, predicate))
        if columns.pop(twin, None) is not None or _acts_in_next_row(model, predicate, indices >= 0):
            indices = np.concatenate([[-1], indices[:-1]])
        assert not isinstance(domain, Reals)
        # A weight of 0 empties the selection, so that the model's own choice never stands in for a missing one.
        labels = [{label_of(domain, 0): 0}, *(label_of(domain, index) for index in range(domain.size))]
        columns[predicate.name] = Column(predicate.name, data.origin, labels, indices + 1).take(slice(None))
    return replace(data, columns=columns)


def _acts_in_next_row(model: Model, predicate: Predicate, made: NDArray[np.bool_]) -> bool:
    """A choice is stored before its own row's cycle, as any closed percept is, unless its chances would then see it."""
    name, twin = predicate.name, predictor_of(predicate)
    rules = [Rule.of(model, conditional) for conditional in model.conditionals.values()]
    read = {condition.predicate for rule in rules_feeding(model, rules, [twin]) for condition in rule.conditions}
    wins_ties = predicate.select == "best" and not is_operator(name)
    sees_choice = name in read or wins_ties or not model.predicates[twin].preview
    if is_operator(name) and watched_by(name, model, rules):  # it takes one cycle to choose, and one to apply
        if 2 * (made[1:] & made[:-1]).sum() < made[:-1].sum():
            return True
        if sees_choice:
            raise DataError(
                f"the proposals read {name}, so a choice cannot be scored and applied in one row; "
                "give each choice a second row that has its outcome, or keep the last choice in another predicate"
            )
    return sees_choice


def indices_in(domain: Domain, column: Column) -> Indices:
    """The index of each cell in a discrete type, or -1 if it is empty."""
    assert not isinstance(domain, Reals)
    labels, codes = column.as_labels()
    indices = []
    for code, label in enumerate(labels):
        try:
            indices.append(index_of(domain, label))
        except DataError as error:
            place = column.origin.where(int(np.argmax(codes == code)))
            raise DataError(f"{place}, column {column.name}: {error}") from None
    return np.array([*indices, -1])[codes]


def log_chances(predicted: Piecewise, choices: Column) -> Floats:
    """ln of the probability or density that each cycle gave to its row's choice, or NaN if the row has none."""
    axis = predicted.axes[predicted.shown[-1]]
    with np.errstate(divide="ignore"):
        if axis.real:
            return _log_densities(predicted, choices.as_numbers())
        indices = indices_in(axis.discrete, choices)
        return np.where(indices < 0, np.nan, np.log(predicted.to_numpy()[np.arange(len(indices)), indices]))


def _log_densities(predicted: Piecewise, points: Floats) -> Floats:
    if isinstance(predicted, Mixture) and len(predicted.components[0]) == len(points):
        means, deviations = predicted.mean(), predicted.std()
        if (deviations > 0).all() and np.isfinite(means).all():  # one normal a cycle, whose tails need not underflow
            return -0.5 * ((points - means) / deviations) ** 2 - np.log(deviations * np.sqrt(2 * np.pi))
    pairs = zip(predicted.labels(), points.tolist(), strict=True)
    return np.log([predicted[cycle, point] if point == point else np.nan for cycle, point in pairs])
