"""Saying why a Gaussian network failed."""

from __future__ import annotations

from sigma.runtime.machine import Machine
from sigma.vm import header
from sigma.vm.gaussian import records as r
from sigma.vm.gaussian.clusters import MOST_CASES
from sigma.vm.gaussian.elimination import WIDEST_FRONT

_CAUSES = {
    r.PARTIAL_MATCH: "{} matches only in part, and a Gaussian factor must apply in full or not at all; make the doubt a"
    " distribution, and give the normal an entry for each of its values",
    r.RIVAL_ACTIONS: "{} writes a Gaussian row that another action or instance has written in this cycle; let just one"
    " match, or give one normal an entry for each case",
    r.TOO_MANY_CASES: f"the Gaussians of {{}} are a mixture of over {MOST_CASES:,} cases, which is the limit",
    r.NO_HOST: "the Gaussians of {} link more unknown discrete values than can be summed over together; perceive those"
    " or the reals between them, or take a cycle for each step, with a closed predicate",
    r.CONTRADICTION: "the evidence is impossible: the exact values around {} contradict each other",
    r.FLAT_MIXTURE: "the mixture in {} has too many components to keep, and they cannot be merged while one of its"
    " arguments is wholly unknown; give that a normal in EVIDENCE",
    r.TOO_WIDE: f"the Gaussians of {{}} link over {WIDEST_FRONT:,} variables to each other, which is the limit",
    r.OVERFLOW: "the Gaussians of {} have overflowed",
}


def gaussian_cause(machine: Machine, rule: int, origin: str) -> str:
    networks = machine.program.planner.gaussians.networks.values()
    named = (each.rule.name for network in networks for each in network.instances if each.address == rule)
    return _CAUSES[machine.memory.item(header.GAUSSIAN_CAUSE)].format(next(named, origin))
