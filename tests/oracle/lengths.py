"""Open-ended types: in each cycle, the model is the one whose types end where its percepts and memory do."""

import copy
import dataclasses

import numpy as np
from msgspec.structs import replace

from oracle.grounding import arguments, cells, members, variables_in
from sigma.language.model import Affine, Call, Name, Variable, names_in
from sigma.piecewise.domains import Integers, Region, is_open_ended

# The end of `3..*` is no less than this.
ENDLESS = 2**31


def cut(domain, lengths):
    return domain.first(lengths[domain.name]) if domain.name in lengths else domain


def at_its_longest(domain):
    """Whether a region names one row does not depend on how far its type reaches in a cycle."""
    return domain.first(max(domain.size, 64)) if is_open_ended(domain) else domain


def cut_predicate(predicate, lengths):
    return replace(predicate, arguments=tuple(replace(a, domain=cut(a.domain, lengths)) for a in predicate.arguments))


def room_for(declared, lengths):
    bounded = [d.high for d in declared.types.values() if isinstance(d, Integers) and not d.open_ended]
    return {name: 2 * max([length, *bounded]) + 6 for name, length in lengths.items()}


def is_added(expression, name):
    if isinstance(expression, Call) and expression.operator in "+-" and not names_in("value", expression):
        return any(is_added(operand, name) for operand in expression.operands)
    return expression == Name(name, "variable")


def reaches(model, conditional, name):
    """Whether a variable may lie past the end: an action stores at it, and an equation gives it from the match."""
    storing = [a for a in conditional.actions if model.predicates[a.predicate].closed and not a.negated]
    return (
        name in variables_in(storing)
        and not conditional.condacts
        and any(
            test.operator == "="
            and [n for n in names_in("variable", test) if n not in variables_in(conditional.conditions)] == [name]
            and any(is_added(side, name) for side in test.operands)
            for test in conditional.where
        )
    )


def cut_model(model, lengths):
    if not lengths:
        return model
    room = room_for(model, lengths)
    conditionals = {
        name: replace(
            c, variables={v: cut(d, room if reaches(model, c, v) else lengths) for v, d in c.variables.items()}
        )
        for name, c in model.conditionals.items()
    }
    predicates = {name: cut_predicate(predicate, lengths) for name, predicate in model.predicates.items()}
    return dataclasses.replace(model, predicates=predicates, conditionals=conditionals)


def fitted(array, shape):
    """The array cut down to a shape, or filled up to it with zeros."""
    result, common = np.zeros(shape, array.dtype), tuple(map(slice, map(min, shape, array.shape)))
    result[common] = array[common]
    return result


def longest(*lengths):
    return {name: max(each.get(name, 0) for each in lengths) for name in set().union(*lengths)}


def held(predicate, declared):
    """How far the cells that are not 0 reach. `declared` has an axis for each argument but the state."""
    domains = [argument.domain for argument in predicate.arguments if argument.domain.name != "state"]
    pairs = zip(domains, np.nonzero(np.atleast_1d(declared)), strict=False)
    return longest(*({d.name: indices.max(initial=-1) + 1} for d, indices in pairs if is_open_ended(d)))


def ends_of(region):
    """The upper ends of a region's parts. That of `*` is endless."""
    return [*region.labels, *(high for _, high in region.spans)] or [ENDLESS]


def named(model, percepts):
    """How far percepts reach. `*` reaches nowhere, and neither does a removal."""
    reaching = [p for p in percepts if not (p.negated and model.predicates[p.predicate].closed)]
    regions = [(a.domain, term) for a, term in arguments(model, reaching) if is_open_ended(a.domain)]
    return longest(*({d.name: end - d.low + 1} for d, region in regions for end in ends_of(region) if end < ENDLESS))


def value_of(affine, names):
    return round(affine.offset + sum(weight * names[name] for name, weight in affine.coefficients), 12)


def passes_the_end(term, domain, names):
    """Whether a positive action's term asks for more than the live values."""
    if not is_open_ended(domain):
        return False
    if isinstance(term, Variable):
        return names[term.name] > domain.high
    if isinstance(term, Region):
        return domain.high < max(ends_of(term)) < ENDLESS
    return not term.clamp and value_of(term, names) > domain.high


def pinned(term, domain, names):
    """A term that means in a longer type what it does in the live one, or None if it names nothing there."""
    if not is_open_ended(domain) or isinstance(term, Variable) or passes_the_end(term, domain, names):
        return term
    if isinstance(term, Region):
        labels = tuple(domain.low + index for index in members(term, domain))
        return Region(labels) if labels else None
    if term.clamp:
        return Affine((), min(max(value_of(term, names), domain.low), domain.high)) if domain.size else None
    return term


def lengthened(solved, declared, lengths, refit):
    """A quiescence as the decision sees it: closed predicates with no twin have room for what actions store."""
    room = room_for(declared, lengths)
    twinned = {predicate.twin_of for predicate in declared.predicates.values()}
    roomy = {
        n: cut_predicate(p, room) for n, p in declared.predicates.items() if room and p.closed and n not in twinned
    }

    def cells_written(pattern, binding, terms=None, hold=False):
        if pattern.predicate not in roomy:
            return solved.cells(pattern, binding, terms, hold)
        terms = [pinned(term, a.domain, binding.names) for a, term in arguments(solved.model, [pattern])]
        return () if None in terms else cells(roomy[pattern.predicate], terms, binding.names, hold)

    wider = copy.copy(solved)
    wider.model = dataclasses.replace(solved.model, predicates=solved.model.predicates | roomy)
    wider.memory = solved.memory | {n: refit(solved.model.predicates[n], solved.memory[n], p) for n, p in roomy.items()}
    wider.instances, wider.cells = solved.instances, cells_written
    return wider
