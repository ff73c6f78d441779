"""Checks the options of `Learning:`, and that each backup has something to teach."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from msgspec.structs import replace

from sigma.language.authoring.writing import write_table
from sigma.language.checking.conditionals import function_variables
from sigma.language.checking.options import named_options, word_and_operands
from sigma.language.checking.predicates import is_open_distribution
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault, suggest
from sigma.language.model import LIKELIHOOD, Conditional, Function, Learning, Pattern, Table, term_variables
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token
from sigma.language.tabulation.tabulating import Tabulator, slopes
from sigma.piecewise.domains import Integers, Reals

# The examples that a function's written numbers count for, so that its first step is about the gradient rule's rate.
WRITTEN_PRIOR = 20.0
# The precision with which a weight that learns by likelihood starts: 1 over the variance of a Gaussian prior.
WEIGHT_PRIOR = 0.1

_DEFAULT_RATES = {"gradient": 0.05, "maximize": 0.01, "minimize": 0.01}
_OBJECTIVES = ("maximize", "minimize")
_RULES = ("natural", "gradient")
_ON_RULES = "use natural or gradient; an objective is written without rule=, as in minimize Error"
_SETTINGS = {
    "natural": ("rate", "prior", "sketch"),
    "gradient": ("rate", "smoothing", "updates"),
    "maximize": ("rate",),
    "minimize": ("rate",),
}

# The value of each field of Learning that was written, and where.
Settings = dict[str, tuple[Any, int]]


def check_no_learning(node: syntax.Conditional, scope: Scope) -> None:
    if node.learning:
        harmless = all(option.name.text.lower() == "off" for option in node.learning)
        say = scope.report.warn if harmless else scope.report.error
        say(node.learning[0].name.at, f"{node.name.text} has Learning, but no Function", "add one, or remove Learning")


def read_learning(node: syntax.Conditional, function: Function, settings: Settings, scope: Scope) -> bool:
    """Adds one use's options to those of its function, and tells whether that use is switched off."""
    written: list[tuple[str, Any, int]] = []
    others, remaining = [], iter(node.learning)
    for option in remaining:
        if (rule := option.name.text.lower()) in _OBJECTIVES and option.value is None:
            objective = _objective(option.name, next(remaining, None), scope)
            written += [("rule", rule, option.name.at), ("objective", objective, option.name.at)]
        else:
            others.append(option)
    named = named_options(
        others, flags=("off", *_OBJECTIVES), settings=("rule", "rate", "prior", "smoothing", "updates", "sketch")
    )
    for name, option in named.items():
        if name == "sketch":
            written.append((name, _sketch(option, node, function, scope), option.name.at))
        elif option.table:
            written.append((name, _counts(option.table, node, function, scope), option.name.at))
        elif option.value:
            written.append((name, _setting(name, option.value, scope), option.name.at))
    for name, value, at in written:
        first, first_at = settings.setdefault(name, (value, at))
        if first is not value and (here := _shown(value, function)) != (there := _shown(first, function)):
            message = f"this function is given the {name} {here:.60} here, but {there:.60} on line"
            raise Fault(at, f"{message} {scope.report.sources.place(first_at).line}", "options apply to all its uses")
    return "off" in named


def _shown(value: str | float | Table, function: Function) -> str:
    return write_table(value, function.variables) if isinstance(value, Table) else str(value)


def _counts(
    body: syntax.Entries | syntax.Nested | syntax.Array, node: syntax.Conditional, function: Function, scope: Scope
) -> Table:
    """The table of a `prior=`, which has a count for each row."""
    assert node.function
    variables, children = function_variables(node.function)
    parents = [position for position in range(len(variables)) if position not in children]
    parents = sorted(function.normals.discrete) if function.normals else parents
    names, domains = [variables[p] for p in parents], [function.table.domains[p] for p in parents]
    with scope.shapes():
        table = Tabulator(scope, f"the prior of {function.name}", body.at, names, domains).table(body)
    if table.values.min() < 0:
        raise Fault(body.at, "prior cannot be negative")
    return table


