"""Checks functions: their tables, who shares them, and which uses teach them."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from msgspec.structs import replace

from sigma.language import gaussian
from sigma.language.checking.conditionals import function_variables, too_many_variables
from sigma.language.checking.learning import (
    Settings,
    as_weights,
    check_no_learning,
    default_prior,
    learning_of,
    read_learning,
    warn_of_idle_settings,
)
from sigma.language.checking.options import word_and_operands
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import AlreadyReported, Fault, suggest
from sigma.language.gaussian.family import is_normal
from sigma.language.model import Conditional, Function, Use, term_variables
from sigma.language.parsing import syntax
from sigma.language.tabulation.sampling import levelled
from sigma.language.tabulation.tabulating import Tabulator
from sigma.piecewise.domains import is_unbounded
from sigma.text import counted


def check_functions(
    nodes: Mapping[str, syntax.Conditional], conditionals: dict[str, Conditional], scope: Scope
) -> dict[str, Function]:
    """The model's functions. Each conditional that has one is given its `use`."""
    functions: dict[str, Function] = {}
    users: dict[str, list[syntax.Conditional]] = {}
    holders: dict[str, str] = {}
    for name, node in nodes.items():
        with scope.report:
            if node.function is None:
                check_no_learning(node, scope)
            elif _can_tabulate(node.function, conditionals[name]):
                if not node.function.same_as:
                    functions[name] = _function(node.function, conditionals[name], scope)
                users.setdefault(_holder(name, nodes, holders, scope), []).append(node)
    written = {action.predicate for c in conditionals.values() for action in c.actions if not action.negated}
    for name, function in functions.items():
        with scope.report:
            functions[name] = _with_uses(function, users[name], conditionals, written, scope)
    return functions


def _can_tabulate(node: syntax.Function, conditional: Conditional) -> bool:
    """Whether a function's variables are sound. If not, that has been reported with its conditional."""
    names, _ = function_variables(node)
    return len(conditional.variables.keys() & names) == len(names) and not too_many_variables(
        node, conditional.variables
    )


def _holder(name: str, nodes: Mapping[str, syntax.Conditional], holders: dict[str, str], scope: Scope) -> str:
    """Follows `same as` to the conditional that holds the entries. `holders` remembers the answers."""
    chain: dict[str, None] = {}
    while name not in holders and (function := nodes[name].function) and (other := function.same_as):
        chain[name] = None
        if scope.find("conditional", other, nodes).function is None:
            raise Fault(other.at, f"{other.text} has no function to share")
        if other.text in chain:
            raise Fault(other.at, f"same as goes round in a loop: {' -> '.join([*chain, other.text])}")
        name = other.text
    holder = holders.get(name, name)
    holders.update(dict.fromkeys(chain, holder))
    return holder


def _function(node: syntax.Function, conditional: Conditional, scope: Scope) -> Function:
    variables, children = function_variables(node)
    domains = [conditional.variables[variable] for variable in variables]
    tabulator = Tabulator(scope, f"the function {conditional.name}", node.at, variables, domains, children)
    place = scope.report.sources.place(node.at)
    if any(map(is_unbounded, domains)) and (is_normal(node) or _meets_gaussian(conditional, variables, scope)):
        if not is_normal(node):
            fix = "use the variable in an expression or in Where, or give a real child a normal"
            raise Fault(node.at, f"{tabulator.title} is not normal, so it cannot have the variable of a Gaussian", fix)
        with scope.shapes():
            table, normals = gaussian.NormalTabulator(conditional, variables, children, scope).tabulate(node)
        return Function(conditional.name, variables, children, table, None, None, normals.written, normals, place)
    with scope.shapes():
        if is_normal(node) or isinstance(node.body, syntax.Normals):
            table, random = (
                tabulator.table(gaussian.as_curves(node, tabulator.title, variables, domains, children)),
                None,
            )
        elif isinstance(node.body, syntax.Entries | syntax.Nested | syntax.Array):
            table, random = tabulator.table(node.body), None
        else:
            random = _random_range(node.body, len(variables), scope)
            table = tabulator.table(None)
    if random and children and (random[0] < 0 or random[1] == 0):
        raise Fault(node.body.at, f"the function {conditional.name} is a distribution, so random must draw above 0")
    return Function(conditional.name, variables, children, table, random, None, tabulator.informative, place=place)


