"""Coarsening: choosing a grid of few pieces for a row that is to be stored, or added to another.

The choice is made on the row's profile. Until the new grid is finished, its weights hold the cost of joining each
piece to the next.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Number
from sigma.vm.continuous import grids, tails
from sigma.vm.continuous.grids import ATOMS, CUTS, NODES, ORDER, cuts_at, pieces, width_of
from sigma.vm.continuous.profiles import blend, drop, halve, join, mass_of, misfit, profile_at
from sigma.vm.continuous.projection import allowed_slack
from sigma.vm.continuous.refinement import moments
from sigma.vm.continuous.tails import FAINTEST_DIFFUSING, FAINTEST_JOINT
from sigma.vm.header import APPROXIMATE, UNRESOLVED
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import copy, fail

# What a stored distribution has on one axis, unless it needs more pieces, and the most pieces or atoms.
STORED_PIECES, MOST_PIECES = 64, 2**14
# Where mass moves and there are more atoms than the first, a run of them may be shared between its two ends, if it has
# less than the second share of the mass, and spans less than the third of a deviation.
FEW_ATOMS, LIGHTEST_RUN, NARROWEST_RUN = 256, 3e-4, 0.05
# Two pieces are never joined if their misfit is above this share of the mass. Joining moves far less than the misfit.
MOST_MISFIT = 2e-4
# Nor are they if a logarithm would move by more than the first, plus the square of its depth in units of the second.
# Under a likelihood with heavy tails, the belief may leap to any depth before noise has washed an error out.
MOST_LOG_MISFIT, DEEP = 1e-4, 2e4
# Tails alone never give a row more pieces than this.
MOST_FOR_TAILS = 512
# Where a row is no polynomial, a piece whose burden is more than this share of the mass is split.
HEAVY = 0.15
# The most times that a steep piece's mass counts.
STEEPEST = 30.0
# What width alone costs, in heavy pieces. It keeps the far tails evenly cut, for evidence that comes to favour them.
# It costs more in a smooth row, whose tails are kept as logarithms, unless it is joint and they are short.
WIDTH_COST, TAIL_WIDTH_COST, JOINT_WIDTH_COST = 1e-4, 3e-2, 3e-3
# In one that does not move, errors in the tails are never washed out, so no join makes a piece coarser than this.
COARSEST = 3.0 / STORED_PIECES
# What it costs to spread mass past an end of the support.
EDGE_COST = 0.1
# Joining makes room for more halving, this many times at most.
ROUNDS = 8
# A join that costs less than this is hardly missed.
LITTLE = 1e-3
# A likelihood mostly falls to 0 at an end of the support, where its logarithm is steep. So within the first share of
# the support, width counts for more as an end nears, down to the second.
MARGIN, EDGE = 0.05, 1e-3
# A row may be SMOOTH, so no polynomial on its pieces; a FACT; or one whose mass is MOVING. That may be MIXING, so that
# one place goes to several. A smooth one that moves at all is DIFFUSING, so that its faintest tails are cut off.
# The lines of a JOINT density of reals count by their mass.
SMOOTH, FACT, MOVING, MIXING, DIFFUSING, JOINT = 1, 2, 4, 8, 16, 32
# Moving squeezes crumbs of a density into points. Those that have less than the first share of the row's mass are
# dropped, unless they have the second share of what the density there puts in a deviation: evidence may lead to them.
CRUMB, LOCAL_CRUMB = 1e-15, 1e-9
# Values that differ by less than this share are the same.
ALIKE = 1e-11


@inlined
def _mark_support(ints: Ints, reals: Reals, grid: int, faintest: float) -> None:
    """Mark the span of the pieces that reach a share of the peak. Widths are measured by it, and not by the type."""
    nodes, floor = pieces(ints, grid) * ints[grid + ORDER], 0.0
    for node in range(nodes):
        floor = max(floor, faintest * reals[profile_at(ints, grid, 0) + node])
    reals[grid + grids.MARKED_LOW], reals[grid + grids.MARKED_HIGH] = np.inf, -np.inf
    for node in range(nodes):
        if reals[profile_at(ints, grid, 0) + node] > floor:
            for end in grids.bounds_of(reals, grid, node // ints[grid + ORDER]):
                grids.mark(ints, reals, grid, end)


@inlined
def _drop_unmarked(ints: Ints, reals: Reals, grid: int) -> None:
    """A faint tail is dropped whole, since any floor in its place would be too high, and evidence could raise it."""
    count, order = ints[grid + CUTS], ints[grid + ORDER]
    first = grids.search(reals, cuts_at(grid), count, reals[grid + grids.MARKED_LOW]) - 1
    end = grids.search(reals, cuts_at(grid), count, reals[grid + grids.MARKED_HIGH])
    if 0 <= first < end:
        drop(reals, profile_at(ints, grid, 0), 0, (end - 1) * order, first * order)
        drop(reals, cuts_at(grid), 0, end, first)
        ints[grid + CUTS] = end - first


@inlined
def _coarseness(reals: Reals, grid: int, first: int, count: int) -> float:
    """The share of the support that some pieces span."""
    low, high = reals[grid + grids.MARKED_LOW], reals[grid + grids.MARKED_HIGH]
    left, right = max(grids.cut_at(reals, grid, first), low), min(grids.cut_at(reals, grid, first + count), high)
    inside = min(left + right - 2.0 * low, 2.0 * high - left - right) / (2.0 * (high - low))
    return (right - left) / (high - low) * (1.0 + MARGIN / (inside + EDGE)) if left < right else 0.0


@kernel
def _burden(ints: Ints, reals: Reals, grid: int, first: int, count: int) -> float:
    """The mass of some pieces, which counts for more where it is steep, since a polynomial then fits it worse."""
    mass, least, most = 0.0, np.inf, 0.0
    for piece in range(first, first + count):
        mass += mass_of(ints, reals, grid, piece)
    for node in range(profile_at(ints, grid, first), profile_at(ints, grid, first + count)):
        least, most = min(least, reals[node]), max(most, reals[node])
    spread = (most - least) * (reals[cuts_at(grid) + first + count] - reals[cuts_at(grid) + first])
    return mass * min(max((spread / mass) ** 2, 1.0), STEEPEST) if mass > 0.0 else 0.0


@inlined
def _choose_atoms(ints: Ints, reals: Reals, new: int, old: int, kind: int) -> None:
    """Keep the atoms that stand out from the pieces. Where mass does not move, a faint one may come to do so again."""
    profile, first = profile_at(ints, new, 0), pieces(ints, old) * ints[old + ORDER]
    mass, _, variance = moments(ints, reals, old, profile, ints[old + NODES])
    atoms, kept, run, reach = grids.atoms_at(ints, new), 0, 0.0, NARROWEST_RUN * np.sqrt(variance)
    thinning = kind & (MOVING | FACT) == MOVING and ints[old + ATOMS] > FEW_ATOMS
    for node in range(first, ints[old + NODES]):
        x, value = reals[grids.positions_at(ints, old) + node], reals[profile + node]
        around = tails.read(ints, reals, old, x, False, profile, 1)
        crumb = min(CRUMB * mass, LOCAL_CRUMB * abs(around) * np.sqrt(variance))
        least = max(grids.MASSIVE * abs(around), crumb / grids.ATOM_WEIGHT) if kind & MOVING != 0 else 0.0
        if abs(value - around) > ALIKE if kind & FACT != 0 else value > least:
            # The atom before this one is struck out, if the run that it would join can bear that.
            if thinning and kept > 1 and run < LIGHTEST_RUN * mass and x - reals[atoms + kept - 2] < reach:
                ints[APPROXIMATE], kept = 1, kept - 1
            else:
                run = 0.0
            reals[atoms + kept], kept, run = x, kept + 1, run + value * grids.ATOM_WEIGHT
    ints[new + ATOMS] = kept


@kernel
def _join_alike(ints: Ints, reals: Reals, grid: int) -> None:
    """Join the pieces that hold one polynomial. The last go first, since they have least to move."""
    for piece in range(pieces(ints, grid) - 2, -1, -1):
        lighter = min(mass_of(ints, reals, grid, piece), mass_of(ints, reals, grid, piece + 1))
        if misfit(ints, reals, grid, piece) <= ALIKE * lighter:
            join(ints, reals, grid, piece)


@kernel
def _refine(ints: Ints, reals: Reals, grid: int, heavy: float) -> bool:
    """Halve the heavy pieces, and then the widest that have mass. Tell whether there was room for all that."""
    while (pieces(ints, grid) + 1) * ints[grid + ORDER] <= ints[grid + grids.CAPACITY]:
        chosen, widest = -1, 0.0
        for piece in range(pieces(ints, grid)):
            mass, width = _burden(ints, reals, grid, piece, 1), _coarseness(reals, grid, piece, 1)
            wanted = mass > heavy or (mass > 0.0 and width > widest and pieces(ints, grid) < STORED_PIECES)
            sliver = grids.SLIVER * grids.grain(reals, grid, reals[cuts_at(grid) + piece])
            if wanted and width_of(reals, grid, piece) > sliver:
                chosen, widest = piece, np.inf if mass > heavy else width
        if chosen < 0:
            return True
        halve(ints, reals, grid, chosen)
    return False


@inlined
def _depth(ints: Ints, grid: int, peak: float, value: float) -> float:
    """By how many powers of e a value lies below the peak, as far down as the grid keeps its tails."""
    squeezed = tails.squeezing(ints, grid)
    floor = tails.FAINTEST if squeezed > 1.0 else FAINTEST_DIFFUSING * peak
    return tails.logarithm(peak, squeezed) - tails.logarithm(max(value, floor), squeezed)


@kernel
def _spoils_tail(
    ints: Ints, reals: Reals, grid: int, piece: int, old: int, line: int, peak: float, total: float
) -> bool:
    """Whether a line of the old grid cannot be held by its logarithms over this piece and the next together.

    They may stray from one polynomial, or be so steep that the nodes miss some mass, and would be raised for it.
    """
    rule, left, right = ints[old + grids.RULE], grids.cut_at(reals, grid, piece), grids.cut_at(reals, grid, piece + 2)
    missed = total * (mass_of(ints, reals, grid, piece) + mass_of(ints, reals, grid, piece + 1))
    for i in range(ints[old + ORDER]):
        value = tails.read(ints, reals, old, left + (right - left) * reals[rule + grids.RULE_NODES + i], False, line, 1)
        reals[rule + grids.RULE_WORK + i] = _depth(ints, old, peak, value)
        missed -= value * (right - left) * reals[rule + grids.RULE_WEIGHTS + i]
    if abs(missed) > allowed_slack(ints, old, total):
        return True
    places, count = grids.positions_at(ints, old), pieces(ints, old) * ints[old + ORDER]
    for node in range(grids.search(reals, places, count, left), grids.search(reals, places, count, right)):
        depth, along = _depth(ints, old, peak, reals[line + node]), (reals[places + node] - left) / (right - left)
        error = abs(grids.height(ints, reals, old, rule + grids.RULE_WORK, 1, along) - depth)
        if error > MOST_LOG_MISFIT + (depth / DEEP) ** 2:
            return True
    return False


@inlined
def _price(ints: Ints, reals: Reals, grid: int, piece: int, heavy: float, deviation: float, kind: int) -> None:
    """A misfit costs more in a piece that is wide for the row, where it would move mass far."""
    burden = _burden(ints, reals, grid, piece, 2)
    width = width_of(reals, grid, piece) + width_of(reals, grid, piece + 1)
    cost = misfit(ints, reals, grid, piece) * (1.0 + width / deviation)
    coarseness = _coarseness(reals, grid, piece, 2)
    at_edge = (mass_of(ints, reals, grid, piece) == 0.0) != (mass_of(ints, reals, grid, piece + 1) == 0.0)
    if cost * HEAVY > MOST_MISFIT * heavy or (kind == SMOOTH and (at_edge or coarseness > COARSEST)):
        cost = np.inf
    width_cost = TAIL_WIDTH_COST if kind & (SMOOTH | FACT) == SMOOTH else WIDTH_COST
    cost += (JOINT_WIDTH_COST if kind & JOINT != 0 else width_cost) * heavy * coarseness
    if grids.cut_at(reals, grid, piece + 1) in (reals[grid + grids.MARKED_LOW], reals[grid + grids.MARKED_HIGH]):
        cost += EDGE_COST * heavy
    reals[grids.weights_at(ints, grid) + piece] = cost + (burden if burden > heavy else 0.0)


@kernel
def _join_cheapest(
    ints: Ints, reals: Reals, grid: int, old: int, line: int, most: int, fewest: int, heavy: float, deviation: float,
    kind: int,
) -> None:  # fmt: skip
    """Join the cheapest pieces until there are at `most` so many, and then for as long as that costs little.

    `line` is the row on the `old` grid, if its tails are to be kept, and otherwise 0.
    """
    costs, peak = grids.weights_at(ints, grid), 0.0
    total = moments(ints, reals, old, line, ints[old + NODES])[0] if line != 0 else 0.0
    for node in range(pieces(ints, old) * ints[old + ORDER] if line != 0 else 0):
        peak = max(peak, reals[line + node])
    for piece in range(pieces(ints, grid) - 1):
        _price(ints, reals, grid, piece, heavy, deviation, kind)
    while pieces(ints, grid) > fewest:
        at, least = 0, np.inf
        for piece in range(pieces(ints, grid) - 1):
            if reals[costs + piece] < least:
                at, least = piece, reals[costs + piece]
        if least == np.inf or (pieces(ints, grid) <= most and least > LITTLE * heavy):
            return
        if peak > 0.0 and _spoils_tail(ints, reals, grid, at, old, line, peak, total):
            reals[costs + at], most = np.inf, most + 1  # or the bulk would be made coarser for it
            continue
        drop(reals, costs, at, pieces(ints, grid) - 1, 1)
        join(ints, reals, grid, at)
        for piece in range(max(at - 1, 0), min(at + 1, pieces(ints, grid) - 1)):
            _price(ints, reals, grid, piece, heavy, deviation, kind)


@fallible
@kernel
def coarsen(
    ints: Ints,
    reals: Reals,
    new: Address,
    old: Address,
    source: Address,
    outer: Number,
    inner: Number,
    fewest: Number,
    kind: Number,
) -> None:
    """Choose a grid for a row. One with more pieces than it may have is left with at least `fewest`."""
    smooth, fact = kind & SMOOTH != 0, kind & FACT != 0
    copy(ints, new, old, grids.FIELDS + ints[old + CUTS])
    blend(ints, reals, new, old, source, outer, inner, kind & (FACT | JOINT) != 0)
    mass, mean, variance = moments(ints, reals, old, profile_at(ints, new, 0), pieces(ints, old) * ints[old + ORDER])
    deviation = np.sqrt(variance) + grids.grain(reals, old, mean)
    _choose_atoms(ints, reals, new, old, kind)
    faintest = FAINTEST_JOINT if kind & JOINT != 0 else FAINTEST_DIFFUSING
    _mark_support(ints, reals, new, faintest if kind & DIFFUSING != 0 else 0.0)
    if kind & DIFFUSING != 0:
        _drop_unmarked(ints, reals, new)
    line = source if (kind & DIFFUSING != 0 or kind & ~(MOVING | MIXING) == SMOOTH) and outer * inner == 1 else 0
    most, done, rounds = max(fewest, STORED_PIECES), False, 0
    while not done and rounds < ROUNDS:
        done, rounds = True, rounds + 1
        if smooth and not fact and mass > 1e-300:
            done = _refine(ints, reals, new, HEAVY * mass)
        else:
            _join_alike(ints, reals, new)
        if pieces(ints, new) > most and (smooth or kind & (MIXING | FACT) == MIXING):
            ints[APPROXIMATE] = 1
            _join_cheapest(ints, reals, new, old, line, most, fewest, HEAVY * mass, deviation, kind)
    if line != 0 and kind & DIFFUSING != 0 and pieces(ints, new) > MOST_FOR_TAILS:
        _join_cheapest(ints, reals, new, old, 0, MOST_FOR_TAILS, MOST_FOR_TAILS, HEAVY * mass, deviation, kind)
    if max(pieces(ints, new), ints[new + ATOMS]) > MOST_PIECES and (smooth or not fact):
        fail(ints, UNRESOLVED, 0)
    grids.finish(ints, reals, new, 0)
