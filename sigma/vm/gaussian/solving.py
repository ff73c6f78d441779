"""Solving a network in two halves, between which the discrete network is solved.

`weigh` finds the likelihood of each case of a cluster's switches, and perceives that on a hidden distribution over
them. `believe` reads that distribution's belief, and mixes the cases' Gaussians by it.
"""

from __future__ import annotations

from math import inf

import numpy as np

from sigma.vm.addressing import Cell
from sigma.vm.gaussian import drawing, records as r
from sigma.vm.gaussian.building import start_twins
from sigma.vm.gaussian.clusters import (
    case_of,
    choose,
    find_clusters,
    is_recorded,
    needs_normaliser,
    rule_of,
)
from sigma.vm.gaussian.elimination import EVERY_NODE, NO_NODE, copy_belief, eliminate, lay_out, pass_back
from sigma.vm.gaussian.forms import COEFFICIENTS, TARGET, form_size
from sigma.vm.gaussian.learning import is_default, teach
from sigma.vm.gaussian.records import ARENA, NEXT, push, refuse, take
from sigma.vm.header import APPROXIMATE, FAULT, LEARNING, LOG_EVIDENCE, MODE, RECORDING, WEIGHING
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import fill, finite

# A percept is a plain float, so a case that is possible is never said to be less likely than this.
LEAST_LIKELIHOOD = 1e-280
# How far, as a logarithm, a case falls behind for each infinite density that another has and it lacks.
OUTWEIGHED = 1e4


@inlined
def _case_count(ints: Ints, cluster: int) -> int:
    return ints[cluster + r.SWITCH_CASES] * ints[cluster + r.OPTION_CASES]


@inlined
def _peak(reals: Reals, start: int, count: int) -> float:
    peak = -inf
    for k in range(count):
        peak = max(peak, reals[start + k])
    return peak


@inlined
def _normalise_logarithms(reals: Reals, start: int, count: int) -> float:
    """Turn logarithms into shares. Gives the logarithm of their total."""
    peak, total = _peak(reals, start, count), 0.0
    if count == 1 or peak == -inf:
        fill(reals, start, count, (1.0 if peak > -inf else 0.0))
        return peak
    for k in range(start, start + count):
        reals[k] = np.exp(reals[k] - peak)
        total += reals[k]
    for k in range(start, start + count):
        reals[k] /= total
    return peak + np.log(total)


