"""The E-step for functions that are read in place as the factors of a network.

Most examples are either wholly observed, or say nothing of a child. Neither needs the message back to the factor, so
a network passes those messages only when one of its factors turns out to want them.
"""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.addressing import HIGH, ITEMS, LENGTH, LOW, Cell
from sigma.vm.header import FAULT, STAMP
from sigma.vm.inference import networks, rows
from sigma.vm.inference.batched import batches, graphs, solving
from sigma.vm.inference.batched.batches import Batch, Condact, Member, Network
from sigma.vm.inference.batched.graphs import Component, Edge, Factor, Node
from sigma.vm.learning import evidence, pooling, teaching
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.tensor import live, strided
from sigma.vm.tensor.log_domain import LOG_DOMAIN, inverse, merge, nearest_float, times
from sigma.vm.tensor.strided import Axis


@record
class View(Record):
    """A viewed factor. In a ground network, the record goes on with each Observed, and then with its axes."""

    LENGTH: int  # with all that follows; 0 ends a list
    FUNCTION: int
    MESSAGE: int
    CELLS: int
    FIRST_ROW: int  # that of the function, in which they start
    AXES: int  # an offset to them. They stride the message, the function and the child's row
    IS_SCALED: int  # whether the cells are still to be multiplied by the scales of their rows
    CHILD: int  # the distribution whose ROW actions may write
    ROW: int
    NODE: int  # the factor in its network's graph
    SEEN: int  # the supports of the percepts of a child that nothing else bears on, or 0
    DENIED: int
    OBSERVED: int  # their count, or -1 if even an example that is wholly observed needs its message


@record
class Observed(Record):
    SUPPORT: int  # that of a row's percept
    STRIDE: int
    ROW_STRIDE: int  # among the function's rows


@inlined
def _observed_cell(code: Ints, ints: Ints, at: int) -> tuple[int, int]:
    """The one cell that the percepts leave possible, or 0, and its row."""
    cell, row = code[at + View.CELLS] if code[at + View.OBSERVED] >= 0 else 0, code[at + View.FIRST_ROW]
    observed = at + View.SIZE
    while observed < at + code[at + View.AXES]:
        low = ints[code[observed + Observed.SUPPORT] + LOW]
        if ints[code[observed + Observed.SUPPORT] + HIGH] != low + 1:
            return 0, 0
        cell, row = cell + low * code[observed + Observed.STRIDE], row + low * code[observed + Observed.ROW_STRIDE]
        observed += Observed.SIZE
    return cell, row


@inlined
def _child_has_evidence(code: Ints, ints: Ints, reals: Reals, at: int) -> bool:
    if code[at + View.SEEN] != 0:
        return ints[code[at + View.SEEN] + HIGH] + ints[code[at + View.DENIED] + HIGH] != 0
    return evidence.reaches_child(code, ints, reals, code[at + View.NODE])


@inlined
def _row_of(code: Ints, function: int, cell: int) -> int:
    return (cell - code[function + teaching.CELLS]) // code[function + teaching.WIDTH]


@inlined
def _count_observed(code: Ints, ints: Ints, reals: Reals, function: int, row: int, cell: int, gate: float) -> None:
    teaching.give(code, ints, reals, function, row, float(cell), gate, teaching.OBSERVED)


@kernel
def _scale_by_function(ints: Ints, reals: Reals, depth: int, message: int, cell: int) -> float:
    """What brings a log-domain message times its function to a sum of 1. Its peak may lie where the function is 0."""
    joint, more = 0.0, True
    while more:
        joint = merge(joint, times(reals[message], reals[cell], LOG_DOMAIN), LOG_DOMAIN)
        more, message, cell, _ = strided.advance(ints, depth, message, cell, 0, 0)
    return inverse(joint, LOG_DOMAIN)


