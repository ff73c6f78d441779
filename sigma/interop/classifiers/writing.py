"""The text of a Bayesian network for a table, as in Figures 4 to 6 of Rosenbloom, Demski, Han and Ustun (2013)."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import chain, count
from textwrap import fill

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.graph.operators import SELECTED
from sigma.interop.classifiers.layouts import Notation, column_comment, missing_comment
from sigma.interop.structure.arcs import Structure
from sigma.interop.structure.samples import NORMAL_PRIOR
from sigma.language import Model, identifier, parse_standalone, quote, write_domain, write_symbol
from sigma.language.authoring.writing import write_number
from sigma.language.checking.declarations import BUILT_IN_PREDICATES
from sigma.language.model import Conditional
from sigma.piecewise import Domain, Integers, Reals, Symbols, index_of
from sigma.piecewise.domains import is_unbounded
from sigma.piecewise.grid import Floats
from sigma.tables import Chunk

CLUSTER = "Cluster"
_RESERVED = {*BUILT_IN_PREDICATES, SELECTED, CLUSTER}
_LINE, _MOST_NAMED = 110, 3
# Effects are linked both ways to columns with so few joint values, each of which costs a solve if all are missing.
MOST_MIXED = 256
_ON_PRIORS = "# Each prior= is the number of examples that a function's start is worth, in each of its rows."
_ON_LAPLACE = "# Each prior= counts as one example of every value, which is Laplace smoothing."


class Feature(Struct, frozen=True):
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


class Outline(Struct, frozen=True, dict=True):
    """All that a model's text needs but its structure, whose positions are those of the features that are `kept`.

    `target` is a predicate. With `clusters`, a hidden one is the parent of every column.
    """

    source: str
    features: Sequence[Feature]
    target: str | None
    clusters: int | None
    missing: Sequence[str]

    @cached_property
    def kept(self) -> list[Feature]:
        return [feature for feature in self.features if feature.domain]

    @property
    def target_position(self) -> int | None:
        return next((k for k, feature in enumerate(self.kept) if feature.predicate == self.target), None)

    def declarations(self) -> Model:
        """A model with no conditional, which is enough to read the table by."""
        return _parsed([self._heading("A model"), *(self._declaration(feature) for feature in self.features)])

    def with_clusters(self) -> Model:
        cluster = Feature(CLUSTER, CLUSTER, Integers("cluster", 1, self.clusters or 1))
        parts = [self._heading(f"{self.clusters} hidden clusters"), *map(self._declaration, self.features)]
        parts.append(f"TYPE cluster = 1..{self.clusters}\nPREDICATE {CLUSTER}(value:cluster%)  # never perceived")
        parts += [
            _conditional([cluster], True, "uniform"),
            *(_conditional([cluster, f], True, "random") for f in self.kept),
        ]
        return _parsed(parts)

    def model(self, structure: Structure, rows: Chunk) -> Model:
        """The `rows` give each normal its start."""
        features = [_unbounded(feature) if structure.normal else feature for feature in self.features]
        kept, target = [feature for feature in features if feature.domain], self.target_position
        is_naive = target is not None and all(p == (target,) * (c != target) for c, p in enumerate(structure.parents))
        parts = [self._heading("Naive Bayes" if is_naive else "A network"), *map(self._declaration, features)]
        parts.append(_ON_PRIORS if structure.priors or structure.normal else _ON_LAPLACE)
        effects, taken = dict[int, Feature](), {name for f in kept for name in (f.predicate, f"{f.predicate}_values")}
        sizes = (getattr(kept[parent].domain, "size", 1) for parent in {*chain(*structure.parents)})
        is_mixture = math.prod(sizes) <= MOST_MIXED
        for column, numbers in structure.effects.items():
            name = next(n for n in (f"{kept[column].predicate}{'_' * k}effect" for k in count(1)) if n not in taken)
            effects[column] = Feature(name, name, Reals(f"{name}_amounts", -math.inf, math.inf))
            scale = float(np.nanstd(rows.columns[str(self.target)].as_numbers()))
            parts.append(_effect(kept[column], effects[column], numbers * scale, rows, is_mixture))
        for child in TopologicalSorter(dict(enumerate(structure.parents))).static_order():
            own = effects if child == target else {}
            feature, parents = kept[child], [own.get(parent, kept[parent]) for parent in structure.parents[child]]
            parts.append(
                _conditional([*parents, feature], is_naive, *self._start(feature, structure.priors.get(child), rows))
            )
        return _parsed(parts)

    def _start(self, feature: Feature, prior: float | None, rows: Chunk) -> tuple[str, float | None]:
        """A function's body and its prior. A normal with a start of its own cannot collapse onto a few examples."""
        assert feature.domain
        if not isinstance(feature.domain, Reals):
            return "uniform", prior or feature.domain.size
        if not is_unbounded(feature.domain):
            return "uniform", None
        numbers = rows.columns[feature.predicate].as_numbers()
        if feature.predicate == self.target or np.isnan(numbers).all():
            return "normal", None
        deviation = float(np.nanstd(numbers)) or 1.0
        mean = round(float(np.nanmean(numbers)), 2 - math.floor(math.log10(deviation)))
        return f"normal({write_number(mean)}, {deviation:.3g})", NORMAL_PRIOR

    def _heading(self, kind: str) -> str:
        lines = [
            f"# {kind} for {quote(self.source) if self.source else 'a table'}, as written by sigma learn.",
            "# The comments that name columns and missing cells tell sigma run and sigma query how to read the table.",
            *map(missing_comment, self.missing),
        ]
        return "\n".join(lines)

    def _declaration(self, feature: Feature) -> str:
        comment = column_comment(feature.column, feature.predicate == self.target, feature.notation)
        if (domain := feature.domain) is None:
            return f"{comment} is left out: {feature.left_out}."
        return f"{_type(domain)}\nPREDICATE {feature.predicate}(value:{domain.name}%)  {comment}"


