"""The message that reaches a function from each instance, where the function is not itself the factor."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping

from sigma.compiler.continuous import point_masses, reals
from sigma.compiler.inference.factors import mass_of_match
from sigma.compiler.inference.instances import (
    Instance,
    Instances,
    child_variables,
    has_child,
    names_one_row,
    targeted_pattern,
)
from sigma.compiler.learning.incomplete import Limits, limits_of_censored, place_within, require_known_reals
from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore
from sigma.compiler.storage.relations import Stream, summarised
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.rules import Rule, is_single, pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Pattern, Variable, term_variables
from sigma.vm.continuous import joint_densities, ties
from sigma.vm.header import ONE
from sigma.vm.learning import teaching
from sigma.vm.storage.memory import MAX, SUM

# The key of the column of the child's row, among those of the function's axes.
COLUMN = "column"
# Odds within this many powers of e can be multiplied and summed as floats.
MOST_LOG_ODDS = 600.0


class SufficientStatistics:
    """One conditional's teaching of its function, an instance at a time."""

    def __init__(self, space: Space, rule: Rule, function: FunctionStore, instances: Instances | None) -> None:
        self.space, self.asm, self.function, self.instances = space, space.asm, function, instances
        self.rule = rule
        in_condacts = set(pattern_variables(*rule.condacts))
        # The conditions that have a child which no condact has.
        self.child_conditions = [
            position
            for position, condition in enumerate(rule.conditions)
            if has_child(space, rule, condition)
            and child_variables(space, rule).intersection(pattern_variables(condition)) - in_condacts
        ]
        self.aimed_condact = instances.targeted if instances else None
        self.aimed_condition = None if self.aimed_condact is not None else self._aimed_condition()

    def _aimed_condition(self) -> Pattern | None:
        """The condition on whose row actions may set a target. Its regions become variables, to name the cells."""
        for position in self.child_conditions:
            condition = self.rule.conditions[position]
            if self._names_one_row(condition) and targeted_pattern(self.space, self.rule, [condition]) is not None:
                if not condition.named:
                    self.rule = self.rule.with_regions_named("conditions", position, unique_only=True)
                return self.rule.conditions[position]
        return None

    def _names_one_row(self, condition: Pattern) -> bool:
        plain = not (condition.negated or self.rule.has_reals(condition))
        return plain and names_one_row(self.space, self.rule, condition, self.rule.unique)

    def teach(self) -> None:
        asm = self.asm
        asm.attribute(self.rule)
        with asm.block():
            instance = self.instances.each() if self.instances else None
            start = self._each_instance(instance)
            gate = asm.weigh(instance.gate if instance else mass_of_match(start))
            for position in filter(self._has_uncertain_row, self.child_conditions):
                with asm.block(searches=True):
                    matching.match_discrete(join := start.fork())
                    self._require_observed(join, self.rule.conditions[position])
            if instance:
                self._require_evidence(instance)
                self._rescale_log_message(start, instance)
            child, row = self._child_row(start, instance)
            with gamma.watching_examples(self.function):
                self._send_all(start, instance, child, row)
            asm.do(teaching.teach, self.function.table, gate, child.table if child else 0, row)

    def _has_uncertain_row(self, position: int) -> bool:
        """Whether a unique variable picks a condition's row. An observed row then gets only its share."""
        rows = (term for argument, term in self.rule.arguments(self.rule.conditions[position]) if not argument.unique)
        return any(self.rule.unique.intersection(term_variables(term)) for term in rows)

    def _require_evidence(self, instance: Instance) -> None:
        """Evidence must reach a child from beyond the instance, unless its own conditions bear on one."""
        instances = instance.instances
        if instances.matched_variables.isdisjoint(child_variables(self.space, self.rule)):
            rows = [(instances.stores[condact], instance.rows[condact]) for condact in instances.child_condacts]
            reached = [store.has_evidence(row, instance.gate) for store, row in rows]
            # A mixture keeps the places that it is taught, and a blank real's would be all over its type.
            needed = [
                own for own, (store, _) in zip(reached, rows, strict=True) if store.reals and self.function.mixture
            ]
            for each in needed or [sum(reached, Linear())]:
                self.asm.is_zero(each, passing=False)

    def _rescale_log_message(self, start: Join, instance: Instance) -> None:
        """Its peak may lie where the function or the match is 0, and floats would then lose the odds that matter."""
        asm, flag = self.asm, instance.instances.logarithms_of(instance.number)
        with asm.block():
            asm.is_zero(held_in(asm.fetch(flag)), passing=False)
            peak = asm.cells()
            asm.merge(peak, asm.constant(-math.inf))
            with asm.block():
                join, cell = self._bindings(start, instance)
                join.multiply(gamma.function_value(join))
                asm.merge(peak, asm.fetch(flag + 1 + instance.offset(cell)), mode=MAX)
            offset = instance.offset(instance.each_cell(True))
            asm.weigh(instance.incoming + offset)
            log_odds = asm.calculate("-", asm.fetch(flag + 1 + offset), peak)
            log_odds = asm.calculate("min", log_odds, asm.constant(MOST_LOG_ODDS))
            log_odds = asm.calculate("max", log_odds, asm.constant(-MOST_LOG_ODDS))
            asm.merge(instance.incoming + offset, asm.calculate("exp", log_odds))

    def _each_instance(self, instance: Instance | None) -> Join:
        start, rule = Join(self.space, self.rule), self.rule
        universal = [name for name in rule.universal if not rule.is_real(name)]
        if instance:
            start.indices.update(instance.join.indices)
        elif universal:

            def matches() -> tuple[Mapping[str, Linear], int]:
                join = Join(self.space, rule)
                matching.match_discrete(join)
                matching.bind_discrete(join, universal)
                return join.indices, ONE

            kept = {name: self.space.extents.capacity(rule.variables[name]) for name in universal}
            start.indices.update(summarised(self.asm, rule.name, matches, kept, SUM)()[0])
        return start

    def _child_row(self, start: Join, instance: Instance | None) -> tuple[OpenRows | None, Linear]:
        if instance and self.aimed_condact is not None:
            return instance.instances.stores[self.aimed_condact], instance.rows[self.aimed_condact]
        if self.aimed_condition:
            store = self.space.stores[self.aimed_condition.predicate]
            assert isinstance(store, OpenRows)
            return store, reals.row_of(start.fork(), store, self.aimed_condition)
        return None, Linear()

    def _send_all(self, start: Join, instance: Instance | None, child: OpenRows | None, row: Linear) -> None:
        """A target needs the message for each cell of the child's row.

        Any other statistic needs it merged over them.
        """
        if child is None or self._cells_are_distinct():
            self._send(start, instance, child)
            return
        buffers = [row_buffer for row_buffer in (child.actions, child.backups, child.backup_negations) if row_buffer]
        written = sum((row_buffer.end(row) for row_buffer in buffers), Linear())
        for aimed in (True, False):
            with self.asm.block():
                self.asm.is_zero(written, passing=not aimed)
                self._send(start, instance, child if aimed else None)

    def _cells_are_distinct(self) -> bool:
        """Whether each binding of an instance names a cell of the function that no other does."""
        rule = self.rule
        others = [n for n in rule.unique.difference(rule.function_variables) if not is_single(rule.variables[n])]
        plain = all(isinstance(term, Variable) for term in rule.unique_terms(*rule.condacts))
        return bool(self.function.has_density or self.function.mixture) or (
            plain and not others and not rule.has_real_variables
        )

    def _send(self, start: Join, instance: Instance | None, child: OpenRows | None) -> None:
        asm, function = self.asm, self.function
        with asm.block():
            if function.mixture or function.has_density:
                limits = limits_of_censored(start, function)
                send = self._add_example if function.mixture else self._send_density
                send(*self._message(start, instance, child), limits)
                return

            def entries() -> tuple[Mapping[Hashable, Linear], int]:
                join, column = self._message(start, instance, child)
                indices = gamma.entries(join, function, self.rule.function_variables, function.order)
                return {**indices, COLUMN: column}, join.weight  # type: ignore[dict-item]

            stream: Stream[Hashable] = entries
            if not self._cells_are_distinct():
                kept: dict[Hashable, int] = {position: axis.capacity for position, axis in enumerate(function.axes)}
                stream = summarised(
                    asm, self.rule.name, entries, kept | {COLUMN: child.columns.size if child else 1}, SUM
                )
            found, arriving = stream()
            indices = {position: found[position] for position in function.order}
            row, address = function.row_of(indices), function.offset_of(indices) + function.cells
            scale = asm.fetch(function.scale_of(row)) if function.scaled else ONE
            asm.do(teaching.add_entry_to_message, row, address, scale, arriving, found[COLUMN])

    def _count_ties(self, join: Join) -> None:
        for position in self.function.tied:
            with self.asm.block():
                point = join.points[self.rule.function_variables[position]]
                self.asm.weigh(point.exact)
                self.asm.require(join.weight, ">", self.asm.constant(point_masses.LEAST_MASS))
                self.asm.do(ties.count, self.function.ties, point.x)

    def _send_density(self, join: Join, column: Linear, limits: Limits) -> None:
        asm, function, variables = self.asm, self.function, self.rule.function_variables
        (axis,) = function.function.children
        indices, point = gamma.entries(join, function, variables, function.parents), join.points[variables[axis]]
        value = gamma.interpolated(join.fork(point.weight), function, variables, indices, axis)
        arriving = asm.calculate("/", join.weight, point.weight)
        place = place_within(join, axis, limits)
        asm.do(teaching.add_to_message, function.row_of(indices), place, value, arriving, point.weight, column)

    def _add_example(self, join: Join, column: Linear, limits: Limits) -> None:
        asm, function, variables, span = self.asm, self.function, self.rule.function_variables, ONE
        assert function.mixture
        for child in set(function.reals).intersection(function.function.children):
            span = asm.calculate("*", span, join.points[variables[child]].weight)
        density, row, outcome, point = gamma.mixture_value(join, function, variables)
        value = asm.calculate("*", density, span)
        if limits:
            point = function.mixture.point({p: place_within(join, p, limits) for p in function.reals})
        number = asm.result(joint_densities.note, function.mixture.table, outcome, point)
        asm.do(teaching.add_to_message, row, number, value, asm.calculate("/", join.weight, span), span, column)

    def _bindings(self, start: Join, instance: Instance | None) -> tuple[Join, list[Linear]]:
        """Loop over an instance's bindings, weighing each by the match, the filters and the incoming message."""
        join, rule = start.fork(), self.rule
        matching.match_discrete(join)
        if not instance:
            self.asm.set(self.space.matched[rule.name], 1)
        for position in self.child_conditions:
            if not self._has_uncertain_row(position):
                self._require_observed(join, rule.conditions[position])
        cell = instance.multiply_incoming(join) if instance else []
        matching.bind_discrete(join, rule.function_variables)
        matching.bind_reals(join, [*matching.match_variables(join), *rule.function_variables])
        gamma.apply_filters(join)
        join.multiply(gamma.weighing_value(join))
        for _, value in join.signals:
            join.multiply(self.asm.calculate("relu", value))
        return join, cell

    def _message(self, start: Join, instance: Instance | None, child: OpenRows | None) -> tuple[Join, Linear]:
        """Each binding, and the column of the child's row that it names."""
        (join, cell), column = self._bindings(start, instance), Linear()
        if self.function.mixture or self.function.examples:
            require_known_reals(join, self.function)
        gamma.note_example(join, self.function)
        self._count_ties(join)
        if child and instance and self.aimed_condact is not None:
            column = instance.column(self.aimed_condact, cell)
        elif child and self.aimed_condition:
            terms = self.aimed_condition.terms
            column = child.columns.index({p: join.locate(terms[p], child.domains[p]) for p in child.columns.positions})
        return join, column

    def _require_observed(self, join: Join, condition: Pattern) -> None:
        """A belief that no percept or action has touched is only the model's own guess, and teaches nothing."""
        store = self.space.stores[condition.predicate]
        if isinstance(store, OpenRows):
            with self.asm.block(searches=True):
                row = reals.row_of(join.fork(), store, condition)
                self.asm.is_zero(store.has_evidence(row, Linear()), passing=False)
