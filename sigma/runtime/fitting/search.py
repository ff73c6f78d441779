"""A fit: EM for distributions, L-BFGS for weights, and a race among random starts where something is hidden."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from operator import attrgetter

import numpy as np

from sigma.errors import CycleError, DataError
from sigma.language.model import Model
from sigma.piecewise.grid import Floats
from sigma.runtime.driving import Driver
from sigma.runtime.fitting.optimisers import Differences, accelerated_em, l_bfgs
from sigma.runtime.fitting.parameters import Weights, parameters_of
from sigma.runtime.fitting.passes import Outcome, Passes
from sigma.runtime.machine import Machine
from sigma.runtime.percepts.calls import divided
from sigma.runtime.percepts.reading import Call
from sigma.tables import Table
from sigma.text import counted, split_name
from sigma.vm import header
from sigma.vm.numba_support.interrupts import uninterrupted

RESTARTS = 8
# The steps that every start takes before the worse half drop out, and so on for those that are left.
STEPS_IN_HEAT = 3
# The log odds with which some starts have a hidden value follow itself.
PERSISTENCE = 2.0
# A race has at least this many examples, in all and for each parameter.
LEAST_RACED, RACED_FOR_EACH = 2500, 50
# A step that gains less than this many nats, or than this share of a signal's total, has stopped improving.
LEAST_GAIN, LEAST_SHARE = 0.01, 1e-7
MOST_PASSES = 2000
ROWS_SAMPLED = 100
# A slope by differences takes a pass for each parameter.
MOST_POLISHED = 200


@dataclass(frozen=True)
class Fit:
    """The table's `log_likelihood` in the best pass. If it has not `converged`, it ran out of passes or was stopped."""

    log_likelihood: float
    passes: int
    restarts: int
    converged: bool
    status: str

    def __str__(self) -> str:
        starts = f" and {counted(self.restarts, 'restart')}" * bool(self.restarts)
        ending = "" if self.converged else ", and was still improving"
        passes = f"{self.passes:,} pass{'es' * (self.passes != 1)}"
        return f"The fit reached a log-likelihood of {self.log_likelihood:,.2f} in {passes}{starts}{ending}."


@dataclass
class Point:
    """A setting of all the parameters, whose `score` is its log-likelihood and log prior together."""

    vector: Floats
    score: float
    outcome: Outcome = field(repr=False)


