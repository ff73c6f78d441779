"""A model's factor graph, after Figure 2 of Rosenbloom, Demski, Han and Ustun (2013).

Each pattern runs from its predicate's working-memory node through a chain of alpha nodes to a beta node, and the beta
nodes of a conditional are joined in the planner's order. Messages pass only along the edges, so a two-way link is two.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sigma.graph.joins import join_order
from sigma.graph.rules import Rule, is_single, names_in, pattern_variables, term_variables
from sigma.language import write_expression, write_pattern, write_term
from sigma.language.model import Affine, Argument, Call, Model, Pattern, Predicate, Term, Variable
from sigma.piecewise.domains import EVERYTHING, STATE, Domain, Reals, Region

if TYPE_CHECKING:
    import networkx as nx

NETWORKS = ("memory", "alpha", "beta", "gamma")


@dataclass(frozen=True)
class _Step:
    """What an alpha node does, in words that do not depend on what a conditional calls its variables."""

    kind: str
    label: str
    domains: tuple[Domain, ...]


def factor_graph(model: Model) -> nx.DiGraph:
    """Nodes have a `network` (memory, alpha, beta or gamma), a `kind`, a `label` and the `conditionals` that use them.

    A node's cost is `cells`, the size of its table if nothing in it is 0, times the pieces of its `reals` real axes.
    A beta node also has its `variables` and, if it stands for a pattern, the `chain` of nodes from working memory.
    An edge's `role` is condition, condact, action, function or decision.
    """
    import networkx as nx

    builder = _Builder(nx.DiGraph(), model)
    for conditional in model.conditionals.values():
        builder.add_rule(Rule.of(model, conditional))
    for predicate in model.predicates.values():
        if predicate.place is not None and predicate.twin_of is None:
            builder.memory(predicate)
        elif predicate.twin_of:
            builder.link(builder.memory(predicate), builder.memory(model.predicates[predicate.twin_of]), "decision")
    return builder.graph


class _Builder:
    def __init__(self, graph: nx.DiGraph, model: Model) -> None:
        self.graph, self.model = graph, model
        self.nodes: dict[object, str] = {}
        self.counts = dict.fromkeys(NETWORKS, 0)

    def node(self, key: object, network: str, kind: str, label: str, domains: Iterable[Domain], **more: Any) -> str:
        """The one node that has this key. Nodes are called m1, a1, b1, g1 and so on, by their networks."""
        if key not in self.nodes:
            self.counts[network] += 1
            self.nodes[key] = f"{network[0]}{self.counts[network]}"
            facts = {"network": network, "kind": kind, "label": label, "conditionals": [], **_cost(domains), **more}
            self.graph.add_node(self.nodes[key], **facts)
        return self.nodes[key]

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
        return self.node(predicate.name, "memory", kind, label, domains)

    def add_rule(self, rule: Rule) -> None:
        last, bound, two_way = None, [], False
        for role, part in _join_sequence(rule):
            bound += pattern_variables(part) if isinstance(part, Pattern) else names_in("variable", part)
            node = self.beta(rule, role, part, bound)
            if last:
                self.link(last, node, "condact" if two_way else "condition", two_way)
            last, two_way = node, role == "condact"
        if rule.use or last is None:
            product = self.beta(rule, "product", None, [*bound, *rule.function_variables])
            if last:
                self.link(last, product, "condact" if two_way else "condition", two_way)
            last = product
            self.gamma(rule, product)
        for action in rule.actions:
            self.link(last, self.beta(rule, "action", action, pattern_variables(action)), "action")

    def beta(self, rule: Rule, role: str, part: Pattern | Call | None, variables: Sequence[str]) -> str:
        names = [name for name in dict.fromkeys(variables) if not is_single(rule.variables[name])]
        if isinstance(part, Pattern):
            part = _as_written(rule, part)
            terms = tuple(Variable(term.name) if isinstance(term, Variable) else term for term in part.terms)
            label = write_pattern(replace(part, terms=terms), self.model.predicates[part.predicate])
        else:
            label = write_expression(part) if part else "max-product" if rule.maximises else "sum-product"
        # The variables that stand for a condact's regions have no names that their author would know.
        known = [name for name in names if name in self.model.conditionals[rule.name].variables]
        node = self.node(object(), "beta", role, label, [rule.variables[name] for name in names], variables=known)
        self.graph.nodes[node]["chain"] = self.alpha(rule, role, part, node) if isinstance(part, Pattern) else []
        return self.used(node, rule)

    def alpha(self, rule: Rule, role: str, pattern: Pattern, beta: str) -> list[str]:
        """Link a beta node to working memory, sharing as long a start of the chain as another pattern has."""
        chain = [self.memory(self.model.predicates[pattern.predicate])]
        for step in _steps(rule, pattern):
            chain.append(self.node((chain[-1], role, step), "alpha", step.kind, step.label, step.domains))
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
        node = self.node(("function", function.name), "gamma", kind, label, function.table.domains)
        self.link(self.used(node, rule), beta, "function", bool(function.learning and rule.use.teaches))


def _cost(domains: Iterable[Domain]) -> dict[str, int]:
    sizes = [None if isinstance(domain, Reals) else domain.size for domain in domains]
    return {"cells": math.prod(filter(None, sizes)), "reals": sizes.count(None)}


def _join_sequence(rule: Rule) -> Iterator[tuple[str, Pattern | Call]]:
    """The conditions in join order, each test as soon as they have bound all that it uses, and then the condacts."""
    waiting, known = list(rule.where), set()
    for condition in join_order(rule, rule.conditions):
        yield "condition", condition
        known.update([*pattern_variables(condition), condition.named])
        for test in [t for t in waiting if known.issuperset(names_in("variable", t) + names_in("value", t))]:
            waiting.remove(test)
            yield "where", test
    yield from (("where", test) for test in waiting)
    yield from (("condact", condact) for condact in rule.condacts)


def _as_written(rule: Rule, pattern: Pattern) -> Pattern:
    """A pattern without its state, and with a condact's regions back in place of their variables."""
    own = rule.model.conditionals[rule.name].variables

    def written(argument: Argument, term: Term) -> Term:
        if argument.domain == STATE:
            return EVERYTHING
        added = isinstance(term, Variable) and term.name not in own
        return rule.regions.get(term_variables(term)[0], EVERYTHING) if added else term

    return replace(pattern, terms=tuple(written(*pair) for pair in rule.arguments(pattern)))


def _steps(rule: Rule, pattern: Pattern) -> Iterator[_Step]:
    """From working memory outwards: tests of constants and of repeated variables, filters, affines and negation."""
    numbers: dict[object, str] = {}

    def numbered(variable: object) -> str:
        return numbers.setdefault(variable, f"?{len(numbers) + 1}")

    arguments = [(argument, term) for argument, term in rule.arguments(pattern) if not isinstance(term, Region)]
    slots = {a.name: numbered(term.name if isinstance(term, Variable) else a) for a, term in arguments}
    domains = tuple({slots[argument.name]: argument.domain for argument, _ in arguments}.values())
    terms = tuple(Variable(slots[a.name]) if a.name in slots else term for a, term in rule.arguments(pattern))
    label = write_pattern(Pattern(pattern.predicate, terms), rule.model.predicates[pattern.predicate])
    testing = len(domains) < len(slots) or any(isinstance(term, Region) and not term.everything for term in terms)
    yield _Step("test" if testing else "pass", label, domains)
    for argument, term in arguments:
        if isinstance(term, Variable) and term.filter:
            yield _Step("filter", write_term(replace(term, name=slots[argument.name]), argument.domain), domains)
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
