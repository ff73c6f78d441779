"""Puts a model's parts in place, and checks that what their names are bound to can stand for them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from sigma.language.diagnostics import Fault, Report, suggest
from sigma.language.parsing import syntax
from sigma.language.parsing.names import names_of, option, owner_of, without_overridden
from sigma.language.parsing.parts import Copy, Part, flattened
from sigma.language.parsing.rewriting import Importer
from sigma.language.parsing.syntax import Token, words_in


def with_copies(declarations: Sequence[syntax.Declaration | Part], report: Report) -> list[syntax.Declaration]:
    """The declarations, with those of a copy in place of each part."""
    parts = [node for node in declarations if isinstance(node, Part)]
    outer = [node for node in declarations if not isinstance(node, Part)]
    if not parts:
        return outer
    bindings = [(part.prefix + name.text, value) for part in parts for name, value in part.node.bindings]
    importer = Importer([*outer, *(node for part in parts for node in part.declarations)], report)
    importer.taken.update(
        word.text for _, value in bindings if isinstance(value, syntax.Set) for word in words_in(value)
    )
    aliases = {name: value.text for name, value in bindings if isinstance(value, Token) and value.type == "NAME"}
    for name, target in aliases.items():  # a part may be bound to what another is bound to
        aliases |= {other: target for other, value in aliases.items() if value == name}
    started = {p.predicate.text for node in outer if isinstance(node, syntax.Evidence) for p in node.patterns}
    copies = [Copy(part, aliases, importer, started) for part in parts]
    for copy in copies:
        copy.part.copies = copy.declarations()
    found = flattened(declarations)
    _check_bindings(copies, found, report)
    return found


def _check_bindings(copies: Iterable[Copy], declarations: Sequence[syntax.Declaration], report: Report) -> None:
    known, prefixes = names_of(declarations), set[str]()
    predicates = {node.name.text: node for node in declarations if isinstance(node, syntax.Predicate)}
    known["type"] |= {"boolean", "state"}
    known["predicate"] |= {"Halt", "Cycle", "Time", "Duration"}
    for copy in copies:
        if (name := copy.part.node.name) and copy.part.prefix in prefixes:
            report.error(name.at, f"two parts are called {name.text}", "give each a name of its own")
        prefixes.add(copy.part.prefix)
        values = (value for name, value in copy.part.node.bindings if not isinstance(value, syntax.Set))
        wanted = [(kind, copy.new[kind][name], value) for (kind, name), value in copy.bound.items()]
        wanted += [
            ("parameter", w.text, w) for value in values if value not in copy.bound.values() for w in words_in(value)
        ]
        for kind, target, token in wanted:
            if target not in known[kind]:
                report.error(token.at, f"unknown {kind} {token.text}", suggest(token.text, known[kind]))
        for (kind, own), token in copy.bound.items():
            if kind == "predicate" and own in copy.predicates and copy.new[kind][own] in known[kind]:
                with report:
                    _check_predicate(copy, own, token, predicates)
        for check in (_check_sizes, partial(_check_clock, predicates), partial(_check_orders, declarations)):
            with report:
                check(copy)


def _check_predicate(copy: Copy, own: str, token: Token, predicates: Mapping[str, syntax.Predicate]) -> None:
    new, refusal = copy.new["predicate"], f"{token.text} cannot stand for {own}"
    node, target = copy.predicates[own], predicates.get(new[own])
    if target and _arguments(node) != _arguments(target):
        message = f"{refusal}, whose arguments are ({' '.join(_arguments(node))})"
        raise Fault(token.at, message, "give it arguments of the same names")
    writes = any(action.predicate.text == own for each in _conditionals(copy) for action in each.actions)
    if target and writes and bool(option(node, "signal")) != bool(option(target, "signal")):
        message = f"{refusal}, which the part writes as {'a' if option(node, 'signal') else 'no'} signal"
        raise Fault(token.at, message, "make both signals, or neither")
    if not target and own == "Selected" and option(node, "select"):
        raise Fault(token.at, f"{refusal}, which has its own select=", f"declare {token.text} here, with a select=")
    for memory in ("declarative", "episodic"):
        if option(node, memory) and not (target and option(target, memory)):
            raise Fault(token.at, f"{refusal}, which is {memory}", f"declare {token.text} {memory} too")
    if not option(node, "episodic"):
        return
    owner = owner_of(new[own])
    if apart := [name for name in copy.episodic[owner_of(own)] if owner_of(new[name]) != owner]:
        fix = (
            f"bind {apart[0]} to a predicate that shares {token.text}'s episodes, or copy {token.text} by a conditional"
        )
        raise Fault(token.at, f"{refusal}, which is stored in the same episodes as {apart[0]}", fix)
    theirs = (each for name, each in predicates.items() if owner_of(name) == owner)
    if _is_nearest(node) and not any(map(_is_nearest, theirs)):
        raise Fault(token.at, f"{refusal}, which is episodic(nearest)", f"declare {token.text} so too")


def _conditionals(copy: Copy) -> list[syntax.Conditional]:
    return [node for node in copy.part.declarations if isinstance(node, syntax.Conditional)]


def _check_clock(predicates: Mapping[str, syntax.Predicate], copy: Copy) -> None:
    """A part's clock is common to all, so the importer cannot give its name to something else."""
    used = {p.predicate.text for node in _conditionals(copy) for p in (*node.conditions, *node.actions)}
    for name in sorted(used & {"Time", "Duration"} & predicates.keys() - copy.predicates.keys()):
        if copy.part.node.name and not option(predicates[name], "signal"):
            message = f"the part {copy.part.node.name.text} uses {name} as the clock's, and this is no signal"
            raise Fault(predicates[name].name.at, message, "give it another name")


