"""How a run went: its figures, its log and its summary."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from sigma.agent import Agent
from sigma.cli.assignments import assignments_table
from sigma.cli.display import number
from sigma.cli.tables import Columns, table_of
from sigma.cli.terminal import print_table, say
from sigma.interop.classifiers.layouts import Layout
from sigma.interop.environments import Episodes
from sigma.piecewise import Piecewise
from sigma.runtime.fitting.search import Fit
from sigma.runtime.questions.results import Assignments
from sigma.runtime.results.beliefs import History
from sigma.text import counted, some


@dataclass(frozen=True)
class Outcome:
    """`first_cycle` is the agent's count of cycles before the run."""

    agent: Agent
    first_cycle: int
    seconds: float
    course: History | Episodes | Fit

    @property
    def histories(self) -> list[Piecewise]:
        return list(self.course.recorded.values()) if isinstance(self.course, History) else []

    @property
    def assignments(self) -> Assignments | None:
        return self.course.mpe if isinstance(self.course, History) else None

    def log(self, layout: Layout) -> Columns:
        """A row for each cycle, or for each episode."""
        course = self.course
        if self.assignments is not None:
            return assignments_table(self.agent, layout, self.assignments, self.first_cycle + 1)
        if isinstance(course, History):
            return table_of(course, layout, "cycle", range(course.first_cycle, course.first_cycle + course.cycles))
        assert isinstance(course, Episodes)
        numbers = range(1, len(course) + 1)
        return {"episode": numbers, "return": course.returns, "length": course.lengths, "terminated": course.terminated}

    def figures(self) -> dict[str, Any]:
        agent, course = self.agent, self.course
        figures: dict[str, Any] = {"seed": agent.seed, "cycles": agent.cycle - self.first_cycle, "cycle": agent.cycle}
        figures |= {"halted": agent.halted, "never_matched": agent.never_matched, "unchanged": agent.unchanged}
        figures["seconds"] = self.seconds
        if mind := agent._core.mind:
            figures |= {"depth": mind.depth, "chunks": len(mind.learned)}
        if isinstance(course, History):
            return figures | {"status": course.status, "log_evidence": course.log_evidence.sum()}
        if isinstance(course, Fit):
            return figures | {"status": course.status, "log_evidence": course.log_likelihood, "fit": asdict(course)}
        return figures | {"episodes": asdict(course)}

    def summary(self, perceived: bool) -> str:
        agent, figures = self.agent, self.figures()
        text = f"Ran {counted(figures['cycles'], 'cycle')}{' and halted' * agent.halted}"
        text += f" ({agent.cycle:,} in all)" * bool(self.first_cycle) + f", with seed {agent.seed}."
        if isinstance(self.course, Fit):
            text += f" {self.course}"
        elif perceived and figures["log_evidence"]:
            text += f" Log evidence: {figures['log_evidence']:.6g}."
        if agent.depth:
            text += f" It is still thinking, at depth {agent.depth}, and predicates read as in that substate."
        if chunks := figures.get("chunks"):
            text += f" It has {counted(chunks, 'chunk')}."
        if not agent.learning:
            text += " Learning was off."
        if figures.get("status") == "approximate":
            text += " Beliefs were approximate."
        if agent.cycle and figures["never_matched"]:
            text += f"\nNever matched: {some(figures['never_matched'])}."
        if agent.cycle and agent.learning and figures["unchanged"]:
            text += f"\nUnchanged by learning: {some(figures['unchanged'])}."
        return text

    def print_episodes(self) -> None:
        """A learning curve, in ten steps."""
        episodes = self.course
        if not (isinstance(episodes, Episodes) and episodes):
            return
        size, rows = math.ceil(len(episodes) / 10), []
        for start in range(0, len(episodes), size):
            returns, lengths = episodes.returns[start : start + size], episodes.lengths[start : start + size]
            span = f"{start + 1:,}" + f"-{start + len(returns):,}" * (len(returns) > 1)
            rows.append([span, number(fmean(returns)), f"{fmean(lengths):.1f}"])
        print_table(["episodes", "mean return", "mean length"], rows, range(3))
        say()
