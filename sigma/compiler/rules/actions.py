"""What one action writes: an amount for each place, summed within an instance and maximised over instances."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, partial, reduce
from itertools import combinations
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sigma.compiler import continuous
from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.continuous import point_masses, reals
from sigma.compiler.rules import gamma, matching, moves
from sigma.compiler.rules.join import Join, Point
from sigma.compiler.storage.relations import Relation, Stream, summarised
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import RowStore
from sigma.errors import LimitError
from sigma.graph.actions import Action
from sigma.graph.rules import canonical
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Expression, Term, names_in, term_variables
from sigma.piecewise import Domain, Reals, Region, is_open_ended
from sigma.piecewise.domains import runs_to_end
from sigma.vm import instructions as op, memo
from sigma.vm.continuous import grids
from sigma.vm.header import NEGATIVE_FACTOR, ONE, PAST_THE_END, ZERO
from sigma.vm.operators import SUM_ROUNDING
from sigma.vm.storage.memory import DENY, MAX, SUM

if TYPE_CHECKING:
    from sigma.compiler.inference.instances import Instance, Instances

# Takes a place, as an index for each argument, and the register that holds the amount for it.
Sink = Callable[[dict[int, Linear], int], None]


def product(asm: Assembler, *factors: int) -> int:
    return reduce(partial(asm.calculate, "*"), factors, ONE)


def two_factors(asm: Assembler, *factors: int) -> tuple[int, int]:
    """Two registers whose product is that of the factors, for an instruction that multiplies for nothing."""
    *rest, last = [factor for factor in factors if factor != ONE] or [ONE]
    return product(asm, *rest), last


class Writing(Action):
    """One action. `start` is a join that has already bound some variables, if only part is to be written."""

    space: Space
    instances: Instances | None = None
    start: Join | None = None
    keeps_all: bool = False  # whether every variable must stay bound
    noted: bool = False  # whether the match has been noted already
    monotone: bool = False  # whether a negative term is an error, as it is in a sum on a loop
    recording: tuple[int, Relation] | None = None  # a memo's record, and where it keeps the amounts
    replaying: Relation | None = None
    beyond: tuple[int, ...] = ()  # the real arguments for which only what is held at a bound is written

    def __post_init__(self) -> None:
        super().__post_init__()
        self.asm, self.store = self.space.asm, self.space.stores[self.action.predicate]
        self.mode = DENY if self.action.negated else MAX if self.is_degree else SUM  # unless it is `to_signal`

    @cached_property
    def shareable(self) -> int:
        return self.space.graph.shareable(self)

    @cached_property
    def regions(self) -> list[int]:
        """The arguments whose regions all get the same amount, and so are looped over last."""
        wide = (
            position
            for position, term in enumerate(self.action.terms)
            if isinstance(term, Region) and self.space.extents.only(self.store.domains[position], term) is None
        )
        return [] if self.noisy or self.real_positions or self.to_signal else list(wide)

    @cached_property
    def stale(self) -> int:
        """A register with the bits of the operators that go stale if this changes memory, or 0 if there are none."""
        bits = self.space.staleness.caused_by(self.rule, self.predicate.twin_of or self.predicate.name)
        return self.asm.constant(float(bits)) if bits else 0

    @cached_property
    def moved(self) -> list[int]:
        return moves.moved_positions(self.space, self.rule, self.action)

    @property
    def sign(self) -> int:
        """A register that holds -1 for a negated action, and otherwise 1."""
        return self.asm.constant(-1.0) if self.action.negated else ONE

    def bind(self) -> tuple[Join, dict[int, Linear]]:
        """Loop over the bindings that match, and the places that each writes to."""
        instance = self.instances.each() if self.instances else None
        join = instance.join.fork() if instance else self.start.fork() if self.start else Join(self.space, self.rule)
        self.match(join)
        if doubted := self._doubted:
            continuous.underflow.note_fading(join, doubted, self.action)
        if self.real_positions:
            return join, self._real_place(join, instance)
        self._finish_match(join, instance)
        for name in self.rule.reaching:  # so that it fits in the key of a summary
            self.space.extents.lengthen(self.rule.variables[name], join.indices[name])
        return join, {
            position: self.locate(join, position)
            for position in range(len(self.action.terms))
            if position not in self.regions
        }

    def match(self, join: Join) -> None:
        """Join all that has no reals in it."""
        for name, domain in self.rule.variables.items():
            if is_open_ended(domain) and name not in self.variables:  # it is another action's, but must have a value
                self.asm.inside(Linear(), self.space.extents.live(domain))
        droppable, by_sum = self.droppable
        matching.match_discrete(join, () if self.keeps_all else droppable, SUM if by_sum else MAX)
        if not self.rule.condacts and not join.conditions and not join.tests:
            self._note_match()

    def _note_match(self) -> None:
        rule, matched = self.rule, self.space.matched[self.rule.name]
        terms = [term for condition in rule.conditions for term in condition.terms]
        only_signals = all(rule.kind(condition) == "signal" for condition in rule.conditions)
        if only_signals and not rule.where and not any(isinstance(term, Affine) for term in terms):  # always matches
            self.asm.preset(matched, 1)
        elif not (self.keeps_all or self.noted):
            self.asm.set(matched, 1)

    def _finish_match(self, join: Join, instance: Instance | None, targets: tuple[reals.Target, ...] = ()) -> None:
        if instance:
            if targets:
                matching.bind_discrete(join, self.variables)
                matching.bind_reals(
                    join, [n for term, _ in targets for n in term_variables(term)], targets, self.action
                )
            instance.multiply_incoming(join, self.action)
        matching.bind_discrete(join, self.variables)
        matching.bind_reals(join, self.variables, targets, self.action)
        if self.rule.maximises or self.is_degree:
            point_masses.weigh_as_masses(join)
        if self.to_signal:
            reals.refuse_intervals(join)
        if not instance and (self.rule.has_real_variables or any(map(self.rule.has_reals, self.rule.conditions))):
            self._note_match()

    def locate(self, join: Join, position: int) -> Linear:
        argument, term = self.store.predicate.arguments[position], self.action.terms[position]
        # A move is held too, so that it goes on to where its amount is known, and fails only if that is not 0.
        hold = (argument.unique and not self.action.negated) or position in self.moved
        if self._denies_past_the_end(position):
            extents, domain = self.space.extents, argument.domain
            with extents.using({domain.name: self.asm.span(0, extents.capacity(domain))}):
                return join.locate(term, domain, hold)
        if not self.lengthens(position):
            return join.locate(term, argument.domain, hold)
        return self._reach(join, term, argument.domain, hold)

    def _denies_past_the_end(self, position: int) -> bool:
        """Whether a negation may strike out a candidate that another action stores past an open-ended type's end."""
        term, domain, predicate = self.action.terms[position], self.store.domains[position], self.store.predicate
        if not (
            self.action.negated and predicate.closed and predicate.kind == "distribution" and is_open_ended(domain)
        ):
            return False
        return (
            not runs_to_end(domain, term) if isinstance(term, Region) else isinstance(term, Affine) and not term.clamp
        )

    def _reach(self, join: Join, term: Term, domain: Domain, hold: bool) -> Linear:
        """Locate a term that may lie past the end. A twin has only this cycle's values, so it cannot take one."""
        asm, extents = self.asm, self.space.extents
        with extents.unbounded(domain):
            index = join.locate(term, domain, hold)
        if not self.store.predicate.twin_of:
            extents.lengthen(domain, index)
            return index
        with asm.block():
            asm.inside(index, extents.live(domain), passing=False)
            asm.do(op.fail, PAST_THE_END, 0)
        return index

    def lengthen_ahead(self) -> None:
        """Lengthen types as far as the action may write, taking each real variable at its extreme."""
        for position in filter(self.lengthens, self.store.ends):
            term, rule = self.action.terms[position], self.rule
            if isinstance(term, Affine):
                scales = {name: scale for name, scale in term.coefficients if rule.is_real(name)}
                ranges = ((scale, reals.real_domain(Join(self.space, rule), name)) for name, scale in scales.items())
                offset = term.offset + sum(max(scale * real.low, scale * real.high) for scale, real in ranges)
                term = Affine(tuple(pair for pair in term.coefficients if pair[0] not in scales), offset)
            with self.asm.block():
                matching.join_discrete(join := Join(self.space, rule))
                join.enumerate(term_variables(term))
                self._reach(join, term, self.store.domains[position], hold=True)

    def lengthens(self, position: int) -> bool:
        """Whether the action may store past the end of an open-ended type. `clamp`, `*` and `3..*` stop at the end."""
        term, domain, predicate = self.action.terms[position], self.store.domains[position], self.store.predicate
        stores = predicate.closed or (predicate.twin_of and not self.rule.teaches_only(self.action))
        if not (is_open_ended(domain) and stores) or (self.action.negated and not self.to_signal):
            return False
        if isinstance(term, Region):
            return not runs_to_end(domain, term)
        return isinstance(term, Affine) and not term.clamp

    def _real_place(self, join: Join, instance: Instance | None) -> dict[int, Linear]:
        """A degree is found at each node of the row's grid. Mass is carried there from the nodes of its own."""
        store = self.store
        assert isinstance(store, RowStore)
        matching.bind_discrete(join, self.variables)
        matching.bind_reals(
            join, [n for p in store.rows.positions for n in term_variables(self.action.terms[p])], (), self.action
        )
        place = {position: self.locate(join, position) for position in store.rows.positions}
        row, targets = store.rows.index(place), dict[int, reals.Target]()
        if not self.beyond and (mixing := continuous.planes.mixing_of(join, self.action)):
            place |= continuous.planes.Plane(join, mixing, self.action).write(store, row)
        for position in (position for position in self.real_positions if position not in place):
            term, grid = self.action.terms[position], store.grid(store.work_grids, position, row)
            lacking = join.unbound(join.rule.reals_in(term))
            if self.rule.maximises and len(self.rule.unique.intersection(lacking)) > 1:
                raise LimitError(
                    f"{self.rule.name} writes a sum of reals to {store.name}, which Summary: max cannot do"
                )
            driven = [name for name in lacking if self.is_degree or name not in self.rule.unique]
            if position in self.beyond:
                place[position] = self._bound_passed(join, position, grid)
            elif driven and not isinstance(term, Region):
                lacking.append(lacking.pop(lacking.index(driven[-1])))
                place[position] = continuous.sums.drive(
                    join, term, lacking, grid, self.action, massing=not self.is_degree
                )
            elif not self.keeps_all and continuous.convolving.can_convolve(join, term, self.action):
                place[position] = continuous.convolving.convolve(join, term, grid, self.action)
            elif not isinstance(term, Region):
                targets[position] = term, grid
        for position, target in targets.items():
            if len(join.unbound(self.rule.reals_in(target[0]))) > 1:
                point = continuous.sums.each_value(join, target, targets.values(), self.action)
                place[position] = reals.deposit(join, target[1], point, grids.HOLD)
        self._finish_match(join, instance, tuple(targets.values()))
        for position in store.columns.positions:
            if position not in place:
                real = position in self.real_positions
                place[position] = (
                    self._real_node(join, position, store.live(position, row)) if real else self.locate(join, position)
                )
        return place

    def _bound_passed(self, join: Join, position: int, grid: Linear) -> Linear:
        """Loop over the bindings that take a term out of its type, and give the atom that holds each."""
        term, domain = self.action.terms[position], self.store.domains[position]
        assert isinstance(term, Affine) and isinstance(domain, Reals)
        names = join.unbound(self.rule.reals_in(term))
        matching.bind_reals(join, names[:-1], (), self.action)
        matching.bind_reals(join, names[-1:], [(term, grid)], self.action)
        held = reals.point_of(join, replace(term, clamp=True), domain).x
        self.asm.require(held, "!=", join.value_of(term))
        return reals.deposit(join, grid, Point(held), grids.READ if self.is_degree else grids.DEPOSIT)

    def _real_node(self, join: Join, position: int, grid: Linear) -> Linear:
        term, domain = self.action.terms[position], self.store.domains[position]
        assert isinstance(domain, Reals)
        if isinstance(term, Region) and (len(term.labels) != 1 or term.spans):
            point = reals.each_node(join, grid)
            reals.require_within(join, point, domain, term)
            return point.node
        if isinstance(term, Region):
            point = Point(self.asm.constant(float(term.labels[0])))
        else:
            point = reals.point_of(join, term, domain, clamping=self.is_degree)
        return reals.deposit(join, grid, point, grids.READ if self.is_degree else grids.HOLD)

    def expression(self, join: Join, place: Mapping[int, Linear]) -> Expression | None:
        summed_out = join.dropped.intersection(names_in("variable", self.action.expression))  # and it with them
        if self.action.expression is None or summed_out:
            return None
        arguments = self.store.predicate.arguments
        ordered = [place[position] for position in sorted(place, key=lambda position: arguments[position].name)]
        return join.with_draws(self.action.expression, self._site, ordered)

    @cached_property
    def _site(self) -> str:
        """Two actions that are written alike still draw apart."""
        alike = [other for other in self.rule.actions if other == self.action]
        return f"{canonical(self.action, self.space.model)} {[other is self.action for other in alike].index(True)}"

    def factors(self, join: Join, place: Mapping[int, Linear]) -> list[int]:
        """What multiplies the weight, and may be 0 or negative: the signals, then the expression."""
        expression = self.expression(join, place)
        return [value for _, value in join.signals] + ([join.evaluate(expression)] if expression else [])

    @property
    def _doubted(self) -> RowStore | None:
        """The store, if its belief could be swayed by what this action loses to underflow."""
        believed = not (self.keeps_all or self.action.negated or self.rule.teaches_only(self.action))
        return self.store if believed and isinstance(self.store, RowStore) and self.store.doubts else None

    def amounts(self) -> tuple[Mapping[Hashable, Linear], int]:
        """Loop over the bindings: the indices of each one's place and variables, and what it writes."""
        join, place = self.bind()
        shares = join.weight
        gamma.apply_filters(join, self.action)
        if doubted := self._doubted:
            continuous.underflow.note_decay(join, doubted, place, self.expression(join, place))
        join.multiply(gamma.function_value(join))
        pair = two_factors(self.asm, join.weight, *self.factors(join, place))
        amount = product(self.asm, *pair) if self.is_product else self.asm.result(op.finite_product, *pair)
        if doubted:
            continuous.underflow.note_tails(join, doubted, place, amount)
        if self.monotone and not self.is_product:
            with self.asm.block():
                self.asm.require(amount, "<", ZERO)
                self.asm.do(op.fail, NEGATIVE_FACTOR, 0)
        for position in self.moved:
            if position in self.beyond or position not in self.real_positions:
                moves.refuse_loss(join, self.action, position, amount)
        if self.real_positions and not self.keeps_all:
            continuous.projection.mark_negative(join, self.action, place, amount, shares)
        return {**place, **join.indices, **{name: point.node for name, point in join.points.items()}}, amount  # type: ignore[dict-item]

    def write(self, sink: Sink) -> None:
        """Give each place's amount to a sink."""
        clamped = [
            position
            for position in self.real_positions
            if position in self.moved
            or continuous.remeshing.holds_apart(self.rule, self.action, self.action.terms[position])
        ]
        self._write(sink)
        for count in range(len(clamped)):
            for beyond in combinations(clamped, count + 1):
                replace(self, beyond=beyond)._write(sink)

    def _write(self, sink: Sink) -> None:
        asm, name, capacity = self.asm, self.rule.name, self.space.extents.capacity
        asm.attribute(self.rule, self.action)
        places: dict[Hashable, int] = {p: size for p, size in enumerate(self.store.capacities) if p not in self.regions}
        if self.replaying:
            with asm.block():
                found, amount = self.replaying.scan({}, zeros=True)
                sink({position: index for position, index in enumerate(found) if position in places}, amount)
            return
        stream: Stream[Hashable] = self.amounts
        sums, maximises = self.aggregates
        if sums:
            rivals: dict[Hashable, int] = {rival: capacity(self.rule.variables[rival]) for rival in self.rivals}
            stream = summarised(asm, name, stream, {**places, **rivals}, SUM, zeros=not self.is_product)
        if maximises:
            stream = summarised(asm, name, stream, places, MAX, zeros=not self.is_product)
        rounded = any(self.rule.kind(pattern) != "fact" for pattern in self.rule.conditions + self.rule.condacts)
        with asm.block():
            indices, amount = stream()
            if self.is_degree and (self.sums or not self.is_product):
                amount = asm.weigh(asm.calculate("min", asm.calculate("max", amount, ZERO), ONE))
            elif self.is_degree and rounded and not self.action.negated:
                amount = asm.calculate("min", amount, ONE)  # a loop would raise a sum that is just over 1 without end
            if self.action.negated and rounded:
                # Probabilities that sum to 1 but for rounding must still negate wholly.
                amount = asm.calculate("saturating", amount, asm.constant(1 - SUM_ROUNDING))
            place = {position: indices[position] for position in places if isinstance(position, int)}
            if self.recording:
                self._record(*self.recording, place, amount)
            sink(place, amount)

    def _record(self, record: int, relation: Relation, place: dict[int, Linear], amount: int) -> None:
        with self.asm.block():
            self.asm.test(memo.is_recording, record)
            indices = [place.get(position, Linear()) for position in range(len(self.action.terms))]
            relation.put(indices, amount, SUM if self.to_signal else self.mode)

    def spread(self, place: dict[int, Linear]) -> list[Linear]:
        """Loop over the regions that a place leaves out."""
        each = {position: self.locate(Join(self.space, self.rule), position) for position in self.regions}
        return [(place | each)[position] for position in range(len(self.action.terms))]
