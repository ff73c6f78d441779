"""Whether the mass of a stored real stays in place from one cycle to the next, which decides how its tails are kept."""

from __future__ import annotations

from sigma.compiler.continuous.degrees import degree_of
from sigma.compiler.storage.space import Space
from sigma.graph.rules import Rule, pattern_variables
from sigma.language.model import Pattern, names_in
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
