"""Moving a row from one grid to another, and choosing a bounded grid for a row that is to be stored.

A row is seen as `outer` blocks, each of the axis's capacity in nodes, each of `inner` contiguous cells.
"""

from __future__ import annotations

from sigma.kernels import grids
from sigma.kernels.grids import ATOM_WEIGHT, ATOMS, CAPACITY, CUTS, NODES, ORDER, RULE, cuts_at, pieces
from sigma.kernels.header import APPROXIMATE, BASIS
from sigma.kernels.jit import Ints, Reals, inlined, kernel
from sigma.kernels.memory import copy, fill

# The most pieces, and the most atoms, that a stored row has on one axis.
STORED_PIECES = 64
# A stored piece with more than this share of the mass is split, where the row is no polynomial.
HEAVY = 0.15


@inlined
def _carry(ints: Ints, reals: Reals, grid: int, target: int, source: int, share: float, outer: int, inner: int) -> None:
    for block in range(outer):
        offset = block * ints[grid + CAPACITY] * inner
        for i in range(offset, offset + inner):
            reals[target + i] += share * reals[source + i]


@kernel
def _carry_overlap(
    ints: Ints, reals: Reals, new: int, new_piece: int, target: int, old: int, old_piece: int, source: int,
    outer: int, inner: int,
) -> None:  # fmt: skip
    order, rule = ints[new + ORDER], ints[new + RULE]
    new_left, new_right = reals[cuts_at(new) + new_piece], reals[cuts_at(new) + new_piece + 1]
    old_left, old_right = reals[cuts_at(old) + old_piece], reals[cuts_at(old) + old_piece + 1]
    left, right = max(new_left, old_left), min(new_right, old_right)
    target, source = target + new_piece * order * inner, source + old_piece * order * inner
    if new_left == old_left and new_right == old_right:
        for i in range(order):
            _carry(ints, reals, new, target + i * inner, source + i * inner, 1.0, outer, inner)
    elif left < right and not grids.same_place(left, right):
        for node in range(order):
            x = left + (right - left) * reals[rule + grids.RULE_NODES + node]
            mass = (right - left) * reals[rule + grids.RULE_WEIGHTS + node]
            grids.lagrange(ints, reals, new, new_piece, x, BASIS)
            grids.lagrange(ints, reals, old, old_piece, x, BASIS + grids.MAX_ORDER)
            for i in range(order):
                share = mass * reals[BASIS + i] / reals[grids.weights_at(ints, new) + new_piece * order + i]
                for j in range(order):
                    part = share * reals[BASIS + grids.MAX_ORDER + j]
                    _carry(ints, reals, new, target + i * inner, source + j * inner, part, outer, inner)


@kernel
def keep_positive(ints: Ints, reals: Reals, grid: int, values: int, outer: int, inner: int) -> None:
    """Where rounding or projection has made a piece dip below 0, flatten it toward its mean until it does not."""
    order, rule = ints[grid + ORDER], ints[grid + RULE]
    for block in range(outer * inner):
        start = values + block // inner * ints[grid + CAPACITY] * inner + block % inner
        for piece in range(pieces(ints, grid)):
            at = start + piece * order * inner
            mean = least = 0.0
            for i in range(order):
                mean += reals[at + i * inner] * reals[rule + grids.RULE_WEIGHTS + i]
                least = min(least, reals[at + i * inner])
            if least < 0.0:
                for i in range(order):
                    flattened = mean + (reals[at + i * inner] - mean) * mean / (mean - least)
                    reals[at + i * inner] = max(flattened, 0.0) if mean > 0.0 else 0.0


@kernel
def spread_to_atoms(
    ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, outer: int, inner: int, points: bool
) -> None:
    """Add to each atom of `new` the value of `old` there. Without `points`, the atoms of `old` are ignored."""
    first = pieces(ints, new) * ints[new + ORDER]
    for atom in range(ints[new + ATOMS]):
        if grids.near(ints, reals, old, reals[grids.atoms_at(ints, new) + atom], points, grids.READ, BASIS):
            for node in range(ints[BASIS], ints[BASIS + 1]):
                share = reals[BASIS + 2 + node - ints[BASIS]]
                _carry(ints, reals, new, target + (first + atom) * inner, source + node * inner, share, outer, inner)


@kernel
def project(ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, outer: int, inner: int) -> None:
    """The nearest polynomials on the new grid, which are the same ones if it is finer. Masses and means are kept."""
    for block in range(outer):
        fill(reals, target + block * ints[new + CAPACITY] * inner, ints[new + NODES] * inner, 0.0)
    new_piece = old_piece = 0
    while new_piece < pieces(ints, new) and old_piece < pieces(ints, old):
        _carry_overlap(ints, reals, new, new_piece, target, old, old_piece, source, outer, inner)
        if reals[cuts_at(new) + new_piece + 1] <= reals[cuts_at(old) + old_piece + 1]:
            new_piece += 1
        else:
            old_piece += 1
    spread_to_atoms(ints, reals, new, target, old, source, outer, inner, True)
    for node in range(pieces(ints, old) * ints[old + ORDER], ints[old + NODES]):
        x = reals[grids.positions_at(ints, old) + node]
        if grids.atom_at(ints, reals, new, x) < 0 and grids.near(ints, reals, new, x, False, grids.DEPOSIT, BASIS):
            for to in range(ints[BASIS], ints[BASIS + 1]):
                share = ATOM_WEIGHT * reals[BASIS + 2 + to - ints[BASIS]]
                _carry(ints, reals, new, target + to * inner, source + node * inner, share, outer, inner)
    keep_positive(ints, reals, new, target, outer, inner)


