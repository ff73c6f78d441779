"""Checks functions: their tables, who shares them, and how they learn."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from sigma.language import syntax
from sigma.language.conditionals import function_variables, is_open_distribution
from sigma.language.declarations import named_options
from sigma.language.diagnostics import AlreadyReported, Fault, counted, suggest
from sigma.language.limits import MAX_FUNCTION_VARIABLES
from sigma.language.model import Affine, Conditional, Function, Learning, Term, Use, Variable
from sigma.language.scope import Scope
from sigma.language.syntax import Token
from sigma.language.tabulating import Tabulator

_DEFAULT_RATES = {"gradient": 0.05, "maximize": 0.01, "minimize": 0.01}
_OBJECTIVES = ("maximize", "minimize")
_SETTINGS = {
    "natural": ("rate", "prior"),
    "gradient": ("rate", "smoothing"),
    "maximize": ("rate",),
    "minimize": ("rate",),
}

# The value of each field of Learning that was written, and where.
Settings = dict[str, tuple[Any, int]]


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
                _check_no_learning(node, scope)
            elif _can_tabulate(node.function, conditionals[name]):
                if not node.function.same_as:
                    functions[name] = _function(node.function, conditionals[name], scope)
                users.setdefault(_holder(name, nodes, holders, scope), []).append(node)
    for name, function in functions.items():
        with scope.report:
            functions[name] = _with_uses(function, users[name], conditionals, scope)
    return functions


def _check_no_learning(node: syntax.Conditional, scope: Scope) -> None:
    if node.learning:
        harmless = all(option.name.text.lower() == "off" for option in node.learning)
        say = scope.report.warn if harmless else scope.report.error
        say(node.learning[0].name.at, f"{node.name.text} has Learning, but no Function", "add one, or remove Learning")


def _can_tabulate(node: syntax.Function, conditional: Conditional) -> bool:
    """Whether a function's variables are sound. If not, that has been reported with its conditional."""
    names, _ = function_variables(node)
    return len(conditional.variables.keys() & names) == len(names) <= MAX_FUNCTION_VARIABLES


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
    with scope.shapes():
        if isinstance(node.body, syntax.Entries | syntax.Nested | syntax.Array):
            table, random = tabulator.table(node.body), None
        else:
            random = _random_range(node.body, len(variables), scope)
            table = tabulator.table(None)
    if random and children and (random[0] < 0 or random[1] == 0):
        raise Fault(node.body.at, f"the function {conditional.name} is a distribution, so random must draw above 0")
    return Function(conditional.name, variables, children, table, random, place=scope.report.sources.place(node.at))


def _random_range(body: syntax.Value, variables: int, scope: Scope) -> tuple[float, float] | None:
    word, operands = (body.text, []) if isinstance(body, Token) else (body.operator, body.operands)
    if word.lower() == "uniform" and not operands:
        return None
    if word.lower() != "random":
        regions = f"follow a value with its regions, such as <{' '.join('*' * variables)}>"
        fix = suggest(word, ("uniform", "random"), regions)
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
    function: Function, users: list[syntax.Conditional], conditionals: dict[str, Conditional], scope: Scope
) -> Function:
    settings: Settings = {}
    switched_off = set()
    failures = scope.report.failures
    for node in users:
        with scope.report:
            _check_use(function, node, conditionals[node.name.text], scope)
            if _read_learning(node.learning, settings, scope):
                switched_off.add(node.name.text)
    if scope.report.failures > failures:
        raise AlreadyReported
    learning = _learning(function, settings, scope)
    taught = False
    for node in users:
        assert node.function is not None
        conditional, (variables, children) = conditionals[node.name.text], function_variables(node.function)
        teaches = learning is not None and conditional.name not in switched_off
        teaches = teaches and all(variables[child] in conditional.unique for child in children)
        conditionals[conditional.name] = replace(conditional, use=Use(function.name, variables, teaches))
        taught |= teaches
    return replace(function, learning=learning) if taught else function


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


