"""A conditional in the form in which it is joined."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sigma.language.checking.fresh import FRESH
from sigma.language.checking.predicates import previewed, takes_targets
from sigma.language.limits import MAX_TYPE_SIZE
from sigma.language.model import (
    Affine,
    Argument,
    Call,
    Conditional,
    Expression,
    Model,
    Name,
    Pattern,
    Table,
    Term,
    Use,
    Variable,
    names_in,
    parts,
    term_variables,
)
from sigma.piecewise.domains import Domain, Integers, Reals, Region, is_open_ended, varies
from sigma.piecewise.regions import ranges_of

NOISE = ("normal", "uniform")
MIRRORED = str.maketrans("<>", "><")


def pattern_variables(*patterns: Pattern) -> list[str]:
    """Each occurrence of a variable in the patterns' terms."""
    return [name for pattern in patterns for term in pattern.terms for name in term_variables(term)]


def names_of(part: Pattern | Call) -> list[str]:
    """Each occurrence of a variable or a named value in a condition or a test."""
    if isinstance(part, Call):
        return [name.name for name in parts(part) if isinstance(name, Name) and name.kind != "parameter"]
    return pattern_variables(part) + ([part.named] if part.named else [])


def renamed(part: Any, names: Mapping[str, str]) -> Any:
    """A condition, test, term or expression with other names. Filters are left out, since no join applies them."""
    if isinstance(part, Pattern):
        terms = tuple(renamed(term, names) for term in part.terms)
        return Pattern(part.predicate, terms, part.negated, part.named and names[part.named])
    if isinstance(part, Call):
        return Call(part.operator, tuple(renamed(operand, names) for operand in part.operands))
    if isinstance(part, Affine):
        return replace(part, coefficients=tuple(sorted((names[name], scale) for name, scale in part.coefficients)))
    if isinstance(part, Name) and part.kind != "parameter":
        return Name(names[part.name], part.kind)
    return Variable(names[part.name]) if isinstance(part, Variable) else part


def constants_of(rule: Rule, pattern: Pattern) -> dict[int, int]:
    """The index of each discrete argument for which a pattern names one value, by position."""
    constants = {}
    for position, (argument, term) in enumerate(rule.arguments(pattern)):
        if isinstance(term, Region) and not (term.everything or isinstance(argument.domain, Reals)):
            ranges = ranges_of(argument.domain, term)
            constants.update({position: ranges[0].start} if len(ranges) == 1 and len(ranges[0]) == 1 else {})
    return constants


def lowest(domain: Domain) -> int:
    """The value of a discrete type's index 0."""
    return domain.low if isinstance(domain, Integers) else 0


def is_noisy(*expressions: Expression | None) -> bool:
    found = (part for expression in expressions for part in parts(expression))
    return any(isinstance(part, Call) and part.operator in NOISE for part in found)


def solved_for(name: str, test: Call) -> Call | None:
    """The test with a variable alone on its left, if that takes only moving terms across, as `i + 1 < j` does."""
    if is_noisy(test) or names_in("variable", test).count(name) != 1:
        return None
    operator, (left, right) = test.operator, test.operands
    if name in names_in("variable", right):
        operator, left, right = operator.translate(MIRRORED), right, left
    while isinstance(left, Call):
        if left.operator not in ("+", "-") or names_in("value", left):  # which might swamp the variable
            return None
        inner, other = left.operands if name in names_in("variable", left.operands[0]) else left.operands[::-1]
        if left.operator == "-" and inner is left.operands[1]:
            operator, right = operator.translate(MIRRORED), Call("-", (other, right))
        else:
            right = Call("-" if left.operator == "+" else "+", (right, other))
        left = inner
    return Call(operator, (left, right))


def is_single(domain: Domain) -> bool:
    """Whether a type has one value, as `state` has, and always will."""
    return not isinstance(domain, Reals) and domain.size == 1 and not varies(domain)


