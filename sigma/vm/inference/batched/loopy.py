"""Damped loopy belief propagation on a component, a row at a time, with the Bethe estimate of its total.

Only the messages from rows to factors are kept. A row that is observed, or has one factor, is *fixed*: its message
never changes. So each solve first lists the edges that can change, side by side, and the sweeps read only that list.
"""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.header import CHANGE, FAULT, TOTAL
from sigma.vm.inference import convergence
from sigma.vm.inference.batched import factors, graphs
from sigma.vm.inference.batched.batches import Batch, Network
from sigma.vm.inference.batched.factors import NO_CELL
from sigma.vm.inference.batched.graphs import Component, Edge, Factor, Node, edges_at, edges_of, nodes_of
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage.arenas import claim
from sigma.vm.storage.memory import copy, fill, larger
from sigma.vm.tensor import lines
from sigma.vm.tensor.log_domain import PLAIN, accumulate, inverse, merge, narrowed, times


@record
class Visit(Record):
    """A row in the list. The record goes on with a Link for each of its edges. Addresses are of first live cells."""

    NODE: int
    COUNT: int  # of live cells
    BASE: int  # the product of its local evidence and the messages that are not listed
    LINKS: int  # their count
    IS_BINARY: int  # whether it has two values and few links, each of them a matrix to another row with two


@record
class Link(Record):
    EDGE: int
    MESSAGE: int
    MATRIX: int  # the factor, or 0 unless it is pairwise and can be read in place
    STRIDE: int
    SOURCE: int  # the other row's message
    SOURCE_COUNT: int
    SOURCE_STRIDE: int


@record
class Odds(Record):
    """For one link of a binary row: the product before it, and the message that it brings."""

    NO: int
    YES: int
    TO_NO: int
    TO_YES: int


# A row with more links than this has its running products rescaled.
MOST_BINARY_LINKS = 16


@inlined
def _live_count(ints: Ints, node: int) -> int:
    return ints[node + Node.HIGH] - ints[node + Node.LOW]


@inlined
def _is_fixed(ints: Ints, node: int) -> bool:
    return ints[node + Node.DEGREE] == 1 or _live_count(ints, node) == 1


@inlined
def _is_observed_leaf(ints: Ints, node: int) -> bool:
    return ints[node + Node.DEGREE] == 1 and _live_count(ints, node) == 1


@inlined
def _can_change(ints: Ints, own: int) -> bool:
    """Whether the message from an edge's factor can."""
    changes = False
    for edge in edges_of(ints, ints[own + Edge.FACTOR]):
        changes |= edge != own and not _is_fixed(ints, ints[edge + Edge.NODE])
    return changes


@kernel
def plan(ints: Ints, network: int, component: int) -> None:
    """Make room for the list, for each row's base and messages, and for the products of the busiest row."""
    words = cells = work = most = 0
    for at in nodes_of(ints, component):
        degree, width = ints[ints[at] + Node.DEGREE], graphs.width_of(ints, ints[at])
        size = Visit.SIZE + degree * Link.SIZE
        words, most = words + (size if degree > 1 else 0), max(most, size)
        cells, work = cells + (degree + 1) * width, max(work, 2 * (degree + 1) * width)
    start = claim(ints, network + Network.ARENA, words + most + work + cells)
    if start != 0:
        ints[component + Component.PLAN], ints[component + Component.WORK] = start, start + words + most
        cell = start + words + most + work
        for at in nodes_of(ints, component):
            width = graphs.width_of(ints, ints[at])
            ints[ints[at] + Node.TABLES], cell = cell, cell + width
            for place in edges_at(ints, ints[at]):
                ints[ints[place] + Edge.MESSAGE], cell = cell, cell + width


@inlined
def _product_at(ints: Ints, reals: Reals, factor: int, without: int, arithmetic: int) -> float:
    """The messages to a factor, but for one edge's, at the cell that a walk has reached."""
    product = 1.0
    for edge in edges_of(ints, factor):
        if edge != without:
            cell = ints[edge + Edge.MESSAGE] + ints[ints[edge + Edge.NODE] + Node.POSITION]
            product = times(product, reals[cell], arithmetic)
    return product


