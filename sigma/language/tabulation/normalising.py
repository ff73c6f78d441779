"""What the rows of a curved distribution are divided by, where that varies along a real parent.

The table's own cuts follow its shape once it is normalised, and say nothing of this: the total of a logistic function
grows fastest where its values are flat. So the total has cuts of its own, and is held as a logarithm.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sigma.language.tabulation.sampling import Cuts, Entries, Values, can_halve
from sigma.piecewise.grid import along_axis

# The error that is aimed for in a total, as a share of it, and the cells that may be sampled at once to get there.
TOLERANCE, MOST_CELLS = 5e-5, 2**23
MOST_PIECES, MOST_PARTS = 2**14, 8

# A parent's piece is tested off its middle, where an odd function would agree with a line.
_ALONG_PARENT, _ALONG_CHILD = np.array([0.0, 0.4, 1.0]), np.linspace(0, 1, 5)
_BOOLE, _SIMPSON = np.array([7, 32, 12, 32, 7]) / 90, np.array([1, 4, 2, 4, 1]) / 12


def log_totals(entries: Entries, cuts: Cuts, children: Sequence[int]) -> tuple[Cuts, Values, float]:
    """The parents' cuts, the logarithms of the totals at the ends of their pieces, and the error that is left."""
    fractions = {axis: _ALONG_CHILD if axis in children else _ALONG_PARENT for axis in cuts}
    while True:
        values = entries.sample(cuts, fractions)
        totals = _integrated(values, cuts, children)
        logs = np.log(totals)
        errors = {
            axis: can_halve(along)
            * (_quadrature_errors(values, totals, cuts, children, axis) if axis in children else _bends(logs, axis))
            for axis, along in cuts.items()
        }
        finer = _refined(cuts, errors, values.size)
        if not np.isfinite(logs).all() or all(len(finer[axis]) == len(cuts[axis]) for axis in cuts):
            break
        cuts = finer
    parents = {axis: along for axis, along in cuts.items() if axis not in children}
    for axis in parents:
        logs = np.delete(logs, slice(1, None, len(_ALONG_PARENT)), axis)
    return parents, logs.squeeze(tuple(children)), sum(float(error.max()) for error in errors.values())


def _by_pieces(values: Values, cuts: Values, axis: int, weights: Values) -> Values:
    """A rule's sum on each piece of an axis."""
    shape = *values.shape[:axis], len(cuts) - 1, len(weights), *values.shape[axis + 1 :]
    return np.tensordot(values.reshape(shape), weights, (axis + 1, 0)) * along_axis(np.diff(cuts), axis, values.ndim)


def _integrated(values: Values, cuts: Cuts, axes: Sequence[int]) -> Values:
    for axis in (axis for axis in axes if axis in cuts):
        values = _by_pieces(values, cuts[axis], axis, _BOOLE)
    return values.sum(axis=tuple(axes), keepdims=True)


def _worst(errors: Values, axis: int) -> Values:
    return np.nan_to_num(abs(errors)).max(axis=tuple(other for other in range(errors.ndim) if other != axis))


def _quadrature_errors(values: Values, totals: Values, cuts: Cuts, children: Sequence[int], axis: int) -> Values:
    """For each piece of a child, the most that two rules differ by in any row."""
    differences = _by_pieces(values, cuts[axis], axis, _BOOLE - _SIMPSON)
    return _worst(_integrated(differences, cuts, [other for other in children if other != axis]) / totals, axis)


def _bends(logs: Values, axis: int) -> Values:
    """For each piece of a parent, how far the logarithm is from a line."""
    share, count = _ALONG_PARENT[1], logs.shape[axis] // len(_ALONG_PARENT)
    return _worst(_by_pieces(logs, np.arange(count + 1.0), axis, np.array([1 - share, -1, share])), axis)


def _refined(cuts: Cuts, errors: dict[int, Values], cells: int) -> Cuts:
    """Split the pieces that are too coarse or, if those are too many, the worst of them."""
    allowed = TOLERANCE
    while True:
        parts = {
            axis: np.ceil(np.sqrt(each / allowed)).clip(1, MOST_PARTS).astype(int) for axis, each in errors.items()
        }
        growth = math.prod(float(each.mean()) for each in parts.values())
        if growth == 1 or (cells * growth <= MOST_CELLS and max(map(np.sum, parts.values())) <= MOST_PIECES):
            return {axis: _split(cuts[axis], parts[axis]) for axis in cuts}
        allowed *= 2


def _split(cuts: Values, parts: NDArray[np.int64]) -> Values:
    within = np.arange(parts.sum()) - (parts.cumsum() - parts).repeat(parts)
    return np.union1d(cuts, cuts[:-1].repeat(parts) + within * (np.diff(cuts) / parts).repeat(parts))
