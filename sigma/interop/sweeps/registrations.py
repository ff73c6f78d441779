"""Gymnasium's registry belongs to one process, so workers are sent what the user's script has put in it."""

from __future__ import annotations

import inspect
import json
import pickle
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sigma.extras import require
from sigma.interop.environments import make_environment


def identity_of(env: str) -> list[Any]:
    """What an id stands for: its arguments, its time limit and, where that can be read, the code of its class."""
    spec, kind = _registration(env)
    identity = [json.dumps(spec.kwargs, default=_plain, skipkeys=True), spec.max_episode_steps]
    with suppress(OSError, TypeError):
        identity.append(inspect.getsource(kind))
    return identity


def packed_registry(env: str) -> tuple[bytes, ...] | None:
    """All that can be pickled, since one environment may be made from another. None if `env` itself cannot."""
    needed, packed = _registration(env)[0].id, []
    for spec in list(require("gymnasium", "gym").registry.values()):
        try:
            packed.append(require("cloudpickle", "gym").dumps((spec, _from_script(spec))))
        except Exception:  # pickling runs its author's code
            if spec.id == needed:
                return None
    return tuple(packed)


@lru_cache(1)
def adopt_registry(packed: tuple[bytes, ...]) -> None:
    """The bytes come from the process that gave this worker its task, and never from a file."""
    registry = require("gymnasium", "gym").registry
    for data in packed:
        with suppress(ImportError):  # a run that needs this one will say that it is missing
            spec, definitions = pickle.loads(data)
            registry[spec.id] = spec
            vars(sys.modules["__main__"]).update(definitions)


def _registration(env: str) -> tuple[Any, type]:
    """Only making an environment resolves an id such as "module:Name", or one with no version."""
    with make_environment(env) as world:
        return require("gymnasium", "gym").spec(world.unwrapped.spec.id), type(world.unwrapped)


def _from_script(spec: Any) -> dict[str, Any]:
    """What entry points such as "__main__:Maze" name. A worker's `__main__` is not the user's script."""
    places = (str(part.entry_point).partition(":") for part in (spec, *spec.additional_wrappers))
    return {name: getattr(sys.modules[module], name) for module, _, name in places if module == "__main__"}


def _plain(value: Any) -> Any:
    """An object's own text may hold its address, which differs from run to run."""
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__
