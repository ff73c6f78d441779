"""Which predicates hold Gaussians. It is told from the text alone, since their twins depend on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from sigma.language.checking.strata import reach
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import words_in
from sigma.piecewise.domains import Domain, is_unbounded

# Claims, from the weakest. A Gaussian can be converted for a piecewise function to read, and a grid can hold a written
# normal of one real, but neither can stand in for the other otherwise.
_READ_IN_PIECES, _LONE_NORMAL, _NOT_NORMAL, _NORMAL = range(4)


def is_normal(function: syntax.Function | None) -> bool:
    """Whether a body is the bare word `normal`, or normals."""
    body = function.body if function else None
    bare = isinstance(body, syntax.Token) and body.type == "NAME" and body.text.lower() == "normal"
    return bare or isinstance(body, syntax.Normals)


def gaussian_names(
    predicates: Mapping[str, syntax.Predicate],
    conditionals: Mapping[str, syntax.Conditional],
    evidence: Iterable[syntax.Pattern],
    types: Mapping[str, Domain],
) -> set[str]:
    """Predicates that share unbounded variables have one family, which the strongest claim on any of them decides."""
    unbounded = {
        name: {argument.name.text for argument in node.arguments if is_unbounded(types.get(argument.type.text))}
        for name, node in predicates.items()
    }
    links: dict[str, list[str]] = defaultdict(list)
    claims = [(_NOT_NORMAL, name) for name, node in predicates.items() if not _is_plain(node, unbounded[name])]
    for pattern in evidence if any(unbounded.values()) else ():
        terms = (term for name, term in pattern.bindings if name.text in unbounded.get(pattern.predicate.text, ()))
        claims += [(_NOT_NORMAL, pattern.predicate.text) for term in terms if isinstance(term, syntax.Span)]
    for node in conditionals.values():
        function = _holder(node, conditionals).function
        named = {token.text.strip("_") for token in node.function.variables} if node.function else set()
        uses = list(_uses(node, unbounded))
        is_lone = function and isinstance(function.body, syntax.Normals) and len({use[0] for use in uses}) == 1
        for variable, name, is_written, is_filtered in uses:
            key = f"{node.name.text} {'' if variable.strip('_') in named else variable}"
            links[key].append(name)
            links[name].append(key)
            if (is_filtered and is_written) or variable.strip("_") in named:
                piecewise = _NOT_NORMAL if is_written else _READ_IN_PIECES
                claims.append(((_LONE_NORMAL if is_lone else _NORMAL) if is_normal(function) else piecewise, name))
    claimed = ((claim, [name for own, name in claims if own == claim]) for claim in range(_NORMAL + 1))
    strongest = {name: claim for claim, names in claimed for name in reach(links, names)}
    return {n for n in unbounded if unbounded[n] and strongest.get(n, _NORMAL) in (_LONE_NORMAL, _NORMAL)}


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


def _uses(node: syntax.Conditional, unbounded: Mapping[str, set[str]]) -> Iterator[tuple[str, str, bool, bool]]:
    """Each name in an unbounded argument, with its predicate, whether that is written, and whether it is filtered."""
    for position, pattern in enumerate((*node.conditions, *node.condacts, *node.actions), -len(node.conditions)):
        name = pattern.predicate.text.removesuffix("*Next")
        for argument, term in pattern.bindings:
            value = term.variable if isinstance(term, syntax.Filtered) else term
            if argument.text in unbounded.get(name, ()) and isinstance(value, syntax.Token | syntax.Operation):
                yield from ((word.text, name, position >= 0, value is not term) for word in words_in(value))
