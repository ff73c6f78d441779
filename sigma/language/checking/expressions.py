"""Expressions: their operators, their values, and their form as affines."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np

from sigma.language.diagnostics import Fault, suggest
from sigma.language.model import Call, Expression, Name, Number, names_in
from sigma.language.parsing import syntax
from sigma.text import counted
from sigma.vm.operators import ROUNDING

_UNARY: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0.0),
    "sin": np.sin,
    "cos": np.cos,
    "floor": lambda x: np.floor(x + ROUNDING),
    "round": lambda x: np.floor(x + (0.5 + ROUNDING)),
}
_BINARY: dict[str, Callable[..., Any]] = {
    "mod": lambda a, b: np.mod(a, b) * (abs(b - np.mod(a, b)) >= ROUNDING * np.minimum(abs(b), 1.0)),
}
_EXTREMES: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
_ARITHMETIC: dict[str, Callable[..., Any]] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_OPERATORS = _UNARY | _BINARY | _EXTREMES | _ARITHMETIC | {"^": np.power, "neg": np.negative}
ENDS = ("first", "last")
_NOISE = ("normal", "uniform")
FUNCTIONS = (*_UNARY, *_BINARY, *_EXTREMES, *_NOISE)

Lookup = Callable[[syntax.Token], Expression]


def resolve(node: syntax.Value, lookup: Lookup, noisy: bool = False) -> Expression:
    """An expression with its constant parts worked out. `lookup` gives the meaning of each name."""
    if isinstance(node, syntax.Operation):
        operator = _operator(node, noisy)
        operands = [resolve(operand, lookup, noisy) for operand in node.operands]
        if operator in _EXTREMES:
            return reduce(lambda left, right: _applied(operator, (left, right), node.at), operands)
        return _applied(operator, tuple(operands), node.at)
    if node.type == "NAME":
        return lookup(node)
    if node.type != "NUMBER":
        raise Fault(node.at, f'expected a number, but found "{node.text}"')
    if not math.isfinite(value := float(node.text)):
        raise Fault(node.at, f"{node.text[:40]} is too large a number")
    return Number(value)


def _operator(node: syntax.Operation, noisy: bool) -> str:
    operator, count = node.operator.lower(), len(node.operands)
    if operator in "+-*/^":
        return "neg" if count == 1 else operator
    if operator == "clamp":
        raise Fault(node.at, "clamp can only enclose the whole of an argument", "use min and max here")
    if operator in ENDS:
        raise Fault(
            node.at, f"{operator}() takes no arguments, and can only stand in an argument whose integers end there"
        )
    if operator == "fresh":
        raise Fault(node.at, "fresh() takes no arguments, and can only bind a variable", "write Where: i = fresh()")
    if operator not in FUNCTIONS:
        fix = suggest(operator, (*FUNCTIONS, "fresh"), f"the functions are {', '.join(FUNCTIONS)}")
        raise Fault(node.at, f"unknown function {node.operator}", fix)
    if operator in _NOISE and not noisy:
        raise Fault(node.at, f"{operator}() is noise, which only Where and the expression of an action can draw")
    if operator in _EXTREMES:
        if count < 2:
            raise Fault(node.at, f"{operator} takes two or more arguments, not {count}")
    elif count != (wanted := 2 if operator in _BINARY else int(operator in _UNARY)):
        raise Fault(node.at, f"{operator} takes {counted(wanted, 'argument')}, not {count}")
    return operator


def _applied(operator: str, operands: tuple[Expression, ...], at: int) -> Expression:
    call = Call(operator, operands)
    if not operands or not all(isinstance(operand, Number) for operand in operands):
        return call
    with np.errstate(all="ignore"):
        value = float(evaluate(call, {}))
    if not math.isfinite(value):
        numbers = " and ".join(f"{evaluate(operand, {}):.10g}" for operand in operands)
        problem = "too large a number" if operator in ("+", "-", "*", "^", "exp") and math.isinf(value) else "undefined"
        raise Fault(at, f"the result of {operator} on {numbers} is {problem}")
    return Number(value)


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """The value of an expression without noise, for numbers or for arrays that broadcast."""
    if isinstance(expression, Number):
        return expression.value
    if isinstance(expression, Name):
        return values[expression.name]
    return _OPERATORS[expression.operator](*(evaluate(operand, values) for operand in expression.operands))


def substituted(expression: Expression, meanings: Mapping[str, Expression]) -> Expression:
    if isinstance(expression, Call):
        operands = tuple(substituted(operand, meanings) for operand in expression.operands)
        return type(expression)(expression.operator, operands)
    return meanings.get(expression.name, expression) if isinstance(expression, Name) else expression


def degree_of(expression: Expression | None, degrees: Mapping[str, float]) -> float:
    """An expression's degree, given those of the names in it. It is infinite if that is no polynomial."""
    if not isinstance(expression, Call):
        return degrees.get(expression.name, 0) if isinstance(expression, Name) else 0
    operands = [degree_of(operand, degrees) for operand in expression.operands]
    operator, last = expression.operator, expression.operands[-1] if operands else None
    if not any(operands) or operator in ("+", "-", "neg") or (operator == "/" and not operands[1]):
        return max(operands, default=0)
    if operator == "*":
        return sum(operands)
    if operator == "^" and isinstance(last, Number) and last.value > 0 and last.value == int(last.value):
        return operands[0] * last.value
    return math.inf


def is_linear(expression: Expression, variable: str) -> bool:
    """Whether an expression is a straight line in one variable while the others are held still."""
    if not isinstance(expression, Call):
        return True
    varying = [operand for operand in expression.operands if variable in names_in("any", operand)]
    keeps_lines = (
        expression.operator in ("+", "-", "neg")
        or (expression.operator == "*" and len(varying) == 1)
        or (expression.operator == "/" and variable not in names_in("any", expression.operands[1]))
    )
    return not varying or (keeps_lines and all(is_linear(operand, variable) for operand in varying))


def as_affine(expression: Expression) -> dict[str, float] | None:
    """The coefficient of each variable, with the offset under "", or None if the expression is no affine."""
    if isinstance(expression, Number):
        return {"": expression.value}
    if isinstance(expression, Name):
        return {expression.name: 1.0}
    parts = [part for operand in expression.operands if (part := as_affine(operand)) is not None]
    if len(parts) < len(expression.operands):
        return None
    match expression.operator, parts:
        case "neg", [only]:
            return _combined([(-1.0, only)])
        case "+" | "-", [left, right]:
            return _combined([(1.0, left), (1.0 if expression.operator == "+" else -1.0, right)])
        case "*", [left, right] if list(left) == [""] or list(right) == [""]:
            return _combined([(left[""], right) if list(left) == [""] else (right[""], left)])
        case "/", [left, right] if list(right) == [""] and right[""]:
            return {name: coefficient / right[""] for name, coefficient in left.items()}
    return None


def _combined(parts: Collection[tuple[float, dict[str, float]]]) -> dict[str, float]:
    total: dict[str, float] = {}
    for scale, part in parts:
        for name, coefficient in part.items():
            total[name] = total.get(name, 0.0) + scale * coefficient
    return total
