"""The factor graph as text, as DOT for Graphviz, and as SVG, which needs nothing installed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from sigma.graph.network import NETWORKS, factor_graph
from sigma.language.model import Model
from sigma.text import magnitude, printable

if TYPE_CHECKING:
    import networkx as nx

Node = Mapping[str, Any]

_TITLES = {"memory": "working memory", "alpha": "alpha network", "beta": "beta network", "gamma": "gamma network"}
_FILLS = {"memory": "#dbeafe", "alpha": "#fef3c7", "beta": "#dcfce7", "gamma": "#f3e8ff"}
_INKS = {
    "condition": "#2563eb",
    "condact": "#047857",
    "action": "#dc2626",
    "function": "#7e22ce",
    "decision": "#666666",
}
_ARROWS = {"condition": "-->", "condact": "<->", "action": "<--"}


def _cost(node: Node) -> str:
    cells = node["cells"]
    return f"{magnitude(cells)} cell{'s' * (cells != 1)}" + " x pieces" * node["reals"]


def _label(node: Node) -> str:
    return printable(node["label"], 48)


def _caption(node: Node) -> str:
    variables = f" over {' '.join(node['variables'])}" if node.get("variables") else ""
    return printable(f"{node['kind']}{variables}", 40)


def _betas(graph: nx.DiGraph, repeating: bool = False) -> dict[str, list[str]]:
    """Each conditional's beta nodes, in the order of joining. Unless `repeating`, only the first user has one."""
    betas: dict[str, list[str]] = {}
    for name, node in graph.nodes.items():
        for conditional in node["conditionals"][: None if repeating else 1] if node["network"] == "beta" else ():
            betas.setdefault(conditional, []).append(name)
    return betas


def _gammas(graph: nx.DiGraph, beta: str) -> list[str]:
    return [name for name in graph.predecessors(beta) if graph.nodes[name]["network"] == "gamma"]


def _links(graph: nx.DiGraph) -> Iterator[tuple[str, str, str, bool]]:
    """Each link once: its ends, its role, and whether it is two-way."""
    for source, target, role in graph.edges(data="role"):
        two_way = graph.has_edge(target, source)
        if not two_way or source < target:
            yield source, target, role, two_way


# Text


def to_text(model: Model) -> str:
    """Working memory, and then each conditional's networks. A shared node has the same name wherever it is listed."""
    graph = factor_graph(model)
    memory = [_row(graph, name, "") for name, network in graph.nodes(data="network") if network == "memory"]
    sections = [f"Working memory\n{_aligned(memory)}"] if memory else []
    for conditional, betas in _betas(graph, repeating=True).items():
        sections.append(f"CONDITIONAL {printable(conditional, 200)}\n{_aligned(_rows(graph, betas))}")
    counts = Counter(network for _, network in graph.nodes(data="network"))
    shared = sum(_is_shared(node) for node in graph.nodes.values())
    totals = ", ".join(f"{counts[network]:,} {network}" for network in NETWORKS)
    return "\n\n".join([*sections, f"Nodes: {totals}; {shared:,} shared between conditionals"]) + "\n"


def _is_shared(node: Node) -> bool:
    return node["network"] != "memory" and len(node["conditionals"]) > 1


def _rows(graph: nx.DiGraph, betas: Sequence[str]) -> list[list[str]]:
    alpha: dict[str, list[str]] = {}
    beta, gamma = [], []
    for name in betas:
        chain, arrow = graph.nodes[name]["chain"], _ARROWS.get(graph.nodes[name]["kind"])
        alpha |= {outer: _row(graph, outer, f"{inner} {arrow}") for inner, outer in pairwise(chain)}
        beta.append(_row(graph, name, f"{chain[-1]} {arrow}" if chain else ""))
        for function in _gammas(graph, name):
            gamma.append(_row(graph, function, f"{name} {'<->' if graph.has_edge(name, function) else '<--'}"))
    return [*alpha.values(), *beta, *gamma]


