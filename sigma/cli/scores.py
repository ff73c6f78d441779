"""Printing how well a column was predicted."""

from __future__ import annotations

from collections.abc import Mapping

from rich.text import Text

from sigma.cli.display import FEW_ROWS, number
from sigma.cli.terminal import print_table, say
from sigma.interop.classifiers.scoring import Score
from sigma.text import some

# Classes that a confusion table has room for.
_MOST_CLASSES = 12


def print_score(score: Score, title: str, rows: str) -> None:
    """`rows` says which were scored."""
    if score.accuracy is None:
        error = "unknown" if score.error is None else number(score.error)
        say(f"Mean absolute error of {title}: {error}, on {score.rows:,} {rows}", "bold")
        return
    _print_confusion(score.confusion)
    say(f"\nAccuracy of {title}: {score.accuracy:.2%}, or {score.correct:,} of {score.rows:,} {rows}", "bold")
    say(f"Always answering with the commonest value would score {score.baseline:.2%}.")


def _print_confusion(confusion: Mapping[str, Mapping[str, int]]) -> None:
    labels = list(dict.fromkeys([*confusion, *(guess for row in confusion.values() for guess in row)]))
    if len(labels) > _MOST_CLASSES:
        _print_mistakes(confusion)
        return
    rows = [
        [true, *(Text(f"{row.get(guess, 0):,}", "bold green" if guess == true else "") for guess in labels)]
        for true, row in confusion.items()
    ]
    print_table(["true \\ predicted", *labels], rows, range(1, len(labels) + 1))


def _print_mistakes(confusion: Mapping[str, Mapping[str, int]]) -> None:
    """The commonest classes, each with those that it was most often taken for."""
    lines = []
    for true, row in sorted(confusion.items(), key=lambda pair: -sum(pair[1].values()))[:FEW_ROWS]:
        wrong = sorted(((guess, count) for guess, count in row.items() if guess != true), key=lambda pair: -pair[1])
        mistakes = some([f"{guess} ({count:,})" for guess, count in wrong], 3)
        lines.append([true, f"{sum(row.values()):,}", f"{row.get(true, 0):,}", mistakes])
    print_table(["true", "rows", "right", "taken for"], lines, [1, 2])
