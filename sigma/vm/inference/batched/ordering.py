"""Finding an order in which to sum out a component's rows, or that none fits the budget.

Up to three heuristics are tried. Min-weight takes the row with the smallest table first. A frontal sweep keeps to the
neighbours of the last row, and suits strips. Min-fill takes the row that joins the fewest others, and suits irregular
graphs. It is tried again with noise in its scores while that costs little beside the best order so far (Kask and
others, 2011). All work on the quotient graph, in which each row lists the scopes of the tables that hold it (George and
Liu, 1980), so a row with a million factors costs little.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import prng
from sigma.vm.header import FAULT
from sigma.vm.inference.batched import graphs
from sigma.vm.inference.batched.batches import Network
from sigma.vm.inference.batched.graphs import Component, Edge, Node, nodes_of
from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage import arenas
from sigma.vm.storage.arenas import claim
from sigma.vm.storage.memory import copy

# No table can have more cells than this, or more axes than the second beyond those of a factor.
MOST_CELLS, MOST_AXES = 2.0**31, 32
# A row in more tables than this is looked at only once in each round.
CROWDED = 64
# What the best order must cost for each row to be worth a sweep, a search by fill, and each further search.
CHEAP, COSTLY, VERY_COSTLY = 32.0, 2048.0, 2.0**15
# Fill orders only so many last rows, and only in a component of at most so many.
LAST_BY_FILL, MOST_BY_FILL = 512, 20_000

# The attempts after the first by fill have noise.
BY_WEIGHT, BY_SWEEP, BY_FILL, ATTEMPTS = 0, 1, 2, 34

# A node's RANK, until it is known. Meanwhile LARGEST counts its tables, and POSITION links a stack or has its score.
WAITING, STACKED = -1, -2
STALE, TOO_LARGE = -1, 2**62


@record
class Scope(Record):
    """The record goes on with a Link for each row."""

    COUNT: int  # 0 once the table has been multiplied into another


@record
class Link(Record):
    NODE: int
    SCOPE: int
    NEXT: int  # among those of its node


@record
class Search(Record):
    NETWORK: int
    FIRST: int  # the array that takes the order
    NEXT: int
    END: int
    COSTED: int  # the row that last was
    NEIGHBOURS: int  # an array of its neighbours
    NEIGHBOUR_COUNT: int
    FRONT: int  # another, for those of the row that was last eliminated


@inlined
def _links_of(ints: Ints, scope: int) -> range:
    return range(scope + Scope.SIZE, scope + Scope.SIZE + ints[scope + Scope.COUNT] * Link.SIZE, Link.SIZE)


@kernel
def _add_scope(ints: Ints, network: int, nodes: int, count: int, step: int) -> None:
    """A table over one row joins nothing."""
    scope = claim(ints, network + Network.ARENA, Scope.SIZE + count * Link.SIZE) if count > 1 else 0
    if scope != 0:
        ints[scope + Scope.COUNT] = count
        for link in _links_of(ints, scope):
            node, nodes = ints[nodes], nodes + step
            ints[link + Link.NODE], ints[link + Link.SCOPE] = node, scope
            ints[link + Link.NEXT], ints[node + Node.TABLES] = ints[node + Node.TABLES], link
            ints[node + Node.LARGEST] += 1


@kernel
def _cost(ints: Ints, search: int, node: int, most: float) -> float:
    """The cells of the table that summing out a row needs: 0 if one that it is in will do, or infinite past `most`."""
    network, neighbours = ints[search + Search.NETWORK], ints[search + Search.NEIGHBOURS]
    ints[network + Network.TICK] += 1
    tick = ints[node + Node.MARK] = ints[network + Network.TICK]
    cells, count, widest, at = float(max(graphs.width_of(ints, node), 2)), 0, 1, node + Node.TABLES
    while ints[at] != 0:
        scope = ints[ints[at] + Link.SCOPE]
        if ints[scope + Scope.COUNT] == 0:
            ints[at] = ints[ints[at] + Link.NEXT]
            continue
        widest, at = max(widest, ints[scope + Scope.COUNT]), ints[at] + Link.NEXT
        for link in _links_of(ints, scope):
            other = ints[link + Link.NODE]
            if ints[other + Node.MARK] != tick:
                ints[other + Node.MARK], ints[neighbours + count], count = tick, other, count + 1
                cells *= max(graphs.width_of(ints, other), 2)
                if count >= max(widest, ints[network + Network.ARITY]) and cells > min(most, MOST_CELLS):
                    return np.inf
    ints[search + Search.COSTED], ints[search + Search.NEIGHBOUR_COUNT] = node, count
    return 0.0 if count < widest else cells


@kernel
def _eliminate(ints: Ints, search: int, node: int, cells: float) -> float:
    """Replace the tables of the row that was last costed by one over its neighbours. Gives the charge to the budget."""
    link = ints[node + Node.TABLES]
    while link != 0:
        scope, link = ints[link + Link.SCOPE], ints[link + Link.NEXT]
        for other in _links_of(ints, scope):
            ints[ints[other + Link.NODE] + Node.LARGEST] -= 1
        ints[scope + Scope.COUNT] = 0
    neighbours, count = ints[search + Search.NEIGHBOURS], ints[search + Search.NEIGHBOUR_COUNT]
    _add_scope(ints, ints[search + Search.NETWORK], neighbours, count, 1)
    ints[node + Node.RANK] = ints[search + Search.NEXT] - ints[search + Search.FIRST]
    ints[ints[search + Search.NEXT]] = node
    ints[search + Search.NEXT] += 1
    # Only the result and the message back to it are held, so a wide row is charged for less than its products.
    return cells * min(max(2.0 / graphs.width_of(ints, node), 0.5), 1.0) if ints[FAULT] == 0 else np.inf


@kernel
def _round(ints: Ints, search: int, component: int, threshold: float, limit: float) -> float:
    """Eliminate every row that costs no more than a threshold, or comes to. Gives the charge, or stops past a limit."""
    charge = 0.0
    for at in nodes_of(ints, component):
        top = ints[at] if ints[ints[at] + Node.RANK] == WAITING else 0
        ints[ints[at] + Node.POSITION] = 0
        while top != 0:
            node, top = top, ints[top + Node.POSITION]
            ints[node + Node.RANK], cells = WAITING, _cost(ints, search, node, threshold)
            if cells <= threshold:
                charge += _eliminate(ints, search, node, cells)
                if charge > limit:
                    return np.inf
                neighbours = ints[search + Search.NEIGHBOURS]
                for place in range(neighbours, neighbours + ints[search + Search.NEIGHBOUR_COUNT]):
                    other = ints[place]
                    if ints[other + Node.RANK] == WAITING and ints[other + Node.LARGEST] <= CROWDED:
                        ints[other + Node.RANK], ints[other + Node.POSITION], top = STACKED, top, other
    return charge


@inlined
def _is_done(ints: Ints, search: int) -> bool:
    return ints[search + Search.NEXT] == ints[search + Search.END]


@kernel
def _by_least_weight(ints: Ints, search: int, component: int, limit: float, left: int) -> float:
    """Go on until no more than some rows are left. Thresholds that double take the place of a priority queue."""
    charge, threshold = 0.0, 2.0
    while ints[search + Search.END] - ints[search + Search.NEXT] > left and charge <= limit:
        before, threshold = ints[search + Search.NEXT], min(2.0 * threshold, 2.0 * limit, MOST_CELLS)
        charge += _round(ints, search, component, threshold, limit - charge)
        if ints[search + Search.NEXT] == before and threshold == min(2.0 * limit, MOST_CELLS):
            return np.inf
    return charge


@kernel
def _cheapest(ints: Ints, search: int, first: int, end: int, most: float, crowding: int) -> int:
    """The first of some waiting nodes that costs least, or 0."""
    best = 0
    for at in range(first, end):
        if ints[ints[at] + Node.RANK] == WAITING and ints[ints[at] + Node.LARGEST] <= crowding:
            cells = _cost(ints, search, ints[at], most)
            if cells < most:
                best, most = ints[at], cells
    return best


@kernel
def _by_sweeping(ints: Ints, search: int, component: int, limit: float) -> float:
    """When the front dies out, it starts again from the next waiting row. Crowded ones wait for a second time round."""
    first, end, front = (
        ints[component + Component.NODES],
        ints[component + Component.NODES_END],
        ints[search + Search.FRONT],
    )
    charge, most, turn = 0.0, min(2.0 * limit, MOST_CELLS) + 1.0, 0
    node = _cheapest(ints, search, first, end, most, CROWDED)
    while not _is_done(ints, search) and charge <= limit:
        while node == 0:
            if turn == 2 * (end - first):
                return np.inf
            at, crowding = first + turn % (end - first), CROWDED if turn < end - first else 1 << 62
            node, turn = _cheapest(ints, search, at, at + 1, most, crowding), turn + 1
        charge += _eliminate(ints, search, node, _cost(ints, search, node, most))
        count = ints[search + Search.NEIGHBOUR_COUNT]
        copy(ints, front, ints[search + Search.NEIGHBOURS], count)
        node = _cheapest(ints, search, front, front + count, most, CROWDED)
        if node == 0 and count >= MOST_AXES // 2:
            return np.inf
    return charge


@kernel
def _fill(ints: Ints, search: int) -> int:
    """The pairs of neighbours of the row last costed that no table yet joins, each weighed by its cells."""
    network, first = ints[search + Search.NETWORK], ints[search + Search.NEIGHBOURS]
    neighbours, tick, total, fill = (
        range(first, first + ints[search + Search.NEIGHBOUR_COUNT]),
        ints[network + Network.TICK],
        0,
        0,
    )
    for at in neighbours:
        total += graphs.width_of(ints, ints[at])
    for at in neighbours:
        ints[network + Network.TICK] += 1
        apart, link = total, ints[ints[at] + Node.TABLES]
        while link != 0:
            for other in _links_of(ints, ints[link + Link.SCOPE]):
                node = ints[other + Link.NODE]
                if (
                    tick <= ints[node + Node.MARK] < ints[network + Network.TICK]
                    and node != ints[search + Search.COSTED]
                ):
                    ints[node + Node.MARK], apart = ints[network + Network.TICK], apart - graphs.width_of(ints, node)
            link = ints[link + Link.NEXT]
        fill += graphs.width_of(ints, ints[at]) * apart
    return fill


@kernel
def _score(ints: Ints, search: int, node: int, most: float, noise: float) -> int:
    """Its fill, with ties broken by its cells."""
    cells = _cost(ints, search, node, most)
    if cells > most:
        return TOO_LARGE
    return (int(min(_fill(ints, search) * (1.0 + noise), 2.0**29)) << 32) + int(cells * (1.0 + noise))


@kernel
def _outdate_scores(ints: Ints, search: int) -> None:
    """Eliminating the row last costed changes the fill of its neighbours, and of any row next to two of them."""
    network, first = ints[search + Search.NETWORK], ints[search + Search.NEIGHBOURS]
    before = ints[network + Network.TICK]
    for at in range(first, first + ints[search + Search.NEIGHBOUR_COUNT]):
        ints[network + Network.TICK] += 1
        ints[ints[at] + Node.POSITION], link = STALE, ints[ints[at] + Node.TABLES]
        while link != 0:
            for other in _links_of(ints, ints[link + Link.SCOPE]):
                node = ints[other + Link.NODE]
                if before < ints[node + Node.MARK] < ints[network + Network.TICK]:
                    ints[node + Node.POSITION] = STALE
                ints[node + Node.MARK] = ints[network + Network.TICK]
            link = ints[link + Link.NEXT]


@kernel
def _by_least_fill(ints: Ints, search: int, component: int, limit: float, seed: int) -> float:
    """The rows that wait are kept in the rest of the order's array. A seed of 0 adds no noise."""
    charge, most = _by_least_weight(ints, search, component, limit, LAST_BY_FILL), min(2.0 * limit, MOST_CELLS)
    end, state = ints[search + Search.NEXT], seed
    for at in nodes_of(ints, component):
        if ints[ints[at] + Node.RANK] == WAITING:
            ints[end], ints[ints[at] + Node.POSITION], end = ints[at], STALE, end + 1
    while not _is_done(ints, search) and charge <= limit:
        place, least = 0, TOO_LARGE
        for at in range(ints[search + Search.NEXT], end):
            if ints[ints[at] + Node.POSITION] == STALE:
                state = prng.mix(state, 0)
                noise = prng.uniform(state) if seed != 0 else 0.0
                ints[ints[at] + Node.POSITION] = _score(ints, search, ints[at], most, noise)
            if ints[ints[at] + Node.POSITION] < least:
                place, least = at, ints[ints[at] + Node.POSITION]
        if place == 0:
            return np.inf
        best, ints[place] = ints[place], ints[ints[search + Search.NEXT]]
        charge += _eliminate(ints, search, best, _cost(ints, search, best, most))
        _outdate_scores(ints, search)
    return charge