def _row(graph: nx.DiGraph, name: str, link: str) -> list[str]:
    node = graph.nodes[name]
    network = "" if node["network"] == "memory" else node["network"]
    shared = f"shared by {len(node['conditionals']):,}" if _is_shared(node) else ""
    return [network, link, name, _label(node), _caption(node), _cost(node), shared]


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = ([set_cell_size(cell, width) for cell, width in zip(row, widths, strict=True) if width] for row in rows)
    return "\n".join("  ".join(["", *line]).rstrip() for line in lines)


# DOT


def to_dot(model: Model) -> str:
    graph = factor_graph(model)
    lines = [
        'graph [rankdir=BT, labelloc=b, labeljust=l, fontname="Helvetica"]',
        'node [shape=box, style=filled, fontname="Helvetica", fontsize=10]',
    ]
    for name, node in graph.nodes.items():
        label = _dot_string(_label(node), f"{_caption(node)}, {_cost(node)}")
        shape = ", shape=ellipse" if node["network"] == "memory" else ""
        lines.append(f'{name} [label={label}, class={node["network"]}, fillcolor="{_FILLS[node["network"]]}"{shape}]')
    for number, (conditional, betas) in enumerate(_betas(graph).items()):
        lines.append(f"subgraph cluster_{number} {{ label={_dot_string(printable(conditional))}; {'; '.join(betas)} }}")
    for source, target, role, two_way in _links(graph):
        # Graphviz ranks by the order of an edge's ends, so those of links that point at working memory are swapped.
        swapped = _depth(graph, source) > _depth(graph, target)
        ends = f"{target} -> {source}" if swapped else f"{source} -> {target}"
        lines.append(f'{ends} [dir={"both" if two_way else "back" if swapped else "forward"}, color="{_INKS[role]}"]')
    return "digraph sigma {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _depth(graph: nx.DiGraph, name: str) -> tuple[int, int]:
    return NETWORKS.index(graph.nodes[name]["network"]), int(name[1:])


