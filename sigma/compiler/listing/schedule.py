"""What a cycle does, in order, with its costs and with the reasons why any belief is approximate."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.gaussian import listing
from sigma.compiler.program import Program
from sigma.compiler.storage.functions import learned_axes
from sigma.graph.network import label_of
from sigma.graph.passes import PASSES
from sigma.graph.rules import Rule
from sigma.language.model import Stratum
from sigma.piecewise import Reals, varies
from sigma.text import counted, magnitude
from sigma.vm.reflection.records import BUILT_IN, SEARCHED, SHARED, TRACKED


def schedule_lines(program: Program) -> Iterator[str]:
    model, graph = program.model, program.graph
    yield from _section("Solve", [line for stratum in model.strata for line in _solving(program, stratum)])
    closed = [name for name, predicate in model.predicates.items() if predicate.closed]
    yield from _section("Decide", [line for name in closed for line in _deciding(program, name)])
    yield from _section("Reflect", list(_reflecting(program)))
    learning = [(function, function.learning) for function in model.functions.values() if function.learning]
    yield from _section("Learn", [
        f"{graph.node_of(function).id} {function.name}: {how.rule} {how.objective or 'rule'}, "
        f"{counted(program.space.every_function[function.name].size, 'cell')}"
        for function, how in learning
    ])  # fmt: skip
    yield from _section("Approximate", list(_approximations(program)) or ["nothing"])
    settings = {None: "", True: " (forced on)", False: " (off)"}
    passes = (name + settings[dict(graph.passes.settings).get(name)] for name in PASSES)
    yield from _section("Program", [
        f"{counted(len(program.code), 'word')} of code, {counted(program.size, 'cell')} of memory",
        f"{counted(program.space.agenda.count, 'task')}, which run only when what they wait for is written",
        f"passes: {', '.join(passes)}",
    ])  # fmt: skip


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    yield from (title, *(f"  {line}" for line in lines), "") if lines else ()


def _solving(program: Program, stratum: Stratum) -> Iterator[str]:
    space, networks = program.space, program.planner.networks[stratum]
    first, names = space.stores[stratum.predicates[0]], stratum.predicates
    gaussian = program.planner.gaussians.networks.get(stratum)
    if conversion := first.predicate.conversion:
        yield f"{space.graph.memory[first.name].id} {first.name}: {conversion.source}, converted for a condition"
    if not (networks or (gaussian and gaussian.instances) or any(space.writers[name] for name in names)):
        return
    notes = [first.predicate.kind, *["least fixed point"] * stratum.recursive]
    notes += ["maintained incrementally"] * (first.name in space.kept) + ["on demand"] * space.is_lazy(first)
    yield f"{', '.join(f'{space.graph.memory[name].id} {name}' for name in names)}: {', '.join(notes)}"
    yield from (line for name in names for line in _joins(program, name))
    yield from (f"  {line}" for line in (listing.describe(gaussian) if gaussian else ()))
    yield from (f"  {line}" for line in (networks.describe() if networks else ()))


def _deciding(program: Program, name: str) -> Iterator[str]:
    predicate, joins = program.model.predicates[name], list(_joins(program, name))
    if joins or f"{name}*Next" in program.stores:
        selection = f", select={predicate.select}" if predicate.select else ""
        yield f"{program.graph.memory[name].id} {name}: {predicate.kind}{selection}"
        yield from joins


def _reflecting(program: Program) -> Iterator[str]:
    if not (reflector := program.planner.reflector):
        return
    options, own = reflector.options, [e for e in reflector.extents if e.roles & TRACKED and not e.roles & BUILT_IN]
    yield from [f"substates, to a depth of {options.impasses:,}"] * bool(options.impasses)
    yield from [f"breadth-first search, {counted(options.lookahead, 'operator')} ahead"] * bool(options.lookahead)
    yield from ["chunking"] * options.chunking
    for what, role in (
        ("shared by all states", SHARED),
        ("telling imagined states apart", SEARCHED * bool(options.lookahead)),
    ):
        if names := dict.fromkeys(extent.store.name for extent in own if extent.roles & role):
            yield f"{what}: {', '.join(names)}"


def _joins(program: Program, name: str) -> Iterator[str]:
    graph = program.graph
    for rule in dict.fromkeys(rule for rule, _ in graph.writers[name]):
        steps = [f"{node.id} {label_of(rule, part)}" for node, part in graph.paths[rule.name]]
        indexed = ", if its constants are found" if graph.branches.get(rule, graph.root) is not graph.root else ""
        yield f"  {rule.name}: {' > '.join(steps)}; at most {_matches(rule)}{indexed}"


def _matches(rule: Rule) -> str:
    open_ended = [domain for domain in rule.variables.values() if isinstance(domain, Reals) or varies(domain)]
    count = math.prod(
        domain.size for domain in rule.variables.values() if not (isinstance(domain, Reals) or varies(domain))
    )
    return f"{magnitude(count)} match{'es' * (count != 1)}" + "".join(f" x {domain.name}" for domain in open_ended)


def _approximations(program: Program) -> Iterator[str]:
    space = program.space
    yield from listing.approximations(program.planner.gaussians)
    for table in space.tables():
        if table.function.table.fitted and not table.start:
            yield f"{table.name} has a function or filter that is not piecewise linear"
        if table.mixture:
            yield f"{table.name} learns a mixture of Gaussians, which is integrated on a grid"
        elif learned_axes(table.function):
            yield f"{table.name} learns a table of pieces over a real"
    for name, degree in space.degrees.working.items():
        if pieces_for(degree) and not space.model.predicates[name].hidden:
            yield f"{name} is no polynomial of low degree on each piece, so it is sampled on a grid"
        elif space.degrees.is_refined(name):
            yield f"{name} is a sum of reals, which is sampled on a grid if they have many pieces"
    for rule in space.rules:
        reals = [name for name in rule.variables if rule.is_real(name)]
        degrees = {
            name: space.degrees.of_variable(rule, name, action) for name in reals for action in rule.actions or [None]
        }
        yield from (
            f"{rule.name} integrates over {name} on a grid" for name, degree in degrees.items() if pieces_for(degree)
        )
    for networks in filter(None, program.planner.networks.values()):
        yield from (line for line in networks.describe() if "approximate" in line)
