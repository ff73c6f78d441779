"""The work of `sigma run`: check all that can be checked, run, keep the agent, and report."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from sigma.agent.agent import Agent
from sigma.agent.results import History
from sigma.cli import common, results
from sigma.cli.display import number
from sigma.cli.terminal import note, print_json, print_table, progress_bar, say, warn
from sigma.cli.tracing import Tracer
from sigma.errors import CycleError
from sigma.interop import classifiers
from sigma.interop.bundled import find_data
from sigma.interop.classifiers.rows import hold_out
from sigma.interop.classifiers.scoring import scored_column
from sigma.language.diagnostics import counted
from sigma.tables import Table

if TYPE_CHECKING:
    from sigma.interop.environments import Episodes
    from sigma.interop.reports import Reporter

_PATIENCE = 3  # seconds


@dataclass(frozen=True)
class Options:
    """As `sigma run --help` describes them."""

    model: str | None
    load: Path | None
    cycles: int | None
    perceive: list[str] | None
    seed: int | None
    set_options: list[str] | None
    learning: bool | None
    budget: int | None
    data: Path | None
    columns: list[str] | None
    no_header: bool
    missing: list[str] | None
    ignore: list[str] | None
    passes: int
    shuffle: bool
    score: str | None
    holdout: int | None
    test: Path | None
    env: str | None
    episodes: int | None
    show: list[str] | None
    trace: bool
    trace_messages: bool
    as_json: bool
    record: list[str] | None
    output: Path | None
    save: Path | None
    export: Path | None
    plot: Path | None
    report: Path | None


class _Reminder:
    """With no progress bar to watch, a run that waits for Halt says so once."""

    def __init__(self) -> None:
        self.due = time.monotonic() + _PATIENCE

    def __call__(self, cycles: float, _: float | None) -> None:
        if time.monotonic() > self.due:
            note(f"No Halt after {cycles:,.0f} cycles. Ctrl-C stops the run, and --cycles bounds one.")
            self.due = math.inf


class Run:
    def __init__(self, options: Options) -> None:
        self.options = o = options
        self.agent = agent = common.open_agent(o.model, o.set_options, load=o.load, seed=o.seed, budget=o.budget)
        agent.learning = agent.learning if o.learning is None else o.learning
        self.first_cycle, self.seconds = agent.cycle, 0.0
        self._check_outputs()
        self.layout = layout = classifiers.Layout.of(agent.model)
        self.shown = [results.resolve(layout, name) for name in common.listed(o.show, layout.predicates)]
        self.recorded = [layout.predicate_of(name) for name in common.listed(o.record, layout.predicates)]
        self.scored = layout.predicate_of(o.score) if o.score else None
        self.perceive = "\n".join(o.perceive) if o.perceive else None
        self.training, self.testing = self._tables()
        self.history: History | None = None
        self.episodes: Episodes | None = None
        self.reporter: Reporter | None = None

    def _check_outputs(self) -> None:
        o = self.options
        sources = [*common.files_behind(o.model, self.agent.model), *([o.load] if o.load else [])]
        common.check_outputs([o.save, o.export, o.output, o.plot, o.report], [o.data, o.test])
        common.check_outputs([o.export, o.output, o.plot, o.report], sources)
        # Saving over the checkpoint that was loaded is how training goes on.
        common.check_outputs([o.save], [path for path in sources if not common.is_checkpoint(path)])
        if o.plot:
            from sigma.interop.pictures import picture_kind

            picture_kind(o.plot)

    def _tables(self) -> tuple[Table | None, Table | None]:
        """The rows to run, and those to score."""
        o = self.options
        training, testing = (
            results.read_data(self.layout, find_data(path, o.model), o.columns, o.no_header, o.missing, o.ignore)
            if path
            else None
            for path in (o.data, o.test)
        )
        if training and o.holdout:
            training, testing = hold_out(training, o.holdout)
        if self.scored and (testing := testing or training):
            scored_column(self.agent.model, testing, self.scored)
        return training, testing

    def perform(self) -> None:
        began = time.perf_counter()
        try:
            self._cycle()
        except BaseException as stop:
            self._keep_after(stop)
            raise
        self.seconds = time.perf_counter() - began
        self._keep()
        self._report()

    def _watchers(self) -> Sequence[Callable[[Agent], object]]:
        o = self.options
        watchers: list[Callable[[Agent], object]] = []
        if o.trace or o.trace_messages:
            watchers.append(Tracer(self.agent, note if o.as_json else say, o.trace_messages))
        if o.report:
            from sigma.interop.reports import Reporter

            self.reporter = Reporter(self.agent, self.shown)
            watchers.append(self.reporter)
        return watchers

    def _cycle(self) -> None:
        o, agent, watchers = self.options, self.agent, self._watchers()
        watch = (lambda agent: [watcher(agent) for watcher in watchers]) if watchers else None
        label = "episodes" if o.env and (o.episodes or not o.cycles) else "cycles"
        with progress_bar(label, wanted=not (o.trace or o.trace_messages)) as progress:
            if o.env:
                from sigma.interop.environments import play

                self.episodes = play(agent, o.env, episodes=o.episodes, cycles=o.cycles, watch=watch, progress=progress)
            else:
                self.history = agent.run(
                    self.training,
                    cycles=self._limit(),
                    passes=o.passes,
                    shuffle=o.shuffle,
                    record=self.recorded,
                    perceive=self.perceive,
                    watch=watch,
                    progress=progress or (_Reminder() if self._limit() is None and not o.data else None),
                )

    def _limit(self) -> int | None:
        """With no other end in sight, a run goes on until Halt, or if nothing can halt it, for one cycle."""
        o = self.options
        if o.cycles is not None or o.data:
            return o.cycles
        if o.test:
            return 0
        return None if self.agent.model.can_halt else 1

    def _keep_after(self, stop: BaseException) -> None:
        """Whatever ends a run early, its whole cycles are not lost."""
        o, agent = self.options, self.agent
        kept = [str(path) for path in (o.save, o.export, o.report) if path and agent.cycle > self.first_cycle]
        if kept:
            self._keep()
        if isinstance(stop, KeyboardInterrupt | CycleError) or agent.cycle > self.first_cycle:
            with suppress(OSError):  # It may be standard error that has closed.
                wrote = f"; wrote {', '.join(kept)}" if kept else ""
                note(f"Stopped after cycle {agent.cycle:,}, with seed {agent.seed}{wrote}.")

    def _keep(self) -> None:
        from sigma.kernels.interrupts import uninterrupted

        o, agent = self.options, self.agent
        with uninterrupted():
            if o.save:
                agent.save(o.save)
            if o.export:
                common.write_text(o.export, agent.model.text(agent.learned_tables()))
            if self.reporter and o.report:
                self.reporter.write(o.report)

    def _report(self) -> None:
        o, agent, score = self.options, self.agent, self._score()
        values = [results.value_of(agent, name) for name in self.shown]
        if not values and not (score or self.recorded):
            values = results.default_values(agent)
        histories = [self.history[name] for name in self.recorded] if self.history is not None else []
        if o.output or (histories and not o.as_json):
            results.deliver(self._log(), o.output)
        if o.plot:
            from sigma.interop.pictures import save_plots

            save_plots([*histories, *values] or results.default_values(agent), o.plot)
        for warning in self.layout.unknown.values():
            warn(warning)
        if o.as_json:
            recorded = {"recorded": {h.name: h.to_json() for h in histories}} if histories and not o.output else {}
            print_json(self._figures() | (score.to_json() if score else {}) | results.values_json(values) | recorded)
            return
        if o.trace or o.trace_messages:
            say()
        results.print_values(values, asked_for=bool(self.shown))
        if score:
            rows = (
                "held-out rows"
                if o.holdout or o.test
                else "rows that it has learned from"
                if agent.learning
                else "rows"
            )
            results.print_score(score, self.layout.column_of(score.name), rows)
        if self.episodes:
            _print_episodes(self.episodes)
        # A table that goes down a pipe must have nothing after it.
        (note if histories and not o.output else say)(self._summary())

    def _score(self) -> classifiers.Score | None:
        if not (self.scored and self.testing):
            return None
        with progress_bar("rows scored") as progress:
            return classifiers.score(self.agent, self.testing, self.scored, perceive=self.perceive, progress=progress)

    def _log(self) -> dict[str, Any]:
        """A row for each episode, or for each cycle."""
        if self.history is None:
            assert self.episodes is not None
            played = self.episodes
            outcomes = {"return": played.returns, "length": played.lengths, "terminated": played.terminated}
            return {"episode": range(1, len(played) + 1), **outcomes}
        cycles = range(self.history.first_cycle, self.history.first_cycle + self.history.cycles)
        return results.table_of(self.history, self.layout, "cycle", cycles)

    def _figures(self) -> dict[str, Any]:
        agent = self.agent
        figures = {"seed": agent.seed, "cycles": agent.cycle - self.first_cycle, "cycle": agent.cycle}
        outcome = {"halted": agent.halted, "never_matched": agent.never_matched, "seconds": self.seconds}
        if self.history is None:
            return {**figures, **outcome, "episodes": self.episodes is not None and asdict(self.episodes)}
        return {**figures, **outcome, "status": self.history.status, "log_evidence": self.history.log_evidence.sum()}

    def _summary(self) -> str:
        o, figures = self.options, self._figures()
        line = f"Ran {counted(figures['cycles'], 'cycle')}{' and halted' * figures['halted']}"
        line += f" ({figures['cycle']:,} in all)" * bool(self.first_cycle) + f", with seed {figures['seed']}."
        if figures.get("log_evidence") and (o.data or o.perceive):
            line += f" Log evidence: {figures['log_evidence']:.6g}."
        line += " Learning was off." * (not self.agent.learning)
        lines = [line + " Beliefs were approximate." * (figures.get("status") == "approximate")]
        if figures["never_matched"] and figures["cycle"]:
            lines.append(f"Never matched: {results.some(figures['never_matched'])}.")
        if written := [str(path) for path in (o.save, o.export, o.output, o.plot, o.report) if path]:
            lines.append(f"Wrote {', '.join(written)}.")
        return "\n".join(lines)


def _print_episodes(episodes: Episodes) -> None:
    """A learning curve, in ten steps."""
    size, rows = -(-len(episodes) // 10), []
    for start in range(0, len(episodes), size):
        returns, lengths = episodes.returns[start : start + size], episodes.lengths[start : start + size]
        span = f"{start + 1:,}" + f"-{start + len(returns):,}" * (len(returns) > 1)
        rows.append([span, number(fmean(returns)), f"{fmean(lengths):.1f}"])
    print_table(["episodes", "mean return", "mean length"], rows, range(3))
    say()
