"""A checked model: every name resolved and every number worked out. The engine reads nothing else."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from sigma.errors import UnknownNameError, did_you_mean
from sigma.language.diagnostics import Diagnostic, Place, Sources
from sigma.piecewise.domains import Domain, Region, Symbols, is_open_ended
from sigma.text import some

BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MOST_SOURCE = 20_000  # characters that a notebook shows


class Located(Struct, frozen=True):
    """The last field says where it comes from, and has no part in equality."""

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and astuple(self)[:-1] == astuple(other)[:-1]

    def __hash__(self) -> int:
        return hash(astuple(self)[:-1])


class Number(Struct, frozen=True):
    value: float


class Name(Struct, frozen=True):
    """A variable, a named value or a parameter. A variable of a symbolic type stands for its symbol's index."""

    name: str
    kind: Literal["variable", "value", "parameter"]


class Call(Struct, frozen=True):
    """An operator or built-in function: `+ - * / ^`, `neg`, a comparison, `exp`, `normal` and so on.

    `min` and `max` have two operands here, however many were written.
    """

    operator: str
    operands: tuple[Expression, ...]


class Rescaling(Call, frozen=True):
    """One that only keeps its first operand within the range of floats, and so moves none of its peaks."""


Expression = Number | Name | Call


class Table(Struct, frozen=True, eq=False):
    """A piecewise-linear function, with one axis of `values` per domain.

    A real axis has `cuts` that run from its type's low to its high, and two entries per piece: the values at
    the piece's left and right ends. Any other axis has no cuts, and one entry per value of its type.
    """

    domains: tuple[Domain, ...]
    cuts: tuple[tuple[float, ...], ...]
    values: NDArray[np.float64]
    fitted: Formula | None = None  # what the pieces only approximate
    formula: Formula | None = None


class Formula(Struct, frozen=True, eq=False):
    """The entries that a table was fitted to, which the engine evaluates, so that tails are right however faint.

    `cuts` are those that its grids start from. A distribution with no `totals` has few enough outcomes to add them up.
    """

    variables: tuple[str, ...]
    entries: tuple[tuple[Expression, tuple[Region, ...]], ...]
    cuts: tuple[tuple[float, ...], ...]
    totals: Totals | None
    error: float  # of the table's pieces, as a share of its peak


class Totals(Struct, frozen=True, eq=False):
    """The logarithm of what each row of a distribution is divided by. An axis is a parent, or one of the `parts`."""

    axes: tuple[str, ...]
    logs: Table
    parts: Mapping[str, Expression]  # of the entries, in which only real parents appear


class LearnedTable(Table, frozen=True, eq=False):
    """A function's entries, with the `Learning:` options from which it goes on learning as its agent would."""

    options: Mapping[str, float | Table] = {}  # which msgspec makes anew for each


class NormalTable(LearnedTable, frozen=True, eq=False):
    """Its `values` are a normal function's equations, with the discrete variables in declared order."""

    reals: tuple[int, ...] = ()


class Normals(Struct, frozen=True):
    """A normal function's table has an axis for each `discrete` variable, and then an equation for each child.

    The last so many discrete variables may be `hidden`. `reals` has the parents and then the children.
    """

    discrete: tuple[int, ...]
    hidden: int
    reals: tuple[int, ...]
    written: bool


class Conversion(Struct, frozen=True):
    """What a condition reads of a Gaussian: some of its real arguments, each with a region, cuts and perhaps a signal.

    One that is put on a grid has no cuts. If it is `standardised`, that grid has the standard normal, and a pair has
    five signals that make its arguments of two of those.
    """

    source: str
    arguments: tuple[int, ...]
    regions: tuple[Region, ...]
    cuts: tuple[tuple[float, ...], ...] = ()
    signals: tuple[str, ...] = ()
    standardised: bool = False


class Variable(Struct, frozen=True):
    name: str
    filter: Table | None = None


class Affine(Struct, frozen=True):
    """The sum of `offset` and each variable times its coefficient. It has at least one variable."""

    coefficients: tuple[tuple[str, float], ...]
    offset: float
    clamp: bool = False


