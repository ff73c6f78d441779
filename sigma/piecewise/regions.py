"""Restricting entries to regions, and summarising them there."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.piecewise.axis import Axis, Kind
from sigma.piecewise.domains import Reals, Region
from sigma.piecewise.entries import Part, joined
from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR, Floats, Grid
from sigma.piecewise.labels import merged, ranges_of

# A discrete axis is cut down to ranges of indices, and a real one to a region.
Cover = list[range] | Region

# An atom lighter than this is rounding, and is not the mode.
_LEAST_MODE = 1e-9


def cover_of(axis: Axis, region: Region, kind: Kind) -> Cover:
    return region if axis.real else ranges_of(axis.discrete, region, unmet=kind == "function")


def single_index(cover: Cover | None) -> int | None:
    return cover[0][0] if isinstance(cover, list) and len(cover) == 1 and len(cover[0]) == 1 else None


def restrict(axes: Sequence[Axis], part: Part, covers: Mapping[int, Cover]) -> Part:
    """The part with 0 outside the covers."""
    part = _bisected(part, covers)
    for position, cover in covers.items():
        if not isinstance(cover, Region):
            part = part.take(_inside(part.coordinates[:, position], [(r.start, r.stop) for r in cover]))
    for position, cover in covers.items():
        if isinstance(cover, Region) and not cover.everything and len(part.blocks):
            part = _restrict_real(axes[position], part, position, cover)
    return part


def total(axes: Sequence[Axis], parts: Sequence[Part], covers: Mapping[int, Cover]) -> list[Part]:
    """Sum or integrate over the covers; those axes stay, with index 0. Parts left empty are dropped."""
    discrete = {position: cover for position, cover in covers.items() if not isinstance(cover, Region)}
    results = []
    for part in parts:
        part = restrict(axes, part, discrete)
        if not len(part.blocks):
            continue
        for position, cover in covers.items():
            if isinstance(cover, Region):
                part = _integrate(axes[position], part, position, cover)
        kept = np.array([position not in covers for position in range(len(axes))], np.int64)
        results.append(Part(part.coordinates * kept, part.blocks, part.grids).summed())
    return [joined(axes, results).summed()] if len(results) > 1 and not results[0].grids else results


def without(part: Part, positions: Mapping[int, Cover]) -> Part:
    """A part that `total` gave, less the axes that it summed."""
    kept = [position for position in range(part.coordinates.shape[1]) if position not in positions]
    return Part(part.coordinates[:, kept], part.blocks, {kept.index(p): grid for p, grid in part.grids.items()})


def read(axes: Sequence[Axis], parts: Sequence[Part], covers: Sequence[Cover], kind: Kind) -> float:
    """Sum over the covers of unique axes, and then maximise over the others (or sum, for a signal)."""
    summed = {p: cover for p, cover in enumerate(covers) if axes[p].unique or kind == "signal" or _is_point(cover)}
    maximised = {position: cover for position, cover in enumerate(covers) if position not in summed}
    rows = [restrict(axes, part, maximised) for part in total(axes, parts, summed)]
    heights = np.concatenate([np.empty(0), *(peaks(axes, part)[0] for part in rows)])
    cells = math.prod(sum(map(len, cover)) for cover in maximised.values() if not isinstance(cover, Region))
    return float(heights.max(initial=-np.inf if 0 < len(heights) == cells else 0.0))


def peaks(axes: Sequence[Axis], part: Part) -> tuple[Floats, Floats]:
    """Each entry's greatest value over its real axes, and the point [entries, real axes] where that lies."""
    heights, points = np.zeros(len(part.blocks)), np.zeros((len(part.blocks), len(part.grids)))
    if not part.grids:
        return part.blocks, points
    for entry, block in enumerate(part.blocks if part.blocks.size else ()):
        places = []
        for position, grid in part.grids.items():
            where, block = _summits(grid, np.moveaxis(block, 0, -1), axes[position].unique)
            places.append(where)
        top = np.unravel_index(np.argmax(block >= block.max() - 1e-14 * abs(block.max())), block.shape)
        heights[entry], points[entry] = block[top], [where[i] for where, i in zip(places, top, strict=True)]
    return heights, points