def _check_orders(declarations: Sequence[syntax.Declaration], copy: Copy) -> None:
    """A list of numbers follows the order of a type's symbols, so that must not change beneath it."""
    bodies = (node.function.body for node in _conditionals(copy) if node.function)
    if not any(isinstance(body, syntax.Nested | syntax.Array) for body in bodies):
        return
    before, after = _symbols(copy.part.declarations), _symbols(declarations)
    for name, _ in copy.part.node.bindings:
        old, new = before.get(name.text, []), after.get(copy.new["type"].get(name.text, ""), [])
        if old != new and sorted(old) == sorted(new):
            message = f"the part's lists of numbers take {name.text} in the order {{{', '.join(old)}}}"
            raise Fault(name.at, message, "give the symbols in that order")


def _symbols(declarations: Sequence[syntax.Declaration]) -> dict[str, list[str]]:
    types = (node for node in without_overridden(declarations) if isinstance(node, syntax.Type))
    return {n.name.text: [word.text for word in words_in(n.values)] for n in types if isinstance(n.values, syntax.Set)}


def _arguments(node: syntax.Predicate) -> list[str]:
    return sorted(argument.name.text for argument in node.arguments if argument.type.text != "state")


def _is_nearest(node: syntax.Predicate) -> bool:
    return getattr(option(node, "episodic"), "called", False)


def _check_sizes(copy: Copy) -> None:
    """Types that are sized by one `default` parameter fall out of step if only one of them is declared anew."""
    nodes, given = without_overridden(copy.part.declarations), copy.bound.keys() | copy.values.keys()
    unset = {n.name.text for n in nodes if isinstance(n, syntax.Parameter) and n.default} - {name for _, name in given}
    ranges = (n for n in nodes if isinstance(n, syntax.Type) and isinstance(n.values, syntax.Span) and not n.default)
    sizes = {node.name.text: {word.text for word in words_in(node.values)} & unset for node in ranges}
    for name, _ in copy.part.node.bindings:
        for other in (other for other in sizes if ("type", other) not in given and ("type", name.text) in given):
            if common := sorted(sizes[other] & sizes.get(name.text, set())):
                message = f"{name.text} and {other} are both sized by {common[0]}, so they must change together"
                raise Fault(name.at, message, f"give {common[0]} a value")
