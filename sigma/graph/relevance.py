"""What reflection can depend on: the predicates that bear on it, and the symbols that a model tells apart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from sigma.graph.factor_graph import FactorGraph
from sigma.graph.joins import can_generate
from sigma.graph.operators import SELECTED
from sigma.graph.rules import Rule, is_single, pattern_variables
from sigma.language.checking.strata import reach
from sigma.language.model import Affine, Conditional, Model, Name, Number, Pattern, Predicate, Table, Variable, parts
from sigma.piecewise.domains import Region, Symbols, varies


def is_implied(predicate: Predicate) -> bool:
    """Whether a memory or the clock declared it."""
    return predicate.place is not None and predicate.place.is_implied


def is_internal(predicate: Predicate) -> bool:
    """Whether it is only a step in working something else out, and so is shown only on request."""
    return predicate.hidden or predicate.internal


def judge(model: Model, name: str) -> str | None:
    """Worth, Failure or Opponent, if a search reads it. A model may have another use for the name."""
    predicate = model.predicates.get(name)
    plain = predicate and predicate.kind != "distribution" and all(is_single(a.domain) for a in predicate.arguments)
    return name if plain and model.reflection and model.reflection.lookahead else None


def is_written(graph: FactorGraph, name: str) -> bool:
    """Whether conditionals can change it."""
    predicate = graph.model.predicates[name]
    taught_only = all(rule.teaches_only(action) for rule, action in graph.writers[name])
    return not taught_only or bool(graph.linkers[name] or predicate.twin_of) or f"{name}*Next" in graph.model.predicates


def outcomes(graph: FactorGraph) -> list[str]:
    """The predicates by which a search is judged. Impasses turn on whether any memory has changed."""
    model = graph.model
    names = [SELECTED, "Halt", *filter(None, (judge(model, name) for name in ("Worth", "Failure", "Opponent")))]
    if model.reflection and model.reflection.impasses:
        names += [n for n, p in model.predicates.items() if p.closed and is_written(graph, n) and not is_implied(p)]
    return names


def conditions_for(rule: Rule, action: Pattern | None) -> tuple[Pattern, ...]:
    """Without those that only name a value for another action, as a count of moves does."""
    if action is None:
        return rule.conditions
    used = {part.name for each in (*rule.where, action.expression) for part in parts(each) if isinstance(part, Name)}
    offered = set(pattern_variables(*(condition for condition in rule.conditions if can_generate(rule, condition))))

    def is_idle(condition: Pattern) -> bool:
        plain = not any(isinstance(t, Affine) or (isinstance(t, Variable) and t.filter) for t in condition.terms)
        return plain and not rule.has_reals(condition) and offered.issuperset(pattern_variables(condition))

    return tuple(c for c in rule.conditions if not (c.named and c.named not in used and is_idle(c)))


def relevant(graph: FactorGraph) -> set[str]:
    """The predicates that bear on the outcomes, in this cycle or through later ones."""
    sources: dict[str, list[str]] = defaultdict(list)
    for name, predicate in graph.model.predicates.items():
        writers = [pair for pair in graph.writers[name] if not pair[0].teaches_only(pair[1])]
        for rule, action in [*writers, *((rule, None) for rule in graph.linkers[name])]:
            sources[name] += [pattern.predicate for pattern in (*conditions_for(rule, action), *rule.condacts)]
        for other in filter(None, (predicate.twin_of, predicate.above_of)):
            sources[name].append(other)
            sources[other].append(name)
    hidden = [name for name, predicate in graph.model.predicates.items() if predicate.gaussian or predicate.hidden]
    for name in hidden:  # Gaussians are joined to the rest by other means than patterns
        sources[name] += hidden
    return set(reach(sources, outcomes(graph)))


def named_symbols(model: Model) -> dict[str, set[int] | None]:
    """For each type of symbols, those that the model treats unlike the rest, or None if it tells all of them apart.

    Swapping two of the others, in memory, only swaps them in whatever follows.
    """
    named: dict[str, set[int] | None] = {name: set() for name in model.symbol_indexes}
    named[model.predicates[model.built_in("Impasse")].arguments[0].domain.name] = None
    tables = [function.table for function in model.functions.values() if not function.random]
    found = [pair for table in tables for pair in _named_by_table(table)]
    found += [(d.name, None) for f in model.functions.values() if f.random or f.learning for d in f.table.domains]
    found += [pair for conditional in model.conditionals.values() for pair in _named_by(conditional, model)]
    for name, indices in found:
        if (known := named.get(name)) is not None:
            named[name] = None if indices is None else known.union(indices)
    for name, known in named.items():  # the last of a fixed few has nothing to be swapped with
        domain = model.types[name]
        if known is not None and not varies(domain) and len(known) >= len(model.symbol_indexes[name]) - 1:
            named[name] = None
    return named


def _named_by_table(table: Table) -> Iterator[tuple[str, Iterable[int] | None]]:
    for axis, domain in enumerate(table.domains):
        if not isinstance(domain, Symbols) or (table.values == table.values.flat[0]).all():
            continue
        slices = [part.tobytes() for part in np.moveaxis(table.values, axis, 0)]
        usual = slices[-1] if domain.growing else Counter(slices).most_common(1)[0][0]
        yield domain.name, [index for index, part in enumerate(slices) if part != usual]


def _named_by(conditional: Conditional, model: Model) -> Iterator[tuple[str, Iterable[int] | None]]:
    domains, patterns = conditional.variables, (*conditional.conditions, *conditional.condacts, *conditional.actions)
    for pattern in patterns:
        for argument, term in zip(model.predicates[pattern.predicate].arguments, pattern.terms, strict=True):
            if isinstance(term, Region) and (indexes := model.symbol_indexes.get(argument.domain.name)):
                yield argument.domain.name, [indexes[str(label)] for label in term.labels]
            elif isinstance(term, Affine):
                yield from ((domains[name].name, None) for name, _ in term.coefficients)
            elif isinstance(term, Variable) and term.filter:
                yield from _named_by_table(term.filter)
    expressions = [pattern.expression for pattern in patterns]
    for test in conditional.where:
        names = [side.name for side in test.operands if isinstance(side, Name) and side.kind == "variable"]
        numbers = [int(side.value) for side in test.operands if isinstance(side, Number)]
        if test.operator in ("=", "!=") and len(names + numbers) == 2 and len({domains[n].name for n in names}) == 1:
            yield domains[names[0]].name, numbers
        else:
            expressions.append(test)
    for part in (part for expression in expressions for part in parts(expression)):
        if isinstance(part, Name) and part.kind == "variable":
            yield domains[part.name].name, None
