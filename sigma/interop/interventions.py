"""Interventions (Pearl, 2000): a model in which nothing causes some rows but a value that they are given.

The model's text is edited, so the result can be saved, checkpointed and given other parameters like any other.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.interop.networks.models import Imported, model_of
from sigma.interop.networks.network import Factor
from sigma.interop.networks.writing import predicate_names
from sigma.language import (
    Model,
    identifier,
    parse_percepts,
    parse_standalone,
    quote,
    write_number,
    write_pattern,
    write_term,
)
from sigma.language.checking.checker import Script
from sigma.language.model import Argument, Conditional, Number, Pattern, Predicate, term_variables
from sigma.language.parsing import syntax
from sigma.piecewise import STATE, Reals, Region, grows, index_of, label_of, number_of, real_of, symbol_of, varies
from sigma.text import quoted, split_name

# For each row that is set, its labels as text, and its value. A row with fewer labels stands for all that begin so.
Rows = dict[tuple[str, ...], Any]


def values_in(text: str, model: Model) -> dict[str, Any]:
    """Percepts that each give one value, as keywords."""
    values: dict[str, Any] = {}
    for pattern in parse_percepts(text, model):
        predicate = model.predicates[pattern.predicate]
        terms = [pair for pair in zip(predicate.arguments, pattern.terms, strict=True) if pair[0].domain != STATE]
        labels = {a.name: term.labels[0] for a, term in terms if isinstance(term, Region) and term.is_single}
        if pattern.negated or len(labels) < len(terms):
            raise DataError(f"do takes one value for each argument, and not {write_pattern(pattern, predicate)}")
        key = ".".join([predicate.name, *(str(labels[a.name]) for a in _row_arguments(predicate))])
        weight = pattern.expression.value if isinstance(pattern.expression, Number) else 1
        value = tuple(labels[a.name] for a in predicate.arguments if a.unique) or weight
        if isinstance(value, tuple) and weight != 1:
            raise DataError(f"do makes a value certain, so it takes no weight on {predicate.name}")
        if values.setdefault(key, value) != value:
            raise DataError(f"do takes one value for each row, and {key} has two")
    return values


def intervene(model: Model, values: Mapping[str, Any] | str | None, named: Mapping[str, Any]) -> Model:
    if not isinstance(values, Mapping | str | None):
        raise DataError(f"do takes text, a mapping or keywords, not {type(values).__name__}")
    values = {**(values_in(values, model) if isinstance(values, str) else values or {}), **named}
    settings: dict[str, Rows] = {}
    for key, value in values.items():
        name, dot, rest = split_name(str(key), model.predicates)
        arguments = _row_arguments(_predicate(model, name))
        labels = rest.split(".", max(len(arguments) - 1, 0)) if dot else []
        settings.setdefault(name, {}).update(_rows(model.predicates[name], labels, value))
        if any(row[:end] in settings[name] for row in settings[name] for end in range(len(row))):
            raise DataError(f"some rows of {name} are set twice")
    origin = model.origin
    if isinstance(origin, Imported) and all(factor.conditional for factor in origin.network.factors):
        return _in_network(model, origin, settings)
    for name, rows in settings.items():
        model = _in_text(model, model.predicates[name], rows) if rows else model
    return model


def _predicate(model: Model, name: str) -> Predicate:
    if name not in model.predicates or model.predicates[name].hidden:
        raise UnknownNameError(f"there is no predicate {name}{did_you_mean(name, model.predicates)}")
    predicate = model.predicates[name]
    if predicate.closed or predicate.preview or name == "Cycle":
        twin = f", or set {name}*Next" if f"{name}*Next" in model.predicates and not predicate.preview else ""
        raise DataError(f"do sets what a cycle works out, and {name} is stored; perceive it{twin}")
    return predicate


def _row_arguments(predicate: Predicate) -> list[Argument]:
    return [argument for argument in predicate.arguments if not argument.unique and argument.domain != STATE]


def _label(name: str, argument: Argument, value: object) -> str:
    domain = argument.domain
    try:
        if isinstance(domain, Reals):
            return write_number(real_of(domain, value))
        label = symbol_of(value) if grows(domain) else label_of(domain, index_of(domain, value))
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    return quote(label) if isinstance(label, str) else str(label)


def _rows(predicate: Predicate, labels: Sequence[Any], value: Any) -> Iterator[tuple[Any, Any]]:
    """As in a percept, rows nest in mappings and lists, and None says nothing."""
    name, kind, arguments = predicate.name, predicate.kind, _row_arguments(predicate)
    if len(labels) > len(arguments):
        raise DataError(f"{name} has no row {quoted(labels[-1])}, since it has no universal argument")
    if len(labels) < len(arguments) and isinstance(value, Mapping | list | np.ndarray):
        domain: Any = arguments[len(labels)].domain
        if kind == "fact" and not isinstance(value, Mapping) and (varies(domain) or len(value) != domain.size):
            raise DataError(f"a list sets {name} for every {arguments[len(labels)].name}; to set some, give a mapping")
        own = value.items() if isinstance(value, Mapping) else ((label_of(domain, k), v) for k, v in enumerate(value))
        for label, each in own:
            yield from _rows(predicate, [*labels, label], each)
    elif value is not None:
        yield tuple(_label(name, *pair) for pair in zip(arguments, labels, strict=False)), value


def _value(predicate: Predicate, value: Any) -> list[str]:
    """A label for each unique argument."""
    unique = [argument for argument in predicate.arguments if argument.unique]
    labels = value if isinstance(value, tuple) else (value,)
    if len(labels) != len(unique):
        raise DataError(f"{predicate.name} is set to one label for each unique argument, and not to {quoted(value)}")
    return [_label(predicate.name, *pair) for pair in zip(unique, labels, strict=True)]


def _in_network(model: Model, origin: Imported, settings: Mapping[str, Rows]) -> Model:
    names, factors = predicate_names(origin.network), []
    for factor in origin.network.factors:
        if rows := settings.get(name := names[factor.scope[-1]]):
            states = list(map(quote, origin.network.states[factor.scope[-1]]))
            certain = np.array(states, object) == _value(model.predicates[name], rows[()])[0]
            factor = Factor(factor.scope[-1:], certain.astype(float), True, factor.line)
        factors.append(factor)
    return model_of(replace(origin.network, factors=factors, warnings=[]))


def _in_text(model: Model, predicate: Predicate, rows: Rows) -> Model:
    file = model.origin.sources.files[0].name
    model = parse_standalone(str(model), file)
    assert isinstance(model.origin, Script)
    editor = _Editor(model, model.origin, predicate, rows)
    return dataclasses.replace(parse_standalone("\n\n".join(editor.parts()) + "\n", file), warnings=())


class _Editor:
    """A conditional that causes the predicate is dropped if it can be, and else is silenced in the rows set."""

    def __init__(self, model: Model, script: Script, predicate: Predicate, rows: Rows) -> None:
        self.model, self.script, self.predicate, self.rows = model, script, predicate, rows
        self.arguments, self.is_whole = _row_arguments(predicate), () in rows
        self.marker = identifier(f"Set_{predicate.name}", model.predicates)
        self.marks, self.dropped = False, set[str]()

    def parts(self) -> list[str]:
        """Tests are left out, since they are about the model as it was."""
        nodes = self.script.declarations
        parts = [self._edited(node) for node in nodes if not isinstance(node, syntax.Test | syntax.Show)]
        if self.marks:
            declared = " ".join(f"{argument.name}:{argument.domain.name}" for argument in self.arguments)
            marks = " ".join(f"{self.marker}({self._place(row)})" for row in self.rows)
            parts.append(f"PREDICATE {self.marker}({declared})\nCONDITIONAL {self._title('Mark')}\n  Actions: {marks}")
        parts += [self._cause(row, value) for row, value in self.rows.items()]
        shown = [name for name in self.model.shown if name not in self.dropped]
        return [part for part in [*parts, " ".join(["SHOW", *shown]) * bool(shown)] if part]

    def _title(self, word: str) -> str:
        base = f"{word}-{identifier(self.predicate.name)}"
        titles = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
        self.dropped.add(title := next(t for t in titles if t not in self.model.conditionals and t not in self.dropped))
        return title

    def _place(self, labels: Sequence[str], *rest: str) -> str:
        return " ".join([*(f"{a.name}:{label}" for a, label in zip(self.arguments, labels, strict=False)), *rest])

    def _cause(self, row: Sequence[str], value: Any) -> str:
        predicate, head = self.predicate, f"CONDITIONAL {self._title('Do')}\n"
        if predicate.kind != "distribution":
            if (number := float(value) if isinstance(value, bool) else number_of(value)) is None:
                raise DataError(f"{predicate.name} is set to a number, or True or False, and not to {quoted(value)}")
            if predicate.kind == "fact" and not 0 <= number <= 1:
                raise DataError(f"{predicate.name} is a fact, so it is set to a degree from 0 to 1, and not to {value}")
            return f"{head}  Actions: {predicate.name}({self._place(row)}) = {write_number(number)}"
        unique, labels = [a for a in predicate.arguments if a.unique], _value(predicate, value)
        if not predicate.gaussian and (self.arguments or predicate.twin_of or not all(_is_listed(a) for a in unique)):
            terms = (f"{argument.name}:{label}" for argument, label in zip(unique, labels, strict=True))
            return f"{head}  Actions: {predicate.name}({self._place(row, *terms)})"
        symbols = {*self.model.parameters, *(s for a in unique for s in getattr(a.domain, "symbols", ()))}
        names = [identifier(f"x{number}", symbols) for number in range(1, len(unique) + 1)]
        terms = (f"{argument.name}:{name}" for argument, name in zip(unique, names, strict=True))
        body = " ".join(f"normal({x}, 0)" for x in labels) if predicate.gaussian else f"1<{' '.join(labels)}>"
        function = f"Function({', '.join(f'_{name}_' for name in names)}): {body}"
        return f"{head}  Condacts: {predicate.name}({self._place(row, *terms)})\n  {function}\n  Learning: off"

    def _edited(self, node: syntax.Declaration) -> str:
        text = self.script.sources.text(node.lead, node.end).strip()
        if not isinstance(node, syntax.Conditional):
            return text
        conditional = self.model.conditionals[node.name.text]
        explained = self._explained(conditional)
        effects = explained or self._effects(conditional)
        caused = [pattern for pattern in effects if pattern.predicate == self.predicate.name]
        if not caused:
            return text
        users = [c.name for c in self.model.conditionals.values() if c.use and c.use.function == conditional.name]
        if (
            conditional.actions
            and conditional.condacts
            and (conditional.use or conditional.conditions)
            and not explained
        ):
            effects = [*conditional.actions, *conditional.condacts]
        if self.is_whole and caused == effects and users in ([], [conditional.name]):
            self.dropped.add(conditional.name)
            return ""
        if len(effects) > 1:
            others = " and ".join(dict.fromkeys(pattern.predicate for pattern in effects))
            raise DataError(
                f"{conditional.name} gives several rows at once, of {others}; split it, so that do can set one"
            )
        self.marks = True
        pairs = zip(self.predicate.arguments, caused[0].terms, strict=True)
        terms = [term for argument, term in pairs if argument in self.arguments]
        if not self.is_whole and any(isinstance(term, Region) and not term.is_single for term in terms):
            cause = f"{conditional.name} gives several rows of {self.predicate.name} at once"
            raise DataError(f"{cause}, so do must set all of them; or write a variable there")
        row = [write_term(term, argument.domain) for term, argument in zip(terms, self.arguments, strict=True)]
        return f"{text}\n  Conditions: -{self.marker}({self._place(row)})"

    def _with_child(self, conditional: Conditional, patterns: Sequence[Pattern]) -> list[Pattern]:
        use = conditional.use
        children = {use.variables[child] for child in self.model.functions[use.function].children} if use else set()
        return [p for p in patterns if any(children.intersection(term_variables(term)) for term in p.terms)]

    def _explained(self, conditional: Conditional) -> list[Pattern]:
        """Its conditions on the predicate, if only they have its function's child, which is then evidence."""
        if self._with_child(conditional, [*conditional.condacts, *conditional.actions]):
            return []
        return [p for p in self._with_child(conditional, conditional.conditions) if p.predicate == self.predicate.name]

    def _effects(self, conditional: Conditional) -> list[Pattern]:
        """Its actions, and the condacts that have its function's children or, if it has none, a lone condact."""
        condacts = [p for p in conditional.condacts if not self.model.predicates[p.predicate].hidden]
        with_child = self._with_child(conditional, condacts)
        return [
            *conditional.actions,
            *(with_child or (condacts if len(condacts) == 1 and not conditional.actions else [])),
        ]


def _is_listed(argument: Argument) -> bool:
    return not isinstance(argument.domain, Reals) and not varies(argument.domain)
