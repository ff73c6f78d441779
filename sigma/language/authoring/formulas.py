"""Variables, expressions and patterns as Python objects, for the `ModelBuilder`. Each knows its own source text."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.errors import DataError
from sigma.language.authoring.writing import identifier, quote, write_expression, write_list, write_number
from sigma.language.limits import MAX_NESTING
from sigma.language.model import Call, Expression, Name, Number
from sigma.language.parsing.spelling import TITLE

_TITLE = re.compile(TITLE)


def checked_name(name: object, hyphens: bool = False) -> str:
    """A name that can be written as it is, so that no name is ever read as more of the model."""
    if isinstance(name, str) and (_TITLE.fullmatch(name) if hyphens else all(map(str.isidentifier, name.split(".")))):
        return name
    raise DataError(f"{name!r} cannot be a name; {identifier(str(name))} could")


def _operator(operator: str, reflected: bool = False) -> Callable[[Formula, object], Formula]:
    return lambda this, other: _call(operator, *((other, this) if reflected else (this, other)))


class Formula(Struct, frozen=True, eq=False):
    """A variable, a parameter, or an expression made from them with Python's arithmetic and comparisons."""

    expression: Expression
    depth: int = 0

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __pow__, __rpow__ = _operator("^"), _operator("^", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("="), _operator("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__
    # Makes a NumPy number on the left hand its operator over to us.
    __array_ufunc__ = None

    def __neg__(self) -> Formula:
        return _call("neg", self)

    def __abs__(self) -> Formula:
        return _call("abs", self)

    def __bool__(self) -> bool:
        raise DataError(f"{self} has no truth value; list tests separately, and use apply for min and max")

    def __repr__(self) -> str:
        return write_expression(self.expression)

    def filtered(self, values: object) -> Written:
        """This variable with a filter, whose values are given as those of a function are."""
        return Written(f"{checked_name(str(self))}{{{write_values(values)}}}")


class Written(Struct, frozen=True):
    """A region or a filtered variable, as source text."""

    text: str


def interval(low: Formula | float, high: Formula | float) -> Written:
    """The reals in [low, high), as a type or as a region."""
    return Written(f"[{write_value(low)}, {write_value(high)})")


def integers(low: Formula | int) -> Written:
    """The integers from `low` up, as an open-ended type or as a region."""
    return Written(f"{write_value(low)}..*")


def variables(names: str) -> tuple[Formula, ...]:
    """One variable, or name for a condition's value, for each word: `x, y = variables("x y")`."""
    return tuple(Formula(Name(checked_name(name), "variable")) for name in names.replace(",", " ").split())


def apply(function: str, *operands: Formula | float) -> Formula:
    """A built-in function, such as `apply("tanh", x)`, `apply("normal")` or `apply("clamp", x - 1)`."""
    return _call(checked_name(function), *operands)


def _call(operator: str, *operands: object) -> Formula:
    depth = 1 + max((operand.depth for operand in operands if isinstance(operand, Formula)), default=0)
    if depth > MAX_NESTING:
        raise DataError(f"an expression can nest or chain at most {MAX_NESTING} operators")
    return Formula(Call(operator, tuple(map(_expression, operands))), depth)


def _expression(value: object) -> Expression:
    if isinstance(value, Formula):
        return value.expression
    if isinstance(value, bool | np.bool_):
        return Name(quote("true" if value else "false"), "value")
    if isinstance(value, str):
        return Name(quote(value), "value")
    if isinstance(value, Real):
        return Number(float(value))
    raise DataError(f"expected a number, a symbol or a variable, not {value!r}")


def write_value(value: object) -> str:
    return write_expression(_expression(value))


def write_term(value: object) -> str:
    """`...` is everything, a range is integers, and a set or a list is a set."""
    if value is ...:
        return "*"
    if isinstance(value, Written):
        return value.text
    if isinstance(value, range) and value.step == 1:
        return f"{value.start}..{value.stop - 1}"
    if isinstance(value, set | frozenset | list | tuple | range):
        return "{" + ", ".join(sorted(map(write_term, value))) + "}"
    return write_value(value)


def write_values(values: Any) -> str:
    """The body of a function: an array, a mapping from regions to values, or with no variables one value."""
    if isinstance(values, Formula):
        values = {(): values}
    if isinstance(values, Mapping):
        entries = ((key if isinstance(key, tuple) else (key,), value) for key, value in values.items())
        return " ".join(f"{_in_value(value)}<{', '.join(map(_in_entry, regions))}>" for regions, value in entries)
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError("the values of a function must be a rectangular array of numbers, or a mapping") from None
    return write_list(array) if array.ndim else f"{write_number(float(array))}<>"


def _in_value(value: Any) -> str:
    """An entry has one value, or a normal for each real child."""
    normals = isinstance(value, list | tuple) and all(isinstance(normal, Formula) for normal in value)
    return " ".join(map(str, value)) if normals else write_value(value)


def _in_entry(region: object) -> str:
    """Among the regions of an entry, * would be a region of its own."""
    return f"({region})" if isinstance(region, Formula) and region.depth else write_term(region)


class PatternText(Struct, frozen=True):
    """A pattern. `-pattern` negates it, and `pattern.equals(x)` gives it a name, an expression or a weight."""

    text: str
    negated: bool = False
    value: str = ""

    def __neg__(self) -> PatternText:
        return replace(self, negated=not self.negated)

    def equals(self, value: Formula | float) -> PatternText:
        return replace(self, value=f" = {write_value(value)}")

    def __str__(self) -> str:
        return f"{'-' * self.negated}{self.text}{self.value}"


class PredicateName(Struct, frozen=True):
    """A predicate, which is called with its arguments to make a pattern."""

    name: str

    def __call__(self, /, **terms: object) -> PatternText:
        bindings = " ".join(f"{checked_name(name)}:{write_term(term)}" for name, term in terms.items())
        return PatternText(f"{self.name}({bindings})")

    @property
    def next(self) -> PredicateName:
        return PredicateName(f"{self.name}*Next")

    @property
    def above(self) -> PredicateName:
        return PredicateName(f"{self.name}*Above")


class PartName(Struct, frozen=True):
    """An imported part. `part["Location"]` is one of its predicates, and `part.name_of("cell")` any of its names."""

    prefix: str

    def name_of(self, name: str) -> str:
        return checked_name(self.prefix + name)

    def __getitem__(self, name: str) -> PredicateName:
        return PredicateName(self.name_of(name))
