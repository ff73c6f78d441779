"""`Where: i = fresh()`, which is lowered to two hidden facts.

`C*Fresh` pairs each instance of the conditional C with its new symbols, and C reads it. `C*Wanted` has those that
lack theirs. If there are any, the solve stops, and is begun again with their symbols perceived in `C*Fresh`.
"""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from sigma.language.checking.scope import Scope
from sigma.language.checking.variables import ACTION, Variables
from sigma.language.diagnostics import AlreadyReported, Fault
from sigma.language.gaussian.switches import HIDDEN
from sigma.language.model import Argument, Call, Conditional, Pattern, Predicate, Stratum, Variable, names_in, parts
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import words_in
from sigma.piecewise.domains import EVERYTHING, Reals, grows

FRESH, WANTED = "*Fresh", "*Wanted"


def made_by(test: syntax.Operation) -> syntax.Token | None:
    """The `i` of a test `i = fresh()`."""
    for name, call in (test.operands, test.operands[::-1]) if test.operator == "=" else ():
        is_fresh = isinstance(call, syntax.Operation) and call.operator.lower() == "fresh" and not call.operands
        if is_fresh and isinstance(name, syntax.Token) and name.type == "NAME":
            return name
    return None


def check_fresh(name: syntax.Token, node: syntax.Conditional, variables: Variables) -> str:
    if name.text in variables.excused:
        raise AlreadyReported
    if (domain := variables.domains.get(name.text)) is None:
        raise Fault(name.at, f"{name.text} is no variable of an action, so it cannot be fresh", "write it in one")
    if not grows(domain):
        fix = f"declare TYPE {domain.name} = {{...}}"
        raise Fault(name.at, f"{name.text} cannot be fresh, since the type {domain.name} does not grow", fix)
    if node.condacts:
        fix = "make the symbol in a conditional of its own, and read it here"
        raise Fault(name.at, "a conditional with condacts cannot use fresh()", fix)
    uses = [o.name for o in variables.occurrences[name.text] if o.slot.role != ACTION]
    uses += [word for test in node.where for word in words_in(test) if word.text == name.text and word is not name]
    if uses:
        raise Fault(uses[0].at, f"{name.text} is fresh, so no condition or other test can have it")
    return name.text


def lower_fresh(
    nodes: Mapping[str, syntax.Conditional],
    conditionals: dict[str, Conditional],
    strata: tuple[Stratum, ...],
    scope: Scope,
) -> tuple[Stratum, ...]:
    """Changes the conditionals and the scope's predicates, and gives the strata with the hidden facts in them."""
    for maker in [] if scope.report.errors else [c for c in conditionals.values() if c.fresh]:
        level = {name: k for k, stratum in enumerate(strata, 1) for name in stratum.predicates}
        ready = max((level.get(condition.predicate, 0) for condition in maker.conditions), default=0)
        with scope.report:
            at = next(name.at for name in map(made_by, nodes[maker.name].where) if name)
            if objection := _objection(maker, {name for name in level if level[name] == ready}, scope):
                raise Fault(at, f"{maker.name} cannot use fresh(), since {objection[0]}", objection[1])
            hidden = _lower(maker, at, conditionals, scope)
            strata = (*strata[:ready], *(Stratum((name,)) for name in hidden), *strata[ready:])
    return strata


def _is_noisy(test: Call) -> bool:
    return any(isinstance(part, Call) and not part.operands for part in parts(test))


def _objection(maker: Conditional, last_read: set[str], scope: Scope) -> tuple[str, str] | None:
    used = [scope.predicates[pattern.predicate] for pattern in (*maker.conditions, *maker.actions)]
    if any(predicate.reflection for predicate in scope.predicates.values()):
        return "the model reflects, and a symbol cannot be only imagined", "take one from a listed type instead"
    if any(p.gaussian for p in used) or any(isinstance(domain, Reals) for domain in maker.variables.values()):
        return "it has a real variable or a Gaussian", "make the symbol in a conditional of its own, and read it here"
    if looping := [action.predicate for action in maker.actions if action.predicate in last_read]:
        fix = f"make {looping[0]} closed, so that it is read a cycle after it is written"
        return f"what it writes to {looping[0]} comes back to its conditions", fix
    if any(maker.unique.intersection(names_in("variable", test)) for test in maker.where if _is_noisy(test)):
        return "it tests a unique variable against noise", "make that test in a conditional of its own"
    return None


def _lower(maker: Conditional, at: int, conditionals: dict[str, Conditional], scope: Scope) -> tuple[str, str]:
    names, domains = (maker.name + FRESH, maker.name + WANTED), maker.variables
    instance = [name for name in domains if name not in maker.unique and name not in maker.fresh]
    arguments = tuple(Argument(name, domains[name]) for name in (*instance, *maker.fresh))
    hidden = zip(names, (arguments, arguments[: len(instance)]), strict=True)
    scope.predicates = {**scope.predicates, **{name: Predicate(name, own, "fact", hidden=True) for name, own in hidden}}
    terms, made = tuple(map(Variable, instance)), tuple(map(Variable, maker.fresh))
    lacking = Pattern(names[0], terms + (EVERYTHING,) * len(made), negated=True)
    conditions = (_as_matched(condition, f"value {k}", scope) for k, condition in enumerate(maker.conditions))
    conditionals[names[1]] = Conditional(
        names[1],
        {name: domain for name, domain in domains.items() if name not in maker.fresh},
        maker.unique,
        (*conditions, lacking),
        actions=(Pattern(names[1], terms),),
        where=maker.where,
        place=HIDDEN,
    )
    # Noise is drawn just once: only the instances that it lets through are given symbols.
    where = tuple(test for test in maker.where if not _is_noisy(test))
    given = Pattern(names[0], terms + made, place=scope.report.sources.place(at))
    conditionals[maker.name] = replace(maker, conditions=(*maker.conditions, given), where=where)
    return names


def _as_matched(condition: Pattern, spare_name: str, scope: Scope) -> Pattern:
    """Signals and filters weigh what an instance writes, but have no part in whether it matches."""
    terms = tuple(Variable(term.name) if isinstance(term, Variable) else term for term in condition.terms)
    is_signal = scope.predicates[condition.predicate].kind == "signal"
    return replace(condition, terms=terms, named=condition.named or (spare_name if is_signal else None))
