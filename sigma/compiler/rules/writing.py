"""Where the actions on each kind of predicate land."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from sigma.compiler.inference.instances import Instances
from sigma.compiler.passes.sweeps import Sweep, is_plain, open_lane, sweepable
from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.actions import Writing, product, two_factors
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.reading import signal_cell
from sigma.compiler.storage.relations import Relation, summarised
from sigma.compiler.storage.stores import ClosedRows, FactStore, OpenRows, RowStore, SignalStore
from sigma.graph.operators import applies_operator
from sigma.graph.rules import pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Pattern
from sigma.piecewise import Region
from sigma.vm.header import ONE
from sigma.vm.storage.memory import DENY, MAX, REPLACE, SUM


def write(writing: Writing) -> None:
    """Any action but a positive one on an open fact, which its stratum writes."""
    store = writing.store
    if isinstance(store, SignalStore) and (writing.recording or writing.replaying):
        writing.write(partial(_to_signal, writing, store))
    elif isinstance(store, SignalStore):
        _write_signal(writing, store)
    elif isinstance(store, FactStore):
        write_tuples(writing, store.negations if writing.action.negated else store.written)
    else:
        assert isinstance(store, RowStore)
        writing.write(partial(_to_row, writing, store))


def write_tuples(writing: Writing, relation: Relation) -> None:
    store, mode = writing.store, writing.mode
    assert isinstance(store, FactStore)

    def sink(place: dict[int, Linear], amount: int) -> None:
        indices = (
            _stored_within(writing, store, place) if mode == DENY and store.predicate.closed else writing.spread(place)
        )
        relation.put(indices, amount, mode)
        if store.applied and applies_operator(writing.rule):
            store.applied.put(indices, ONE)

    writing.write(sink)


def _stored_within(writing: Writing, store: FactStore, place: dict[int, Linear]) -> Sequence[Linear]:
    """Only what is stored can be removed, so a region of a large type need not be walked."""
    if not writing.regions:
        return writing.spread(place)
    indices, _ = store.content.scan(place)
    for position in writing.regions:
        region = writing.action.terms[position]
        assert isinstance(region, Region)
        store.extents.require(indices[position], store.domains[position], region)
    return indices


def _write_cell(writing: Writing, store: RowStore, indices: Sequence[Linear], amount: int) -> None:
    negated = writing.action.negated
    sheet = store.negations if negated else store.actions
    if isinstance(store, OpenRows) and writing.rule.teaches_only(writing.action):
        sheet = store.backup_negations if negated else store.backups
    assert sheet
    candidates = store.candidates if isinstance(store, ClosedRows) and not negated else None
    sheet.write(store.rows.index(indices), store.columns.index(indices), amount, writing.mode, candidates)


def _to_row(writing: Writing, store: RowStore, place: dict[int, Linear], amount: int) -> None:
    indices = writing.spread(place)
    _write_cell(writing, store, indices, amount)
    stored = writing.space.stores[store.predicate.twin_of or store.name]
    if store.predicate.preview:
        assert isinstance(stored, ClosedRows)
        _write_cell(writing, stored, indices, amount)
    if isinstance(stored, ClosedRows) and stored.applied and applies_operator(writing.rule):
        stored.applied.write(store.rows.index(indices), Linear(), ONE, REPLACE)


class SignalSweep:
    """Takes from an action on a signal the variables, and the one signal read, that a contraction can handle.

    Where there are none, or that is not `allowed`, it opens a lane if it can.
    """

    def __init__(self, writing: Writing, allowed: bool = True) -> None:
        self.writing = writing
        self.read: Pattern | None = None
        self.sweep: Sweep | None = None
        self._allowed = allowed

    def __call__(self, join: Join) -> None:
        action, rule = self.writing.action, self.writing.rule
        if (
            not (self.writing.to_signal and is_plain(join, action))
            or self.writing.noisy
            or rule.condacts
            or rule.maximises
        ):
            return
        if self._allowed:
            self._contract(join)
        if not self.sweep:
            open_lane(join, action)

    def _contract(self, join: Join) -> None:
        action, rule = self.writing.action, self.writing.rule
        swept = sweepable(join, [action], None, action.expression)
        for condition in rule.conditions:
            if (
                rule.kind(condition) == "signal"
                and not (condition.named or condition.negated)
                and is_plain(join, condition)
            ):
                with_it = sweepable(join, [action], condition, action.expression)
                if len(with_it) > len(swept):
                    self.read, swept = condition, with_it
        if self.read:
            del join.conditions[[c is self.read for c in join.conditions].index(True)]
        self.sweep = Sweep(join, swept) if swept else None

    def read_cell(self, join: Join) -> Linear:
        assert self.read
        join.enumerate(pattern_variables(self.read))
        return signal_cell(join, self.read)[0]

    def operands(self, join: Join) -> tuple[Linear, Linear]:
        """The addresses of the function's entry and of the signal read."""
        rule, space = join.rule, join.space
        entry = read = Linear(ONE)
        if self.read:
            store = space.stores[self.read.predicate]
            assert isinstance(store, SignalStore)
            read = self.read_cell(join) + store.content
        if function := space.function_of(rule):
            entry = gamma.entry_offset(join, function) + function.cells
        return entry, read


