"""Bucket elimination on a component (Dechter, 1999), as a list of contractions of two tables each.

Run forward, the list gives the total. Run backward, it gives each table the product of all the others, with no
division. It is what `compiler.inference.ground` plans for a small network, but is planned here, at run time.
"""

from __future__ import annotations

from sigma.vm.addressing import ITEMS, LENGTH
from sigma.vm.header import FAULT, ONE, TOTAL
from sigma.vm.inference.batched import factors, graphs
from sigma.vm.inference.batched.batches import Batch, Network
from sigma.vm.inference.batched.graphs import Component, Factor, Node, Table
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import record
from sigma.vm.storage.arenas import claim
from sigma.vm.storage.memory import copy, may_go_on
from sigma.vm.tensor import live
from sigma.vm.tensor.contraction import FRESH, FRESH_SPAN, contract_afresh
from sigma.vm.tensor.log_domain import accumulate
from sigma.vm.tensor.strided import LONG_AXIS, MOST_UNSCALED, Axis, axes_in

# Contractions between looks for Ctrl-C.
TURNS = 2**12


@record
class Contraction(Table):
    """Its result has COUNT cells, and the message back to the result follows them."""

    COUNT: int  # 0 for a root, whose one cell is a factor of the total
    NODE: int
    LEFT: int  # the contraction before it in the node's bucket, or 0 for the node's local evidence
    RIGHT: int  # a table, or 0 for none
    UNSCALED: int  # the factors multiplied into it since it was last rescaled, or 0 if it is itself


@inlined
def _is_factor(ints: Ints, table: int) -> bool:
    return ints[table + Factor.BATCH] != 0


@inlined
def _axes_of(ints: Ints, table: int) -> int:
    """The table's own stride is each axis's OUT, and is 0 on one that was summed out."""
    return table + (Factor.SIZE if _is_factor(ints, table) else Contraction.SIZE)


@inlined
def _place(ints: Ints, node: int) -> int:
    """Where a row's axis goes: the row that is summed out last is innermost, and long ones are outermost."""
    return ints[node + Node.RANK] - (1 << 40 if graphs.width_of(ints, node) >= LONG_AXIS else 0)


@kernel
def _put_in_bucket(ints: Ints, table: int) -> None:
    """A table waits for the first of its rows. The one with most axes is multiplied last, to keep products small."""
    node = count = 0
    for axis in axes_in(ints, _axes_of(ints, table)):
        if ints[axis + Axis.OUT] != 0:
            count, other = count + 1, ints[axis + Axis.RANGE]
            node = other if node == 0 or ints[other + Node.RANK] < ints[node + Node.RANK] else node
    if node == 0:
        ints[table + Contraction.COUNT] = 0
        return
    if count > ints[node + Node.MARK]:
        table, ints[node + Node.LARGEST], ints[node + Node.MARK] = ints[node + Node.LARGEST], table, count
    if table != 0:
        ints[table + Factor.NEXT], ints[node + Node.TABLES] = ints[node + Node.TABLES], table


@inlined
def _merge_axes(ints: Ints, axes: int, table: int, column: int) -> None:
    """Insert a table's axes among others, with its strides in one column."""
    for source in axes_in(ints, _axes_of(ints, table)):
        if ints[source + Axis.OUT] != 0:
            node, axis, end = ints[source + Axis.RANGE], axes + ITEMS, axes_in(ints, axes).stop
            while axis < end and _place(ints, ints[axis + Axis.RANGE]) < _place(ints, node):
                axis += Axis.SIZE
            if axis == end or ints[axis + Axis.RANGE] != node:
                for word in range(end - 1, axis - 1, -1):
                    ints[word + Axis.SIZE] = ints[word]
                ints[axis + Axis.RANGE], ints[axis + Axis.A], ints[axis + Axis.B] = node, 0, 0
                ints[axes + LENGTH] += 1
            ints[axis + column] = ints[source + Axis.OUT]


@inlined
def _unscaled(ints: Ints, table: int) -> int:
    return 1 if table == 0 or _is_factor(ints, table) else max(ints[table + Contraction.UNSCALED], 1)


