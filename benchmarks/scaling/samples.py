"""Models and files of any size, which tests/scale also uses."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

STICKY = "Function(a,_b_): [[.9, .1], [.1, .9]] Learning: off"


def linked(pairs: Iterable[tuple[int, int]], size: int) -> str:
    """Booleans X0 to X`size`, in which the second of each pair copies the first nine times in ten."""
    predicates = [f"PREDICATE X{index}(value:boolean%)" for index in range(size + 1)]
    links = [f"CONDITIONAL Link-{b} Condacts: X{a}(value:a) X{b}(value:b) {STICKY}" for a, b in pairs]
    return "\n".join(predicates + links)


def chain(size: int) -> str:
    return linked(((index, index + 1) for index in range(size)), size)


def star(size: int) -> str:
    return linked(((0, index + 1) for index in range(size)), size)


def rule_chain(size: int) -> str:
    """Open facts X0 to X`size`, each of which implies the next."""
    predicates = [f"PREDICATE X{index}()" for index in range(size + 1)]
    rules = [f"CONDITIONAL Rule-{index} Conditions: X{index}() Actions: X{index + 1}()" for index in range(size)]
    return "\n".join(predicates + rules)


def scratch(name: str) -> Path:
    """A path in a new temporary folder. A worker's folders are removed when it ends."""
    return Path(tempfile.mkdtemp()) / name


def saved(name: str, text: str) -> Path:
    (path := scratch(name)).write_text(text)
    return path


def animals(rows: int) -> Path:
    """A table for the bundled semantic memory, written a little at a time."""
    lines = [
        "walker,silver,4,false,true",
        "table,brown,4,false,false",
        "dog,white,4,true,true",
        "human,brown,2,true,true",
    ]
    random = np.random.default_rng(0)
    with (path := scratch("animals.csv")).open("w") as file:
        print("Concept,Color,Legs,Alive,Mobile", file=file)
        for start in range(0, rows, 10_000):
            print(*random.choice(lines, min(10_000, rows - start)), sep="\n", file=file)
    return path
