"""The alpha network: reading one condition, with its regions summarised on the spot."""

from __future__ import annotations

from collections.abc import Mapping

from sigma.compiler.continuous import point_masses
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.relations import Stream, summarised
from sigma.compiler.storage.stores import FactStore, OpenRows, RowStore, SignalStore
from sigma.graph.joins import can_generate
from sigma.graph.rules import lowest, pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Affine, Pattern, Variable, term_variables
from sigma.piecewise import Reals, Region, is_open_ended
from sigma.vm import instructions as op
from sigma.vm.header import ONE
from sigma.vm.operators import ROUNDING, SUM_ROUNDING
from sigma.vm.storage.memory import MAX, SUM

Found = tuple[Mapping[int, Linear], int]


def join_condition(join: Join, pattern: Pattern) -> None:
    """Join a condition, binding its discrete variables. Its real ones must be bound already."""
    free = _free_positions(join, pattern)
    require_instance(join, pattern, free)
    store = join.space.stores[pattern.predicate]
    is_signal = store.predicate.kind == "signal"
    if pattern.negated or pattern.named or isinstance(store, SignalStore):
        read = read_value(join, pattern)
        value = point_masses.read_as_mass(join, pattern, read)
        if pattern.negated and not (pattern.named or is_signal):
            weight, join.weight = join.weight, join.asm.cells()
            join.asm.test(op.complement, join.weight, value, weight)
            return
        if pattern.negated:
            value = _complement(join, value, is_signal)
        if pattern.named:
            join.values[pattern.named] = value
            if value != read and not pattern.negated:
                _count_point(join, pattern, read, value)
        else:
            join.signals.append((pattern, value))
        return
    if not free and _only_leaves_out(join, pattern):
        join.weight = join.asm.weigh(read_value(join, pattern), join.weight)
        return
    sums, maxes = summarised_positions(join, pattern)
    if sums or (maxes and not join.may_repeat):
        indices, value = _summary(join, pattern, free)()
        join.weight = join.asm.calculate("*", value, join.weight)
    else:
        indices, join.weight = cells(join, pattern, free, join.weight, noting=True)
    for position in free:
        join.unify(pattern.terms[position], store.domains[position], indices[position])
    point_masses.count_masses_once(join, pattern)


def _count_point(join: Join, pattern: Pattern, density: int, mass: int) -> None:
    """A point whose mass is named counts as one value, though it has no width."""
    asm = join.asm
    join.weight = asm.calculate(
        "*", join.weight, asm.calculate("^", asm.calculate("/", density, mass), asm.calculate("!=", density, mass))
    )
    point_masses.count_masses_once(join, pattern)


def _complement(join: Join, value: int, signed: bool) -> int:
    asm = join.asm
    rest = asm.calculate("-", ONE, value)
    return rest if signed else asm.calculate("*", rest, asm.calculate(">", rest, asm.constant(SUM_ROUNDING)))


def _free_positions(join: Join, pattern: Pattern) -> list[int]:
    """The arguments whose stored values will bind variables. Loops are opened for all other variables."""
    store = join.space.stores[pattern.predicate]
    offered: list[int] = []
    if can_generate(join.rule, pattern) and not isinstance(store, SignalStore):
        offered = store.columns.positions if isinstance(store, RowStore) else list(range(len(pattern.terms)))
    for position, term in enumerate(pattern.terms):
        if position not in offered or not join.can_unify(term):
            join.enumerate(term_variables(term))
    return [position for position in offered if join.unbound(term_variables(pattern.terms[position]))]


