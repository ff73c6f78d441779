"""Grids, which turn a real axis into a finite one.

A grid cuts the axis into pieces, and holds a polynomial on each by its values at Gauss-Legendre nodes. Products are
then pointwise and integrals are weighted sums, both exact. An exact point is an atom: one more node, of a tiny
weight, so that a mass there is a huge density and needs no other special care.
"""

from __future__ import annotations

import numpy as np

from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR
from sigma.vm import addressing
from sigma.vm.addressing import Address, Cell, Index, Number, Out, Real, RealFlag
from sigma.vm.header import APPROXIMATE, NO_NODES
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import copy, fail

# A grid's fields. Four arrays follow them: the cuts, the atoms, and the nodes' positions and weights.
(
    FIRST,  # always 0, so that with NODES it is the live range of the nodes: those of the pieces, then the atoms
    NODES,
    CUTS,
    ATOMS,
    ORDER,  # nodes in a piece
    CAPACITY,  # the length of each array
    RULE,
    LOW,
    HIGH,
    OPEN_END,  # HIGH is not the type's bound, and so is left out
    SIGNED,  # scores on it may be negative: 1, or CHECKED
    CURVED,  # a piece may be the exponential of a polynomial: SQUEEZED, REWEIGHED or UNSQUEEZED. See `tails`
    MARKED_LOW,
    MARKED_HIGH,
    MODE,  # this and the next two tell how far the tails on it can be trusted. See `doubts`
    DOUBT_BELOW,
    DOUBT_ABOVE,
    FIELDS,
) = range(18)

DOUBT_FIELDS = FIELDS - MODE

# A quadrature rule on [0, 1]: nodes, weights, the scales of the Lagrange polynomials, and what each node adds to the
# two highest Legendre coefficients. Room to work on two pieces follows.
MAX_ORDER = 8
RULE_SIZE = 7 * MAX_ORDER
RULE_NODES, RULE_WEIGHTS, RULE_SCALES, RULE_SECOND, RULE_HIGHEST, RULE_LOGS, RULE_WORK = range(0, RULE_SIZE, MAX_ORDER)

ATOM_WEIGHT = 2.0**-100
# An atom that holds more than this many times the density around it has a mass. Any other only repeats that density.
MASSIVE = 2.0
# In grains: a piece narrower than the first has collapsed to a point, and none is made narrower than the second.
COLLAPSED, SLIVER = 64.0, 1024.0
# A piece that is this many times as wide as its neighbour starts where something ends.
ABRUPT = 64.0
# Each cut of a grid with so few pieces is where something ends.
FEW_PIECES = 8
# The least pieces of a grid for what may jump or peak anywhere.
ROUGH_PIECES = 256
# Asking for one more leaves out the slivers, which triple a grid that already has a rough one's cuts.
ROUGH_WITHOUT_SLIVERS = ROUGH_PIECES + 1

# Scores on such a grid must not be negative, so a dip below 0 is an error unless approximation may have made it.
CHECKED = 2
# No mass moves on such a grid, so its tails matter more than keeping the mass of each piece.
REWEIGHED = 2
# The faint values on such a grid are what they seem.
UNSQUEEZED = 3

# The registers that `locate` writes.
POINT_X, POINT_IS_ATOM, POINT_WEIGHT, POINT = range(4)
# How a place is turned into nodes.
READ, DEPOSIT, HOLD = range(3)
# What `near` writes: a range, a share for each node, and the piece that it last found.
GUESS = addressing.SHARES + MAX_ORDER
TERMS = GUESS + 1
# The two values by which a function's table holds a piece.
LEFT, RIGHT, ENDS = range(3)
# What is taken from another grid. A MIRRORED piece holds its right end, so each cut needs an atom.
WITH_ATOMS, HELD, MIRRORED = 1, 2, 4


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
def cut_at(reals: Reals, grid: int, index: int) -> float:
    return reals[cuts_at(grid) + index]


@inlined
def bounds_of(reals: Reals, grid: int, piece: int) -> tuple[float, float]:
    return cut_at(reals, grid, piece), cut_at(reals, grid, piece + 1)


@inlined
def width_of(reals: Reals, grid: int, piece: int) -> float:
    return cut_at(reals, grid, piece + 1) - cut_at(reals, grid, piece)