def canonical(pattern: Pattern, model: Model) -> str:
    """What a pattern says, whatever the order of its arguments: for ordering patterns, and for seeding their noise."""
    predicate = model.predicates[pattern.predicate]
    name, arguments = predicate.twin_of if predicate.preview else predicate.name, predicate.arguments
    terms = sorted(
        (argument.name, term.name if isinstance(term, Variable) else repr(_sorted(term)))
        for argument, term in zip(arguments, pattern.terms, strict=True)
    )
    return repr((name, pattern.negated, terms, pattern.named, pattern.expression))


def in_written_order(patterns: Iterable[Pattern]) -> list[Pattern]:
    return sorted(patterns, key=lambda p: (p.place.line, p.place.column) if p.place else (0, 0))


def _sorted(term: Affine | Region) -> Affine | Region:
    return replace(term, coefficients=tuple(sorted(term.coefficients))) if isinstance(term, Affine) else term


def _reaching(rule: Rule, actions: Iterable[Pattern]) -> tuple[str, ...]:
    """The open-ended variables at which an action stores, and which only an equation ties to the conditions."""
    equations = [test for test in rule.where if test.operator == "="]
    if not equations or rule.condacts or any(map(rule.has_reals, (*rule.conditions, *rule.actions))):
        return ()
    matched = set(pattern_variables(*rule.conditions))
    stored = pattern_variables(*(a for a in actions if rule.model.predicates[a.predicate].closed and not a.negated))
    return tuple(
        name
        for name in sorted(set(stored))
        if is_open_ended(rule.variables[name])
        and any(set(names_in("variable", test)) - matched == {name} and solved_for(name, test) for test in equations)
    )


def _as_affines(action: Pattern, names: Collection[str]) -> Pattern:
    """Unlike a variable, an affine may lie outside its type."""
    terms = (Affine(((t.name, 1.0),), 0.0) if isinstance(t, Variable) and t.name in names else t for t in action.terms)
    return replace(action, terms=tuple(terms))