@kernel
def _weigh_cases(ints: Ints, reals: Reals, network: int, cluster: int, unseen: int, informed: bool) -> int:
    """A table of each case's share among those with its switches, followed by the log total for each of those."""
    count, options, most = _case_count(ints, cluster), ints[cluster + r.OPTION_CASES], 0
    table = take(ints, network + ARENA, 2 * count)
    if table == 0 or (informed and not lay_out(ints, network, cluster, unseen)):
        return 0
    for case in range(count):
        weight = choose(ints, reals, cluster, case // options, case % options)
        total, ints[table + count + case] = np.log(weight), 0
        if informed and weight > 0.0:
            own = eliminate(ints, reals, network, cluster, True)
            if unseen != EVERY_NODE or ints[network + r.FLAT_COUNT] == 0:  # an improper prior has a total of 1
                total, ints[table + count + case] = total + own, ints[network + r.INFINITIES]
            most = max(most, ints[table + count + case]) if total > -inf else most
        reals[table + case] = total
    for case in range(count):
        reals[table + case] -= OUTWEIGHED * (most - ints[table + count + case])
    for switches in range(count // options):
        reals[table + count + switches] = _normalise_logarithms(reals, table + switches * options, options)
    return table


@inlined
def _varies(reals: Reals, start: int, count: int) -> bool:
    varies = False
    for k in range(1, count):
        varies |= reals[start + k] != reals[start]
    return varies


@kernel
def _send_to_host(ints: Ints, reals: Reals, cluster: int, field: int, logarithms: int) -> float:
    """Write a weight for each case of the switches on a row buffer of the joint row.

    Gives the logarithm of their scale.
    """
    host, count = ints[cluster + r.HOST], ints[cluster + r.SWITCH_CASES]
    peak = _peak(reals, logarithms, count)
    if _varies(reals, logarithms, count):
        row_buffer = ints[ints[host + r.RULE] + field]
        for column in range(ints[row_buffer + row_buffers.WIDTH]):
            logarithm = reals[logarithms + case_of(ints, host, column)]
            if logarithm > -inf:
                address = row_buffers.reach(ints, row_buffer, ints[host + r.JOINT_ROW], column)
                reals[address] = max(np.exp(logarithm - peak), LEAST_LIKELIHOOD)
    return peak


@kernel
def _weigh_cluster(ints: Ints, reals: Reals, network: int, cluster: int) -> None:
    count, switches = _case_count(ints, cluster), ints[cluster + r.SWITCH_CASES]
    informed = ints[cluster + r.OBSERVED] != 0 or ints[network + r.UNDIRECTED] != 0
    shares = ints[cluster + r.SHARES] = _weigh_cases(ints, reals, network, cluster, NO_NODE, informed)
    if shares != 0 and needs_normaliser(ints, network):
        normaliser = ints[cluster + r.NORMALISERS] = _weigh_cases(ints, reals, network, cluster, EVERY_NODE, True)
        if normaliser != 0:
            for k in range(count, count + switches):
                reals[shares + k] -= reals[normaliser + k] if reals[normaliser + k] > -inf else 0.0
            _send_to_host(ints, reals, cluster, r.JOINT_ACTIONS, normaliser + count)
    if ints[FAULT] == 0:
        scale = _send_to_host(ints, reals, cluster, r.JOINT_PERCEPTS, shares + count)
        reals[LOG_EVIDENCE] += scale
        if not scale > -inf:
            refuse(ints, r.CONTRADICTION, rule_of(ints, cluster))


@fallible
@kernel
def weigh(ints: Ints, reals: Reals, network: Cell) -> None:
    """A cluster with one case is left for `believe`, which can weigh it in passing."""
    start_twins(ints, reals, network)
    find_clusters(ints, network)
    cluster = ints[network + r.CLUSTERS]
    while cluster != 0 and ints[FAULT] == 0:
        if _case_count(ints, cluster) > 1 or needs_normaliser(ints, network):
            _weigh_cluster(ints, reals, network, cluster)
        cluster = ints[cluster + NEXT]


@inlined
def _receive_from_host(ints: Ints, reals: Reals, cluster: int, field: int, out: int) -> None:
    """The probability of each case of the switches, from a row buffer of the joint row."""
    host = ints[cluster + r.HOST]
    fill(reals, out, ints[cluster + r.SWITCH_CASES], (1.0 if host == 0 else 0.0))
    if host != 0:
        row_buffer, row = ints[ints[host + r.RULE] + field], ints[host + r.JOINT_ROW]
        for column in range(ints[row_buffer + row_buffers.WIDTH]):
            reals[out + case_of(ints, host, column)] += row_buffers.cell(ints, reals, row_buffer, row, column)


@kernel
def _add_belief(ints: Ints, reals: Reals, network: int, cluster: int, node: int, field: int, weight: float) -> None:
    size = ints[node + r.SIZE]
    option = take(ints, network + ARENA, r.FORM + form_size(size))
    if option == 0:
        return
    if ints[node + field] in (ints[node + r.VACUOUS], ints[node + r.PERCEPT]):
        ints[node + field] = 0
    push(ints, node + field, option)
    merged = ints[cluster + r.IS_MERGED]
    ints[option + r.EQUATIONS], reals[option + r.WEIGHT], reals[option + r.MERGED] = option + r.FORM, weight, merged
    ints[APPROXIMATE] |= merged
    copy_belief(ints, reals, network, node, option + r.FORM)
    for equation in range(option + r.FORM, option + r.FORM + form_size(size), COEFFICIENTS + size):
        if not finite(reals[equation + TARGET]):
            refuse(ints, r.OVERFLOW, rule_of(ints, cluster))


@inlined
def _teaches(ints: Ints, factor: int) -> bool:
    return ints[factor + r.RULE] != 0 and ints[ints[factor + r.RULE] + r.LEARNER] != 0


@inlined
def _is_untaught(ints: Ints, reals: Reals, factor: int) -> bool:
    """Whether a factor that teaches has unknown reals, and only a default to say of them."""
    learner = ints[ints[factor + r.RULE] + r.LEARNER]
    return ints[factor + r.HOME] != 0 and is_default(ints, reals, learner, ints[factor + r.BLOCK])


@kernel
def _solve_again(ints: Ints, reals: Reals, network: int, cluster: int, with_defaults: bool) -> bool:
    """Take the equations of untaught factors out, or put them back. Tells whether there are any."""
    factor, found = ints[cluster + r.FACTORS], False
    while factor != 0:
        if _teaches(ints, factor) and _is_untaught(ints, reals, factor):
            ints[factor + r.HEIGHT], found = ints[ints[factor + r.RULE] + r.FUNCTION_HEIGHT] * with_defaults, True
        factor = ints[factor + NEXT]
    if found:
        eliminate(ints, reals, network, cluster, False)
        pass_back(ints, reals, network, True)
    return found


@kernel
def _teach_each(ints: Ints, reals: Reals, network: int, cluster: int, weight: float, untaught: bool) -> bool:
    factor, taught = ints[cluster + r.FACTORS], False
    while factor != 0:
        if _teaches(ints, factor) and _is_untaught(ints, reals, factor) == untaught:
            taught |= teach(ints, reals, network, factor, weight, _case_count(ints, cluster) == 1)
        factor = ints[factor + NEXT]
    return taught


@inlined
def _teach_case(ints: Ints, reals: Reals, network: int, cluster: int, weight: float) -> None:
    """A default knows nothing of the data's scale, so it has a say only if without it nothing could be learned."""
    if not _solve_again(ints, reals, network, cluster, False):
        _teach_each(ints, reals, network, cluster, weight, False)
        return
    taught = _teach_each(ints, reals, network, cluster, weight, True)
    if taught:
        _teach_each(ints, reals, network, cluster, weight, False)
    _solve_again(ints, reals, network, cluster, True)
    if not taught:
        _teach_each(ints, reals, network, cluster, weight, True)
        _teach_each(ints, reals, network, cluster, weight, False)


@kernel
def _believe_case(ints: Ints, reals: Reals, network: int, cluster: int, weight: float, so_far: float) -> None:
    """The case has been eliminated. `so_far` is its weight and that of the cases before it."""
    if ints[network + r.DRAW_COUNT] != 0:
        drawing.draw_case(ints, reals, network, weight / so_far)
    factor, teaching = ints[cluster + r.FACTORS], False
    while factor != 0 and ints[MODE] & LEARNING != 0 and ints[cluster + r.OBSERVED] != 0 and not teaching:
        teaching, factor = _teaches(ints, factor), ints[factor + NEXT]
    pass_back(ints, reals, network, teaching)
    node = ints[network + r.LAST_ELIMINATED]
    while node != 0 and ints[node + r.RANK] >= 0:
        _add_belief(ints, reals, network, cluster, node, r.BELIEF, weight)
        node = ints[node + r.PREVIOUS]
    if teaching:
        _teach_case(ints, reals, network, cluster, weight)


@kernel
def _believe_mixture(ints: Ints, reals: Reals, network: int, cluster: int) -> None:
    count, options, shares = _case_count(ints, cluster), ints[cluster + r.OPTION_CASES], ints[cluster + r.SHARES]
    chances = take(ints, network + ARENA, count // options)
    if chances == 0:
        return
    _receive_from_host(ints, reals, cluster, r.JOINT_BELIEFS, chances)
    so_far, faintest = 0.0, _peak(reals, shares + count, count // options) + np.log(LEAST_LIKELIHOOD)
    for case in range(count):
        switches = case // options
        weight = reals[chances + switches] * reals[shares + case]
        if weight > 0.0 and ints[FAULT] == 0:
            ints[APPROXIMATE] |= weight > 1e-12 and reals[shares + count + switches] < faintest
            choose(ints, reals, cluster, switches, case % options)
            if eliminate(ints, reals, network, cluster, False) == -inf:
                refuse(ints, r.CONTRADICTION, rule_of(ints, cluster))
            so_far += weight
            _believe_case(ints, reals, network, cluster, weight, so_far)


@inlined
def _believe_lone_case(ints: Ints, reals: Reals, network: int, cluster: int) -> None:
    weighs = ints[MODE] & WEIGHING != 0 and ints[cluster + r.OBSERVED] != 0
    choose(ints, reals, cluster, 0, 0)
    total = eliminate(ints, reals, network, cluster, weighs)
    reals[LOG_EVIDENCE] += total
    if not total > -inf:
        refuse(ints, r.CONTRADICTION, rule_of(ints, cluster))
    _believe_case(ints, reals, network, cluster, 1.0, 1.0)


@kernel
def _predict(ints: Ints, reals: Reals, network: int, cluster: int, node: int) -> None:
    """A row's belief apart from its own percept. What the discrete network knew without the cluster is reweighed."""
    count, options, normaliser = (
        _case_count(ints, cluster),
        ints[cluster + r.OPTION_CASES],
        ints[cluster + r.NORMALISERS],
    )
    shares = _weigh_cases(ints, reals, network, cluster, node, True)
    chances = take(ints, network + ARENA, count // options)
    if ints[FAULT] != 0:
        return
    _receive_from_host(ints, reals, cluster, r.JOINT_PREDICTIONS, chances)
    for k in range(count // options):
        sent = reals[normaliser + count + k] if normaliser != 0 and reals[normaliser + count + k] > -inf else 0.0
        reals[chances + k] = np.log(reals[chances + k]) + reals[shares + count + k] - sent
    _normalise_logarithms(reals, chances, count // options)
    for case in range(count):
        weight = reals[chances + case // options] * reals[shares + case]
        if weight > 0.0:
            choose(ints, reals, cluster, case // options, case % options)
            eliminate(ints, reals, network, cluster, False)
            pass_back(ints, reals, network, False)
            _add_belief(ints, reals, network, cluster, node, r.PREDICTION, weight)


@fallible
@kernel
def believe(ints: Ints, reals: Reals, network: Cell) -> None:
    """Give each row its belief, and its prediction if it is recorded, and teach the functions."""
    if ints[network + r.DRAW_COUNT] != 0:
        drawing.make_room(ints, reals, network)
    cluster = ints[network + r.CLUSTERS]
    while cluster != 0 and ints[FAULT] == 0 and lay_out(ints, network, cluster, NO_NODE):
        if ints[cluster + r.SHARES] != 0:
            _believe_mixture(ints, reals, network, cluster)
        else:
            _believe_lone_case(ints, reals, network, cluster)
        node = ints[cluster + r.NODES] if ints[MODE] & RECORDING != 0 else 0
        while node != 0 and ints[FAULT] == 0:
            if ints[node + r.PERCEPT] == 0:
                ints[node + r.PREDICTION] = ints[node + r.BELIEF]
            elif is_recorded(ints, node):
                _predict(ints, reals, network, cluster, node)
            node = ints[node + NEXT]
        cluster = ints[cluster + NEXT]