Term = Variable | Affine | Region


class Argument(Struct, frozen=True):
    name: str
    domain: Domain
    unique: bool = False


class Reflection(Struct, frozen=True):
    """The options of Selected: the greatest depth of substates, and the operators to look ahead. 0 is off."""

    impasses: int
    lookahead: int
    chunking: bool


class Entry(NamedTuple):
    """A pattern of a chunk. A term is an index, ANY, or a variable, which is a lower number. A negation has value 0."""

    predicate: str
    terms: tuple[int, ...]
    value: float


class Chunk(Located, frozen=True):
    """The result of a substate, and all that it depended on when it began."""

    name: str
    conditions: tuple[Entry, ...]
    actions: tuple[Entry, ...]
    parameters: tuple[tuple[str, float], ...]
    origin: str = ""  # in words, which its text has as a comment


class Predicate(Located, frozen=True):
    """`select` is None unless an argument is marked `!`. `twin_of` is "P" on the open twin `P*Next`.

    A `lasting` predicate is long-term memory, which a reset leaves alone. A twin that conditionals only read is a
    `preview` of the decision, and takes no part in it. A `hidden` one joins a `gaussian` one to the rest of the model.
    """

    name: str
    arguments: tuple[Argument, ...]
    kind: Literal["fact", "distribution", "signal"]
    closed: bool = False
    select: Literal["best", "sample", "boltzmann", "mean"] | None = None
    temperature: float = 1.0
    twin_of: str | None = None
    lasting: bool = False
    preview: bool = False
    gaussian: bool = False
    hidden: bool = False
    conversion: Conversion | None = None
    shared: bool = False  # all substates have the one copy
    above_of: str | None = None  # "P" on `P*Above`
    declarative: bool = False  # its tuples are memories
    cue_of: str | None = None  # "P" on the `CueP` of a declarative P
    internal: bool = False  # it is one of a memory's workings
    read_only: bool = False  # only the architecture writes it
    reflection: Reflection | None = None  # on Selected
    place: Place | None = None


class Pattern(Located, frozen=True):
    """One term per argument of the predicate, in declared order; an argument left out is `EVERYTHING`.

    `named` is a condition's `= v`. `expression` is an action's `= ...`, or a percept's weight as a Number.
    """

    predicate: str
    terms: tuple[Term, ...]
    negated: bool = False
    named: str | None = None
    expression: Expression | None = None
    place: Place | None = None


# The objective that is built in, unless the model has a predicate of this name.
LIKELIHOOD = "Likelihood"


class Learning(Struct, frozen=True):
    """How a function learns, in all its uses. An objective makes the rule "maximize" or "minimize".

    `prior` is the count that every row starts with, or a table of counts over the function's parents.
    `sketch` has, for each value of the discrete parents, what an exported function of reals remembers of its examples.
    Weights that learn `by_likelihood` are `logarithmic`, and so positive, unless they only feed signals.
    The natural rule stands in `for_gradient` where that rule would depend on the units of a real.
    """

    rule: Literal["natural", "gradient", "maximize", "minimize"]
    rate: float | None = None
    prior: float | Table = 1.0
    smoothing: float | None = None
    objective: str | None = None
    updates: float = 0.0
    sketch: Table | None = None
    by_likelihood: bool = False
    logarithmic: bool = False
    for_gradient: bool = False


class Function(Located, frozen=True):
    """A function, under the name of the conditional that holds its entries.

    `table` is normalised over the axes in `children`. With `random` it only gives the shape, and each agent
    draws the entries from that range. `learning` is None if no use teaches it. It is `informative` if it is a
    distribution that was written with unequal non-zero entries.
    """

    name: str
    variables: tuple[str, ...]
    children: tuple[int, ...]
    table: Table
    random: tuple[float, float] | None = None
    learning: Learning | None = None
    informative: bool = False
    normals: Normals | None = None
    place: Place | None = None


class Use(Struct, frozen=True):
    """A conditional's use of a function: its own variables, by position. `Learning: off` clears `teaches`."""

    function: str
    variables: tuple[str, ...]
    teaches: bool


