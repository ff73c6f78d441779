"""Stopping a cycle whose result rests on values too faint for floats, as an outlier's does.

Each cell that is written from the tails of a density has a share that is in doubt: see `sigma.vm.continuous.doubts`.
What may have underflowed altogether is a doubt of the whole row. Neither does harm while it is a small part of the row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from sigma.compiler.continuous import cutting, quadrature, reals
from sigma.compiler.continuous.motion import has_floor, is_only_reweighed, stays_in_place
from sigma.compiler.continuous.point_masses import SUM_DOUBT, UNFADED, doubt_of
from sigma.compiler.inference.instances import Instance, Instances
from sigma.compiler.rules import gamma
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, RowBuffer, RowStore
from sigma.graph.rules import Rule, pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Call, Expression, Number, Pattern, names_in
from sigma.vm import instructions as op
from sigma.vm.continuous import doubts, grids, tails
from sigma.vm.header import APPROXIMATE, ONE, TOO_FAINT, ZERO
from sigma.vm.storage.memory import MAX, SUM

# Underflow may have taken the digits of a product below the first. A factor's check is rougher, and takes the second.
FAINTEST_PRODUCT, FAINTEST_FACTOR = 1e-285, 1e-240
# The share of a row that may be doubtful.
MOST_DOUBT = 3e-4
# The same above a floor, where the doubt may lie a hundred deviations out, and so weighs far more in a mean.
MOST_FAR_DOUBT = 1e-8
# Over several reals, a level cannot tell in which direction its doubt lies, so no likelihood lowers it. It falls by
# this factor in each row instead.
MIXED_AWAY = 8.0

# Takes a join, a cell of a factor, and two registers whose product is added to it.
Note = Callable[[Join, Sequence[Linear], int, int], None]


def _without_decay(expression: Expression) -> Expression:
    """The expression with 1 for each factor that only underflow can make 0."""
    if not isinstance(expression, Call):
        return expression
    if expression.operator in ("exp", "sigmoid"):
        return Number(1.0)
    if expression.operator in ("+", "*", "/", "^"):
        return Call(expression.operator, tuple(map(_without_decay, expression.operands)))
    return expression


def _tails_read(space: Space, rule: Rule, written: str) -> list[str]:
    """The curved densities that a rule reads. One that is only reweighed looks after its own tails."""
    stored, degrees = space.model.predicates[written].twin_of or written, space.degrees
    names = [c.predicate for c in rule.conditions if c.predicate in degrees.stored and degrees.is_curved(c.predicate)]
    return [name for name in names if not (name == stored and is_only_reweighed(space, stored))]


def _doubts(join: Join, store: RowStore) -> int | None:
    """A register with the share of a join's weight that is in doubt."""
    keys = {*map(doubt_of, _tails_read(join.space, join.rule, store.name)), SUM_DOUBT}.intersection(join.values)
    return reduce(partial(join.asm.calculate, "+"), map(join.values.get, sorted(keys))) if keys else None  # type: ignore[arg-type]


def note_decay(join: Join, store: RowStore, place: Mapping[int, Linear], expression: Expression | None) -> None:
    """Note if the function or the expression that a binding is about to be multiplied by may underflow."""
    asm, function, variables = join.asm, join.space.function_of(join.rule), join.rule.function_variables
    entries = gamma.formula_entries(function, variables) if function else []
    for value, regions in entries + ([(expression, ())] if expression else []):
        if (level := _without_decay(value)) != value:
            with asm.block():
                gamma.require_entry(inner := join.fork(ONE), regions, variables)
                asm.require(inner.evaluate(level), ">", ZERO)
                asm.merge(store.rows.index(dict(place)) + store.doubts, asm.constant(FAINTEST_PRODUCT), mode=MAX)
                if len(store.reals) == 1:
                    _keep_point(join, store, store.rows.index(dict(place)), store.columns.index(dict(place)))


