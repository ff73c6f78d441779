"""The code that adds a Gaussian conditional's instances to its network, and the record that describes them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.gaussian.stores import GaussianStore, record
from sigma.compiler.rules import matching
from sigma.compiler.rules.join import Join, as_affine
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, address_of
from sigma.graph.rules import Rule, lowest, pattern_variables
from sigma.ir.linear import Linear, dot, strides_of
from sigma.language.gaussian.switches import instance_variables, joint_name
from sigma.language.model import Affine, Pattern, Term, Variable, term_variables
from sigma.piecewise import Region
from sigma.piecewise.gaussian import COEFFICIENTS, TARGET
from sigma.vm.gaussian import building, records as r

# A real argument of one of an instance's nodes: the node's number, and the argument's among the reals.
Slot = tuple[int, int]


class Node(Struct):
    """With no pattern, it holds the function's children that no condact has. The last two are bits of its arguments."""

    role: int
    size: int
    pattern: Pattern | None = None
    defines: int = 0
    relies_on: int = 0


class GaussianInstances:
    """Of a conditional's condacts, or of one of its actions. `affines` has the terms that written slots must equal."""

    def __init__(self, space: Space, rule: Rule, written: Sequence[Pattern]) -> None:
        self.space, self.asm, self.rule = space, space.asm, rule
        self.conditional = space.model.conditionals[rule.name]
        self.function = space.normals[rule.use.function] if rule.use else None
        self.reals = [rule.function_variables[p] for p in self.function.normals.reals] if self.function else []
        self.children = self.reals[-len(self.function.function.children) :] if self.function else []
        self.nodes: list[Node] = []
        self.slots: dict[str, Slot] = {}
        self.affines: dict[Slot, Term] = {}
        for pattern in filter(self._is_gaussian, rule.conditions):
            self._add_node(pattern, r.READS)
        for pattern in filter(self._is_gaussian, written):
            self._add_node(pattern, r.WRITES)
        lone = [name for name in self.children if name not in self.slots]
        self.slots |= {name: (len(self.nodes), k) for k, name in enumerate(lone)}
        self.nodes += [Node(r.INTRODUCES, len(lone))] if lone else []
        self.offered = sorted({n for t in self.affines.values() for n in term_variables(t) if not rule.is_real(n)})
        for number, argument in self.defined:
            self.nodes[number].defines |= 1 << argument
        for number, argument in self.relied_on:
            self.nodes[number].relies_on |= 1 << argument
        self.address = self._describe()

    def _is_gaussian(self, pattern: Pattern) -> bool:
        return self.space.model.predicates[pattern.predicate].gaussian

    def store_of(self, pattern: Pattern) -> GaussianStore:
        store = self.space.stores[pattern.predicate]
        assert isinstance(store, GaussianStore)
        return store

    def _add_node(self, pattern: Pattern, role: int) -> None:
        binds = role == r.READS or not self.rule.actions
        for argument, term in enumerate(self.rule.unique_terms(pattern)):
            if isinstance(term, Variable) and term.name not in self.slots and binds:
                self.slots[term.name] = len(self.nodes), argument
            elif not (isinstance(term, Region) and term.everything):
                self.affines[len(self.nodes), argument] = term
        self.nodes.append(Node(role, self.store_of(pattern).width, pattern))

    def _slots_in(self, terms: Iterable[Term]) -> list[Slot]:
        return [self.slots[name] for term in terms for name in self.rule.reals_in(term)]

    @property
    def defined(self) -> list[Slot]:
        return [*(self.slots[name] for name in self.children), *self.affines]

    @property
    def relied_on(self) -> list[Slot]:
        parents = [self.slots[name] for name in self.reals if name not in self.children]
        return parents + self._slots_in(self.affines.values())

    # The record

    def _describe(self) -> int:
        asm, joint = self.asm, self.space.stores.get(joint_name(self.rule.name))
        self.affine_slots = list(dict.fromkeys([*self._slots_in(self.affines.values()), *self.affines]))
        equations = self._affine_equations()
        self.affine_table, self.affine_strides = asm.array(equations), strides_of(equations.shape)[:-2]
        self.patterns = asm.integers(*(word for node in self.nodes for word in self._pattern_words(node)))
        self.switches = asm.integers(*(w for k in range(len(self.conditional.switches)) for w in self._switch_words(k)))
        fields = {
            r.PATTERNS: self.patterns,
            r.PATTERN_COUNT: len(self.nodes),
            r.FUNCTION_COLUMNS: asm.integers(*(word for name in self.reals for word in self.slots[name])),
            r.FUNCTION_WIDTH: len(self.reals),
            r.FUNCTION_HEIGHT: len(self.children),
            r.AFFINE_COLUMNS: asm.integers(*(word for slot in self.affine_slots for word in slot)),
            r.AFFINE_WIDTH: len(self.affine_slots),
            r.AFFINE_HEIGHT: len(self.affines),
            r.RULE_SWITCHES: self.switches,
            r.SWITCH_COUNT: len(self.conditional.switches),
            r.LEARNER: self.function.learner if self.function and self.rule.teaches else 0,
            r.IS_ACTION: int(bool(self.rule.actions)),
            r.MATCHED: self.space.matched[self.rule.name],
        }
        if isinstance(joint, OpenRows):
            buffers = joint.percepts, joint.actions, joint.content, joint.prediction
            fields |= dict(enumerate(map(address_of, buffers), r.JOINT_PERCEPTS))
        return record(asm, r.RULE_FIELDS, fields)

    def _affine_equations(self) -> np.ndarray:
        """Exact equations, for each value of the discrete variables that the affines have."""
        domains = [self.rule.variables[name] for name in self.offered]
        sizes = [self.space.extents.capacity(domain) for domain in domains]
        values = dict(zip(self.offered, np.indices(sizes, sparse=True), strict=True))
        equations = np.zeros((*sizes, len(self.affines), COEFFICIENTS + len(self.affine_slots)))
        for k, (slot, term) in enumerate(self.affines.items()):
            affine = Affine((), float(term.labels[0])) if isinstance(term, Region) else as_affine(term)
            equations[..., k, COEFFICIENTS + self.affine_slots.index(slot)] = 1.0
            equations[..., k, TARGET] = affine.offset
            for name, coefficient in affine.coefficients:
                if name in values:
                    equations[..., k, TARGET] += coefficient * (values[name] + lowest(self.rule.variables[name]))
                else:
                    equations[..., k, COEFFICIENTS + self.affine_slots.index(self.slots[name])] -= coefficient
        return equations

    def _pattern_words(self, node: Node) -> list[int]:
        stored = self.store_of(node.pattern).predicate.twin_of if node.pattern else None
        state = r.ACTED if self.rule.actions else r.PREDICTED * any(c.predicate == stored for c in self.rule.conditions)
        if stored and self.rule.actions:
            state |= r.APPLIED * self.space.staleness.caused_by(self.rule, stored)
        fields = {r.ROLE: node.role, r.ARGUMENTS: node.size, r.DEFINES: node.defines, r.RELIES_ON: node.relies_on}
        fields[r.STATE_BITS] = state if node.role == r.WRITES else 0
        return [fields.get(field, 0) for field in range(r.PATTERN_FIELDS)]

    def _switch_words(self, number: int) -> list[int]:
        switch, joint = self.conditional.switches[number], self.space.stores[joint_name(self.rule.name)]
        store, (term,) = self.space.stores[switch.predicate], self.rule.unique_terms(switch)
        assert isinstance(store, OpenRows) and isinstance(joint, OpenRows)
        stride = self._function_strides().get(term.name, 0) if isinstance(term, Variable) else 0
        return [store.percepts.address, 0, store.columns.size, stride, joint.columns.strides[number]]

    def _function_strides(self) -> dict[str, int]:
        if self.function is None:
            return {}
        names = (self.rule.function_variables[position] for position in self.function.normals.discrete)
        return dict(zip(names, self.function.strides, strict=True))

    # The code

    def add_all(self, network: int) -> None:
        """Where conditions sum over a variable, an instance's options must be gathered in a loop of their own."""
        asm, rule = self.asm, self.rule
        discrete = tuple(condition for condition in rule.conditions if not self._is_gaussian(condition))
        join = Join(self.space, replace(rule, conditions=discrete, condacts=(), actions=()))
        universal = [name for name in rule.universal if not rule.is_real(name)]
        sums = not rule.unique.isdisjoint(pattern_variables(*discrete))
        asm.attribute(rule)
        with asm.block():
            if not sums:
                matching.match(join)
            matching.bind_discrete(join, universal)
            self._set_rows(join)
            with asm.block():
                matching.match(join)
                strides = {name: step for name, step in self._function_strides().items() if name in join.indices}
                function = dot((join.indices[name] for name in strides), strides.values())
                function += self.function.cells if self.function else 0
                affines = dot((join.indices[name] for name in self.offered), self.affine_strides) + self.affine_table
                asm.do(building.add_option, network, self.address, join.weight, function, affines)
            asm.do(building.add_instance, network, self.address)

    def _row(self, join: Join, pattern: Pattern) -> Linear:
        store = self.space.stores[pattern.predicate]
        assert isinstance(store, GaussianStore | OpenRows)
        return store.rows.index({p: join.locate(pattern.terms[p], store.domains[p]) for p in store.rows.positions})

    def _set_rows(self, join: Join) -> None:
        subjects: dict[int, Linear] = {}
        for number, node in enumerate(self.nodes):
            if node.pattern:
                store, row = self.store_of(node.pattern), self._row(join, node.pattern)
                subject = store.mixture(row) if node.role == r.READS else store.at(row)
                subjects[self.patterns + number * r.PATTERN_FIELDS + r.SUBJECT] = subject
        for number, switch in enumerate(self.conditional.switches):
            subjects[self.switches + number * r.RULE_SWITCH_FIELDS + r.ROW] = self._row(join, switch)
        if self.conditional.switches:
            joint = Pattern(joint_name(self.rule.name), tuple(map(Variable, instance_variables(self.conditional))))
            subjects[self.address + r.PENDING_ROW] = self._row(join, joint)
        for address, value in subjects.items():
            if value.terms:
                self.asm.set(address, value)
            else:
                self.asm.preset(address, value.offset)
