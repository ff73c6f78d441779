"""A batched network's factor graph, laid out on the heap for as long as its instances stay the same.

A node is a row, and is also the address of that row's live range. So a factor's edges are the axes of a contraction.
"""

from __future__ import annotations

from sigma.vm.addressing import ITEMS, LENGTH
from sigma.vm.header import FAULT
from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import OFFSET, Batch, Condact, Member, Network, batches_of
from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage import arenas
from sigma.vm.storage.arenas import claim
from sigma.vm.tensor.strided import axes_in


@record
class Node(Record):
    LOW: int
    HIGH: int
    MEMBER: int
    ROW: int
    WIDTH: int
    LOCAL: int  # the cells of its local evidence
    EDGES: int  # an array of their addresses
    DEGREE: int
    COMPONENT: int
    POSITION: int  # while the cells of a factor are walked
    TRACED: int  # its node in the graph along which evidence is traced
    # For planning.
    RANK: int
    TABLES: int
    LARGEST: int
    MARK: int


class Table(Record):
    """A factor, or the result of a contraction. Its record goes on with the count of its axes, and those axes."""

    BATCH: int  # 0 for a result
    CELLS: int
    NEXT: int  # in its bucket
    CONSUMER: int  # the contraction that reads it


@record
class Factor(Table):
    NUMBER: int
    CHILDREN: int  # a bit for each edge whose row has the child
    FLOOR: int  # what a gate below 1 adds to each cell


@record
class Edge(Record):
    NODE: int
    STRIDE: int
    FACTOR: int
    MESSAGE: int  # from the row to the factor, in loopy propagation


@record
class Component(Record):
    NODES: int  # an array
    NODES_END: int
    FACTORS: int
    FACTORS_END: int
    KEPT: int  # so many of its last nodes are to be summed out last
    METHOD: int
    PLAN: int  # the records of that method
    PLAN_END: int
    WORK: int
    SOLVED: int
    ARITHMETIC: int
    NEXT_SOLVED: int
    HAS_NORMALISER: int
    LOG_NORMALISER: int
    TRACED: int  # the graph along which evidence is traced, once that has been wanted


@record
class Whereabouts(Record):
    """What a member keeps for each row."""

    GRAPH: int
    NODE: int


# A component's methods.
UNPLANNED, EXACT, LOOPY = range(3)


@inlined
def edges_of(ints: Ints, factor: int) -> range:
    return axes_in(ints, factor + Factor.SIZE)


@inlined
def arity_of(ints: Ints, factor: int) -> int:
    """A row that two condacts name has one edge."""
    return ints[factor + Factor.SIZE + LENGTH]


@inlined
def nodes_of(ints: Ints, component: int) -> range:
    """The places in an array that hold them, as for the two below."""
    return range(ints[component + Component.NODES], ints[component + Component.NODES_END])


@inlined
def factors_of(ints: Ints, component: int) -> range:
    return range(ints[component + Component.FACTORS], ints[component + Component.FACTORS_END])


@inlined
def edges_at(ints: Ints, node: int) -> range:
    return range(ints[node + Node.EDGES], ints[node + Node.EDGES] + ints[node + Node.DEGREE])


@inlined
def width_of(ints: Ints, node: int) -> int:
    return ints[node + Node.WIDTH]


@inlined
def distribution_of(ints: Ints, node: int) -> int:
    return ints[ints[node + Node.MEMBER] + Member.DISTRIBUTION]


@inlined
def local_at(ints: Ints, node: int) -> int:
    return ints[node + Node.LOCAL]


@inlined
def factor_size(ints: Ints, batch: int) -> int:
    return Factor.SIZE + ITEMS + ints[batch + Batch.ARITY] * Edge.SIZE


@inlined
def factor_at(ints: Ints, batch: int, number: int) -> int:
    return ints[batch + Batch.FACTORS] + number * factor_size(ints, batch)


@inlined
def component_of(ints: Ints, factor: int) -> int:
    return ints[ints[edges_of(ints, factor).start + Edge.NODE] + Node.COMPONENT]


