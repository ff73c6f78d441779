"""Which expressions can be neither infinite nor undefined, and so need no guard."""

from __future__ import annotations

import math
import sys

from sigma.graph.rules import Rule, lowest
from sigma.language.limits import MAX_TYPE_SIZE
from sigma.language.model import Expression, Name, Number

# The bound on a value of which no more is known than that it is finite.
FINITE = sys.float_info.max

_AT_MOST_ONE = ("sign", "tanh", "sigmoid", "sin", "cos", "=", "!=", "<", "<=", ">", ">=")
_AT_MOST_THE_SUM = ("+", "-", "neg", "min", "max", "abs", "relu", "saturating")


def greatest(rule: Rule, expression: Expression) -> float:
    """A bound on the size of an expression over discrete variables and finite values, or infinity."""
    if isinstance(expression, Number):
        return abs(expression.value)
    if isinstance(expression, Name):
        variable = expression.kind == "variable"
        return float(abs(lowest(rule.variables[expression.name])) + MAX_TYPE_SIZE) if variable else FINITE
    return bound_of(expression.operator, *(greatest(rule, operand) for operand in expression.operands))


def bound_of(operator: str, *bounds: float) -> float:
    """A bound on the size of an operator's result, from those on its operands."""
    if math.inf in bounds:
        return math.inf
    if operator in _AT_MOST_ONE:
        return 1.0
    if operator in _AT_MOST_THE_SUM:
        return sum(bounds)
    if operator in ("floor", "round"):
        return bounds[0] + 1
    return math.prod(bounds) if operator == "*" else math.inf
