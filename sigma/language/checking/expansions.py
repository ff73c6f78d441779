"""What the expansions of options share. Each writes ordinary declarations as text, which is read like an import."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sigma.language.diagnostics import EXPANSION, Origin, Report
from sigma.language.parsing import syntax
from sigma.language.parsing.names import option, owner_of

# In a template, the start of a predicate's or a conditional's name, or of a field that holds one.
_OWN_NAME = re.compile(r"(?:(?<=\s)|(?<=\s-))(?!Time\(|Duration\()(?=[A-Z][a-z]\w*[({-]|\{(?:P|now|past)\})")


def filled(template: str, owner: str, fields: Mapping[str, object]) -> str:
    """A template with its fields filled in, and with its names made those of a part."""
    return _OWN_NAME.sub(owner, template).format(o=owner, **fields)


def with_option(declarations: Sequence[syntax.Declaration], name: str) -> dict[str, list[syntax.Predicate]]:
    """The predicates that have an option, by the part that they belong to."""
    nodes = {node.name.text: node for node in declarations if isinstance(node, syntax.Predicate) and option(node, name)}
    parts = defaultdict(list)
    for node in nodes.values():
        parts[owner_of(node.name.text)].append(node)
    return parts


def read_expansion(
    texts: Sequence[tuple[str, syntax.Predicate | None]],
    what: str,
    declarations: Sequence[syntax.Declaration],
    report: Report,
) -> list[syntax.Declaration]:
    """Each text comes with the predicate that errors and `why` cite for it."""
    if not texts:
        return []
    from sigma.language.parsing.parser import parse_file

    sources = [
        report.sources.add(EXPANSION, text, [Origin(0, node.name.at, 0)] if node else ()) for text, node in texts
    ]
    implied = [node for source in sources for node in parse_file(source, report)]
    declared = {(type(node), node.name.text) for node in implied if isinstance(node, syntax.Named)}
    for node in declarations:
        if isinstance(node, syntax.Named) and (type(node), node.name.text) in declared:
            report.error(node.name.at, f"{what} declares {node.name.text} itself", "choose another name")
    return implied


def listed(terms: Mapping[str, str]) -> str:
    return " ".join(f"{argument}:{term}" for argument, term in terms.items())
