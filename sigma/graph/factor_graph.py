"""The factor graph that is compiled, after Figure 2 of Rosenbloom, Demski, Han and Ustun (2013).

There is a node for each pattern, never for each instance. A conditional is a path of beta nodes, in the order of its
join. Conditionals that start alike share the start of their paths, as in Rete, and it then runs once for them all.
"""

from __future__ import annotations

import copy
from collections import ChainMap, Counter, defaultdict
from collections.abc import Hashable, Iterator, MutableMapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from sigma.graph.actions import Action
from sigma.graph.discrimination import LEAST_DISPATCHED, Branch, Probe, Test, discriminate, sparse_inputs, tests_of
from sigma.graph.joins import aggregation_stages, can_generate, expected_size, join_sequence
from sigma.graph.passes import Passes
from sigma.graph.rules import Rule, is_noisy, names_of, pattern_variables, renamed
from sigma.language.model import Call, Function, Model, Pattern, Predicate
from sigma.text import some

LONG_ROW = 64
# With fewer gated factors than this, a ground network of them all is as quick as a batched one of those that match.
LEAST_GATES = 64

Part = Pattern | Call


class Node(Struct, eq=False):
    """Memory, beta and gamma nodes are called m1, b1, g1 and so on. A memory or gamma node has a `name` as well."""

    id: str
    kind: str
    name: str = ""
    rules: list[Rule] = field(default_factory=list)

    @property
    def owner(self) -> str:
        """The predicate, function or conditional that an error here is to name."""
        return self.name or self.rules[0].name

    def __str__(self) -> str:
        return f"{self.id} {self.name or some([rule.name for rule in self.rules], 3)}"


class Step(NamedTuple):
    """A beta node, and what it stands for in the variables of one conditional. The product stands for no part."""

    node: Node
    part: Part | None