@kernel
def _search(ints: Ints, network: int, component: int, order: int, heuristic: int, limit: float) -> float:
    """Write an order into an array, and give its charge, which is infinite past the limit or after a fault."""
    room = MOST_AXES + ints[network + Network.ARITY]
    search = claim(ints, network + Network.ARENA, Search.SIZE + 2 * room)
    if ints[FAULT] != 0:
        return np.inf
    ints[search + Search.NETWORK], ints[search + Search.FIRST], ints[search + Search.NEXT] = network, order, order
    ints[search + Search.END] = order + len(nodes_of(ints, component)) - ints[component + Component.KEPT]
    ints[search + Search.NEIGHBOURS], ints[search + Search.FRONT] = search + Search.SIZE, search + Search.SIZE + room
    for at in nodes_of(ints, component):
        ints[ints[at] + Node.RANK], ints[ints[at] + Node.TABLES], ints[ints[at] + Node.LARGEST] = WAITING, 0, 0
    for k in range(ints[component + Component.KEPT]):
        node = ints[ints[search + Search.END] + k] = ints[ints[component + Component.NODES_END] - 1 - k]
        ints[node + Node.RANK] = STACKED
    for at in graphs.factors_of(ints, component):
        edges = graphs.edges_of(ints, ints[at])
        _add_scope(ints, network, edges.start + Edge.NODE, len(edges), Edge.SIZE)
    if ints[FAULT] != 0 or _round(ints, search, component, 0.0, limit) != 0.0:
        return np.inf
    if heuristic == BY_WEIGHT:
        charge = _by_least_weight(ints, search, component, limit, 0)
    elif heuristic == BY_SWEEP:
        charge = _by_sweeping(ints, search, component, limit)
    else:
        charge = _by_least_fill(ints, search, component, limit, heuristic - BY_FILL)
    return charge if charge <= limit else np.inf


@inlined
def _is_worth_trying(heuristic: int, charge: float, count: int) -> bool:
    if heuristic == BY_SWEEP:
        return charge > CHEAP * count
    retries = heuristic - BY_FILL
    is_costly = charge > COSTLY * count if retries == 0 else VERY_COSTLY * count * retries < charge < np.inf
    return is_costly and count <= MOST_BY_FILL


@kernel
def find(ints: Ints, network: int, component: int) -> int:
    """An array of the component's nodes in the best order found, or 0 if none fits the budget or there is a fault."""
    count, budget = len(nodes_of(ints, component)), float(ints[network + Network.BUDGET])
    order = claim(ints, network + Network.ARENA, 2 * count)
    if order == 0:
        return 0
    position, best, spare, least = arenas.position(ints, network + Network.ARENA), 0, order, np.inf
    for heuristic in range(ATTEMPTS):
        if heuristic == BY_WEIGHT or (budget > 0.0 and _is_worth_trying(heuristic, least, count)):
            charge = _search(ints, network, component, spare, heuristic, min(least, budget))
            arenas.rewind(ints, network + Network.ARENA, position)
            if charge < least:
                best, spare, least = spare, 2 * order + count - spare, charge
    return best if ints[FAULT] == 0 else 0