def _marks(writing: Writing, store: SignalStore) -> list[int]:
    """Where a closed signal notes the cells that have matched."""
    return [mark for mark in (store.matched, store.applied * applies_operator(writing.rule)) if mark]


def _to_signal(writing: Writing, store: SignalStore, place: dict[int, Linear], amount: int) -> None:
    cell = store.layout.index(place)
    writing.asm.merge(cell + store.sums, amount, writing.sign, SUM)
    for mark in _marks(writing, store):
        writing.asm.merge(cell + mark, ONE)


def _write_signal(writing: Writing, store: SignalStore) -> None:
    asm, rule = writing.asm, writing.rule
    asm.attribute(rule, writing.action)
    sign = writing.sign
    marks = _marks(writing, store)
    with asm.block():
        if rule.maximises and writing.sums:
            indices, amount = _best_of_each_instance(writing)
            cell, sweeping, last = store.layout.index(indices), None, sign
        else:
            sweeping = SignalSweep(writing)
            join, place = writing.bind(sweeping)
            cell = store.layout.index(place)
            operands = sweeping.operands(join) if sweeping.sweep else ()
            factors = [join.weight, *_signed_factors(writing, join, place, not sweeping.sweep), sign]
            amount, last = two_factors(asm, *factors)
            writing.lasting = None if asm.is_looping else join
        if sweeping and sweeping.sweep:
            sweeping.sweep.add(cell + store.sums, *operands, asm.calculate("*", amount, last))  # type: ignore[call-arg]
            for mark in marks:
                sweeping.sweep.add(cell + mark, Linear(ONE), Linear(ONE), ONE, only_written=True)
        else:
            asm.merge(cell + store.sums, amount, last, SUM)
            for mark in () if writing.instances else marks:
                asm.merge(cell + mark, ONE)
    if marks and writing.instances:
        _mark_matches(writing, writing.instances, store, marks)


def _mark_matches(writing: Writing, instances: Instances, store: SignalStore, marks: Sequence[int]) -> None:
    """Writing skips the values that the incoming message rules out, but they have matched, and so write 0."""
    with writing.asm.block():
        join = instances.each().join
        matching.match(join)
        matching.bind_discrete(join, pattern_variables(writing.action))
        matching.bind_reals(join, pattern_variables(writing.action))
        cell = store.layout.index([writing.locate(join, position) for position in range(len(store.domains))])
        for mark in marks:
            writing.asm.merge(cell + mark, ONE)


def _signed_factors(writing: Writing, join: Join, place: Mapping[int, Linear], with_function: bool) -> list[int]:
    """A function or a filter that is 0 leaves an instance matched, which a closed signal can tell."""
    function = [gamma.function_value(join)] if with_function else []
    return [*gamma.filter_values(join, writing.action), *function, *writing.factors(join, place)]


def _best_of_each_instance(writing: Writing) -> tuple[dict[int, Linear], int]:
    def amounts() -> tuple[Mapping[int | str, Linear], int]:
        join, place = writing.bind()
        amount = product(writing.asm, join.weight, *_signed_factors(writing, join, place, True))
        return {**place, **join.indices}, amount  # type: ignore[dict-item]

    kept: dict[int | str, int] = dict(enumerate(writing.store.capacities))
    kept.update({name: writing.space.extents.capacity(writing.rule.variables[name]) for name in writing.rivals})
    indices, amount = summarised(writing.asm, writing.rule.name, amounts, kept, MAX, zeros=True)()
    return {position: index for position, index in indices.items() if isinstance(position, int)}, amount
