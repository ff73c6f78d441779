"""Which predicates hold Gaussians. It is told from the text alone, since their twins depend on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from sigma.language.checking.expressions import words_in
from sigma.language.checking.strata import reach
from sigma.language.parsing import syntax
from sigma.piecewise.domains import Domain, is_unbounded


def is_normal(function: syntax.Function | None) -> bool:
    """Whether a body is the bare word `normal`, or normals."""
    body = function.body if function else None
    bare = isinstance(body, syntax.Token) and body.type == "NAME" and body.text.lower() == "normal"
    return bare or isinstance(body, syntax.Normals)


def gaussian_names(
    predicates: Mapping[str, syntax.Predicate],
    conditionals: Mapping[str, syntax.Conditional],
    types: Mapping[str, Domain],
) -> set[str]:
    """Predicates that share unbounded variables have one family, which is Gaussian unless they need to be piecewise."""
    unbounded = {
        name: {argument.name.text for argument in node.arguments if is_unbounded(types.get(argument.type.text))}
        for name, node in predicates.items()
    }
    links: dict[str, list[str]] = defaultdict(list)
    normal: list[str] = []
    piecewise = [name for name, node in predicates.items() if unbounded[name] and not _is_plain(node, unbounded[name])]
    for node in conditionals.values():
        function = _holder(node, conditionals).function
        named = {token.text.strip("_") for token in node.function.variables} if node.function else set()
        for variable, name, is_filtered in _uses(node, unbounded):
            key = f"{node.name.text} {'' if variable.strip('_') in named else variable}"
            links[key].append(name)
            links[name].append(key)
            if is_filtered or variable.strip("_") in named:
                (normal if is_normal(function) else piecewise).append(name)
    others = reach(links, piecewise).keys() - reach(links, normal).keys()
    return {name for name, arguments in unbounded.items() if arguments and name not in others}


def _is_plain(node: syntax.Predicate, unbounded: set[str]) -> bool:
    return all((argument.name.text in unbounded) == (argument.mark is not None) for argument in node.arguments) and all(
        argument.mark.text == "%" for argument in node.arguments if argument.mark
    )


def _holder(node: syntax.Conditional, conditionals: Mapping[str, syntax.Conditional]) -> syntax.Conditional:
    seen = set[str]()
    while node.function and (other := node.function.same_as) and other.text in conditionals.keys() - seen:
        seen.add(other.text)
        node = conditionals[other.text]
    return node


def _uses(node: syntax.Conditional, unbounded: Mapping[str, set[str]]) -> Iterator[tuple[str, str, bool]]:
    """Each name in an unbounded argument, with its predicate, and whether a condact or action filters it."""
    for position, pattern in enumerate((*node.conditions, *node.condacts, *node.actions), -len(node.conditions)):
        name = pattern.predicate.text.removesuffix("*Next")
        for argument, term in pattern.bindings:
            value = term.variable if isinstance(term, syntax.Filtered) else term
            if argument.text in unbounded.get(name, ()) and isinstance(value, syntax.Token | syntax.Operation):
                yield from ((word.text, name, value is not term and position >= 0) for word in words_in(value))
