"""Checks the patterns, tests and function variables of one conditional."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from sigma.language.authoring.writing import write_domain
from sigma.language.checking.expressions import resolve
from sigma.language.checking.fresh import check_fresh, made_by
from sigma.language.checking.memories import uses_by
from sigma.language.checking.options import named_options
from sigma.language.checking.predicates import is_open_distribution
from sigma.language.checking.reflection import RESULT, check_written, is_result
from sigma.language.checking.scope import Scope
from sigma.language.checking.variables import ACTION, CONDACT, CONDITION, Slot, Variables
from sigma.language.diagnostics import AlreadyReported, Fault, suggest
from sigma.language.gaussian.family import is_normal
from sigma.language.limits import MAX_FUNCTION_VARIABLES, MAX_NORMAL_VARIABLES
from sigma.language.model import Affine, Call, Conditional, Expression, Number, Pattern, Predicate, Variable, names_in
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token
from sigma.piecewise.domains import EVERYTHING, FARTHEST, Domain, Reals, Region, Symbols, bounded, is_unbounded


def check_conditional(node: syntax.Conditional, scope: Scope) -> Conditional:
    """A conditional without its `use`, which depends on the other uses of its function.

    One that is at fault keeps only its variables, so that its function can still be checked.
    """
    return _Checker(node, scope).check()


def function_variables(node: syntax.Function) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The names of a function's variables, and the positions of those marked as children."""
    names = [variable.text for variable in node.variables]
    children = tuple(i for i, name in enumerate(names) if len(name) > 2 and name[0] == name[-1] == "_")
    return tuple(name[1:-1] if i in children else name for i, name in enumerate(names)), children


