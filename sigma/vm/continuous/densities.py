"""Learning the density of a real child, with nothing to tune: a kernel estimate, drawn as linear pieces.

Each centroid of a row's sketch is a triangle. Under them lies either what is left of the written start, or the row's
tails. See `sigma.vm.continuous.frames`.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Index, Table
from sigma.vm.continuous import bandwidths, frames, grids, joint_densities, sketches, smoothing, ties
from sigma.vm.continuous.sketches import (
    CENTROIDS,
    INITIAL_SHARE,
    MEANS,
    TAIL_SHARE,
    TINY,
    USED,
    WEIGHTS,
)
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import log_for_undo

# A density's table in the code.
(
    MIXTURE,  # a function that learns one has this, the FRAME and the TIES, and no rows here. See `joint_densities`
    SKETCHES,
    ROW_COUNT,
    INITIAL_GRID,
    INITIAL_VALUES,
    DRAWINGS,  # for each row a grid, its values, and last its point masses
    DRAWING_SIZE,
    FRAME,
    TIES,
    FORGETTING,  # whether the start is a default, which gives way to the first example
    WORK,
    FIELDS,
) = range(12)

# After the frame comes the range of the slots that are point masses.
FIRST_POINT, POINTS, FRAME_SIZE = range(frames.SIZE, frames.SIZE + 3)

# The cells that `draw` works in: two for each centroid, and the terms of one piece.
WORK_SIZE = 2 * CENTROIDS + grids.TERMS

# A smaller step would give a row no centroid, and must not take away its start.
LEAST_STEP = 1e-290
# A row has this share of its tails' weight at a point mass among its examples, even if none of them lay there.
UNSEEN_POINT = 0.25
# Beyond an end of the frame that a row's examples do not reach, its triangles end within this share of the scale.
FADE = 0.25
MOST_CUTS = 3 * CENTROIDS + 4 * len(frames.TAIL_CUTS) + 2


@inlined
def _sketch(code: Ints, density: int, row: int) -> int:
    return code[density + SKETCHES] + row * sketches.SIZE


@inlined
def begin_update(code: Ints, ints: Ints, reals: Reals, density: int, row: int, step: float, counted: float) -> None:
    if code[density + MIXTURE] != 0:
        joint_densities.fade(code, ints, reals, code[density + MIXTURE], row, step, counted)
    elif step > LEAST_STEP:
        sketches.fade(ints, reals, _sketch(code, density, row), step, code[density + FORGETTING] != 0)


@inlined
def absorb(code: Ints, ints: Ints, reals: Reals, density: int, row: int, x: float, weight: float) -> None:
    if weight > TINY and code[density + MIXTURE] != 0:
        joint_densities.absorb(code, ints, reals, code[density + MIXTURE], row, x, weight)
    elif weight > TINY:
        sketch, slot = _sketch(code, density, row), ties.slot_of(reals, code[density + TIES], x)
        if slot >= 0:
            sketches.add_tied(reals, sketch, slot, x, weight)
        promoted = 0 <= slot < reals[code[density + TIES] + ties.PROMOTED]
        sketches.add(reals, sketch, x, weight * sketches.TRACE if promoted else weight)


@inlined
def _lone_range(code: Ints, ints: Ints, reals: Reals, density: int, x: float) -> float:
    """What stands for the range of a first example: the written piece that it lies in."""
    grid, piece = code[density + INITIAL_GRID], 0
    while piece < grids.pieces(ints, grid) - 1 and grids.cut_at(reals, grid, piece + 1) <= x:
        piece += 1
    return grids.width_of(reals, grid, piece)


@fallible
@kernel
def fit_frame(code: Ints, ints: Ints, reals: Reals, density: Table) -> bool:
    """Tell whether the frame has moved, or gained a point mass."""
    frame, low, high, least = code[density + FRAME], np.inf, -np.inf, np.inf
    for row in range(code[density + ROW_COUNT]):
        if reals[_sketch(code, density, row) + USED] > 0.0:
            first, last = sketches.extremes(reals, _sketch(code, density, row))
            low, high, least = min(low, first), max(high, last), min(least, last - first if first < last else np.inf)
    written = code[density + FORGETTING] == 0 and reals[code[density + TIES] + ties.HITS] < 2.0
    lone = _lone_range(code, ints, reals, density, low) if written else 0.0
    points = int(reals[code[density + TIES] + ties.PROMOTED])
    moved = frames.fit(ints, reals, frame, code[density + INITIAL_GRID], low, high, least, lone)
    if points != ints[frame + POINTS] and log_for_undo(ints, frame + POINTS, 1):
        ints[frame + POINTS], moved = points, True
    return moved


@vectorised
def _triangles(reals: Reals, means: int, steepness: int, heights: int, used: int, x: float, margin: float) -> float:
    """The `margin` leaves exactly 0 at a corner, where rounding could outweigh the tails."""
    value = 0.0
    for i in range(used):
        value += reals[heights + i] * max(1.0 - (abs(x - reals[means + i]) + margin) * reals[steepness + i], 0.0)
    return value


@inlined
def _lay_triangles(ints: Ints, reals: Reals, sketch: int, frame: int, grid: int, steepness: int, heights: int) -> None:
    """Cut a drawing at each triangle's corners. One that crosses a bound is raised, so that it keeps its weight."""
    low, high = reals[grid + grids.LOW], reals[grid + grids.HIGH]
    bandwidths.find_deviations(reals, sketch, reals[frame + frames.SCALE] / frames.TAIL_SCALE, steepness, heights)
    for i in range(int(reals[sketch + USED])):
        mean = reals[sketch + MEANS + i]
        reach = bandwidths.reach_of(reals, sketch, i, reals[steepness + i])
        reach = max(reach, grids.SLIVER * grids.grain(reals, grid, mean))
        lost = max(1.0 - (mean - low) / reach, 0.0) ** 2 + max(1.0 - (high - mean) / reach, 0.0) ** 2
        reals[steepness + i], reals[heights + i] = 1.0 / reach, reals[sketch + WEIGHTS + i] / reach / (1.0 - lost / 2.0)
        for corner in (mean - reach, mean, mean + reach):
            grids.cut(ints, reals, grid, corner, 0)