@inlined
def range_of(ints: Ints, terms: int) -> tuple[int, int]:
    """The nodes that `near` has found."""
    return ints[terms + addressing.LOW], ints[terms + addressing.HIGH]


@inlined
def share_of(reals: Reals, terms: int, index: int) -> float:
    return reals[terms + addressing.SHARES + index]


@inlined
def _set_range(ints: Ints, terms: int, first: int, count: int) -> None:
    ints[terms + addressing.LOW], ints[terms + addressing.HIGH] = first, first + count


@inlined
def line_at(ints: Ints, grid: int, line: int, inner: int) -> int:
    """Where a line of a row starts, if its cells lie `inner` apart."""
    return line if line < inner else line // inner * ints[grid + CAPACITY] * inner + line % inner


@inlined
def grain(reals: Reals, grid: int, x: float) -> float:
    """Places closer than this are one place."""
    return GRAIN * max(abs(x), min(max(-reals[grid + LOW], reals[grid + HIGH]), GRAIN_FLOOR))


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


@inlined
def _piece_at(ints: Ints, reals: Reals, grid: int, x: float, guess: int) -> int:
    """The piece of x, from -1 to the count of pieces. Loops mostly ask for the piece that they last did."""
    if 0 <= guess < pieces(ints, grid) and cut_at(reals, grid, guess) <= x < cut_at(reals, grid, guess + 1):
        return guess
    return search(reals, cuts_at(grid), pieces(ints, grid) + 1, x) - 1


@inlined
def _insert(ints: Ints, reals: Reals, grid: int, field: int, start: int, x: float) -> None:
    count = ints[grid + field]
    last = start + count - 1
    after = start + (count if count == 0 or reals[last] <= x else search(reals, start, count, x))
    before, close = after - 1, grain(reals, grid, x)
    if (before >= start and x - reals[before] <= close) or (after <= last and reals[after] - x <= close):
        return
    if count == ints[grid + CAPACITY]:
        fail(ints, NO_NODES, 0)
        return
    for cell in range(last, before, -1):
        moved = cell + 1
        reals[moved] = reals[cell]
    reals[after] = x
    ints[grid + field] = count + 1


@fallible
@kernel
def cut(ints: Ints, reals: Reals, grid: Address, x: Real, options: Number) -> None:
    """Cut a grid at x, or give it an atom there. If it is HELD, what lies beyond a bound makes an atom at it."""
    low, high = reals[grid + LOW], reals[grid + HIGH]
    if not low < high:
        return
    atom = options & WITH_ATOMS != 0
    if not low <= x <= high:
        if options & HELD == 0:
            return
        x, atom = (low if x < low else high), True
    _insert(ints, reals, grid, ATOMS if atom else CUTS, atoms_at(ints, grid) if atom else cuts_at(grid), x)


@fallible
@kernel
def borrow(ints: Ints, reals: Reals, grid: Address, source: Address, scale: Real, shift: Real, options: Number) -> None:
    """Take in the image of another grid's cuts, and perhaps of its atoms. Mass that is squeezed to a point gets one."""
    if not reals[grid + LOW] < reals[grid + HIGH]:
        return
    before = np.inf
    for i in range(ints[source + CUTS]):
        x = scale * reals[cuts_at(source) + i] + shift
        cut(ints, reals, grid, x, options & HELD)
        gap, own = abs(x - before) / grain(reals, grid, x), reals[cuts_at(source) + i]
        was_so = abs(scale) >= 1.0 and gap > 2.0 and abs(x - before) < COLLAPSED * grain(reals, source, own)
        squeezed = options & HELD != 0 and gap < COLLAPSED and not was_so
        if squeezed or options & MIRRORED != 0:
            cut(ints, reals, grid, x, WITH_ATOMS)
        before = x
    if options & WITH_ATOMS != 0:
        for i in range(ints[source + ATOMS]):
            cut(ints, reals, grid, scale * reals[atoms_at(ints, source) + i] + shift, options)


