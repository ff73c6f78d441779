"""Expected counts in a batched network: how probable each cell of each factor is, with the percepts or without.

They are added to cells that lie as the factors do, from each batch's COUNTS on. The slope of the log-likelihood in the
logarithm of a cell is its count with the percepts, less its count without. The first alone is the E-step of a fit.
"""

from __future__ import annotations

from sigma.vm.addressing import Cell, Index, Number, Table
from sigma.vm.header import ALWAYS, FAULT, MODE, ONE, STAMP, WEIGHING
from sigma.vm.inference import networks, rows
from sigma.vm.inference.batched import (
    batches,
    buckets,
    chains,
    factors,
    frontier,
    graphs,
    loopy,
    slices,
    solving,
    two_pass,
)
from sigma.vm.inference.batched.batches import Batch, Condact, Network, batches_of
from sigma.vm.inference.batched.factors import NO_CELL
from sigma.vm.inference.batched.forests import Run
from sigma.vm.inference.batched.graphs import Component, Factor
from sigma.vm.inference.batched.slices import Chain
from sigma.vm.inference.batched.two_pass import Line
from sigma.vm.learning.teaching import FLAT
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import START, USED, fill
from sigma.vm.tensor import lines
from sigma.vm.tensor.log_domain import LOG_DOMAIN, PLAIN, inverse, merge, nearest_float, times

# Forests


@inlined
def _add_line(reals: Reals, out: int, stride: int, source: Line, sign: float) -> None:
    i = 0
    while i < source.width:
        reals[out + i * stride] += sign * reals[source.cells + i]
        i += 1


@inlined
def _add_products(reals: Reals, out: int, factor: int, outer: Line, inner: Line, sign: float) -> None:
    """Add the factor times both lines."""
    for i in range(outer.width):
        weight, start, j = sign * reals[outer.cells + i], i * outer.stride, 0
        if inner.stride == 1 and inner.width >= lines.MIDDLING:
            lines.add_product(reals, out + start, factor + start, inner.cells, inner.width, weight)
        else:
            while j < inner.width:
                cell = start + j * inner.stride
                reals[out + cell] += weight * reals[factor + cell] * reals[inner.cells + j]
                j += 1


@inlined
def _is_flat(reals: Reals, line: Line, over: int, stride: int) -> bool:
    """Whether some cells are in proportion to others, which `ONE` with a stride of 0 makes all alike."""
    first, i = reals[line.cells] / reals[over], 1
    while (
        i < line.width and abs(reals[line.cells + i] - first * reals[over + i * stride]) <= FLAT * reals[line.cells + i]
    ):
        i += 1
    return i == line.width


@inlined
def _is_untold(code: Ints, ints: Ints, reals: Reals, condact: int, message: Line, over: int, stride: int) -> bool:
    """Whether a condact has the child, and its message to the factor is flat. A distribution learns nothing by that."""
    if ints[condact + Condact.HAS_CHILD] == 0:
        return False
    whole = message.width == batches.breadth(code, ints, ints[condact + Condact.MEMBER])
    return whole and _is_flat(reals, message, over, stride)


@kernel
def _distribute_and_count(code: Ints, ints: Ints, reals: Reals, network: int, run: int, sign: float) -> None:
    """As `two_pass.distribute` does for a run. An instance's joint belief is its factor, times what its leaf had
    collected, times its parent's belief over the leaf's message."""
    batch, work, width = ints[run + Run.BATCH], ints[network + Network.WORK], ints[network + Network.WIDTH]
    leaves, parents = two_pass.rows_of(code, ints, run, False), two_pass.rows_of(code, ints, run, True)
    matrices, (kept, kept_step) = two_pass.matrices_of(ints, run), two_pass.kept_messages(ints, run, 0)
    counts, is_pairwise, collected = ints[batch + Batch.COUNTS], ints[batch + Batch.ARITY] == 2, work + 3 * width
    has_child, lower, upper = ints[batch + Batch.FUNCTION] != 0, ints[run + Run.LEAF], ints[run + Run.PARENT]
    for index in range(ints[run + Run.COUNT] - 1, -1, -1):
        leaf, parent, factor, scales = two_pass.instance_of(ints, leaves, parents, matrices, index)
        out = factor - ints[batch + Batch.CELLS] + counts
        if leaf.width == 1:
            if is_pairwise:
                reals[leaf.cells] = 1.0
            if counts != 0 and not (has_child and _is_untold(code, ints, reals, upper, parent, factor, parent.stride)):
                _add_line(reals, out, parent.stride, parent, sign)
            continue
        lines.move(reals, collected, leaf.cells, leaf.width)
        two_pass.update(ints, reals, leaf, parent, factor, scales, kept + index * kept_step, work, width, PLAIN)
        below, above = Line(collected, leaf.width, leaf.stride, 0), Line(work + width, parent.width, parent.stride, 0)
        untold = has_child and (
            _is_untold(code, ints, reals, lower, below, ONE, 0) or _is_untold(code, ints, reals, upper, above, ONE, 0)
        )
        if counts != 0 and not untold:
            outer, inner = (above, below) if leaf.stride == 1 else (below, above)
            _add_products(reals, out, factor, outer, inner, sign)


