"""A filter on a Gaussian that a condition reads, as an expression that multiplies the conditional's actions."""

from __future__ import annotations

from sigma.language.checking.expressions import resolve
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault
from sigma.language.model import Call, Expression, Name, Number
from sigma.language.parsing import syntax
from sigma.piecewise.domains import Domain, Region


def filter_expression(node: syntax.Filtered, domain: Domain, scope: Scope) -> Expression:
    """A later entry wins, and what none covers is 0."""
    variable = Name(node.variable.text, "variable")
    if not isinstance(node.body, syntax.Entries) or any(len(entry.regions) != 1 for entry in node.body.entries):
        raise Fault(node.at, f"the filter on {variable.name} must be entries with one region each, such as 1<[0,5)>")
    total: Expression = Number(0.0)
    for entry in node.body.entries:
        if (region := scope.region(entry.regions[0], domain)).labels:
            raise Fault(
                entry.value.at, f"a single point of the real type {domain.name} has no width", "write [low, high)"
            )
        value = resolve(entry.value, lambda name: variable if name.text == variable.name else scope.parameter(name))
        inside = indicator(variable, region)
        outside = Call("-", (Number(1.0), inside))
        total = Call("+", (Call("*", (inside, value)), Call("*", (outside, total))))
    return total


def indicator(variable: Expression, region: Region) -> Expression:
    def beyond(end: float) -> Call:
        return Call(">=", (Call("-", (variable, Number(end))), Number(0.0)))

    total: Expression = Number(float(region.everything))
    for low, high in region.spans:
        total = Call("+", (total, Call("-", (beyond(low), beyond(high)))))
    for label in region.labels:
        total = Call("+", (total, Call("=", (variable, Number(float(label))))))
    return total
