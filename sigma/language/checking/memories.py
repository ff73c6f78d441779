"""What declarative memory asks of the rest of a model: its settings, its cues, and the actions that use a memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from sigma.language.checking.declarative import GREATEST_DECAY, SETTINGS
from sigma.language.checking.options import named_options
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault
from sigma.language.model import Pattern, Predicate
from sigma.language.parsing import syntax
from sigma.language.parsing.names import prefixed
from sigma.language.parsing.syntax import Token
from sigma.piecewise.domains import STATE, Reals, is_open_ended

Role = Literal["condition", "action", "percept"]


def as_memory(predicate: Predicate, options: Mapping[str, syntax.Option], scope: Scope) -> Predicate:
    if (option := options.get("declarative")) is None:
        return predicate
    name, at = predicate.name, option.name.at
    if predicate.kind != "fact" or any(isinstance(argument.domain, Reals) for argument in predicate.arguments):
        raise Fault(at, f"{name} is declarative, so it must be a fact on symbols and integers", "remove signal, % or !")
    if any(is_open_ended(argument.domain) for argument in predicate.arguments):
        raise Fault(at, f"{name} is declarative, so its integers need an upper bound", "which can be large, at no cost")
    if "episodic" in options:
        raise Fault(at, f"{name} cannot be both episodic and declarative", "copy it to a second predicate")
    if option.value is not None:
        raise Fault(option.value.at, "the settings of declarative have names", "write declarative(decay=.5)")
    checking = replace(scope, consumed=set())  # the expansion reads the parameters as it runs
    for setting, given in named_options(option.settings, (), tuple(SETTINGS)).items():
        assert given.value
        value = checking.number(given.value)
        if setting == "decay" and not 0 <= value <= GREATEST_DECAY:
            raise Fault(given.value.at, f"decay must lie between 0 and {GREATEST_DECAY}, and is {value:g}")
        if setting in ("noise", "latency", "mismatch") and value < 0:
            raise Fault(given.value.at, f"{setting} cannot be negative, and is {value:g}")
    return replace(predicate, declarative=True)


def with_cues(predicates: Mapping[str, Predicate]) -> dict[str, Predicate]:
    cues = {prefixed("Cue", name): name for name, predicate in predicates.items() if predicate.declarative}
    return {name: replace(each, cue_of=cues[name]) if name in cues else each for name, each in predicates.items()}


def uses_by(actions: Iterable[Pattern], scope: Scope) -> list[Pattern]:
    """To store a memory is to use it."""
    storing = (action for action in actions if scope.predicates[action.predicate].declarative and not action.negated)
    return [replace(action, predicate=prefixed("MemoryUsed", action.predicate)) for action in storing]


def with_cues_split(node: syntax.Conditional, scope: Scope) -> syntax.Conditional:
    patterns = (scope.predicates.get(pattern.predicate.text) for pattern in node.conditions + node.actions)
    if not any(predicate and predicate.cue_of for predicate in patterns) or scope.report.is_implied(node.at):
        return node
    conditions, actions = split_cues(node.conditions, scope, "condition"), split_cues(node.actions, scope, "action")
    return replace(node, conditions=conditions, actions=actions)


def split_cues(nodes: Iterable[syntax.Pattern], scope: Scope, role: Role = "percept") -> list[syntax.Pattern]:
    """A cue that leaves arguments out becomes one for each that it gives, so that the others are never spelt out."""
    found = []
    for node in nodes:
        with scope.report:
            found += _split(node, scope, role)
    return found


def _split(node: syntax.Pattern, scope: Scope, role: Role) -> list[syntax.Pattern]:
    cue, reading = scope.predicates.get(node.predicate.text), role == "condition"
    if not (cue and cue.cue_of):
        return [node]
    if node.negated and not reading:
        raise Fault(node.at, f"the cue {cue.name} cannot be negated", "list the values that will do, as in {a, b}")
    wanted = {argument.name for argument in cue.arguments if argument.domain != STATE}
    given = [(name, term) for name, term in node.bindings if not (isinstance(term, Token) and term.type == "ALL")]
    names = [name.text for name, _ in given]
    if len(wanted.intersection(names)) < len(names):
        return [node]

    def part(word: str, suffix: str, *bindings: tuple[Token, syntax.Region | syntax.Filtered]) -> syntax.Pattern:
        name = replace(node.predicate, text=prefixed(word, str(cue.cue_of)) + suffix)
        return replace(node, predicate=name, bindings=list(bindings))

    # An action's MemoryCued sums over the values of a belief, none of which need be over .5.
    worked_out = [name.text for name, term in given if not isinstance(term, Token)]
    if len(names) == len(wanted) and not reading:
        return [node, *[part("MemoryCued", "")] * (role == "action" and not worked_out)]
    parts = [part("MemoryGiven" if reading else "Cue", f"_{name.text}", (name, term)) for name, term in given]
    if role == "action":
        return [*parts, *(part("MemoryWanted", f"_{name}") for name in worked_out), part("MemoryCued", "")]
    if len(parts) > 1 and (node.negated or node.value):
        raise Fault(node.at, f"the cue {cue.name} can be negated or named only for one argument at a time")
    return parts or [part("MemoryCued", "")]
