"""Moving a row from one grid to another.

A row is seen as `outer` blocks, each of the axis's capacity in nodes, each of `inner` contiguous cells. A *line* is
the cells that differ only in their node, so they lie `inner` apart.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Number
from sigma.vm.continuous import grids, tails
from sigma.vm.continuous.grids import (
    ATOMS,
    MASSIVE,
    NODES,
    ORDER,
    RULE,
    RULE_NODES,
    RULE_WEIGHTS,
    cuts_at,
    line_at,
    pieces,
)
from sigma.vm.header import APPROXIMATE, BASIS, NEGATIVE_SCORE
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import fail, fill

# What is left where a dip was, as a share of the piece's mean. A 0 would say that the place is impossible.
FLOOR = 1e-15
# A piece is searched for a negative score in this many steps.
PROBES = 16
# Where mass moves, joining pieces by their logarithms may lose or gain this share of a line's mass.
SLACK = 1e-7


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
    new_left, new_right = grids.bounds_of(reals, new, new_piece)
    old_left, old_right = grids.bounds_of(reals, old, old_piece)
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
def flatten_dips(ints: Ints, reals: Reals, grid: int, values: int, outer: int, inner: int, signed: bool) -> None:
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
    """In a cycle that is approximate, only the pieces between the marks are searched."""
    first, last = 0, pieces(ints, grid)
    if ints[APPROXIMATE] != 0:
        first = max(grids.search(reals, cuts_at(grid), last, reals[grid + grids.MARKED_LOW]) - 1, 0)
        last = grids.search(reals, cuts_at(grid), last, reals[grid + grids.MARKED_HIGH])
    for line in range(outer * inner):
        for piece in range(first, last):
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
    flatten_dips(ints, reals, grid, values, outer, inner, ints[grid + grids.SIGNED] != 0)


@kernel
def spread_to_atoms(
    ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, outer: int, inner: int, points: bool
) -> None:
    """Give each atom of `new` the value of `old` there, unless it has its own. Without `points`, that of the pieces."""
    for atom in range(ints[new + ATOMS]):
        x, node = reals[grids.atoms_at(ints, new) + atom], pieces(ints, new) * ints[new + ORDER] + atom
        for line in range(outer * inner):
            at = line_at(ints, new, line, inner)
            value = tails.read(ints, reals, old, x, points, source + at, inner)
            own = abs(reals[target + at + node * inner])
            if value > own and (own == 0.0 or ints[new + grids.CURVED] != grids.REWEIGHED):
                reals[target + at + node * inner] = value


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
            before = after - 1
            along = (x - reals[atoms + before]) / (reals[atoms + after] - reals[atoms + before])
            to = target + (pieces(ints, new) * ints[new + ORDER] + after) * inner
            for line in range(outer * inner):
                at = line_at(ints, new, line, inner)
                around = tails.read(ints, reals, old, x, False, source + at, inner)
                if reals[source + at + node * inner] > MASSIVE * abs(around):
                    reals[to + at - inner] += (1.0 - along) * reals[source + at + node * inner]
                    reals[to + at] += along * reals[source + at + node * inner]


@kernel
def _project_logs(
    ints: Ints, reals: Reals, new: int, piece: int, target: int, old: int, first: int, last: int, source: int,
    stride: int, slack: float,
) -> None:  # fmt: skip
    """Redo a piece of one line from the logarithms of the old pieces that it overlaps, unless that is less true."""
    order, rule = ints[new + ORDER], ints[new + RULE]
    logs, work, values = rule + grids.RULE_LOGS, rule + grids.RULE_WORK, target + piece * order * stride
    fill(reals, work, order, 0.0)
    for own in range(first, last + 1):
        if not tails.take_logs(ints, reals, old, source + own * order * stride, stride):
            return
        _carry_overlap(ints, reals, new, piece, work - piece * order, old, own, logs - own * order, 1, 1)
    if first == last and not tails.logs_fit_better(ints, reals, old, source + first * order * stride, stride):
        return
    ceiling, mass, redone, dips = tails.ceiling(ints, reals, old, source, stride, first, last), 0.0, 0.0, False
    for i in range(order):
        weight, value = reals[grids.weights_at(ints, new) + piece * order + i], reals[values + i * stride]
        reals[work + i] = tails.exponential(min(reals[work + i], ceiling), tails.squeezing(ints, old))
        mass, redone = mass + value * weight, redone + reals[work + i] * weight
        dips = dips or not 0.5 * reals[work + i] < value < 2.0 * reals[work + i]
    if first == last or abs(redone - mass) <= slack or dips:
        scale = mass / redone if first != last and abs(redone - mass) > slack else 1.0
        for i in range(order):
            reals[values + i * stride] = scale * reals[work + i]


@inlined
def _mass_of_pieces(ints: Ints, reals: Reals, grid: int, line: int, stride: int) -> float:
    mass = 0.0
    for node in range(pieces(ints, grid) * ints[grid + ORDER]):
        mass += reals[line + node * stride] * reals[grids.weights_at(ints, grid) + node]
    return mass


@inlined
def allowed_slack(ints: Ints, grid: int, mass: float) -> float:
    return np.inf if ints[grid + grids.CURVED] == grids.REWEIGHED else SLACK * mass


@kernel
def _keep_tails(ints: Ints, reals: Reals, new: int, target: int, old: int, source: int, stride: int) -> None:
    """Redo the pieces of one line that have changed. It keeps its mass."""
    cuts, count, mass, first = cuts_at(old), pieces(ints, old), _mass_of_pieces(ints, reals, new, target, stride), 0
    slack = allowed_slack(ints, old, mass)
    for piece in range(pieces(ints, new) if mass > 0.0 else 0):
        left, right = grids.bounds_of(reals, new, piece)
        while first < count and grids.cut_at(reals, old, first + 1) <= left:
            first += 1
        last = first
        while last < count and grids.cut_at(reals, old, last + 1) < right:
            last += 1
        covered = last < count and reals[cuts + first] <= left
        if covered and not (reals[cuts + first] == left and grids.cut_at(reals, old, first + 1) == right):
            _project_logs(ints, reals, new, piece, target, old, first, last, source, stride, slack)
    scale = mass / _mass_of_pieces(ints, reals, new, target, stride) if mass > 0.0 else 1.0
    squeezed_scale = scale ** (1.0 / tails.squeezing(ints, old))
    for at in range(target, target + pieces(ints, new) * ints[new + ORDER] * stride, stride):
        reals[at] *= scale if reals[at] > tails.FAINT else squeezed_scale


@fallible
@kernel
def project(
    ints: Ints, reals: Reals, new: Address, target: Address, old: Address, source: Address, outer: Number, inner: Number
) -> None:
    """The nearest polynomials on the new grid, which are the same ones if it is finer. Masses and means are kept."""
    for block in range(outer):
        fill(reals, target + block * ints[new + grids.CAPACITY] * inner, ints[new + NODES] * inner, 0.0)
    new_piece = old_piece = 0
    while new_piece < pieces(ints, new) and old_piece < pieces(ints, old):
        _carry_overlap(ints, reals, new, new_piece, target, old, old_piece, source, outer, inner)
        new_end, old_end = grids.cut_at(reals, new, new_piece + 1), grids.cut_at(reals, old, old_piece + 1)
        new_piece, old_piece = new_piece + int(new_end <= old_end), old_piece + int(not new_end < old_end)
    for line in range(outer * inner if ints[old + grids.CURVED] != 0 else 0):
        at = line_at(ints, new, line, inner)
        _keep_tails(ints, reals, new, target + at, old, source + at, inner)
    flatten_dips(ints, reals, new, target, outer, inner, False)
    spread_to_atoms(ints, reals, new, target, old, source, outer, inner, True)
    _share_lost_atoms(ints, reals, new, target, old, source, outer, inner)


@fallible
@kernel
def repair_row(ints: Ints, reals: Reals, grid: Address, values: Address, outer: Number, inner: Number) -> None:
    """Once masses have been projected on a row, no piece may be negative, and no atom below the pieces around it."""
    keep_positive(ints, reals, grid, values, outer, inner)
    spread_to_atoms(ints, reals, grid, values, grid, values, outer, inner, False)
