"""The messages that reached one row of a batched network, for an explanation."""

from __future__ import annotations

from sigma.vm.addressing import Index
from sigma.vm.header import ONE, OUTPUT
from sigma.vm.inference import explaining
from sigma.vm.inference.batched import batches, factors, graphs, solving
from sigma.vm.inference.batched.batches import Batch, Member, Network
from sigma.vm.inference.batched.graphs import Component, Edge, Factor, Node
from sigma.vm.inference.explaining import Axis, Sending
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import extend
from sigma.vm.tensor import live


@record
class Sent(Record):
    """The output goes on with the instance's row of each condact, and then the cells of its message."""

    BATCH: int
    NUMBER: int


@inlined
def _write_axes(ints: Ints, at: int, own: int) -> None:
    """The row's own axis goes first."""
    other = at + Axis.SIZE
    for edge in graphs.edges_of(ints, ints[own + Edge.FACTOR]):
        axis, other = (at, other) if edge == own else (other, other + Axis.SIZE)
        ints[axis + Axis.LIVE] = ints[axis + Axis.KNOWN] = ints[edge + Edge.NODE]
        ints[axis + Axis.FACTOR] = ints[axis + Axis.BACK] = ints[edge + Edge.STRIDE]
        ints[axis + Axis.OUT], ints[axis + Axis.SCALES] = edge == own, 0


@kernel
def _send(code: Ints, ints: Ints, reals: Reals, network: int, component: int, edge: int, out: int) -> None:
    """The row is widened meanwhile, since the message has a value even where the row's evidence rules it out."""
    factor, node, at = ints[edge + Edge.FACTOR], ints[edge + Edge.NODE], ints[network + Network.SENDING]
    batch, arithmetic = ints[factor + Factor.BATCH], ints[component + Component.ARITHMETIC]
    back = ints[batch + Batch.INCOMING] + ints[factor + Factor.CELLS] * ints[batch + Batch.IS_BUILT]
    solving.write_incoming(ints, reals, network, component, factor, back)
    live.rescale(ints, ints, reals, factor + Factor.SIZE, back, live.NORMALISED, arithmetic)
    _write_axes(ints, at + Sending.SIZE, edge)
    narrow = ints[at + Sending.SIZE + Axis.LIVE] = ints[network + Network.AXES]
    ints[narrow + Node.LOW], ints[narrow + Node.HIGH] = ints[node + Node.LOW], ints[node + Node.HIGH]
    if not batches.is_narrowed(ints, batch):
        factors.widen(code, ints, node)
    ints[at + Sending.OUT], ints[at + Sending.WORK] = out, ints[network + Network.WORK]
    ints[at + Sending.FACTOR], ints[at + Sending.BACK] = factors.cells_of(code, ints, reals, factor, True), back
    ints[at + Sending.WIDTH], ints[at + Sending.SCALES] = graphs.width_of(ints, node), ONE
    ints[at + Sending.OWN_AXES], ints[at + Sending.OTHER_AXES] = 1, graphs.arity_of(ints, factor) - 1
    explaining.send(ints, ints, reals, at, arithmetic)
    ints[node + Node.LOW], ints[node + Node.HIGH] = ints[narrow + Node.LOW], ints[narrow + Node.HIGH]


@fallible
@kernel
def emit_messages(code: Ints, ints: Ints, reals: Reals, member: Index, row: Index) -> None:
    """Output a record for each factor of a row."""
    network, component = ints[member + Member.NETWORK], graphs.component_at(ints, member, row)
    if component == 0 or not solving.solve_component(code, ints, reals, network, component, 0):
        return
    for place in graphs.edges_at(ints, graphs.node_at(ints, member, row)):
        factor = ints[ints[place] + Edge.FACTOR]
        batch, number = ints[factor + Factor.BATCH], ints[factor + Factor.NUMBER]
        at = extend(ints, OUTPUT, Sent.SIZE + ints[batch + Batch.ARITY] + ints[member + Member.WIDTH])
        if at == 0:
            return
        ints[at + Sent.BATCH], ints[at + Sent.NUMBER] = batch, number
        for condact in range(ints[batch + Batch.ARITY]):
            ints[at + Sent.SIZE + condact] = batches.coordinate(ints, batch, number, batches.ROWS + condact)
        _send(code, ints, reals, network, component, ints[place], at + Sent.SIZE + ints[batch + Batch.ARITY])