@inlined
def _note_normaliser(ints: Ints, reals: Reals, network: int) -> None:
    reals[network + Network.LOG_NORMALISER], ints[network + Network.NORMALISED] = batches.log_total(reals), ints[STAMP]


@kernel
def _count_on_forest(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool) -> bool:
    """Whether that could be done: the network must be a forest whose messages floats can hold."""
    if ints[network + Network.COLLECTED] == -ints[STAMP] or not solving.is_forest(code, ints, reals, network):
        return False
    if not (perceiving and ints[network + Network.COLLECTED] == ints[STAMP]):
        batches.note_cover(ints, network)
        left_range()
        batches.begin_total(reals)
        two_pass.collect(code, ints, reals, network, perceiving, PLAIN)
        if left_range() or ints[FAULT] != 0:
            ints[FAULT] = 0  # the other method will find any that is real
            return False
    if not perceiving:
        _note_normaliser(ints, reals, network)
    first = ints[network + Network.RUNS + START]
    for run in range(first + ints[network + Network.RUNS + USED] - Run.SIZE, first - 1, -Run.SIZE):
        _distribute_and_count(code, ints, reals, network, run, 1.0 if perceiving else -1.0)
    return True


# Chains


@kernel
def _count_on_chain(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool) -> bool:
    if not solving.keep_messages(code, ints, reals, network, perceiving):
        return False
    if not perceiving:
        _note_normaliser(ints, reals, network)
    chain = ints[network + Network.CHAIN]
    arithmetic = ints[chain + Chain.ARITHMETIC]
    for step in range(ints[chain + Chain.STEPS]):
        chains.revisit(ints, reals, chain, step, arithmetic)
        for table in slices.tables_of(ints, chain):
            batch, offset = ints[table + slices.Table.BATCH], slices.offset_at(ints, table, step)
            if batch != 0 and offset != slices.ABSENT and ints[batch + Batch.COUNTS] != 0:
                out = ints[batch + Batch.COUNTS] + offset
                frontier.add_belief(ints, reals, table, step, out, 1.0 if perceiving else -1.0, arithmetic)
    return True


# Any other network


@kernel
def _solve_unperceived(code: Ints, ints: Ints, reals: Reals, network: int, component: int) -> None:
    """No factor of such a network is left out as barren, so only the gathering need know that there are no percepts."""
    if ints[component + Component.METHOD] == graphs.UNPLANNED and not solving.plan(ints, network, component):
        return
    left_range()
    for arithmetic in (PLAIN, LOG_DOMAIN):
        ints[component + Component.ARITHMETIC], ints[FAULT] = arithmetic, 0
        batches.begin_total(reals)
        factors.gather(code, ints, reals, component, False)
        if ints[component + Component.METHOD] == graphs.LOOPY:
            loopy.propagate(code, ints, reals, component, ALWAYS, True, arithmetic)
        elif buckets.forward(code, ints, reals, component, True, arithmetic):
            buckets.backward(code, ints, reals, network, component, ALWAYS, arithmetic)
        if not left_range():
            return


