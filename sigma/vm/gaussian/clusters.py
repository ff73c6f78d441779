"""Splitting a network into clusters, which known values keep apart, and stepping through a cluster's cases."""

from __future__ import annotations

from sigma.vm.gaussian import records as r
from sigma.vm.gaussian.building import add_mixture
from sigma.vm.gaussian.records import ARENA, NEXT, push, refuse, take_record
from sigma.vm.header import FAULT, MODE, RECORDING, WEIGHING
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import find_root

MOST_CASES = 2**16


@inlined
def needs_normaliser(ints: Ints, network: int) -> bool:
    return ints[network + r.UNDIRECTED] != 0 and ints[MODE] & WEIGHING != 0


@inlined
def is_recorded(ints: Ints, node: int) -> bool:
    return ints[node + r.RECORDED] != 0 and ints[MODE] & RECORDING != 0


@inlined
def switch_count(ints: Ints, factor: int) -> int:
    return ints[ints[factor + r.RULE] + r.SWITCH_COUNT] if ints[factor + r.RULE] != 0 else 0


@inlined
def switch_at(ints: Ints, factor: int, number: int) -> int:
    return ints[factor + r.SWITCHES] + number * r.SWITCH_FIELDS


@inlined
def _root(ints: Ints, factor: int) -> int:
    return find_root(ints, factor, r.ROOT)


@inlined
def _add_percepts(ints: Ints, network: int) -> None:
    """A perceived point takes the place of its node, unless the network must also be solved without it."""
    for k in range(ints[network + r.NODE_COUNT]):
        node = ints[ints[network + r.ORDER] + k]
        if ints[node + r.PERCEPT] == 0:
            continue
        if ints[node + r.POINT] != 0 and not (needs_normaliser(ints, network) or is_recorded(ints, node)):
            ints[node + r.VALUES] = ints[node + r.POINT]
            continue
        factor = add_mixture(ints, network, node, ints[node + r.PERCEPT])
        if factor != 0:
            ints[factor + r.PERCEIVES] = node
    node = ints[network + r.COPIES]
    while node != 0:
        ints[node + r.VALUES], node = ints[node + r.POINT], ints[node + NEXT]


@inlined
def _link(ints: Ints, factor: int) -> None:
    previous = 0
    for k in range(ints[factor + r.WIDTH]):
        node = ints[ints[factor + r.COLUMNS] + 2 * k]
        if ints[node + r.VALUES] != 0 or node == previous:
            continue
        if ints[node + r.FIRST_USER] == 0:
            ints[node + r.FIRST_USER] = factor
        ints[_root(ints, factor) + r.ROOT], previous = _root(ints, ints[node + r.FIRST_USER]), node


@inlined
def _enrol_factor(ints: Ints, network: int, factor: int) -> None:
    root = _root(ints, factor)
    cluster = ints[root + r.CLUSTER]
    if cluster == 0:
        cluster = ints[root + r.CLUSTER] = take_record(ints, network + ARENA, r.CLUSTER_FIELDS, 0)
        if cluster == 0:
            return
        ints[cluster + r.SWITCH_CASES] = ints[cluster + r.OPTION_CASES] = 1
        push(ints, network + r.CLUSTERS, cluster)
    push(ints, cluster + r.FACTORS, factor)
    ints[cluster + r.OPTION_CASES] = min(ints[cluster + r.OPTION_CASES] * max(ints[factor + r.OPTION_COUNT], 1), 2**31)
    k = 0
    while k < ints[factor + r.WIDTH] and ints[cluster + r.OBSERVED] == 0:
        ints[cluster + r.OBSERVED], k = int(ints[ints[ints[factor + r.COLUMNS] + 2 * k] + r.PERCEPT] != 0), k + 1


@inlined
def _enrol_node(ints: Ints, node: int) -> None:
    if ints[node + r.FIRST_USER] != 0:
        cluster = ints[_root(ints, ints[node + r.FIRST_USER]) + r.CLUSTER]
        last = ints[cluster + r.LAST_NODE]
        ints[last + NEXT if last != 0 else cluster + r.NODES] = ints[cluster + r.LAST_NODE] = node
        ints[node + NEXT] = 0


@inlined
def _switch_with_key(ints: Ints, factor: int, key: int) -> int:
    for k in range(switch_count(ints, factor)):
        if ints[switch_at(ints, factor, k) + r.ROW_KEY] == key:
            return switch_at(ints, factor, k)
    return 0


@inlined
def _is_open(ints: Ints, switch: int) -> bool:
    """Whether an instance depends on a switch whose value is not known."""
    return ints[switch + r.VALUE] < 0 and ints[switch + r.FUNCTION_STRIDE] != 0


@kernel
def _can_host(ints: Ints, cluster: int, host: int) -> bool:
    factor = ints[cluster + r.FACTORS]
    while factor != 0:
        for k in range(switch_count(ints, factor)):
            switch = switch_at(ints, factor, k)
            if _is_open(ints, switch) and _switch_with_key(ints, host, ints[switch + r.ROW_KEY]) == 0:
                return False
        factor = ints[factor + NEXT]
    return True