def _sketch(option: syntax.Option, node: syntax.Conditional, function: Function, scope: Scope) -> Table:
    """The table of a `sketch=`, whose last axis numbers the cells of a row."""
    assert node.function
    body, domains = option.table, function.table.domains
    variables, children = function_variables(node.function)
    length = body.values.shape[-1] if isinstance(body, syntax.Array) else 0
    if isinstance(body, syntax.Entries) and body.entries[-1].regions:
        last = body.entries[-1].regions[-1]
        length = int(last.text) + 1 if isinstance(last, Token) and last.text.isdecimal() else 0
    if not (length and children and any(isinstance(domain, Reals) for domain in domains)):
        raise Fault(
            option.name.at, "sketch is for a learned function of reals, and is written by exporting it", "remove it"
        )
    rows = [p for p, domain in enumerate(domains) if p not in children and not isinstance(domain, Reals)]
    names, axes = (
        [*(variables[p] for p in rows), "cell"],
        [*(domains[p] for p in rows), Integers("cell", 0, length - 1)],
    )
    with scope.shapes():
        return Tabulator(scope, f"the sketch of {function.name}", option.name.at, names, axes).table(body)


def _objective(keyword: Token, option: syntax.Option | None, scope: Scope) -> str:
    if option is None or option.value is not None:
        raise Fault(keyword.at, f"{keyword.text} needs the name of a signal")
    if option.name.text == LIKELIHOOD and LIKELIHOOD not in scope.predicates:
        if keyword.text.lower() != "maximize":
            raise Fault(keyword.at, f"{LIKELIHOOD} has no minimum", f"write maximize {LIKELIHOOD}")
        return LIKELIHOOD
    if option.name.text not in {*scope.predicates, *scope.broken} and (fix := suggest(option.name.text, [LIKELIHOOD])):
        raise Fault(
            option.name.at, f"unknown predicate {option.name.text}", suggest(option.name.text, scope.predicates, fix)
        )
    predicate = scope.predicate(option.name)
    if predicate.kind != "signal" or predicate.arguments:
        fix = "add it up into a signal with no arguments, and name that"
        raise Fault(option.name.at, f"the objective {predicate.name} must be a signal with no arguments", fix)
    return predicate.name


def _setting(name: str, value: syntax.Value, scope: Scope) -> str | float:
    if name == "rule":
        word, _ = word_and_operands(value)
        if word.lower() not in _RULES:
            raise Fault(value.at, f"unknown rule {word}", suggest(word, _RULES, _ON_RULES))
        return word.lower()
    with scope.shapes() if name in ("prior", "updates") else nullcontext():  # they are where its counts start
        number = scope.number(value)
    if number < 0:
        raise Fault(value.at, f"{name} cannot be negative")
    return number


def _suits_gradient(function: Function, settings: Settings, has_entries: bool) -> bool:
    """Over a real, that rule's step and floor depend on the units and the pieces, so the model must state them."""
    reals = [position for position, cuts in enumerate(function.table.cuts) if cuts]
    stated = settings.keys() & {"smoothing", "updates"} or (has_entries and "rate" in settings)
    exported = settings.keys() & {"sketch", "prior"}
    level = not (function.table.fitted or slopes(function.table.values, set(reals).difference(function.children)))
    return not reals or bool(stated and level and not exported)