@inlined
def node_at(ints: Ints, member: int, row: int) -> int:
    """0 for a row that no instance names."""
    at, network = ints[member + Member.NODES] + row * Whereabouts.SIZE, ints[member + Member.NETWORK]
    return ints[at + Whereabouts.NODE] if ints[at + Whereabouts.GRAPH] == ints[network + Network.GRAPH] else 0


@inlined
def _add_node(ints: Ints, network: int, member: int, row: int) -> int:
    node, at = claim(ints, network + Network.ARENA, Node.SIZE), ints[member + Member.NODES] + row * Whereabouts.SIZE
    if node != 0:
        for field in range(Node.SIZE):
            ints[node + field] = 0
        ints[node + Node.MEMBER], ints[node + Node.ROW] = member, row
        ints[node + Node.WIDTH] = ints[member + Member.WIDTH]
        ints[node + Node.LOCAL] = batches.local_at(ints, member, row)
        ints[at + Whereabouts.GRAPH], ints[at + Whereabouts.NODE] = ints[network + Network.GRAPH], node
    return node


@inlined
def _add_edge(ints: Ints, factor: int, node: int, condact: int) -> None:
    position, edge = 0, factor + Factor.SIZE + ITEMS
    while position < arity_of(ints, factor) and ints[edge + Edge.NODE] != node:
        position, edge = position + 1, edge + Edge.SIZE
    if position == arity_of(ints, factor):
        ints[edge + Edge.NODE], ints[edge + Edge.STRIDE], ints[edge + Edge.FACTOR] = node, 0, factor
        ints[factor + Factor.SIZE + LENGTH] += 1
        ints[node + Node.DEGREE] += 1
    ints[edge + Edge.STRIDE] += ints[condact + Condact.STRIDE]
    ints[factor + Factor.CHILDREN] |= ints[condact + Condact.HAS_CHILD] << position


@inlined
def add_factor(ints: Ints, network: int, batch: int, number: int, factor: int) -> bool:
    ints[factor + Factor.BATCH], ints[factor + Factor.NUMBER] = batch, number
    ints[factor + Factor.CELLS] = batches.coordinate(ints, batch, number, OFFSET)
    ints[factor + Factor.CHILDREN] = ints[factor + Factor.CONSUMER] = ints[factor + Factor.SIZE + LENGTH] = 0
    for condact in batches.condacts_of(ints, batch):
        member, row = ints[condact + Condact.MEMBER], batches.row_of(ints, batch, number, condact)
        node = node_at(ints, member, row)
        if node == 0:
            node = _add_node(ints, network, member, row)
        if node == 0:
            return False
        _add_edge(ints, factor, node, condact)
    return True


@kernel
def _add_factors(ints: Ints, network: int, batch: int) -> bool:
    count = ints[batch + Batch.COUNT]
    ints[batch + Batch.FACTORS] = claim(ints, network + Network.ARENA, count * factor_size(ints, batch))
    for number in range(count if ints[FAULT] == 0 else 0):
        if not add_factor(ints, network, batch, number, factor_at(ints, batch, number)):
            return False
    return ints[FAULT] == 0


@kernel
def _index_edges(ints: Ints, network: int, batch: int) -> bool:
    for number in range(ints[batch + Batch.COUNT]):
        for edge in edges_of(ints, factor_at(ints, batch, number)):
            node = ints[edge + Edge.NODE]
            if ints[node + Node.EDGES] == 0:
                ints[node + Node.EDGES] = claim(ints, network + Network.ARENA, ints[node + Node.DEGREE])
                ints[node + Node.DEGREE] = 0
                ints[ints[node + Node.MEMBER] + Member.LINKED_ROWS] += 1
            if ints[FAULT] != 0:
                return False
            ints[ints[node + Node.EDGES] + ints[node + Node.DEGREE]] = edge
            ints[node + Node.DEGREE] += 1
    return True


