"""Loading a model from any file that can hold one."""

from __future__ import annotations

import os

from sigma import language
from sigma.interop import networks


def load(path: str | os.PathLike[str], /, **parameters: float) -> language.Model:
    """Read and check a model file, or a network in BIF, XMLBIF or UAI. Keywords set its PARAMETERs."""
    if isinstance(path, str | os.PathLike) and networks.is_network(path):
        return language.parse_standalone(networks.to_model_text(path), os.fspath(path), parameters)
    return language.load(path, **parameters)
