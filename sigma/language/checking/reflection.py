"""Checks the options of reflection, and adds the predicates that they build in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault
from sigma.language.limits import MAX_DEPTH
from sigma.language.model import Argument, Predicate, Reflection
from sigma.language.parsing import syntax
from sigma.piecewise.domains import STATE, Domain, Reals, Symbols, is_open_ended

DEFAULT_DEPTH = 100
CHOICE = "Selected*Above"
# A fact that every result also writes.
RESULT = "*Result"
IMPASSES = ("tie", "none", "unchanged")


def with_reflection(predicate: Predicate, options: Mapping[str, syntax.Option], scope: Scope) -> Predicate:
    """`chunking` alone means `impasses` too."""
    given = [options[name] for name in ("impasses", "lookahead", "chunking") if name in options]
    if "shared" in options and predicate.name == "Selected":
        raise Fault(options["shared"].name.at, "Selected cannot be shared, since each state has its own operator")
    if not given:
        return replace(predicate, shared="shared" in options or predicate.lasting)
    word, at = given[0].name.text, given[0].name.at
    if predicate.name != "Selected":
        fix = "a part cannot reflect; import it without as" * predicate.name.endswith(".Selected")
        raise Fault(at, f"{word} is an option of Selected, and not of {predicate.name}", fix)
    if predicate.select is None:
        raise Fault(at, f"{word} needs Selected to select", "mark its operator with !")
    for argument in predicate.arguments:
        if isinstance(argument.domain, Reals) or is_open_ended(argument.domain):
            raise Fault(at, f"{word} needs operators that can be listed, but {argument.name} has no end of values")
        if not argument.unique and argument.domain != STATE:
            raise Fault(at, f"{word} needs one operator at a time, but Selected has one for each {argument.name}")
    if "lookahead" in options and predicate.select != "best":
        raise Fault(options["lookahead"].name.at, "lookahead settles ties, which only select=best has")
    depth = _count(options.get("impasses"), scope) or DEFAULT_DEPTH * (
        "impasses" in options or "lookahead" not in options
    )
    reflection = Reflection(depth, _count(options.get("lookahead"), scope), "chunking" in options)
    return replace(predicate, reflection=reflection)


def _count(option: syntax.Option | None, scope: Scope) -> int:
    if option is None or option.value is None:
        return 0
    if not 1 <= (count := scope.integer(option.value)) <= MAX_DEPTH:
        raise Fault(option.value.at, f"{option.name.text} takes a whole number from 1 to {MAX_DEPTH:,}, not {count}")
    return count


def with_substates(
    predicates: dict[str, Predicate],
    nodes: Mapping[str, syntax.Predicate],
    conditionals: Iterable[syntax.Conditional],
    types: dict[str, Domain],
    scope: Scope,
) -> dict[str, Predicate]:
    """Adds the built-in predicates, and `P*Above` for each P that a conditional names so."""
    selected = predicates.get("Selected")
    if selected is None or selected.reflection is None:
        return predicates
    kinds = Symbols("*impasse" if "impasse" in types else "impasse", IMPASSES)
    types[kinds.name], scope.listed[kinds.name] = kinds, dict.fromkeys(IMPASSES, True)
    scope.indexes = {**scope.indexes, kinds.name: {kind: index for index, kind in enumerate(IMPASSES)}}
    added = [
        Predicate("Depth", (), "signal", closed=True, read_only=True),
        Predicate("Impasse", (Argument("kind", kinds),), "fact", closed=True, read_only=True),
        Predicate("Tied", tuple(replace(a, unique=False) for a in selected.arguments), "fact", True, read_only=True),
        Predicate(RESULT, (), "fact", hidden=True),
        _above(selected),
    ]
    for built_in in added:
        if built_in.name in nodes:
            if selected.reflection.chunking and built_in.name != "Depth":
                message = f"chunks are written with the built-in {built_in.name}, so this model cannot declare it"
                scope.report.error(nodes[built_in.name].name.at, message, "choose another name")
            built_in = replace(built_in, name=f"*{built_in.name}", hidden=True)
        predicates[built_in.name] = built_in
    for name in ("Failure", "Opponent") if selected.reflection.lookahead else ():
        predicates.setdefault(name, Predicate(name, (), "fact"))
    patterns = (p for node in conditionals for p in (*node.conditions, *node.condacts, *node.actions))
    for pattern in patterns if selected.reflection.impasses else ():
        name = pattern.predicate.text
        if name not in predicates and (source := predicates.get(name.removesuffix("*Above"))):
            predicates[name] = _above(source)
            if source.gaussian or any(isinstance(a.domain, Reals) or is_open_ended(a.domain) for a in source.arguments):
                message = f"{source.name} has a real or open-ended argument, so there can be no {name}"
                scope.report.error(pattern.at, message, "pass the number in a signal, or in an argument with a range")
    return predicates


def _above(source: Predicate) -> Predicate:
    """It is stored, whatever its source is. A result for Selected has a score, and the best wins."""
    select = "best" if source.reflection else source.select
    return Predicate(
        f"{source.name}*Above",
        source.arguments,
        source.kind,
        True,
        select,
        source.temperature,
        above_of=source.name,
        place=source.place,
    )


def is_result(action: syntax.Pattern) -> bool:
    return action.predicate.text.endswith("*Above")


def check_written(predicate: Predicate, as_condact: bool, at: int, scope: Scope) -> None:
    source = scope.predicates[predicate.above_of] if predicate.above_of else predicate
    if source.read_only:
        raise Fault(at, f"{predicate.name} describes a substate, and cannot be written")
    if predicate.above_of and as_condact:
        raise Fault(at, f"{predicate.name} cannot be a condact", "make it a condition to read it, or an action")
    if predicate.above_of and not source.closed:
        raise Fault(at, f"{source.name} is open, so a result in it would be gone at once", "declare it closed")