class Conditional(Located, frozen=True):
    """Condacts and actions already name any twin that is not a preview. Each `where` is a comparison.

    One that writes a Gaussian is `gaussian`. Its `switches` are the discrete rows that its mixtures are over.
    Its `fresh` variables are new symbols, which a hidden condition gives.
    """

    name: str
    variables: Mapping[str, Domain]
    unique: frozenset[str]
    conditions: tuple[Pattern, ...] = ()
    condacts: tuple[Pattern, ...] = ()
    actions: tuple[Pattern, ...] = ()
    where: tuple[Call, ...] = ()
    use: Use | None = None
    maximises: bool = False
    minimises: bool = False
    backup: bool = False
    gaussian: bool = False
    switches: tuple[Pattern, ...] = ()
    fresh: tuple[str, ...] = ()
    place: Place | None = None


class Perceive(Struct, frozen=True):
    percepts: tuple[Pattern, ...]


class Run(Located, frozen=True):
    cycles: int
    fails_naming: str | None = None
    place: Place | None = None


class Expect(Struct, frozen=True):
    """One expectation. For "function", the pattern names a conditional and has a region per variable."""

    reading: Literal["value", "mean", "function"]
    pattern: Pattern
    value: float
    tolerance: float = 1e-6
    comparison: str = "="

    def holds(self, found: float) -> bool:
        if self.comparison == "=":
            return abs(found - self.value) <= self.tolerance
        return bool(BOUNDS[self.comparison](found, self.value))


class Test(Located, frozen=True):
    name: str
    clauses: tuple[Perceive | Run | Expect, ...]
    place: Place | None = None


class Stratum(Struct, frozen=True):
    """Open predicates that are solved together: distributions linked by condacts, or a loop of facts."""

    predicates: tuple[str, ...]
    recursive: bool = False


