"""`sigma graph`."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigma import formats
from sigma.cli import opening, options, outputs

if TYPE_CHECKING:
    from sigma.language.model import Model


class Format(StrEnum):
    text = "text"
    dot = "dot"
    svg = "svg"
    json = "json"


_BY_SUFFIX = {"": Format.text, ".txt": Format.text, ".gv": Format.dot} | {f".{form}": form for form in Format}


def _to_json(model: Model) -> str:
    from sigma.graph.network import factor_graph

    graph = factor_graph(model)
    nodes = [{"id": node, **facts} for node, facts in graph.nodes(data=True)]
    edges = [{"source": source, "target": target, **facts} for source, target, facts in graph.edges(data=True)]
    return json.dumps({"nodes": nodes, "edges": edges}) + "\n"


def command(
    model: options.ModelArgument,
    form: Annotated[
        Format | None, typer.Option("--format", "-f", case_sensitive=False, help="By default, as the output is named.")
    ] = None,
    output: options.OutputOption = None,
    set_options: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show the alpha, beta and gamma networks, with their costs."""
    from sigma.viz import drawing

    if as_json and form not in (None, Format.json):
        raise typer.BadParameter(f"it cannot go with --format {form}", param_hint="--json")
    form = Format.json if as_json else form or _BY_SUFFIX.get(Path(output or "").suffix.lower())
    if form is None:
        raise typer.BadParameter("name a .txt, .dot, .svg or .json file, or give --format", param_hint="--output")
    loaded = opening.open_model(model, set_options)
    draw, written = {
        Format.text: (drawing.to_text, formats.GRAPH_TEXT),
        Format.dot: (drawing.to_dot, formats.DOT),
        Format.svg: (drawing.to_svg, formats.SVG),
        Format.json: (_to_json, formats.JSON),
    }[form]
    outputs.check_outputs([(output, written)], opening.files_behind(model, loaded))
    outputs.write_text(output, draw(loaded))
