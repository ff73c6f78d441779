"""The work of `sigma run`: check all that can be checked, run, keep the agent, and report."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

import sigma
from sigma.agent import Agent
from sigma.cli import opening, tables, values
from sigma.cli.options import joined, listed
from sigma.cli.outcomes import Outcome
from sigma.cli.outputs import check_outputs, write_text
from sigma.cli.scores import print_score
from sigma.cli.terminal import note, print_json, progress_bar, say, warn
from sigma.cli.tracing import Tracer
from sigma.errors import CycleError
from sigma.formats import CHECKPOINT, CSV, MODEL, PAGE, PICTURE, Format
from sigma.interop.bundled import find_data
from sigma.interop.classifiers.layouts import Layout
from sigma.interop.classifiers.rows import hold_out
from sigma.interop.classifiers.scoring import Score, score, scored_column
from sigma.interop.environments import Episodes, play
from sigma.interop.pictures import picture_kind, save_plots
from sigma.piecewise import Piecewise
from sigma.runtime.fitting.search import Fit
from sigma.runtime.results.beliefs import History
from sigma.tables import Table
from sigma.vm.numba_support.interrupts import uninterrupted

_PATIENCE = 3  # seconds


class Options(Struct, frozen=True):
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
    sequence: str | None
    passes: int | None
    shuffle: bool
    fit: bool
    restarts: int | None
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
    mpe: list[str] | None
    output: Path | None
    save: Path | None
    export: Path | None
    plot: Path | None
    report: Path | None

    @property
    def traced(self) -> bool:
        return self.trace or self.trace_messages

    @property
    def held_out(self) -> bool:
        return bool(self.holdout or self.test)

    @property
    def outputs(self) -> list[tuple[Path, Format]]:
        paths = self.save, self.export, self.output, self.plot, self.report
        return [(path, form) for path, form in zip(paths, (CHECKPOINT, MODEL, CSV, PICTURE, PAGE), strict=True) if path]


class _Reminder:
    """With no progress bar to watch, a run that waits for Halt says so once."""

    def __init__(self) -> None:
        self.due = time.monotonic() + _PATIENCE

    def __call__(self, cycles: float, _: float | None) -> None:
        if time.monotonic() > self.due:
            note(f"No Halt after {cycles:,.0f} cycles. Ctrl-C stops the run, and --cycles bounds one.")
            self.due = math.inf


class Run:
    """Whatever is wrong with the command line is raised on construction, before any cycle."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.agent = agent = opening.open_agent(
            options.model, options.set_options, load=options.load, seed=options.seed, budget=options.budget
        )
        if options.learning is not None:
            agent.learning = options.learning
        self.first_cycle = agent.cycle
        self._check_outputs()
        self.layout = layout = Layout.of(agent.model)
        self.shown = [values.resolve(layout, name) for name in listed(options.show, layout.predicates)]
        self.recorded = [layout.predicate_of(name) for name in listed(options.record, layout.predicates)]
        self.decoded = [layout.predicate_of(name) for name in listed(options.mpe, layout.predicates)]
        self.scored = layout.predicate_of(options.score) if options.score else None
        self.perceive = joined(options.perceive)
        self.training, self.testing = self._tables()
        self.reporter = sigma.Reporter(agent, self.shown) if options.report else None

    def _check_outputs(self) -> None:
        options = self.options
        sources = [*opening.files_behind(options.model, self.agent.model), options.load]
        data = [find_data(path, options.model) for path in (options.data, options.test) if path]
        if options.plot:
            picture_kind(options.plot)
        check_outputs([output for output in options.outputs if output[1] is not CHECKPOINT], sources)
        # Saving over the checkpoint that was loaded is how training goes on.
        check_outputs(options.outputs, [*data, *(path for path in sources if path and not opening.is_checkpoint(path))])

    def _tables(self) -> tuple[Table | None, Table | None]:
        """The rows to run, and those to score."""
        training, testing = self._read(self.options.data), self._read(self.options.test, self.scored)
        if training and self.options.holdout:
            training, testing = hold_out(training, self.options.holdout)
        if self.scored and (testing := testing or training):
            scored_column(self.agent.model, testing, self.scored)
        return training, testing

    def _read(self, path: Path | None, scored: str | None = None) -> Table | None:
        options = self.options
        reading = options.columns, options.no_header, options.missing, options.ignore, options.sequence
        return tables.read_data(self.layout, find_data(path, options.model), *reading, scored) if path else None

    def perform(self) -> None:
        began = time.perf_counter()
        try:
            course = self._cycle()
        except BaseException as stop:
            self._keep_after(stop)
            raise
        outcome = Outcome(self.agent, self.first_cycle, time.perf_counter() - began, course)
        self._keep(course if isinstance(course, Episodes) else None)
        self._report(outcome)

    def _cycle(self) -> History | Episodes | Fit:
        options, agent, watch = self.options, self.agent, self._watch()
        label = "episodes" if options.env and (options.episodes or not options.cycles) else "cycles"
        with progress_bar(label, wanted=not options.traced) as progress:
            if options.env:
                opening.allow_local_module(options.env)
                limits = {"episodes": options.episodes, "cycles": options.cycles}
                return play(agent, options.env, **limits, watch=watch, progress=progress)
            if options.fit:
                return agent.fit(self.training, restarts=options.restarts, perceive=self.perceive, progress=progress)
            limit = self._limit()
            return agent.run(
                self.training,
                cycles=limit,
                passes=options.passes or 1,
                shuffle=options.shuffle,
                record=self.recorded,
                mpe=self.decoded,
                perceive=self.perceive,
                watch=watch,
                progress=progress or (_Reminder() if limit is None and not options.data else None),
            )

    def _watch(self) -> Callable[[Agent], object] | None:
        options = self.options
        watchers: list[Callable[[Agent], object]] = [self.reporter] if self.reporter else []
        if options.traced:
            is_alone = not (options.data or options.env or options.perceive)
            watchers.append(Tracer(self.agent, note if options.as_json else say, options.trace_messages, is_alone))
        return (lambda agent: [watcher(agent) for watcher in watchers]) if watchers else None

    def _limit(self) -> int | None:
        """With no other end in sight, a run goes on until Halt, or if nothing can halt it, for one cycle."""
        if self.options.cycles is not None or self.options.data:
            return self.options.cycles
        if self.options.test:
            return 0
        return None if self.agent.model.can_halt else 1

    def _keep_after(self, stop: BaseException) -> None:
        """Whatever ends a run early, its whole cycles are not lost."""
        options, agent = self.options, self.agent
        has_run = agent.cycle > self.first_cycle
        kept = [str(path) for path in (options.save, options.export, options.report) if path and has_run]
        if kept:
            self._keep(getattr(stop, "episodes", None))
        if options.output and (episodes := getattr(stop, "episodes", None)):
            tables.deliver(Outcome(agent, self.first_cycle, 0, episodes).log(self.layout), options.output)
            kept.append(str(options.output))
        if has_run or isinstance(stop, KeyboardInterrupt | CycleError):
            with suppress(OSError):  # It may be standard error that has closed.
                wrote = f"; wrote {', '.join(kept)}" if kept else ""
                lost = [str(path) for path, _ in options.outputs if has_run and str(path) not in kept]
                wrote += f"; did not write {', '.join(lost)}" if lost else ""
                note(f"Stopped after cycle {agent.cycle:,}, with seed {agent.seed}{wrote}.")

    def _keep(self, episodes: Episodes | None) -> None:
        options, agent = self.options, self.agent
        with uninterrupted():
            if options.save:
                agent.save(options.save)
            if options.export:
                write_text(options.export, agent.model.text(agent.learned_tables(), agent.chunks))
            if self.reporter and options.report:
                self.reporter.write(options.report, episodes)

    def _report(self, outcome: Outcome) -> None:
        options, score, histories = self.options, self._score(), outcome.histories
        shown = [values.value_of(self.agent, name) for name in self.shown]
        if not (shown or score or histories or self.decoded):
            shown = values.default_values(self.agent)
        if options.output or ((histories or self.decoded) and not options.as_json):
            tables.deliver(outcome.log(self.layout), options.output)
        if options.plot:
            save_plots([*histories, *shown] or values.default_values(self.agent), options.plot)
        for warning in self.layout.unknown.values():
            warn(warning)
        if not options.as_json:
            self._print(outcome, shown, score)
            return
        result = outcome.figures() | (score.to_json() if score else {}) | values.values_json(shown)
        if histories and not options.output:
            result["recorded"] = {history.name: history.to_json() for history in histories}
        if outcome.assignments is not None and not options.output:
            result |= {"mpe": outcome.assignments, "log_probability": outcome.assignments.log_probability.tolist()}
        print_json(result)

    def _score(self) -> Score | None:
        if not (self.scored and self.testing):
            return None
        with progress_bar("rows scored") as progress:
            return score(self.agent, self.testing, self.scored, perceive=self.perceive, progress=progress)

    def _print(self, outcome: Outcome, shown: Sequence[Piecewise], score: Score | None) -> None:
        options = self.options
        if options.traced:
            say()
        values.print_values(shown, asked_for=bool(self.shown))
        if score:
            rows = "rows that it has learned from" if self.agent.learning else "rows"
            print_score(score, self.layout.column_of(score.name), "held-out rows" if options.held_out else rows)
        outcome.print_episodes()
        # A table that goes down a pipe must have nothing after it.
        tell = note if (self.recorded or self.decoded) and not options.output else say
        tell(outcome.summary(perceived=bool(options.data or options.perceive)))
        if options.outputs:
            tell(f"Wrote {', '.join(str(path) for path, _ in options.outputs)}.")
