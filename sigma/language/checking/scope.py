"""The names that a model declares, and the numbers and regions that are written with them."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from sigma.language.authoring.writing import write_domain, write_number, write_symbol
from sigma.language.checking.expressions import ENDS, resolve
from sigma.language.diagnostics import AlreadyReported, Fault, Report, suggest
from sigma.language.limits import MAX_INTEGER
from sigma.language.model import Number, Predicate
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token
from sigma.piecewise.domains import BOOLEAN, EVERYTHING, UNMET, Domain, Integers, Label, Reals, Region, Symbols

T = TypeVar("T")
# The predicates that reflection builds in, with the option that brings each.
REFLECTIVE = dict.fromkeys(("Depth", "Impasse", "Tied"), "impasses") | dict.fromkeys(
    ("Failure", "Opponent"), "lookahead(n)"
)
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


class Scope(Struct):
    """`indexes` gives the position of each symbol of each symbolic type."""

    report: Report
    parameters: Mapping[str, float]
    predicates: Mapping[str, Predicate]
    indexes: Mapping[str, Mapping[str, int]]
    # Whether percepts are being read, in which any name can be a new symbol of a growing type.
    perceiving: bool = False
    # Names whose declarations are at fault.
    broken: set[str] = field(default_factory=set)
    # The symbols that each type lists, each with whether it is listed without quotes.
    listed: dict[str, dict[str, bool]] = field(default_factory=dict)
    # The symbols met that growing types lack.
    met: dict[str, set[str]] = field(default_factory=dict)
    # The parameters whose values have been built into something, and those that shape a type or a function.
    consumed: set[str] = field(default_factory=set)
    shaping: set[str] = field(default_factory=set)
    # The cells of the tables made so far.
    cells: int = 0

    @contextmanager
    def shapes(self) -> Iterator[None]:
        """Counts the parameters that are read inside the block as shaping."""
        outside, self.consumed = self.consumed, self.shaping
        try:
            yield
        finally:
            self.consumed = outside

    def find(self, kind: str, name: Token, known: Mapping[str, T], otherwise: str = "") -> T:
        if name.text in known:
            return known[name.text]
        if name.text.partition("*")[0] in self.broken or (name.text in REFLECTIVE and "Selected" in self.broken):
            raise AlreadyReported
        raise Fault(name.at, f"unknown {kind} {name.text}", suggest(name.text, known, otherwise))

    def parameter(self, name: Token) -> Number:
        value = self.find("parameter", name, self.parameters, f"write a number, or declare PARAMETER {name.text} = ...")
        self.consumed.add(name.text)
        return Number(value)

    def number(self, node: syntax.Value) -> float:
        constant = resolve(node, self.parameter)
        assert isinstance(constant, Number)
        return constant.value

    def integer(self, node: syntax.Value) -> int:
        return whole(self.number(node), node.at)

    def predicate(self, name: Token) -> Predicate:
        stored = self.predicates.get(name.text.removesuffix("*Next"))
        if stored is not None and name.text not in self.predicates:
            if stored.closed and stored.kind == "distribution":
                fix = f"write {stored.name}, or use {name.text} in a conditional"
                raise Fault(name.at, f"there is no {name.text}, since no conditional brings it about", fix)
            kind = f"{'a closed' if stored.closed else 'an open'} {stored.kind}"
            raise Fault(name.at, f"{stored.name} is {kind}, and only a closed distribution has a *Next")
        if name.text not in self.predicates and "Selected" not in self.broken:
            if name.text.endswith("*Above") and name.text.removesuffix("*Above") in self.predicates:
                reflective = getattr(self.predicates.get("Selected"), "reflection", None)
                fix = "use it in a conditional" if reflective and reflective.impasses else "add impasses to Selected"
                raise Fault(name.at, f"there is no {name.text}", fix)
            if name.text in REFLECTIVE:
                fix = f"add {REFLECTIVE[name.text]} to the options of Selected, or declare it with PREDICATE"
                return self.find("predicate", name, self.predicates, fix)
        missing = "declare TYPE operator" if name.text == "Selected" else "declare it with PREDICATE"
        return self.find("predicate", name, self.predicates, missing)

    def bindings(self, node: syntax.Pattern, predicate: Predicate) -> list[syntax.Region | syntax.Filtered | None]:
        """What a pattern gives each argument of its predicate, in declared order."""
        given: dict[str, syntax.Region | syntax.Filtered | None]
        given = dict.fromkeys([argument.name for argument in predicate.arguments])
        for name, term in node.bindings:
            if name.text not in given:
                fix = suggest(name.text, given, f"its arguments are {', '.join(given)}" if given else "it takes none")
                self.report.error(name.at, f"{predicate.name} has no argument {name.text}", fix)
            elif given[name.text] is not None:
                self.report.error(name.at, f"the argument {name.text} of {predicate.name} is given twice")
            else:
                given[name.text] = term
        return list(given.values())

    def region(self, node: syntax.Region | syntax.Filtered | None, domain: Domain) -> Region:
        if node is None or (isinstance(node, Token) and node.type == "ALL"):
            return EVERYTHING
        if isinstance(node, syntax.Filtered):
            raise Fault(node.at, "only a conditional can have a filter")
        if isinstance(node, syntax.Span):
            return Region(spans=(self._span(node, domain),))
        if not isinstance(node, syntax.Set):
            return Region((self._label(node, domain),))
        if not node.members:
            raise Fault(node.at, "this set is empty", "list its members, or write * for everything")
        parts = [self.region(member, domain) for member in node.members]
        labels = [label for part in parts for label in part.labels]
        return _disjoint(labels, [span for part in parts for span in part.spans], domain)

    def _label(self, node: syntax.Value, domain: Domain) -> Label:
        if isinstance(domain, Symbols):
            return self.symbol(node, domain)
        if isinstance(node, Token) and node.type != "NUMBER" and node.text not in self.parameters:
            fix = suggest(node.text, self.parameters, "write a number")
            if node.text not in self.broken:
                raise Fault(node.at, f"{node.text} is not a value of {describe(domain)}", fix)
        return numeric_label(self.number(with_ends(node, domain)), domain, node.at)

    def symbol(self, node: syntax.Value, domain: Symbols) -> str:
        if not isinstance(node, Token):
            fix = 'put a symbol such as "5-12" in quotes'
            raise Fault(node.at, f"{domain.name} is a type of symbols, which take no arithmetic", fix)
        known = self.indexes[domain.name]
        if node.text in known and (node.type != "NUMBER" or self.perceiving):
            return node.text
        if domain.name == BOOLEAN.name:
            if self.perceiving and node.text.lower() in known:
                return node.text.lower()
        elif domain.growing and node.text == UNMET:
            raise Fault(node.at, f"{UNMET} cannot be named", "* takes in the symbols that are not yet met")
        elif domain.growing and (node.type == "STRING" or (self.perceiving and node.type == "NAME")):
            self.met.setdefault(domain.name, set()).add(node.text)
            return node.text
        otherwise = "put a new symbol in quotes" if domain.growing else f"use one of {write_domain(domain, 12)}"
        fix = suggest(node.text, map(write_symbol, known), otherwise)
        raise Fault(node.at, f"{node.text} is not a symbol of {domain.name}", fix)

    def _span(self, node: syntax.Span, domain: Domain) -> tuple[float, float]:
        if isinstance(domain, Symbols):
            raise Fault(node.at, f"{domain.name} is a type of symbols, which has no ranges", "list them in { }")
        if node.open_ended and isinstance(domain, Reals):
            raise Fault(node.at, f"{domain.name} is a type of reals, and ..* is for integers", "write [low, high)")
        low = self.number(with_ends(node.low, domain))
        high = domain.high if node.open_ended else self.number(with_ends(node.high, domain))
        top = "*" if node.open_ended else write_number(high)
        shown = ("[{}, {})" if node.half_open else "{}..{}").format(write_number(low), top)
        if isinstance(domain, Integers) and node.half_open:
            low, high = math.ceil(low), math.ceil(high) - 1
        elif isinstance(domain, Integers):
            low, high = whole(low, node.low.at), whole(high, node.high.at)
        if low > high or (low == high and isinstance(domain, Reals)):
            raise Fault(node.at, f"{shown} is empty", "write the lower end first")
        if low < domain.low or high > domain.high:
            raise Fault(node.at, f"{shown} reaches outside {describe(domain)}")
        return low, high


def with_ends(node: syntax.Value, domain: Domain) -> syntax.Value:
    """An expression with numbers in place of first() and last(), if a type has those ends."""
    if isinstance(node, Token) or not isinstance(domain, Integers):
        return node
    ends = dict(zip(ENDS, (domain.low,) if domain.open_ended else (domain.low, domain.high), strict=False))
    if node.operator.lower() in ends and not node.operands:
        return Token("NUMBER", str(ends[node.operator.lower()]), node.at)
    return replace(node, operands=[with_ends(operand, domain) for operand in node.operands])


def describe(domain: Domain) -> str:
    return f"the type {domain.name} = {write_domain(domain, 12)}"


def whole(value: float, at: int) -> int:
    """The integer that a number is, but for the rounding error of arithmetic."""
    if abs(value) > MAX_INTEGER:
        raise Fault(at, f"{write_number(value)} is too large an integer; the limit is {MAX_INTEGER:,}")
    if abs(value - round(value)) > 1e-9:
        raise Fault(at, f"{write_number(value)} is not an integer")
    return round(value)


def numeric_label(value: float, domain: Integers | Reals, at: int) -> int | float:
    label = whole(value, at) if isinstance(domain, Integers) else value
    if not domain.low <= label <= domain.high or (isinstance(domain, Reals) and label == domain.high):
        raise Fault(at, f"{write_number(value)} is outside {describe(domain)}")
    return label


def _disjoint(labels: list[Label], spans: list[tuple[float, float]], domain: Domain) -> Region:
    """A region in which nothing is counted twice."""
    merged: list[tuple[float, float]] = []
    for low, high in sorted(spans):
        if merged and low <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))

    def is_covered(label: Label) -> bool:
        index = bisect_right(merged, (label, math.inf)) - 1
        if index < 0 or isinstance(label, str):
            return False
        return label <= merged[index][1] if isinstance(domain, Integers) else label < merged[index][1]

    return Region(tuple(label for label in dict.fromkeys(labels) if not is_covered(label)), tuple(merged))


def check_numeric(variable: Token, domain: Domain | None) -> None:
    """A symbol counts as its position in its type, which misleads if it looks like a number or may come to."""
    if not isinstance(domain, Symbols):
        return
    numeral = next((symbol for symbol in domain.symbols if _NUMERAL.fullmatch(symbol)), None)
    if numeral is not None or domain.growing:
        cause = f'whose "{numeral}" is text' if numeral is not None else "which grows"
        message = f"{variable.text} is used as a number, but it is a symbol of {domain.name}, {cause}"
        raise Fault(variable.at, message, "use a type of integers or reals, or give each symbol a value in a Function")
