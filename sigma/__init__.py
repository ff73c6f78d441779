"""Sigma: a cognitive architecture in which rules, probabilities and neural nets are one mechanism.

Names are imported when first used, so that checking a model does not wait for Numba.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sigma.agent.agent import Agent
    from sigma.agent.results import Beliefs, History
    from sigma.errors import CycleError, DataError, LimitError, SigmaError, UnknownNameError
    from sigma.interop.loading import load
    from sigma.language import Model, ModelBuilder, ModelError, parse
    from sigma.piecewise import Piecewise

_HOMES = {
    "Agent": "sigma.agent.agent",
    "Beliefs": "sigma.agent.results",
    "CycleError": "sigma.errors",
    "DataError": "sigma.errors",
    "History": "sigma.agent.results",
    "LimitError": "sigma.errors",
    "Model": "sigma.language",
    "ModelBuilder": "sigma.language",
    "ModelError": "sigma.language",
    "Piecewise": "sigma.piecewise",
    "SigmaError": "sigma.errors",
    "UnknownNameError": "sigma.errors",
    "load": "sigma.interop.loading",
    "parse": "sigma.language",
}

__all__ = [
    "Agent",
    "Beliefs",
    "CycleError",
    "DataError",
    "History",
    "LimitError",
    "Model",
    "ModelBuilder",
    "ModelError",
    "Piecewise",
    "SigmaError",
    "UnknownNameError",
    "load",
    "parse",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sigma' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
