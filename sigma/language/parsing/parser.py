"""Tokens to syntax, one declaration at a time."""

from __future__ import annotations

from functools import cache
from typing import Any

from lark import Lark, Transformer, UnexpectedToken, v_args

from sigma.language import parsing
from sigma.language.diagnostics import Fault, Report, Source
from sigma.language.limits import MAX_NESTING, MAX_TOKENS
from sigma.language.parsing import syntax
from sigma.language.parsing.lexer import CLAUSES, DECLARATIONS, Lexer
from sigma.language.parsing.plain import leading_patterns
from sigma.language.parsing.syntax import Operation, Token, Value
from sigma.language.parsing.tables import lalr_parser

_STARTS = frozenset(f"_{keyword}" for keyword in DECLARATIONS)
# The parser's stack holds a few items for each bracket or operator that waits for its right-hand side.
_MAX_STACK = 4 * MAX_NESTING


def _too_deep(at: int) -> Fault:
    message = f"this expression nests or chains more than {MAX_NESTING} operators, which is the limit"
    return Fault(at, message, "group a long sum in brackets, or work it out in several steps")


def _operation(operator: str, operands: list[Value], at: int) -> Operation:
    below = max((operand.depth for operand in operands if isinstance(operand, Operation)), default=0)
    depth = below + max(1, len(operands) - 1)
    if depth > MAX_NESTING:
        raise _too_deep(at)
    return Operation(operator, operands, at, depth)


def _listed(_: object, *items: Any) -> list[Any]:
    return list(items)


@v_args(inline=True)
class _Build(Transformer):
    """Makes the node of each rule of the grammar."""

    arguments = bindings = options = patterns = comparisons = names = regions = _listed
    type = syntax.Type
    parameter = syntax.Parameter
    predicate = syntax.Predicate
    evidence = syntax.Evidence
    argument = syntax.Argument
    option = syntax.Option
    entry = syntax.Entry
    expectation = syntax.Expectation
    function_reading = syntax.FunctionReading

    def import_(self, path: Token, name: Token | None, bindings: list[Any] | None) -> syntax.Import:
        return syntax.Import(path, name, bindings or [])

    def conditional(self, name: Token, *clauses: tuple[Token, list[Any]] | syntax.Function) -> syntax.Conditional:
        conditional = syntax.Conditional(name)
        for clause in clauses:
            if not isinstance(clause, syntax.Function):
                getattr(conditional, clause[0].type.lower()).extend(clause[1])
            elif conditional.function is None:
                conditional.function = clause
            else:
                raise Fault(clause.at, f"{name.text} has a second Function", "give each its own conditional")
        return conditional

    def conditional_clause(self, keyword: Token, items: list[Any]) -> tuple[Token, list[Any]]:
        return keyword, items

    def called_option(self, name: Token, value: Value) -> syntax.Option:
        return syntax.Option(name, value, called=True)

    def option_with_settings(self, name: Token, *settings: syntax.Option) -> syntax.Option:
        return syntax.Option(name, None, settings=list(settings))

    def table_option(self, name: Token, table: Any) -> syntax.Option:
        return syntax.Option(name, Token("TABLE", "", table.at), table)

    def pattern(self, negation: Token | None, head: Token, *rest: Any) -> syntax.Pattern:
        return syntax.Pattern(head, list(rest[:-1]), negation is not None, rest[-1], (negation or head).at)

    def binding(self, name: Token, term: Any) -> tuple[Token, Any]:
        return name, term

    def filtered(self, variable: Token, body: syntax.Entries | syntax.Nested) -> syntax.Filtered:
        return syntax.Filtered(variable, body, variable.at)

    def function(self, keyword: Token, _: Token, variables: list[Token], colon: Token, body: Any) -> syntax.Function:
        return syntax.Function(variables, body, keyword.at, colon.at + 1)

    def same(self, title: Token) -> Token:
        return title

    def entries(self, *entries: syntax.Entry) -> syntax.Entries:
        return syntax.Entries(list(entries), entries[0].value.at)

    def normals(self, *normals: syntax.Normal) -> syntax.Normals:
        return syntax.Normals(list(normals), normals[0].at)

    def normal(self, keyword: Token, mean: Value, deviation: Value, regions: Any) -> syntax.Normal:
        return syntax.Normal(mean, deviation, regions, keyword.at)

    def nested(self, bracket: Token, *items: Any) -> syntax.Nested:
        return syntax.Nested(list(items), bracket.at)

    def test(self, name: Token, *clauses: list[Any]) -> syntax.Test:
        return syntax.Test(name, [step for clause in clauses for step in clause])

    def show(self, *names: Token) -> syntax.Show:
        return syntax.Show(list(names))

    def perceive(self, _: Token, patterns: list[syntax.Pattern]) -> list[syntax.Perceive]:
        return [syntax.Perceive(patterns)]

    def run(self, keyword: Token, cycles: Value, naming: Token | None) -> list[syntax.Run]:
        return [syntax.Run(cycles, naming, keyword.at)]

    def expect(self, _: Token, *expectations: syntax.Expectation) -> list[syntax.Expectation]:
        return list(expectations)

    def reading(self, mean: Token | None, negation: Token | None, head: Token, *bindings: Any) -> syntax.Reading:
        return syntax.Reading(self.pattern(negation, head, *bindings, None), mean is not None)

    def range(self, low: Value, high: Value) -> syntax.Span:
        return syntax.Span(low, high, False, low.at)

    def interval(self, bracket: Token, low: Value, high: Value) -> syntax.Span:
        return syntax.Span(low, high, True, bracket.at)

    def set(self, brace: Token, *members: Value | syntax.Span) -> syntax.Set:
        return syntax.Set(list(members), brace.at)

    def binary(self, left: Value, operator: Token, right: Value) -> Operation:
        return _operation(operator.text, [left, right], left.at)

    def signed(self, sign: Token, operand: Value) -> Value:
        if isinstance(operand, Token) and operand.type == "NUMBER" and operand.text[0] not in "+-":
            return Token("NUMBER", sign.text + operand.text, sign.at)
        return operand if sign.text == "+" else _operation("-", [operand], sign.at)

    def bracketed(self, _: Token, inner: Value) -> Value:
        return inner

    def call(self, function: Token, *operands: Value) -> Operation:
        return _operation(function.text, list(operands), function.at)