def _bisected(part: Part, covers: Mapping[int, Cover]) -> Part:
    """Leading axes that are fixed to one index pick a run of the entries, which takes no scan to find."""
    for position in range(part.coordinates.shape[1]):
        index = single_index(covers.get(position))
        if index is None:
            break
        column: Any = part.coordinates[:, position]
        part = part.take(slice(bisect_left(column, index), bisect_right(column, index)))
    return part


def _summits(grid: Grid, values: Floats, unique: bool) -> tuple[Floats, Floats]:
    """The points at which `values` may be greatest, and the values there. Any mass outweighs a density."""
    held = values[..., grid.node_count :]
    if unique and (held > _LEAST_MODE).any():
        return grid.atoms, held
    pieces, offsets = grid.turning_points(values)
    points = np.concatenate([grid.place(pieces, offsets), grid.atoms])
    return points, np.concatenate([grid.heights(values, pieces, offsets), held], axis=-1)


def _is_point(cover: Cover) -> bool:
    return isinstance(cover, Region) and cover.is_single


def _inside(points: NDArray[np.generic], spans: Sequence[tuple[float, float]]) -> NDArray[np.bool_]:
    """Whether each point is in one of the half-open spans, which are sorted and do not touch."""
    return np.searchsorted(np.ravel(spans), points, "right") % 2 == 1


def _end(axis: Axis) -> float:
    assert isinstance(axis.domain, Reals)
    return axis.domain.high


def _spans(axis: Axis, region: Region) -> list[tuple[float, float]]:
    """A span that reaches the type's end takes in the atom that is held there."""
    return merged((low, np.inf if low < high >= _end(axis) else high) for low, high in region.spans)


def _snapped(axis: Axis, grid: Grid, region: Region) -> Region:
    """With each number moved to any cut or atom that only rounding parts it from, so that .7 + .1 is in [.8, 1)."""
    assert isinstance(axis.domain, Reals)
    places, floor = np.concatenate([grid.cuts, grid.atoms]), min(max(-axis.domain.low, axis.domain.high), GRAIN_FLOOR)

    def snap(x: float) -> float:
        gaps, grain = np.abs(places - x), GRAIN * max(abs(x), floor)
        return float(places[gaps.argmin()]) if gaps.min(initial=np.inf) <= grain < np.inf else x

    spans = tuple((snap(low), snap(high)) for low, high in region.spans)
    return Region(tuple(snap(float(label)) for label in region.labels), spans)


def _lone_points(axis: Axis, region: Region) -> Floats:
    """A region's exact points that none of its spans already covers, sorted."""
    labels = np.unique(np.array(region.labels, np.float64))
    return labels[~_inside(labels, _spans(axis, region))]


def _restrict_real(axis: Axis, part: Part, position: int, region: Region) -> Part:
    grid = part.grids[position]
    region = _snapped(axis, grid, region)
    spans, cuts = _spans(axis, region), np.empty(0)
    if spans and grid.pieces:
        cuts = np.union1d(grid.cuts, np.clip(np.ravel(spans), grid.cuts[0], grid.cuts[-1]))
        cuts = cuts[(cuts >= spans[0][0]) & (cuts <= spans[-1][1])]
    labels = _lone_points(axis, region)
    spanned = Grid(cuts, grid.order, np.unique(np.asarray(grid.atoms)[_inside(grid.atoms, spans)]))

    def cut(values: Floats) -> Floats:
        nodes = spanned.points[: spanned.node_count]
        curve = grid.curve(values, nodes) * _inside(nodes, spans)
        points = grid.held_at(values, labels) if axis.unique else grid.at(values, labels, _end(axis))
        return np.concatenate([curve, grid.held_at(values, spanned.atoms, 0), points], axis=-1)

    return part.along(position, cut, Grid(cuts, grid.order, np.concatenate([spanned.atoms, labels])))


def _integrate(axis: Axis, part: Part, position: int, region: Region) -> Part:
    """The mass in a region's spans, plus the reading at each of its points."""
    grid = part.grids[position]
    if region.everything:
        return part.along(position, lambda values: values @ grid.weights, None)
    labels = _lone_points(axis, _snapped(axis, grid, region))
    points = part.along(position, lambda values: grid.at(values, labels, _end(axis), axis.unique).sum(axis=-1), None)
    if not region.spans:
        return points
    masses = _integrate(axis, _restrict_real(axis, part, position, Region(spans=region.spans)), position, Region())
    return Part(part.coordinates, points.blocks + masses.blocks, points.grids)
