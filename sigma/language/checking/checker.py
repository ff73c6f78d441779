"""Declarations to a checked model, and back to text."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import filterfalse
from numbers import Real

from msgspec import Struct
from msgspec.structs import replace

from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.language.authoring.exporting import Edit, edits_for
from sigma.language.authoring.writing import write_number
from sigma.language.checking.chunks import check_chunks, is_chunk, write_chunk
from sigma.language.checking.clock import expand_clock
from sigma.language.checking.conditionals import check_conditional
from sigma.language.checking.declarations import (
    BUILT_IN_PREDICATES,
    BUILT_IN_TYPES,
    by_name,
    check_parameters,
    check_types,
    parameter_sources,
)
from sigma.language.checking.declarative import expand_declarative
from sigma.language.checking.episodic import expand_episodic
from sigma.language.checking.fresh import lower_fresh
from sigma.language.checking.functions import check_functions
from sigma.language.checking.learning import check_backups
from sigma.language.checking.memories import with_cues_split
from sigma.language.checking.percepts import check_percepts, check_test
from sigma.language.checking.predicates import check_predicates, with_twins
from sigma.language.checking.reflection import with_substates
from sigma.language.checking.scope import Scope
from sigma.language.checking.strata import check_strata, reach
from sigma.language.diagnostics import Report, Sources, suggest
from sigma.language.gaussian.family import gaussian_names
from sigma.language.gaussian.lowering import lower_gaussians
from sigma.language.model import Chunk, Conditional, Model, Pattern, Table, Test
from sigma.language.parsing import syntax
from sigma.language.parsing.names import without_overridden
from sigma.text import some


class Script(Struct, frozen=True):
    """A model as written, with its imports read, and the values that were given for its parameters.

    `implied` holds what its options expand into, which is checked with the rest but never written out.
    """

    sources: Sources
    declarations: Sequence[syntax.Declaration]
    given: Mapping[str, float]
    implied: Sequence[syntax.Declaration] = ()
    unfit: frozenset[str] = frozenset()  # the tests that name values which the given parameters have taken away

    def with_parameters(self, values: Mapping[str, float], report: Report | None = None) -> Model:
        """The checked model. `report` holds what was found while reading."""
        report = report or Report(self.sources)
        known = dict.fromkeys(node.name.text for node in self.declarations if isinstance(node, syntax.Parameter))
        numbers = {} if report.errors else {name: _number(name, value, known) for name, value in values.items()}
        script = replace(self, given={**self.given, **numbers})
        model, scope = _check(script, report.copy(), {})
        if scope.met:
            # The types grow by the symbols that were met, and all that is built on them is built again.
            evidence = None if scope.report.errors else model.evidence  # which names its symbols, and so stands
            del model
            model, scope = _check(script, report, scope.met, evidence, scope.consumed)
        scope.report.raise_errors()
        return model

    def draft(self) -> Model:
        """As much of the model as could be checked, whatever its errors. It must not be run."""
        return _check(self, Report(self.sources), {})[0]

    def text(self, tables: Mapping[str, Table]) -> str:
        nodes = {node.name.text: node for node in self.declarations if isinstance(node, syntax.Conditional)}
        edits = edits_for(nodes, tables) if tables else {}
        parts = []
        for node in filterfalse(is_chunk, self.declarations):
            lead = self.sources.text(node.lead, node.at)
            parts += [lead if lead[:1].isspace() else f"\n{lead}", self._written(node, edits)]
        main = self.sources.files[0]
        last = max((node.end for node in self.declarations if node.end <= len(main.text)), default=0)
        return "".join([*parts, main.text[last:]]).strip() + "\n"

    def chunk_text(self, model: Model, chunk: Chunk) -> str:
        return write_chunk(model, chunk)

    def _written(self, node: syntax.Declaration, edits: Mapping[str, Sequence[Edit]]) -> str:
        text = self.sources.text
        if isinstance(node, syntax.Import) or (isinstance(node, syntax.Test) and node.name.text in self.unfit):
            return ""
        if isinstance(node, syntax.Parameter) and node.name.text in self.given:
            value = write_number(self.given[node.name.text])
            return f"PARAMETER {node.name.text} = {value}{' default' * bool(node.default)}"
        written, at = "", node.at
        for edit in sorted(edits.get(node.name.text, ())) if isinstance(node, syntax.Conditional) else ():
            written, at = written + text(at, edit.start) + edit.text, edit.end
        return written + text(at, node.end)


def implied_by(declarations: Sequence[syntax.Declaration], report: Report) -> list[syntax.Declaration]:
    """What the memories and the clock of a model expand into."""
    expansions = expand_episodic, expand_declarative, expand_clock
    return [node for expand in expansions for node in expand(declarations, report)]


def check_parameter_name(name: str, known: Collection[str]) -> None:
    if name not in known:
        hint = did_you_mean(name, known) or (f"; it has {some(known, 20)}" if known else "")
        raise UnknownNameError(f"the model has no parameter {name}{hint}")


def _number(name: str, value: object, known: Collection[str]) -> float:
    check_parameter_name(name, known)
    try:
        if isinstance(value, Real) and math.isfinite(value):
            return float(value)
    except (OverflowError, TypeError):
        raise DataError(f"the parameter {name} is given too large a number, or no plain one") from None
    raise DataError(f"the parameter {name} must be a finite number, not {value!r}")


def _check(
    script: Script,
    report: Report,
    met: Mapping[str, set[str]],
    evidence: tuple[Pattern, ...] | None = None,
    consumed: Iterable[str] = (),
) -> tuple[Model, Scope]:
    """One pass over the declarations. The model is whole only if the scope's report has no errors.

    An earlier pass gives the symbols that it `met`, the `evidence` that it checked and the parameters it `consumed`.
    """
    declarations = without_overridden([*script.declarations, *script.implied])
    if not declarations:
        report.warn(0, "this model is empty")
    scope = Scope(report, {}, {}, {})
    scope.broken.update(name for node in declarations if isinstance(node, syntax.Unreadable) for name in node.names)
    parameters = by_name(declarations, syntax.Parameter, report)
    named = by_name(declarations, syntax.Conditional, report)
    nodes = {name: node for name, node in named.items() if not is_chunk(node)}
    check_parameters(parameters, script.given, scope)
    types = check_types(by_name(declarations, syntax.Type, report, BUILT_IN_TYPES), met, scope)
    predicates = by_name(declarations, syntax.Predicate, report, BUILT_IN_PREDICATES)
    percepts = [pattern for node in declarations if isinstance(node, syntax.Evidence) for pattern in node.patterns]
    declared = check_predicates(predicates, types, scope, gaussian_names(predicates, nodes, percepts, types))
    scope.predicates = with_substates(with_twins(declared, nodes.values()), predicates, named.values(), types, scope)

    nodes = {name: with_cues_split(node, scope) for name, node in nodes.items()}
    conditionals = {name: check_conditional(node, scope) for name, node in nodes.items()}
    functions = check_functions(nodes, conditionals, scope)
    if not report.errors:
        check_backups(nodes, conditionals, functions, scope)
    strata = lower_fresh(nodes, conditionals, check_strata(nodes, conditionals, scope), scope)
    strata = lower_gaussians(nodes, conditionals, functions, strata, scope)

    chunks = check_chunks(filter(is_chunk, named.values()), scope)

    scope.perceiving = True
    scope.consumed.update(consumed)
    if evidence is None:
        evidence = check_percepts(percepts, scope, stored=True)
    tests, unfit = _tests(by_name(declarations, syntax.Test, report), nodes, conditionals, bool(script.given), scope)
    shown = _shown(declarations, nodes, scope)

    shaping = frozenset(reach(parameter_sources(parameters, script.given), scope.shaping))
    model = Model(
        types=types,
        predicates=scope.predicates,
        conditionals=conditionals,
        functions=functions,
        parameters=scope.parameters,
        shaping=shaping,
        live=frozenset(scope.parameters.keys() - shaping - scope.consumed),
        strata=strata,
        evidence=evidence,
        tests=tests,
        origin=replace(script, unfit=unfit),
        warnings=report.diagnostics(),
        shown=shown,
        listed=scope.listed,
        chunks=chunks,
    )
    return model, scope


def _tests(
    tests: Mapping[str, syntax.Test],
    nodes: Mapping[str, syntax.Conditional],
    conditionals: Mapping[str, Conditional],
    adapted: bool,
    scope: Scope,
) -> tuple[tuple[Test, ...], frozenset[str]]:
    """The checked tests, and the names of those that are left out since they do not fit an `adapted` model."""
    faulty = {name for name, node in nodes.items() if node.function and not conditionals[name].use}
    # Tests change neither the types nor what depends on a parameter.
    scope = replace(scope, met={}, consumed=set(), broken=scope.broken | faulty)
    fitting = {}
    for name, node in tests.items():
        trial = replace(scope, report=Report(scope.report.sources)) if adapted else scope
        test = check_test(node, conditionals, trial)
        if not (adapted and trial.report.errors):
            fitting[name] = test
    return tuple(fitting.values()), frozenset(tests.keys() - fitting.keys())


def _shown(
    declarations: Sequence[syntax.Declaration], conditionals: Mapping[str, syntax.Conditional], scope: Scope
) -> tuple[str, ...]:
    names = [name for node in declarations if isinstance(node, syntax.Show) for name in node.names]
    known = {*scope.predicates, *(name for name, node in conditionals.items() if node.function)}
    for name in names:
        if name.text in known or name.text in scope.broken:
            continue
        if name.text in conditionals:
            scope.report.error(name.at, f"{name.text} has no function to show", "show a predicate that it writes")
        else:
            scope.report.error(name.at, f"unknown predicate or conditional {name.text}", suggest(name.text, known))
    return tuple(dict.fromkeys(name.text for name in names))
