"""Which networks a cycle must solve. The rest wait until one of their rows is told something, or is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sigma.compiler.inference.instances import Instances
from sigma.compiler.inference.networks import Network, barren_factors
from sigma.ir.linear import held_in


def _is_gated(instances: Instances) -> bool:
    """Whether its factors are flat unless they match, and can be built before their rows are gathered."""
    rule, real = instances.rule, any(axis.real for axis in instances.axes)
    return bool(rule.conditions or rule.where) and not (instances.barren or real)


def _may_sleep(network: Network) -> bool:
    """Whether a network is quiet for as long as the gates of its built factors are shut."""
    built = {factor.instances for factor in network.factors if not factor.instances.viewed}
    if not built or not all(map(_is_gated, built)):
        return network.quiet
    if any(factor.instances.rule.maximises for factor in network.factors):
        return False
    rows = {row: replace(row, factors=[]) for row in network.rows}
    viewed = [replace(f, rows=[rows[row] for row in f.rows]) for f in network.factors if f.instances.viewed]
    for factor in viewed:
        for row in dict.fromkeys(factor.rows):
            row.factors.append(factor)
    return len(barren_factors(Network(list(rows.values()), viewed), untold=True)) == len(viewed)


def eager_and_sleeping(networks: Sequence[Network], on_demand: bool) -> tuple[list[Network], set[Instances]]:
    """The networks that every cycle solves, and the instances whose gates wake the others."""
    eager, sleeping = list[Network](), set[Instances]()
    for network in networks:
        if on_demand and len(networks) > 1 and _may_sleep(network):
            sleeping.update(factor.instances for factor in network.factors if not factor.instances.viewed)
        else:
            eager.append(network)
    return eager, sleeping


def wake(instances: Instances) -> None:
    """Solve the network of each instance whose gate is open."""
    asm = instances.asm
    with asm.block():
        number = asm.count(instances.count)
        asm.weigh(number + instances.gates)
        instances.stores[0].ensure(held_in(asm.fetch(number + asm.array(instances.rows[0]))))