class _Checker:
    def __init__(self, node: syntax.Conditional, scope: Scope) -> None:
        self.node, self.scope, self.report = node, scope, scope.report
        self.variables = Variables(scope, bool(node.condacts))
        written = (scope.predicates.get(pattern.predicate.text) for pattern in (*node.condacts, *node.actions))
        # Unless it writes a Gaussian, those that it reads are as any other reals.
        self.converts = not any(predicate and predicate.gaussian for predicate in written)
        self.failures = scope.report.failures
        self.fresh: list[str] = []

    def check(self) -> Conditional:
        node, variables = self.node, self.variables
        conditions = self._patterns(node.conditions, CONDITION)
        condacts = self._patterns(node.condacts, CONDACT)
        actions = self._patterns(node.actions, ACTION)
        variables.settle_types()
        expressions, where = self._expressions(), self._where()
        weighings = [self._weighing(condact) for condact in node.condacts]
        self._check_function_variables()
        summary = "sum"
        with self.report:
            summary = self._summary()
        written = (self.scope.predicates.get(action.predicate.text) for action in node.actions)
        variables.check_all_used(any(predicate and predicate.kind == "signal" for predicate in written))
        self._check_values_used()
        name, place = node.name.text, self.report.sources.place(node.name.at)
        domains, unique = dict(sorted(variables.domains.items())), variables.unique()
        if self.report.failures > self.failures:
            return Conditional(name, domains, unique, place=place)
        read = {p.predicate for p in conditions if is_open_distribution(self.scope.predicates[p.predicate])}
        results = [Pattern(RESULT, (), place=place)] * any(map(is_result, node.actions))
        finished = list(map(self._finished, actions, expressions))
        conditional = Conditional(
            name,
            domains,
            unique,
            tuple(map(self._finished, conditions)),
            tuple(map(self._finished, condacts, weighings)),
            (*finished, *uses_by(finished, self.scope), *results),
            tuple(where),
            maximises=summary == "max",
            minimises=summary == "min",
            backup=any(action.predicate in read for action in actions),
            fresh=tuple(sorted(self.fresh)),
            place=place,
        )
        if condacts:
            self._check_factor(conditional)
        return conditional

    def _check_values_used(self) -> None:
        for name, token in self.variables.values.items():
            if not self.variables.counts[name] and name not in self.variables.excused:
                condition = next(node for node in self.node.conditions if node.value is token)
                fix = f"remove = {name} for the condition to count in the match"
                if self.scope.predicates[condition.predicate.text].kind == "signal":
                    fix = f"test it in Where, as in {name} > 0"
                    fix += f", or remove = {name} to multiply the actions by it" * (not self.node.condacts)
                self.report.warn(token.at, f"the value {name} is named, but never used", fix)

    def _summary(self) -> str:
        options = named_options(self.node.summary, flags=("max", "min", "sum"))
        if len(options) > 1:
            raise Fault(self.node.summary[1].name.at, "a Summary is either max, min or sum")
        written = (self.scope.predicates.get(action.predicate.text) for action in self.node.actions)
        if "min" in options and (self.node.condacts or any(each and each.kind != "signal" for each in written)):
            raise Fault(options["min"].name.at, "Summary: min is only for actions on signals, with no condact")
        return next(iter(options), "sum")

    def _patterns(self, nodes: list[syntax.Pattern], role: int) -> list[Pattern]:
        patterns = []
        for node in nodes:
            failures = self.report.failures
            with self.report:
                patterns.append(self._pattern(node, role))
            if self.report.failures > failures:
                self.variables.excuse(node)
        return patterns

    def _pattern(self, node: syntax.Pattern, role: int) -> Pattern:
        predicate = self.scope.predicate(node.predicate)
        self._check_role(node, predicate, role)
        if predicate.above_of and self.scope.predicates[predicate.above_of].shared:
            predicate = self.scope.predicates[predicate.above_of]
        terms = []
        for argument, term in zip(predicate.arguments, self.scope.bindings(node, predicate), strict=True):
            with self.report:
                held = replace(argument, domain=bounded(argument.domain)) if self.converts else argument
                slot = Slot(role, predicate, held, node.negated, node.value is not None)
                terms.append(self.variables.term(term, slot))
        named = self.variables.name_value(node.value) if role == CONDITION and node.value else None
        twin = self.scope.predicates.get(f"{predicate.name}*Next")
        if role != CONDITION and twin and not twin.preview:
            predicate = twin
        return Pattern(predicate.name, tuple(terms), node.negated, named, place=self.report.sources.place(node.at))

    def _check_role(self, node: syntax.Pattern, predicate: Predicate, role: int) -> None:
        name = predicate.name
        if role == CONDACT and predicate.kind != "distribution":
            fix = "make it a condition or an action" + ", or mark an argument with %" * (predicate.kind == "fact")
            raise Fault(node.at, f"{name} is a {predicate.kind}, and only a distribution can be a condact", fix)
        if role == CONDACT and node.negated:
            raise Fault(node.at, f"the condact {name} cannot be negated", "negate a condition or an action")
        if role != CONDITION:
            check_written(predicate, role == CONDACT, node.at, self.scope)
        if role == ACTION and name == "Cycle":
            raise Fault(node.at, "Cycle is the number of the cycle, and cannot be written")
        if role == CONDITION and predicate.kind == "signal" and self.node.condacts and not node.value:
            fix = f"write {name}(...) = v, and test v in Where"
            raise Fault(node.at, f"beside condacts, the signal {name} must be read as a named value", fix)

    def _finished(self, pattern: Pattern, expression: Expression | None = None) -> Pattern:
        if expression is None and not any(isinstance(term, Affine) for term in pattern.terms):
            return pattern
        domains = [argument.domain for argument in self.scope.predicates[pattern.predicate].arguments]
        terms = tuple(map(self.variables.simplified, pattern.terms, domains))
        return replace(pattern, terms=terms, expression=expression)

    def _expressions(self) -> list[Expression | None]:
        expressions = []
        for action in self.node.actions:
            self.variables.count(action.value)
            with self.report:
                expressions.append(resolve(action.value, self.variables.number, noisy=True) if action.value else None)
        for weight in self.variables.gaussian_filters:
            expressions = [Call("*", (weight, each)) if each else weight for each in expressions]
        return expressions

    def _weighing(self, condact: syntax.Pattern) -> Expression | None:
        """A condact's expression, which is there to bring what conditions read into the factor."""
        self.variables.count(condact.value)
        with self.report:
            if condact.value is None:
                return None
            expression, refusal = (
                resolve(condact.value, self.variables.number),
                f"the condact {condact.predicate.text} cannot take =",
            )
            if self.variables.values.keys().isdisjoint(names_in("any", expression)):
                raise Fault(condact.value.at, f"{refusal}, unless that uses a named value", "weigh it with a Function")
            if self.node.actions or any(isinstance(domain, Reals) for domain in self.variables.domains.values()):
                raise Fault(condact.value.at, f"{refusal} beside an action or a real variable", "split the conditional")
            return expression
        return None

    def _where(self) -> list[Call]:
        tests = []
        for node in self.node.where:
            self.variables.count(node)
            with self.report:
                if made := made_by(node):
                    self.fresh.append(check_fresh(made, self.node, self.variables))
                    continue
                left, right = node.operands
                test = Call(node.operator, (self._side(left, right), self._side(right, left)))
                reals = sorted({n for n in names_in("any", test) if isinstance(self.variables.domains.get(n), Reals)})
                if len(reals) > 1:
                    message = f"Where cannot relate the real variables {' and '.join(reals)}"
                    raise Fault(node.at, message, self._how_to_compare(*reals[:2]))
                tests.append(test)
        return tests

    def _how_to_compare(self, first: str, second: str) -> str:
        """A type that is too narrow for a difference would hold it at one end, and so change the outcome."""
        a, b = self.variables.domains[first], self.variables.domains[second]
        assert isinstance(a, Reals) and isinstance(b, Reals)
        span = "real" if max(a.high, b.high) >= FARTHEST else write_domain(Reals("", a.low - b.high, a.high - b.low))
        return (
            f"to compare them, write {first}-{second} to another predicate, over a type {span}, and test that; "
            "a Function can relate them in other ways"
        )

    def _side(self, node: syntax.Value, other: syntax.Value) -> Expression:
        """One side of a comparison. Opposite a symbolic variable, a name may be a symbol of its type."""
        domain = self.variables.domains.get(other.text) if isinstance(other, Token) and other.type == "NAME" else None
        if not isinstance(domain, Symbols) or not isinstance(node, Token) or node.type == "NUMBER":
            own = self.variables.domains.get(node.text) if isinstance(node, Token) else None
            if isinstance(own, Symbols) and own.growing and isinstance(other, syntax.Operation):
                resolve(other, self.variables.number, noisy=True)  # a misspelt fresh() is the likelier fault
            is_symbol = isinstance(node, Token) and isinstance(other, Token) and other.type != "NUMBER"
            return resolve(node, self.variables.lookup if is_symbol else self.variables.number, noisy=True)
        if node.type == "NAME" and (own := self.variables.domains.get(node.text)):
            if own is not domain:
                raise Fault(node.at, f"{node.text} has the type {own.name}, and is compared with a {domain.name}")
            return self.variables.lookup(node)
        if node.type == "NAME" and (node.text in self.variables.values or node.text in self.scope.parameters):
            assert isinstance(other, Token)
            self.variables.number(other)
            return self.variables.lookup(node)
        if node.text in self.variables.excused:
            raise AlreadyReported
        symbol = self.scope.symbol(node, domain)
        return Number(float(self.scope.indexes[domain.name].get(symbol, domain.size - 1)))

    def _check_function_variables(self) -> None:
        if (function := self.node.function) is None:
            return
        names, _ = function_variables(function)
        if excess := too_many_variables(function, self.variables.domains):
            self.report.error(function.at, f"the function of {self.node.name.text} has {excess}")
        for index, (name, token) in enumerate(zip(names, function.variables, strict=True)):
            self.variables.counts[name] += 1
            if name in names[:index]:
                self.report.error(token.at, f"the function lists the variable {name} twice")
            elif name not in self.variables.domains and name not in self.variables.excused:
                self.report.error(token.at, *self._why_no_variable(name))

    def _why_no_variable(self, name: str) -> tuple[str, str]:
        kinds = (
            ("constant", self.variables.constants, "give the variable another name, here and in the patterns"),
            ("parameter", self.scope.parameters, "give the variable another name, here and in the patterns"),
            ("named value", self.variables.values, "use it in the expression of an action"),
        )
        for kind, names, fix in kinds:
            if name in names:
                return f"{name} is a {kind} in this conditional, so it cannot be a variable of the function", fix
        fix = suggest(name, self.variables.domains, "bind it in a pattern")
        return f"the variable {name} appears only once, in the function and in no pattern", fix

    def _check_factor(self, conditional: Conditional) -> None:
        """The rules for a conditional with condacts."""
        patterns = (*conditional.conditions, *conditional.condacts)
        filters = [t.filter for p in patterns for t in p.terms if isinstance(t, Variable) and t.filter is not None]
        if any(table.values.min() < 0 for table in filters):
            self.report.error(self.node.name.at, f"{conditional.name} has condacts, so no filter of it can be negative")
        if not filters and self.node.function is None:
            self._check_no_regions(conditional)
        for name, occurrences in self.variables.occurrences.items():
            in_condacts = [o for o in occurrences if o.slot.role == CONDACT]
            rows = [o for o in in_condacts if not o.slot.argument.unique]
            if rows and name in conditional.unique:
                message = f"the unique variable {name} cannot pick the row of the condact {rows[0].slot.predicate.name}"
                self.report.error(rows[0].name.at, message, self._how_to_pick_row(name, len(rows) < len(in_condacts)))
            elif isinstance(conditional.variables[name], Reals) and len({id(o.slot) for o in in_condacts}) > 1:
                message = f"two condacts cannot be related through the real variable {name}"
                self.report.error(in_condacts[-1].name.at, message, "make one a condition and the other an action")

    def _how_to_pick_row(self, name: str, is_inferred: bool) -> str:
        """A test would make every row's instance insist on its own value, if that is for a condact to infer."""
        row = self.variables.unused_name()
        if is_inferred:
            return f"write {row} there, and give a Function over {name} and {row} the value 1 wherever they differ"
        return f"write {row} there and add Where: {row} = {name}, so that each row is affected as far as it is believed"

    def _check_no_regions(self, conditional: Conditional) -> None:
        for node, condact in zip(self.node.condacts, conditional.condacts, strict=True):
            arguments = self.scope.predicates[condact.predicate].arguments
            pairs = zip(arguments, condact.terms, strict=True)
            if any(argument.unique and isinstance(term, Region) and term != EVERYTHING for argument, term in pairs):
                message = f"a region in the condact {node.predicate.text} says nothing without a function or a filter"
                fix = "make it an action to assert the value, or add a Function to give its odds"
                self.report.error(node.at, f"{message}; it may be meant as an action", fix)


def too_many_variables(function: syntax.Function, domains: Mapping[str, Domain]) -> str:
    """Their count and its limit, if they are past it."""
    names, _ = function_variables(function)
    reals = sum(is_unbounded(domains.get(name)) for name in names) if is_normal(function) else 0
    if reals > MAX_NORMAL_VARIABLES:
        return f"{reals} real variables, and the limit is {MAX_NORMAL_VARIABLES}"
    axes = len(names) - reals
    return f"{axes} variables, and the limit is {MAX_FUNCTION_VARIABLES}" if axes > MAX_FUNCTION_VARIABLES else ""