def _meets_gaussian(conditional: Conditional, variables: Sequence[str], scope: Scope) -> bool:
    patterns = (*conditional.conditions, *conditional.condacts, *conditional.actions)
    terms = (term for p in patterns if scope.predicates[p.predicate].gaussian for term in p.terms)
    return not patterns or any(
        name in variables and is_unbounded(conditional.variables[name])
        for term in terms
        for name in term_variables(term)
    )


def _random_range(body: syntax.Value, variables: int, scope: Scope) -> tuple[float, float] | None:
    word, operands = word_and_operands(body)
    if word.lower() == "uniform" and not operands:
        return None
    if word.lower() != "random":
        regions = f"follow a value with its regions, such as <{' '.join('*' * variables)}>"
        fix = suggest(word, ("uniform", "random", "normal"), regions)
        raise Fault(body.at, f"expected entries, a list, uniform, random or same as, but found {word}", fix)
    if len(operands) not in (0, 2):
        raise Fault(body.at, "random takes a low and a high end, or nothing")
    low, high = map(scope.number, operands) if operands else (0.0, 1.0)
    if low > high:
        raise Fault(body.at, "the low end of random is above its high end")
    if high - low == float("inf"):
        raise Fault(body.at, "the range of random is too wide for its width to be a number")
    return low, high


def _with_uses(
    function: Function,
    users: list[syntax.Conditional],
    conditionals: dict[str, Conditional],
    written: Container[str],
    scope: Scope,
) -> Function:
    """`written` has the predicates that actions write."""
    settings: Settings = {}
    switched_off = set()
    failures = scope.report.failures
    for node in users:
        with scope.report:
            _check_use(function, node, conditionals[node.name.text], scope)
            if read_learning(node, function, settings, scope):
                switched_off.add(node.name.text)
    if scope.report.failures > failures:
        raise AlreadyReported
    has_entries = any(node.function and isinstance(node.function.body, syntax.Entries) for node in users)
    learning = learning_of(function, settings, has_entries, scope)
    if function.normals and learning and learning.rule != "natural":
        raise Fault(settings["rule"][1], f"the function {function.name} is normal, and learns by the natural rule")
    teachers = []
    for node in users:
        assert node.function is not None
        conditional, (variables, children) = conditionals[node.name.text], function_variables(node.function)
        teaches = learning is not None and conditional.name not in switched_off
        teaches = teaches and all(variables[child] in conditional.unique for child in children)
        conditionals[conditional.name] = replace(conditional, use=Use(function.name, variables, teaches))
        teachers += [conditionals[conditional.name]] * teaches
    if learning is None:
        return function
    if not teachers:
        warn_of_idle_settings(function, settings, len(switched_off) == len(users), scope)
        return function
    if learning.by_likelihood:
        uses = [conditionals[node.name.text] for node in users]
        learning = as_weights(function, learning, uses, settings["rule"][1], scope)
    elif "prior" not in settings:
        learning = replace(learning, prior=default_prior(function, teachers, written, scope))
    if learning.sketch and not function.normals:  # its entries only show what the sketch holds
        function = replace(function, table=levelled(function.table, function.children), informative=False)
    return replace(function, learning=learning)


def _check_use(function: Function, node: syntax.Conditional, conditional: Conditional, scope: Scope) -> None:
    assert node.function is not None
    variables, children = function_variables(node.function)
    at, name = node.function.at, function.name
    if len(variables) != len(function.variables):
        raise Fault(at, f"the function {name} has {counted(len(function.variables), 'variable')}, not {len(variables)}")
    for token, variable, domain in zip(node.function.variables, variables, function.table.domains, strict=True):
        if (own := conditional.variables[variable]) is not domain:
            raise Fault(token.at, f"{variable} has the type {own.name}, but the function {name} has {domain.name} here")
    if children != function.children:
        marked = (f"_{v}_" if i in function.children else v for i, v in enumerate(variables))
        raise Fault(at, f"the function {name} has other children than these", f"write Function({','.join(marked)})")
    if conditional.condacts and not children and (function.random or [function.table.values.min()])[0] < 0:
        raise Fault(at, f"the function {name} weighs condacts, so it cannot be negative")