@cache
def model_parser() -> Lark:
    return lalr_parser("sigma.lark", _Build(), lexer="basic", start=["declaration", "patterns", "reading"])


class _Parse:
    """One run of the LALR parser."""

    def __init__(self, start: str, lexer: Lexer) -> None:
        self.lexer = lexer
        self.parser = model_parser().parse_interactive("", start=start)
        self.state: Any = self.parser.parser_state
        self.end = lexer.base + lexer.position

    def feed(self, token: Token) -> Any:
        if len(self.state.value_stack) > _MAX_STACK:
            raise _too_deep(token.at)
        try:
            result = self.state.feed_token(token, token.type == "$END")
        except UnexpectedToken:
            raise parsing.mistakes.unexpected(token, self.parser.accepts(), self.lexer) from None
        if token.type != "$END":
            self.end = self.lexer.base + self.lexer.position
        return result

    def finish(self) -> Any:
        return self.feed(Token("$END", "", self.end))


def parse_fragment(source: Source, start: str, clause: str) -> Any:
    """The syntax of a text that holds one rule of the grammar, as it would be written under `clause`."""
    lexer = Lexer(source, clause=clause)
    parse = _Parse(start, lexer)
    for token in lexer:
        parse.feed(token)
    return parse.finish()


def parse_file(source: Source, report: Report) -> list[syntax.Declaration]:
    """The declarations of a file. After a syntax error, it goes on at the next line that starts one."""
    reader = _FileReader(source, report)
    position: int | None = 0
    while position is not None:
        lexer = Lexer(source, position)
        try:
            reader.read(lexer)
            break
        except Fault as fault:
            position = reader.recover(fault, lexer)
    return reader.declarations


class _FileReader:
    def __init__(self, source: Source, report: Report) -> None:
        self.source, self.report = source, report
        self.declarations: list[syntax.Declaration] = []
        self.start = source.base
        self.function_end = 0
        self.learning_spans: list[tuple[int, int]] = []  # where each token under Learning: starts and ends
        self.tokens = 0
        self.plain: list[syntax.Pattern] = []  # those at the start of this EVIDENCE, which the parser has not seen

    def read(self, lexer: Lexer) -> None:
        self.start = lexer.base + lexer.position
        parse, in_function = None, False
        for token in lexer:
            if in_function and parse and (token.type in _STARTS or token.type in CLAUSES):
                self.function_end, in_function = parse.end, False
            if parse is None or token.type in _STARTS:
                self._finish(parse)
                parse, self.start = _Parse("declaration", lexer), token.at
            in_function |= token.type == "FUNCTION"
            parse.feed(token)
            self._count(token.at)
            if token.type == "_EVIDENCE":
                self._skip_plain(lexer)
            if lexer.clause == "LEARNING" and token.type != "LEARNING":
                self.learning_spans.append((token.at, parse.end))
        if in_function and parse:
            self.function_end = parse.end
        self._finish(parse)

    def _skip_plain(self, lexer: Lexer) -> None:
        """The last plain pattern is left to the parser, since what follows may be part of it."""
        patterns, _ = leading_patterns(self.source, lexer.position)
        self.plain = patterns[:-1]
        for pattern in self.plain:
            self._count(pattern.at, 2 + 3 * len(pattern.bindings) + 2 * (pattern.value is not None))
        if self.plain:
            lexer.position = patterns[-1].at - lexer.base

    def _count(self, at: int, tokens: int = 1) -> None:
        self.tokens += tokens
        if self.tokens > MAX_TOKENS:
            self.report.error(at, f"the file has over {MAX_TOKENS:,} names, numbers and marks, which is the limit")
            self.report.raise_errors()

    def _finish(self, parse: _Parse | None) -> None:
        if parse is not None:
            declaration = parse.finish()
            declaration.lead = self.declarations[-1].end if self.declarations else self.source.base
            declaration.at, declaration.end = self.start, parse.end
            if isinstance(declaration, syntax.Evidence):
                declaration.patterns[:0] = self.plain
            if isinstance(declaration, syntax.Conditional) and declaration.function:
                declaration.function.end = self.function_end
            if isinstance(declaration, syntax.Conditional):
                self._end_options(declaration.learning)
            self.declarations.append(declaration)

    def _end_options(self, options: list[syntax.Option]) -> None:
        for option in reversed(options):
            option.end = self.learning_spans[-1][1]
            while self.learning_spans and self.learning_spans[-1][0] >= option.name.at:
                self.learning_spans.pop()

    def recover(self, fault: Fault, lexer: Lexer) -> int | None:
        """Reports a syntax error, and gives the position of the next declaration, if there is one."""
        base, text = self.source.base, self.source.text
        resume = parsing.mistakes.next_declaration(text, self.start - base + 1)
        fault = parsing.mistakes.likelier_cause(fault, lexer, resume)
        self.report.error(fault.at, fault.message, fault.fix)
        self.declarations.append(syntax.Unreadable(parsing.mistakes.names_declared(text[self.start - base : resume])))
        return resume