@inlined
def _tail(reals: Reals, frame: int, first: float, last: float, scale: float, x: float) -> float:
    within, beyond = frames.depths(reals, frame, first, last, scale, x)
    return frames.drawn_height(within, beyond) if within + beyond > 0.0 else 1.0


@inlined
def _add_start(code: Ints, ints: Ints, reals: Reals, density: int, row: int, grid: int, values: int) -> float:
    """Add what is left of the start to a drawing, clear it where the start is 0, and give its area."""
    initial, share = code[density + INITIAL_GRID], reals[_sketch(code, density, row) + INITIAL_SHARE]
    source, area, piece = code[density + INITIAL_VALUES] + row * grids.ENDS * grids.pieces(ints, initial), 0.0, 0
    for written in range(grids.pieces(ints, initial)):
        start, end = grids.bounds_of(reals, initial, written)
        ends = source + grids.ENDS * written
        first, last = share * reals[ends + grids.LEFT], share * reals[ends + grids.RIGHT]
        possible = reals[ends + grids.LEFT] + reals[ends + grids.RIGHT] > 0.0
        while piece < grids.pieces(ints, grid) and sum(grids.bounds_of(reals, grid, piece)) < 2.0 * end:
            half = grids.width_of(reals, grid, piece) / 2.0
            for side in range(grids.ENDS):
                cell, x = values + grids.ENDS * piece + side, grids.cut_at(reals, grid, piece + side)
                along = (x - start) / (end - start) if share > 0.0 else 0.0
                reals[cell] = max(reals[cell] + first * (1.0 - along) + last * along, 0.0) if possible else 0.0
                area += reals[cell] * half
            piece += 1
    return area