def _dot_string(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities even between quotes."""
    return '"' + "\\n".join(s.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for s in lines) + '"'


# SVG. Sizes are in pixels, and a letter's width is that of a 12-pixel monospace font.

_LETTER, _HEIGHT, _ROW, _GAP, _HEADING, _PAD = 7.3, 36, 58, 64, 30, 10
# Links of different roles meet a node at different heights, so that two one-way links do not look like a two-way one.
_PORTS = {"condition": -9, "action": 9}


def to_svg(model: Model) -> str:
    """Working memory is on the left, and the functions on the right. Each pattern has a row."""
    picture = _Picture(factor_graph(model))
    size = f'width="{picture.width:.0f}" height="{picture.height}" viewBox="0 0 {picture.width:.0f} {picture.height}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="12" fill="#111">',
        *map(_arrowhead, _INKS),
        '<rect width="100%" height="100%" fill="white"/>',
        *picture.headings(),
        *(picture.link(*link) for link in _links(picture.graph)),
        *map(picture.node, picture.graph),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _arrowhead(role: str) -> str:
    frame = 'viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto-start-reverse"'
    return f'<marker id="sigma-{role}" {frame}><path d="M0 0L8 4L0 8z" fill="{_INKS[role]}"/></marker>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


class _Picture:
    """A node lies in the row of the first pattern that uses it, so no two can overlap."""

    def __init__(self, graph: nx.DiGraph) -> None:
        self.graph, self.height = graph, _HEADING + _PAD
        self.beta_column = max((len(chain) for _, chain in graph.nodes(data="chain", default=())), default=0) or 1
        self.places: dict[str, tuple[int, int]] = {}
        self.bands: dict[str, tuple[int, int]] = {}
        for conditional, betas in _betas(graph).items():
            top, self.height = self.height, self.height + _HEADING
            for beta in betas:
                self._add_row(0, graph.nodes[beta]["chain"])
                self._add_row(self.beta_column, [beta])
                for gamma in _gammas(graph, beta) or [beta]:
                    self._add_row(self.beta_column + 1, [gamma])
                    self.height += _ROW
            self.bands[conditional] = top, self.height - top - _PAD
        for name in [name for name in graph if name not in self.places]:
            self._add_row(0, [name])
            self.height += _ROW
        self.height += _HEADING
        self.widths = self._widths()
        self.lefts = list(accumulate((width + _GAP for width in self.widths), initial=_GAP * 0.75))
        self.width = self.lefts[-1] - _GAP + _PAD

    def _add_row(self, first_column: int, names: Sequence[str]) -> None:
        for column, name in enumerate(names, first_column):
            self.places.setdefault(name, (column, self.height))

    def _widths(self) -> list[float]:
        letters = [16.0] * (self.beta_column + 2)
        letters[self.beta_column] = max([16, *(cell_len(printable(name)) for name in self.bands)])
        for name, (column, _) in self.places.items():
            node = self.graph.nodes[name]
            small = cell_len(f"{_caption(node)}, {_cost(node)}") * 10 / 12
            letters[column] = max(letters[column], cell_len(_label(node)), small)
        return [count * _LETTER + 2 * _PAD for count in letters]

    def headings(self) -> Iterator[str]:
        columns = {1: "alpha", 0: "memory", self.beta_column: "beta", self.beta_column + 1: "gamma"}
        for column, network in columns.items():
            yield _text(self.lefts[column], 22, _TITLES[network], 'font-weight="bold" fill="#555"')
        for position, (role, ink) in enumerate(_INKS.items()):
            yield _text(self.lefts[0] + 110 * position, self.height - 14, f"\N{EM DASH} {role}", f'fill="{ink}"')
        left, width = self.lefts[self.beta_column], self.widths[self.beta_column] + 2 * _PAD
        for name, (top, height) in self.bands.items():
            yield f'<rect x="{left - _PAD:.0f}" y="{top}" width="{width:.0f}" height="{height}" rx="8" fill="#f1f5f9"/>'
            yield _text(left, top + 19, printable(name), 'font-weight="bold"')

    def node(self, name: str) -> str:
        node, (column, top) = self.graph.nodes[name], self.places[name]
        left, rounding = self.lefts[column], 14 if node["network"] == "memory" else 2
        box = f'x="{left:.0f}" y="{top}" width="{self.widths[column]:.0f}" height="{_HEIGHT}" rx="{rounding}"'
        paint = f'fill="{_FILLS[node["network"]]}" stroke="#475569" stroke-width="{1 + _is_shared(node)}"'
        label = _text(left + _PAD, top + 15, _label(node))
        caption = _text(left + _PAD, top + 29, f"{_caption(node)}, {_cost(node)}", 'font-size="10" fill="#444"')
        return f'<g class="{node["network"]}"><rect {box} {paint}/>{label}{caption}</g>'

    def link(self, source: str, target: str, role: str, two_way: bool) -> str:
        first, second = sorted([source, target], key=self.places.__getitem__)
        ends = ["start", "end"] if two_way else ["end" if target == second else "start"]
        heads = " ".join(f'marker-{end}="url(#sigma-{role})"' for end in ends)
        path = self._path(*self.places[first], *self.places[second], _PORTS.get(role, 0))
        return f'<path d="{path}" fill="none" stroke="{_INKS[role]}" stroke-width="1.3" {heads}/>'

    def _path(self, column: int, top: int, next_column: int, next_top: int, port: int) -> str:
        """A link changes rows in the gap beside its first node, where no node can be in its way."""
        left, right = round(self.lefts[column]), round(self.lefts[column] + self.widths[column])
        start, end = top + _HEIGHT // 2 + port, next_top + _HEIGHT // 2 + port
        if column != next_column:
            bend = right + _GAP // 2
            return (
                f"M{right} {start}h8C{bend} {start} {bend} {end} {right + _GAP - 8} {end}H{self.lefts[next_column]:.0f}"
            )
        if next_top - top == _ROW:
            return f"M{(left + right) // 2} {top + _HEIGHT}V{next_top}"
        side, bulge = (right, right + _GAP // 2) if column else (left, left - _GAP * 3 // 4)
        return f"M{side} {start}C{bulge} {start} {bulge} {end} {side} {end}"
