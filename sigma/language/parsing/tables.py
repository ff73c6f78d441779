"""Lark's parsers, whose tables are cached, since making them takes far longer than reading most files."""

from __future__ import annotations

import marshal
import pkgutil
from typing import Any

import lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

from sigma import cache


def lalr_parser(grammar_file: str, transformer: lark.Transformer, **options: Any) -> lark.Lark:
    """Lark's own cache is a pickle, in a folder that other users can write to. This one holds only data."""
    grammar = pkgutil.get_data("sigma.grammars", grammar_file) or b""

    def tables() -> bytes:
        parser = lark.Lark(grammar.decode(), parser="lalr", **options)
        return marshal.dumps(_plain(parser.memo_serialize([TerminalDef, Rule])))

    content = cache.cached(f"{grammar_file}-{cache.key_of(grammar, options, lark.__version__)}", tables)
    return lark.Lark._load_from_dict(*marshal.loads(content), transformer=transformer)


def _plain(value: Any) -> Any:
    """With `str` in place of Lark's subclass of it."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return str(value) if isinstance(value, str) else value