def _read_learning(options: list[syntax.Option], settings: Settings, scope: Scope) -> bool:
    """Adds one use's options to those of its function, and tells whether that use is switched off."""
    written: list[tuple[str, Any, int]] = []
    others, remaining = [], iter(options)
    for option in remaining:
        if (rule := option.name.text.lower()) in _OBJECTIVES and option.value is None:
            objective = _objective(option.name, next(remaining, None), scope)
            written += [("rule", rule, option.name.at), ("objective", objective, option.name.at)]
        else:
            others.append(option)
    named = named_options(others, flags=("off", *_OBJECTIVES), settings=("rule", "rate", "prior", "smoothing"))
    written += [(name, _setting(name, o.value, scope), o.name.at) for name, o in named.items() if o.value is not None]
    for name, value, at in written:
        if (first := settings.setdefault(name, (value, at)))[0] != value:
            message = f"this function is given the {name} {value} here, but {first[0]} on line"
            raise Fault(at, f"{message} {scope.report.sources.place(first[1]).line}", "options apply to all its uses")
    return "off" in named


def _objective(keyword: Token, option: syntax.Option | None, scope: Scope) -> str:
    if option is None or option.value is not None:
        raise Fault(keyword.at, f"{keyword.text} needs the name of a signal")
    predicate = scope.predicate(option.name)
    if predicate.kind != "signal" or predicate.arguments:
        fix = "add it up into a signal with no arguments, and name that"
        raise Fault(option.name.at, f"the objective {predicate.name} must be a signal with no arguments", fix)
    return predicate.name


def _setting(name: str, value: syntax.Value, scope: Scope) -> str | float:
    if name == "rule":
        word = value.text if isinstance(value, Token) else value.operator
        if word.lower() not in ("natural", "gradient"):
            raise Fault(value.at, f"unknown rule {word}", suggest(word, _SETTINGS, "use natural or gradient"))
        return word.lower()
    with scope.shapes() if name == "prior" else nullcontext():  # a prior's weight is where its counts start
        number = scope.number(value)
    if number < 0:
        raise Fault(value.at, f"{name} cannot be negative")
    return number


def _learning(function: Function, settings: Settings, scope: Scope) -> Learning | None:
    values = {name: value for name, (value, _) in settings.items()}
    rule = values.setdefault("rule", "natural")
    if rule in _OBJECTIVES and function.children:
        message = f"the function {function.name} has a child, so it learns a distribution and cannot {rule}"
        raise Fault(settings["rule"][1], message, "remove the _ around its child")
    if rule not in _OBJECTIVES and not function.children:
        if settings:
            message = f"the function {function.name} has neither a child nor an objective, so it does not learn"
            scope.report.warn(min(at for _, at in settings.values()), message, "mark a child, as in _v_")
        return None
    for name in settings.keys() - {"rule", "objective", *_SETTINGS[rule]}:
        scope.report.warn(settings[name][1], f"{name} has no effect under {rule}", "remove it")
    values.setdefault("rate", _DEFAULT_RATES.get(rule))
    return Learning(**values)


def check_backups(
    nodes: Mapping[str, syntax.Conditional],
    conditionals: Mapping[str, Conditional],
    functions: Mapping[str, Function],
    scope: Scope,
) -> None:
    """Each action of a backup on an open distribution must be on the child of a function that learns."""
    backups = [conditional for conditional in conditionals.values() if conditional.backup]
    taught = {p for c in conditionals.values() for p in _child_predicates(c, functions, scope)} if backups else set()
    for backup in backups:
        for node, action in zip(nodes[backup.name].actions, backup.actions, strict=True):
            if is_open_distribution(scope.predicates[action.predicate]) and action.predicate not in taught:
                message = (
                    f"{backup.name} reads and writes one open distribution, so it is a backup and only teaches, "
                    f"but no function learns {action.predicate}"
                )
                fix = f"give {action.predicate} a function with a child, or write to another predicate"
                scope.report.error(node.at, message, fix)


def _child_predicates(conditional: Conditional, functions: Mapping[str, Function], scope: Scope) -> list[str]:
    if conditional.use is None or not conditional.use.teaches:
        return []
    children = {conditional.use.variables[child] for child in functions[conditional.use.function].children}
    return [
        pattern.predicate
        for pattern in (*conditional.conditions, *conditional.condacts)
        for argument, term in zip(scope.predicates[pattern.predicate].arguments, pattern.terms, strict=True)
        if argument.unique and children.intersection(_variables_of(term))
    ]


def _variables_of(term: Term) -> list[str]:
    if isinstance(term, Affine):
        return [name for name, _ in term.coefficients]
    return [term.name] if isinstance(term, Variable) else []
