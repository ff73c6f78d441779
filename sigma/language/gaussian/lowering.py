"""Checks the conditionals that meet Gaussians, and adds the hidden predicates and conditionals that they need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sigma.language import gaussian
from sigma.language.checking.scope import Scope
from sigma.language.gaussian.switches import HIDDEN, Switches, hidden_parts
from sigma.language.model import Conditional, Function, Predicate, Stratum, names_in, term_variables
from sigma.language.parsing import syntax
from sigma.piecewise.domains import Reals
from sigma.piecewise.gaussian import MOST_COMPONENTS

OTHER_ACTIONS = "*Others"


def room_for_components(conditionals: Iterable[Conditional]) -> int:
    """Mixtures arise only where a conditional that writes a Gaussian sums over a discrete variable."""
    summed = (c.variables[name] for c in conditionals if c.gaussian for name in c.unique)
    return 1 if all(isinstance(domain, Reals) for domain in summed) else MOST_COMPONENTS


def lower_gaussians(
    nodes: Mapping[str, syntax.Conditional],
    conditionals: dict[str, Conditional],
    functions: Mapping[str, Function],
    strata: tuple[Stratum, ...],
    scope: Scope,
) -> tuple[Stratum, ...]:
    """Changes the conditionals and the scope's predicates, and gives the strata with the hidden predicates in them."""
    if scope.report.errors or not any(predicate.gaussian for predicate in scope.predicates.values()):
        return strata
    scope.predicates = predicates = dict(scope.predicates)
    nodes = dict(nodes)
    for name in list(conditionals):
        _split_actions(name, nodes, conditionals, predicates)
    for name, conditional in conditionals.items():
        function = functions[conditional.use.function] if conditional.use else None
        written = (*conditional.condacts, *conditional.actions)
        if (function and function.normals) or any(predicates[pattern.predicate].gaussian for pattern in written):
            conditionals[name] = replace(conditional, gaussian=True)
            with scope.report:
                gaussian.RuleChecker(nodes[name], conditional, predicates).check(function)
    converted = _convert_conditions(nodes, conditionals, predicates, scope)
    if scope.report.errors:
        return strata
    ordered = [Stratum((hidden,)) for name, each in converted.items() if predicates[name].closed for hidden in each]
    for stratum in strata:
        ordered.append(_with_switches(stratum, conditionals, predicates))
        ordered += [Stratum((hidden,)) for name in stratum.predicates for hidden in converted.get(name, ())]
    return tuple(ordered)


def _split_actions(
    name: str,
    nodes: dict[str, syntax.Conditional],
    conditionals: dict[str, Conditional],
    predicates: Mapping[str, Predicate],
) -> None:
    """Give the other actions of a conditional that writes a Gaussian a conditional of their own, with no function."""
    node, whole = nodes[name], conditionals[name]
    kinds = [predicates[action.predicate].gaussian for action in whole.actions]
    others = [action for action, is_gaussian in zip(whole.actions, kinds, strict=True) if not is_gaussian]
    used = {name for p in (*whole.conditions, *others) for term in p.terms for name in term_variables(term)}
    used.update(name for action in others if action.expression for name in names_in("any", action.expression))
    read = {name for condition in whole.conditions for term in condition.terms for name in term_variables(term)}
    if not (others and any(kinds)) or whole.condacts or (whole.use and (used - read) & set(whole.use.variables)):
        return
    for title, kind in ((name, True), (name + OTHER_ACTIONS, False)):
        own = [k for k, is_gaussian in enumerate(kinds) if is_gaussian == kind]
        nodes[title] = replace(node, actions=[node.actions[k] for k in own])
        conditionals[title] = replace(whole, name=title, actions=tuple(whole.actions[k] for k in own))
    variables = {name: domain for name, domain in whole.variables.items() if name in used}
    unique = whole.unique & used
    conditionals[title] = replace(conditionals[title], use=None, variables=variables, unique=unique, place=HIDDEN)


def _convert_conditions(
    nodes: Mapping[str, syntax.Conditional],
    conditionals: dict[str, Conditional],
    predicates: dict[str, Predicate],
    scope: Scope,
) -> dict[str, list[str]]:
    """Gives the hidden predicates that each Gaussian is converted to."""
    room, converted, source = room_for_components(conditionals.values()), dict[str, list[str]](), ""
    for name, conditional in conditionals.items():
        if not conditional.gaussian and any(predicates[c.predicate].gaussian for c in conditional.conditions):
            converter = gaussian.Converter(nodes[name], conditional, scope, room)
            with scope.report:
                conditionals[name] = converter.convert()
            for hidden in converter.hidden:
                source = hidden.conversion.source if hidden.conversion else source
                predicates[hidden.name] = hidden
                converted.setdefault(source, []).append(hidden.name)
    return converted


def _with_switches(stratum: Stratum, conditionals: dict[str, Conditional], predicates: dict[str, Predicate]) -> Stratum:
    linking = [
        c for c in conditionals.values() if c.gaussian and c.condacts and c.condacts[0].predicate in stratum.predicates
    ]
    switches, names = Switches(linking, predicates), []
    for conditional in filter(switches.own, linking):
        conditionals[conditional.name] = conditional = replace(conditional, switches=switches.of(conditional))
        joint, ties = hidden_parts(conditional, predicates)
        predicates[joint.name] = joint
        conditionals.update({tie.name: tie for tie in ties})
        names.append(joint.name)
    return replace(stratum, predicates=(*stratum.predicates, *names))
