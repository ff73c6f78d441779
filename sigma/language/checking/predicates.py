"""Checks predicates, and adds the built-in ones and the twins."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from sigma.language.checking.declarations import BUILT_IN_PREDICATES
from sigma.language.checking.memories import as_memory, with_cues
from sigma.language.checking.options import named_options, word_and_operands
from sigma.language.checking.reflection import with_reflection
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import AlreadyReported, Fault, suggest
from sigma.language.limits import MAX_GAUSSIAN_ARGUMENTS
from sigma.language.model import Argument, Pattern, Predicate, is_operator
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token
from sigma.piecewise.domains import STATE, Domain, Reals, Symbols, bounded, grows, is_open_ended, is_unbounded

Selection = Literal["best", "sample", "boltzmann", "mean"]
_SELECTIONS: dict[str, Selection] = {"best": "best", "sample": "sample", "boltzmann": "boltzmann", "mean": "mean"}


def check_predicates(
    nodes: Mapping[str, syntax.Predicate], types: Mapping[str, Domain], scope: Scope, gaussian: Container[str]
) -> dict[str, Predicate]:
    predicates: dict[str, Predicate] = {}
    for name, node in nodes.items():
        with scope.report:
            predicates[name] = _predicate(node, types, scope, name in gaussian)
    scope.broken.update(nodes.keys() - predicates.keys())
    if "operator" in types and "Selected" not in nodes:
        arguments = (Argument("state", STATE), Argument("operator", types["operator"], unique=True))
        predicates["Selected"] = Predicate("Selected", arguments, "distribution", closed=True, select="best")
    elif "operator" in scope.broken:
        scope.broken.add("Selected")
    return with_cues(predicates) | BUILT_IN_PREDICATES


def with_twins(predicates: Mapping[str, Predicate], conditionals: Iterable[syntax.Conditional]) -> dict[str, Predicate]:
    """Adds `P*Next` after each closed distribution whose twin is mentioned, or which is a condact."""
    wanted, written = set[str](), set[str]()
    for node in conditionals:
        read = {pattern.predicate.text for pattern in node.conditions}
        written.update(f"{pattern.predicate.text}*Next" for pattern in node.condacts)
        written.update(pattern.predicate.text for pattern in (*node.condacts, *node.actions))
        written.update(read.intersection(f"{pattern.predicate.text}*Next" for pattern in node.actions))  # a backup
        wanted |= read
        touched = read.union(f"{pattern.predicate.text}*Next" for pattern in node.actions)
        written.update(
            name for name in touched if getattr(predicates.get(name.removesuffix("*Next")), "gaussian", False)
        )
    wanted |= written
    result = {}
    for name, predicate in predicates.items():
        result[name] = predicate
        if (twin := f"{name}*Next") in wanted and predicate.closed and predicate.kind == "distribution":
            arguments, place, preview = predicate.arguments, predicate.place, twin not in written
            result[twin] = Predicate(
                twin, arguments, "distribution", twin_of=name, preview=preview, gaussian=predicate.gaussian, place=place
            )
    return result


def previewed(action: Pattern, predicates: Mapping[str, Predicate]) -> Pattern:
    """The action as it is solved: on its predicate's preview, if there is one."""
    twin = predicates.get(f"{action.predicate}*Next")
    return replace(action, predicate=twin.name) if twin else action


def _predicate(node: syntax.Predicate, types: Mapping[str, Domain], scope: Scope, gaussian: bool) -> Predicate:
    name = node.name.text
    if "*" in name:
        raise Fault(node.name.at, f"{name} cannot be declared", "it comes about when a conditional uses it")
    arguments = _arguments(node, types, scope)
    flags: tuple[str, ...]
    flags = "closed", "signal", "episodic", "declarative", "lasting", "shared", "impasses", "chunking"
    flags += ("internal",) * scope.report.is_implied(node.name.at)
    options = named_options(
        node.options, flags, settings=("select",), calls=("impasses", "lookahead"), groups=("declarative", "episodic")
    )
    marks = [argument.mark for argument in node.arguments if argument.mark]
    if marks and "signal" in options:
        raise Fault(marks[0].at, f"the signal {name} cannot have a unique argument", f"remove {marks[0].text}")
    if is_operator(name) and not marks:
        raise Fault(node.name.at, f"{name} needs a unique argument", "mark the operator with !")
    kind: Literal["fact", "distribution", "signal"]
    kind = "distribution" if marks else "signal" if "signal" in options else "fact"
    for written, argument in zip(node.arguments, arguments, strict=True):
        if kind != "fact" and isinstance(argument.domain, Reals) and not argument.unique:
            message = f"the {kind} {name} has the real universal argument {argument.name}, which only a fact may have"
            raise Fault(written.name.at, message, "give it an integer type")
    if not gaussian:
        arguments = tuple(replace(argument, domain=bounded(argument.domain)) for argument in arguments)
    place = scope.report.sources.place(node.name.at)
    closed, lasting, internal = (word in options for word in ("closed", "lasting", "internal"))
    predicate = Predicate(name, arguments, kind, closed, lasting=lasting, internal=internal, place=place)
    _check_memory(predicate, options)
    predicate = as_memory(predicate, options, scope)
    if gaussian:
        _check_gaussian(predicate := replace(predicate, gaussian=True), node.arguments)
    return with_reflection(_with_selection(predicate, marks, options.get("select"), scope), options, scope)


