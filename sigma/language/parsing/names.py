"""What a file declares, and what the other names in it are, as far as can be told before it is checked."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token, words_in

KINDS = {syntax.Type: "type", syntax.Parameter: "parameter", syntax.Predicate: "predicate"}
# What all the episodic predicates of a part have in common.
EPISODES = ("episode", "Episodes", "CueEpisode", "CueBefore", "RecalledEpisode")
# The options of a predicate P declare names that end in P.
_PREFIXES = {"episodic": ("Past", "Cue", "Recalled"), "declarative": ("Cue", "Candidate", "Recalled", "Activation")}


def owner_of(name: str) -> str:
    """The dotted prefix of a part's name, such as "red.", or nothing."""
    return name[: name.rfind(".") + 1]


def prefixed(word: str, name: str) -> str:
    """Cue and red.Room make red.CueRoom."""
    return owner_of(name) + word + name.removeprefix(owner_of(name))


def option(node: syntax.Predicate, name: str) -> syntax.Option | None:
    return next((option for option in node.options if option.name.text.lower() == name), None)


def companions(node: syntax.Predicate, name: str) -> list[str]:
    """The predicates that a memory would bring with it, if it had this name."""
    found = [prefixed(word, name) for memory, words in _PREFIXES.items() if option(node, memory) for word in words]
    arguments = node.arguments if option(node, "declarative") else ()
    return found + [f"{prefixed('Cue', name)}_{argument.name.text}" for argument in arguments]


def names_of(declarations: Iterable[syntax.Declaration]) -> dict[str, set[str]]:
    """By kind, with those that options and `TYPE operator` bring."""
    names: dict[str, set[str]] = defaultdict(set)
    for node in declarations:
        if isinstance(node, syntax.Named):
            names[KINDS.get(type(node), "conditional")].add(node.name.text)
        if isinstance(node, syntax.Predicate):
            names["predicate"].update(companions(node, node.name.text))
            for word in EPISODES if option(node, "episodic") else ():
                names["type" if word.islower() else "predicate"].add(owner_of(node.name.text) + word)
    names["predicate"].update(["Selected"] * ("operator" in names["type"]))
    return names


def without_overridden(declarations: Sequence[syntax.Declaration]) -> list[syntax.Declaration]:
    """A type or parameter marked `default` gives way to one of the same name that is not."""
    settings = [node for node in declarations if isinstance(node, syntax.Type | syntax.Parameter)]
    firm = {(type(node), node.name.text) for node in settings if not node.default}
    overridden = {id(node) for node in settings if node.default and (type(node), node.name.text) in firm}
    return [node for node in declarations if id(node) not in overridden]


def symbols_of(declarations: Sequence[syntax.Declaration]) -> dict[str, set[str]]:
    """By type, the symbols that need no quotes."""
    symbols = {"boolean": {"true", "false"}}
    for node in without_overridden(declarations):
        if isinstance(node, syntax.Type) and isinstance(node.values, syntax.Set):
            symbols.setdefault(node.name.text, set()).update(word.text for word in words_in(node.values))
    return symbols


def constants(declarations: Sequence[syntax.Declaration]) -> set[str]:
    """The names that a variable cannot have."""
    parameters = {node.name.text for node in declarations if isinstance(node, syntax.Parameter)}
    sets = (
        node.values for node in declarations if isinstance(node, syntax.Type) and isinstance(node.values, syntax.Set)
    )
    return parameters | {"true", "false"} | {word.text for members in sets for word in words_in(members)}


def signals_of(declarations: Iterable[syntax.Declaration]) -> set[str]:
    nodes = [node for node in declarations if isinstance(node, syntax.Predicate)]
    activations = (prefixed("Activation", node.name.text) for node in nodes if option(node, "declarative"))
    return {"Time", "Duration", *activations, *(node.name.text for node in nodes if option(node, "signal"))}


class Use(NamedTuple):
    """A name that stands for a value.

    Its `role` is that of a "term" of a pattern, which can bind a variable; a "value" that a condition names; an
    "operand" of an expression; a "constant", where no variable can be; or a "symbol" that the file lists.
    """

    word: Token
    role: str
    type: str = ""  # of its argument, if the file declares the predicate


