"""Grids, which turn a real axis into a finite one.

A grid cuts the axis into pieces, and holds a polynomial on each by its values at Gauss-Legendre nodes. Products are
then pointwise and integrals are weighted sums, both exact. An exact point is an atom: one more node, of a tiny
weight, so that a mass there is a huge density and needs no other special care.
"""

from __future__ import annotations

from sigma.kernels.header import APPROXIMATE, NO_NODES
from sigma.kernels.jit import Ints, Reals, inlined, kernel
from sigma.kernels.memory import copy, fail

# The first two cells are the live range of the nodes: those of the pieces, then the atoms. The four arrays follow.
FIRST, NODES, CUTS, ATOMS, ORDER, CAPACITY, RULE, LOW, HIGH, BLUR_LOW, BLUR_HIGH, FIELDS = range(12)

# A quadrature rule on [0, 1]: nodes, weights and the scales of the Lagrange polynomials.
MAX_ORDER = 8
RULE_NODES, RULE_WEIGHTS, RULE_SCALES = 0, MAX_ORDER, 2 * MAX_ORDER

ATOM_WEIGHT = 2.0**-100
# Places closer than this share of their magnitude are one place.
SAME_PLACE = 1e-13
# What a sum of several reals is spread over.
BLUR_PIECES = 48

# How a place is turned into nodes.
READ, DEPOSIT, HOLD = range(3)
# What is taken from another grid.
WITH_ATOMS, HELD = 1, 2


@inlined
def size(capacity: int) -> int:
    return FIELDS + 4 * capacity


@inlined
def cuts_at(grid: int) -> int:
    return grid + FIELDS


@inlined
def atoms_at(ints: Ints, grid: int) -> int:
    return grid + FIELDS + ints[grid + CAPACITY]


@inlined
def positions_at(ints: Ints, grid: int) -> int:
    return grid + FIELDS + 2 * ints[grid + CAPACITY]


@inlined
def weights_at(ints: Ints, grid: int) -> int:
    return grid + FIELDS + 3 * ints[grid + CAPACITY]


@inlined
def pieces(ints: Ints, grid: int) -> int:
    return max(ints[grid + CUTS] - 1, 0)


@inlined
def same_place(a: float, b: float) -> bool:
    return abs(a - b) <= SAME_PLACE * max(abs(a), abs(b))


@inlined
def search(reals: Reals, start: int, count: int, x: float) -> int:
    """How many of the sorted values are at most x."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if reals[start + middle] <= x:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _insert(ints: Ints, reals: Reals, grid: int, field: int, start: int, x: float) -> None:
    count = ints[grid + field]
    at = count if count == 0 or reals[start + count - 1] <= x else search(reals, start, count, x)
    if (at > 0 and same_place(reals[start + at - 1], x)) or (at < count and same_place(reals[start + at], x)):
        return
    if count == ints[grid + CAPACITY]:
        fail(ints, NO_NODES, 0)
        return
    for i in range(start + count, start + at, -1):
        reals[i] = reals[i - 1]
    reals[start + at] = x
    ints[grid + field] = count + 1


@kernel
def cut(ints: Ints, reals: Reals, grid: int, x: float, options: int) -> None:
    """Cut a grid at x, or give it an atom there. If it is HELD, what lies beyond a bound makes an atom at it."""
    low, high = reals[grid + LOW], reals[grid + HIGH]
    if not low < high:
        return
    if low <= x <= high:
        if options & WITH_ATOMS != 0:
            _insert(ints, reals, grid, ATOMS, atoms_at(ints, grid), x)
        else:
            _insert(ints, reals, grid, CUTS, cuts_at(grid), x)
    elif options & HELD != 0:
        _insert(ints, reals, grid, ATOMS, atoms_at(ints, grid), low if x < low else high)


@kernel
def borrow(ints: Ints, reals: Reals, grid: int, source: int, scale: float, shift: float, options: int) -> None:
    """Take in the image of another grid's cuts, and perhaps of its atoms."""
    if not reals[grid + LOW] < reals[grid + HIGH]:
        return
    for i in range(ints[source + CUTS]):
        cut(ints, reals, grid, scale * reals[cuts_at(source) + i] + shift, options & HELD)
    if options & WITH_ATOMS != 0:
        for i in range(ints[source + ATOMS]):
            cut(ints, reals, grid, scale * reals[atoms_at(ints, source) + i] + shift, options)


@kernel
def begin(ints: Ints, reals: Reals, grid: int, blank: int, percept: int) -> None:
    """Start a grid from a blank one. Given a percept's grid, it covers only what that does."""
    copy(ints, grid, blank, FIELDS)
    if percept != 0:
        ints[grid + CUTS], ints[grid + ATOMS] = ints[percept + CUTS], ints[percept + ATOMS]
        copy(ints, cuts_at(grid), cuts_at(percept), ints[grid + CUTS])
        copy(ints, atoms_at(ints, grid), atoms_at(ints, percept), ints[grid + ATOMS])
        reals[grid + LOW] = reals[cuts_at(grid)]
        reals[grid + HIGH] = reals[cuts_at(grid) + pieces(ints, grid)]
    else:
        ints[grid + CUTS] = 2
        reals[cuts_at(grid)], reals[cuts_at(grid) + 1] = reals[grid + LOW], reals[grid + HIGH]


@kernel
def blur(ints: Ints, reals: Reals, grid: int, x: float) -> None:
    """Note that mass will arrive at x from a sum whose cuts cannot be known."""
    if not reals[grid + LOW] <= x <= reals[grid + HIGH]:
        cut(ints, reals, grid, x, HELD)
    x = min(max(x, reals[grid + LOW]), reals[grid + HIGH])
    reals[grid + BLUR_LOW], reals[grid + BLUR_HIGH] = min(reals[grid + BLUR_LOW], x), max(reals[grid + BLUR_HIGH], x)