class FactorGraph:
    """`paths` has each conditional's steps up to its product, by name, and `actions` those that hang from the last.

    `sequences` has each rule's conditions in the order of its join, with the tests that they make ready.
    `branches` has the branch of the discrimination network, under `root`, on which each rule waits.
    """

    def __init__(self, model: Model, passes: Passes = Passes()) -> None:  # noqa: B008
        self.model, self.passes = model, passes
        self.rules = [Rule.of(model, model.conditionals[name]) for name in sorted(model.conditionals)]
        self.memory = {name: Node(f"m{n}", "memory", name) for n, name in enumerate(sorted(model.predicates), 1)}
        self.gamma = {name: Node(f"g{n}", "gamma", name) for n, name in enumerate(sorted(model.functions), 1)}
        self.sequences: dict[Rule, list[Part]] = {}
        self.beta_count = 0
        self.paths: MutableMapping[str, list[Step]] = {}
        self.actions: dict[str, list[Step]] = {}
        self.writers: dict[str, list[tuple[Rule, Pattern]]] = defaultdict(list)
        self.linkers: dict[str, list[Rule]] = defaultdict(list)
        self.loops = {name: stratum for stratum in model.strata if stratum.recursive for name in stratum.predicates}
        self._shared: dict[Hashable, Node] = {}
        self._nodes: MutableMapping[tuple[str, int], Node] = {}
        self.root, self.branches = Branch(), dict[Rule, Branch]()
        guarded = [r for r in self.rules if r.conditions and r.actions and not (r.condacts or r.gaussian)]
        self.sparse_inputs = sparse_inputs(model, self.rules)
        tests = tests_of(guarded, self.sparse_inputs) | self._gate_tests()
        selective = sum(bool(tests[r]) or any(r.kind(c) != "signal" for c in r.conditions) for r in tests)
        self.dispatches = passes.runs("dispatch", selective >= LEAST_DISPATCHED)
        if self.dispatches:
            self.root, self.branches = discriminate(tests)
        sites = {rule: (site, self.branches.get(rule)) for rule in self.rules if (site := self._site(rule))}
        crowds = Counter(sites.values())
        for rule in self.rules:
            self._add_path(rule, sites[rule] if crowds[sites.get(rule, (None, None))] > 1 else None)
            self._add_uses(rule)

    def _gate_tests(self) -> dict[Rule, set[tuple[Probe, Test]]]:
        """Those of the rules with condacts, where they are many, and are most of their stratum."""
        strata = {name: stratum for stratum in self.model.strata for name in stratum.predicates}
        gated = [r for r in self.rules if r.conditions and r.condacts and not (r.gaussian or r.has_real_variables)]
        tests = {r: own for r, own in tests_of(gated, self.sparse_inputs).items() if any(map(self._is_selective, own))}
        crowds = Counter(strata[rule.condacts[0].predicate] for rule in tests)
        sizes = Counter(strata[rule.condacts[0].predicate] for rule in self.rules if rule.condacts)
        many = {s for s in crowds if self.passes.runs("dispatch", crowds[s] >= max(LEAST_GATES, sizes[s] / 2))}
        return {rule: own for rule, own in tests.items() if strata[rule.condacts[0].predicate] in many}

    def _is_selective(self, test: tuple[Probe, Test]) -> bool:
        """An open distribution leaves most of its values possible."""
        predicate = self.model.predicates[test[0].predicate]
        return predicate.kind != "distribution" or predicate.closed or test[0].sign != 0

    def of_more(self, rules: Sequence[Rule]) -> FactorGraph:
        """The paths of some added rules, over the same working memory."""
        more = copy.copy(self)
        more.sequences, more.actions, more._shared = {}, {}, {}
        more.paths, more._nodes = ChainMap({}, self.paths), ChainMap({}, self._nodes)
        for rule in rules:
            more._add_path(rule)
        return more

    def node_of(self, subject: Rule | Predicate | Function, part: Part | None = None) -> Node:
        """For a rule, the node of one of its own patterns or tests, or else the last of its path."""
        if isinstance(subject, Rule):
            return self._nodes.get((subject.name, id(part))) or self.paths[subject.name][-1].node
        return (self.memory if isinstance(subject, Predicate) else self.gamma)[subject.name]

    def is_on_loop(self, rule: Rule, action: Pattern) -> bool:
        loop = self.loops.get(action.predicate)
        return loop is not None and any(self.loops.get(c.predicate) is loop for c in rule.conditions)

    def shareable(self, action: Action) -> int:
        """How many steps of its path an action can take from a join that others use too."""
        rule = action.rule
        if rule.condacts or rule.takes_extreme or any(map(rule.has_reals, (*rule.conditions, action.action))):
            return 0
        parts = self.sequences[rule]
        # The loops over a signal's cells are vectorised instead.
        vectorised = action.to_signal and pattern_variables(*(c for c in rule.conditions if rule.kind(c) == "signal"))
        if vectorised or _shifts_a_long_row(action) or not self.passes.runs("join-sharing"):
            return 0
        # An aggregate must see all the bindings of the variables that it merges, so their loops are its own.
        order = [part for part in parts if isinstance(part, Pattern)]
        aggregates = any(action.aggregates)
        merged = set(action.merged if aggregates or aggregation_stages(rule, order, action.droppable[0]) else ())
        # A variable that no condition offers may be sought by a loop that stops early.
        merged |= action.droppable[0].difference(pattern_variables(*(c for c in order if can_generate(rule, c))))
        return next((count for count, part in enumerate(parts) if merged.intersection(names_of(part))), len(parts))

    def _add_path(self, rule: Rule, start: Hashable = None) -> None:
        """Only the rules that have the same `start`, other than None, can share nodes."""
        self.sequences[rule] = join_sequence(rule, rule.conditions, (), rule.where)
        self.paths[rule.name] = path = list(self._path(rule, start))
        if rule.use or rule.filters() or not path:
            path.append(self._step(rule, "product", None))
        self.actions[rule.name] = [self._step(rule, "action", action) for action in rule.actions]

    def _add_uses(self, rule: Rule) -> None:
        """A rule that writes a Gaussian is solved in a network of its own."""
        for action in () if rule.gaussian else rule.actions:
            self.writers[action.predicate].append((rule, action))
        for name in () if rule.gaussian else sorted({condact.predicate for condact in rule.condacts}):
            self.linkers[name].append(rule)
        if rule.use:
            self.gamma[rule.use.function].rules.append(rule)

    def _path(self, rule: Rule, before: Hashable) -> Iterator[Step]:
        numbers: dict[str, str] = {}
        left = min(self.shareable(Action(rule, action)) for action in rule.actions) if before else 0
        late = [test for test in rule.where if not any(test is part for part in self.sequences[rule])]
        for part in (*self.sequences[rule], *late):
            role = "condition" if isinstance(part, Pattern) else "where"
            is_signal = isinstance(part, Pattern) and rule.kind(part) == "signal"
            left = 0 if is_signal or (isinstance(part, Call) and is_noisy(part)) else left
            step = self._step(rule, role, part, (before, _up_to_names(rule, part, numbers)) if left else None)
            before, left = step.node, max(left - 1, 0)
            yield step
        yield from (self._step(rule, "condact", condact) for condact in rule.condacts)

    def _site(self, rule: Rule) -> Hashable:
        """The one place in a cycle at which all of a rule's actions are written, if there is one."""
        sites: set[Hashable] = set()
        for action in rule.actions:
            predicate = self.model.predicates[action.predicate]
            # An expectation may be worked out only where it is read.
            may_wait = predicate.kind == "signal" and not predicate.closed and len(rule.conditions) == 1
            if may_wait or rule.gaussian or rule.teaches_only(action) or self.is_on_loop(rule, action):
                return None
            sites.add("decision" if predicate.closed else (predicate.name, action.negated and predicate.kind == "fact"))
        return sites.pop() if len(sites) == 1 and rule.conditions else None

    def _step(self, rule: Rule, role: str, part: Part | None, key: Hashable = None) -> Step:
        node = self._shared.get(key)
        if node is None:
            self.beta_count += 1
            node = Node(f"b{self.beta_count}", role)
            if key is not None:
                self._shared[key] = node
        node.rules.append(rule)
        self._nodes[rule.name, id(part)] = node
        return Step(node, part)


def _up_to_names(rule: Rule, part: Part, numbers: dict[str, str]) -> Hashable:
    """What a part says, with each variable numbered by where it first appears on the path."""
    new = [name for name in dict.fromkeys(names_of(part)) if name not in numbers]
    for name in new:
        numbers[name] = f"?{len(numbers)}"
    types = tuple((rule.variables[name].name, name in rule.unique) for name in new if name in rule.variables)
    return renamed(part, numbers), types


def names_along(steps: Sequence[Step]) -> list[str]:
    """The variables and named values of some steps, in an order that is the same for all who share them."""
    return list(dict.fromkeys(name for _, part in steps if part for name in names_of(part)))


def _shifts_a_long_row(action: Action) -> bool:
    """Such an action can be one vector instruction, if it has its loop to itself."""
    rule, moved = action.rule, action.rule.in_unique_terms(action.action)
    kinds = {rule.kind(pattern) for pattern in (*rule.conditions, action.action)}
    is_plain = kinds == {"distribution"} and not (rule.where or rule.use or action.action.negated)
    return is_plain and any(expected_size(rule.variables[name]) >= LONG_ROW for name in moved & rule.unique)
