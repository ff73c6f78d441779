"""Beliefs and functions as tables and bars."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from sigma.cli.terminal import console, print_table, say, styled
from sigma.piecewise import Axis, Piecewise, Reals, Span
from sigma.piecewise.display import label_text
from sigma.piecewise.export import labelled_rows
from sigma.piecewise.mixtures import Mixture

if TYPE_CHECKING:
    from rich.text import Text

Entry = tuple[tuple[Any, ...], float]

# Rows printed for a value that was not asked for by name, and for one that was.
FEW_ROWS, MANY_ROWS = 30, 500
_MOST_ENTRIES, _MOST_COLUMNS = 100_000, 10
# The values listed for a row that is too wide, the bins of a histogram, and the characters of a full bar.
_LIKELIEST, _BINS, _BAR = 5, 10, 24
# The mass at each end of a density that its histogram may leave out.
_TAIL = 0.002


def number(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".") if 1e-3 <= abs(value) < 1e9 else f"{value + 0:.2g}"


def print_value(value: Piecewise, most_rows: int = FEW_ROWS) -> None:
    if isinstance(value, Mixture):
        _print_gaussians(value, most_rows)
        return
    names = [f"_{axis.name}_" if axis.unique else axis.name for axis in _axes(value)]
    title = f"Function {value.name}({','.join(names)})" if value.kind == "function" else value.name
    entries = labelled_rows(value, _MOST_ENTRIES)
    if not names or not entries:
        say(f"{title} = {number(entries[0][1])}" if entries else f"{title} is {_nothing(value)}", "bold")
        return
    say(title, "bold")
    hidden = _print_entries(value, entries, most_rows)
    if hidden > 0 or len(entries) == _MOST_ENTRIES:
        more = "more" if len(entries) == _MOST_ENTRIES else f"{hidden:,} more"
        by_name = f"--show {value.name} lists more, and " if most_rows < MANY_ROWS else ""
        say(f"... and {more}; {by_name}--json lists all", "dim")


def _print_gaussians(value: Mixture, most_rows: int) -> None:
    header, lines = value.table(most_rows + 1)
    say(value.name if lines else f"{value.name} is empty", "bold")
    if lines:
        print_table(header, lines[:most_rows])
    if len(lines) > most_rows:
        say("... and more; --json lists all", "dim")


def _print_entries(value: Piecewise, entries: list[Entry], most_rows: int) -> int:
    """Chooses a form for the value's axes. Like each form, it gives the number of rows that were left out."""
    axes = _axes(value)
    unique = [position for position, axis in enumerate(axes) if axis.unique]
    reals = [position for position, axis in enumerate(axes) if axis.real]
    if len(unique) == 1 and reals == unique:
        if len(axes) == 1:
            return _print_density(value, entries, most_rows)
        return _print_densities(value, entries, unique[0], most_rows)
    if len(axes) == 1 or value.kind == "fact" or len(unique) > 1 or reals:
        return _print_list(value, entries, most_rows)
    if value.kind == "distribution" and unique == [2] and len(axes) == 3 and axes[1].size <= 2 * _MOST_COLUMNS:
        return _print_grid(value, entries, most_rows)
    return _print_matrix(value, entries, unique[0] if unique else len(axes) - 1, most_rows)


def _axes(value: Piecewise) -> list[Axis]:
    return [value.axes[position] for position in value.shown]


def _nothing(value: Piecewise) -> str:
    return "0 everywhere" if value.kind in ("signal", "function") else "empty"


def _blocks() -> bool:
    return console().encoding.startswith("utf")


def _bar(share: float) -> Text:
    eighths = round(8 * _BAR * min(abs(share), 1))
    drawn = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip() if _blocks() else "#" * round(eighths / 8)
    return styled(drawn, "red" if share < 0 else "cyan")


def _names(value: Piecewise, without: int | None = None) -> list[str]:
    return [axis.name for index, axis in enumerate(_axes(value)) if index != without]


def _print_list(value: Piecewise, entries: list[Entry], most_rows: int) -> int:
    names, probable = _names(value), any(axis.unique for axis in value.axes)
    if probable and len(entries) > most_rows:
        entries = sorted(entries, key=lambda entry: -entry[1])
    shown = entries[:most_rows]
    if value.kind in ("fact", "distribution") and all(weight == 1 for _, weight in shown) and len(names) > 1:
        print_table(names, [list(map(label_text, labels)) for labels, _ in shown])
    else:
        top = 1.0 if probable or value.kind == "fact" else max(abs(weight) for _, weight in shown) or 1.0
        rows = [[*map(label_text, labels), number(weight), _bar(weight / top)] for labels, weight in shown]
        print_table([*([""] if names == ["value"] else names), "", ""], rows, [len(names)])
    return len(entries) - len(shown)


def _by_row(entries: Sequence[Entry], column: int) -> dict[tuple[Any, ...], dict[Any, float]]:
    rows: dict[tuple[Any, ...], dict[Any, float]] = {}
    for labels, weight in entries:
        rows.setdefault((*labels[:column], *labels[column + 1 :]), {})[labels[column]] = weight
    return rows