@kernel
def _receive_any(code: Ints, ints: Ints, reals: Reals, edge: int, out: int, perceiving: bool, arithmetic: int) -> None:
    factor, node = ints[edge + Edge.FACTOR], ints[edge + Edge.NODE]
    cells = factors.cells_of(code, ints, reals, factor, perceiving)
    fill(reals, out, _live_count(ints, node), 0.0)
    offset = factors.first_cell(ints, factor)
    while offset != NO_CELL:
        at = out + ints[node + Node.POSITION] - ints[node + Node.LOW]
        value = times(reals[cells + offset], _product_at(ints, reals, factor, edge, arithmetic), arithmetic)
        reals[at], offset = merge(reals[at], value, arithmetic), factors.next_cell(ints, factor, offset)


@kernel
def _receive_pairwise(ints: Ints, reals: Reals, link: int, out: int, count: int, arithmetic: int) -> None:
    kept, summed = (count, ints[link + Link.STRIDE]), (ints[link + Link.SOURCE_COUNT], ints[link + Link.SOURCE_STRIDE])
    if arithmetic == PLAIN:
        lines.matrix_vector(ints, reals, out, ints[link + Link.MATRIX], ints[link + Link.SOURCE], kept, summed, PLAIN)
    else:
        lines.matrix_vector(
            ints, reals, out, ints[link + Link.MATRIX], ints[link + Link.SOURCE], kept, summed, arithmetic
        )


@inlined
def _receive(
    code: Ints, ints: Ints, reals: Reals, link: int, out: int, count: int, perceiving: bool, arithmetic: int
) -> None:
    """The message from a link's factor."""
    matrix = ints[link + Link.MATRIX]
    if matrix == 0:
        _receive_any(code, ints, reals, ints[link + Link.EDGE], out, perceiving, arithmetic)
    elif (
        arithmetic == PLAIN and count == 2 and ints[link + Link.SOURCE_COUNT] == 2
    ):  # as constants, to unroll the loops
        kept, summed = (2, ints[link + Link.STRIDE]), (2, ints[link + Link.SOURCE_STRIDE])
        lines.matrix_vector(ints, reals, out, matrix, ints[link + Link.SOURCE], kept, summed, PLAIN)
    else:
        _receive_pairwise(ints, reals, link, out, count, arithmetic)


@inlined
def _write_link(ints: Ints, reals: Reals, link: int, edge: int, perceiving: bool) -> None:
    factor, low = ints[edge + Edge.FACTOR], ints[ints[edge + Edge.NODE] + Node.LOW]
    ints[link + Link.EDGE], ints[link + Link.MESSAGE] = edge, ints[edge + Edge.MESSAGE] + low
    matrix = factors.in_place(ints, reals, factor, perceiving) if graphs.arity_of(ints, factor) == 2 else 0
    if matrix != 0:
        other = 2 * edges_of(ints, factor).start + Edge.SIZE - edge
        node, stride = ints[other + Edge.NODE], ints[other + Edge.STRIDE]
        ints[link + Link.STRIDE], ints[link + Link.SOURCE_STRIDE] = ints[edge + Edge.STRIDE], stride
        ints[link + Link.SOURCE] = ints[other + Edge.MESSAGE] + ints[node + Node.LOW]
        ints[link + Link.SOURCE_COUNT] = _live_count(ints, node)
        matrix += low * ints[edge + Edge.STRIDE] + ints[node + Node.LOW] * stride
    ints[link + Link.MATRIX] = matrix


@inlined
def _multiply(reals: Reals, cells: int, other: int, count: int, arithmetic: int) -> float:
    """Multiply into a running product, and keep it in range. Gives what it was divided by for that."""
    mass = lines.multiply(reals, cells, other, count, arithmetic)
    if lines.is_moderate(mass) or mass == 0.0:
        return 1.0
    lines.scale(reals, cells, count, inverse(mass, arithmetic), arithmetic)
    return mass


