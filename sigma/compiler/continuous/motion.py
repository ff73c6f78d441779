"""What happens to the mass of a stored real from one cycle to the next, which decides how its tails are kept."""

from __future__ import annotations

from sigma.compiler.continuous.degrees import ROUGH
from sigma.compiler.rules.gamma import formula_entries
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import RowStore
from sigma.graph.rules import Rule, pattern_variables
from sigma.language.checking.expressions import degree_of
from sigma.language.model import Call, Expression, Pattern, names_in
from sigma.piecewise import Region
from sigma.vm.continuous.grids import MAX_ORDER


def is_only_reweighed(space: Space, stored: str) -> bool:
    """Whether each new value is a multiple of the one stored at the same place."""
    for name in (stored, f"{stored}*Next"):
        for rule, action in space.writers[name]:
            if not (action.negated or _copies(rule, action, stored)):
                return False
        for rule in space.linkers[name]:
            reads = any(condition.predicate == stored for condition in rule.conditions)
            own = [condact for condact in rule.condacts if condact.predicate == name]
            # Another condition could leave the gate below 1, and so mix in a flat factor.
            if reads and not (len(rule.conditions) == 1 and all(_copies(rule, condact, stored) for condact in own)):
                return False
    return True


def _copies(rule: Rule, written: Pattern, stored: str) -> bool:
    """Whether a rule reads the stored value of each cell that a pattern writes, and no other."""
    reads = [condition for condition in rule.conditions if condition.predicate == stored]
    cellwise = not any(isinstance(term, Region) for term in rule.unique_terms(written))
    return cellwise and [(read.terms, bool(read.negated or read.named)) for read in reads] == [(written.terms, False)]


def _reaches(space: Space, name: str, stored: str, passed: frozenset[str]) -> bool:
    """Whether a predicate is the stored one, or an open one to which that is copied by a route that is not `passed`."""
    if name == stored or name in passed or space.model.predicates[name].closed:
        return name == stored
    return any(_sources(space, *sender, stored, passed | {name}) for sender in _senders(space, name))


def _senders(space: Space, name: str) -> list[tuple[Rule, Pattern]]:
    links = [(rule, condact) for rule in space.linkers[name] for condact in rule.condacts if condact.predicate == name]
    return links + [(rule, action) for rule, action in space.writers[name] if not action.negated]


def _sources(space: Space, rule: Rule, written: Pattern, stored: str, passed: frozenset[str]) -> list[str]:
    """The copies of a stored predicate that a rule copies in turn."""
    read = [condition.predicate for condition in rule.conditions]
    return [name for name in read if _copies(rule, written, name) and _reaches(space, name, stored, passed)]


def _is_polynomial(space: Space, rule: Rule, written: Pattern) -> bool:
    """Whether a rule reads one real at most, and multiplies it by a polynomial whose cuts are fixed."""
    function, names = space.function_of(rule), [*filter(rule.is_real, rule.variables)]
    curved = degree_of(written.expression, dict.fromkeys(names, 1)) >= MAX_ORDER
    alone = len(names) <= 1 and sum(map(rule.has_reals, rule.conditions)) <= 1
    tested = any(map(rule.is_real, names_in("variable", *rule.where)))
    return alone and not (curved or tested or (function and function.function.table.fitted))


def held_in_place(space: Space, stored: str) -> list[str]:
    """The predicates through which a stored one comes back to itself, or none if its tails cannot be kept on the way.

    A copy's faint values can be read only at its own nodes, and nothing notes where they underflow. So unless the
    stored one is only reweighed, all that is added or multiplied in must be a polynomial.
    """
    names = [stored, f"{stored}*Next"]
    for name in () if is_only_reweighed(space, stored) else names:
        for rule, written in _senders(space, name):
            sources = _sources(space, rule, written, stored, frozenset())
            moves = not sources and any(map(rule.is_real, pattern_variables(*rule.conditions)))
            if moves or not _is_polynomial(space, rule, written):
                return []
            names += [source for source in sources if source not in names]
    return names


def stays_in_place(space: Space, name: str) -> bool:
    """Whether a predicate is among those that some stored density is held in place by."""
    closed = [stored for stored in space.degrees.stored if space.model.predicates[stored].closed]
    return any(name in held_in_place(space, stored) for stored in closed if space.degrees.is_curved(stored))


def _falls_steadily(expression: Expression) -> bool:
    """Whether an expression has an exponential factor, which is taken to fall ever faster away from its peak."""
    if not isinstance(expression, Call):
        return False
    factors = {"*": expression.operands, "/": expression.operands[:1], "^": expression.operands[:1]}
    return expression.operator == "exp" or any(map(_falls_steadily, factors.get(expression.operator, ())))


def _curves(space: Space, rule: Rule, written: Pattern) -> list[Expression]:
    """What a rule multiplies by that is no polynomial in its reals."""
    function, reals = space.function_of(rule), dict.fromkeys(filter(rule.is_real, rule.variables), 1.0)
    entries = formula_entries(function, rule.function_variables) if function else []
    factors = [written.expression, *(value for value, _ in entries)]
    return [factor for factor in factors if factor and degree_of(factor, reals) == ROUGH]


def _meets_heavy_tails(space: Space, stored: str) -> bool:
    """Whether a likelihood may favour a far tail of a stored density, and not all that lies on the way there."""
    names = [stored, f"{stored}*Next"]
    for name in names:
        added = sum(not action.negated for _, action in space.writers[name]) > 1  # a sum, however each term falls
        for rule, written in _senders(space, name):
            if any(added or not _falls_steadily(curve) for curve in _curves(space, rule, written)):
                return True
            read = {condition.predicate for condition in filter(rule.has_reals, rule.conditions)}
            names += sorted(other for other in read.difference(names) if not space.model.predicates[other].closed)
    return False


def diffuses(space: Space, store: RowStore) -> bool:
    return store.uses.curved and not held_in_place(space, store.name)


def has_floor(space: Space, store: RowStore) -> bool:
    """Whether a stored density's faint tails are raised to a floor, since it could never leap to them if cut off."""
    summed = store.predicate.closed and not store.predicate.select and len(store.reals) == 1
    return summed and diffuses(space, store) and _meets_heavy_tails(space, store.name)