class Rule(Struct, frozen=True, eq=False, dict=True):
    """A conditional whose patterns are in an order of their own, so that the order written changes nothing.

    Each region of a condact has become a variable, held to that region by `regions`.
    """

    model: Model
    name: str
    variables: Mapping[str, Domain]
    unique: frozenset[str]
    regions: Mapping[str, Region]
    conditions: tuple[Pattern, ...]
    condacts: tuple[Pattern, ...]
    actions: tuple[Pattern, ...]
    where: tuple[Call, ...]
    use: Use | None
    maximises: bool
    minimises: bool
    backup: bool
    gaussian: bool
    reaching: tuple[str, ...] = ()  # the variables that may lie past the end of an open-ended type

    @property
    def takes_extreme(self) -> bool:
        """Whether it writes its greatest or least instance to a signal, and not their sum."""
        return self.maximises or self.minimises

    @staticmethod
    def of(model: Model, conditional: Conditional) -> Rule:
        def ordered(patterns: Iterable[Pattern]) -> tuple[Pattern, ...]:
            given = tuple(patterns)
            return tuple(sorted(given, key=lambda pattern: canonical(pattern, model))) if len(given) > 1 else given

        rule = Rule(
            model,
            conditional.name,
            dict(sorted(conditional.variables.items())),
            conditional.unique,
            {},
            ordered(conditional.conditions),
            ordered(conditional.condacts),
            ordered(previewed(action, model.predicates) for action in conditional.actions),
            tuple(sorted(conditional.where, key=repr)),
            conditional.use,
            conditional.maximises,
            conditional.minimises,
            conditional.backup,
            conditional.gaussian,
        )
        if reaching := _reaching(rule, conditional.actions):
            rule = replace(rule, reaching=reaching, actions=tuple(_as_affines(a, reaching) for a in rule.actions))
        for position, condact in enumerate(rule.condacts):
            if any(isinstance(term, Region) for term in condact.terms):
                rule = rule.with_regions_named("condacts", position, unique_only=False)
        return rule

    def with_regions_named(self, clause: str, position: int, unique_only: bool) -> Rule:
        """The rule with a variable for each region of one pattern. The names have spaces, so no author's can clash."""
        patterns = list(getattr(self, clause))
        variables, regions, unique, terms = dict(self.variables), dict(self.regions), set(self.unique), []
        for argument, term in self.arguments(patterns[position]):
            if isinstance(term, Region) and (argument.unique or not unique_only):
                name = f"{clause} {position} {argument.name}"
                variables[name] = argument.domain
                regions.update({} if term.everything else {name: term})
                unique.update([name] if argument.unique else [])
                term = Variable(name)
            terms.append(term)
        patterns[position] = replace(patterns[position], terms=tuple(terms))
        changes = {"variables": variables, "regions": regions, "unique": frozenset(unique), clause: tuple(patterns)}
        return replace(self, **changes)  # type: ignore[arg-type]

    def arguments(self, pattern: Pattern) -> list[tuple[Argument, Term]]:
        return list(zip(self.model.predicates[pattern.predicate].arguments, pattern.terms, strict=True))

    def kind(self, pattern: Pattern) -> str:
        return self.model.predicates[pattern.predicate].kind

    def is_real(self, variable: str) -> bool:
        return isinstance(self.variables[variable], Reals)

    def is_whole(self, term: Affine) -> bool:
        """Whether a term can be worked out in integers, with no fraction and no overflow."""
        if any(map(self.is_real, term_variables(term))):
            return False
        numbers = (term.offset, *(coefficient for _, coefficient in term.coefficients))
        greatest = abs(term.offset) + sum(
            abs(coefficient) * (abs(lowest(self.variables[name])) + MAX_TYPE_SIZE)
            for name, coefficient in term.coefficients
        )
        return all(float(n).is_integer() for n in numbers) and greatest < 2**62

    def reals_in(self, term: Term) -> list[str]:
        return [name for name in term_variables(term) if self.is_real(name)]

    @cached_property
    def has_real_variables(self) -> bool:
        return any(map(self.is_real, self.variables))

    def has_reals(self, pattern: Pattern) -> bool:
        """Whether a pattern has a real argument or uses a real variable."""
        for argument in self.model.predicates[pattern.predicate].arguments:
            if isinstance(argument.domain, Reals):
                return True
        return self.has_real_variables and any(map(self.is_real, pattern_variables(pattern)))

    @cached_property
    def universal(self) -> list[str]:
        """The variables that tell one instance from another."""
        return sorted(
            name for name, domain in self.variables.items() if name not in self.unique and not is_single(domain)
        )

    @cached_property
    def as_written(self) -> list[Pattern | Call]:
        """The conditions, and then the tests, each in the author's order. `fresh()` needs the rest, so is last."""
        tests = self.model.conditionals[self.name].where
        given = [c for c in self.conditions if c.predicate == self.name + FRESH]
        written = in_written_order(c for c in self.conditions if c not in given)
        return [*written, *sorted(self.where, key=tests.index), *given]

    @cached_property
    def function_variables(self) -> tuple[str, ...]:
        return self.use.variables if self.use else ()

    def filters(self, *actions: Pattern) -> list[tuple[str, Table]]:
        """The filters of the conditions, the condacts and these actions."""
        terms = (term for pattern in (*self.conditions, *self.condacts, *actions) for term in pattern.terms)
        return [(term.name, term.filter) for term in terms if isinstance(term, Variable) and term.filter]

    @cached_property
    def weighing(self) -> Expression | None:
        """The product of the condacts' expressions, if any has one."""
        expressions = [condact.expression for condact in self.condacts if condact.expression]
        return reduce(lambda a, b: Call("*", (a, b)), expressions) if expressions else None

    def unique_terms(self, *patterns: Pattern) -> list[Term]:
        return [term for pattern in patterns for argument, term in self.arguments(pattern) if argument.unique]

    def in_unique_terms(self, *patterns: Pattern) -> set[str]:
        """The variables that the patterns' unique arguments use."""
        return {name for term in self.unique_terms(*patterns) for name in term_variables(term)}

    @property
    def teaches(self) -> bool:
        return self.use is not None and self.use.teaches

    def teaches_only(self, action: Pattern) -> bool:
        """Whether an action is a backup's: it sets a target for learning, and changes no belief."""
        return self.backup and takes_targets(self.model.predicates[action.predicate])
