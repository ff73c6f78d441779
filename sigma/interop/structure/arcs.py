"""A structure, and the arcs that a user requires of it or forbids."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sigma.interop.structure.samples import Parents
from sigma.piecewise.grid import Floats


@dataclass(frozen=True)
class Structure:
    """Each column's parents, and the examples that each row of a discrete one's prior is worth. By default that is
    one for each value, which is Laplace smoothing. Real columns are `normal`, or else learn densities of any shape.

    A real target's discrete parent may have `effects`: what each of its values adds, in the target's deviations.
    """

    parents: Sequence[Parents]
    priors: Mapping[int, float] = field(default_factory=dict)
    normal: bool = True
    effects: Mapping[int, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Constraints:
    """`required` has each column's parents, and `forbidden` pairs of a parent and a child."""

    required: Sequence[Parents]
    forbidden: Collection[tuple[int, int]]

    def allows(self, parent: int, child: int) -> bool:
        return parent != child and (parent, child) not in self.forbidden


def descends(parents: Sequence[Parents], column: int, ancestor: int) -> bool:
    """Whether it is the ancestor, or a child of it, or a child of such a child."""
    met, newest = {column}, {column}
    while newest := {parent for child in newest for parent in parents[child]} - met:
        met |= newest
    return ancestor in met
