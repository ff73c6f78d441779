"""Going on from a checkpoint, provided that the command line agrees with it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from sigma.agent import Agent
from sigma.cli.terminal import warn
from sigma.errors import DataError, SigmaError
from sigma.language import Model, write_number
from sigma.language.model import Located


def resume(path: Path, model: Model | None, parameters: Mapping[str, float], **fixed: int | None) -> Agent:
    """`fixed` has the options that a saved agent cannot change."""
    agent = Agent.load(path)
    saved = agent.model.parameters
    for option, value in fixed.items():
        if value not in (None, getattr(agent, option)):
            raise DataError(f"{path} goes on with its own {option}, {getattr(agent, option)}; leave out --{option}")
    if model is not None:
        if difference := _difference(model, agent.model):
            raise DataError(f"{path} was saved with another model: {difference}; leave out MODEL to use the saved one")
        for name in [name for name in saved if name not in parameters and saved[name] != model.parameters[name]]:
            wanted = f"add --set {name}={write_number(model.parameters[name])}"
            fix = "start afresh, without --load" if name in model.shaping else wanted
            warn(f"{name} stays {write_number(saved[name])}, as in {path}; to change it, {fix}")
    if changed := {name: value for name, value in parameters.items() if saved.get(name) != value}:
        agent.set(**changed)
    return agent


def _difference(model: Model, saved: Model) -> str | None:
    """The first difference, with comments, layout, tests and the values of parameters set aside."""
    if model.parameters.keys() != saved.parameters.keys():
        return "their parameters differ"
    try:
        model = model.with_parameters(**saved.parameters)
    except SigmaError:
        return "the saved parameters do not fit this one"
    for part in ("types", "predicates", "conditionals", "functions"):
        ours, theirs = getattr(model, part), getattr(saved, part)
        for name in {**ours, **theirs}:
            if _plain(ours.get(name)) != _plain(theirs.get(name)):
                return f"they differ in {part.removesuffix('s')} {name}"
    return None if model.evidence == saved.evidence else "their EVIDENCE differs"


def _plain(part: object) -> object:
    """Part of a model as something that can be compared, which its tables cannot."""
    if isinstance(part, Struct):
        return type(part), _plain(astuple(part)[:-1] if isinstance(part, Located) else astuple(part))
    if isinstance(part, tuple):
        return [_plain(item) for item in part]
    return part.tobytes() if isinstance(part, np.ndarray) else part
