"""Moving a row from one grid to another.

A row is seen as `outer` blocks, each of the axis's capacity in nodes, each of `inner` contiguous cells. A *line* is
the cells that differ only in their node, so they lie `inner` apart.
"""

from __future__ import annotations

from sigma.kernels import grids
from sigma.kernels.grids import ATOMS, MASSIVE, NODES, ORDER, RULE, RULE_NODES, RULE_WEIGHTS, cuts_at, line_at, pieces
from sigma.kernels.header import BASIS, NEGATIVE_SCORE
from sigma.kernels.jit import Ints, Reals, inlined, kernel
from sigma.kernels.memory import fail, fill

# What is left where a dip was, as a share of the piece's mean. A 0 would say that the place is impossible.
FLOOR = 1e-15
# A piece is searched for a negative score in this many steps.
PROBES = 16


@inlined
def _carry(ints: Ints, reals: Reals, grid: int, target: int, source: int, share: float, outer: int, inner: int) -> None:
    """Add a share of one node to another, in every line."""
    line = 0
    while line < outer * inner:
        at = line_at(ints, grid, line, inner)
        reals[target + at] += share * reals[source + at]
        line += 1


@inlined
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
        return
    for node in range(order if right - left > grids.grain(reals, new, left) else 0):
        offset = (right - left) * reals[rule + RULE_NODES + node]
        mass = (right - left) / (new_right - new_left) * reals[rule + RULE_WEIGHTS + node]
        grids.lagrange(ints, reals, new, (left - new_left + offset) / (new_right - new_left), BASIS)
        for line in range(outer * inner):
            at = line_at(ints, new, line, inner)
            along = (left - old_left + offset) / (old_right - old_left)
            value = mass * grids.height(ints, reals, old, source + at, inner, along)
            for i in range(order):
                reals[target + at + i * inner] += value * reals[BASIS + i] / reals[rule + RULE_WEIGHTS + i]


@kernel
def _flatten_dips(ints: Ints, reals: Reals, grid: int, values: int, outer: int, inner: int, signed: bool) -> None:
    order, rule = ints[grid + ORDER], ints[grid + RULE]
    for line in range(outer * inner):
        at = values + line_at(ints, grid, line, inner)
        for _ in range(pieces(ints, grid)):
            mean, least, i = 0.0, 0.0, 0
            while i < order:
                mean += reals[at + i * inner] * reals[rule + RULE_WEIGHTS + i]
                least, i = min(least, reals[at + i * inner]), i + 1
            if least < 0.0 and not (signed and mean < -1e-12):
                for i in range(order):
                    flattened = mean + (reals[at + i * inner] - mean) * mean / (mean - least)
                    reals[at + i * inner] = max(flattened, FLOOR * mean) if mean > 0.0 else 0.0
            at += order * inner


@kernel
def _refuse_dips(ints: Ints, reals: Reals, grid: int, values: int, outer: int, inner: int) -> None:
    for line in range(outer * inner):
        for piece in range(pieces(ints, grid)):
            at, least, most = values + line_at(ints, grid, line, inner) + piece * ints[grid + ORDER] * inner, 0.0, 0.0
            for probe in range(PROBES + 1):
                value = grids.height(ints, reals, grid, at, inner, probe / PROBES)
                least, most = min(least, value), max(most, value)
            if least < -1e-12 - 1e-4 * most:
                fail(ints, NEGATIVE_SCORE, -1)


@inlined
def keep_positive(ints: Ints, reals: Reals, grid: int, values: int, outer: int, inner: int) -> None:
    """Flatten each piece that dips below 0 toward its mean, unless that is a truly negative score."""
    if ints[grid + grids.SIGNED] == grids.CHECKED:
        _refuse_dips(ints, reals, grid, values, outer, inner)
    _flatten_dips(ints, reals, grid, values, outer, inner, ints[grid + grids.SIGNED] != 0)


@kernel
def spread_to_atoms(
    ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, outer: int, inner: int, points: bool
) -> None:
    """Give each atom of `new` the value of `old` there, unless it has more. Without `points`, that of the pieces."""
    for atom in range(ints[new + ATOMS]):
        if grids.near(ints, reals, old, reals[grids.atoms_at(ints, new) + atom], points, grids.READ, BASIS):
            for line in range(outer * inner):
                at, value = line_at(ints, new, line, inner), 0.0
                for node in range(ints[BASIS], ints[BASIS + 1]):
                    value += reals[BASIS + 2 + node - ints[BASIS]] * reals[source + at + node * inner]
                at += target + (pieces(ints, new) * ints[new + ORDER] + atom) * inner
                if value > abs(reals[at]):
                    reals[at] = value


@inlined
def _share_lost_atoms(
    ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, outer: int, inner: int
) -> None:
    """The mass of an atom that the new grid lacks goes to its two neighbours, so that the mean is kept."""
    atoms, count = grids.atoms_at(ints, new), ints[new + ATOMS]
    for atom in range(ints[old + ATOMS]):
        x, node = reals[grids.atoms_at(ints, old) + atom], pieces(ints, old) * ints[old + ORDER] + atom
        after = grids.search(reals, atoms, count, x)
        if 0 < after < count and grids.atom_at(ints, reals, new, x, 1.0) < 0:
            along = (x - reals[atoms + after - 1]) / (reals[atoms + after] - reals[atoms + after - 1])
            to = target + (pieces(ints, new) * ints[new + ORDER] + after) * inner
            for line in range(outer * inner):
                at = line_at(ints, new, line, inner)
                if reals[source + at + node * inner] > MASSIVE:
                    reals[to + at - inner] += (1.0 - along) * reals[source + at + node * inner]
                    reals[to + at] += along * reals[source + at + node * inner]


@kernel
def project(ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, outer: int, inner: int) -> None:
    """The nearest polynomials on the new grid, which are the same ones if it is finer. Masses and means are kept."""
    for block in range(outer):
        fill(reals, target + block * ints[new + grids.CAPACITY] * inner, ints[new + NODES] * inner, 0.0)
    new_piece = old_piece = 0
    while new_piece < pieces(ints, new) and old_piece < pieces(ints, old):
        _carry_overlap(ints, reals, new, new_piece, target, old, old_piece, source, outer, inner)
        new_end, old_end = reals[cuts_at(new) + new_piece + 1], reals[cuts_at(old) + old_piece + 1]
        new_piece, old_piece = new_piece + int(new_end <= old_end), old_piece + int(not new_end < old_end)
    _flatten_dips(ints, reals, new, target, outer, inner, False)
    spread_to_atoms(ints, reals, new, target, old, source, outer, inner, True)
    _share_lost_atoms(ints, reals, new, target, old, source, outer, inner)