@kernel
def _teach_from_message(
    code: Ints, words: Ints, ints: Ints, reals: Reals, at: int, gate: float, in_log_domain: bool
) -> None:
    """The View is in `words`."""
    function, message, cell = words[at + View.FUNCTION], words[at + View.MESSAGE], words[at + View.CELLS]
    column = depth = 0
    for axis in strided.axes_in(words, at + words[at + View.AXES]):
        low, loop = strided.loop_over(words, ints, axis)
        message, cell, column = message + low * loop.out, cell + low * loop.a, column + low * loop.b
        if loop.turns > 1:
            strided.set_loop(ints, depth, loop)
            depth += 1
    scale, more = _scale_by_function(ints, reals, depth, message, cell) if in_log_domain else 1.0, True
    while more:
        if reals[message] != 0.0:
            arriving = nearest_float(times(reals[message], scale, LOG_DOMAIN)) if in_log_domain else reals[message]
            row, value = _row_of(code, function, cell), reals[cell]
            if words[at + View.IS_SCALED] != 0:
                value *= reals[teaching.row_at(code, function, row) + teaching.SCALE]
            teaching.add_to_message(ints, reals, row, float(cell), value, arriving, 1.0, column)
        more, message, cell, column = strided.advance(ints, depth, message, cell, column, 0)
    teaching.teach(code, ints, reals, function, gate, words[at + View.CHILD], words[at + View.ROW])


@fallible
@kernel
def teach_solved(code: Ints, ints: Ints, reals: Reals) -> None:
    """Teaching waits until every network is solved, since a backup reads the rows whose targets it sets."""
    network = ints[header.TEACHERS]
    while network != 0:
        at, state = code[network + networks.Network.TEACHING], code[network + networks.Network.STATE]
        passed_back = False
        while code[at + View.LENGTH] != 0:
            cell, row = _observed_cell(code, ints, at)
            plain = not rows.is_target(code, ints, reals, code[at + View.CHILD], code[at + View.ROW])
            if plain and cell != 0:
                _count_observed(code, ints, reals, code[at + View.FUNCTION], row, cell, 1.0)
            elif not plain or _child_has_evidence(code, ints, reals, at):
                if not passed_back:
                    networks.pass_back_to_teach(code, ints, reals, network)
                    passed_back = True
                in_log_domain = ints[state + networks.State.ARITHMETIC] & LOG_DOMAIN != 0
                _teach_from_message(code, code, ints, reals, at, 1.0, in_log_domain)
            at += code[at + View.LENGTH]
        network = ints[state + networks.State.NEXT_TEACHER]


# Batched networks


@inlined
def _distribution_of(ints: Ints, condact: int) -> int:
    return ints[ints[condact + Condact.MEMBER] + Member.DISTRIBUTION] if condact != 0 else 0


@inlined
def _observed_instance(code: Ints, ints: Ints, batch: int, number: int) -> int:
    cell = ints[batch + Batch.CELLS] + batches.coordinate(ints, batch, number, batches.OFFSET)
    for condact in batches.condacts_of(ints, batch):
        percepts = code[_distribution_of(ints, condact) + rows.PERCEPTS]
        low, high = row_buffers.support(ints, percepts, batches.row_of(ints, batch, number, condact))
        if high != low + 1:
            return 0
        cell += low * ints[condact + Condact.STRIDE]
    return cell * ints[batch + Batch.COUNTS_OBSERVED]


@inlined
def _reaches_child(code: Ints, ints: Ints, reals: Reals, factor: int) -> bool:
    children = ints[factor + Factor.CHILDREN]
    for edge in graphs.edges_of(ints, factor):
        node, key = ints[edge + Edge.NODE], evidence.key_of(ints, factor)
        if children & 1 and evidence.reaches(
            code, ints, reals, graphs.distribution_of(ints, node), ints[node + Node.ROW], key
        ):
            return True
        children >>= 1
    return False