@kernel
def _mass(ints: Ints, reals: Reals, grid: int, values: int, first: int, last: int, outer: int, inner: int) -> float:
    mass = 0.0
    for block in range(outer):
        for node in range(first, last):
            at = values + (block * ints[grid + CAPACITY] + node) * inner
            for i in range(inner):
                mass += reals[at + i] * reals[grids.weights_at(ints, grid) + node]
    return mass


@kernel
def _level(ints: Ints, reals: Reals, grid: int, values: int, first: int, last: int, outer: int, inner: int) -> bool:
    """Whether the row is the same at all of these nodes."""
    for block in range(outer):
        at = values + (block * ints[grid + CAPACITY] + first) * inner
        for i in range(inner, (last - first) * inner):
            if not grids.same_place(reals[at + i], reals[at + i % inner]):
                return False
    return True


@inlined
def _remove(reals: Reals, start: int, position: int, count: int) -> None:
    for i in range(start + position, start + count - 1):
        reals[i] = reals[i + 1]


@kernel
def _merge_lightest(ints: Ints, reals: Reals, grid: int, masses: int) -> None:
    count, lightest = pieces(ints, grid), 0
    for piece in range(count - 1):
        if reals[masses + piece] + reals[masses + piece + 1] < reals[masses + lightest] + reals[masses + lightest + 1]:
            lightest = piece
    reals[masses + lightest] += reals[masses + lightest + 1]
    _remove(reals, masses, lightest + 1, count)
    _remove(reals, cuts_at(grid), lightest + 1, count + 1)
    ints[grid + CUTS] -= 1


@kernel
def _split(ints: Ints, reals: Reals, grid: int, masses: int, piece: int) -> bool:
    count, cuts = pieces(ints, grid), cuts_at(grid)
    grids.cut(ints, reals, grid, (reals[cuts + piece] + reals[cuts + piece + 1]) / 2.0, 0)
    if pieces(ints, grid) == count:
        return False
    reals[masses + piece] /= 2.0
    for i in range(count, piece, -1):
        reals[masses + i] = reals[masses + i - 1]
    return True


@kernel
def _rebalance(ints: Ints, reals: Reals, grid: int, masses: int) -> None:
    """Give the grid its full number of pieces: first where they are wide, then where they are heavy."""
    cuts = cuts_at(grid)
    for _ in range(2 * STORED_PIECES):
        widest = heaviest = 0
        mass = 0.0
        for piece in range(pieces(ints, grid)):
            mass += reals[masses + piece]
            heaviest = piece if reals[masses + piece] > reals[masses + heaviest] else heaviest
            width, most = reals[cuts + piece + 1] - reals[cuts + piece], reals[cuts + widest + 1] - reals[cuts + widest]
            if (reals[masses + piece] > 0.0, width) > (reals[masses + widest] > 0.0, most):
                widest = piece
        full = pieces(ints, grid) >= STORED_PIECES
        if mass == 0.0 or (full and reals[masses + heaviest] <= HEAVY * mass):
            return
        if not _split(ints, reals, grid, masses, heaviest if full else widest):
            return
        if full:
            _merge_lightest(ints, reals, grid, masses)


@kernel
def condense(
    ints: Ints, reals: Reals, new: int, old: int, source: int, outer: int, inner: int, smooth: bool, fact: bool
) -> None:
    """Choose the grid that a row is stored on. `smooth` says that the row is no polynomial on the old pieces."""
    copy(ints, new, old, grids.FIELDS)
    order, masses = ints[old + ORDER], grids.weights_at(ints, new)
    reals[new + grids.BLUR_LOW], reals[new + grids.BLUR_HIGH] = 1.0, 0.0
    kept = 0
    for node in range(pieces(ints, old) * order, ints[old + NODES]):
        mass = _mass(ints, reals, old, source, node, node + 1, outer, inner)
        if fact or mass > ATOM_WEIGHT**0.5:
            reals[grids.atoms_at(ints, new) + kept] = reals[grids.positions_at(ints, old) + node]
            reals[masses + kept] = mass
            kept += 1
    while kept > STORED_PIECES and not fact:
        lightest = 0
        for atom in range(kept):
            lightest = atom if reals[masses + atom] < reals[masses + lightest] else lightest
        _remove(reals, masses, lightest, kept)
        _remove(reals, grids.atoms_at(ints, new), lightest, kept)
        kept, smooth = kept - 1, True
    ints[new + ATOMS], kept = kept, 0
    for piece in range(pieces(ints, old)):
        first = piece * order
        mass = _mass(ints, reals, old, source, first, first + order, outer, inner)
        if piece == 0 or not _level(ints, reals, old, source, first - order, first + order, outer, inner):
            reals[cuts_at(new) + kept], reals[masses + kept] = reals[cuts_at(old) + piece], 0.0
            kept += 1
        reals[masses + kept - 1] += mass
    reals[cuts_at(new) + kept] = reals[cuts_at(old) + pieces(ints, old)]
    ints[new + CUTS] = kept + 1 if kept > 0 else 0
    while pieces(ints, new) > STORED_PIECES and not fact:
        _merge_lightest(ints, reals, new, masses)
        smooth = True
    if smooth and kept > 0:
        ints[APPROXIMATE] = 1
        _rebalance(ints, reals, new, masses)
    grids.finish(ints, reals, new, 0)
