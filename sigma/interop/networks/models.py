"""A network as a model. It is the one that its text would give, but no text is written until that is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from msgspec import Struct, field

from sigma.garbage import uncollected
from sigma.interop.networks.diagrams import decisions_text
from sigma.interop.networks.network import Factor, Network
from sigma.interop.networks.writing import BUILT_IN, conditional_name, predicate_names, tables_text, variable_names
from sigma.language import parse_standalone, write_symbol
from sigma.language.checking.checker import check_parameter_name
from sigma.language.checking.declarations import BUILT_IN_PREDICATES, BUILT_IN_TYPES
from sigma.language.checking.strata import linked_strata
from sigma.language.diagnostics import Place, Sources
from sigma.language.model import (
    Argument,
    Chunk,
    Conditional,
    Function,
    Model,
    Origin,
    Pattern,
    Predicate,
    Table,
    Use,
    Variable,
)
from sigma.language.tabulation.tabulating import has_unequal_entries
from sigma.piecewise import BOOLEAN, Symbols


def model_text(network: Network) -> str:
    return tables_text(network) + (decisions_text(network) if network.is_a_diagram else "")


class Imported(Struct, frozen=True, dict=True):
    """The origin of such a model."""

    network: Network
    given: Mapping[str, float] = field(default_factory=dict)
    unfit: frozenset[str] = frozenset()

    @cached_property
    def sources(self) -> Sources:
        sources = Sources()
        sources.add(self.network.file, model_text(self.network))
        return sources

    def with_parameters(self, values: Mapping[str, float]) -> Model:
        for name in values:
            check_parameter_name(name, ())
        return model_of(self.network)

    def text(self, tables: Mapping[str, Table]) -> str:
        return self._parsed().text(tables) if tables else self.sources.files[0].text

    def chunk_text(self, model: Model, chunk: Chunk) -> str:
        return self._parsed().chunk_text(model, chunk)

    def _parsed(self) -> Origin:
        return parse_standalone(self.text({}), self.network.file).origin


@uncollected()
def model_of(network: Network) -> Model:
    """Its places and warnings point into the network's file."""
    for name in sorted(BUILT_IN.intersection(network.states)):
        message = f"{name} is a built-in predicate, so this variable is called {predicate_names(network)[name]}"
        network.warn(network.lines[name], message, "use that name for it")
    if network.is_a_diagram:
        return replace(parse_standalone(model_text(network), network.file), warnings=tuple(network.warnings))
    names = predicate_names(network)
    types = {name: Symbols(f"{names[name]}_states", states) for name, states in network.states.items()}
    predicates = {}
    for name, domain in types.items():
        place, arguments = Place(network.file, network.lines[name], 1), (Argument("value", domain, True),)
        predicates[names[name]] = Predicate(names[name], arguments, "distribution", place=place)
    predicates |= BUILT_IN_PREDICATES
    tables = [_table(network, factor, number, names, types) for number, factor in enumerate(network.factors)]
    conditionals = {conditional.name: conditional for conditional, _ in tables}
    return Model(
        types=BUILT_IN_TYPES | {domain.name: domain for domain in types.values()},
        predicates=predicates,
        conditionals=conditionals,
        functions={function.name: function for _, function in tables},
        parameters={},
        shaping=frozenset(),
        live=frozenset(),
        strata=linked_strata(predicates, conditionals.values()),
        evidence=(),
        tests=(),
        origin=Imported(network),
        warnings=tuple(network.warnings),
        listed={
            d.name: {symbol: write_symbol(symbol) == symbol for symbol in d.symbols} for d in (BOOLEAN, *types.values())
        },
    )


def _table(
    network: Network, factor: Factor, number: int, names: Mapping[str, str], types: Mapping[str, Symbols]
) -> tuple[Conditional, Function]:
    name, place = conditional_name(factor, number, names), Place(network.file, factor.line, 1)
    variables, domains = (
        tuple(variable_names(network, factor.scope, names)),
        tuple(map(types.__getitem__, factor.scope)),
    )
    condacts = (Pattern(names[n], (Variable(v),), place=place) for n, v in zip(factor.scope, variables, strict=True))
    values = factor.values.copy()
    informative, children = (
        factor.conditional and has_unequal_entries(values, {}),
        (values.ndim - 1,) * factor.conditional,
    )
    if factor.conditional:
        values /= values.sum(axis=-1, keepdims=True)
    values.flags.writeable = False
    conditional = Conditional(
        name,
        dict(sorted(zip(variables, domains, strict=True))),
        frozenset(variables),
        condacts=tuple(condacts),
        use=Use(name, variables, teaches=False),
        place=place,
    )
    table = Table(domains, ((),) * len(domains), values)
    return conditional, Function(name, variables, children, table, informative=informative, place=place)
