"""The interpreter passes the acceptance cases that it covers, so that agreeing with it means something."""

from pathlib import Path

import pytest

from oracle.grounding import Failure
from oracle.interpreter import Interpreter
from sigma.language import load
from sigma.language.model import Call, Perceive, Run
from sigma.piecewise.domains import Reals

CASES = Path(__file__).parents[1] / "cases"


def noisy(expression):
    return isinstance(expression, Call) and (not expression.operands or any(map(noisy, expression.operands)))


def covered(model):
    expressions = [action.expression for conditional in model.conditionals.values() for action in conditional.actions]
    return not (
        any(isinstance(domain, Reals) or getattr(domain, "growing", False) for domain in model.types.values())
        or any(function.random for function in model.functions.values())
        or any(map(noisy, expressions))
    )


def run(interpreter, clause, percepts):
    if clause.fails_naming:
        with pytest.raises(Failure, match=clause.fails_naming):
            interpreter.step(percepts)
        return
    for _ in range(clause.cycles):
        interpreter.step(percepts)
        if interpreter["Halt"] > 1e-9:
            break


MODELS = {path.relative_to(CASES).as_posix(): load(path) for path in sorted(CASES.rglob("*.sigma"))}


@pytest.mark.parametrize(
    ("model", "test"),
    [
        pytest.param(model, test, id=f"{name}:{test.name}")
        for name, model in MODELS.items()
        if covered(model)
        for test in model.tests
    ],
)
def test_case(model, test):
    interpreter, percepts = Interpreter(model), []
    for clause in test.clauses:
        if isinstance(clause, Perceive):
            percepts += interpreter.store(clause.percepts)
        elif isinstance(clause, Run):
            run(interpreter, clause, percepts)
            percepts = []
        else:
            assert interpreter.reading(clause) == pytest.approx(clause.value, rel=0, abs=clause.tolerance), clause
