"""The questions that an agent answers without changing: `posterior`, `mpe` and `sample`."""

from __future__ import annotations

import math
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from sigma.errors import CycleError, DataError, LimitError
from sigma.piecewise import STATE, Axis, Piecewise, index_of, label_of
from sigma.piecewise.grid import Floats
from sigma.runtime.driving import Driver
from sigma.runtime.guarding import exclusive, require, whole_number
from sigma.runtime.percepts.calls import Percepts, calls_of
from sigma.runtime.questions.plain import PlainSolver
from sigma.runtime.questions.results import Assignment, Samples, as_tuples, has_value_first, status_of
from sigma.runtime.questions.solvers import (
    LOG_PROBABILITY,
    OUTCOME,
    ProgramSolver,
    Question,
    Solver,
    Target,
    no_such_row,
)
from sigma.runtime.results.beliefs import Beliefs, unknown_predicate
from sigma.runtime.vocabulary import Vocabulary
from sigma.text import magnitude, some, split_name
from sigma.vm import requests
from sigma.vm.inference.questions import records

if TYPE_CHECKING:
    from sigma.runtime.questions.reals import Conditioning, RealRows, Row

# The most cells of a joint belief, and the most values of a sample.
MOST_VALUES = 2**27
_NO_SYMBOLS = Vocabulary()


class BudgetError(LimitError):
    """A question has no exact answer within the budget."""