class Names:
    """The names of a file with its imports, as they are with no importer, whose `signals` it may yet write."""

    def __init__(self, declarations: Sequence[syntax.Declaration], signals: Container[str]) -> None:
        self.signals = signals
        self.own, self.symbols = names_of(declarations), symbols_of(declarations)
        self.predicates = {node.name.text: node for node in declarations if isinstance(node, syntax.Predicate)}
        self.memory_of = {each: node for name, node in self.predicates.items() for each in companions(node, name)}

    def uses(self, node: syntax.Declaration) -> Iterator[Use]:
        if isinstance(node, syntax.Conditional):
            yield from self._conditional(node)
        elif isinstance(node, syntax.Evidence):
            yield from self._patterns(node.patterns, "constant")
            yield from _as("constant", [pattern.value for pattern in node.patterns])
        elif isinstance(node, syntax.Predicate):
            yield from _options(node.options)
        elif isinstance(node, syntax.Parameter):
            yield from _as("constant", node.value)
        elif isinstance(node, syntax.Type) and isinstance(node.values, syntax.Span):
            yield from _as("constant", node.values)

    def variables(self, node: syntax.Declaration, uses: Sequence[Use]) -> dict[str, set[str]]:
        """Each with the types of the arguments that it fills. A name that appears once is mostly not one."""
        if not isinstance(node, syntax.Conditional):
            return {}
        counts = Counter(use.word.text for use in uses)
        listed = (word.text for word in (node.function.variables if node.function else ()))
        counts.update(name[1:-1] if name[0] == name[-1] == "_" else name for name in listed)
        sums = any(self._is_signal(action.predicate.text) for action in node.actions)
        found: dict[str, set[str]] = defaultdict(set)
        for word, role, kind in uses:
            is_bound = role == "value" or (role == "term" and (counts[word.text] > 1 or sums or kind == "state"))
            if is_bound and word.text not in self.own["parameter"]:
                found[word.text].update([kind] * (role == "term"))
        return found

    def _is_signal(self, name: str) -> bool:
        if node := self.predicates.get(name):
            return bool(option(node, "signal"))
        return name in self.signals

    def _conditional(self, node: syntax.Conditional) -> Iterator[Use]:
        yield from self._patterns([*node.conditions, *node.condacts, *node.actions], "term")
        yield from _as("value", [pattern.value for pattern in node.conditions])
        yield from _as("operand", [[pattern.value for pattern in (*node.condacts, *node.actions)], node.where])
        yield from _options(node.learning)
        body = node.function and node.function.body
        if not (isinstance(body, Token) and body.text.lower() in ("uniform", "random", "normal")):
            yield from _entries(body)

    def _patterns(self, patterns: Iterable[syntax.Pattern], role: str) -> Iterator[Use]:
        for pattern in patterns:
            for argument, term in pattern.bindings:
                kind = self._type_of(pattern.predicate.text.partition("*")[0], argument.text)
                if isinstance(term, syntax.Filtered):
                    yield from (Use(term.variable, role, kind), Use(term.variable, "operand"), *_entries(term.body))
                    continue
                otherwise = "constant" if isinstance(term, syntax.Set | syntax.Span) else role
                for word in words_in(term):
                    yield Use(word, "symbol" if word.text in self.symbols.get(kind, ()) else otherwise, kind)

    def _type_of(self, predicate: str, argument: str) -> str:
        if node := self.predicates.get(predicate) or self.memory_of.get(predicate):
            return next((each.type.text for each in node.arguments if each.name.text == argument), "episode")
        return argument if predicate in self.own["predicate"] else ""


def _as(role: str, node: Any) -> Iterator[Use]:
    return (Use(word, role) for word in words_in(node))


def _entries(body: Any) -> Iterator[Use]:
    """Those of a function, a filter or a table, whose regions hold no variables."""
    if isinstance(body, syntax.Entries):
        yield from _as("operand", [entry.value for entry in body.entries])
        yield from _as("constant", [entry.regions for entry in body.entries])
    elif isinstance(body, syntax.Normals):
        yield from _as("operand", [(normal.mean, normal.deviation) for normal in body.normals])
        yield from _as("constant", [normal.regions for normal in body.normals])
    else:
        yield from _as("operand", body)


def _options(options: Sequence[syntax.Option]) -> Iterator[Use]:
    for each in options:
        if not (each.name.text.lower() in ("select", "rule", "episodic") and isinstance(each.value, Token)):
            yield from (*_as("constant", each.value), *_entries(each.table))
        yield from _options(each.settings)
