"""Writes the parts of a model as source text. Whatever a name or a symbol holds, it reads back as itself."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections.abc import Container, Sequence

import numpy as np

from sigma.errors import DataError
from sigma.language.model import Affine, Call, Expression, Name, Number, Pattern, Predicate, Table, Term, Variable
from sigma.piecewise.domains import (
    UNMET,
    Domain,
    Integers,
    Label,
    Reals,
    Region,
    Symbols,
    grows,
    is_open_ended,
    is_unbounded,
)
from sigma.piecewise.gaussian import Normal

_PRECEDENCE = dict.fromkeys(("=", "!=", "<", "<=", ">", ">="), 0) | {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "^": 4}
_ATOM = 5


def is_name(text: str) -> bool:
    """Whether some text can be written without quotes."""
    return text.isidentifier() and unicodedata.is_normalized("NFKC", text)


def identifier(text: str, taken: Container[str] = ()) -> str:
    """A name like `text` that is not in `taken`: "petal width (cm)" gives petal_width_cm, and "2nd" gives _2nd."""
    text = unicodedata.normalize("NFKC", text)
    if not is_name(text):
        text = "_".join("".join(c if f"_{c}".isidentifier() else " " for c in text).split())
        text = text if is_name(text) else unicodedata.normalize("NFKC", f"_{text}")
    numbered = (f"{text}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([text], numbered) if name not in taken)


def quote(symbol: str) -> str:
    """A symbol in quotes, which is never taken for a variable or a parameter."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", symbol)
    return '"' + "".join(c if c.isprintable() else _escape(ord(c)) for c in escaped) + '"'