def _effects_of(model: Model) -> Iterator[Conditional]:
    """The conditionals that work out an effect, from the column that their first pattern names."""
    return (c for c in model.conditionals.values() if c.name.endswith(("effect-Amounts", "effect-If-Known")))


def arcs_of(model: Model) -> list[tuple[str, str]]:
    """Each parent and its child, as predicates. An effect stands for the column that it is worked out from."""
    patterns = ([*c.conditions, *c.condacts, *c.actions] for c in _effects_of(model))
    sources = {effect.predicate: column.predicate for column, *_, effect in patterns}
    conditionals = (c for c in model.conditionals.values() if c.use)
    pairs = ((parent.predicate, c.condacts[-1].predicate) for c in conditionals for parent in c.condacts[:-1])
    return [(sources.get(parent, parent), child) for parent, child in pairs if child not in sources]


def is_read_one_way(model: Model, predicate: str) -> bool:
    """Whether a column has an effect through which no evidence comes back to it."""
    return any(condition.predicate == predicate for c in _effects_of(model) for condition in c.conditions)


def _effect(source: Feature, effect: Feature, amounts: Floats, rows: Chunk, is_mixture: bool) -> str:
    """What each value of a column adds to the target. If that is not known, the effect is a mixture or a normal."""
    assert isinstance(domain := source.domain, Symbols | Integers) and effect.domain
    labels, codes = rows.columns[source.predicate].as_labels()
    met = amounts[[index_of(domain, label) for label in labels]][codes[codes >= 0]]
    value, degree, amount = (identifier(stem, getattr(domain, "symbols", ())) for stem in "vpe")
    spelt = map(write_symbol, domain.symbols) if isinstance(domain, Symbols) else range(domain.low, domain.high + 1)
    entries = (f"    normal({each:.6g}, 0)<{label}>" for each, label in zip(amounts, spelt, strict=True))
    known, name = f"{source.predicate}(value:{value})", effect.predicate
    lines = [
        f"{_type(effect.domain)}\nPREDICATE {name}(value:{effect.domain.name}%)  # what {source.predicate} adds\n",
        f"CONDITIONAL {name}-Amounts\n  Condacts: {known} {name}(value:{amount})"
        if is_mixture
        else f"CONDITIONAL {name}-If-Known\n  Conditions: {known} {known} = {degree}\n  Where: {degree} = 1\n"
        f"  Actions: {name}(value:{amount})",
        f"  Function({value},_{amount}_):",
        *entries,
        "  Learning: off",
    ]
    if not is_mixture:
        lines += ["", _conditional([effect], False, f"normal({met.mean():.6g}, {met.std() or 1:.6g})"), lines[-1]]
    return "\n".join(lines)


def _parsed(parts: Sequence[str]) -> Model:
    return parse_standalone("\n\n".join(parts) + "\n", "the model for this table")


def _unbounded(feature: Feature) -> Feature:
    is_real = isinstance(domain := feature.domain, Reals)
    return replace(feature, domain=Reals(domain.name, -math.inf, math.inf)) if domain and is_real else feature


def _type(domain: Domain) -> str:
    if not isinstance(domain, Symbols):
        return f"TYPE {domain.name} = {write_domain(domain)}"
    lines = [f"TYPE {domain.name} = {{"]
    for symbol in map(write_symbol, domain.symbols):
        if len(lines[-1]) + len(symbol) > _LINE:
            lines[-1:] = [lines[-1].rstrip(), "  "]
        lines[-1] += f"{symbol}, "
    return "\n".join(lines).removesuffix(", ") + "}"


def _conditional(family: Sequence[Feature], is_naive: bool, body: str, prior: float | None = None) -> str:
    """P(the last | the others). Its variables are named for them, or in naive Bayes are the class and the value."""
    (*parents, child), variables = family, list[str]()
    # A variable that had the name of a symbol would be taken for that symbol.
    taken = {symbol for feature in family for symbol in getattr(feature.domain, "symbols", ())}
    for stem in "cv"[: len(family)] if is_naive else (feature.predicate.lower().strip("_") for feature in family):
        variables.append(identifier(stem if stem[:1].isalpha() else "x", {*taken, *variables}))
    given = [parent.predicate for parent in parents] if len(parents) <= _MOST_NAMED else ["Parents"]
    condacts = (f"{feature.predicate}(value:{variable})" for feature, variable in zip(family, variables, strict=True))
    lines = [
        f"CONDITIONAL {'-'.join([child.predicate, *(given or ['Prior'])])}",
        fill(
            " ".join(condacts), _LINE, initial_indent="  Condacts: ", subsequent_indent=" " * 12, break_long_words=False
        ),
        f"  Function({','.join(variables[:-1] + [f'_{variables[-1]}_'])}): {body}",
    ]
    return "\n".join(lines if prior is None else [*lines, f"  Learning: prior={prior:g}"])
