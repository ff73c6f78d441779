"""Loading a model from any file that can hold one."""

from __future__ import annotations

import os
import re

from sigma import language
from sigma.interop import bundled, networks


def load(path: str | os.PathLike[str], /, **parameters: float) -> language.Model:
    """Read and check a model file, a network in BIF, XMLBIF or UAI, or a bundled model. Keywords set PARAMETERs."""
    if isinstance(path, str) and re.fullmatch(r"\w+", path):
        path = bundled.find_model(path)
    if isinstance(path, str | os.PathLike) and networks.is_network(path):
        return language.parse_standalone(networks.to_model_text(path), os.fspath(path), parameters)
    return language.load(path, **parameters)
