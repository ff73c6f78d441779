"""What a ground network needs in order to learn: the graph along which evidence is traced, and its viewed factors."""

from __future__ import annotations

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.inference.ground.graphs import Factor, Network
from sigma.ir.tensors import Tensor, Variables
from sigma.vm.addressing import RANGE
from sigma.vm.header import ONE, TEACHING
from sigma.vm.learning import evidence
from sigma.vm.learning.views import Observed, View
from sigma.vm.records import packed


def write_graph(asm: Assembler, network: Network) -> int:
    """Gives the graph's address, and each factor its node. A row's factors are filled in once all have theirs."""
    nodes = {}
    for row in network.rows:
        head = packed(evidence.RowNode, DISTRIBUTION=row.distribution, ROW=row.number, DEGREE=len(row.factors))
        nodes[row] = asm.table(head + [0] * len(row.factors))
    for factor in network.factors:
        instances, rows, key = factor.instances, dict.fromkeys(factor.rows), factor.instances.gates + factor.number
        children = {factor.rows[condact] for condact in instances.child_condacts} if instances.is_directed else rows
        gate = ONE if instances.viewed else key
        words = packed(evidence.FactorNode, KEY=key, GATE=gate, ROLE=instances.role, DEGREE=len(rows))
        for row in rows:
            words += packed(evidence.Link, ROW=nodes[row], IS_CHILD=row in children)
        factor.node = asm.table(words)
    for row, node in nodes.items():
        for address, factor in enumerate(row.factors, node + evidence.RowNode.SIZE):
            asm.code[address] = factor.node
    sources = [factor.node for factor in network.factors if factor.instances.role != evidence.DIRECTED]
    state = asm.cells(evidence.State.SIZE + evidence.STACKINGS * len(nodes))
    head = packed(evidence.Graph, STATE=state, ROW_COUNT=len(nodes), FACTOR_COUNT=len(sources))
    return asm.table([*head, *nodes.values(), *sources])


def write_views(asm: Assembler, network: Network, variables: Variables) -> int:
    """The address of the list of the viewed factors that teach, or 0 if none does. Their messages must have theirs."""
    teaching = (factor for factor in network.factors if factor.tensors[0].needs & TEACHING)
    words = [word for factor in teaching for word in _view(factor, variables)]
    return asm.table([*words, 0]) if words else 0


def _view(factor: Factor, variables: Variables) -> list[int]:
    instances, tensor, fields, columns = factor.instances, factor.tensors[0], {}, Tensor(0, {})
    assert tensor.back and instances.function
    if instances.targeted is not None:
        row = factor.rows[instances.targeted]
        fields, columns = {"CHILD": row.distribution, "ROW": row.number}, Tensor(0, row.strides)
    child = factor.child
    if child and len(child.factors) == 1 and child.store.has_only_percepts and not child.store.backup_negations:
        fields["SEEN"], fields["DENIED"] = (
            s.supports + RANGE * child.number for s in (child.store.percepts, child.store.denials)
        )
    supports = {
        v: row.store.percepts.supports + RANGE * row.number for row in factor.rows for v in row.variables.values()
    }
    strides = tensor.strides if instances.counts_observed else {}
    width, observed = instances.function.width, []
    for variable, stride in strides.items():
        observed += packed(Observed, SUPPORT=supports[variable], STRIDE=stride, ROW_STRIDE=stride // width)
    rest = observed + variables.axes(tensor.back, tensor, columns)
    head = packed(
        View,
        LENGTH=View.SIZE + len(rest),
        FUNCTION=instances.function.table,
        MESSAGE=tensor.back.address,
        CELLS=tensor.address,
        FIRST_ROW=(tensor.address - instances.function.cells) // width,
        AXES=View.SIZE + len(observed),
        NODE=factor.node,
        OBSERVED=len(strides) if instances.counts_observed else -1,
        **fields,
    )
    return head + rest
