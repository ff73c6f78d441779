"""A shift-reduce parser, on the LALR(1) tables that Lark makes of a grammar.

The tables are cached as plain data, since to import Lark takes longer than to read most models.
"""

from __future__ import annotations

import marshal
import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sigma import cache
from sigma.language.parsing.syntax import Token

END = "$END"
# Where each child of a node comes from: a symbol's position, its complement if that symbol's children are spliced in,
# or None for an option that is left out.
Children = Sequence[int | None]


class Grammar:
    """`builder` has a method for each rule, which is given the children of its node."""

    def __init__(self, file: str, builder: object, starts: Sequence[str]) -> None:
        text = pkgutil.get_data("sigma.grammars", file) or b""
        key = f"{file}-{cache.key_of(text, starts, Path(__file__).read_bytes())}"
        tables = marshal.loads(cache.cached(key, lambda: marshal.dumps(_tables(text.decode(), starts))))
        # An action is the state to shift to, or the complement of the rule to reduce by.
        self.actions: list[dict[str, int]] = tables["actions"]
        self.bounds: dict[str, tuple[int, int]] = tables["bounds"]  # the first and last states for each start
        self.rules = [(symbol, size, _reduction(builder, size, *node)) for symbol, size, *node in tables["rules"]]


class Parse:
    """One run of the parser."""

    def __init__(self, grammar: Grammar, start: str) -> None:
        self._actions, self._rules = grammar.actions, grammar.rules
        first, self._last = grammar.bounds[start]
        self._states = [first]
        self.values: list[Any] = []

    def feed(self, token: Token) -> bool:
        """False if the token cannot come next. After END, the only value is the result."""
        actions, states, values, terminal = self._actions, self._states, self.values, token.type
        while (action := actions[states[-1]].get(terminal)) is not None:
            if action >= 0:
                states.append(action)
                values.append(token)
                return True
            symbol, size, build = self._rules[~action]
            if build:
                kept = len(values) - size
                values[kept:], states[kept + 1 :] = [build(values[kept:])], [actions[states[kept]][symbol]]
            else:
                states[-1] = actions[states[-2]][symbol]
        return terminal == END and states[-1] == self._last

    def expected(self) -> set[str]:
        return {symbol for symbol in self._actions[self._states[-1]] if symbol.isupper() and self._shifts(symbol)}

    def _shifts(self, terminal: str) -> bool:
        states = self._states
        while (action := self._actions[states[-1]].get(terminal)) is not None and action < 0:
            symbol, size, _ = self._rules[~action]
            states = states[: len(states) - size]
            states.append(self._actions[states[-1]][symbol])
        return action is not None


def _reduction(builder: object, size: int, name: str, children: Children, inline: bool) -> Callable[..., Any] | None:
    """What makes a node of the values of a rule's symbols, or None if the only one stands for it."""
    if inline and size == 1:
        return None
    make = None if name.startswith("_") else getattr(builder, name)

    def build(values: list[Any]) -> Any:
        found: list[Any] = []
        for child in children:
            if child is None or child >= 0:
                found.append(None if child is None else values[child])
            elif found:
                found += values[~child]
            else:  # a repetition grows in place
                found = values[~child]
        return make(*found) if make else found

    return build


def _tables(text: str, starts: Sequence[str]) -> dict[str, Any]:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark: Any = Lark(text, parser="lalr", lexer="basic", start=list(starts))
    table, numbers = lark.parse_interactive("", starts[0]).parser_state.parse_conf.parse_table, dict[Any, int]()
    actions = [
        {
            str(symbol): target if action is Shift else ~numbers.setdefault(target, len(numbers))
            for symbol, (action, target) in table.states[state].items()
        }
        for state in range(len(table.states))
    ]
    bounds = {start: (table.start_states[start], table.end_states[start]) for start in starts}
    return {"actions": actions, "bounds": bounds, "rules": list(map(_rule, numbers))}


def _rule(rule: Any) -> tuple[str, int, str, Children, bool]:
    symbols, children = enumerate(rule.expansion), list[int | None]()
    for is_left_out in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_left_out:
            children.append(None)
            continue
        position, symbol = next(symbols)
        if not (symbol.is_term and symbol.filter_out):
            children.append(~position if symbol.name.startswith("_") else position)
    name = str(rule.alias or rule.origin.name)
    return str(rule.origin.name), len(rule.expansion), name, children, rule.options.expand1 and not rule.alias
