"""SymPy checks the table of slopes, and the values of the operators that the slopes are built from."""

import operator

import numpy as np
import pytest
import sympy

import sigma
from sigma.compiler.learning.derivatives import SLOPES, slope
from sigma.language.model import Call, Name, Number
from sigma.vm import operators

A, B = Name("a", "value"), Name("b", "value")
SYMBOLS = {name: sympy.Symbol(name, real=True) for name in "ab"}
BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "min": sympy.Min,
    "max": sympy.Max,
}
UNARY = {
    "neg": operator.neg,
    "exp": sympy.exp,
    "log": sympy.log,
    "sqrt": sympy.sqrt,
    "abs": sympy.Abs,
    "sign": sympy.sign,
    "tanh": sympy.tanh,
    "sigmoid": lambda x: 1 / (1 + sympy.exp(-x)),
    "relu": lambda x: sympy.Max(x, 0),
    "sin": sympy.sin,
    "cos": sympy.cos,
}
STEPPED = {"floor", "round", "mod"}  # SymPy leaves their slopes unevaluated
INTERNAL = {"scaling", "saturating"}  # no model can write them
COMPARISONS = {"=", "!=", "<", "<=", ">", ">="}
# The kernel's tanh changes its formula at .03.
POINTS = [(a, b) for a in (-2.5, -0.031, 1e-4, 0.029, 0.7, 3.0) for b in (-1.5, 0.4, 2.0)]


def symbolic(expression):
    if isinstance(expression, Call):
        return (BINARY | UNARY)[expression.operator](*map(symbolic, expression.operands))
    return sympy.Rational(expression.value) if isinstance(expression, Number) else SYMBOLS[expression.name]


def by_kernel(expression, values):
    if isinstance(expression, Call):
        first, second, *_ = [by_kernel(operand, values) for operand in expression.operands] * 2
        calculate = getattr(operators.calculate, "py_func", operators.calculate)
        return calculate(operators.NAMES.index(expression.operator), first, second)
    return np.float64(expression.value if isinstance(expression, Number) else values[expression.name])


def by_sympy(formula, values):
    return formula.subs({SYMBOLS[name]: sympy.Float(value, 30) for name, value in values.items()}).evalf(30)


def expressions():
    yield from (Call(name, (A, B)) for name in BINARY)
    yield from (Call(name, (A,)) for name in UNARY)
    yield from (Call("^", (A, Number(power))) for power in (1.0, 2.0, 3.0, -0.5))
    yield Call("*", (Call("tanh", (Call("*", (A, B)),)), Call("/", (A, Call("exp", (Call("-", (B, A)),))))))


def test_every_operator_but_the_comparisons_has_a_slope():
    assert set(SLOPES) == set(operators.NAMES) - COMPARISONS - INTERNAL == set(BINARY | UNARY) | STEPPED


@pytest.mark.parametrize("expression", [Call("floor", (A,)), Call("round", (A,)), Call("mod", (A, B))])
def test_slopes_between_steps_are_finite_differences(expression):
    for a, b in POINTS:
        values = {"a": a + 0.0123, "b": b}
        for name, value in values.items():
            rise = by_kernel(expression, values | {name: value + 1e-6}) - by_kernel(expression, values)
            assert by_kernel(slope(expression, name), values) == pytest.approx(rise / 1e-6, abs=1e-6)


@pytest.mark.parametrize("expression", list(expressions()), ids=lambda expression: expression.operator)
def test_values_and_slopes_are_those_of_sympy(expression):
    formula = symbolic(expression)
    pairs = [(expression, formula), *((slope(expression, name), formula.diff(x)) for name, x in SYMBOLS.items())]
    for ours, theirs in pairs:
        exact = [(values, by_sympy(theirs, values)) for values in ({"a": a, "b": b} for a, b in POINTS)]
        defined = [(values, float(x)) for values, x in exact if x.is_real and by_sympy(formula, values).is_real]
        assert len(defined) >= len(POINTS) // 2
        for values, number in defined:
            assert by_kernel(ours, values) == pytest.approx(number, rel=1e-11, abs=1e-14), (ours, values)


LINKS = ["tanh(a)", "sigmoid(a) * b", "exp(-a^2) - b", "a / (1 + b^2)", "log(1 + a^2 + b^2)", "sqrt(1 + a^2) * b",
         "max(a, b / 2) + relu(a - .1)", "min(abs(a), 1 + b)"]  # fmt: skip


def random_network(random, layers=4):
    """Each layer is fed by weights and by expressions from earlier ones. `{W0}` stands for a function's entries."""
    lines = ["TYPE unit = 1..2", "PREDICATE L0(i:unit) signal  PREDICATE Goal() signal"]
    for layer in range(1, layers + 1):
        source, first, second = (f"L{random.integers(layer)}" for _ in range(3))
        link, sign = random.choice(LINKS), random.choice(["", "-"])
        lines += [
            f"PREDICATE L{layer}(i:unit) signal",
            f"CONDITIONAL W{layer} Conditions: {source}(i:i) Actions: L{layer}(i:j)",
            f"  Function(i,j): {{W{layer}}} Learning: maximize Goal rate=1",
            f"CONDITIONAL X{layer} Conditions: {first}(i:i) = a {second}(i:*) = b",
            f"  Actions: {sign}L{layer}(i:i) = {link}",
            f"CONDITIONAL G{layer} Conditions: L{layer}(i:1) = a L{layer}(i:2) = b Actions: Goal() = tanh(a / 2) * b",
        ]
    return "\n".join(lines), {f"W{layer}": random.uniform(-1, 1, (2, 2)) for layer in range(1, layers + 1)}


@pytest.mark.parametrize("seed", range(12))
def test_feedback_matches_finite_differences_on_random_graphs(seed):
    random = np.random.default_rng(seed)
    (text, weights), inputs = random_network(random), random.uniform(-1, 1, 2)
    direction = {name: random.normal(size=(2, 2)) for name in weights}

    def agent_at(step):
        entries = {name: (weights[name] + step * direction[name]).tolist() for name in weights}
        return sigma.Agent(sigma.parse(text.format(**entries)), seed=0)

    above, below = (float(agent_at(step).query(L0=inputs)["Goal"]) for step in (1e-6, -1e-6))
    agent = agent_at(0)
    agent.step(L0=inputs)
    along = sum(((agent.function(name).to_numpy() - weights[name]) * direction[name]).sum() for name in weights)
    assert along == pytest.approx((above - below) / 2e-6, rel=1e-6)
