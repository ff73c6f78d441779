"""Running a model's TEST blocks."""

from __future__ import annotations

from dataclasses import dataclass

from sigma.agent import Agent
from sigma.errors import SigmaError
from sigma.language import write_number, write_pattern
from sigma.language.diagnostics import Place
from sigma.language.model import Expect, Model, Pattern, Perceive, Run, Test


@dataclass(frozen=True)
class Failure:
    place: Place | None
    message: str


def run_test(model: Model, test: Test) -> list[Failure]:
    """Every expectation that is not met, up to the first error. A test that passes has none."""
    failures: list[Failure] = []
    place = test.place
    percepts: tuple[Pattern, ...] = ()
    try:
        agent = Agent(model, seed=0)
        for clause in test.clauses:
            if isinstance(clause, Perceive):
                closed = [percept for percept in clause.percepts if model.predicates[percept.predicate].closed]
                agent.perceive(closed)
                percepts += tuple(
                    percept for percept in clause.percepts if not model.predicates[percept.predicate].closed
                )
            elif isinstance(clause, Run):
                place = clause.place
                failures += _run(agent, clause, percepts)
                percepts = ()
            else:
                place = clause.pattern.place
                failures += _expect(agent, clause, waiting=bool(percepts))
    except SigmaError as error:
        failures.append(Failure(place, str(error)))
    return failures


def _run(agent: Agent, clause: Run, percepts: tuple[Pattern, ...]) -> list[Failure]:
    word = clause.fails_naming
    try:
        agent.run(cycles=clause.cycles, perceive=percepts)
    except SigmaError as error:
        if word is None:
            raise
        return [] if word in str(error) else [Failure(clause.place, f"the error does not name {word}: {error}")]
    return [] if word is None else [Failure(clause.place, f"expected an error that names {word}, but there was none")]


def _expect(agent: Agent, clause: Expect, waiting: bool) -> list[Failure]:
    found = agent.read((clause.reading, clause.pattern))
    if clause.holds(found):
        return []
    value, tolerance = write_number(clause.value), write_number(clause.tolerance)
    wanted = f"{value} +- {tolerance}" if clause.comparison == "=" else f"{clause.comparison} {value}"
    name = clause.pattern.predicate
    subject = name if clause.reading == "function" else write_pattern(clause.pattern, agent.model.predicates[name])
    hint = "; no cycle has seen the last percepts, so put Run: 1 before the Expect" * waiting
    return [Failure(clause.pattern.place, f"expected {wanted} for {subject}, but found {found:.7g}{hint}")]