@kernel
def _add(ints: Ints, network: int, component: int, node: int, left: int, right: int, summing: bool) -> int:
    """Plan one contraction. Its CELLS are an offset, for now. Gives it, or 0 after a fault."""
    axes = ints[network + Network.AXES]
    own = axes + ITEMS
    ints[axes + LENGTH], ints[own + Axis.RANGE], ints[own + Axis.A], ints[own + Axis.B] = 1, node, 1, 0
    if left != 0:
        _merge_axes(ints, axes, left, Axis.A)
    if right != 0:
        _merge_axes(ints, axes, right, Axis.B)
    count, end = 1, axes_in(ints, axes).stop
    for axis in range(end - Axis.SIZE, axes, -Axis.SIZE):
        kept = not (summing and ints[axis + Axis.RANGE] == node)
        ints[axis + Axis.OUT] = count if kept else 0
        count *= graphs.width_of(ints, ints[axis + Axis.RANGE]) if kept else 1
    at = claim(ints, network + Network.ARENA, Contraction.SIZE + end - axes)
    if at == 0:
        return 0
    copy(ints, at + Contraction.SIZE, axes, end - axes)
    unscaled = _unscaled(ints, left) + _unscaled(ints, right)
    ints[at + Contraction.BATCH], ints[at + Contraction.UNSCALED] = 0, unscaled if unscaled <= MOST_UNSCALED else 0
    ints[at + Contraction.NODE], ints[at + Contraction.LEFT], ints[at + Contraction.RIGHT] = node, left, right
    ints[at + Contraction.CELLS], ints[at + Contraction.COUNT] = ints[component + Component.WORK], count
    ints[component + Component.WORK] += 2 * count
    ints[ints[component + Component.PLAN_END]] = at
    ints[component + Component.PLAN_END] += 1
    for operand in (left, right):
        if operand != 0:
            ints[operand + Factor.CONSUMER] = at
    return at


@inlined
def _is_unary(ints: Ints, table: int) -> bool:
    count = 0
    for axis in axes_in(ints, _axes_of(ints, table)):
        count += ints[axis + Axis.OUT] != 0
    return count == 1


@kernel
def _sum_out(ints: Ints, network: int, component: int, node: int) -> bool:
    product = 0
    for unary in (True, False):
        table = ints[node + Node.TABLES]
        while table != 0 and ints[FAULT] == 0:
            if _is_unary(ints, table) == unary:
                product = _add(ints, network, component, node, product, table, False)
            table = ints[table + Factor.NEXT]
    result = _add(ints, network, component, node, product, ints[node + Node.LARGEST], True)
    if ints[FAULT] == 0:
        _put_in_bucket(ints, result)
    return ints[FAULT] == 0


@inlined
def contractions(ints: Ints, component: int) -> range:
    return range(ints[component + Component.PLAN], ints[component + Component.PLAN_END])


@kernel
def plan(ints: Ints, network: int, component: int, order: int) -> None:
    count = len(graphs.nodes_of(ints, component))
    start = claim(ints, network + Network.ARENA, 2 * count + len(graphs.factors_of(ints, component)))
    if start == 0:
        return
    ints[component + Component.PLAN] = ints[component + Component.PLAN_END] = start
    for rank in range(count):
        node = ints[order + rank]
        ints[node + Node.RANK], ints[node + Node.TABLES], ints[node + Node.LARGEST], ints[node + Node.MARK] = (
            rank,
            0,
            0,
            0,
        )
    for at in graphs.factors_of(ints, component):
        _put_in_bucket(ints, ints[at])
    for rank in range(count):
        if not _sum_out(ints, network, component, ints[order + rank]):
            return
    cells = claim(ints, network + Network.ARENA, ints[component + Component.WORK])
    for at in contractions(ints, component):
        ints[ints[at] + Contraction.CELLS] += cells


@inlined
def left_cells(ints: Ints, contraction: int) -> int:
    left = ints[contraction + Contraction.LEFT]
    return ints[left + Contraction.CELLS] if left != 0 else graphs.local_at(ints, ints[contraction + Contraction.NODE])


@inlined
def right_cells(code: Ints, ints: Ints, reals: Reals, contraction: int, perceiving: bool) -> int:
    right = ints[contraction + Contraction.RIGHT]
    if right != 0 and _is_factor(ints, right):
        return factors.cells_of(code, ints, reals, right, perceiving)
    return ints[right + Contraction.CELLS] if right != 0 else ONE


@inlined
def _back_of(ints: Ints, contraction: int) -> int:
    count = ints[contraction + Contraction.COUNT]
    return ints[contraction + Contraction.CELLS] + count if count != 0 else ONE


