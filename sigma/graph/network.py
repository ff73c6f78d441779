"""The factor graph as a NetworkX graph, with labels and costs, for people to look at.

Each pattern runs from its predicate's working-memory node through a chain of alpha nodes to a beta node. Messages
pass only along the edges, so a two-way link is two.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from sigma.graph.factor_graph import FactorGraph, Step
from sigma.graph.rules import Rule, constants_of, is_single, names_of, pattern_variables
from sigma.language import write_expression, write_pattern, write_term
from sigma.language.model import Affine, Argument, Call, Model, Pattern, Predicate, Term, Variable
from sigma.piecewise.domains import EVERYTHING, STATE, Domain, Reals, Region, is_open_ended

if TYPE_CHECKING:
    import networkx as nx

NETWORKS = ("memory", "alpha", "beta", "gamma")


class _Step(Struct, frozen=True):
    """What an alpha node does, in words that do not depend on what a conditional calls its variables."""

    kind: str
    label: str
    domains: tuple[Domain, ...]
    is_indexed: bool = False


def factor_graph(model: Model) -> nx.DiGraph:
    """Nodes have a `network` (memory, alpha, beta or gamma), a `kind`, a `label` and the `conditionals` that use them.

    A node's cost is `cells`, the size of its table if nothing in it is 0, times the pieces of its `reals` real axes.
    A beta node also has its `variables` and, if it stands for a pattern, the `chain` of nodes from working memory.
    An edge's `role` is condition, condact, action, function or decision.
    """
    import networkx as nx

    builder = _Builder(nx.DiGraph(), FactorGraph(model))
    written = {name: position for position, name in enumerate(model.conditionals)}
    for rule in sorted(builder.source.rules, key=lambda rule: written[rule.name]):
        builder.add_rule(rule)
    for predicate in model.predicates.values():
        if predicate.place is not None and predicate.twin_of is None:
            builder.memory(predicate)
        elif predicate.twin_of:
            builder.link(builder.memory(predicate), builder.memory(model.predicates[predicate.twin_of]), "decision")
    return builder.graph


class _Builder:
    def __init__(self, graph: nx.DiGraph, source: FactorGraph) -> None:
        self.graph, self.source, self.model = graph, source, source.model
        self.alphas: dict[object, str] = {}
        self.filters = count(len(source.gamma) + 1)

    def node(self, name: str, network: str, kind: str, label: str, domains: Iterable[Domain], **more: Any) -> str:
        if name not in self.graph:
            self.graph.add_node(
                name, network=network, kind=kind, label=label, conditionals=[], **_cost(domains), **more
            )
        return name

    def used(self, node: str, rule: Rule) -> str:
        users = self.graph.nodes[node]["conditionals"]
        if users[-1:] != [rule.name]:
            users.append(rule.name)
        return node

    def link(self, source: str, target: str, role: str, both_ways: bool = False) -> None:
        self.graph.add_edge(source, target, role=role)
        if both_ways:
            self.graph.add_edge(target, source, role=role)

    def memory(self, predicate: Predicate) -> str:
        mark = "!" if predicate.select else "%"
        arguments = [f"{a.name}:{a.domain.name}{mark * a.unique}" for a in predicate.arguments if a.domain != STATE]
        kind = f"{'closed' if predicate.closed else 'open'} {predicate.kind}"
        label, domains = f"{predicate.name}({' '.join(arguments)})", [a.domain for a in predicate.arguments]
        return self.node(self.source.node_of(predicate).id, "memory", kind, label, domains)

    def add_rule(self, rule: Rule) -> None:
        last, bound, two_way = "", list[str](), False
        for step in self.source.paths[rule.name]:
            bound += names_of(step.part) if step.part else rule.function_variables
            node = self.beta(rule, step, bound)
            if last:
                self.link(last, node, "condact" if two_way else "condition", two_way)
            last, two_way = node, step.node.kind == "condact"
        self.gamma(rule, last)
        self.filter(rule, last, *rule.conditions, *rule.condacts)
        for step in self.source.actions[rule.name]:
            assert isinstance(step.part, Pattern)
            self.link(last, action := self.beta(rule, step, pattern_variables(step.part)), "action")
            self.filter(rule, action, step.part)

    def beta(self, rule: Rule, step: Step, variables: Sequence[str]) -> str:
        names = [
            name for name in dict.fromkeys(variables) if name in rule.variables and not is_single(rule.variables[name])
        ]
        # The variables that stand for a condact's regions have no names that their author would know.
        known = [name for name in names if name in self.model.conditionals[rule.name].variables]
        domains = [rule.variables[name] for name in names]
        node = self.node(step.node.id, "beta", step.node.kind, label_of(rule, step.part), domains, variables=known)
        chain = (
            self.alpha(rule, step.node.kind, _as_written(rule, step.part), node)
            if isinstance(step.part, Pattern)
            else []
        )
        self.graph.nodes[node]["chain"] = chain
        return self.used(node, rule)

    def alpha(self, rule: Rule, role: str, pattern: Pattern, beta: str) -> list[str]:
        """Conditions share the index that tests their constants. The rest of a chain is computed with its beta node."""
        chain = [self.memory(self.model.predicates[pattern.predicate])]
        for step in _steps(rule, pattern):
            key = chain[-1], step.label if step.is_indexed and role == "condition" else beta
            name = self.alphas.setdefault(key, f"a{len(self.alphas) + 1}")
            chain.append(self.node(name, "alpha", step.kind, step.label, step.domains))
        for inner, outer in zip(chain, [*chain[1:], beta], strict=True):
            self.used(inner, rule)
            self.link(*((outer, inner) if role == "action" else (inner, outer)), role, role == "condact")
        return chain

    def gamma(self, rule: Rule, beta: str) -> None:
        if rule.use is None:
            return
        function = self.model.functions[rule.use.function]
        variables = [f"_{v}_" if i in function.children else v for i, v in enumerate(function.variables)]
        kind = f"learned ({function.learning.rule})" if function.learning else "fixed"
        label = f"{function.name}({','.join(variables)})"
        node = self.node(self.source.node_of(function).id, "gamma", kind, label, function.table.domains)
        self.link(self.used(node, rule), beta, "function", bool(function.learning and rule.use.teaches))

    def filter(self, rule: Rule, beta: str, *patterns: Pattern) -> None:
        """A filter is a fixed function of one variable, and is multiplied in after the join, as any function is."""
        for argument, term in (pair for pattern in patterns for pair in rule.arguments(pattern)):
            if isinstance(term, Variable) and term.filter:
                label = write_term(term, argument.domain)
                node = self.node(f"g{next(self.filters)}", "gamma", "filter", label, [argument.domain])
                self.link(self.used(node, rule), beta, "function")


def label_of(rule: Rule, part: Pattern | Call | None) -> str:
    """A beta node, as its author wrote it."""
    if isinstance(part, Pattern):
        return write_pattern(_as_written(rule, part), rule.model.predicates[part.predicate])
    return write_expression(part) if part else "max-product" if rule.maximises else "sum-product"


def _cost(domains: Iterable[Domain]) -> dict[str, int]:
    """That of one position, along an open-ended type."""
    sizes = [None if isinstance(domain, Reals) else 1 if is_open_ended(domain) else domain.size for domain in domains]
    return {"cells": math.prod(filter(None, sizes)), "reals": sizes.count(None)}


def _as_written(rule: Rule, pattern: Pattern) -> Pattern:
    """A pattern without its state and filters, and with a condact's regions back in place of their variables."""
    own = rule.model.conditionals[rule.name].variables

    def written(argument: Argument, term: Term) -> Term:
        if argument.domain == STATE:
            return EVERYTHING
        if isinstance(term, Variable):
            return Variable(term.name) if term.name in own else rule.regions.get(term.name, EVERYTHING)
        return term

    return replace(pattern, terms=tuple(written(*pair) for pair in rule.arguments(pattern)))


