"""A model as parts, which can be written out in any order."""

import math
import re
from dataclasses import dataclass, field

TYPES = {
    "boolean": ["false", "true"],
    "hue": ["red", "green", "blue"],
    "operator": ["left", "right"],
    "slot": [0, 1],
    "cell": [1, 2, 3],
    "wide": list(range(17)),
    "broad": list(range(65)),
}
INTEGER_TYPES = ["slot", "cell", "wide", "broad"]


def size_of(domains):
    return math.prod(len(TYPES[domain]) for domain in domains)


@dataclass(eq=False)
class Predicate:
    """`arguments` holds (name, type, mark). An open predicate is written only from those of lower `level`."""

    name: str
    kind: str
    arguments: list
    level: int
    options: str = ""

    @property
    def closed(self):
        return "closed" in self.options

    def __str__(self):
        arguments = " ".join(f"{name}:{domain}{mark}" for name, domain, mark in self.arguments)
        return f"PREDICATE {self.name}({arguments}) {self.options}".strip()


@dataclass
class Pattern:
    predicate: Predicate
    terms: dict
    sign: str = ""
    tail: str = ""

    def text(self, order=list):
        terms = order([f"{name}:{term}" for name, term in self.terms.items()])
        return f"{self.sign}{self.predicate.name}({' '.join(terms)}){self.tail}"


@dataclass
class Conditional:
    name: str
    conditions: list = field(default_factory=list)
    condacts: list = field(default_factory=list)
    actions: list = field(default_factory=list)
    where: list = field(default_factory=list)
    clauses: list = field(default_factory=list)

    def text(self, order=list):
        groups = {"Conditions": self.conditions, "Condacts": self.condacts, "Actions": self.actions}
        lines = [f"{word}: {'  '.join(p.text(order) for p in order(group))}" for word, group in groups.items() if group]
        lines += [f"Where: {', '.join(order(self.where))}"] if self.where else []
        return "\n  ".join([f"CONDITIONAL {self.name}", *order(lines + self.clauses)])


@dataclass
class Draft:
    """`cycles` holds the percepts of each cycle, as text. One that is `optimised` is planned as if it were large."""

    declarations: list
    conditionals: list
    cycles: list
    optimised: bool = False
    passes: dict | None = None

    def text(self, shuffler=None):
        """The model, with its percepts as a test so that the text alone reproduces a run."""
        order = (lambda items: shuffler.sample(items, len(items))) if shuffler else list
        arguments = re.compile(r"(?<=\()\w+:[^)]*")
        declarations = [arguments.sub(lambda m: " ".join(order(m[0].split())), line) for line in self.declarations]
        parts = order([*declarations, *(conditional.text(order) for conditional in self.conditionals)])
        runs = [f"  Perceive: {percepts}\n  Run: 1" if percepts else "  Run: 1" for percepts in self.cycles]
        return "\n".join([*parts, "TEST Percepts", *runs, ""])