class Origin(Protocol):
    """The text from which a model was made, and the values that were given for its parameters."""

    @property
    def sources(self) -> Sources: ...

    @property
    def given(self) -> Mapping[str, float]: ...

    @property
    def unfit(self) -> frozenset[str]:
        """The tests that are left out, since they name values which the given parameters have taken away."""

    def with_parameters(self, values: Mapping[str, float]) -> Model: ...

    def text(self, tables: Mapping[str, Table]) -> str: ...

    def chunk_text(self, model: Model, chunk: Chunk) -> str: ...


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Types, predicates and conditionals are in the order written; built-in ones and twins are included.

    `strata` lists every open predicate once, after all that it reads, in an order that depends on names alone.
    `shaping` holds the parameters that shape a type or an initial function. `live` holds those that appear only
    in `Where` tests and the expressions of actions, which can change without a new plan. `shown` names the
    predicates and functions that a run prints unless it is asked for others.
    """

    types: Mapping[str, Domain]
    predicates: Mapping[str, Predicate]
    conditionals: Mapping[str, Conditional]
    functions: Mapping[str, Function]
    parameters: Mapping[str, float]
    shaping: frozenset[str]
    live: frozenset[str]
    strata: tuple[Stratum, ...]
    evidence: tuple[Pattern, ...]
    tests: tuple[Test, ...]
    origin: Origin
    warnings: tuple[Diagnostic, ...] = ()
    shown: tuple[str, ...] = ()
    listed: dict[str, dict[str, bool]] = field(default_factory=dict)  # as in a `Scope`
    chunks: tuple[Chunk, ...] = ()

    def with_parameters(self, /, **values: float) -> Model:
        """This model, checked again with other values for some of its parameters."""
        return self.origin.with_parameters(values)

    def text(self, tables: Mapping[str, Table] | None = None, chunks: Iterable[str] | None = None) -> str:
        """A model file that needs no other, with `tables` in place of the entries of the functions that they name.

        `chunks`, as `Agent.chunks` gives them, take the place of its own.
        """
        written = (self.origin.chunk_text(self, chunk) for chunk in self.chunks) if chunks is None else chunks
        return "\n".join([self.origin.text(tables or {}), *(f"{text}\n" for text in written)])

    @property
    def reflection(self) -> Reflection | None:
        """The options with which `Selected` reflects, if it does."""
        return self.predicates["Selected"].reflection if "Selected" in self.predicates else None

    def built_in(self, name: str) -> str:
        """The name of a predicate of reflection, which steps aside if the model declares its own."""
        return f"*{name}" if f"*{name}" in self.predicates else name

    # The work of these two needs layers above this one, which are loaded only when they are called.

    def do(self, values: Mapping[str, Any] | str | None = None, /, **named: Any) -> Model:
        """Another model, in which each predicate or row that is named has its value in place of its own function."""
        model: Model = import_module("sigma.interop.interventions").intervene(self, values, named)
        return model

    def save(self, path: str | os.PathLike[str], order: str | None = None) -> None:
        """Write the format that the suffix names. `order="agrum"` lists a UAI or XDSL table as pyAgrum expects."""
        import_module("sigma.interop.saving").save(self, path, order)

    @property
    def showable(self) -> list[str]:
        """The names that have a value to show: the predicates, and the conditionals that have a function."""
        shown = (name for name, predicate in self.predicates.items() if not predicate.hidden)
        return [*shown, *(name for name, conditional in self.conditionals.items() if conditional.use)]

    def check_showable(self, name: str) -> None:
        """Refuse a name that is neither a predicate nor a function."""
        if name not in (known := self.showable):
            hint = did_you_mean(name, known) or f"; the model has {some(known, 20)}"
            raise UnknownNameError(f"there is no predicate or function {name}{hint}")

    def __getstate__(self) -> dict[str, object]:
        """What has been worked out from the model, such as its programs, stays behind."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<Model: {len(self.predicates)} predicates, {len(self.conditionals)} conditionals>"

    def _repr_html_(self) -> str:
        from html import escape

        text = str(self)
        source = escape(text[:MOST_SOURCE]) + "\n..." * (len(text) > MOST_SOURCE)
        return f"<p>{escape(repr(self).strip('<>'))}</p><pre>{source}</pre>"

    @cached_property
    def objectives(self) -> list[str]:
        """The names of the objectives that functions learn by."""
        learnings = (function.learning for function in self.functions.values())
        return sorted({learning.objective for learning in learnings if learning and learning.objective})

    @cached_property
    def least_lengths(self) -> Mapping[str, int]:
        """The length of each open-ended type when nothing reaches it. One in a unique argument must have a value."""
        unique = {a.domain.name for predicate in self.predicates.values() for a in predicate.arguments if a.unique}
        return {name: int(name in unique) for name, domain in self.types.items() if is_open_ended(domain)}

    @cached_property
    def can_halt(self) -> bool:
        """Whether any action sets `Halt`."""
        actions = (action for conditional in self.conditionals.values() for action in conditional.actions)
        return any(action.predicate in ("Halt", "Halt*Above") and not action.negated for action in actions)

    @cached_property
    def symbol_indexes(self) -> Mapping[str, Mapping[str, int]]:
        """For each symbolic type, the position of each symbol."""
        symbolic = (domain for domain in self.types.values() if isinstance(domain, Symbols))
        return {domain.name: {symbol: i for i, symbol in enumerate(domain.symbols)} for domain in symbolic}


def term_variables(term: Term) -> tuple[str, ...]:
    if isinstance(term, Variable):
        return (term.name,)
    return tuple(name for name, _ in term.coefficients) if isinstance(term, Affine) else ()


def parts(expression: Expression | None) -> Iterator[Expression]:
    if expression is not None:
        yield expression
    if isinstance(expression, Call):
        for operand in expression.operands:
            yield from parts(operand)


def is_operator(name: str) -> bool:
    """Whether a predicate is the model's Selected, or a part's."""
    return name.rpartition(".")[2] == "Selected"


def names_in(kind: str, *expressions: Expression | None) -> list[str]:
    """Each use of a name of one kind, which is "variable", "value" or "parameter", or of "any"."""
    names = []
    for expression in expressions:
        if isinstance(expression, Call):
            names += names_in(kind, *expression.operands)
        elif isinstance(expression, Name) and kind in (expression.kind, "any"):
            names.append(expression.name)
    return names
