"""A network's graph, along which `sigma.vm.learning.evidence` finds the rows that evidence reaches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sigma.compiler.backend.assembler import Assembler
from sigma.vm.header import ONE
from sigma.vm.learning import evidence

if TYPE_CHECKING:
    from sigma.compiler.inference.networks import Factor, Network


def write_graph(asm: Assembler, network: Network) -> int:
    """Gives the graph's address, and each factor its node. A row's neighbours are filled in once all have theirs."""
    neighbours = {row: len(row.factors) for row in network.rows}
    nodes = {row: asm.table([row.store.table, row.number, count, *[0] * count]) for row, count in neighbours.items()}
    for factor in network.factors:
        instances, rows = factor.instances, dict.fromkeys(factor.rows)
        children = {factor.rows[condact] for condact in instances.child_condacts} if instances.is_directed else rows
        pairs = [word for row in rows for word in (nodes[row], int(row in children))]
        factor.node = asm.table([_key(factor), ONE if instances.viewed else _key(factor), len(rows), *pairs])
    for row, node in nodes.items():
        for address, factor in enumerate(row.factors, node + evidence.NEIGHBOURS):
            asm.code[address] = factor.node
    gated = [factor.node for factor in network.factors if factor.instances.rule.conditions]
    undirected = [f.node for f in network.factors if not (f.instances.rule.conditions or f.instances.is_directed)]
    state = asm.cells(evidence.STACK + 2 * len(nodes))
    return asm.table([state, len(nodes), len(gated), len(undirected), *nodes.values(), *gated, *undirected])


def _key(factor: Factor) -> int:
    return factor.instances.gates + factor.number