@inlined
def _damp(reals: Reals, message: int, goal: int, count: int, mass: float, damping: float, arithmetic: int) -> float:
    """Move a message toward a goal, which is normalised. What it rules out is ruled out at once. Gives the change."""
    scale, most, i = inverse(mass, arithmetic), 0.0, 0
    while i < count:
        share = narrowed(times(reals[goal + i], scale, arithmetic), arithmetic)
        old = reals[message + i] if damping != 0.0 else share
        reals[message + i] = 0.0 if reals[goal + i] == 0.0 else share + damping * (old - share)
        most, i = larger(most, abs(share - old)), i + 1
    return most


@inlined
def _update(
    code: Ints, ints: Ints, reals: Reals, visit: int, work: int, count: int, damping: float, perceiving: bool,
    arithmetic: int,
) -> float:  # fmt: skip
    """Send each listed factor the product of the base and the other factors' messages. Gives the greatest change.

    With no damping this is the last visit, which sends only to fixed rows, and leaves the product of all in `work`.
    """
    first, last = visit + Visit.SIZE, visit + Visit.SIZE + (ints[visit + Visit.LINKS] - 1) * Link.SIZE
    after, before, most = work + count, work + 2 * count, 0.0
    fill(reals, work, count, 1.0)
    for link in range(first, last + 1, Link.SIZE):
        lines.move(reals, before, work, count)
        _receive(code, ints, reals, link, before + count, count, perceiving, arithmetic)
        scale, before = _multiply(reals, work, before + count, count, arithmetic), before + 2 * count
        if damping == 0.0 and scale != 1.0:
            accumulate(reals, TOTAL, scale)
    lines.move(reals, after, ints[visit + Visit.BASE], count)
    for link in range(last, first - 1, -Link.SIZE):
        before -= 2 * count
        mass = lines.multiply(reals, before, after, count, arithmetic)
        if mass == 0.0:
            factors.fail_at(ints, ints[visit + Visit.NODE])
            return 0.0
        if damping != 0.0 or not _can_change(ints, ints[link + Link.EDGE]):
            most = larger(most, _damp(reals, ints[link + Link.MESSAGE], before, count, mass, damping, arithmetic))
        _multiply(reals, after, before + count, count, arithmetic)
    return most


@kernel
def _update_any(
    code: Ints, ints: Ints, reals: Reals, visit: int, work: int, damping: float, perceiving: bool, arithmetic: int
) -> float:
    count = ints[visit + Visit.COUNT]
    if arithmetic != PLAIN:
        return _update(code, ints, reals, visit, work, count, damping, perceiving, arithmetic)
    if count == 2:
        return _update(code, ints, reals, visit, work, 2, damping, perceiving, PLAIN)
    return _update(code, ints, reals, visit, work, count, damping, perceiving, PLAIN)


@inlined
def _update_binary(ints: Ints, reals: Reals, visit: int, work: int, damping: float) -> float:
    """`_update` for the commonest kind of row, with its running products in registers."""
    first, last = visit + Visit.SIZE, visit + Visit.SIZE + (ints[visit + Visit.LINKS] - 1) * Link.SIZE
    no, yes, most = reals[ints[visit + Visit.BASE]], reals[ints[visit + Visit.BASE] + 1], 0.0
    for link in range(first, last + 1, Link.SIZE):
        matrix, across, down = ints[link + Link.MATRIX], ints[link + Link.STRIDE], ints[link + Link.SOURCE_STRIDE]
        a, b = reals[ints[link + Link.SOURCE]], reals[ints[link + Link.SOURCE] + 1]
        to_no, to_yes = (
            a * reals[matrix] + b * reals[matrix + down],
            a * reals[matrix + across] + b * reals[matrix + across + down],
        )
        reals[work + Odds.NO], reals[work + Odds.YES], reals[work + Odds.TO_NO], reals[work + Odds.TO_YES] = (
            no,
            yes,
            to_no,
            to_yes,
        )
        no, yes, work = no * to_no, yes * to_yes, work + Odds.SIZE
    no = yes = 1.0
    for link in range(last, first - 1, -Link.SIZE):
        work, message = work - Odds.SIZE, ints[link + Link.MESSAGE]
        a, b = no * reals[work + Odds.NO], yes * reals[work + Odds.YES]
        if a + b == 0.0:
            factors.fail_at(ints, ints[visit + Visit.NODE])
            return 0.0
        scale = 1.0 / (a + b)
        most = larger(most, abs(a * scale - reals[message]))
        for cell, share in ((message, a * scale), (message + 1, b * scale)):
            reals[cell] = 0.0 if share == 0.0 else share + damping * (reals[cell] - share)
        no, yes = no * reals[work + Odds.TO_NO], yes * reals[work + Odds.TO_YES]
    return most