@inlined
def rule_of(ints: Ints, cluster: int) -> int:
    """One of a cluster's conditionals, for an error to name."""
    factor = ints[cluster + r.HOST] if ints[cluster + r.HOST] != 0 else ints[cluster + r.FACTORS]
    while ints[factor + r.RULE] == 0 and ints[factor + NEXT] != 0:
        factor = ints[factor + NEXT]
    return ints[factor + r.RULE]


@kernel
def _number_switches(ints: Ints, cluster: int) -> None:
    """Give each open switch a digit of the case."""
    factor = ints[cluster + r.FACTORS]
    while factor != 0:
        for k in range(switch_count(ints, factor)):
            switch = switch_at(ints, factor, k)
            if not _is_open(ints, switch):
                continue
            host = ints[cluster + r.HOST] if ints[cluster + r.HOST] != 0 else factor
            while ints[cluster + r.HOST] == 0 and host != 0 and not _can_host(ints, cluster, host):
                host = ints[host + NEXT]
            if host == 0:
                refuse(ints, r.NO_HOST, ints[factor + r.RULE])
                return
            ints[cluster + r.HOST], shared = host, _switch_with_key(ints, host, ints[switch + r.ROW_KEY])
            if ints[shared + r.PLACE] == 0:
                ints[shared + r.PLACE] = ints[cluster + r.SWITCH_CASES]
                ints[cluster + r.SWITCH_CASES] *= ints[shared + r.RANGE]
            ints[switch + r.PLACE] = ints[shared + r.PLACE]
        factor = ints[factor + NEXT]
    if ints[cluster + r.SWITCH_CASES] * ints[cluster + r.OPTION_CASES] > MOST_CASES:
        refuse(ints, r.TOO_MANY_CASES, rule_of(ints, cluster))


@kernel
def find_clusters(ints: Ints, network: int) -> None:
    """Each cluster gets its factors in the order in which they were added, and its nodes in that of elimination."""
    ints[network + r.CLUSTERS] = 0
    _add_percepts(ints, network)
    factor = ints[network + r.ALL_FACTORS]
    while factor != 0:
        _link(ints, factor)
        factor = ints[factor + NEXT]
    factor = ints[network + r.ALL_FACTORS]
    while factor != 0 and ints[FAULT] == 0:
        following = ints[factor + NEXT]
        _enrol_factor(ints, network, factor)
        factor = following
    if ints[FAULT] != 0:
        return
    node = ints[network + r.COPIES]
    while node != 0:
        following = ints[node + NEXT]
        _enrol_node(ints, node)
        node = following
    for k in range(ints[network + r.NODE_COUNT]):
        _enrol_node(ints, ints[ints[network + r.ORDER] + k])
    cluster = ints[network + r.CLUSTERS]
    while cluster != 0 and ints[FAULT] == 0:
        _number_switches(ints, cluster)
        cluster = ints[cluster + NEXT]


@kernel
def choose(ints: Ints, reals: Reals, cluster: int, switches: int, options: int) -> float:
    """Point each factor at its equations in one case. Gives the options' weight, or 0 if a percept rules it out."""
    factor, weight, ints[cluster + r.IS_MERGED] = ints[cluster + r.FACTORS], 1.0, 0
    while factor != 0:
        option, count = ints[factor + r.OPTIONS], ints[factor + r.OPTION_COUNT]
        if count == 0:
            ints[factor + r.BLOCK] = ints[ints[ints[factor + r.LEADER] + r.CHOSEN] + r.AFFINES]
        else:
            if count > 1:
                for _ in range(options % count):
                    option = ints[option + NEXT]
                options //= count
            weight *= reals[option + r.WEIGHT]
            ints[cluster + r.IS_MERGED] |= reals[option + r.MERGED] != 0.0
            ints[factor + r.CHOSEN], ints[factor + r.BLOCK] = option, ints[option + r.EQUATIONS]
        for k in range(switch_count(ints, factor)):
            switch = switch_at(ints, factor, k)
            value = ints[switch + r.VALUE]
            if ints[switch + r.PLACE] != 0:
                value = switches // ints[switch + r.PLACE] % ints[switch + r.RANGE]
                if ints[switch + r.LIKELIHOOD] != 0 and reals[ints[switch + r.LIKELIHOOD] + value] == 0.0:
                    return 0.0
            ints[factor + r.BLOCK] += value * ints[switch + r.FUNCTION_STRIDE]
        factor = ints[factor + NEXT]
    return weight


@inlined
def case_of(ints: Ints, host: int, column: int) -> int:
    """The case of the switches that a column of the host's joint row stands for."""
    case = 0
    for k in range(switch_count(ints, host)):
        switch = switch_at(ints, host, k)
        case += column // ints[switch + r.JOINT_STRIDE] % ints[switch + r.RANGE] * ints[switch + r.PLACE]
    return case