def _check_gaussian(predicate: Predicate, nodes: Iterable[syntax.Argument]) -> None:
    name, lead = predicate.name, f"{predicate.name} holds a Gaussian"
    for node, argument in zip(nodes, predicate.arguments, strict=True):
        at, domain = node.name.at, argument.domain
        if is_unbounded(domain) and (node.mark is None or node.mark.text != "%"):
            raise Fault(at, f"{lead}, so its real argument {argument.name} must be marked %")
        if argument.unique and not is_unbounded(domain):
            fix = "give it a predicate of its own, and make it a parent of the normal"
            raise Fault(at, f"{lead}, so its unique argument {argument.name} must be of a type declared as real", fix)
        if grows(domain) or (predicate.closed and is_open_ended(domain)):
            problem = "grows" if grows(domain) else f"is open-ended, and {name} is closed"
            raise Fault(at, f"{lead}, but the type of {argument.name} {problem}", "list or bound its values")
        if sum(other.unique for other in predicate.arguments) > MAX_GAUSSIAN_ARGUMENTS:
            raise Fault(at, f"{lead}, which can have {MAX_GAUSSIAN_ARGUMENTS} real arguments at most")


def _check_memory(predicate: Predicate, options: Mapping[str, syntax.Option]) -> None:
    name = predicate.name
    for option in ("episodic", "declarative", "lasting", "shared"):
        if option in options and not predicate.closed:
            raise Fault(options[option].name.at, f"{name} is {option}, so it must be closed", "add closed")
    if "episodic" not in options:
        return
    at, episodic = options["episodic"].name.at, options["episodic"]
    if episodic.settings or (episodic.value and getattr(episodic.value, "text", "").lower() != "nearest"):
        raise Fault(at, "the only setting of episodic is nearest", "write episodic or episodic(nearest)")
    if predicate.kind == "signal" or any(isinstance(argument.domain, Reals) for argument in predicate.arguments):
        fix = "hold the number in an argument of an integer type" + ", and remove signal" * (predicate.kind == "signal")
        raise Fault(at, f"{name} holds real numbers, but episodes hold symbols and integers", fix)
    if any(argument.name == "episode" for argument in predicate.arguments):
        raise Fault(at, f"{name} is episodic, so it cannot have an argument named episode", "rename the argument")


def _arguments(node: syntax.Predicate, types: Mapping[str, Domain], scope: Scope) -> tuple[Argument, ...]:
    arguments: dict[str, Argument] = {}
    for argument in node.arguments:
        with scope.report:
            if argument.name.text in arguments:
                raise Fault(argument.name.at, f"{node.name.text} has two arguments named {argument.name.text}")
            domain = scope.find("type", argument.type, types, "declare it with TYPE")
            arguments[argument.name.text] = Argument(argument.name.text, domain, argument.mark is not None)
    if len(arguments) < len(node.arguments):
        raise AlreadyReported
    return tuple(arguments.values())


def _with_selection(predicate: Predicate, marks: list[Token], option: syntax.Option | None, scope: Scope) -> Predicate:
    name, bangs = predicate.name, [mark for mark in marks if mark.text == "!"]
    if not bangs:
        if option:
            raise Fault(option.name.at, f"{name} has nothing to select", "mark an argument with !")
        return predicate
    if not predicate.closed:
        raise Fault(bangs[0].at, f"{name} selects with !, so it must be closed", "add closed, or write % for !")
    if len(bangs) < len(marks):
        raise Fault(bangs[0].at, f"{name} mixes % and !, but its unique arguments are joint", "mark them all alike")
    if option is None or option.value is None:
        return replace(predicate, select="best")
    value = option.value
    word, operands = word_and_operands(value)
    if (select := _SELECTIONS.get(word.lower())) is None:
        fix = suggest(word, _SELECTIONS, "use best, sample, boltzmann(temperature) or mean")
        raise Fault(value.at, f"unknown selection {word}", fix)
    if len(operands) != (select == "boltzmann"):
        raise Fault(value.at, f"{select} takes {'one temperature' if select == 'boltzmann' else 'no number'}")
    if select == "mean" and any(a.unique and isinstance(a.domain, Symbols) for a in predicate.arguments):
        raise Fault(value.at, f"select=mean needs numbers, but {name} selects a symbol", "use best or sample")
    temperature = scope.number(operands[0]) if operands else 1.0
    if temperature <= 0:
        raise Fault(operands[0].at, f"the temperature of {name} must be above 0", "use select=best for no randomness")
    return replace(predicate, select=select, temperature=temperature)


def is_open_distribution(predicate: Predicate) -> bool:
    return predicate.kind == "distribution" and not predicate.closed


def takes_targets(predicate: Predicate) -> bool:
    """Whether what a backup writes to it only teaches."""
    return is_open_distribution(predicate) and not predicate.preview
