"""`sigma graph`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sigma.cli import common


class Format(StrEnum):
    text = "text"
    dot = "dot"
    svg = "svg"


_BY_SUFFIX = {"": Format.text, ".txt": Format.text, ".dot": Format.dot, ".gv": Format.dot, ".svg": Format.svg}


def command(
    model: common.ModelArgument,
    form: Annotated[
        Format | None, typer.Option("--format", "-f", case_sensitive=False, help="By default, as the output is named.")
    ] = None,
    output: common.OutputOption = None,
    set_options: common.SetOption = None,
) -> None:
    """Show the alpha, beta and gamma networks, with their costs."""
    from sigma.graph import drawing

    form = form or _BY_SUFFIX.get(Path(output or "").suffix.lower())
    if form is None:
        raise typer.BadParameter("name a .txt, .dot or .svg file, or give --format", param_hint="--output")
    loaded = common.open_model(model, set_options)
    common.check_outputs([output], common.files_behind(model, loaded))
    draw = {Format.text: drawing.to_text, Format.dot: drawing.to_dot, Format.svg: drawing.to_svg}[form]
    common.write_text(output, draw(loaded))