def _keep_point(join: Join, store: RowStore, row: Linear, column: Linear) -> None:
    """An exact point has no neighbours to show that it has faded. So it gets a trace of mass, all of it in doubt."""
    asm, floor = join.asm, join.asm.constant(tails.POINT_FLOOR)
    assert store.actions
    asm.require(asm.fetch(store.weights(row) + column), "=", asm.constant(grids.ATOM_WEIGHT))
    asm.require(join.weight, ">", ZERO)
    store.actions.write(row, column, floor, MAX)
    if store.shares:
        asm.merge(row * store.columns.size + column + store.errors, floor, mode=MAX)


def note_fading(join: Join, store: RowStore, action: Pattern) -> None:
    """Note if the conditions on a real meet only where their tails have faded. The join has matched all the rest."""
    asm, rule, read = join.asm, join.rule, _tails_read(join.space, join.rule, store.name)
    uses = pattern_variables(*rule.conditions) + names_in("variable", *rule.where) + list(rule.function_variables)
    faint = pattern_variables(*(c for c in rule.conditions if c.predicate in read and not (c.negated or c.named)))
    for name in (name for name in dict.fromkeys(faint) if rule.is_real(name) and uses.count(name) > 1):
        with asm.block():
            asm.do(grids.finish, grid := cutting.own_grid(join, name, None), 0)
            asm.weigh(_matches(join, name, grid, FAINTEST_PRODUCT / MOST_DOUBT), passing=False)
            (unfaded := join.fork()).values[UNFADED] = ONE
            asm.weigh(_matches(unfaded, name, grid, 0))
            row = reals.row_of(unfaded, store, action)
            asm.merge(row + store.doubts, asm.constant(FAINTEST_PRODUCT), mode=MAX)


def _matches(join: Join, name: str, grid: Linear, least: float) -> int:
    """A register that is 1 if the weight of a real passes some least one anywhere on a grid."""
    asm, found = join.asm, join.asm.zeroed()
    with asm.block():
        with asm.block(searches=True):
            asm.require(quadrature.each_term(join, name, grid, None).weight, ">", asm.constant(least))
        asm.merge(found, ONE)
    return found


def note_tails(join: Join, store: RowStore, place: Mapping[int, Linear], amount: int) -> None:
    if store.shares and (share := _doubts(join, store)):
        cell = store.rows.index(dict(place)) * store.columns.size + store.columns.index(dict(place))
        join.asm.merge(cell + store.errors, join.asm.calculate("abs", amount), share, SUM)


@contextmanager
def noting_factor(instance: Instance) -> Iterator[Note]:
    """A block in which a factor's terms are noted. A row's share in doubt is that of the factor's sum."""
    asm, stores = instance.asm, instance.instances.stores
    sums = {k: (asm.cells(s.columns.size), asm.cells(s.columns.size)) for k, s in enumerate(stores) if s.shares}
    noted = set()

    def note(join: Join, cell: Sequence[Linear], value: int, weight: int) -> None:
        for condact, (errors, totals) in sums.items():
            if share := _doubts(join, stores[condact]):
                noted.add(condact)
                asm.merge(
                    instance.column(condact, cell) + totals, amount := asm.calculate("*", value, weight), mode=SUM
                )
                asm.merge(instance.column(condact, cell) + errors, amount, share, SUM)

    with asm.block():
        yield note
    for condact in sorted(noted):
        store, (errors, totals) = stores[condact], map(Linear, sums[condact])
        shares = instance.rows[condact] * store.columns.size + store.shares
        asm.do(doubts.divide, shares, errors, totals, Linear(store.columns.size))
        asm.do(op.fill, totals, store.columns.size, ZERO)


def begin(store: RowStore) -> None:
    for start, size in ((store.doubts, store.rows.size), (store.errors, store.size), (store.shares, store.size)):
        if start:
            store.asm.do(op.fill, Linear(start), size, ZERO)


