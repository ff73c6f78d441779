"""Checks parameters, types and predicates."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypeVar

from sigma.language import syntax
from sigma.language.diagnostics import AlreadyReported, Fault, Report, suggest
from sigma.language.expressions import words_in
from sigma.language.limits import MAX_TYPE_SIZE
from sigma.language.model import Argument, Predicate
from sigma.language.scope import Scope
from sigma.language.syntax import Token
from sigma.language.writing import write_number
from sigma.piecewise.domains import BOOLEAN, STATE, UNMET, Domain, Integers, Reals, Symbols

N = TypeVar("N", bound=syntax.Named)
Selection = Literal["best", "sample", "boltzmann", "mean"]

BUILT_IN_TYPES: dict[str, Domain] = {BOOLEAN.name: BOOLEAN, STATE.name: STATE}
BUILT_IN_PREDICATES = {"Halt": Predicate("Halt", (), "fact", closed=True), "Cycle": Predicate("Cycle", (), "signal")}
_SELECTIONS: dict[str, Selection] = {"best": "best", "sample": "sample", "boltzmann": "boltzmann", "mean": "mean"}


def by_name(
    declarations: Iterable[syntax.Declaration], kind: type[N], report: Report, built_in: Collection[str] = ()
) -> dict[str, N]:
    """The declarations of one kind, each of which must have a name of its own."""
    found: dict[str, N] = {}
    for node in declarations:
        if not isinstance(node, kind):
            continue
        name, what = node.name.text, kind.__name__.lower()
        if name in built_in:
            report.error(node.name.at, f"the {what} {name} is built in", "remove this, or choose another name")
        elif found.setdefault(name, node) is not node:
            first = report.sources.place(found[name].at)
            report.error(
                node.name.at, f"the {what} {name} is declared twice", f"the first is at {first.file}:{first.line}"
            )
    return found


def without_overridden(declarations: Sequence[syntax.Declaration]) -> list[syntax.Declaration]:
    """A type or parameter marked `default` gives way to one of the same name that is not."""
    settings = [node for node in declarations if isinstance(node, syntax.Type | syntax.Parameter)]
    firm = {(type(node), node.name.text) for node in settings if not node.default}
    overridden = {id(node) for node in settings if node.default and (type(node), node.name.text) in firm}
    return [node for node in declarations if id(node) not in overridden]


def check_parameters(nodes: Mapping[str, syntax.Parameter], given: Mapping[str, float], scope: Scope) -> None:
    """Works out each parameter after those that it is defined by. Those in `given` take the value given."""
    values: dict[str, float] = dict(given)
    scope.parameters = values
    try:
        order = list(TopologicalSorter(parameter_sources(nodes, given)).static_order())
    except CycleError as error:
        loop = error.args[1]
        scope.report.error(nodes[loop[0]].name.at, f"a parameter is defined by itself: {' -> '.join(loop)}")
        scope.broken.update(nodes)
        return
    for name in order:
        if name not in given:
            with scope.report:
                values[name] = scope.number(nodes[name].value)
    scope.broken.update(nodes.keys() - values.keys())
    scope.parameters = {name: values[name] for name in nodes if name in values}


def parameter_sources(nodes: Mapping[str, syntax.Parameter], given: Collection[str]) -> dict[str, list[str]]:
    """For each parameter, those from which it is worked out."""
    return {
        name: [] if name in given else [word.text for word in words_in(node.value) if word.text in nodes]
        for name, node in nodes.items()
    }


def check_types(nodes: Mapping[str, syntax.Type], met: Mapping[str, set[str]], scope: Scope) -> dict[str, Domain]:
    """A growing type takes in the symbols in `met`, after those that it lists."""
    types = dict(BUILT_IN_TYPES)
    scope.listed[BOOLEAN.name] = dict.fromkeys(BOOLEAN.symbols, True)
    for name, node in nodes.items():
        with scope.report, scope.shapes():
            if isinstance(node.values, syntax.Set):
                types[name] = _symbols(name, node.values, sorted(met.get(name, ())), scope)
            else:
                types[name] = _numbers(name, node.values, scope)
    scope.broken.update(nodes.keys() - types.keys())
    scope.indexes = {
        name: {symbol: index for index, symbol in enumerate(domain.symbols)}
        for name, domain in types.items()
        if isinstance(domain, Symbols)
    }
    return types


def _symbols(name: str, node: syntax.Set, more: list[str], scope: Scope) -> Symbols:
    listed: dict[str, bool] = {}
    growing = False
    for member in node.members:
        if not isinstance(member, Token) or member.type == "NUMBER":
            fix = "put a symbol in quotes unless it is a plain name, or write a range such as 0..7 without { }"
            raise Fault(member.at, f"{name} lists something that is not a symbol", fix)
        if member.type == "ELLIPSIS" and member is node.members[-1]:
            growing = True
        elif member.text == UNMET:
            raise Fault(member.at, f"{UNMET} can only end a type, without quotes, and makes it grow")
        elif member.text in listed:
            scope.report.error(member.at, f"{name} lists {member.text} twice")
        else:
            listed[member.text] = member.type == "NAME"
    if not node.members:
        raise Fault(node.at, f"the type {name} is empty", "list its symbols, or write {...} for a type that grows")
    scope.listed[name] = listed
    return Symbols(name, (*listed, *more), growing)


def _numbers(name: str, node: syntax.Span, scope: Scope) -> Integers | Reals:
    low, high = scope.number(node.low), scope.number(node.high)
    if high < low or (node.half_open and high == low):
        raise Fault(node.at, f"the type {name} is empty: it runs from {write_number(low)} to {write_number(high)}")
    if node.half_open:
        if high - low == float("inf"):
            raise Fault(node.at, f"the type {name} is too wide for its width to be a number")
        return Reals(name, low, high)
    if high - low >= MAX_TYPE_SIZE:
        message = (
            f"the type {name} is too large: it has {high - low + 1:.4g} values, and the limit is {MAX_TYPE_SIZE:,}"
        )
        raise Fault(node.at, message, "narrow it, or write [low, high) for reals")
    try:
        return Integers(name, scope.integer(node.low), scope.integer(node.high))
    except Fault as fault:
        raise Fault(fault.at, f"in the type {name}, {fault.message}", "write [low, high) for reals") from None


def check_predicates(
    nodes: Mapping[str, syntax.Predicate], types: Mapping[str, Domain], scope: Scope
) -> dict[str, Predicate]:
    predicates: dict[str, Predicate] = {}
    for name, node in nodes.items():
        with scope.report:
            predicates[name] = _predicate(node, types, scope)
    scope.broken.update(nodes.keys() - predicates.keys())
    if "operator" in types and "Selected" not in nodes:
        arguments = (Argument("state", STATE), Argument("operator", types["operator"], unique=True))
        predicates["Selected"] = Predicate("Selected", arguments, "distribution", closed=True, select="best")
    elif "operator" in scope.broken:
        scope.broken.add("Selected")
    return predicates | BUILT_IN_PREDICATES


def with_twins(predicates: Mapping[str, Predicate], conditionals: Iterable[syntax.Conditional]) -> dict[str, Predicate]:
    """Adds `P*Next` after each closed distribution whose twin is mentioned, or which is a condact."""
    wanted: set[str] = set()
    for node in conditionals:
        wanted.update(f"{pattern.predicate.text}*Next" for pattern in node.condacts)
        wanted.update(pattern.predicate.text for pattern in (*node.conditions, *node.condacts, *node.actions))
    result = {}
    for name, predicate in predicates.items():
        result[name] = predicate
        if (twin := f"{name}*Next") in wanted and predicate.closed and predicate.kind == "distribution":
            result[twin] = replace(
                predicate, name=twin, closed=False, select=None, temperature=1.0, twin_of=name, lasting=False
            )
    return result


def _predicate(node: syntax.Predicate, types: Mapping[str, Domain], scope: Scope) -> Predicate:
    name = node.name.text
    if name.endswith("*Next"):
        raise Fault(node.name.at, f"{name} cannot be declared", "a closed distribution gets its twin when it is used")
    arguments = _arguments(node, types, scope)
    options = named_options(node.options, flags=("closed", "signal", "episodic", "lasting"), settings=("select",))
    marks = [argument.mark for argument in node.arguments if argument.mark]
    if marks and "signal" in options:
        raise Fault(marks[0].at, f"the signal {name} cannot have a unique argument", f"remove {marks[0].text}")
    if name == "Selected" and not marks:
        raise Fault(node.name.at, "Selected needs a unique argument", "mark the operator with !")
    kind: Literal["fact", "distribution", "signal"]
    kind = "distribution" if marks else "signal" if "signal" in options else "fact"
    for written, argument in zip(node.arguments, arguments, strict=True):
        if kind != "fact" and isinstance(argument.domain, Reals) and not argument.unique:
            message = f"the {kind} {name} has the real universal argument {argument.name}, which only a fact may have"
            raise Fault(written.name.at, message, "give it an integer type")
    place = scope.report.sources.place(node.name.at)
    predicate = Predicate(name, arguments, kind, "closed" in options, lasting="lasting" in options, place=place)
    _check_memory(predicate, options)
    return _with_selection(predicate, marks, options.get("select"), scope)


def _check_memory(predicate: Predicate, options: Mapping[str, syntax.Option]) -> None:
    name = predicate.name
    for option in ("episodic", "lasting"):
        if option in options and not predicate.closed:
            raise Fault(options[option].name.at, f"{name} is {option}, so it must be closed", "add closed")
    if "episodic" not in options:
        return
    at = options["episodic"].name.at
    if predicate.kind == "signal" or any(isinstance(argument.domain, Reals) for argument in predicate.arguments):
        raise Fault(at, f"{name} holds real numbers, but episodes hold symbols and integers", "use an integer type")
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
    word, operands = (value.text, []) if isinstance(value, Token) else (value.operator, value.operands)
    if (select := _SELECTIONS.get(word.lower())) is None:
        fix = suggest(word, _SELECTIONS, "use best, sample, boltzmann(temperature) or mean")
        raise Fault(value.at, f"unknown selection {word}", fix)
    if len(operands) != (select == "boltzmann"):
        raise Fault(
            value.at, "boltzmann takes one temperature" if select == "boltzmann" else f"{select} takes no number"
        )
    if select == "mean" and any(a.unique and isinstance(a.domain, Symbols) for a in predicate.arguments):
        raise Fault(value.at, f"select=mean needs numbers, but {name} selects a symbol", "use best or sample")
    temperature = scope.number(operands[0]) if operands else 1.0
    if temperature <= 0:
        raise Fault(operands[0].at, f"the temperature of {name} must be above 0", "use select=best for no randomness")
    return replace(predicate, select=select, temperature=temperature)


def named_options(
    options: Iterable[syntax.Option], flags: Sequence[str], settings: Sequence[str] = ()
) -> dict[str, syntax.Option]:
    """Options by their names in lower case. A flag stands alone, and a setting has `= value`."""
    found: dict[str, syntax.Option] = {}
    for option in options:
        written, at = option.name.text, option.name.at
        name = written.lower()
        if name not in flags and name not in settings:
            known = [*flags, *(f"{setting}=" for setting in settings)]
            raise Fault(at, f"unknown option {written}", suggest(name, known, f"the options are {', '.join(known)}"))
        if (option.value is None) != (name in flags):
            raise Fault(at, f"{written} takes no value" if name in flags else f"{written} needs = and a value")
        if found.setdefault(name, option) is not option:
            raise Fault(at, f"the option {written} is given twice")
    return found
