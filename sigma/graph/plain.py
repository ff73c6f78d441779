"""A model that is no more than a Bayesian or Markov network: discrete variables, and a table for each factor."""

from __future__ import annotations

from typing import NamedTuple

from sigma.language.checking.declarations import BUILT_IN_PREDICATES
from sigma.language.model import Conditional, Model, Predicate, Variable
from sigma.piecewise import Reals, varies
from sigma.piecewise.grid import Floats

# A network with more values than this is planned at once, since that may refuse it.
MOST_DEFERRED_VALUES = 2**20


class PlainTable(NamedTuple):
    """It has an axis for each predicate of its scope. `child` is the one over which it sums to 1, or -1."""

    scope: tuple[str, ...]
    values: Floats
    child: int


def plain_variables(model: Model) -> list[Predicate]:
    return [predicate for name, predicate in model.predicates.items() if name not in BUILT_IN_PREDICATES]


def is_fixed_network(model: Model) -> bool:
    known = vars(model)
    if "_is_fixed_network" not in known:
        known["_is_fixed_network"] = not (any(f.learning for f in model.functions.values()) or obstacle(model))
    return bool(known["_is_fixed_network"])


def is_deferred(model: Model) -> bool:
    """Whether it can go unplanned until something needs a plan."""
    known = vars(model)
    if "_is_deferred" not in known:
        domains = (argument.domain for predicate in plain_variables(model) for argument in predicate.arguments)
        sizes = (domain.size for domain in domains if not isinstance(domain, Reals))
        known["_is_deferred"] = is_fixed_network(model) and 0 < sum(sizes) <= MOST_DEFERRED_VALUES
    return bool(known["_is_deferred"])


def obstacle(model: Model) -> str | None:
    """What keeps a model from being a plain network, if anything does. Its functions may learn."""
    for predicate in plain_variables(model):
        if cause := _predicate_obstacle(predicate):
            return f"{predicate.name} {cause}"
    for conditional in model.conditionals.values():
        if cause := _conditional_obstacle(conditional, model):
            return f"{conditional.name} {cause}"
    return None


def _predicate_obstacle(predicate: Predicate) -> str | None:
    if predicate.kind != "distribution" or predicate.closed:
        return "is closed" if predicate.closed else f"is a {predicate.kind}"
    if len(predicate.arguments) != 1:
        return "has several arguments"
    domain = predicate.arguments[0].domain
    return "is over reals" if isinstance(domain, Reals) else "has a type that grows" if varies(domain) else None


def _conditional_obstacle(conditional: Conditional, model: Model) -> str | None:
    if conditional.conditions or conditional.actions or conditional.where:
        return "has conditions or actions"
    if conditional.maximises:
        return "has Summary: max"
    names = {term.name for c in conditional.condacts for term in c.terms if type(term) is Variable and not term.filter}
    distinct = len(names) == len(conditional.condacts) == len({c.predicate for c in conditional.condacts})
    weighed = any(condact.expression for condact in conditional.condacts)
    if weighed or not (names and distinct and conditional.use and names == set(conditional.use.variables)):
        return "is not a table over its condacts"
    function = model.functions[conditional.use.function]
    if function.random:
        return "has a random function"
    return "has negative entries" if not function.children and function.table.values.min() < 0 else None


def plain_table(conditional: Conditional, model: Model) -> PlainTable:
    assert conditional.use
    function = model.functions[conditional.use.function]
    predicates = {
        term.name: c.predicate for c in conditional.condacts for term in c.terms if isinstance(term, Variable)
    }
    child = function.children[0] if len(function.children) == 1 else -1
    return PlainTable(tuple(predicates[name] for name in conditional.use.variables), function.table.values, child)
