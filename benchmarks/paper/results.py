"""What a measurement gives back, and the models that it runs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import sigma
from sigma.language import quote


@dataclass(frozen=True)
class Result:
    """A figure, with the bounds that it should keep to. `form` is a format specification."""

    what: str
    value: float
    least: float | None = None
    most: float | None = None
    form: str = ".1%"

    @property
    def met(self) -> bool:
        return (self.least is None or self.value >= self.least) and (self.most is None or self.value <= self.most)

    @property
    def target(self) -> str:
        bounds = (("≥", self.least), ("≤", self.most))
        return ", ".join(f"{sign} {bound:{self.form}}" for sign, bound in bounds if bound is not None)


def near(what: str, accuracy: float, reference: float, points: float = 1) -> Result:
    """An accuracy that should fall no more than some points short of a reference, given in percent."""
    return Result(f"{what} (reference {reference:.2f}%)", accuracy, least=(reference - points) / 100, form=".2%")


def _path(name: str) -> str:
    return str(files("sigma.models") / f"{name}.sigma")


@cache
def bundled(name: str, **parameters: float) -> sigma.Model:
    return sigma.load(_path(name), **parameters)


@cache
def adapted(name: str, declarations: str) -> sigma.Model:
    """A bundled model, with other declarations in place of its defaults."""
    return sigma.parse(f"IMPORT {quote(_path(name))}\n{declarations}")


def finished(name: str, seed: int, **parameters: float) -> sigma.Agent:
    """An agent that has run a bundled model until it halted."""
    agent = sigma.Agent(bundled(name, **parameters), seed)
    agent.run()
    return agent
