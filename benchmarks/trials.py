"""What a benchmark is made of. This module also loads in PGMax's environment, so it imports little."""

from __future__ import annotations

import compileall
import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sigma

CHECKOUT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("SIGMA_DATA", CHECKOUT.parent / "shared" / "data"))


def cache_bytecode() -> None:
    """As an installation has it. A checkout may have none, and then each start would compile the source."""
    compileall.compile_dir(Path(sigma.__file__).parent, quiet=1)


class Skipped(Exception):
    """A side cannot run here, for the reason given."""


@dataclass(frozen=True)
class Trial:
    """One side, ready to be timed. Only `run` is on the clock, and it does `units` of work.

    `prepare` comes before each run. `answer` turns what the first run returned into numbers to compare.
    """

    run: Callable[[], Any]
    units: float = 1
    answer: Callable[[Any], Any] = lambda result: result
    prepare: Callable[[], object] = lambda: None
    clock: Callable[[], float] = time.process_time
    note: str = ""
    over_bound: bool = False  # on something other than time, which the note gives


@dataclass(frozen=True)
class Side:
    """A picklable function that sets up a trial, and the interpreter to call it in."""

    make: Callable[[], Trial]
    python: str = sys.executable


@dataclass(frozen=True)
class Recorded:
    """A published time per unit for a system that is not run here, and the answer that Sigma should give."""

    seconds: float
    answer: Any


@dataclass(frozen=True)
class Contest:
    """Sigma should be `target` times as fast as the fastest of its peers, with answers within `tolerance`."""

    name: str
    unit: str
    sigma: Callable[[], Trial]
    peers: Mapping[str, Callable[[], Trial] | Side | Recorded]
    target: float
    tolerance: float = 1e-9


@dataclass(frozen=True)
class Growth:
    """One job at two sizes, whose time and peak memory may grow by the factors given.

    `most_seconds` bounds the time at the larger size. A trial's answer is True if its result is right.
    """

    name: str
    counted: str
    make: Callable[[int], Trial]
    sizes: tuple[int, int]
    most_growth: float = 15  # ten times the work, and room for caches that it outgrows
    most_seconds: float = float("inf")
    most_memory_growth: float = float("inf")


def model_path(name: str) -> Path:
    """A model of the benchmarks' own, or else a bundled one."""
    own = CHECKOUT / "benchmarks" / "models" / f"{name}.sigma"
    return own if own.exists() else CHECKOUT / "models" / f"{name}.sigma"


def agent_of(name: str, **parameters: float) -> sigma.Agent:
    return sigma.Agent(sigma.load(model_path(name), **parameters), seed=0)


def data_file(name: str) -> Path:
    if not (DATA / name).exists():
        raise Skipped(f"no {name} in the data folder, which SIGMA_DATA names")
    return DATA / name


class Fresh:
    """Holds a new thing for each run, made off the clock: pass `renew` as a trial's `prepare`."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make, self.now = make, make()

    def renew(self) -> None:
        self.now = self.make()