class Search:
    """`best` is the point to keep, should the search be stopped."""

    def __init__(self, passes: Passes, perceived: Collection[str], restarts: int | None, seed: Sequence[int]) -> None:
        if not any(function.learning for function in passes.agent.model.functions.values()):
            raise DataError("there is nothing to fit, since no function of the model learns")
        self.passes, self.groups, self.chance = passes, parameters_of(passes.start), np.random.default_rng(seed)
        ends = np.cumsum([0, *(len(group.initial) for group in self.groups)]).tolist()
        self.parts = {group: slice(*ends[k : k + 2]) for k, group in enumerate(self.groups)}
        self.initial = np.concatenate([np.zeros(0), *(group.initial for group in self.groups)])
        self.weights = [group for group in self.groups if isinstance(group, Weights)]
        self.unsure, self.links = _unsure(passes.agent.model, perceived)
        self.unsure &= {name for group in self.groups for name in group.names}
        self.restarts = (RESTARTS if restarts is None else restarts) if self.unsure else 0
        self.best: Point | None = None
        self.remembers = _remembers_guesses(passes.agent.model, perceived)
        self.converged = self.is_polished = False

    def run(self, examples: int) -> None:
        """A race is run on a sample of the `examples`, if there are many more than it needs."""
        self.best = start = self._evaluate(self.initial)
        stride = examples // max(LEAST_RACED, RACED_FOR_EACH * len(start.vector))
        if self.restarts and stride > 1 and len(self.passes.whole) * stride < self.passes.cycles:
            with self.passes.thinned(stride):
                winner = self._race(start, [self._attempt(start.vector)])
            start = self._attempt(winner.vector) or start
        elif self.restarts:
            start = self._race(start, [start])
        self.best = start
        for point in self._climb(start):
            self.best = point
        is_maximised = not self.remembers or self._polish(self.best)
        self.converged = is_maximised and self.passes.count < MOST_PASSES

    def settle(self) -> tuple[Machine, Fit]:
        """The best machine, with all that it is to keep."""
        assert self.best
        machine, log_likelihood, status = self.best.outcome
        for group, part in self.parts.items():
            group.settle(machine)
            if self.is_polished:
                group.write(machine, self.best.vector[part])
        return machine, Fit(log_likelihood, self.passes.count, self.restarts, self.converged, status)

    # Points

    def _evaluate(self, vector: Floats) -> Point:
        def prepare(machine: Machine) -> None:
            for group, part in self.parts.items():
                group.prepare(machine, vector[part])

        outcome = self.passes.run(prepare)
        prior = sum(group.log_prior(vector[part]) for group, part in self.parts.items())
        return Point(vector, outcome.log_likelihood + prior, outcome)

    def _attempt(self, vector: Floats) -> Point | None:
        try:
            return self._evaluate(vector) if self.passes.count < MOST_PASSES else None
        except CycleError:  # the first pass has shown that the fault lies with these numbers, and not with the table
            return None

    def _improved(self, point: Point) -> Floats:
        steps = (group.improved(point.outcome.machine, point.vector[part]) for group, part in self.parts.items())
        return np.concatenate([np.zeros(0), *steps])

    def _random_starts(self, first: Point) -> Iterator[Point | None]:
        """They lie around the first M-step, which knows the data's scale. In every other one, states tend to last."""
        centre, machine = self._improved(first), first.outcome.machine
        lasting = np.concatenate([group.diagonals(machine, self.links) for group in self.groups])
        for count in range(self.restarts):
            parts = [g.shaken(machine, centre[part], self.unsure, self.chance) for g, part in self.parts.items()]
            yield self._attempt(np.concatenate(parts) + (count % 2 == 0) * PERSISTENCE * lasting)

    # Climbing

    def _race(self, first: Point, given: Iterable[Point | None]) -> Point:
        """Successive halving, among some starts and the random ones."""
        reached = {self._climb(start): start for start in chain(given, self._random_starts(first)) if start}
        while len(reached) > 1:
            for climb in reached:
                reached[climb] = [reached[climb], *islice(climb, STEPS_IN_HEAT)][-1]
                self.best = max(reached.values(), key=attrgetter("score"))
            reached = dict(sorted(reached.items(), key=lambda item: -item[1].score)[: len(reached) // 2])
        return next(iter(reached.values()), first)

    def _climb(self, point: Point) -> Iterator[Point]:
        """Each kind of parameter is improved in turn, until none gains from what the others did."""
        kinds: list[Weights | None] = [*[None] * (len(self.groups) > len(self.weights)), *self.weights]
        settled = 0
        while settled < len(kinds):
            kind, began = kinds[0], point
            steps = self._steps(kind, point) if kind else accelerated_em(point, self._attempt, self._improved)
            for step in steps:
                gains, point = self._gains(kind, point, step), step
                yield point
                if not gains:
                    break
            kinds, settled = [*kinds[1:], kind], 1 if self._gains(kind, began, point) else settled + 1

    def _polish(self, point: Point) -> bool:
        """Climb the likelihood itself, by differences, unless there are too many parameters. Gives whether it did."""
        by_signal = [[isinstance(g, Weights) and not g.by_likelihood] * len(g.initial) for g in self.groups]
        moved = np.flatnonzero((point.vector != self.initial) & ~np.array([*chain(*by_signal)], bool))
        if len(moved) > MOST_POLISHED:
            return False
        differences = Differences(self._attempt, moved, np.maximum(abs(point.vector), abs(point.vector - self.initial)))
        for step in l_bfgs(point, self._attempt, attrgetter("score"), differences.slopes, differences.curvatures):
            gains, point = step.score - point.score > LEAST_GAIN, step
            self.best, self.is_polished = step, True
            if not gains:
                break
        return True

    def _height(self, group: Weights | None, point: Point) -> float:
        return group.total(point.outcome.machine) if group and not group.by_likelihood else point.score

    def _gains(self, group: Weights | None, before: Point, after: Point) -> bool:
        gain = self._height(group, after) - self._height(group, before)
        if group is None:
            return gain > LEAST_GAIN
        # A small slope does not yet mean a small distance, as it would for Newton's method.
        return gain > LEAST_SHARE * abs(self._height(group, before)) + LEAST_GAIN / 100 * group.by_likelihood

    def _steps(self, group: Weights, point: Point) -> Iterator[Point]:
        def spread(values: Floats, others: float) -> Floats:
            whole = np.full(len(point.vector), others)
            whole[self.parts[group]] = values
            return whole

        def slopes(at: Point) -> Floats:
            return spread(group.slopes(at.outcome.machine, at.vector[self.parts[group]]), 0.0)

        def curvatures(at: Point) -> Floats:
            return spread(group.curvatures(at.outcome.machine), 1.0)

        return l_bfgs(point, self._attempt, partial(self._height, group), slopes, curvatures)


def _unsure(model: Model, perceived: Collection[str]) -> tuple[set[str], set[str]]:
    """The functions on hidden distributions that are to be drawn, and those that only link what these explain.

    Links that were drawn too would mostly contradict the others. Written numbers say what hidden values mean, and stay.
    """
    anchors: dict[str, set[str]] = {}
    links: dict[str, set[str]] = {}
    for conditional in (c for c in model.conditionals.values() if c.use):
        assert conditional.use
        named = {model.predicates[p.predicate].twin_of or p.predicate for p in conditional.condacts}
        seen = {name for name in named if name in perceived or f"{name}*Next" in perceived}
        given = any(condition.predicate not in named for condition in conditional.conditions)
        if named > seen:
            (anchors if seen or given else links).setdefault(conditional.use.function, set()).update(named - seen)
    explained = set().union(*anchors.values())
    drawn = {*anchors, *(name for name, hidden in links.items() if hidden - explained)}
    written = {name for name, function in model.functions.items() if function.informative}
    return drawn - written, links.keys() - drawn - written


def _remembers_guesses(model: Model, perceived: Collection[str]) -> bool:
    """Whether a hidden belief is stored for the next cycle. EM then lacks the later rows' evidence on it."""
    linked = (model.predicates[p.predicate] for c in model.conditionals.values() for p in c.condacts)
    return any(p.twin_of and p.twin_of not in perceived and p.name not in perceived for p in linked)


def _survey(table: Table, keys: Mapping[str, str], model: Model) -> tuple[set[str], int]:
    """The predicates that have values, and the number of rows or positions, as the first rows suggest."""
    sample = table.rows(0, min(table.length, ROWS_SAMPLED))
    cells = {key: [cell for cell in sample.columns[name].cells() if cell is not None] for name, key in keys.items()}
    sizes = (
        sum(len(c) if isinstance(c, list | tuple | np.ndarray) else 1 for c in column) for column in cells.values()
    )
    return {split_name(key, model.predicates)[0] for key in cells if cells[key]}, max(
        sizes, default=0
    ) * table.length // sample.length


def fit(
    agent: Driver,
    spare: Driver,
    table: Table,
    keys: Mapping[str, str],
    calls: Sequence[Call],
    restarts: int | None,
    progress: Callable[[int, int | None], object] | None,
) -> Fit:
    """The work is done on a spare copy of the agent, which takes over its machine at the end."""
    if not table.length:
        raise DataError("there are no rows to fit")
    if maker := next((c.name for c in agent.model.conditionals.values() if c.fresh), None):
        raise DataError(f"a fit goes over its rows many times, and {maker} would make fresh() symbols in each; use run")
    closed, always = divided(calls, spare._core)
    if closed:
        spare._store(closed)
    perceived, examples = _survey(table, keys, spare._core.model)
    seed = spare._core.machine.words[header.SEED], spare.cycle
    search = Search(passes := Passes(spare, table, keys, list(always.values())), perceived, restarts, seed)
    passes.progress = (lambda done: progress(done, None)) if progress else None
    try:
        search.run(examples)
    except KeyboardInterrupt:
        if search.best:
            _take_over(agent, spare, search)
        raise
    return _take_over(agent, spare, search)


def _take_over(agent: Driver, spare: Driver, search: Search) -> Fit:
    with uninterrupted():
        machine, result = search.settle()
        spare._core.take(machine)
        spare._core.replan(fitting=False, recorded=tuple(sorted(agent.recording)))
        agent._call_in_loans()
        agent._core, agent._pending, agent._last, agent._saved, agent._recorded = spare._core, {}, None, None, None
    return result