@kernel
def _subdivide(ints: Ints, reals: Reals, grid: int, parts: int) -> None:
    count, cuts = pieces(ints, grid), cuts_at(grid)
    if count * parts + 1 > ints[grid + CAPACITY]:
        fail(ints, NO_NODES, 0)
        return
    for piece in range(count - 1, -1, -1):
        left, right = reals[cuts + piece], reals[cuts + piece + 1]
        reals[cuts + (piece + 1) * parts] = right
        for part in range(parts - 1, 0, -1):
            reals[cuts + piece * parts + part] = left + (right - left) * part / parts
        reals[cuts + piece * parts] = left
    ints[grid + CUTS] = count * parts + 1


@kernel
def finish(ints: Ints, reals: Reals, grid: int, least_pieces: int) -> None:
    """Lay out the nodes. Asking for a least number of pieces admits that what they will hold is no polynomial."""
    low, high = reals[grid + BLUR_LOW], reals[grid + BLUR_HIGH]
    if low < high:
        ints[APPROXIMATE] = 1
        for i in range(-1, BLUR_PIECES + 2):  # nodes lie a little inside the sum's true ends
            cut(ints, reals, grid, low + (high - low) * i / BLUR_PIECES, 0)
    if least_pieces > 0 and pieces(ints, grid) > 0:
        ints[APPROXIMATE] = 1
        _subdivide(ints, reals, grid, -(-least_pieces // pieces(ints, grid)))
    order, rule, count = ints[grid + ORDER], ints[grid + RULE], pieces(ints, grid)
    ints[grid + NODES] = 0
    if count * order + ints[grid + ATOMS] > ints[grid + CAPACITY]:
        fail(ints, NO_NODES, 0)
        return
    positions, weights, node = positions_at(ints, grid), weights_at(ints, grid), 0
    for piece in range(count):
        left = reals[cuts_at(grid) + piece]
        width = reals[cuts_at(grid) + piece + 1] - left
        for i in range(order):
            reals[positions + node] = left + width * reals[rule + RULE_NODES + i]
            reals[weights + node] = width * reals[rule + RULE_WEIGHTS + i]
            node += 1
    for atom in range(ints[grid + ATOMS]):
        reals[positions + node], reals[weights + node] = reals[atoms_at(ints, grid) + atom], ATOM_WEIGHT
        node += 1
    ints[grid + NODES] = node


@inlined
def lagrange(ints: Ints, reals: Reals, grid: int, piece: int, x: float, out: int) -> None:
    """How much each node of a piece counts at x."""
    order, rule, left = ints[grid + ORDER], ints[grid + RULE], reals[cuts_at(grid) + piece]
    along = (x - left) / (reals[cuts_at(grid) + piece + 1] - left)
    product, i = 1.0, 0
    while i < order:
        reals[out + i] = product * reals[rule + RULE_SCALES + i]
        product, i = product * (along - reals[rule + RULE_NODES + i]), i + 1
    product = 1.0
    while i > 0:
        i -= 1
        reals[out + i] *= product
        product *= along - reals[rule + RULE_NODES + i]


@kernel
def atom_at(ints: Ints, reals: Reals, grid: int, x: float) -> int:
    """The node of the atom at x, or -1."""
    atoms, count = atoms_at(ints, grid), ints[grid + ATOMS]
    after = search(reals, atoms, count, x)
    for atom in range(max(after - 1, 0), min(after + 1, count)):
        if same_place(reals[atoms + atom], x):
            return pieces(ints, grid) * ints[grid + ORDER] + atom
    return -1


@kernel
def near(ints: Ints, reals: Reals, grid: int, x: float, point: bool, how: int, out: int) -> bool:
    """Write to `out` the range of the nodes that stand for x, followed by their shares.

    A deposit's shares turn a mass into densities. It is the transpose of reading, so it is exact when the mass comes
    from the nodes of a grid that is cut wherever this one is.
    """
    if how == HOLD and not reals[grid + LOW] <= x <= reals[grid + HIGH]:
        x, point = min(max(x, reals[grid + LOW]), reals[grid + HIGH]), True
    first, count = atom_at(ints, reals, grid, x) if point else -1, 1
    if first >= 0:
        reals[out + 2] = 1.0
    else:
        piece = search(reals, cuts_at(grid), ints[grid + CUTS], x) - 1
        if how != READ and piece == pieces(ints, grid) and x == reals[cuts_at(grid) + piece]:
            piece -= 1
        if not 0 <= piece < pieces(ints, grid):
            return False
        first, count = piece * ints[grid + ORDER], ints[grid + ORDER]
        lagrange(ints, reals, grid, piece, x, out + 2)
    ints[out], ints[out + 1] = first, first + count
    if how != READ:
        for i in range(count):
            reals[out + 2 + i] /= reals[weights_at(ints, grid) + first + i]
    return True


@inlined
def ends(ints: Ints, reals: Reals, grid: int, x: float, out: int) -> bool:
    """As `near`, for a function's table, which holds a piece by its two ends, or by one value if its order is 1."""
    count, cuts = pieces(ints, grid), cuts_at(grid)
    if not reals[cuts] <= x <= reals[cuts + count]:
        return False
    piece, order = min(search(reals, cuts, count + 1, x), count) - 1, ints[grid + ORDER]
    along = (x - reals[cuts + piece]) / (reals[cuts + piece + 1] - reals[cuts + piece]) if order == 2 else 0.0
    ints[out], ints[out + 1] = piece * order, (piece + 1) * order
    reals[out + 2], reals[out + 3] = 1.0 - along, along
    return True