def _steps(rule: Rule, pattern: Pattern) -> Iterator[_Step]:
    """From working memory outwards: tests of constants and of repeated variables, affines and negation."""
    numbers: dict[object, str] = {}

    def numbered(variable: object) -> str:
        return numbers.setdefault(variable, f"?{len(numbers) + 1}")

    arguments = [(argument, term) for argument, term in rule.arguments(pattern) if not isinstance(term, Region)]
    slots = {a.name: numbered(term.name if isinstance(term, Variable) else a) for a, term in arguments}
    domains = tuple({slots[argument.name]: argument.domain for argument, _ in arguments}.values())
    terms = tuple(Variable(slots[a.name]) if a.name in slots else term for a, term in rule.arguments(pattern))
    label = write_pattern(Pattern(pattern.predicate, terms), rule.model.predicates[pattern.predicate])
    tests = len(slots) - len(domains) + sum(isinstance(term, Region) and not term.everything for term in terms)
    yield _Step("test" if tests else "pass", label, domains, is_indexed=tests == len(constants_of(rule, pattern)))
    affines = [
        f"{slots[argument.name]} = {write_term(_renamed(term, numbered), argument.domain)}"
        for argument, term in arguments
        if isinstance(term, Affine)
    ]
    if affines:
        domains = tuple(rule.variables[name] for name in numbers if isinstance(name, str))
        yield _Step("affine", ", ".join(affines), domains)
    if pattern.negated:
        yield _Step("negation", "not", domains)


def _renamed(affine: Affine, numbered: Callable[[str], str]) -> Affine:
    by_scale = sorted(affine.coefficients, key=lambda pair: -pair[1])
    return replace(affine, coefficients=tuple(sorted((numbered(name), scale) for name, scale in by_scale)))
