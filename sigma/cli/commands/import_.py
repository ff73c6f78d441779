"""`sigma import`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sigma.cli import options, outputs
from sigma.formats import MODEL


def command(
    network: Annotated[Path, typer.Argument(metavar="NETWORK", help="A BIF, XMLBIF or UAI file, perhaps gzipped.")],
    output: options.OutputOption = None,
) -> None:
    """Turn a Bayesian or Markov network into a model file."""
    from sigma.interop.networks import to_model_text

    outputs.check_outputs([(output, MODEL)], [network])
    outputs.write_text(output, to_model_text(network))