def _print_matrix(value: Piecewise, entries: list[Entry], column: int, most_rows: int) -> int:
    """One axis runs across. If it is too long, each row lists its likeliest values instead."""
    axis, names, rows = _axes(value)[column], _names(value, column), _by_row(entries, column)
    shown = [(list(map(label_text, key)), row) for key, row in list(rows.items())[:most_rows]]
    if len(entries) == len(rows) and (axis.unique or axis.size > _MOST_COLUMNS):
        return _print_list(value, entries, most_rows)
    if axis.size <= _MOST_COLUMNS:
        header = [*names[:-1], f"{names[-1]} \\ {axis.name}", *map(label_text, axis.labels)]
        cells = [[*key, *(_cell(row, label) for label in axis.labels)] for key, row in shown]
        print_table(header, cells, range(len(names), len(header)))
    elif axis.unique:
        print_table([*names, f"likeliest {axis.name}"], [[*key, _likeliest(row)] for key, row in shown])
    else:
        return _print_list(value, entries, most_rows)
    return len(rows) - len(shown)


def _print_grid(value: Piecewise, entries: list[Entry], most_rows: int) -> int:
    """A distribution for each cell of a board or a picture, by its likeliest value."""
    cells, across, names = _by_row(entries, 2), _axes(value)[1].labels, _names(value)

    def likeliest(cell: dict[Any, float] | None) -> str:
        label, weight = max(cell.items(), key=lambda pair: pair[1]) if cell else ("", 1)
        return label_text(label) + f" {weight:.2f}" * (weight < 0.995)

    down = list(dict.fromkeys(first for first, _ in cells))
    rows = [[label_text(y), *(likeliest(cells.get((y, x))) for x in across)] for y in down[:most_rows]]
    print_table([f"{names[0]} \\ {names[1]}", *map(label_text, across)], rows)
    return len(down) - len(rows)


def _cell(row: dict[Any, float], label: Any) -> Text:
    weight = row.get(label, 0.0)
    text = f"{weight:.3f}" if abs(weight) < 1e6 and max(map(abs, row.values())) >= 0.01 else number(weight)
    return styled(text if weight else "0", "bold cyan" if weight == max(row.values()) else "")


def _likeliest(row: dict[Any, float]) -> str:
    ranked = sorted(row.items(), key=lambda pair: -pair[1])[:_LIKELIEST]
    return "  ".join(f"{label_text(label)}: {weight:.3f}" for label, weight in ranked if weight >= ranked[0][1] / 100)


def _bulk(masses: Sequence[tuple[Any, float]]) -> Span:
    """The part of a real axis that holds all but the tails."""
    ends = np.array([label if isinstance(label, Span) else (label, label) for label, _ in masses])
    weights = np.array([weight for _, weight in masses])
    low, high = (
        np.quantile(ends[:, side], share, weights=weights, method="inverted_cdf")
        for side, share in enumerate((_TAIL, 1 - _TAIL))
    )
    return Span(float(low), float(high))


def _histogram(density: Piecewise, edges: Sequence[float]) -> list[float]:
    return [density[low:high] for low, high in pairwise(edges)]


def _print_density(value: Piecewise, entries: list[Entry], most_rows: int) -> int:
    masses = [(labels[0], weight) for labels, weight in entries]
    low, high = _bulk(masses) if any(weight for _, weight in masses) else (0, 0)
    hidden = 0
    if low >= high or not any(isinstance(label, Span) for label, _ in masses):
        hidden = _print_list(value, entries, most_rows)
    else:
        edges = _round_edges(low, high, _axes(value)[0].domain)
        bins = _histogram(value, edges)
        rows = zip(map(Span, edges, edges[1:]), bins, strict=True)
        print_table(["", "", ""], [[str(span), number(mass), _bar(mass / max(bins))] for span, mass in rows], [1])
    say(f"mean {value.mean():.6g}")
    return hidden


def _round_edges(low: float, high: float, domain: Any) -> list[float]:
    """About `_BINS` bins, whose width is 1, 2 or 5 times a power of ten."""
    assert isinstance(domain, Reals)
    unit = 10 ** np.floor(np.log10((high - low) / _BINS))
    width = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 1.5 * _BINS)
    edges = np.arange(np.floor(low / width), np.ceil(high / width) + 1) * width
    return np.unique(np.clip(edges, domain.low, domain.high)).tolist()


def _print_densities(value: Piecewise, entries: list[Entry], column: int, most_rows: int) -> int:
    """A mean and a small histogram for each row, all on one scale."""
    names, rows = _names(value, column), list(_by_row(entries, column))
    low, high = _bulk([(labels[column], weight) for labels, weight in entries])
    if low >= high or not any(isinstance(labels[column], Span) for labels, _ in entries):
        return _print_list(value, entries, most_rows)
    edges, lines = np.linspace(low, high, _BAR + 1).tolist(), []
    levels = " ▁▂▃▄▅▆▇█" if _blocks() else " ..:-=+*#"
    for key in rows[:most_rows]:
        density = value.at(**dict(zip(names, key, strict=True)))
        bins = _histogram(density, edges)
        sketch = "".join(levels[round(8 * mass / (max(bins) or 1))] for mass in bins)
        lines.append([*map(label_text, key), number(density.mean()), styled(sketch, "cyan")])
    print_table([*names, "mean", f"{low:<{_BAR // 2}.4g}{high:>{_BAR // 2}.4g}"], lines, [len(names)])
    return len(rows) - len(lines)