def _escape(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def write_symbol(symbol: str) -> str:
    """A symbol, in quotes only if it needs them."""
    return symbol if is_name(symbol) else quote(symbol)


def write_number(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    if not math.isfinite(value):
        raise DataError(f"a model cannot hold the number {value}")
    return repr(float(value)).removesuffix(".0")


def write_domain(domain: Domain, most: int | None = None) -> str:
    """What follows the = of a TYPE. For a message, the symbols can be cut short after `most`."""
    if is_unbounded(domain):
        return "real"
    if not isinstance(domain, Symbols):
        return _span(domain.low, domain.high, domain)
    symbols = [write_symbol(symbol) for symbol in domain.symbols[:most]]
    if len(symbols) < len(domain.symbols):
        symbols.append(f"and {len(domain.symbols) - len(symbols):,} more")
    return "{" + ", ".join(symbols + [UNMET] * domain.growing) + "}"


def _span(low: float, high: float, domain: Domain) -> str:
    top = "*" if is_open_ended(domain) and high == domain.high else write_number(high)
    return ("[{}, {})" if isinstance(domain, Reals) else "{}..{}").format(write_number(low), top)


def _label(label: Label, bare: bool) -> str:
    if isinstance(label, str):
        return write_symbol(label) if bare else quote(label)
    return write_number(label)


def write_region(region: Region, domain: Domain, bare: bool = True) -> str:
    """A region. Unless `bare`, every symbol is quoted, as is safest in a conditional."""
    if isinstance(region, Normal):
        return f"normal({_label(region.labels[0], bare)}, {write_number(region.deviation)})"
    parts = [_label(label, bare) for label in region.labels] + [_span(*span, domain) for span in region.spans]
    return "{" + ", ".join(parts) + "}" if len(parts) > 1 else parts[0] if parts else "*"


def write_expression(expression: Expression) -> str:
    if isinstance(expression, Number):
        return write_number(expression.value)
    if isinstance(expression, Name):
        return expression.name
    operator, operands = expression.operator, expression.operands
    if operator not in _PRECEDENCE:
        return f"{operator}({', '.join(map(write_expression, operands))})"
    level = _PRECEDENCE[operator]
    if operator == "neg":
        return f"-{_operand(operands[0], level + 1)}"
    left, right = _operand(operands[0], level + (operator == "^")), _operand(operands[1], level + (operator != "^"))
    return f"{left} {operator} {right}" if level < 2 else f"{left}{operator}{right}"


def _operand(expression: Expression, needed: int) -> str:
    text = write_expression(expression)
    if isinstance(expression, Call):
        level = _PRECEDENCE.get(expression.operator, _ATOM)
    else:
        level = _PRECEDENCE["neg"] if text.startswith("-") else _ATOM
    return text if level >= needed else f"({text})"


def write_term(term: Term, domain: Domain, bare: bool = True) -> str:
    if isinstance(term, Region):
        return write_region(term, domain, bare)
    if isinstance(term, Variable):
        return term.name if term.filter is None else f"{term.name}{{{' '.join(_entries(term.filter, [term.name]))}}}"
    return f"clamp({_affine(term)})" if term.clamp else _affine(term)


def _affine(term: Affine) -> str:
    signs = {1.0: "", -1.0: "-"}
    parts = [signs.get(scale, f"{write_number(scale)}*") + name for name, scale in term.coefficients]
    # Without its 0, x+0 would read back as the variable itself, which must have the argument's type.
    if term.offset or (parts == [term.coefficients[0][0]] and not term.clamp):
        parts.append(write_number(term.offset))
    return "+".join(parts).replace("+-", "-")


def write_pattern(pattern: Pattern, predicate: Predicate, bare: bool = True) -> str:
    """A pattern or a percept of `predicate`, without the arguments that are `*` or a weight of 1."""
    bindings = " ".join(
        f"{argument.name}:{write_term(term, argument.domain, bare)}"
        for argument, term in zip(predicate.arguments, pattern.terms, strict=True)
        if term != Region()
    )
    value = pattern.named or (write_expression(pattern.expression) if pattern.expression else "1")
    return f"{'-' * pattern.negated}{pattern.predicate}({bindings})" + (f" = {value}" if value != "1" else "")


def write_table(table: Table, variables: Sequence[str] = ()) -> str:
    """The body of a Function: a nested list where that can be, and otherwise entries, one to a line.

    `variables` names the axes, which is needed only if a value slopes along a real one.
    """
    listable = (isinstance(d, Integers) or (isinstance(d, Symbols) and not d.growing) for d in table.domains)
    return write_list(table.values) if table.domains and all(listable) else "\n".join(_entries(table, variables))


def as_option(body: str) -> str:
    """The body of a table, as the value of an option: there, entries go in braces."""
    return body if body.startswith("[") else f"{{{body}}}"


def write_list(values: np.ndarray, indent: int = 1) -> str:
    """An array as a nested list, with one row to a line."""
    if values.ndim == 1:
        return f"[{', '.join(map(write_number, values.tolist()))}]"
    return "[" + f",\n{' ' * indent}".join(write_list(row, indent + 1) for row in values) + "]"


def _entries(table: Table, variables: Sequence[str]) -> list[str]:
    growing = any(grows(domain) for domain in table.domains)
    entries = []
    for cell in itertools.product(*map(_cells, table.domains, table.cuts)):
        corners = table.values[tuple(index for _, index, _ in cell)]
        if growing or np.any(corners):
            spans = [(axis, span) for axis, (_, _, span) in enumerate(cell) if span]
            value = write_expression(_interpolated(corners, spans, variables))
            entries.append(f"{value}<{' '.join(region for region, _, _ in cell)}>")
    return entries or [f"0<{' '.join('*' * len(table.domains))}>"]


def _cells(domain: Domain, cuts: Sequence[float]) -> list[tuple[str, int | slice, tuple[float, float] | None]]:
    """Each region of an axis, with its index in the table and, if it is real, its ends."""
    if isinstance(domain, Reals):
        pieces = enumerate(itertools.pairwise(cuts))
        return [(_span(*span, domain), slice(2 * piece, 2 * piece + 2), span) for piece, span in pieces]
    if isinstance(domain, Integers):
        return [(str(domain.low + index), index, None) for index in range(domain.size)]
    write = quote if domain.growing else write_symbol
    # The symbols not yet met are written first, as *, and the others then overwrite their own places.
    labels = [("*", domain.size - 1)] * domain.growing + [(write(s), i) for i, s in enumerate(domain.symbols)]
    return [(label, index, None) for label, index in labels]


def _interpolated(
    corners: np.ndarray, spans: Sequence[tuple[int, tuple[float, float]]], variables: Sequence[str]
) -> Expression:
    """The expression that runs straight between the corners of a cell."""
    if not spans:
        return Number(float(corners))
    (axis, (low, high)), *others = spans
    start = _interpolated(corners[0], others, variables)
    if np.array_equal(corners[0], corners[1]):
        return start
    along = Call("/", (Call("-", (Name(variables[axis], "variable"), Number(low))), Number(high - low)))
    # Weighing the two ends, rather than adding a slope, cannot round a density to below 0.
    end = Call("*", (_interpolated(corners[1], others, variables), along))
    return Call("+", (Call("*", (start, Call("-", (Number(1.0), along)))), end))
