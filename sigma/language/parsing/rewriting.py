"""Changes to the text of imported files, which are then read again. Places in them remain those that were written."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from sigma.language.authoring.writing import identifier, quote
from sigma.language.diagnostics import Origin, Report, Source
from sigma.language.parsing import spelling, syntax
from sigma.language.parsing.names import Names, Use, constants, signals_of, symbols_of
from sigma.language.parsing.syntax import Token

_WORD = re.compile(spelling.WORD)


class Rewriter:
    """Keeps a file's variables and symbols from being captured by the names of the model that imports it.

    `nodes` are the declarations to rewrite, and `names` what they would mean with no importer.
    """

    def __init__(self, nodes: Sequence[syntax.Declaration], names: Names, importer: Importer) -> None:
        self.nodes, self.names, self.report = nodes, names, importer.report
        # By start: the end of some text, what replaces it, and where that was written.
        self.edits: dict[int, tuple[int, str, int]] = {}
        self.uses = [list(names.uses(node)) for node in nodes]
        self.variables = list(map(names.variables, nodes, self.uses))
        self.listed = set[str]().union(*names.symbols.values())
        # The importer's parameters that the file uses where no variable could be, and so means throughout.
        self.borrowed = importer.parameters & {
            use.word.text
            for uses, variables in zip(self.uses, self.variables, strict=True)
            for use in uses
            if use.word.text not in variables and use.word.text not in self.listed
        }

    def replace(self, token: Token, text: str | None) -> None:
        """A predicate keeps any *Next that follows it."""
        source = self.report.sources.holding(token.at)
        word = _WORD.match(source.text, token.at - source.base)
        if text and word and text != word[0]:
            self.edits[token.at] = token.at + len(word[0]), text, token.at

    def delete(self, start: int, end: int) -> None:
        self.edits = {at: edit for at, edit in self.edits.items() if not start <= at < end} | {start: (end, "", start)}

    def rename_variables(self, index: int, captured: Collection[str], taken: Collection[str]) -> None:
        """Gives some variables of one declaration names that are not `taken`."""
        node, uses = self.nodes[index], self.uses[index]
        used, new = {*taken, *(use.word.text for use in uses)} if captured else set(), {}
        for name in sorted(captured):
            new[name] = identifier(f"{name}_", used)
            used.add(new[name])
        for use in uses:
            if use.role in ("term", "value", "operand"):
                self.replace(use.word, new.get(use.word.text))
        children = {f"_{old}_": f"_{name}_" for old, name in new.items()}
        for word in node.function.variables if isinstance(node, syntax.Conditional) and node.function else ():
            self.replace(word, new.get(word.text) or children.get(word.text))

    def symbols(self, index: int) -> list[Use]:
        """Those of one declaration that stand where a parameter or a variable could."""
        others = self.listed - self.variables[index].keys() - self.names.own["parameter"]
        return [u for u in self.uses[index] if u.role == "symbol" or (u.role == "operand" and u.word.text in others)]

    def rewritten(self) -> list[syntax.Declaration]:
        copies: dict[int, syntax.Declaration] = {}
        for source in {id(file): file for file in map(self.report.sources.holding, self.edits)}.values():
            copies |= self._reread(source)
        return [copies.get(node.at, node) for node in self.nodes]

    def _reread(self, source: Source) -> dict[int, syntax.Declaration]:
        """The new declarations, by where the old ones began."""
        from sigma.language.parsing.parser import parse_file

        sources, pieces, origins = self.report.sources, list[str](), list[Origin]()
        at, length, last = source.base, 0, source.base + len(source.text)
        edits = sorted((start, *edit) for start, edit in self.edits.items() if sources.holding(start) is source)
        for start, end, text, written in [*edits, (last, last, "", last)]:
            origins += [Origin(length, at, start - at), Origin(length + start - at, written, 0)]
            pieces += [sources.text(at, start), text]
            at, length = end, length + start - at + len(text)
        copy = sources.add(source.name, "".join(pieces), origins)
        return {copy.origin_of(node.at): node for node in parse_file(copy, self.report)}


class Importer:
    """The names of a whole model, which could capture those of the files that it imports."""

    def __init__(self, declarations: Sequence[syntax.Declaration], report: Report) -> None:
        self.symbols, self.taken, self.report = symbols_of(declarations), constants(declarations), report
        self.signals = signals_of(declarations)
        self.parameters = {node.name.text for node in declarations if isinstance(node, syntax.Parameter)}

    def without_capture(
        self, nodes: Sequence[syntax.Declaration], visible: Sequence[syntax.Declaration]
    ) -> Sequence[syntax.Declaration]:
        """The declarations of a plain import. Those that are `visible` are its own and its imports'."""
        names = Names(visible, self.signals)
        parameters = self.parameters - names.own["parameter"]
        overridden = (name for name in names.own["type"] if self.symbols.get(name) != names.symbols.get(name))
        symbols = {name: self.symbols.get(name, set()) for name in overridden}
        if not (parameters or symbols):
            return nodes
        rewriter = Rewriter(nodes, names, self)
        # A file that marks nothing as `default` may have been written to use its importer's parameters undeclared.
        is_part = any(getattr(node, "default", None) for node in visible)
        for index, variables in enumerate(rewriter.variables):
            captured = {name for name, types in variables.items() if any(name in symbols.get(t, ()) for t in types)}
            for name, types in variables.items():
                if name in parameters and name not in rewriter.borrowed and "" not in types:
                    captured.add(name)
                    if types and not is_part and names.symbols.keys().isdisjoint(types):
                        self._refuse(next(use.word for use in rewriter.uses[index] if use.word.text == name))
            rewriter.rename_variables(index, captured, self.taken)
            for word, _, kind in rewriter.symbols(index):
                if word.text in parameters or (kind in symbols and word.text not in symbols[kind]):
                    rewriter.replace(word, quote(word.text))
        return rewriter.rewritten()

    def _refuse(self, word: Token) -> None:
        name = word.text
        message = f"{name} is a variable in this file by itself, but the model that imports it has a parameter {name}"
        fix = f"rename one of them or, to mean the parameter, add PARAMETER {name} = 0 default to this file"
        self.report.error(word.at, message, fix)
