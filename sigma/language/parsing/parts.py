"""Private copies of imported files. A copy is its text with the names changed, which is then read like any other."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from sigma.language.authoring.writing import quote
from sigma.language.diagnostics import Fault, Origin, suggest
from sigma.language.parsing import spelling, syntax
from sigma.language.parsing.names import EPISODES, KINDS, Names, companions, option, owner_of
from sigma.language.parsing.rewriting import Importer, Rewriter
from sigma.language.parsing.syntax import Token

_COMMENT = re.compile(rf"({spelling.STRING})|#[^\n]*|\s+")
_OBJECTIVES = ("maximize", "minimize")
_TAKES = {
    "type": "a range such as 0..7, symbols in { }, or the name of a type",
    "parameter": "a number",
    "predicate": "the name of one",
}


class Part(Struct):
    """An IMPORT with `as` or `with`, the declarations that it read, and in time their copies."""

    node: syntax.Import
    declarations: Sequence[syntax.Declaration]
    copies: Sequence[syntax.Declaration] = ()

    @property
    def prefix(self) -> str:
        return f"{self.node.name.text}." if self.node.name else ""


class Copy:
    """`new` has, by kind, what each of the part's names becomes. The importer has evidence for those `started`."""

    def __init__(self, part: Part, aliases: Mapping[str, str], importer: Importer, started: Collection[str]) -> None:
        self.started = started
        self.part, self.importer, self.report = part, importer, importer.report
        self.names = Names(part.declarations, importer.signals)
        self.own, self.predicates = self.names.own, self.names.predicates
        self.new = {
            kind: {name: part.prefix + name for name in self.own[kind]} for kind in (*KINDS.values(), "conditional")
        }
        self.values: dict[tuple[str, str], tuple[str, int]] = {}  # the text and place of each binding that is no name
        self.bound: dict[tuple[str, str], Token] = {}
        self.episodic: dict[str, list[str]] = {}  # by owner, the predicates that are stored in the same episodes
        for stored in (name for name, node in self.predicates.items() if option(node, "episodic")):
            self.episodic.setdefault(owner_of(stored), []).append(stored)
        ends = [name.at for name, _ in part.node.bindings[1:]] + [part.node.end]
        for (name, value), end in zip(part.node.bindings, ends, strict=False):
            with self.report:
                self._bind(name, value, end, aliases)
        self._follow_memories()

    def _bind(self, name: Token, value: syntax.Region, end: int, aliases: Mapping[str, str]) -> None:
        kinds = [kind for kind in KINDS.values() if name.text in self.own[kind]]
        if not kinds:
            known = [each for kind in KINDS.values() for each in self.own[kind]]
            message = f"{self.part.node.path.text} has no type, parameter or predicate {name.text}"
            raise Fault(name.at, message, suggest(name.text, known))
        owner = owner_of(name.text)
        if memory := self.names.memory_of.get(name.text):
            raise Fault(name.at, f"{name.text} comes with {memory.name.text}", f"bind {memory.name.text} instead")
        if owner in self.episodic and name.text.removeprefix(owner) in EPISODES:
            raise Fault(name.at, f"{name.text} comes with episodic memory", "bind the episodic predicates instead")
        is_name, is_type = (
            isinstance(value, Token) and value.type == "NAME",
            isinstance(value, syntax.Set | syntax.Span),
        )
        kind = "type" if is_type else kinds[0] if is_name else "parameter"
        if kind not in kinds or (kind, name.text) in self.bound.keys() | self.values.keys():
            problem = "is bound twice" if kind in kinds else f"is a {kinds[0]}, so give it {_TAKES[kinds[0]]}"
            raise Fault(name.at, f"{name.text} {problem}")
        if isinstance(value, Token) and kind != "parameter":
            self.bound[kind, name.text], self.new[kind][name.text] = value, aliases.get(value.text, value.text)
        else:
            written = self.report.sources.text(name.at, end).partition("=")[2]
            self.values[kind, name.text] = _COMMENT.sub(lambda found: found[1] or " ", written).strip(" ,"), value.at

    def _follow_memories(self) -> None:
        """A memory that is bound takes its cues and its episodes with it."""
        new = self.new["predicate"]
        for name, node in self.predicates.items():
            new.update(zip(companions(node, name), companions(node, new[name]), strict=True))
        for owner, (first, *_) in self.episodic.items():
            for word in EPISODES:
                self.new["type" if word.islower() else "predicate"][owner + word] = owner_of(new[first]) + word

    def declarations(self) -> list[syntax.Declaration]:
        kept, taken = [node for node in self.part.declarations if self._keeps(node)], self.importer.taken
        rewriter = Rewriter(kept, self.names, self.importer)
        for index, node in enumerate(rewriter.nodes):
            kind = KINDS.get(type(node), "conditional")
            if isinstance(node, syntax.Named) and (given := self.values.get((kind, node.name.text))):
                rewriter.edits[node.name.at] = node.end, f"{self.new[kind][node.name.text]} = {given[0]}", given[1]
                continue
            for token, *kinds in _references(node):
                rewriter.replace(token, self._renamed(token, kinds))
            for use in rewriter.uses[index]:
                rewriter.replace(use.word, self.new["parameter"].get(use.word.text))
            for use in rewriter.symbols(index):
                rewriter.replace(use.word, quote(use.word.text))
            # A name that only the importer's predicates hold has the meaning that the importer gives it.
            own = (name for name, types in rewriter.variables[index].items() if types != {""})
            captured = [name for name in own if name in taken and name not in rewriter.borrowed]
            rewriter.rename_variables(index, captured, taken)
            if isinstance(node, syntax.Evidence):
                ends = [*(pattern.at for pattern in node.patterns[1:]), node.end]
                for pattern, end in zip(node.patterns, ends, strict=True):
                    if self._is_overridden(pattern):
                        rewriter.delete(pattern.at, end)
        return rewriter.rewritten() + self._operator()

    def _is_overridden(self, evidence: syntax.Pattern) -> bool:
        """Whether the importer starts the same one value. Both together would make a mixture."""
        node = self.predicates.get(name := evidence.predicate.text)
        if not node or self.new["predicate"][name] not in self.started:
            return False
        marks = [argument.mark for argument in node.arguments if argument.type.text != "state"]
        return all(marks) and bool(marks or option(node, "signal"))

    def _keeps(self, node: syntax.Declaration) -> bool:
        """Of a type or a parameter that is given a value, one declaration is enough."""
        if isinstance(node, syntax.Evidence):
            return not all(map(self._is_overridden, node.patterns))
        if not isinstance(node, syntax.Named):
            return isinstance(node, syntax.Show)
        key = KINDS.get(type(node), ""), node.name.text
        alike = (n for n in self.part.declarations if type(n) is type(node) and getattr(n, "name").text == key[1])  # noqa: B009
        return key not in self.bound and (key not in self.values or next(alike) is node)

    def _renamed(self, token: Token, kinds: Iterable[str]) -> str | None:
        name = token.text.partition("*")[0]
        new = next((self.new[kind][name] for kind in kinds if name in self.new[kind]), None)
        first = name.partition("-")[0]  # only the first word of a conditional's name is replaced
        return new and new.removesuffix(name.removeprefix(first))

    def _operator(self) -> list[syntax.Declaration]:
        """Only a type that is called `operator` declares Selected by itself."""
        from sigma.language.parsing.parser import parse_file

        implicit = "operator" in self.own["type"] and "Selected" not in self.predicates
        name, kind = self.new["predicate"].get("Selected"), self.new["type"].get("operator")
        if not implicit or ("predicate", "Selected") in self.bound or (name, kind) == ("Selected", "operator"):
            return []
        text, at = f"\nPREDICATE {name}(state:state operator:{kind}!) closed", self.part.node.at
        sources = self.report.sources
        return parse_file(sources.add(sources.holding(at).name, text, [Origin(0, at, 0)]), self.report)


