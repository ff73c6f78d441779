"""Demand-driven evaluation of ground networks: a quiet one waits until a row has evidence, or is read."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from sigma.compiler.inference.ground.graphs import Network, barren_factors, has_prior
from sigma.compiler.inference.ground.instances import GroundInstances
from sigma.ir.linear import held_in


def _is_flat_unless_matched(instances: GroundInstances) -> bool:
    """Whether its factors are flat unless they match, and can be built before their rows are gathered."""
    return instances.is_gated and not (instances.barren or any(axis.real for axis in instances.axes))


def _may_wait(network: Network) -> bool:
    """Whether a network is quiet for as long as the gates of its built factors are shut."""
    built = {factor.instances for factor in network.factors if not factor.instances.viewed}
    if not built or not all(map(_is_flat_unless_matched, built)):
        return network.quiet
    if network.maximises:
        return False
    rows = {row: replace(row, factors=[]) for row in network.rows}
    viewed = [replace(f, rows=[rows[row] for row in f.rows]) for f in network.factors if f.instances.viewed]
    for factor in viewed:
        for row in dict.fromkeys(factor.rows):
            row.factors.append(factor)
    return len(barren_factors(Network(list(rows.values()), viewed), has_prior)) == len(viewed)


def eager_and_lazy(networks: Sequence[Network], may_wait: bool) -> tuple[list[Network], set[GroundInstances]]:
    """The networks that every cycle solves, and the instances whose gates call for the others."""
    eager, gates = list[Network](), set[GroundInstances]()
    for network in networks:
        if may_wait and len(networks) > 1 and _may_wait(network):
            gates.update(factor.instances for factor in network.factors if not factor.instances.viewed)
        else:
            eager.append(network)
    return eager, gates


def solve_where_open(instances: GroundInstances) -> None:
    """Solve the network of each instance whose gate is open."""
    asm = instances.asm
    with asm.block():
        number = asm.count(instances.count)
        asm.weigh(number + instances.gates)
        instances.stores[0].ensure(held_in(asm.fetch(number + asm.array(instances.rows[0]))))
