"""A network as the text of a model."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from sigma.graph.operators import SELECTED
from sigma.interop.networks.network import Factor, Network
from sigma.language import identifier, quote, write_list, write_symbol
from sigma.language.checking.declarations import BUILT_IN_PREDICATES

BUILT_IN = {*BUILT_IN_PREDICATES, SELECTED}


def model_text(network: Network) -> str:
    names = _predicate_names(network)
    parts = [f"# Imported from {quote(Path(network.file).name)}."]
    parts += [_declaration(names[variable], variable, states) for variable, states in network.states.items()]
    parts += [_conditional(network, factor, number, names) for number, factor in enumerate(network.factors)]
    return "\n\n".join(parts) + "\n"


def percept_text(observations: Mapping[str, str]) -> str:
    return " ".join(f"{name}(value:{write_symbol(state)})" for name, state in observations.items())


def _predicate_names(network: Network) -> dict[str, str]:
    """A variable keeps its name if it can, and the others get names that are still free."""
    names = {variable: variable for variable in network.states if identifier(variable, BUILT_IN) == variable}
    taken = BUILT_IN | set(names)
    for variable in network.states:
        if variable not in names:
            names[variable] = identifier(variable, taken)
            taken.add(names[variable])
    return names


def _declaration(name: str, original: str, states: tuple[str, ...]) -> str:
    remark = "" if name == original else f"  # {quote(original)} in the network"
    symbols = ", ".join(map(write_symbol, states))
    return f"TYPE {name}_states = {{{symbols}}}\nPREDICATE {name}(value:{name}_states%){remark}"


def _conditional(network: Network, factor: Factor, number: int, names: Mapping[str, str]) -> str:
    predicates = [names[variable] for variable in factor.scope]
    # A name that is also a state would be read as that state.
    taken = {state for variable in factor.scope for state in network.states[variable]}
    variables = []
    for predicate in predicates:
        variables.append(identifier(predicate.lower().strip("_") if predicate[0].isalpha() else "x", taken))
        taken.add(variables[-1])
    condacts = [f"{predicate}(value:{variable})" for predicate, variable in zip(predicates, variables, strict=True)]
    if factor.conditional:
        variables[-1] = f"_{variables[-1]}_"
    return "\n".join(
        [
            f"CONDITIONAL {predicates[-1]}-Table" if factor.conditional else f"CONDITIONAL Factor-{number}",
            "  Condacts: " + "\n            ".join(condacts),
            f"  Function({', '.join(variables)}):",
            f"    {write_list(factor.values, indent=5)}",
            "  Learning: off",
        ]
    )
