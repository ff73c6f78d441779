"""Libraries that are installed only on request."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from sigma.errors import SigmaError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it: `require("matplotlib.pyplot", "plot")`."""
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise SigmaError(
            f'this needs {library}, which could not be imported; run pip install ".[{extra}]" in Sigma\'s checkout'
        ) from error
