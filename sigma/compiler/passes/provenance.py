"""Routines that show how a conditional's joins went, for explanations.

They are run on a machine that is held at quiescence. Each joins a conditional once more, with the planner's own joins.
Stage k joins the first k conditions and tests that the author wrote, and emits the bindings that pass them.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.continuous import convolving
from sigma.compiler.rules import matching
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.graph.joins import variables_of_test
from sigma.graph.rules import Rule, is_single
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Argument, Call, Pattern, Term, Variable, names_in, term_variables
from sigma.piecewise import Integers, Reals, Region, is_open_ended
from sigma.vm import instructions as op
from sigma.vm.inference import explaining
from sigma.vm.inference.batched.explaining import emit_messages
from sigma.vm.operation import Handler

if TYPE_CHECKING:
    from sigma.compiler.planner import Planner

# Bindings emitted by one stage. The rest are only counted, and by any stage but the last only up to the second number.
MOST_EMITTED, MOST_COUNTED = 2048, 100_000
UNBOUND = -1
# To order each stage of a conditional with more conditions than this would take seconds, so they share one order.
MOST_REPLANNED = 24


class Probe(Struct):
    """A routine. Each stage has the condition or test that it adds, if any, and the address of its count."""

    routine: int = 0
    stages: list[tuple[Pattern | Call | None, int]] = field(default_factory=list)


class Witness:
    """Watches one action, or with none the instances of a conditional.

    `pins` is the address of a range for each of `targets`: bindings that lead outside them are dropped. The probes
    under True take each range to be one index, and so can use indexes. A probe emits records of `width` cells:
    the stage, the index of each of `variables` and of each target, each of the named `values`, the two sides of the
    test that comes next, and the weight.
    """

    def __init__(self, planner: Planner, rule: Rule, action: Pattern | None) -> None:
        self.space, self.asm, self.rule, self.action = planner.space, planner.asm, rule, action
        self.variables = [name for name, d in rule.variables.items() if not (rule.is_real(name) or is_single(d))]
        self.values = sorted(condition.named for condition in rule.conditions if condition.named)
        self.targets: list[tuple[Argument, Term]] = (
            rule.arguments(action)
            if action
            else [(Argument(n, rule.variables[n]), Variable(n)) for n in self.variables if n not in rule.unique]
        )
        self.pins = self.asm.cells(2 * len(self.targets))
        self.width = 4 + len(self.variables) + len(self.targets) + len(self.values)
        self._planner, self._instances = planner, planner.linking.get(rule.name)
        self.matches = {exact: self._probe(self._match, exact) for exact in (False, True)}
        # Writing to a real argument changes its grid, so there the match must stand for the amount.
        self.has_amounts = action is not None and not any(isinstance(a.domain, Reals) for a, _ in self.targets)
        self.amounts = {e: self._probe(self._write, e) for e in (False, True)} if self.has_amounts else self.matches

    def _probe(self, body: Callable[[Probe, Join], None], exact: bool) -> Probe:
        probe = Probe()
        probe.routine = self._planner.routine(lambda: body(probe, self._start(exact)))
        return probe

    def _start(self, exact: bool) -> Join:
        join = Join(self.space, self.rule)
        for position, (argument, term) in enumerate(self.targets if exact else ()):
            invertible = isinstance(term, Variable) or not (argument.unique or isinstance(argument.domain, Reals))
            if invertible and join.can_unify(term):
                join.unify(term, argument.domain, held_in(self.pins + 2 * position))
                if isinstance(term, Variable) and is_open_ended(argument.domain):  # a pin may be stored past the end
                    self.asm.inside(join.indices[term.name], join.extents.live(argument.domain))
        return join

    def _write(self, probe: Probe, start: Join) -> None:
        assert self.action
        found, amount = Writing(self.rule, self.action, self.space, self._instances, start, keeps_all=True).amounts()
        for position in range(len(self.targets)):
            if position in found:
                self.asm.inside(found[position], self.pins + 2 * position)
        self._emit(probe, None, found, {}, amount)

    def _match(self, probe: Probe, start: Join) -> None:
        """The first stage shows what the pins leave. Each other is planned anew: the order written may be very slow."""
        asm, parts = self.asm, self.rule.as_written
        shared = matching.discrete_order(start) if len(self.rule.conditions) > MOST_REPLANNED else None
        for count in range(len(parts) + 1):
            with asm.block(), asm.block(searches=True) if count < len(parts) else nullcontext():
                join, place = start.fork(), dict[int, Linear]()
                join.conditions = [c for c in join.conditions if any(c is part for part in parts[:count])]
                join.tests = [test for test in join.tests if test in parts[:count]]
                own = set(map(id, join.conditions))
                self._join(
                    join, place, [c for c in shared if id(c) in own] if shared else matching.discrete_order(join)
                )
                indices: dict[Any, Linear] = {**place, **join.indices}
                sides = _sides(join, parts[count]) if count < len(parts) else ()
                self._emit(probe, parts[count - 1] if count else None, indices, join.values, join.weight, sides)
                if count < len(parts):
                    asm.inside(held_in(probe.stages[-1][1]), asm.span(0, MOST_COUNTED), passing=False)

    def _join(self, join: Join, place: dict[int, Linear], order: Sequence[Pattern]) -> None:
        self._hold_to_pins(join, place)
        for condition in order:
            matching.join_each(join, [condition])
            self._hold_to_pins(join, place)
        matching.apply_ready(join)
        matching.match_discrete(join)
        convolving.sum_out_independent(join)
        matching.match(join)
        self._hold_to_pins(join, place)

    def _hold_to_pins(self, join: Join, place: dict[int, Linear]) -> None:
        for position, (argument, term) in enumerate(self.targets):
            discrete = not (isinstance(term, Region) or isinstance(argument.domain, Reals))
            if discrete and position not in place and not join.unbound(term_variables(term)):
                held = argument.unique and not (self.action and self.action.negated)
                past = self.action and Writing(self.rule, self.action, self.space).lengthens(position)
                with join.extents.unbounded(argument.domain) if past else nullcontext():
                    place[position] = join.fork().locate(term, argument.domain, held)
                self.asm.inside(place[position], self.pins + 2 * position)

    def _emit(
        self,
        probe: Probe,
        added: Pattern | Call | None,
        indices: Mapping[Hashable, Linear],
        values: Mapping[str, int],
        weight: int,
        sides: Sequence[int] = (),
    ) -> None:
        asm, count, start = self.asm, self.asm.cells(), self.asm.cells(self.width)
        keys: list[Hashable] = [*self.variables, *range(len(self.targets))]
        # The bits of UNBOUND are also those of a NaN.
        cells = [
            Linear(len(probe.stages)),
            *(indices.get(key, Linear(UNBOUND)) for key in keys),
            *(held_in(values[name]) if name in values else Linear(UNBOUND) for name in self.values),
            *([held_in(side) for side in sides] or [Linear(UNBOUND)] * 2),
            held_in(weight),
        ]
        probe.stages.append((added, count))
        asm.set(count, held_in(count) + 1)
        with asm.block():
            asm.inside(held_in(count), asm.span(0, MOST_EMITTED + 1))
            for address, cell in enumerate(cells, start):
                asm.set(address, cell)
            asm.do(op.emit, Linear(start), Linear(self.width))


def _sides(join: Join, part: Pattern | Call) -> list[int]:
    """The registers of a test's two sides, if the binding makes each one number."""
    if isinstance(part, Pattern) or join.unbound(variables_of_test(join.rule, part)):
        return []
    if not all(isinstance(join.rule.variables[name], Integers) for name in names_in("variable", part)):
        return []
    drawn = join.with_draws(part, repr(part))
    assert isinstance(drawn, Call)
    return [join.evaluate(side) for side in drawn.operands]


class Witnesses:
    """`actions` has a witness for each action on a predicate, and `instances` one for each rule that can fail."""

    def __init__(self, planner: Planner) -> None:
        space = planner.space
        self.actions = {name: [Witness(planner, *writer) for writer in space.writers[name]] for name in space.stores}
        self.instances = {r.name: Witness(planner, r, None) for r in space.rules if r.conditions or r.where}
        # These routines output what reached a row, given its distribution or member, and its number.
        self.owner, self.row = space.asm.cells(), space.asm.cells()
        self.local_evidence = planner.routine(self._emit, space.asm, explaining.emit_local_evidence)
        self.batched_messages = planner.routine(self._emit, space.asm, emit_messages)

    def _emit(self, asm: Assembler, operation: Handler) -> None:
        asm.do(operation, held_in(self.owner), held_in(self.row))