def check_actions(space: Space, store: RowStore) -> None:
    """Fail if too much of a row's actions is in doubt."""
    if store.doubts and store.actions:
        store.asm.attribute(store.predicate)
        if store.shares:
            store.asm.do(doubts.divide, *map(Linear, (store.shares, store.errors, store.actions.data, store.size)))
        with store.asm.block():
            _check(space, store, store.actions, row := store.each_row(), row + store.doubts)


def check_beliefs(space: Space, store: OpenRows) -> None:
    """Percepts and messages may favour what is in doubt."""
    if store.shares and store.reals:
        store.asm.attribute(store.predicate)
        with store.asm.block():
            store.asm.is_zero(held_in(APPROXIMATE), passing=False)
            store.ensure(row := store.each_row())
            _check(space, store, store.content, row, Linear(ZERO))


def _check(space: Space, store: RowStore, values: RowBuffer, row: Linear, start: Linear) -> None:
    """The doubt in a row is added to what is at `start`. A row that passes is given its levels of doubt."""
    asm, doubt, mass, shares = store.asm, store.asm.cells(), store.asm.zeroed(), row * store.columns.size + store.shares
    asm.merge(doubt, asm.fetch(start) if store.shares else asm.weigh(start))
    with asm.block():
        column = store.columns.index(store.each_column(row))
        value = asm.calculate("abs", asm.weigh(values.row(row) + column))
        value = asm.weigh(store.weights(row) + column, value) if store.reals else value
        asm.merge(mass, value, mode=SUM)
        if store.shares:
            asm.merge(doubt, value, asm.weigh(shares + column), SUM)
    with asm.block():
        most = MOST_FAR_DOUBT if has_floor(space, store) else MOST_DOUBT
        asm.require(doubt, ">", asm.calculate("*", mass, asm.constant(most)))
        asm.do(op.fail, TOO_FAINT, 0)
    if store.shares and store.reals and not stays_in_place(space, store.name):  # or else its tails are not cut off
        grid, blocks = store.live(store.reals[-1], row), store.blocks(store.reals[-1])
        scale = asm.weigh(mass, asm.constant(MIXED_AWAY if len(store.reals) > 1 else 1.0))
        asm.do(doubts.set_levels, grid, values.row(row), shares, store.weights(row), scale, *blocks)


def check_factors(instances: Instances) -> None:
    """Once its network is solved, fail if a curved factor is too faint wherever the beliefs in its real rows lie."""
    asm, rule, function = instances.asm, instances.rule, instances.function
    checked = {k: store for k, store in enumerate(instances.stores) if store.uses.refined and store.uses.curved}
    if not (checked and function and gamma.formula_entries(function, rule.function_variables)):
        return
    asm.attribute(rule)
    with asm.block():
        instance = instances.each()
        asm.weigh(instance.gate)
        found = asm.zeroed()
        with asm.block():
            with asm.block(searches=True):
                cell = instance.each_cell(instances.barren)
                value = asm.weigh(instance.factor + instance.offset(cell))
                for condact, store in checked.items():
                    row, column = instance.rows[condact], instance.column(condact, cell)
                    value = asm.weigh(store.weights(row) + column, asm.weigh(store.content.row(row) + column, value))
                asm.require(value, ">", asm.constant(FAINTEST_FACTOR))
            asm.merge(found, ONE)
        asm.weigh(found, passing=False)
        asm.do(op.fail, TOO_FAINT, 0)


def make_room(space: Space) -> None:
    """Give the rows that may rest on faint values the cells in which that is noted."""
    for store in (store for store in space.stores.values() if isinstance(store, RowStore)):
        name, asm = store.name, space.asm
        if store.predicate.kind != "distribution" or store.is_scored or store.predicate.hidden:
            continue
        writers = [rule for rule, _ in space.writers[name] if rule.has_real_variables]
        senders = writers + [rule for rule in space.linkers[name] if store.reals]
        store.doubts = asm.cells(store.rows.size) if store.actions and (store.reals or writers) else 0
        if space.degrees.is_summed(name) or any(_tails_read(space, rule, name) for rule in senders):
            store.errors, store.shares = (asm.cells(store.size, name) for _ in range(2))
