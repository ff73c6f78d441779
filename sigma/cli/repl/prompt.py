"""The terminal's prompt, with completion and history."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from sigma.cli.repl.session import COMMANDS, Session
from sigma.language import write_symbol
from sigma.language.model import Predicate
from sigma.piecewise import STATE, Symbols, grows

MOST_COMPLETIONS = 200

_OPEN_PATTERN = re.compile(r"(\w[\w*]*)\(([^()]*)$")
_ARGUMENT = re.compile(r"(\w+):\s*(\{[^}]*|[^\s,}]*)$")
_WORD = re.compile(r"(\w[\w*-]*)?$")


class Names(Completer):
    """Commands, files, and the names of the model that fit where the cursor is."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor.lstrip()
        verb, space, rest = text.partition(" ")
        if space and verb in ("save", "export", "reload"):
            yield from PathCompleter(expanduser=True).get_completions(Document(rest.lstrip()), complete_event)
            return
        word = _WORD.search(text).group()  # type: ignore[union-attr]
        names = self._names(verb, rest) if space else COMMANDS
        fitting = (name for name in names if name.strip('"').casefold().startswith(word.casefold()))
        yield from (Completion(name, -len(word)) for name in islice(fitting, MOST_COMPLETIONS))

    def _names(self, verb: str, rest: str) -> Iterable[str]:
        model = self.session.agent.model
        if (pattern := _OPEN_PATTERN.search(rest)) and pattern[1] in model.predicates:
            return self._inside(model.predicates[pattern[1]], pattern[2])
        choices: dict[str, Iterable[str]] = {
            "help": COMMANDS,
            "learning": ["on", "off"],
            "set": [f"{name}=" for name in model.parameters],
            "show": model.showable,
            "why": [*model.predicates, *model.conditionals],
            "run": ["until", "with", *model.predicates],
        }
        return choices.get(verb, model.predicates)

    def _inside(self, predicate: Predicate, written: str) -> Iterable[str]:
        domains = {a.name: a.domain for a in predicate.arguments if a.domain != STATE}
        argument = _ARGUMENT.search(written)
        if not argument:
            return [f"{name}:" for name in domains if not re.search(rf"\b{name}:", written)]
        domain = domains.get(argument[1])
        if grows(domain):
            domain = next(axis.domain for axis in self.session.agent[predicate.name].axes if axis.name == argument[1])
        return map(write_symbol, domain.symbols) if isinstance(domain, Symbols) else ()


def _history() -> History:
    path = Path(typer.get_app_dir("sigma")) / "history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def prompter(session: Session) -> PromptSession[str]:
    return PromptSession(history=_history(), completer=Names(session), complete_while_typing=False)