@kernel
def forward(code: Ints, ints: Ints, reals: Reals, component: int, perceiving: bool, arithmetic: int) -> bool:
    """Multiply the component's total into TOTAL."""
    for at in contractions(ints, component):
        step = ints[at]
        axes, out, right = (
            step + Contraction.SIZE,
            ints[step + Contraction.CELLS],
            right_cells(code, ints, reals, step, perceiving),
        )
        contract_afresh(ints, ints, reals, axes, out, left_cells(ints, step), right, FRESH, arithmetic)
        is_root = ints[step + Contraction.COUNT] == 0
        rescales = is_root or ints[step + Contraction.UNSCALED] == 0
        if is_root and reals[out] != 0.0:
            accumulate(reals, TOTAL, reals[out])
        elif rescales and not live.rescale(ints, ints, reals, axes, out, live.COUNTED, arithmetic):
            factors.fail_at(ints, ints[step + Contraction.NODE])
            return False
        if at % TURNS == 0 and not may_go_on(ints):
            return False
    return True


@kernel
def _send_back(
    ints: Ints, reals: Reals, network: int, step: int, column: int, out: int, other: int, how: int, arithmetic: int
) -> None:
    """The message back to the operand whose strides are in a column, given the cells of the other."""
    axes, source = ints[network + Network.AXES], step + Contraction.SIZE
    ints[axes + LENGTH] = ints[source + LENGTH]
    for axis in axes_in(ints, source):
        at = axes + axis - source
        ints[at + Axis.RANGE], ints[at + Axis.OUT] = ints[axis + Axis.RANGE], ints[axis + column]
        ints[at + Axis.A], ints[at + Axis.B] = ints[axis + Axis.OUT], ints[axis + Axis.A + Axis.B - column]
    contract_afresh(ints, ints, reals, axes, out, _back_of(ints, step), other, how, arithmetic)


@inlined
def send_left(code: Ints, ints: Ints, reals: Reals, network: int, step: int, out: int, arithmetic: int) -> None:
    """The message back to a contraction's left operand, which for the first in a bucket is the row itself."""
    _send_back(ints, reals, network, step, Axis.A, out, right_cells(code, ints, reals, step, True), FRESH, arithmetic)


@kernel
def backward(code: Ints, ints: Ints, reals: Reals, network: int, component: int, mode: int, arithmetic: int) -> None:
    """Give each result its message back, and each row its belief if the mode wants that."""
    work = ints[network + Network.WORK]
    for at in range(ints[component + Component.PLAN_END] - 1, ints[component + Component.PLAN] - 1, -1):
        step = ints[at]
        left, right = ints[step + Contraction.LEFT], ints[step + Contraction.RIGHT]
        if ints[step + Contraction.UNSCALED] == 0 and ints[step + Contraction.COUNT] != 0:
            live.rescale(ints, ints, reals, step + Contraction.SIZE, _back_of(ints, step), live.UNCOUNTED, arithmetic)
        if right != 0 and not _is_factor(ints, right):
            _send_back(
                ints, reals, network, step, Axis.B, _back_of(ints, right), left_cells(ints, step), FRESH, arithmetic
            )
        if left != 0 or factors.wants_belief(ints, ints[step + Contraction.NODE], mode):
            send_left(code, ints, reals, network, step, _back_of(ints, left) if left != 0 else work, arithmetic)
            if left == 0:
                factors.believe(code, ints, reals, ints[step + Contraction.NODE], work, mode, arithmetic)


@kernel
def pass_back_to(code: Ints, ints: Ints, reals: Reals, network: int, factor: int, arithmetic: int) -> None:
    """Send back just the messages that one factor's incoming message needs: those on the path from its root."""
    last = step = ints[factor + Factor.CONSUMER]
    while ints[step + Contraction.COUNT] != 0:
        consumer = ints[step + Contraction.CONSUMER]
        ints[consumer + Contraction.NEXT], step = step, consumer
    while step != last:
        operand = ints[step + Contraction.NEXT]
        is_left, out = operand == ints[step + Contraction.LEFT], _back_of(ints, operand)
        other = right_cells(code, ints, reals, step, True) if is_left else left_cells(ints, step)
        _send_back(ints, reals, network, step, Axis.A if is_left else Axis.B, out, other, FRESH, arithmetic)
        if ints[operand + Contraction.UNSCALED] == 0:
            live.rescale(ints, ints, reals, operand + Contraction.SIZE, out, live.UNCOUNTED, arithmetic)
        step = operand


@kernel
def incoming(ints: Ints, reals: Reals, network: int, factor: int, out: int, arithmetic: int) -> None:
    """Write the product of all but one factor, summed down to that factor's rows and laid out as it is."""
    step, repeats = (
        ints[factor + Factor.CONSUMER],
        graphs.arity_of(ints, factor) < ints[ints[factor + Factor.BATCH] + Batch.ARITY],
    )
    _send_back(
        ints, reals, network, step, Axis.B, out, left_cells(ints, step), FRESH_SPAN if repeats else FRESH, arithmetic
    )