class Asker(Driver):
    """The part of an Agent that answers questions. `given` takes what `query` does."""

    def posterior(self, *names: str, given: Percepts = None) -> Piecewise:
        """One predicate's belief, solving only what it depends on, or the joint belief of several distributions.

        A joint has an axis for each name, in order. `"Tag.3"` names one row. The result has a `status`.
        """
        core, simple = self._core, len(names) == 1 and type(names[0]) is str and not self._pending
        plain = PlainSolver.of(core.model) if simple else None
        belief = plain.marginal(names[0], given, core.shape.budget) if plain else None
        return self._posterior(names, given) if belief is None else belief

    @exclusive
    def mpe(self, given: Percepts = None) -> Assignment:
        """One likeliest joint assignment of the open distributions. On a chain this is the Viterbi path."""
        assignment = self._likeliest(given)
        for name in self._value_first():
            [assignment[name]] = as_tuples(self.query(given)[name], [assignment[name]])
        return assignment

    def _likeliest(self, given: Percepts) -> Assignment:
        has_reals = self._has_reals()
        question = Question(records.LIKELIEST_GIVEN if has_reals else records.LIKELIEST)
        output, columns = self._choose(question, given, "the likeliest assignment")
        log_probability, approximate = output.item(LOG_PROBABILITY), output.item(requests.APPROXIMATE)
        if has_reals:
            rows = self._real_rows(given)
            reals, log_probability = rows.likeliest(columns, log_probability)
            columns, approximate = self._in_order(columns | reals), approximate or rows.conditioning.approximate
        assignment = Assignment({name: column[0] for name, column in columns.items()})
        assignment.log_probability, assignment.status = log_probability, status_of(approximate)
        return assignment

    @exclusive
    def sample(self, n: int, given: Percepts = None, seed: int | None = None) -> Samples:
        """`n` exact joint draws of the open distributions, as columns that `run` takes. With no seed, it draws one."""
        seed = secrets.randbits(31) if seed is None else whole_number("seed", seed, most=2**63 - 1)
        count = whole_number("n", n, most=MOST_VALUES)
        if count * len(self._distributions()) > MOST_VALUES:
            raise LimitError(f"{count:,} draws have more than the {MOST_VALUES:,} values that one sample can have")
        output, columns = self._choose(Question(records.DRAWS, count, seed), given, "an exact sample")
        approximate = output.item(requests.APPROXIMATE)
        if self._has_reals():
            rows = self._real_rows(given)
            columns = self._in_order(columns | rows.draws(columns, count, np.random.default_rng(seed)))
            approximate = approximate or rows.conditioning.approximate
        for name in self._value_first():
            columns[name] = as_tuples(self.query(given)[name], columns[name])
        samples = Samples(columns)
        samples.seed, samples.status = seed, status_of(approximate)
        return samples

    @exclusive
    def log_evidence(self, given: Percepts = None) -> float:
        """ln P(percepts), solving only what it depends on. Past the budget it refuses, as a number has no status."""
        solver = None if PlainSolver.of(self.model) else ProgramSolver.of(self._core.program)
        if solver and not solver.gives_evidence:
            return self.query(given).log_evidence
        try:
            _, output, vocabulary = self._ask(Question(records.EVIDENCE), given, "the evidence")
        except BudgetError as error:
            if (not solver or solver.gives_beliefs) and (beliefs := self.query(given)).status == "exact":
                return beliefs.log_evidence
            raise BudgetError(f"{error}; query(...).log_evidence is an estimate") from None
        vocabulary.forget_fresh()
        return float(output.item(LOG_PROBABILITY))

    # Asking the machine

    def _has_reals(self) -> bool:
        return not PlainSolver.of(self.model) and ProgramSolver.of(self._core.program).has_reals

    def _choose(self, question: Question, given: Percepts, what: str) -> tuple[Floats, dict[str, Any]]:
        solver, output, vocabulary = self._ask(question, given, what)
        try:
            return output, solver.columns(output, question, vocabulary)
        finally:
            vocabulary.forget_fresh()

    def _ask(self, question: Question, given: Percepts, what: str) -> tuple[Solver, Floats, Vocabulary]:
        """The vocabulary is left with any symbols that came with the percepts."""
        plain = None if self._pending else PlainSolver.of(self.model)
        if plain and (observed := plain.observed(given)) is not None:
            output = plain.ask(
                self._core.shape.budget, plain.encoded(question, _NO_SYMBOLS, observed), question.count > 1
            )
            answer: tuple[Solver, Floats, Vocabulary] = plain, output, _NO_SYMBOLS
        else:
            answer = self._ask_program(question, given)
        if (outcome := answer[1].item(OUTCOME)) != records.ANSWERED:
            answer[2].forget_fresh()
            raise self._refusal(outcome, question, given, what)
        return answer

    def _ask_program(self, question: Question, given: Percepts) -> tuple[Solver, Floats, Vocabulary]:
        core, records = self._core, None if self._pending else self._quick_records(given, {})
        solver, vocabulary = ProgramSolver.of(core.program), core.vocabulary
        if self._last:
            self._last.intact = False
        try:
            asked = records and records + solver.words(question, vocabulary)
            if not asked or core.machine.perform(asked, solver.task) == requests.FAILED:
                calls = [*self._pending.values(), *calls_of(given, {}, core.model)]
                core.perform(calls, solver.task, after=lambda p: ProgramSolver.of(p).words(question, vocabulary))
        except BaseException as error:
            vocabulary.forget_fresh()
            if isinstance(error, CycleError):  # of several faults, a query may meet another first
                self.query(given)
            raise
        return ProgramSolver.of(core.program), core.machine.output(), vocabulary

    def _refusal(self, outcome: float, question: Question, given: Percepts, what: str) -> Exception:
        if outcome == records.NO_SUCH_ROW:
            return no_such_row(question.targets)
        if outcome == records.CONTRADICTED:
            self.query(given)  # which names what is involved, unless it is only approximate
            return CycleError(f"cycle {self.cycle + 1}: the evidence is impossible")
        linked = [name for stratum in self.model.strata if stratum.predicates[1:] for name in stratum.predicates]
        return BudgetError(
            f"{what} needs more than the budget of {self._core.shape.budget:,} cells, since the rows of"
            f" {some(linked or self._distributions(), 5)} are densely linked; give a larger budget, or more percepts"
        )

    def _distributions(self) -> list[str]:
        predicates = self.model.predicates.values()
        return [p.name for p in predicates if p.kind == "distribution" and not (p.closed or p.hidden)]

    def _value_first(self) -> list[str]:
        known = vars(model := self.model)
        if "_value_first" not in known:
            known["_value_first"] = [n for n in self._distributions() if has_value_first(model.predicates[n])]
        names: list[str] = known["_value_first"]
        return names

    def _in_order(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {name: columns[name] for name in self._distributions()}

    def _conditioning(self, given: Percepts) -> Conditioning:
        from sigma.runtime.questions.reals import Conditioning

        if self._last:
            self._last.intact = False
        calls = [*self._pending.values(), *calls_of(given, {}, self.model)]
        return Conditioning(self._core, self._query_with, calls)

    def _real_rows(self, given: Percepts) -> RealRows:
        from sigma.runtime.questions.reals import RealRows

        return RealRows(self._conditioning(given), self._distributions())

    # Posteriors

    @exclusive
    def _posterior(self, names: Sequence[str], given: Percepts) -> Piecewise:
        require("what posterior is asked for", names, bool(names), "the names of one or more predicates")
        targets = [self._target(name) for name in names]
        if len(targets) > 1:
            return self._joint(targets, given)
        if self._is_quickly_asked(targets[0]):
            with suppress(BudgetError):
                return self._joint(targets, given)
        beliefs = self.query(given)
        belief = self._row(targets[0], beliefs).within(beliefs) if targets[0].labels else beliefs[targets[0].name]
        if isinstance(belief, Piecewise):
            belief.status = beliefs.status
        return belief

    def _target(self, key: str) -> Target:
        require("what posterior is asked for", key, isinstance(key, str), "names, with the percepts after given=")
        name, dot, rest = split_name(key, self.model.predicates)
        if name not in self.model.predicates or self.model.predicates[name].hidden:
            raise unknown_predicate(name, self.model.predicates)
        if dot and not self._row_arguments(name):
            raise DataError(f"{key} names a row, but {name} has no universal argument")
        return Target(key, name, rest.split(".", len(self._row_arguments(name)) - 1) if dot else ())

    def _row_arguments(self, name: str) -> list[str]:
        return [a.name for a in self.model.predicates[name].arguments if not a.unique and a.domain != STATE]

    def _is_quickly_asked(self, target: Target) -> bool:
        solver = ProgramSolver.of(self._core.program)
        one_row = target.name in solver.numbers and len(target.labels) == len(self._row_arguments(target.name))
        return one_row and solver.gives_beliefs and solver.axes_are_fixed(target)

    def _row(self, target: Target, beliefs: Beliefs) -> Row:
        from sigma.runtime.questions.reals import Row

        axes = [axis for axis in beliefs[target.name].axes if not (axis.unique or axis.is_state)]
        indices = tuple(index_of(axis.discrete, label) for axis, label in zip(axes, target.labels, strict=False))
        return Row(target.name, tuple(label_of(a.discrete, k) for a, k in zip(axes, indices, strict=False)), indices)

    def _joint(self, targets: Sequence[Target], given: Percepts) -> Piecewise:
        self._check_joint(targets)
        if any(self.model.predicates[target.name].gaussian for target in targets):
            return self._joint_normal(targets, given)
        what, solver = f"the joint belief in {some([target.key for target in targets])}", PlainSolver.of(self.model)
        known = solver or ProgramSolver.of(self._core.program)
        if (cells := math.prod(known.arrangements[target.name].width for target in targets)) > MOST_VALUES:
            raise LimitError(f"{what} has {magnitude(cells)} cells, and can have {MOST_VALUES:,}")
        asked, output, vocabulary = self._ask(Question(records.JOINT, targets=targets), given, what)
        vocabulary.forget_fresh()
        if all(map(asked.axes_are_fixed, targets)):
            axes: list[Sequence[Axis]] = [asked.arrangements[target.name].axes for target in targets]
        else:
            from sigma.piecewise.draws import gridded_axes

            beliefs = self.query(given)
            axes = [gridded_axes(self._row(target, beliefs).within(beliefs)) for target in targets]
        belief = asked.joint(output, targets, _named(targets, axes))
        belief.status = status_of(output.item(requests.APPROXIMATE))
        return belief

    def _check_joint(self, targets: Sequence[Target]) -> None:
        for target in targets:
            predicate, arguments = self.model.predicates[target.name], self._row_arguments(target.name)
            if predicate.kind != "distribution" or predicate.closed:
                kind = "closed" if predicate.closed else f"a {predicate.kind}"
                raise DataError(f"a joint belief is over open distributions, and {target.name} is {kind}")
            if len(target.labels) != len(arguments):
                example = ".".join([target.name, *(argument.upper() for argument in arguments)])
                raise DataError(f'{target.name} has several rows, so a joint belief must name one, as in "{example}"')
            if targets.count(target) > 1:
                raise DataError(f"{target.key} is named twice")

    def _joint_normal(self, targets: Sequence[Target], given: Percepts) -> Piecewise:
        from sigma.piecewise.mixtures import of_moments
        from sigma.runtime.questions.reals import is_one_normal

        conditioning = self._conditioning(given)
        beliefs = conditioning.believe({})
        rows = [self._row(target, beliefs) for target in targets]
        for target, row in zip(targets, rows, strict=True):
            if not is_one_normal(row.within(beliefs)):
                cause = f"a joint belief that has a Gaussian can have only single, known Gaussians, and {target.key}"
                raise DataError(f"{cause} is not one; give the discrete values that they depend on, or use sample")
        axes = _named(targets, [[axis for axis in beliefs[row.name].axes if axis.unique] for row in rows])
        name = ", ".join(target.key for target in targets)
        belief = of_moments(name, axes, *conditioning.joint_normal(beliefs, {}, rows))
        belief.status = status_of(conditioning.approximate)
        return belief


def _named(targets: Sequence[Target], axes: Sequence[Sequence[Axis]]) -> list[Axis]:
    """In a joint, an axis is named for its target, and for its argument too if the target has several."""
    if len(targets) == 1:
        return list(axes[0])
    pairs = zip(targets, axes, strict=True)
    return [replace(axis, name=t.key + f".{axis.name}" * (len(own) > 1)) for t, own in pairs for axis in own]
