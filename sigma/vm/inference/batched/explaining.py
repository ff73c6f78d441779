"""The messages that reached one row of a batched network, for an explanation."""

from __future__ import annotations

from sigma.vm.addressing import Index
from sigma.vm.header import FAULT, ONE, OUTPUT, STAMP
from sigma.vm.inference import explaining, rows
from sigma.vm.inference.batched import batches, chains, factors, graphs, slices, solving
from sigma.vm.inference.batched.batches import Batch, Member, Network
from sigma.vm.inference.batched.graphs import Component, Edge, Factor, Node
from sigma.vm.inference.batched.slices import Chain, Table, Track
from sigma.vm.inference.explaining import Axis, Sending
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage.arenas import claim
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


@inlined
def _incoming_at(ints: Ints, factor: int) -> int:
    batch = ints[factor + Factor.BATCH]
    return ints[batch + Batch.INCOMING] + ints[factor + Factor.CELLS] * ints[batch + Batch.IS_BUILT]


@kernel
def _emit(code: Ints, ints: Ints, reals: Reals, network: int, edge: int, arithmetic: int) -> None:
    """Output a factor's message to a row, once its incoming message has been written.

    The row is widened meanwhile, since the message has a value even where the row's evidence rules it out.
    """
    factor, node, at = ints[edge + Edge.FACTOR], ints[edge + Edge.NODE], ints[network + Network.SENDING]
    batch, number, back = ints[factor + Factor.BATCH], ints[factor + Factor.NUMBER], _incoming_at(ints, factor)
    sent = extend(ints, OUTPUT, Sent.SIZE + ints[batch + Batch.ARITY] + graphs.width_of(ints, node))
    if sent == 0:
        return
    ints[sent + Sent.BATCH], ints[sent + Sent.NUMBER], out = batch, number, sent + Sent.SIZE + ints[batch + Batch.ARITY]
    for condact in range(ints[batch + Batch.ARITY]):
        ints[sent + Sent.SIZE + condact] = batches.coordinate(ints, batch, number, batches.ROWS + condact)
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


@kernel
def _emit_from_chain(code: Ints, ints: Ints, reals: Reals, member: int, row: int, table: int, step: int) -> None:
    """By way of a graph of just that factor."""
    network, batch = ints[member + Member.NETWORK], ints[table + Table.BATCH]
    graphs.clear(ints, network)
    factor = claim(ints, network + Network.ARENA, graphs.factor_size(ints, batch))
    if factor == 0 or not graphs.add_factor(ints, network, batch, slices.number_at(ints, table, step), factor):
        return
    own = 0
    for edge in graphs.edges_of(ints, factor):
        node = ints[edge + Edge.NODE]
        work = rows.work_cells(code, graphs.distribution_of(ints, node))
        batches.gather(code, ints, reals, ints[node + Node.MEMBER], ints[node + Node.ROW], work, node, True)
        own = edge if node == graphs.node_at(ints, member, row) else own
    chains.incoming(ints, reals, ints[network + Network.CHAIN], table, step, _incoming_at(ints, factor))
    _emit(code, ints, reals, network, own, ints[network + Network.ARITHMETIC])


@kernel
def _has_slices(code: Ints, ints: Ints, reals: Reals, network: int) -> bool:
    """Have the messages between them, unless the network has needed a graph, or will."""
    chain = ints[network + Network.CHAIN]
    has_graph = ints[network + Network.GRAPH_VERSION] == ints[network + Network.VERSION]
    if chain == 0 or has_graph or ints[network + Network.SOLVED] != ints[STAMP]:
        return False
    if ints[chain + Chain.REVISITABLE] == ints[STAMP] or solving.keep_messages(code, ints, reals, network, True):
        return True
    fault, ints[FAULT] = ints[FAULT], 0
    solving.pass_on_all(code, ints, reals, network, True, chains.BELIEFS)  # which the attempt has overwritten
    ints[FAULT] = ints[FAULT] or fault
    return False


@inlined
def _steps_naming(ints: Ints, table: int, edge: int, member: int, row: int) -> range:
    """Those at which an edge may be the first of a factor's to name a row."""
    track, step = slices.track_of(ints, edge), slices.step_naming(ints, edge, row)
    names = ints[table + Table.BATCH] != 0 and ints[table + Table.IS_SCALES] == 0
    names &= slices.member_of(ints, track) == member and slices.row_at(ints, edge, step) == row
    for earlier in range(ints[table + Table.EDGES], edge, slices.Edge.SIZE):
        names &= ints[earlier + slices.Edge.ROW] != ints[edge + slices.Edge.ROW]
    low, high = (step, step + 1) if ints[track + Track.STEP] != 0 else (0, ints[table + Table.HIGH])
    return range(low, high if names else low)


@fallible
@kernel
def emit_messages(code: Ints, ints: Ints, reals: Reals, member: Index, row: Index) -> None:
    """Output a record for each factor of a row."""
    network = ints[member + Member.NETWORK]
    if _has_slices(code, ints, reals, network):
        for table in slices.tables_of(ints, ints[network + Network.CHAIN]):
            for edge in slices.edges_of(ints, table):
                for step in _steps_naming(ints, table, edge, member, row):
                    if slices.offset_at(ints, table, step) != slices.ABSENT and ints[FAULT] == 0:
                        _emit_from_chain(code, ints, reals, member, row, table, step)
        return
    component = graphs.component_at(ints, member, row) if ints[FAULT] == 0 else 0
    if component == 0 or not solving.solve_component(code, ints, reals, network, component, 0):
        return
    for place in graphs.edges_at(ints, graphs.node_at(ints, member, row)):
        factor = ints[ints[place] + Edge.FACTOR]
        solving.write_incoming(ints, reals, network, component, factor, _incoming_at(ints, factor))
        _emit(code, ints, reals, network, ints[place], ints[component + Component.ARITHMETIC])
