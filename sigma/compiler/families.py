"""The interface between the planner and the families of messages over reals.

Joins, actions and networks work on tables. A family takes part by making its variables into tables before they run,
and by checking or reading those tables afterwards. A table needs nothing more, so each part here does nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, RowStore
from sigma.language.model import Stratum

if TYPE_CHECKING:
    from sigma.compiler.inference.instances import Instances


class Family:
    """Each method compiles the family's share of one part of a cycle. They are in the order of a cycle."""

    def __init__(self, space: Space) -> None:
        self.space, self.asm = space, space.asm

    def begin(self) -> None:
        """Before any stratum is solved."""

    @contextmanager
    def around(self, stratum: Stratum, rows: Sequence[OpenRows], linking: Sequence[Instances]) -> Iterator[None]:
        """Before and after a stratum's rows are written and its messages are passed."""
        yield

    def before_actions(self, store: RowStore) -> None:
        """Give the rows of a predicate their columns."""

    def after_actions(self, store: RowStore, backups: bool) -> None:
        """Mend or check what actions have written to those."""

    def decide(self) -> None:
        """Store what the decision on tables does not."""

    def learn(self) -> None:
        """Update the functions that are no tables."""

    def reset(self) -> None:
        """Forget whatever is known of working memory."""