@kernel
def _add_component(ints: Ints, network: int, first: int, nodes: int, factors: int) -> int:
    """Mark all that is connected to a node, breadth first, and reserve its parts of two arrays."""
    component = claim(ints, network + Network.ARENA, Component.SIZE)
    if component == 0:
        return 0
    for field in range(Component.SIZE):
        ints[component + field] = 0
    ints[component + Component.NODES], ints[component + Component.FACTORS] = nodes, factors
    ints[nodes], ints[first + Node.COMPONENT], end = first, component, nodes + 1
    while nodes < end:
        for place in edges_at(ints, ints[nodes]):
            factor = ints[ints[place] + Edge.FACTOR]
            if ints[factor + Factor.CONSUMER] == 0:  # until it is planned, this only marks the factor as met
                ints[factor + Factor.CONSUMER], factors = component, factors + 1
                for edge in edges_of(ints, factor):
                    node = ints[edge + Edge.NODE]
                    if ints[node + Node.COMPONENT] == 0:
                        ints[end], ints[node + Node.COMPONENT], end = node, component, end + 1
        nodes += 1
    ints[component + Component.NODES_END], ints[component + Component.FACTORS_END] = end, factors
    return component


@inlined
def _append(ints: Ints, end: int, item: int) -> None:
    ints[ints[end]] = item
    ints[end] += 1


@kernel
def _sort_into_components(ints: Ints, network: int, node_count: int, factor_count: int) -> None:
    """Each lists its nodes and factors in the order in which they lie in memory."""
    nodes = claim(ints, network + Network.ARENA, node_count + factor_count)
    factors = nodes + node_count
    for slot in batches_of(ints, network):
        batch = ints[slot]
        for number in range(ints[batch + Batch.COUNT] if ints[FAULT] == 0 else 0):
            factor = factor_at(ints, batch, number)
            component = component_of(ints, factor)
            if component == 0:
                component = _add_component(
                    ints, network, ints[edges_of(ints, factor).start + Edge.NODE], nodes, factors
                )
                if component == 0:
                    return
                nodes, factors = ints[component + Component.NODES_END], ints[component + Component.FACTORS_END]
                ints[component + Component.NODES_END] = ints[component + Component.NODES]
                ints[component + Component.FACTORS_END] = ints[component + Component.FACTORS]
            _append(ints, component + Component.FACTORS_END, factor)
            for edge in edges_of(ints, factor):
                if ints[ints[ints[edge + Edge.NODE] + Node.EDGES]] == edge:  # the row's first
                    _append(ints, component + Component.NODES_END, ints[edge + Edge.NODE])


@inlined
def clear(ints: Ints, network: int) -> None:
    ints[network + Network.GRAPH], ints[network + Network.GRAPH_VERSION] = ints[network + Network.GRAPH] + 1, 0
    arenas.rewind(ints, network + Network.ARENA, arenas.START)


@kernel
def build(ints: Ints, network: int) -> bool:
    """Have the graph of the present instances, unless there is a fault."""
    if ints[network + Network.GRAPH_VERSION] == ints[network + Network.VERSION]:
        return ints[FAULT] == 0
    clear(ints, network)
    nodes = factors = 0
    for member in batches.members_of(ints, network):
        ints[member + Member.LINKED_ROWS] = 0
    for slot in batches_of(ints, network):
        batch = ints[slot]
        factors += ints[batch + Batch.COUNT]
        if not _add_factors(ints, network, batch):
            return False
    for slot in batches_of(ints, network):
        batch = ints[slot]
        if not _index_edges(ints, network, batch):
            return False
    for member in batches.members_of(ints, network):
        nodes += ints[member + Member.LINKED_ROWS]
    _sort_into_components(ints, network, nodes, factors)
    if ints[FAULT] == 0:
        ints[network + Network.GRAPH_VERSION] = ints[network + Network.VERSION]
    return ints[FAULT] == 0


@kernel
def component_at(ints: Ints, member: int, row: int) -> int:
    """That of a row, or 0 if no instance names it or there is a fault."""
    node = node_at(ints, member, row) if build(ints, ints[member + Member.NETWORK]) else 0
    return ints[node + Node.COMPONENT] if node != 0 else 0