@fallible
@kernel
def begin(ints: Ints, reals: Reals, grid: Address, blank: Cell, outline: Address) -> None:
    """Start a grid from a blank one. Given an outline, such as a percept's grid, it covers only what that does."""
    copy(ints, grid, blank, FIELDS)
    if outline == 0:
        ints[grid + CUTS] = 2
        for i, bound in enumerate((LOW, HIGH)):
            reals[cuts_at(grid) + i] = reals[grid + bound]
        return
    ints[grid + CUTS], ints[grid + ATOMS] = ints[outline + CUTS], ints[outline + ATOMS]
    copy(ints, cuts_at(grid), cuts_at(outline), ints[grid + CUTS])
    copy(ints, atoms_at(ints, grid), atoms_at(ints, outline), ints[grid + ATOMS])
    reals[grid + HIGH] = reals[grid + LOW]
    if ints[grid + CUTS] > 0:
        reals[grid + LOW], reals[grid + HIGH] = reals[cuts_at(grid)], reals[cuts_at(grid) + pieces(ints, grid)]
    ints[grid + OPEN_END] = int(reals[grid + HIGH] < reals[blank + HIGH])


@fallible
@kernel
def take_landmarks(ints: Ints, reals: Reals, grid: Address, source: Address) -> None:
    """Put atoms where something may happen on another grid: at its atoms and ends, and its finest or abrupt cuts."""
    count = pieces(ints, source)
    for index in range(ints[source + CUTS]):
        finest = index in (0, count)
        for piece in range(max(index - 1, 1), min(index + 1, count - 1)):
            before, after = width_of(reals, source, piece - 1), width_of(reals, source, piece + 1)
            width = width_of(reals, source, piece)
            finest = finest or (width < 1.01 * min(before, after) and width < 0.9 * max(before, after))
        if not finest:
            widths = width_of(reals, source, index - 1), width_of(reals, source, index)
            finest = max(widths) > ABRUPT * min(widths)
        if finest or count <= FEW_PIECES:
            cut(ints, reals, grid, cut_at(reals, source, index), WITH_ATOMS)
    for atom in range(ints[source + ATOMS]):
        cut(ints, reals, grid, reals[atoms_at(ints, source) + atom], WITH_ATOMS)


@operation
def width_at(ints: Ints, reals: Reals, out: Out, grid: Address, x: Real) -> None:
    """That of the wider of the two pieces beside the last cut that is not above x."""
    piece = min(max(_piece_at(ints, reals, grid, x, -1), 0), pieces(ints, grid) - 1)
    reals[out] = max(width_of(reals, grid, piece), width_of(reals, grid, max(piece - 1, 0))) if piece >= 0 else 0.0


@operation
@kernel
def mark(ints: Ints, reals: Reals, grid: Address, x: Real) -> None:
    """Mark a place that must be kept when the grid is trimmed, or searched for a dip."""
    reals[grid + MARKED_LOW] = min(reals[grid + MARKED_LOW], x)
    reals[grid + MARKED_HIGH] = max(reals[grid + MARKED_HIGH], x)


