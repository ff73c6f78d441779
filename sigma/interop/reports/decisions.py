"""What one predicate selected during a run, in bounded room."""

from __future__ import annotations

from collections import Counter, deque
from typing import Any

from sigma.language.model import Predicate
from sigma.piecewise import STATE
from sigma.piecewise.display import label_text

MOST_CHOICES = 24
MOST_STREAKS = 100
NOTHING, OTHERS = "(none)", "(others)"


def makes_one_choice(predicate: Predicate) -> bool:
    return bool(predicate.select) and all(each.unique or each.domain == STATE for each in predicate.arguments)


class Decisions:
    """A streak is the first and last of some cycles in a row, and the choice that held in them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._totals: Counter[str] = Counter()
        self._first: list[list[Any]] = []
        self._latest: deque[list[Any]] = deque(maxlen=MOST_STREAKS)
        self._streak: list[Any] = []
        self._streaks = 0

    def add(self, cycle: int, choice: object) -> None:
        labels = choice if isinstance(choice, tuple) else (choice,)
        text = NOTHING if choice is None else " ".join(map(label_text, labels))
        self._totals[text if text in self._totals or len(self._totals) < MOST_CHOICES else OTHERS] += 1
        if self._streak and self._streak[2] == text:
            self._streak[1] = cycle
            return
        self._streak = [cycle, cycle, text]
        self._streaks += 1
        (self._first if len(self._first) < MOST_STREAKS else self._latest).append(self._streak)

    def totals(self) -> list[int]:
        """The cycles so far in which each choice held, in order of first appearance."""
        return list(self._totals.values())

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "choices": list(self._totals),
            "first": self._first,
            "skipped": self._streaks - len(self._first) - len(self._latest),
            "latest": list(self._latest),
        }