@kernel
def _begin(ints: Ints, reals: Reals, component: int, arithmetic: int) -> bool:
    """Each row first sends its local evidence."""
    for at in nodes_of(ints, component):
        node = ints[at]
        low, count = ints[node + Node.LOW], _live_count(ints, node)
        local = graphs.local_at(ints, node) + low
        mass = lines.summary(reals, local, count, PLAIN)
        if mass == 0.0:
            factors.fail_at(ints, node)
            return False
        for place in edges_at(ints, node):
            _damp(reals, ints[ints[place] + Edge.MESSAGE] + low, local, count, mass, 0.0, arithmetic)
    return True


@kernel
def _write_visit(
    code: Ints,
    ints: Ints,
    reals: Reals,
    visit: int,
    node: int,
    work: int,
    whole: bool,
    perceiving: bool,
    arithmetic: int,
) -> int:
    """List a row with all its edges, or with those whose messages can change. Gives the end of the record."""
    low, count, link = ints[node + Node.LOW], _live_count(ints, node), visit + Visit.SIZE
    base = ints[node + Node.TABLES] + low
    ints[visit + Visit.NODE], ints[visit + Visit.COUNT], ints[visit + Visit.BASE] = node, count, base
    is_binary = count == 2 and arithmetic == PLAIN and ints[node + Node.DEGREE] <= MOST_BINARY_LINKS
    copy(ints, base, graphs.local_at(ints, node) + low, count)
    for place in edges_at(ints, node):
        _write_link(ints, reals, link, ints[place], perceiving)
        if whole or _can_change(ints, ints[place]):
            is_binary &= ints[link + Link.MATRIX] != 0 and ints[link + Link.SOURCE_COUNT] == 2
            link += Link.SIZE
        else:
            _receive(code, ints, reals, link, work, count, perceiving, arithmetic)
            _multiply(reals, base, work, count, arithmetic)
    ints[visit + Visit.LINKS] = (link - visit - Visit.SIZE) // Link.SIZE
    ints[visit + Visit.IS_BINARY] = is_binary
    return link


@inlined
def _dot(reals: Reals, a: int, b: int, count: int, arithmetic: int) -> float:
    result = 0.0
    for i in range(count):
        result = merge(result, times(reals[a + i], reals[b + i], arithmetic), arithmetic)
    return result


@inlined
def _counted_edge(ints: Ints, factor: int) -> int:
    """The one at which a factor's total is not divided out: if possible, not that of an observed leaf."""
    edges = edges_of(ints, factor)
    edge = edges.start
    while edge + Edge.SIZE < edges.stop and _is_observed_leaf(ints, ints[edge + Edge.NODE]):
        edge += Edge.SIZE
    return edge