@kernel
def _teach_factor(code: Ints, ints: Ints, reals: Reals, network: int, factor: int, child: int, row: int) -> None:
    batch, at = ints[factor + Factor.BATCH], ints[network + Network.VIEW]
    component = graphs.component_of(ints, factor)
    if not solving.solve_component(code, ints, reals, network, component, 0):
        return
    message = ints[batch + Batch.INCOMING]
    left_range()
    while True:
        arithmetic = ints[component + Component.ARITHMETIC]
        solving.write_incoming(ints, reals, network, component, factor, message)
        live.rescale(ints, ints, reals, factor + Factor.SIZE, message, live.UNCOUNTED, arithmetic)
        if arithmetic & LOG_DOMAIN != 0 or not left_range():
            break
        ints[component + Component.ARITHMETIC] |= LOG_DOMAIN
    gate, plain = reals[batches.gate_at(ints, batch, ints[factor + Factor.NUMBER])], arithmetic & LOG_DOMAIN == 0
    if plain and pooling.suits(code, ints, reals, batch, factor) and not rows.is_target(code, ints, reals, child, row):
        pooling.add(ints, reals, batch, factor, message, gate)
        return
    ints[at + View.FUNCTION], ints[at + View.MESSAGE] = ints[batch + Batch.FUNCTION], message
    ints[at + View.CELLS], ints[at + View.AXES] = ints[batch + Batch.CELLS] + ints[factor + Factor.CELLS], View.SIZE
    ints[at + View.IS_SCALED], ints[at + View.CHILD], ints[at + View.ROW] = ints[batch + Batch.SCALES], child, row
    ints[at + View.SIZE + LENGTH], axis = graphs.arity_of(ints, factor), at + View.SIZE + ITEMS
    for edge in graphs.edges_of(ints, factor):
        node = ints[axis + Axis.RANGE] = ints[edge + Edge.NODE]
        ints[axis + Axis.OUT] = ints[axis + Axis.A] = ints[edge + Edge.STRIDE]
        ints[axis + Axis.B] = graphs.distribution_of(ints, node) == child and ints[node + Node.ROW] == row
        axis += Axis.SIZE
    _teach_from_message(code, ints, ints, reals, at, gate, not plain)


@inlined
def _teach_instance(code: Ints, ints: Ints, reals: Reals, network: int, batch: int, number: int) -> None:
    targeted, cell = ints[batch + Batch.TARGETED], _observed_instance(code, ints, batch, number)
    child, row = _distribution_of(ints, targeted), batches.row_of(ints, batch, number, targeted) if targeted != 0 else 0
    plain = not rows.is_target(code, ints, reals, child, row)
    if plain and cell != 0:
        if reals[cell] != 0.0:  # a partial gate lets through what the function rules out, which teaches it nothing
            function, gate = ints[batch + Batch.FUNCTION], reals[batches.gate_at(ints, batch, number)]
            _count_observed(code, ints, reals, function, _row_of(code, function, cell), cell, gate)
    elif graphs.build(ints, network):
        factor = graphs.factor_at(ints, batch, number)
        if not plain or _reaches_child(code, ints, reals, factor):
            _teach_factor(code, ints, reals, network, factor, child, row)


@kernel
def _teach_batch(code: Ints, ints: Ints, reals: Reals, network: int, batch: int, first: int, end: int) -> None:
    for number in range(first, end if ints[batch + Batch.FUNCTION] != 0 else first):
        if ints[FAULT] == 0:
            _teach_instance(code, ints, reals, network, batch, number)


@inlined
def _teach_solved_instances(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """A component that has not been solved has no evidence to learn from."""
    if ints[network + Network.SOLVED] == ints[STAMP]:
        for slot in batches.batches_of(ints, network):
            batch = ints[slot]
            _teach_batch(code, ints, reals, network, batch, 0, ints[batch + Batch.COUNT])
        return
    component = ints[network + Network.SOLVED_COMPONENTS]
    while component != 0:
        for at in graphs.factors_of(ints, component):
            number = ints[ints[at] + Factor.NUMBER]
            _teach_batch(code, ints, reals, network, ints[ints[at] + Factor.BATCH], number, number + 1)
        component = ints[component + Component.NEXT_SOLVED]


@fallible
@kernel
def teach_batched(code: Ints, ints: Ints, reals: Reals, network: Cell) -> None:
    _teach_solved_instances(code, ints, reals, network)
    for slot in batches.batches_of(ints, network):
        batch = ints[slot]
        if ints[batch + Batch.IS_POOLING] != 0:
            pooling.give_all(code, ints, reals, batch)
        ints[batch + Batch.IS_POOLING] = 0