@kernel
def _trim(ints: Ints, reals: Reals, grid: int, most: int) -> None:
    """Keep the pieces between the marks. Past `most`, keep evenly many cuts, and the ends of each wide piece."""
    cuts, count = cuts_at(grid), ints[grid + CUTS]
    first = max(search(reals, cuts, count, reals[grid + MARKED_LOW]) - 1, 0)
    last = min(search(reals, cuts, count, reals[grid + MARKED_HIGH]), count - 1)
    ints[grid + CUTS] = 0
    if first < last:
        ints[APPROXIMATE] |= int(last - first > most)
        stride, wide, before = -((first - last) // most), (reals[cuts + last] - reals[cuts + first]) / most, -np.inf
        for i in range(first, last + 1):
            x = reals[cuts + i]
            if i == last or (i - first) % stride == 0 or max(x - before, width_of(reals, grid, i)) > wide:
                reals[cuts + ints[grid + CUTS]] = x
                ints[grid + CUTS] += 1
            before = x


@inlined
def _close_gaps(ints: Ints, reals: Reals, grid: int) -> None:
    """Join the pieces that only rounding has made. They would be left empty, which says that a place is impossible."""
    count, last = 1, cut_at(reals, grid, pieces(ints, grid))
    for index in range(1, pieces(ints, grid)):
        x = cut_at(reals, grid, index)
        if min(x - cut_at(reals, grid, count - 1), last - x) > COLLAPSED / 2.0 * grain(reals, grid, x):
            reals[cuts_at(grid) + count], count = x, count + 1
    reals[cuts_at(grid) + count], ints[grid + CUTS] = last, count + 1


@kernel
def _subdivide(ints: Ints, reals: Reals, grid: int, least: int) -> None:
    """Split the pieces evenly. A rough grid splits wide ones further, and has slivers to find peaks at their ends."""
    count, old = pieces(ints, grid), positions_at(ints, grid)
    copy(ints, old, cuts_at(grid), count + 1)
    ints[grid + CUTS] = 1
    right = reals[old]
    for piece in range(1, count + 1):
        left, right = right, reals[old + piece]
        width, parts, sliver = right - left, -(-least // count), SLIVER * grain(reals, grid, right)
        if least >= ROUGH_PIECES:
            parts = max(parts, int(least * width / (reals[old + count] - reals[old])))
        parts, sliver = max(min(parts, int(min(width / sliver, least))), 1), max(sliver, 1e-6 * width)
        for part in range(1, parts + 1):
            _insert(ints, reals, grid, CUTS, cuts_at(grid), right - width * (parts - part) / parts)
        if least == ROUGH_PIECES and width > 4.0 * parts * sliver:
            cut(ints, reals, grid, left + sliver, 0)
            cut(ints, reals, grid, right - sliver, 0)


@fallible
@kernel
def finish(ints: Ints, reals: Reals, grid: Address, wanted: Number) -> None:
    """Lay out the nodes, of at least `wanted` pieces or, if that is negative, of about that many marked ones.

    Asking for a least number of pieces admits that what they will hold is no polynomial.
    """
    if wanted < 0:
        _trim(ints, reals, grid, -wanted)
    elif wanted > 0 and pieces(ints, grid) > 0:
        ints[APPROXIMATE] = 1
        _close_gaps(ints, reals, grid)
        if pieces(ints, grid) < wanted or wanted >= ROUGH_PIECES:
            _subdivide(ints, reals, grid, wanted)
    order, rule, count = ints[grid + ORDER], ints[grid + RULE], pieces(ints, grid)
    ints[grid + NODES] = 0
    if count * order + ints[grid + ATOMS] > ints[grid + CAPACITY]:
        fail(ints, NO_NODES, 0)
        return
    positions, weights, node = positions_at(ints, grid), weights_at(ints, grid), 0
    for piece in range(count):
        left, width, i = cut_at(reals, grid, piece), width_of(reals, grid, piece), 0
        while i < order:
            reals[positions + node] = left + width * reals[rule + RULE_NODES + i]
            reals[weights + node] = width * reals[rule + RULE_WEIGHTS + i]
            node, i = node + 1, i + 1
    for atom in range(ints[grid + ATOMS]):
        reals[positions + node], reals[weights + node] = reals[atoms_at(ints, grid) + atom], ATOM_WEIGHT
        node += 1
    ints[grid + NODES] = node


@inlined
def lagrange(ints: Ints, reals: Reals, grid: int, along: float, out: int) -> None:
    """How much each node of a piece counts at a place, which is `along` from 0 at its left end to 1 at its right."""
    order, rule = ints[grid + ORDER], ints[grid + RULE]
    product, i = 1.0, 0
    while i < order:
        reals[out + i] = product * reals[rule + RULE_SCALES + i]
        product, i = product * (along - reals[rule + RULE_NODES + i]), i + 1
    product = 1.0
    while i > 0:
        i -= 1
        reals[out + i] *= product
        product *= along - reals[rule + RULE_NODES + i]


@inlined
def height(ints: Ints, reals: Reals, grid: int, values: int, stride: int, along: float) -> float:
    """The value of one piece's polynomial, at a place given as for `lagrange`."""
    rule, value, product, i = ints[grid + RULE], 0.0, 1.0, 0
    while i < ints[grid + ORDER]:
        gap = along - reals[rule + RULE_NODES + i]
        value = value * gap + product * reals[rule + RULE_SCALES + i] * reals[values + i * stride]
        product, i = product * gap, i + 1
    return value


@kernel
def atom_at(ints: Ints, reals: Reals, grid: int, x: float, within: float) -> int:
    """The node of the nearest atom, if it is `within` so many grains of x, or else -1."""
    atoms, count = atoms_at(ints, grid), ints[grid + ATOMS]
    atom = search(reals, atoms, count, x)
    below = atom - 1
    if atom == count or (atom > 0 and x - reals[atoms + below] < reals[atoms + atom] - x):
        atom = below
    found = atom >= 0 and abs(reals[atoms + atom] - x) <= within * grain(reals, grid, x)
    return pieces(ints, grid) * ints[grid + ORDER] + atom if found else -1


@inlined
def _node_at(ints: Ints, reals: Reals, grid: int, piece: int, x: float) -> int:
    """The node of a piece that lies at x, or -1. In a steep piece, rounding in the others' shares would swamp it."""
    left, right = bounds_of(reals, grid, piece)
    close = min(grain(reals, grid, x), 1e-6 * (right - left))
    for i in range(ints[grid + ORDER]):
        if abs(left + (right - left) * reals[ints[grid + RULE] + RULE_NODES + i] - x) <= close:
            return piece * ints[grid + ORDER] + i
    return -1


@operation
@kernel
def near(ints: Ints, reals: Reals, grid: Address, x: Real, point: RealFlag, how: Number, out: Out) -> bool:
    """Write to `out` the range of the nodes that stand for x, followed by their shares.

    A deposit's shares turn a mass into densities. It is the transpose of reading, so it is exact when the mass comes
    from the nodes of a grid that is cut wherever this one is.
    """
    if how == HOLD and not reals[grid + LOW] <= x <= reals[grid + HIGH]:
        x, point = min(max(x, reals[grid + LOW]), reals[grid + HIGH]), True
    first, count, cuts = atom_at(ints, reals, grid, x, 1.0) if point else -1, pieces(ints, grid), cuts_at(grid)
    if first < 0:
        close = grain(reals, grid, x) if point else 0.0
        piece = ints[out + GUESS] = _piece_at(ints, reals, grid, x + close, ints[out + GUESS])
        if piece == count and x - close <= reals[cuts + count] == reals[grid + HIGH] and ints[grid + OPEN_END] == 0:
            piece -= 1
        if not 0 <= piece < count:
            return False
        left, right = bounds_of(reals, grid, piece)
        if how == HOLD and min(x - left, right - x) < COLLAPSED * grain(reals, grid, x):
            first = atom_at(ints, reals, grid, x, COLLAPSED)
        if first < 0 and ints[grid + CURVED] != 0:
            first = _node_at(ints, reals, grid, piece, x)
        if first < 0:
            lagrange(ints, reals, grid, (x - left) / (right - left), out + addressing.SHARES)
            _set_range(ints, out, piece * ints[grid + ORDER], ints[grid + ORDER])
    if first >= 0:
        _set_range(ints, out, first, 1)
        reals[out + addressing.SHARES] = 1.0
    first, node = range_of(ints, out)
    while how != READ and node > first:
        node -= 1
        reals[out + addressing.SHARES + node - first] /= reals[weights_at(ints, grid) + node]
    return True


@operation
def ends(ints: Ints, reals: Reals, grid: Address, x: Real, out: Out) -> bool:
    """As `near`, for a function's table, which holds a piece by its two ends, or by one value if its order is 1."""
    count, cuts, order = pieces(ints, grid), cuts_at(grid), ints[grid + ORDER]
    close = grain(reals, grid, x)
    if not reals[cuts] - close <= x <= reals[cuts + count] + close:
        return False
    piece = min(max(_piece_at(ints, reals, grid, x + close, ints[out] >> (order - 1)), 0), count - 1)
    along = (x - reals[cuts + piece]) / width_of(reals, grid, piece) if order == 2 else 0.0
    along = min(max(along, 0.0), 1.0)
    _set_range(ints, out, piece * order, order)
    reals[out + addressing.SHARES + LEFT], reals[out + addressing.SHARES + RIGHT] = 1.0 - along, along
    return True


@operation
def locate(ints: Ints, reals: Reals, point: Out, grid: Address, node: Index) -> None:
    reals[point + POINT_X] = reals[positions_at(ints, grid) + node]
    reals[point + POINT_WEIGHT] = weight = reals[weights_at(ints, grid) + node]
    reals[point + POINT_IS_ATOM] = 1.0 if weight == ATOM_WEIGHT else 0.0


@operation
def interpolate(ints: Ints, reals: Reals, out: Out, terms: Cell, start: Address, stride: Number, weight: Real) -> bool:
    """The sum of some nodes' values times their shares, times a weight. It fails if that sum is 0."""
    first = node = ints[terms + addressing.LOW]
    value = 0.0
    while node < ints[terms + addressing.HIGH]:
        value += reals[start + node * stride] * reals[terms + addressing.SHARES + node - first]
        node += 1
    reals[out] = value * weight
    return value != 0.0
