"""The names within one conditional: which are variables, their types, and the checks that catch misspellings."""

from __future__ import annotations

import math
from collections import Counter

from msgspec import Struct

from sigma.language import gaussian
from sigma.language.authoring.writing import identifier, write_symbol
from sigma.language.checking.expressions import as_affine, resolve
from sigma.language.checking.scope import Scope, check_numeric, numeric_label, with_ends
from sigma.language.diagnostics import AlreadyReported, Fault, suggest
from sigma.language.model import Affine, Argument, Expression, Name, Predicate, Term, Variable
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token, words_in
from sigma.language.tabulation.tabulating import Tabulator
from sigma.piecewise.domains import STATE, Domain, Integers, Region, Symbols, grows, is_open_ended, is_unbounded

CONDITION, CONDACT, ACTION = range(3)


class Slot(Struct):
    """An argument of one of a conditional's patterns."""

    role: int
    predicate: Predicate
    argument: Argument
    negated: bool = False
    named: bool = False


class Occurrence(Struct):
    name: Token
    slot: Slot
    in_affine: bool = False


class Variables:
    """Learns a conditional's variables from the terms of its patterns, and then gives names their meaning."""

    def __init__(self, scope: Scope, has_condacts: bool) -> None:
        self.scope, self.has_condacts = scope, has_condacts
        self.occurrences: dict[str, list[Occurrence]] = {}
        self.counts: Counter[str] = Counter()
        self.constants: set[str] = set()
        self.values: dict[str, Token] = {}
        self.domains: dict[str, Domain] = {}
        # Names in patterns that are at fault, of which nothing more is reported.
        self.excused: set[str] = set()
        self.gaussian_filters: list[Expression] = []

    def excuse(self, pattern: syntax.Pattern) -> None:
        for node in (pattern.value, *(term for _, term in pattern.bindings)):
            node = node.variable if isinstance(node, syntax.Filtered) else node
            if isinstance(node, Token | syntax.Operation):
                self.excused.update(word.text for word in words_in(node))

    def count(self, node: syntax.Value | None) -> None:
        if node is not None:
            self.counts.update(word.text for word in words_in(node))

    def term(self, node: syntax.Region | syntax.Filtered | None, slot: Slot) -> Term:
        domain = slot.argument.domain
        if isinstance(node, syntax.Filtered):
            return self._filtered(node, slot)
        if isinstance(node, Token) and node.type == "NAME":
            if self._is_variable(node, domain):
                self._occurs(Occurrence(node, slot))
                return Variable(node.text)
            if isinstance(domain, Symbols) and node.text in self.scope.parameters:
                fix = f'write "{node.text}" for a symbol, or rename the parameter'
                raise Fault(node.at, f"{node.text} is a parameter, but {domain.name} is a type of symbols", fix)
        if isinstance(node, syntax.Operation) and not isinstance(domain, Symbols):
            return self._affine(node, slot)
        if isinstance(domain, Symbols) and node is not None:
            members = node.members if isinstance(node, syntax.Set) else [node]
            self.constants.update(m.text for m in members if isinstance(m, Token) and m.type == "NAME")
        return self.scope.region(node, domain)

    def _is_variable(self, name: Token, domain: Domain) -> bool:
        is_constant = isinstance(domain, Symbols) and self.scope.listed[domain.name].get(name.text, False)
        return not (is_constant or self._is_parameter(name))

    def _is_parameter(self, name: Token) -> bool:
        return name.text in self.scope.parameters or name.text in self.scope.broken

    def _occurs(self, occurrence: Occurrence) -> None:
        self.occurrences.setdefault(occurrence.name.text, []).append(occurrence)
        self.counts[occurrence.name.text] += 1

    def _filtered(self, node: syntax.Filtered, slot: Slot) -> Variable:
        name, domain = node.variable.text, slot.argument.domain
        if not self._is_variable(node.variable, domain):
            raise Fault(node.at, f"{name} is a constant, and only a variable can have a filter")
        self._occurs(Occurrence(node.variable, slot))
        self.counts[name] += 1
        if slot.predicate.gaussian and slot.argument.unique:
            if slot.role != CONDITION:
                raise Fault(node.at, f"{slot.predicate.name} holds a Gaussian, so only a condition can filter {name}")
            if not self.has_condacts or is_unbounded(domain):
                self.gaussian_filters.append(gaussian.filter_expression(node, domain, self.scope))
                return Variable(name)
        tabulator = Tabulator(self.scope, f"the filter on {name}", node.at, [name], [domain])
        return Variable(name, tabulator.table(node.body))

    def _affine(self, node: syntax.Operation, slot: Slot) -> Term:
        domain = slot.argument.domain
        assert not isinstance(domain, Symbols)
        clamp = node.operator.lower() == "clamp" and len(node.operands) == 1
        inner = with_ends(node.operands[0] if clamp else node, domain)
        words = [word for word in words_in(inner) if not self._is_parameter(word)]
        parts = as_affine(resolve(inner, self._in_affine))
        if parts is None or not all(map(math.isfinite, parts.values())):
            names = " and ".join(dict.fromkeys(word.text for word in words))
            fix = "an argument can only add up variables times numbers; write a new variable here, and relate it to "
            fix += "them in Where" if isinstance(domain, Integers) else "them in a Function"
            raise Fault(node.at, f"this term is not affine in {names}", fix)
        offset = parts.pop("", 0.0)
        coefficients = tuple(sorted((name, scale) for name, scale in parts.items() if scale))
        for word in words:
            self._occurs(Occurrence(word, slot, in_affine=True))
        if coefficients and clamp and slot.role == CONDACT and not slot.argument.unique and is_open_ended(domain):
            message = f"clamp cannot pick the row of the condact {slot.predicate.name}, as {domain.name} is open-ended"
            raise Fault(node.at, message, "leave clamp out, and give the row at the end a conditional of its own")
        if coefficients:
            return Affine(coefficients, offset, clamp)
        if clamp:
            top = domain.high if isinstance(domain, Integers) else math.nextafter(domain.high, -math.inf)
            offset = min(max(offset, domain.low), top)
        return Region((numeric_label(offset, domain, node.at),))

    def simplified(self, term: Term, domain: Domain) -> Term:
        """An affine that changes nothing is its variable, unless it carries that from one type to another."""
        if isinstance(term, Affine) and term == Affine((((name := term.coefficients[0][0]), 1.0),), 0.0):
            return Variable(name) if self.domains[name] is domain else term
        return term

    def _in_affine(self, name: Token) -> Expression:
        return self.scope.parameter(name) if self._is_parameter(name) else Name(name.text, "variable")

    def name_value(self, node: syntax.Value) -> str:
        """Takes in the `= v` of a condition."""
        if not isinstance(node, Token) or node.type != "NAME":
            fix = "write = v, and then test v in Where"
            raise Fault(node.at, "= after a condition names the value that it reads, so a name must follow", fix)
        if node.text in self.values or node.text in self.scope.parameters:
            what = "the value of another condition" if node.text in self.values else "a parameter"
            raise Fault(node.at, f"{node.text} already names {what}", "choose another name")
        self.values[node.text] = node
        return node.text

    def settle_types(self) -> None:
        """Gives each variable its type, once all the patterns have been read."""
        for name, occurrences in self.occurrences.items():
            with self.scope.report:
                self.domains[name] = self._type(name, occurrences)
        self.excused.update(self.occurrences.keys() - self.domains.keys())

    def _type(self, name: str, occurrences: list[Occurrence]) -> Domain:
        if name in self.constants:
            message = f"{name} is a variable here, but a constant elsewhere in this conditional"
            raise Fault(occurrences[0].name.at, message, "check the argument's type, or rename the variable")
        if name in self.values:
            new = self.unused_name()
            fix = f"to put the value in an argument, write {new} for {name} there and add Where: {new} = {name}"
            if any(isinstance(o.slot.argument.domain, Symbols) for o in occurrences):
                fix = "rename one of them"
            raise Fault(self.values[name].at, f"{name} is both a variable and the name of a value", fix)
        first, *others = [o for o in occurrences if not o.in_affine] or [min(occurrences, key=_precedence)]
        domain = first.slot.argument.domain
        for other in others:
            if (theirs := other.slot.argument.domain) is not domain:
                here = f"{theirs.name} in {other.slot.predicate.name}"
                message = f"{name} has the type {domain.name} in {first.slot.predicate.name}, but {here}"
                fix = f"write {name}+0 here to carry the number across, or give the arguments one type"
                if isinstance(domain, Symbols) or isinstance(theirs, Symbols):
                    fix = "give the arguments one type, or use two variables and pair their values in a Function"
                raise Fault(other.name.at, message, fix)
        if isinstance(domain, Symbols) and (summed := [o for o in occurrences if o.in_affine]):
            raise Fault(summed[0].name.at, f"{name} is a symbol of {domain.name}, and cannot be in an affine")
        return domain

    def unused_name(self) -> str:
        """A name that a hint can offer for a new variable."""
        symbols = (symbol for listed in self.scope.listed.values() for symbol in listed)
        return identifier("u", {*self.occurrences, *self.values, *self.scope.parameters, *symbols})

    def unique(self) -> frozenset[str]:
        """The variables that fill a unique argument. One that is read only inside affines takes after those."""
        found = set()
        for name, occurrences in self.occurrences.items():
            read = [o for o in occurrences if o.slot.role != ACTION]
            filling = [o for o in read if not o.in_affine]
            picks_condact_row = any(o.slot.role == CONDACT and not o.slot.argument.unique for o in read)
            if any(o.slot.argument.unique for o in filling or ([] if picks_condact_row else read)):
                found.add(name)
        return frozenset(found)

    def lookup(self, name: Token) -> Expression:
        """The meaning of a name in a `Where` test or in the expression of an action."""
        if name.text in self.scope.parameters:
            return Name(name.text, "parameter")
        if name.text in self.domains:
            return Name(name.text, "variable")
        if name.text in self.values:
            return Name(name.text, "value")
        if name.text in self.scope.broken or name.text in self.excused:
            raise AlreadyReported
        fix = suggest(name.text, [*self.domains, *self.values, *self.scope.parameters], "bind it in a pattern")
        raise Fault(name.at, f"{name.text} is no parameter, named value or variable of a pattern", fix)

    def number(self, name: Token) -> Expression:
        """The meaning of a name that is used as a number."""
        check_numeric(name, self.domains.get(name.text))
        return self.lookup(name)

    def check_all_used(self, sums_instances: bool) -> None:
        """If an action `sums_instances` into a signal, a variable that is only read is there to be summed over."""
        for name, domain in self.domains.items():
            if self.counts[name] == 1 and domain is not STATE and name not in self.excused:
                (once,) = self.occurrences[name]
                message, symbols = f"the variable {name} appears only once", self.scope.indexes.get(domain.name, {})
                if not sums_instances or once.slot.role == ACTION or name in symbols:
                    self.scope.report.error(once.name.at, message, self._fix(once, domain))
                elif hint := self._symbol_meant(once, domain):
                    fix = f"{hint} If not, give it a name of one letter"
                    self.scope.report.warn(once.name.at, f"{message}, and is summed over", fix)

    def _symbol_meant(self, once: Occurrence, domain: Domain) -> str:
        """A hint, if a variable looks like a symbol that is misspelt or lacks its quotes."""
        name = once.name.text
        if not isinstance(domain, Symbols) or len(name) < 3 or name in (once.slot.argument.name, domain.name):
            return ""
        return suggest(name, map(write_symbol, domain.symbols), f'did you mean "{name}"?' * domain.growing)

    def _fix(self, once: Occurrence, domain: Domain) -> str:
        name = once.name.text
        if isinstance(domain, Symbols) and name in self.scope.indexes[domain.name]:
            return f'write "{name}", as its type does'
        others = [other for other in self.domains if other != name]
        constants = self.scope.listed[domain.name] if isinstance(domain, Symbols) else self.scope.parameters
        otherwise = "write * for any value"
        if once.in_affine:
            otherwise = f"bind it in another pattern, or declare PARAMETER {name} = ..."
        elif summary := _what_star_reads(once.slot):
            otherwise = f"add Where: {name} = {name} to take each value in turn, or write * to {summary}"
        if lone := [other for other in others if self.counts[other] == 1 and self.domains[other] is domain]:
            otherwise = f"write {lone[0]} if the two are meant to be equal; if not, {otherwise}"
        return suggest(name, [*constants, *others], otherwise + f', or "{name}" for a symbol' * grows(domain))


def _what_star_reads(slot: Slot) -> str:
    """What * means in place of a variable, where that is not "any value"."""
    if slot.role != CONDITION:
        return ""
    if slot.predicate.kind == "signal" or (slot.named and slot.argument.unique):
        return "read their sum"
    return "read their maximum" if slot.named else "say that it holds for none" if slot.negated else ""


def _precedence(occurrence: Occurrence) -> tuple[int, str, str]:
    """An order of arguments that does not depend on the order in which patterns are written."""
    return occurrence.slot.role, occurrence.slot.predicate.name, occurrence.slot.argument.name
