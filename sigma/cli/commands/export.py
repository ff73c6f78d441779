"""`sigma export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sigma.cli import opening, options, outputs
from sigma.cli.terminal import note
from sigma.formats import MODEL, NETWORK
from sigma.interop.bundled import find_model


def command(
    model: options.ModelArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its name ends in .bif, .xmlbif, .uai, .net or .xdsl.")],
    set_options: options.SetOption = None,
    do: options.DoOption = None,
    order: Annotated[
        str | None, typer.Option(metavar="READER", help="agrum lists UAI and XDSL tables as pyAgrum expects them.")
    ] = None,
) -> None:
    """Write a network in another program's format. A checkpoint's has its tables as learned."""
    from sigma.cli.questions import interventions_of

    if opening.is_checkpoint(find_model(model)):
        read = opening.open_agent(model, set_options).learned_model()
    else:
        read = opening.open_model(model, set_options)
    form = MODEL if file.suffix.lower() in MODEL.suffixes else NETWORK
    outputs.check_outputs([(file, form)], opening.files_behind(model, read))
    (read.do(interventions_of(do, read)) if do else read).save(file, order and order.lower())
    note(f"Wrote {file}.")
