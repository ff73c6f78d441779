"""The text of a naive Bayes model, as in Figures 4 to 6 of Rosenbloom, Demski, Han and Ustun (2013)."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count

from sigma.graph.operators import SELECTED
from sigma.interop.classifiers.layouts import Notation, column_comment, missing_comment
from sigma.language import identifier, quote, write_domain, write_symbol
from sigma.language.checking.declarations import BUILT_IN_PREDICATES
from sigma.piecewise import Domain, Integers, Reals, Symbols

CLUSTER = "Cluster"
_RESERVED = {*BUILT_IN_PREDICATES, SELECTED, CLUSTER}
_LINE = 110


@dataclass(frozen=True)
class Feature:
    """A column with its predicate and type, or else the reason why it is left out."""

    column: str
    predicate: str
    domain: Domain | None = None
    left_out: str = ""
    notation: Notation = Notation()


def predicate_names(columns: Sequence[str]) -> dict[str, str]:
    """A column keeps its name if it can. The others get names that are free in every letter case."""
    names = {column: column for column in columns if identifier(column, _RESERVED) == column}
    taken = {name.casefold() for name in (*_RESERVED, *names)}
    for column in [column for column in columns if column not in names]:
        stem = identifier(column) if re.search(r"[^\W_]", column) else "column"
        options = chain([stem], (f"{stem}_{number}" for number in count(2)))
        names[column] = next(name for name in options if name.casefold() not in taken)
        taken.add(names[column].casefold())
    return names


def model_text(
    source: str, features: Sequence[Feature], target: str | None, clusters: int | None, missing: Sequence[str]
) -> str:
    """Every column depends on the target's predicate or, with `clusters`, on a hidden one."""
    domains = {feature.predicate: feature.domain for feature in features if feature.domain}
    parent = CLUSTER if clusters or target is None else target
    kind = f"{clusters} hidden clusters" if clusters else "Naive Bayes"
    heading = [
        f"# {kind} for {quote(source) if source else 'a table'}, as written by sigma learn.",
        "# The comments that name columns and missing cells tell sigma run and sigma query how to read the table.",
        *map(missing_comment, missing),
    ]
    parts = ["\n".join(heading), *(_declaration(feature, feature.predicate == target) for feature in features)]
    if clusters:
        domains[CLUSTER] = Integers("cluster", 1, clusters)
        parts.append(f"TYPE cluster = 1..{clusters}\nPREDICATE {CLUSTER}(value:cluster%)  # never perceived")
    else:
        parts.append("# Each prior= counts as one example of every value, which is Laplace smoothing.")
    parts += [_conditional(parent, child, domains, bool(clusters)) for child in dict.fromkeys([parent, *domains])]
    return "\n\n".join(parts) + "\n"


def _declaration(feature: Feature, is_target: bool) -> str:
    comment, domain = column_comment(feature.column, is_target, feature.notation), feature.domain
    if domain is None:
        return f"{comment} is left out: {feature.left_out}."
    return f"{_type(domain)}\nPREDICATE {feature.predicate}(value:{domain.name}%)  {comment}"


def _type(domain: Domain) -> str:
    if not isinstance(domain, Symbols):
        return f"TYPE {domain.name} = {write_domain(domain)}"
    lines = [f"TYPE {domain.name} = {{"]
    for symbol in map(write_symbol, domain.symbols):
        if len(lines[-1]) + len(symbol) > _LINE:
            lines[-1:] = [lines[-1].rstrip(), "  "]
        lines[-1] += f"{symbol}, "
    return "\n".join(lines).removesuffix(", ") + "}"


def _conditional(parent: str, child: str, domains: Mapping[str, Domain], hidden: bool) -> str:
    """P(child | parent), or if they are the same, the parent's prior."""
    wanted = {parent: "c"} if child == parent else {parent: "c", child: "v"}
    # A variable that had the name of a symbol would be taken for that symbol.
    symbols = {symbol for name in wanted for symbol in getattr(domains[name], "symbols", ())}
    variables = {name: identifier(variable, symbols) for name, variable in wanted.items()}
    signature = ",".join(f"_{variable}_" if name == child else variable for name, variable in variables.items())
    domain = domains[child]
    lines = [
        f"CONDITIONAL {child}-{'Prior' if child == parent else parent}",
        "  Condacts: " + " ".join(f"{name}(value:{variable})" for name, variable in variables.items()),
        f"  Function({signature}): {'random' if hidden and child != parent else 'uniform'}",
    ]
    return "\n".join(lines if hidden or isinstance(domain, Reals) else [*lines, f"  Learning: prior={domain.size}"])