def learning_of(function: Function, settings: Settings, has_entries: bool, scope: Scope) -> Learning | None:
    values = {name: value for name, (value, _) in settings.items()}
    rule = values.setdefault("rule", "natural")
    if rule in _OBJECTIVES and function.children:
        message = f"the function {function.name} has a child, so it learns a distribution and cannot {rule}"
        raise Fault(settings["rule"][1], message, "remove the _ around its child")
    if rule not in _OBJECTIVES and not function.children:
        if settings:
            message = f"the function {function.name} has neither a child nor an objective, so it does not learn"
            fix = "for a distribution, mark a child, as in _v_; for weights, name an objective, as in "
            fix += f"maximize {LIKELIHOOD} or minimize Error"
            scope.report.warn(min(at for _, at in settings.values()), message, fix)
        return None
    by_likelihood = values.get("objective") == LIKELIHOOD and LIKELIHOOD not in scope.predicates
    values.setdefault("rate", None if by_likelihood else _DEFAULT_RATES.get(rule))
    if rule == "gradient" and not function.normals and not _suits_gradient(function, settings, has_entries):
        values["rule"], values["for_gradient"] = (rule := "natural"), True
    for name in settings.keys() - {"rule", "objective", *_SETTINGS[rule], *["prior"] * by_likelihood}:
        scope.report.warn(settings[name][1], f"{name} has no effect under {rule}", "remove it")
    if by_likelihood:
        return Learning(**{"prior": WEIGHT_PRIOR, **values}, by_likelihood=True)
    return Learning(**values)


def as_weights(function: Function, learning: Learning, users: Sequence[Conditional], at: int, scope: Scope) -> Learning:
    """Weights that learn by likelihood are positive, unless all that they write is signals."""
    kinds = {scope.predicates[p.predicate].kind for user in users for p in (*user.condacts, *user.actions)}
    if kinds != {"signal"} and (function.random or [function.table.values.min()])[0] < 0:
        fix = "start them at 1, as uniform does; only weights that feed signals alone may have any sign"
        raise Fault(at, f"the weights of {function.name} move in the logarithm, so they cannot be negative", fix)
    return replace(learning, logarithmic=kinds != {"signal"})


def warn_of_idle_settings(function: Function, settings: Settings, switched_off: bool, scope: Scope) -> None:
    """For a function that no use teaches."""
    for name, (_, at) in list(settings.items())[:1]:
        cause = "it is switched off" if switched_off else "its child fills no unique argument of a condition or condact"
        fix = "remove off for it to learn" if switched_off else "put the child in a condact, for it to learn"
        message = f"the function {function.name} does not learn, since {cause}, so its {name} has no effect"
        scope.report.warn(at, message, f"{fix}, or leave only Learning: off")


def default_prior(function: Function, teachers: Sequence[Conditional], written: Container[str], scope: Scope) -> float:
    """Written numbers are knowledge, unless targets teach the function: they are then a first guess at a value."""
    if not function.informative:
        return 1.0
    for teacher in () if function.normals else teachers:
        on_condacts = _holding_child(teacher.condacts, teacher, function, scope)
        for name in on_condacts or _holding_child(teacher.conditions, teacher, function, scope):
            if name in written and not scope.predicates[name].closed:
                return 1.0
    return WRITTEN_PRIOR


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
        for node, action in zip(nodes[backup.name].actions, backup.actions, strict=False):
            if is_open_distribution(scope.predicates[action.predicate]) and action.predicate not in taught:
                message = (
                    f"{backup.name} reads and writes one open distribution, so it is a backup and only teaches, "
                    f"but no function learns {action.predicate}"
                )
                fix = "to change a belief, write to another predicate; "
                fix += f"to teach, give {action.predicate} a function with a child"
                scope.report.error(node.at, message, fix)


def _child_predicates(conditional: Conditional, functions: Mapping[str, Function], scope: Scope) -> list[str]:
    if conditional.use is None or not conditional.use.teaches:
        return []
    patterns = (*conditional.conditions, *conditional.condacts)
    return _holding_child(patterns, conditional, functions[conditional.use.function], scope)


def _holding_child(patterns: Sequence[Pattern], user: Conditional, function: Function, scope: Scope) -> list[str]:
    """The predicates of the patterns that have a child of the function in a unique argument."""
    assert user.use
    children = {user.use.variables[child] for child in function.children}
    return [
        pattern.predicate
        for pattern in patterns
        for argument, term in zip(scope.predicates[pattern.predicate].arguments, pattern.terms, strict=True)
        if argument.unique and children.intersection(term_variables(term))
    ]