def require_instance(join: Join, pattern: Pattern, free: list[int]) -> None:
    """There is no instance where an affine takes a universal argument out of its type."""
    for position, (argument, term) in enumerate(join.rule.arguments(pattern)):
        if isinstance(term, Affine) and term.clamp and is_open_ended(argument.domain):
            join.asm.inside(Linear(), join.extents.live(argument.domain))
        if isinstance(term, Affine) and not (argument.unique or term.clamp or position in free):
            domain = argument.domain
            if join.rule.is_whole(term) and not isinstance(domain, Reals):
                if pattern.negated or pattern.named or join.rule.kind(pattern) == "signal":
                    join.locate(term, domain)
                continue
            low, high = (domain.low, domain.high) if isinstance(domain, Reals) else (0, domain.size - 1)
            last = held_in(join.extents.live(domain) + 1) - 1 if is_open_ended(domain) else None
            value = join.value_of(term, shift=-lowest(domain))
            join.asm.require(value, ">=", join.asm.constant(low - ROUNDING))
            top = join.asm.constant(high + ROUNDING) if last is None else join.asm.number(last, shift=ROUNDING)
            join.asm.require(value, "<=", top)


def read_value(join: Join, pattern: Pattern) -> int:
    """A register that holds what a condition reads, 0 included. All its variables must be bound."""
    asm, store = join.asm, join.space.stores[pattern.predicate]
    plain = not any(summarised_positions(join, pattern)) and not any(isinstance(t, Affine) for t in pattern.terms)
    plain &= not any(isinstance(pattern.terms[p], Region) for p in store.ends)  # which reads 0 past the end
    if plain and isinstance(store, FactStore):
        return store.content.value([join.locate(*pair) for pair in zip(pattern.terms, store.domains, strict=True)])
    if isinstance(store, FactStore) and _only_leaves_out(join, pattern):
        given = (p for p in range(len(pattern.terms)) if p not in summarised_positions(join, pattern)[1])
        return store.content.greatest({p: join.locate(pattern.terms[p], store.domains[p]) for p in given})
    if isinstance(store, SignalStore) and (plain or _is_shifted(join, pattern)):
        return asm.fetch(signal_cell(join, pattern)[0] + store.content)
    out = asm.zeroed()
    with asm.block():
        if isinstance(store, SignalStore):
            cell, share = signal_cell(join, pattern)
            asm.merge(out, asm.fetch(cell + store.content), share, SUM)
        elif not summarised_positions(join, pattern)[0]:  # a maximum needs no register of its own
            asm.merge(out, cells(join, pattern, [], ONE)[1], mode=MAX)
        else:
            asm.merge(out, _summary(join, pattern, [])()[1])
    return out


def _is_shifted(join: Join, pattern: Pattern) -> bool:
    """Whether a pattern names just one cell in each instance, though it has affines."""
    ends = join.space.stores[pattern.predicate].ends
    is_whole = all(join.rule.is_whole(term) for term in pattern.terms if isinstance(term, Affine))
    has_end = any(isinstance(pattern.terms[position], Region) for position in ends)
    return is_whole and not has_end and not any(summarised_positions(join, pattern))


def _only_leaves_out(join: Join, pattern: Pattern) -> bool:
    """Whether a fact's pattern leaves some arguments out, and has a variable or a constant for each other."""
    store, (sums, maxes) = join.space.stores[pattern.predicate], summarised_positions(join, pattern)
    if not isinstance(store, FactStore) or sums or not maxes:
        return False
    return all(
        isinstance(term, Variable)
        or (isinstance(term, Region) and (term.everything if p in maxes else p not in store.ends))
        for p, term in enumerate(pattern.terms)
    )


def signal_cell(join: Join, pattern: Pattern) -> tuple[Linear, int]:
    """Loop over the cells of a signal that a pattern covers: each one's offset, and its share."""
    store, inner = join.space.stores[pattern.predicate], join.fork(ONE)
    assert isinstance(store, SignalStore)
    indices = [inner.locate(*pair) for pair in zip(pattern.terms, store.domains, strict=True)]
    if demand := join.space.on_demand.get(store.name):
        demand(indices)
    return store.layout.index(indices), inner.weight


