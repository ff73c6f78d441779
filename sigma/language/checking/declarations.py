"""Sorts declarations by name, and checks parameters and types."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from sigma.language.authoring.writing import write_number
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault, Report
from sigma.language.limits import MAX_INTEGER, MAX_TYPE_SIZE
from sigma.language.model import Predicate
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token, words_in
from sigma.piecewise.domains import BOOLEAN, STATE, UNMET, Domain, Integers, Reals, Symbols

N = TypeVar("N", bound=syntax.Named)

BUILT_IN_TYPES: dict[str, Domain] = {BOOLEAN.name: BOOLEAN, STATE.name: STATE}
BUILT_IN_PREDICATES = {"Halt": Predicate("Halt", (), "fact", closed=True), "Cycle": Predicate("Cycle", (), "signal")}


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
            elif isinstance(node.values, Token):
                types[name] = Reals(name, -math.inf, math.inf)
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
            fix = "for numbers, write a range such as 0..7 without { }; for mere labels, put them in quotes"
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
    if node.open_ended:
        first = scope.integer(node.low)
        return Integers(name, first, min(first + MAX_TYPE_SIZE - 1, MAX_INTEGER), open_ended=True)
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