def _references(node: syntax.Declaration) -> list[tuple[Token, *tuple[str, ...]]]:
    """The types, predicates and conditionals that a declaration names, and itself, each with its possible kinds."""
    found: list[tuple[Token, *tuple[str, ...]]] = []
    if isinstance(node, syntax.Named):
        found.append((node.name, KINDS.get(type(node), "conditional")))
    if isinstance(node, syntax.Predicate):
        found += [(argument.type, "type") for argument in node.arguments]
    elif isinstance(node, syntax.Evidence):
        found += [(pattern.predicate, "predicate") for pattern in node.patterns]
    elif isinstance(node, syntax.Show):
        found += [(name, "predicate", "conditional") for name in node.names]
    elif isinstance(node, syntax.Conditional):
        found += [(pattern.predicate, "predicate") for pattern in (*node.conditions, *node.condacts, *node.actions)]
        pairs = zip(node.learning, node.learning[1:], strict=False)
        found += [(then.name, "predicate") for first, then in pairs if first.name.text.lower() in _OBJECTIVES]
        if node.function and node.function.same_as:
            found.append((node.function.same_as, "conditional"))
    return found


def flattened(declarations: Iterable[syntax.Declaration | Part]) -> list[syntax.Declaration]:
    return [each for node in declarations for each in (node.copies if isinstance(node, Part) else [node])]