def summarised_positions(join: Join, pattern: Pattern) -> tuple[list[int], list[int]]:
    """The arguments that are summed over, and those that are maximised over."""
    sums: list[int] = []
    maxes: list[int] = []
    for position, (argument, term) in enumerate(join.rule.arguments(pattern)):
        if isinstance(term, Region):
            if join.extents.only(argument.domain, term) is None:
                (sums if argument.unique or join.rule.kind(pattern) == "signal" else maxes).append(position)
        elif isinstance(term, Affine) and not join.rule.is_whole(term) and not isinstance(argument.domain, Reals):
            sums.append(position)
    return sums, maxes


def _summary(join: Join, pattern: Pattern, free: list[int]) -> Stream[int]:
    sums, maxes = summarised_positions(join, pattern)
    capacities = join.space.stores[pattern.predicate].capacities

    def stream() -> Found:
        return cells(join, pattern, free, ONE, totals=True)

    summary: Stream[int] = stream
    if sums and not _reads_whole_rows(join, pattern, sums):
        summary = summarised(join.asm, join.rule.name, summary, {p: capacities[p] for p in free + maxes}, SUM)
    if maxes:
        summary = summarised(join.asm, join.rule.name, summary, {p: capacities[p] for p in free}, MAX)
    return summary


def _reads_whole_rows(join: Join, pattern: Pattern, sums: list[int]) -> bool:
    store = join.space.stores[pattern.predicate]
    if not isinstance(store, RowStore) or store.reals or sorted(store.columns.positions) != sums:
        return False
    return all(isinstance(term, Region) and term.everything for term in (pattern.terms[p] for p in sums))


def cells(
    join: Join, pattern: Pattern, free: list[int], weight: int, totals: bool = False, noting: bool = False
) -> Found:
    """Loop over the cells that a pattern covers and that are not 0: their indices, and their values times a weight.

    With `noting`, a join that stays within the loop is told the `doubt_of` a row over reals.
    """
    store, inner = join.space.stores[pattern.predicate], join.fork(weight)
    whole_rows = totals and _reads_whole_rows(join, pattern, summarised_positions(join, pattern)[0])
    sought = set(free) | {
        position
        for position, term in enumerate(pattern.terms)
        if isinstance(term, Region) and join.extents.only(store.domains[position], term) is None
    }
    if isinstance(store, RowStore):
        sought = sought.difference(store.rows.positions).union(store.reals)
    known = {p: inner.locate(term, store.domains[p]) for p, term in enumerate(pattern.terms) if p not in sought}
    if isinstance(store, FactStore):
        indices, value = _tuples(inner, store, known)
    else:
        assert isinstance(store, RowStore)
        indices, value = _columns(inner, store, pattern, known, whole_rows)
        if noting:
            join.values |= inner.values
    for position in sought:
        term, domain = pattern.terms[position], store.domains[position]
        if isinstance(term, Region) and not isinstance(domain, Reals) and not whole_rows:
            join.extents.require(indices[position], domain, term)
    return indices, value


def _tuples(join: Join, store: FactStore, known: dict[int, Linear]) -> Found:
    if len(known) < len(store.domains):
        indices, value = store.content.scan(known, join.weight)
        return dict(enumerate(indices)), value
    return known, store.content.weigh([known[p] for p in sorted(known)], join.weight)


def _columns(join: Join, store: RowStore, pattern: Pattern, known: dict[int, Linear], whole_row: bool) -> Found:
    asm, row, layout = join.asm, store.rows.index(known), store.columns
    if isinstance(store, OpenRows) and store.predicate.kind == "distribution":
        store.ensure(row)
    start = store.content.row(row)
    if whole_row:
        return known, asm.weigh(asm.result(op.total, start, store.content.support(row)), join.weight)
    if store.reals or any(position in known for position in layout.positions):
        known |= {p: join.extents.each(store.domains[p]) for p in layout.positions if p not in (*known, *store.reals)}
        if store.reals:
            return point_masses.read_row(join, store, pattern, row, known)
        return known, asm.weigh(start + layout.index(known), join.weight)
    indices, value = store.each_value(row, join.weight)
    return known | indices, value


def is_bound(join: Join, pattern: Pattern) -> bool:
    return not join.unbound(pattern_variables(pattern))
