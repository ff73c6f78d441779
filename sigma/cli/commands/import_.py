"""`sigma import`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sigma.cli import common


def command(
    network: Annotated[Path, typer.Argument(metavar="NETWORK", help="A BIF, XMLBIF or UAI file, perhaps gzipped.")],
    output: common.OutputOption = None,
) -> None:
    """Turn a Bayesian or Markov network into a model file."""
    from sigma.interop.networks import to_model_text

    common.check_outputs([output], [network])
    common.write_text(output, to_model_text(network))
