"""Joint draws from a case that has been eliminated, by backward sampling (Carter and Kohn, 1994).

A front's first equations give its own node's variables from those that were eliminated later, so the nodes are drawn
in reverse. The draws of a network lie in one array: [the ranks of its nodes, its widest node, draws].
"""

from __future__ import annotations

from math import inf, log, pi, sqrt

from sigma.vm import prng
from sigma.vm.gaussian import records as r
from sigma.vm.gaussian.elimination import form_of
from sigma.vm.gaussian.forms import COEFFICIENTS, TARGET, VARIANCE, equation_at
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import count_work


@inlined
def make_room(ints: Ints, reals: Reals, network: int) -> None:
    """Nothing is drawn for a node that is in no cluster, since it is either perceived or flat."""
    size = ints[network + r.NODE_COUNT] * ints[network + r.WIDEST_NODE] * ints[network + r.DRAW_COUNT]
    ints[network + r.DRAWS], reals[network + r.LOG_PEAK] = r.take(ints, network + r.ARENA, size), 0.0


@inlined
def _draws_of(ints: Ints, network: int, front: int, column: int) -> int:
    node, argument = ints[ints[front + r.COLUMNS] + 2 * column], ints[ints[front + r.COLUMNS] + 2 * column + 1]
    variable = ints[node + r.RANK] * ints[network + r.WIDEST_NODE] + argument
    return ints[network + r.DRAWS] + variable * ints[network + r.DRAW_COUNT]


@inlined
def _draw_variable(ints: Ints, reals: Reals, network: int, front: int, own: int, draw: int, state: int) -> None:
    """A flat variable takes its target, so that what does not depend on it comes out right."""
    width = ints[front + r.WIDTH]
    equation = equation_at(form_of(ints, front), width, own)
    value = reals[equation + TARGET]
    if reals[equation + VARIANCE] < inf:
        value += sqrt(reals[equation + VARIANCE]) * prng.normal(state)
    for column in range(own + 1, width):
        value -= reals[equation + COEFFICIENTS + column] * reals[_draws_of(ints, network, front, column) + draw]
    reals[_draws_of(ints, network, front, own) + draw] = value


@inlined
def _add_peak(ints: Ints, reals: Reals, network: int) -> None:
    """A variable that the later ones fix has a mass of 1."""
    node = ints[network + r.LAST_ELIMINATED]
    while node != 0 and ints[node + r.RANK] >= 0:
        front = ints[node + r.FRONT]
        for own in range(ints[node + r.SIZE]):
            variance = reals[equation_at(form_of(ints, front), ints[front + r.WIDTH], own) + VARIANCE]
            reals[network + r.LOG_PEAK] -= 0.5 * log(2.0 * pi * variance) if 0.0 < variance < inf else 0.0
        node = ints[node + r.PREVIOUS]


@kernel
def draw_case(ints: Ints, reals: Reals, network: int, share: float) -> None:
    """The case takes over each draw with its `share` of the weight of the cluster's cases so far."""
    _add_peak(ints, reals, network)
    state = ints[network + r.DRAW_SEED]
    for draw in range(ints[network + r.DRAW_COUNT]):
        state = prng.mix(state, 1)
        node = ints[network + r.LAST_ELIMINATED] if prng.uniform(state) < share else 0
        while node != 0 and ints[node + r.RANK] >= 0:
            for own in range(ints[node + r.SIZE] - 1, -1, -1):
                state = prng.mix(state, 1)
                _draw_variable(ints, reals, network, ints[node + r.FRONT], own, draw, state)
            count_work(ints, 1)
            node = ints[node + r.PREVIOUS]
    ints[network + r.DRAW_SEED] = state