@kernel
def _count_factor(ints: Ints, reals: Reals, network: int, component: int, factor: int, sign: float) -> None:
    batch = ints[factor + Factor.BATCH]
    joint, cells = ints[batch + Batch.COPY], ints[batch + Batch.CELLS] + ints[factor + Factor.CELLS]
    ints[batch + Batch.COPIED] = 0
    left_range()
    while True:
        arithmetic, total = ints[component + Component.ARITHMETIC], 0.0
        solving.write_incoming(ints, reals, network, component, factor, joint)
        cell = factors.first_cell(ints, factor)
        while cell != NO_CELL:
            reals[joint + cell] = times(reals[joint + cell], reals[cells + cell], arithmetic)
            total, cell = merge(total, reals[joint + cell], arithmetic), factors.next_cell(ints, factor, cell)
        if arithmetic & LOG_DOMAIN != 0 or not left_range():
            break
        ints[component + Component.ARITHMETIC] |= LOG_DOMAIN
    counts, scale = ints[batch + Batch.COUNTS] + ints[factor + Factor.CELLS], inverse(total, arithmetic)
    cell = factors.first_cell(ints, factor) if total != 0.0 else NO_CELL
    while cell != NO_CELL:
        share = times(reals[joint + cell], scale, arithmetic)
        reals[counts + cell] += sign * (nearest_float(share) if arithmetic & LOG_DOMAIN != 0 else share)
        cell = factors.next_cell(ints, factor, cell)


@kernel
def _count_component(code: Ints, ints: Ints, reals: Reals, network: int, component: int, perceiving: bool) -> None:
    if perceiving:
        solving.solve_component(code, ints, reals, network, component, ints[MODE] & ~WEIGHING)
    else:
        _solve_unperceived(code, ints, reals, network, component)
    for at in graphs.factors_of(ints, component):
        if ints[ints[ints[at] + Factor.BATCH] + Batch.COUNTS] != 0 and ints[FAULT] == 0:
            _count_factor(ints, reals, network, component, ints[at], 1.0 if perceiving else -1.0)


@kernel
def _count(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool) -> None:
    if _count_on_forest(code, ints, reals, network, perceiving) or _count_on_chain(
        code, ints, reals, network, perceiving
    ):
        return
    if ints[FAULT] != 0 or not graphs.build(ints, network):
        return
    for slot in batches_of(ints, network):
        batch = ints[slot]
        for number in range(ints[batch + Batch.COUNT]):
            factor = graphs.factor_at(ints, batch, number)
            component = graphs.component_of(ints, factor)
            if ints[graphs.factors_of(ints, component).start] == factor and ints[FAULT] == 0:
                _count_component(code, ints, reals, network, component, perceiving)


@inlined
def _built_counts(ints: Ints, batch: int) -> int:
    return ints[batch + Batch.COUNT] * ints[batch + Batch.SPAN] * ints[batch + Batch.BUILDS_COUNTS]


@vectorised
def _divide(reals: Reals, counts: int, cells: int, size: int) -> None:
    for i in range(size):
        reals[counts + i] /= reals[cells + i] if reals[cells + i] != 0.0 else 1.0


# Operations


@fallible
@kernel
def subtract_unperceived(code: Ints, ints: Ints, reals: Reals, network: Cell) -> None:
    """This comes before the network is solved, and leaves its rows with their beliefs without the percepts."""
    for slot in batches_of(ints, network):
        batch = ints[slot]
        fill(reals, ints[batch + Batch.COUNTS], _built_counts(ints, batch), 0.0)
    _count(code, ints, reals, network, False)


@fallible
@kernel
def add_perceived(code: Ints, ints: Ints, reals: Reals, network: Cell) -> None:
    """A built factor is left with the slope in each of its cells, rather than in their logarithms."""
    _count(code, ints, reals, network, True)
    for slot in batches_of(ints, network):
        batch = ints[slot]
        _divide(reals, ints[batch + Batch.COUNTS], ints[batch + Batch.CELLS], _built_counts(ints, batch))


@fallible
@kernel
def add_on_forest(code: Ints, ints: Ints, reals: Reals, network: Cell) -> bool:
    """Passes if the network has been solved, and was a forest."""
    return ints[network + Network.SOLVED] == ints[STAMP] and _count_on_forest(code, ints, reals, network, True)


@fallible
@kernel
def solve_unperceived(code: Ints, ints: Ints, reals: Reals, table: Table, count: Number) -> None:
    """Pass the messages of some ground networks, which must have been prepared, and will need to be again."""
    for at in range(table, table + count):
        networks.pass_unperceived(code, ints, reals, code[at])


@fallible
@kernel
def believe_unperceived(code: Ints, ints: Ints, reals: Reals, distribution: Index, row: Index) -> None:
    """Give a row the belief that it would have with no percept and no factor. It does not count as solved."""
    live, local = rows.work_range(code, distribution), rows.work_cells(code, distribution)
    rows.gather(code, ints, reals, distribution, row, local, live, False, True)
    rows.believe(code, ints, reals, distribution, row, rows.BELIEF, local, live, 0, PLAIN)
