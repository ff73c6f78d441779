"""Pictures of piecewise functions: bars, curves, heat maps and lines."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sigma.errors import DataError
from sigma.extras import require
from sigma.piecewise import entries
from sigma.piecewise.axis import Axis
from sigma.piecewise.bands import draw_bands
from sigma.piecewise.display import label_text
from sigma.piecewise.domains import Integers, Reals
from sigma.piecewise.grid import Floats, Grid, Indices
from sigma.piecewise.labels import label_of
from sigma.piecewise.viewable import Viewable

MOST_PANELS = 36
_MOST_LINES = 10
_MOST_TICKS = 40
_MOST_WRITTEN_CELLS = 100
_MOST_CELLS_A_SIDE = 1000
_MOST_STEPS = 500
_BINS = 200
_QUANTITY = {"fact": "degree", "distribution": "probability", "signal": "value", "function": "value"}


def plain_text() -> Any:
    """A context in which a $ in a symbol is text, not the start of a formula."""
    return require("matplotlib", "plot").rc_context({"text.parse_math": False})


def plot_all(values: Sequence[Viewable], figure: Any = None) -> Any:
    """Draw a panel for each value on `figure`, which is resized to fit, or on a new one, and return the figure."""
    if not 0 < len(values) <= MOST_PANELS:
        raise DataError(f"a figure holds from 1 to {MOST_PANELS} predicates and functions, not {len(values):,}")
    figure = figure or require("matplotlib.pyplot", "plot").figure()
    stacked = len(values) <= 4 and all(value.is_history for value in values)
    columns = 1 if stacked else math.ceil(math.sqrt(len(values)))
    rows = math.ceil(len(values) / columns)
    figure.set_size_inches(max(5 * columns, 7), max(3.2 * rows, 4))
    figure.set_layout_engine("constrained")
    for place, value in enumerate(values, 1):
        with plain_text():
            plot(value, figure.add_subplot(rows, columns, place))
    return figure


def picture_of(values: Sequence[Viewable], kind: str) -> bytes:
    """`plot_all` as the contents of a file of a kind such as "png". It needs no window."""
    stream = io.BytesIO()
    with plain_text():
        plot_all(values, require("matplotlib.figure", "plot").Figure()).savefig(stream, format=kind)
    return stream.getvalue()


def plot(value: Viewable, ax: Any = None) -> Any:
    """Draw `value` on `ax`, or on a new figure, and return the axes."""
    axes = [value.axes[position] for position in value.shown]
    reals = [axis for axis in axes if axis.real]
    summary = getattr(value, "summary", None) if len(axes) > 1 else None  # which Gaussians have
    if len(reals) > 1 and len(axes) > 2 and not summary:
        raise DataError(f"{value.name} has too many axes to draw; fix one with at({axes[0].name}=...)")
    with plain_text():
        ax = ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
        ax.set_title(label_text(value.name))
        if not all(axis.real or axis.size for axis in axes) and not value.is_history:
            ax.set_axis_off()  # an open-ended type that nothing reaches
        elif summary:
            draw_bands(ax, [axis for axis in axes if not axis.real], reals, summary())
        elif len(reals) > 1:
            _surface(ax, value, axes)
        elif reals:
            _densities(ax, value, reals[0])
        elif value.is_history:
            _history(ax, value, axes)
        elif len(axes) > 1:
            _table(ax, value, axes)
        else:
            _bars(ax, value, axes)
    return ax


def _bars(ax: Any, value: Viewable, axes: Sequence[Axis]) -> None:
    name = label_text(axes[0].name) if axes else ""
    if axes and isinstance(axes[0].domain, Integers):
        items = list(zip(value.labels(), value, strict=True)) if len(value) <= _MOST_TICKS else value.items()
        places, heights = [label for label, _ in items], [height for _, height in items]
        if len(value) <= _BINS:
            ax.bar(places, heights)
        else:
            ax.vlines(places, 0, heights)
        ax.set(xlabel=name, ylabel=_QUANTITY[value.kind])
        ax.xaxis.get_major_locator().set_params(integer=True)
        return
    items = list(zip(value.labels(), value, strict=True)) if axes else [("", float(value))]
    if len(items) > _MOST_TICKS // 2:
        items = sorted(items, key=lambda item: -abs(item[1]))[: _MOST_TICKS // 2]
        name += f" (the {len(items)} largest)"
    ax.bar_label(ax.barh(range(len(items)), [height for _, height in items]), fmt="%.3g", padding=3)
    ax.set_yticks(range(len(items)), [label_text(label) for label, _ in items])
    ax.set(ylabel=name, xlabel=_QUANTITY[value.kind], ylim=(len(items) - 0.4, -0.6))
    ax.margins(x=0.12)


def _history(ax: Any, value: Viewable, axes: Sequence[Axis]) -> None:
    """A long history is drawn as the means of blocks of cycles, since its every step would fill the picture."""
    names, table = _rows_over_time(value, axes)
    assert isinstance(axes[0].domain, Integers)
    first, count = axes[0].domain.low, table.shape[1]
    block = 1 if count <= _MOST_STEPS else -(-count // _BINS)
    starts = np.arange(0, count, block)
    lengths = np.diff(starts, append=count)
    cycles, means = first + starts + (lengths - 1) / 2, np.add.reduceat(table, starts, axis=1) / lengths
    if table.size and len(names) > _MOST_LINES:
        extent = (first - 0.5, first + count - 0.5, len(names) - 0.5, -0.5)
        _image(ax, means, _QUANTITY[value.kind], extent=extent)
        _ticks(ax.yaxis, axes[1:], names)
    elif table.size:
        lines = ax.plot(cycles, means.T, marker="." if count <= _MOST_TICKS else None)
        for line, row in zip(lines, table, strict=True) if block > 1 else ():
            low, high = np.minimum.reduceat(row, starts), np.maximum.reduceat(row, starts)
            ax.fill_between(cycles, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
        ax.set_ylabel(_QUANTITY[value.kind])
        _legend(ax, lines, names, axes[1:])
    ax.set_xlabel(axes[0].name + f" (means of {block:,})" * (block > 1))
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=6)


def _rows_over_time(value: Viewable, axes: Sequence[Axis]) -> tuple[list[str], Floats]:
    """Of a large value, only the rows that ever hold anything."""
    down = range(1, len(axes))
    if math.prod(axis.size for axis in axes[1:]) <= _MOST_CELLS_A_SIDE:
        return _columns(value, down, [0])
    names, filled, cells = _filled_cells(value, down, 0)
    entries.check_size([len(names), axes[0].size])
    table = np.zeros((len(names), axes[0].size))
    table[:, filled[:, 0]] = cells
    return names, table


def _table(ax: Any, value: Viewable, axes: Sequence[Axis]) -> None:
    across = max((position for position, axis in enumerate(axes) if axis.unique), default=len(axes) - 1)
    down = [position for position in range(len(axes)) if position != across]
    if max(axes[across].size, math.prod(axes[position].size for position in down)) > _MOST_CELLS_A_SIDE:
        names, filled, table = _filled_cells(value, down, across)
        columns = row_names([axes[across]], filled)
    else:
        (names, table), columns = _columns(value, down, [across]), list(map(label_text, axes[across].labels))
    _heat_map(ax, table, ([axes[p] for p in down], names), ([axes[across]], columns), _QUANTITY[value.kind])


def _filled_cells(value: Viewable, down: Sequence[int], across: int) -> tuple[list[str], Indices, Floats]:
    """The names of the rows that hold anything, the indices of the columns that do, and their table."""
    part, shown = entries.joined(value.axes, value.parts), value.shown
    rows, row = entries.distinct_rows(part.coordinates[:, [shown[position] for position in down]])
    columns, column = entries.distinct_rows(part.coordinates[:, [shown[across]]])
    entries.check_size([len(rows), len(columns)])
    table = np.zeros((len(rows), len(columns)))
    table[row, column] = part.blocks
    return row_names([value.axes[shown[p]] for p in down], rows), columns, table


def _columns(value: Viewable, down: Sequence[int], across: Sequence[int]) -> tuple[list[str], Floats]:
    """The value as a table with the dimensions `down` run together, and the names of its rows."""
    axes = [value.axes[value.shown[position]] for position in down]
    names = row_names(axes, np.argwhere(np.ones([axis.size for axis in axes])))
    return names, value.to_numpy().transpose(*down, *across).reshape(len(names), -1 if names else len(value))


def row_names(axes: Sequence[Axis], rows: Any) -> list[str]:
    return [
        " ".join(label_text(label_of(a.discrete, i)) for a, i in zip(axes, row, strict=True)) for row in rows.tolist()
    ]


def _densities(ax: Any, value: Viewable, real: Axis) -> None:
    """A curve for each row, with a stem for each exact point; or, for many rows, a heat map."""
    others = [p for p in value.shown if not value.axes[p].real]
    axes = [value.axes[position] for position in others]
    rows = [(grid, block) for part in value.parts for grid in part.grids.values() for block in part.blocks]
    names = [name for part in value.parts for name in row_names(axes, part.coordinates[:, others])]
    quantity = "density" if real.unique else _QUANTITY[value.kind]
    if len(rows) > _MOST_LINES or (value.is_history and len(rows) > 1):
        _density_map(ax, rows, real, axes, names)
        return
    lines = [_curve(ax, grid, block) for grid, block in rows]
    stems = any(block[grid.node_count :].any() for grid, block in rows)
    ax.set(xlabel=label_text(real.name), ylabel=quantity + " (stems: probability)" * (stems and real.unique))
    if real.unique:
        ax.set_ylim(bottom=0)
    _legend(ax, lines, names, axes)


def _curve(ax: Any, grid: Grid, values: Floats) -> Any:
    offsets = np.linspace(-1, 1, 2 if grid.order <= 2 else 25)
    filled = np.flatnonzero(grid.per_piece(np.abs(values), False)[: grid.pieces])
    drawn = np.arange(filled[0], filled[-1] + 1) if len(filled) else filled
    pieces, offsets = np.repeat(drawn, len(offsets)), np.tile(offsets, len(drawn))
    x, y = grid.place(pieces, offsets), grid.heights(values, pieces, offsets)
    (line,) = ax.plot(x, y)
    ax.fill_between(x, y, color=line.get_color(), alpha=0.15, linewidth=0)
    held = values[grid.node_count :]
    atoms, masses = np.asarray(grid.atoms)[held != 0], held[held != 0]
    ax.vlines(atoms, 0, masses, color=line.get_color())
    ax.plot(atoms, masses, "o", color=line.get_color())
    return line


def _density_map(
    ax: Any, rows: Sequence[tuple[Grid, Floats]], real: Axis, axes: Sequence[Axis], names: list[str]
) -> None:
    """Each row's mass, or its average, in each of a number of equal bins."""
    filled = np.concatenate([support(grid, values) for grid, values in rows])
    edges = np.histogram_bin_edges(filled, _BINS)
    step = -(-len(rows) // _MOST_CELLS_A_SIDE)
    table = np.array([binned(grid, values, edges) for grid, values in rows[::step]]).T / (edges[1] - edges[0])
    extent = (-0.5, table.shape[1] - 0.5, edges[0], edges[-1])
    _image(ax, table, "density" if real.unique else "value", origin="lower", extent=extent)
    _ticks(ax.xaxis, axes, names[::step])
    ax.set_ylabel(label_text(real.name))


def support(grid: Grid, values: Floats) -> Floats:
    """The ends of the pieces that hold anything, and the atoms that do."""
    filled = grid.per_piece(np.abs(values), False) > 0
    pieces = filled[: grid.pieces]
    return np.concatenate([grid.cuts[:-1][pieces], grid.cuts[1:][pieces], grid.atoms[filled[grid.pieces :]]])


def binned(grid: Grid, values: Floats, edges: Floats) -> Floats:
    """The mass between each two of `edges`."""
    fine = Grid(np.union1d(grid.cuts, edges), grid.order, grid.atoms)
    heights = np.concatenate([grid.curve(values, fine.points[: fine.node_count]), values[grid.node_count :]])
    return np.histogram(fine.points, edges, weights=heights * fine.weights)[0]


def _surface(ax: Any, value: Viewable, axes: Sequence[Axis]) -> None:
    part, extent = entries.joined(value.axes, value.parts), []
    for position, axis in zip(value.shown, axes, strict=True):
        assert isinstance(axis.domain, Reals)
        extent += [axis.domain.low, axis.domain.high]
        part = part.on(
            position, Grid(np.linspace(axis.domain.low, axis.domain.high, _BINS + 1), 1, np.empty(0)), axis.unique
        )
    _image(ax, part.blocks.sum(axis=0).T, "density" if axes[0].unique else "value", origin="lower", extent=extent)
    ax.set(xlabel=label_text(axes[0].name), ylabel=label_text(axes[1].name))


def _heat_map(ax: Any, table: Floats, down: Any, across: Any, quantity: str) -> None:
    """`down` and `across` are each some axes, and the names of the cells along them."""
    _ticks(ax.yaxis, *down)
    _ticks(ax.xaxis, *across)
    if not table.size:
        return
    image = _image(ax, table, quantity)
    if table.size <= _MOST_WRITTEN_CELLS and table.shape[1] <= _MOST_LINES:
        for row, column in np.argwhere(table):
            dark = sum(image.to_rgba(table[row, column])[:3]) < 1.5
            ax.text(column, row, f"{table[row, column]:.2g}", ha="center", va="center", color="w" if dark else "k")


def _image(ax: Any, table: Floats, quantity: str, **options: Any) -> Any:
    top = np.abs(table).max() or 1.0
    signed = table.min() < -1e-9 * top
    options["interpolation"] = "nearest" if max(table.shape) <= _MOST_STEPS else None  # Smoothing would blur rows.
    image = ax.imshow(table, cmap="RdBu" if signed else "Blues", vmin=-top * signed, vmax=top, aspect="auto", **options)
    ax.figure.colorbar(image, ax=ax, label=quantity)
    return image


def _ticks(side: Any, axes: Sequence[Axis], names: Sequence[str]) -> None:
    room = _MOST_LINES if side.axis_name == "x" and all(name.isdigit() for name in names) else _MOST_TICKS // 2
    step = max(-(-len(names) // room), 1)
    shown = names[::step]
    slanted = side.axis_name == "x" and sum(len(name) + 1 for name in shown) > 55
    side.set_ticks(range(0, len(names), step), shown, **({"rotation": 45, "ha": "right"} if slanted else {}))
    side.set_label_text(" ".join(label_text(axis.name) for axis in axes))


def _legend(ax: Any, lines: Sequence[Any], names: Sequence[str], axes: Sequence[Axis]) -> None:
    if axes and lines:
        title = " ".join(label_text(axis.name) for axis in axes)
        ax.legend(lines, names, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