@kernel
def _finish(
    code: Ints, ints: Ints, reals: Reals, component: int, node: int, mode: int, perceiving: bool, arithmetic: int
) -> None:
    """A row's belief, and its part of the Bethe estimate: its own total, over that of each factor but once."""
    visit, work, count = ints[component + Component.PLAN], ints[component + Component.WORK], _live_count(ints, node)
    own = ints[ints[node + Node.EDGES]]
    if _is_observed_leaf(ints, node) and own != _counted_edge(ints, ints[own + Edge.FACTOR]):  # its message cancels
        accumulate(reals, TOTAL, reals[graphs.local_at(ints, node) + ints[node + Node.LOW]])
        if perceiving and factors.wants_belief(ints, node, mode):
            factors.believe(code, ints, reals, node, ints[own + Edge.MESSAGE], mode, arithmetic)
        return
    end = _write_visit(code, ints, reals, visit, node, work, True, perceiving, arithmetic)
    _update_any(code, ints, reals, visit, work, 0.0, perceiving, arithmetic)
    mass, received = _dot(reals, work, ints[visit + Visit.BASE], count, arithmetic), work + 3 * count
    if mass == 0.0 or ints[FAULT] != 0:
        factors.fail_at(ints, node)
        return
    accumulate(reals, TOTAL, mass)
    for link in range(visit + Visit.SIZE, end, Link.SIZE):
        edge = ints[link + Link.EDGE]
        if edge != _counted_edge(ints, ints[edge + Edge.FACTOR]):
            accumulate(
                reals, TOTAL, inverse(_dot(reals, received, ints[link + Link.MESSAGE], count, arithmetic), arithmetic)
            )
        received += 2 * count
    if perceiving and factors.wants_belief(ints, node, mode):
        factors.believe(code, ints, reals, node, work - ints[node + Node.LOW], mode, arithmetic)


@kernel
def propagate(
    code: Ints, ints: Ints, reals: Reals, component: int, mode: int, perceiving: bool, arithmetic: int
) -> bool:
    """Sweep until the messages settle, multiply the estimate of the total into TOTAL, and store the beliefs."""
    first = end = ints[component + Component.PLAN]
    work, iterations, damping, earlier = ints[component + Component.WORK], 0, convergence.LEAST_DAMPING, 1.0
    culprit = ints[nodes_of(ints, component).start]
    if not _begin(ints, reals, component, arithmetic):
        return False
    for at in nodes_of(ints, component):
        if not _is_fixed(ints, ints[at]):
            end = _write_visit(code, ints, reals, end, ints[at], work, False, perceiving, arithmetic)
    while True:
        visit, change = first, 0.0
        while visit < end:
            if ints[visit + Visit.IS_BINARY] != 0:
                change = larger(change, _update_binary(ints, reals, visit, work, damping))
            else:
                change = larger(change, _update_any(code, ints, reals, visit, work, damping, perceiving, arithmetic))
            visit += Visit.SIZE + ints[visit + Visit.LINKS] * Link.SIZE
        iterations, reals[CHANGE] = iterations + 1, change
        if ints[FAULT] == 0:
            ints[header.FAULT_ROW] = ints[culprit + Node.ROW]
        if not convergence.goes_on(ints, reals, iterations, graphs.distribution_of(ints, culprit)):
            break
        damping, earlier = convergence.adapted(reals, iterations, damping, earlier)
    for fixed in (False, True):
        for at in nodes_of(ints, component):
            if _is_fixed(ints, ints[at]) == fixed and ints[FAULT] == 0:
                _finish(code, ints, reals, component, ints[at], mode, perceiving, arithmetic)
    return ints[FAULT] == 0


@kernel
def incoming(ints: Ints, reals: Reals, factor: int, out: int, arithmetic: int) -> None:
    """Write the product of the messages to a factor, laid out as it is."""
    batch = ints[factor + Factor.BATCH]
    if graphs.arity_of(ints, factor) < ints[batch + Batch.ARITY]:
        fill(reals, out, ints[batch + Batch.SPAN], 0.0)
    offset = factors.first_cell(ints, factor)
    while offset != NO_CELL:
        reals[out + offset] = _product_at(ints, reals, factor, 0, arithmetic)
        offset = factors.next_cell(ints, factor, offset)
