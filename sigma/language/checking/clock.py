"""Time and Duration, which a model has if it speaks of them without declaring them, or has declarative memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sigma.language.authoring.writing import identifier
from sigma.language.checking.expansions import read_expansion, with_option
from sigma.language.diagnostics import Report
from sigma.language.parsing import syntax
from sigma.language.parsing.names import constants, option

# Seconds, as in ACT-R.
CYCLE_TIME = 0.05

_CLOCK = """\
PREDICATE Time() closed signal {lasting}
PREDICATE Duration() signal

CONDITIONAL Clock-Tick
  Conditions: Time() = {t}  Duration() = {d}
  Actions: Time() = {t} + {tick} + {d}
"""


def expand_clock(declarations: Sequence[syntax.Declaration], report: Report) -> list[syntax.Declaration]:
    memories = [node for nodes in with_option(declarations, "declarative").values() for node in nodes]
    undeclared = {"Time", "Duration"} - {node.name.text for node in declarations if isinstance(node, syntax.Predicate)}
    if not memories and undeclared.isdisjoint(_mentioned(declarations)):
        return []
    taken = constants(declarations)
    lasting = "lasting" * any(option(node, "lasting") for node in memories)  # or their uses would lie in the future
    text = _CLOCK.format(lasting=lasting, tick=CYCLE_TIME, t=identifier("t", taken), d=identifier("d", taken))
    return read_expansion([(text, None)], "the clock", declarations, report)


def _mentioned(declarations: Sequence[syntax.Declaration]) -> Iterator[str]:
    for node in declarations:
        if isinstance(node, syntax.Conditional):
            yield from [pattern.predicate.text for pattern in node.conditions + node.actions]
        elif isinstance(node, syntax.Evidence):
            yield from [pattern.predicate.text for pattern in node.patterns]
        elif isinstance(node, syntax.Show):
            yield from [name.text for name in node.names]
        elif isinstance(node, syntax.Test):
            for clause in node.clauses:
                reading = getattr(clause, "reading", None)
                patterns = [*getattr(clause, "patterns", ()), getattr(reading, "pattern", None)]
                yield from [pattern.predicate.text for pattern in patterns if pattern]
