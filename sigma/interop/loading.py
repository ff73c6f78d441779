"""Loading a model from any file that can hold one."""

from __future__ import annotations

import os
import re

from sigma import language
from sigma.errors import DataError
from sigma.interop import bundled, networks

_UNREAD = {".net": "Hugin", ".dsc": "MSBN", ".dne": "Netica", ".xdsl": "GeNIe", ".dsl": "GeNIe"}


def load(path: str | os.PathLike[str], /, **parameters: float) -> language.Model:
    """Read and check a model file, a network in BIF, XMLBIF or UAI, or a bundled model. Keywords set PARAMETERs."""
    if isinstance(path, str) and re.fullmatch(r"\w+", path):
        path = bundled.find_model(path)
    if isinstance(path, str | os.PathLike) and networks.is_network(path):
        return networks.load_network(path, parameters=parameters)
    try:
        return language.load(path, **parameters)
    except language.ModelError:
        if isinstance(path, str | os.PathLike) and os.path.isfile(path):
            suffix = os.path.splitext(path)[1].lower()
            if suffix in _UNREAD:
                cause = f"this is no model, and {_UNREAD[suffix]} networks are not read"
                raise DataError(f"{path}: {cause}; save it as BIF, XMLBIF or UAI") from None
        raise