@fallible
@kernel
def draw(code: Ints, ints: Ints, reals: Reals, density: Table, row: Index) -> None:
    """Work out a row's linear pieces from its sketch and the frame."""
    sketch, frame, steepness = _sketch(code, density, row), code[density + FRAME], code[density + WORK]
    grid, heights = code[density + DRAWINGS] + row * code[density + DRAWING_SIZE], steepness + CENTROIDS
    values, used = grids.cuts_at(grid) + ints[grid + grids.CAPACITY], int(reals[sketch + USED])
    drawn = ints[grid + grids.CUTS]
    masses, points = grid + code[density + DRAWING_SIZE] - ties.MOST_PROMOTED, ints[frame + POINTS]
    kept = log_for_undo(ints, grid, grids.FIELDS + drawn) and log_for_undo(ints, values, grids.ENDS * drawn)
    if not (kept and log_for_undo(ints, masses, points)):
        return
    ints[grid + grids.CUTS] = 0
    grids.borrow(ints, reals, grid, code[density + INITIAL_GRID], 1.0, 0.0, 0)
    _lay_triangles(ints, reals, sketch, frame, grid, steepness, heights)
    first, last = (
        sketches.extremes(reals, sketch) if used > 0 else (reals[frame + frames.LOW], reals[frame + frames.HIGH])
    )
    scale, level = frames.scale_within(reals, frame, grid, first, last), reals[sketch + TAIL_SHARE]
    fade = FADE * reals[frame + frames.SCALE]
    if level > 0.0:
        for end, bound, side in ((first, frames.LOW, -1.0), (last, frames.HIGH, 1.0)):
            if end != reals[frame + bound]:
                grids.cut(ints, reals, grid, reals[frame + bound] + side * fade, 0)
        frames.cut_within(ints, reals, frame, grid, first, last, 0.0)
        frames.cut_beyond(ints, reals, frame, grid)
        level /= last - first + 2.0 * scale
        # One value is drawn as tails alone. Rows are then alike, so its arbitrary scale cannot sway what they learn.
        used *= int(reals[frame + frames.LOW] < reals[frame + frames.HIGH])
    for cut in range(ints[grid + grids.CUTS]):
        x = grids.cut_at(reals, grid, cut)
        value = _triangles(reals, sketch + MEANS, steepness, heights, used, x, 2.0 * grids.grain(reals, grid, x))
        edge = min(max(x, reals[frame + frames.LOW]), reals[frame + frames.HIGH])
        if level > 0.0 and value > 0.0 and x != edge and not first <= edge <= last:
            # Past the examples of all rows, a broad row must not overtake the one that reaches furthest.
            fading = max(1.0 - abs(x - edge) / fade - 8.0 / grids.SLIVER, 0.0)
            value = min(value, fading * _triangles(reals, sketch + MEANS, steepness, heights, used, edge, 0.0))
        value += level * _tail(reals, frame, first, last, scale, x) if level > 0.0 else 0.0
        reals[values + grids.ENDS * cut + grids.LEFT] = value
        reals[values + (grids.ENDS * (cut - 1) + grids.RIGHT if cut > 0 else grids.LEFT)] = value
    area = _add_start(code, ints, reals, density, row, grid, values)
    for slot in range(points):
        x = reals[code[density + TIES] + ties.VALUES + slot]
        unseen = (
            reals[sketch + INITIAL_SHARE]
            * reals[frame + frames.SCALE]
            / (reals[grid + grids.HIGH] - reals[grid + grids.LOW])
        )
        if level > 0.0:
            unseen += reals[sketch + TAIL_SHARE] * _tail(reals, frame, first, last, scale, x)
        reals[masses + slot] = max(sketches.tied_weight(reals, sketch, slot, x), UNSEEN_POINT * unseen)
        area += reals[masses + slot]
    for slot in range(points):
        reals[masses + slot] /= area
    for i in range(grids.ENDS * grids.pieces(ints, grid)):
        reals[values + i] *= 1.0 / area


@inlined
def _promote(code: Ints, ints: Ints, reals: Reals, density: int, slot: int) -> None:
    watched, rows = code[density + TIES], code[density + ROW_COUNT]
    if log_for_undo(ints, watched, ties.SIZE) and log_for_undo(ints, code[density + SKETCHES], rows * sketches.SIZE):
        first, x = int(reals[watched + ties.PROMOTED]), reals[watched + ties.VALUES + slot]
        for row in range(rows):
            sketches.withdraw(reals, _sketch(code, density, row), slot, first, x)
        ties.promote(reals, watched, slot)


@inlined
def _share_tails(code: Ints, ints: Ints, reals: Reals, density: int, row: int) -> None:
    """A row with no examples gives up a start that is level over the whole type, for tails over those of all rows."""
    sketch, whole = _sketch(code, density, row), grids.pieces(ints, code[density + INITIAL_GRID]) == 1
    exists = whole and reals[code[density + INITIAL_VALUES] + row * grids.ENDS] > 0.0
    if exists and code[density + FORGETTING] != 0 and reals[sketch + USED] + reals[sketch + TAIL_SHARE] == 0.0:
        sketches.fade(ints, reals, sketch, 0.0, True)


@kernel
def redraw(code: Ints, ints: Ints, reals: Reals, density: int, row: int) -> None:
    """Draw a row that has learned, and if it has moved the frame, all the others that depend on that."""
    slot = ties.due(reals, code[density + TIES])
    if slot >= 0:
        _promote(code, ints, reals, density, slot)
    if fit_frame(code, ints, reals, density):
        for other in range(code[density + ROW_COUNT]):
            _share_tails(code, ints, reals, density, other)
            sketch, pointed = _sketch(code, density, other), ints[code[density + FRAME] + POINTS] > 0
            if other != row and (pointed or reals[sketch + TAIL_SHARE] > 0.0 or reals[sketch + USED] == 1.0):
                draw(code, ints, reals, density, other)
    if code[density + MIXTURE] != 0:
        smoothing.redraw(code, ints, reals, code[density + MIXTURE], row)
    else:
        draw(code, ints, reals, density, row)
        concentration = reals[_sketch(code, density, row) + sketches.CONCENTRATION]
        frames.check_resolution(ints, reals, code[density + FRAME], code[density + INITIAL_GRID], concentration)
