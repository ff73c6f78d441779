"""Saying why a cycle failed, in the model's own names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.compiler.inference.batched.networks import BatchedNetworks
from sigma.compiler.inference.ground.graphs import Network
from sigma.compiler.inference.ground.networks import GroundNetworks
from sigma.compiler.storage.stores import Layout, OpenRows, SignalStore
from sigma.errors import CycleError, LimitError
from sigma.graph.operators import sources_of_open
from sigma.language.authoring.writing import write_domain, write_term
from sigma.language.checking.declarative import REFUSALS
from sigma.language.checking.fresh import WANTED
from sigma.language.checking.strata import reach
from sigma.piecewise import Reals, label_of
from sigma.runtime.gaussian.faults import gaussian_cause
from sigma.runtime.machine import Machine
from sigma.runtime.reflection.faults import too_deep, too_large
from sigma.runtime.results.contents import Naming, row_key
from sigma.text import printable, some
from sigma.vm import header
from sigma.vm.inference import convergence
from sigma.vm.inference.batched.batches import MAX_INSTANCES
from sigma.vm.inference.questions.records import OVER_BUDGET
from sigma.vm.storage import row_buffers

# Names listed in one message.
MOST_NAMED = 12


def _listed(names: Iterable[str]) -> str:
    return some(dict.fromkeys(names), MOST_NAMED)


def cycle_error(machine: Machine, naming: Naming, where: str = "") -> CycleError:
    memory = machine.memory
    fault, detail = memory.item(header.FAULT), memory.item(header.FAULT_DETAIL)
    origin = machine.program.origin_of(memory.item(header.FAULT_AT))
    if fault == header.TOO_MANY_INSTANCES:
        batches = (i for i in machine.program.planner.linking.values() if isinstance(i, BatchInstances))
        name = next(batch.rule.name for batch in batches if batch.record == detail)
        raise LimitError(f"{name} has more instances with condacts than the {MAX_INSTANCES:,} that it can have")
    if fault == header.UNANSWERED and detail == OVER_BUDGET:
        raise LimitError(
            f"{where}{': ' if where else ''}the likeliest assignment needs more than the budget of"
            f" {machine.program.shape.budget:,} cells; give a larger budget, or more percepts"
        )
    if fault == header.UNANSWERED:
        cause = "the evidence is impossible"
    elif fault == header.IMPOSSIBLE:
        cause = _impossible(machine, detail, naming)
    elif fault == header.UNSETTLED:
        cause = _unsettled(machine, detail, origin, naming)
    elif fault == header.NOT_FINITE:
        cause = _not_finite(machine, origin)
    elif fault == header.NEGATIVE_SCORE:
        name = next((s.name for s in machine.program.stores.values() if getattr(s, "table", None) == detail), origin)
        cause = _negative_score(machine, name)
    elif fault == header.REAL_INSTANCES:
        cause = (
            f"{origin} has an instance for each real value that a fact holds; a signal can add those of exact points"
            " only, and condacts can take just one point. Read a distribution, or write * in place of the variable"
        )
    elif fault == header.GAUSSIAN:
        cause = gaussian_cause(machine, detail, origin)
    elif fault == header.TOO_DEEP:
        cause = too_deep(machine, detail, naming)
    elif fault == header.SEARCH_TOO_LARGE:
        raise LimitError(too_large(machine))
    elif fault == header.NO_SYMBOLS:
        cause = (
            f"{origin.removesuffix(WANTED)} gains instances from the symbols that fresh() makes in this cycle, so it"
            " might never have enough; bind each of its variables by a fact that holds of known symbols only"
        )
    elif fault in (header.UNRESOLVED, header.TOO_FAINT):
        cause = _unresolved(machine, origin, fault == header.TOO_FAINT)
    elif fault == header.TOO_FINE:
        name = next(
            f.name
            for f in machine.program.functions.values()
            if detail in (f.mixture.frames if f.mixture else [f.frame])
        )
        cause = (
            f"the examples of {name} lie closer together than so wide a type can tell apart; give it a type of about"
            " their size, or write them in smaller units"
        )
    elif fault == header.OUTSIDE_TYPE:
        cause = _outside_type(machine, detail, origin)
    elif fault == header.NEGATIVE_FACTOR and machine.program.model.conditionals[origin].condacts:
        cause = f"{origin} gives its condacts a negative weight"
    elif fault == header.PAST_THE_END:
        cause = (
            f"{origin} writes past the end of an open-ended type, and the *Next of what it writes has only this cycle's"
            " values. Hold the term at the end with clamp, or leave out whatever uses the *Next"
        )
    elif fault == header.NEGATIVE_FACTOR:
        cause = f"{origin} adds a negative term to a sum on a loop, which then has no least fixed point"
    else:
        cause = f"the function of {origin} has overflowed or become undefined; a smaller rate= may keep it finite"
    return CycleError(f"{where}{': ' if where else ''}cycle {memory.item(header.CYCLE) + 1}: {cause}")


def _unresolved(machine: Machine, origin: str, faint: bool) -> str:
    space, names = machine.program.space, (origin, f"{origin}*Next")
    rules = [rule for name in names for rule, _ in space.writers.get(name, ())]
    rules += [rule for name in names for rule in space.linkers.get(name, ())]
    sources = _listed(rule.name for rule in rules)
    if faint:
        return (
            f"{f'{origin}, which comes from {sources},' if rules else origin} rests on tails that are too faint for a"
            " grid, as after readings some 20 deviations or more from what was believed; check them, allow for more"
            " noise or for outliers, or write it with normal(mean, deviation), which is exact however far out"
        )
    what = f"{origin}, which comes from {sources}," if rules else f"what {origin} integrates"
    return (
        f"{what} cannot be held on a grid to within 1e-3; give the conditional fewer real variables or smoother"
        " functions, or write it with normal(mean, deviation), which needs no grid"
    )


def _negative_score(machine: Machine, name: str) -> str:
    program, writers = machine.program, machine.program.graph.writers
    stored = program.model.predicates[name].twin_of or name
    names = _listed(rule.name for written in (name, f"{name}*Next") for rule, _ in writers.get(written, ()))
    if program.stores[stored].is_scored:
        advice = f"{stored} can take one only if no action, condact or percept names {name}, and {stored} is no condact"
    else:
        advice = "only select=best and select=boltzmann can take one"
    return f"{name} got a negative score from {names}; {advice}"


def _network_at(machine: Machine, address: int) -> Network | None:
    groups = (group for group in machine.program.planner.networks.values() if isinstance(group, GroundNetworks))
    every = (network for group in groups for network in group.networks)
    return next((network for network in every if network.address == address), None)


def _row_text(store: OpenRows, indices: Mapping[int, int], naming: Naming) -> str:
    terms = [
        f"{argument.name}:{printable(str(label_of(domain, indices[position])))}"
        for position, argument in enumerate(store.predicate.arguments)
        if position in indices and not isinstance(domain := naming(argument.domain), Reals)
    ]
    return f"{store.name}({' '.join(terms)})"


def _indices(layout: Layout, number: int) -> dict[int, int]:
    return dict(zip(sorted(layout.positions), row_key(layout, number), strict=True))


def _evidence(machine: Machine, store: OpenRows, row: int, naming: Naming) -> Iterable[str]:
    """A row's percept, as it would be written."""
    for row_buffer, sign in ((store.seen, ""), (store.denied, "-")):
        low, high = machine.memory[row_buffer.supports + 2 * row :][:2].tolist()
        if high:
            value = _indices(store.columns, low) if high - low == 1 and not store.reals else {}
            yield sign + _row_text(store, _indices(store.rows, row) | value, naming)


def _perceived_near(
    machine: Machine, stores: Iterable[OpenRows], origin: OpenRows, row: int
) -> list[tuple[OpenRows, int]]:
    """The perceived rows whose indices are nearest to those of one row, in the types that they share with it."""
    centre, found = {origin.domains[p].name: index for p, index in _indices(origin.rows, row).items()}, []
    for store in stores:
        counts = [
            (row_buffer.touched, machine.memory.item(row_buffer.address + row_buffers.COUNT))
            for row_buffer in (store.seen, store.denied)
        ]
        rows = np.concatenate([machine.memory[start : start + count] for start, count in counts])
        distances = np.zeros(len(rows), np.int64)
        for position, stride, size in zip(store.rows.positions, store.rows.strides, store.rows.sizes, strict=True):
            if store.domains[position].name in centre:
                distances += abs(rows // stride % size - centre[store.domains[position].name])
        found += [(distances[k], store, int(rows[k])) for k in np.argsort(distances, kind="stable")[:MOST_NAMED]]
    return [(store, number) for _, store, number in sorted(found, key=lambda entry: entry[0])[:MOST_NAMED]]


def _involved(machine: Machine, detail: int, naming: Naming) -> str:
    """A batched network may have millions of rows, so it names the one that failed and the percepts nearest to it."""
    program, network, failed = machine.program, _network_at(machine, detail), ""
    if network:
        rows, conditionals = [(row.store, row.number) for row in network.rows], [f.name for f in network.factors]
        stores = list(dict.fromkeys(store for store, _ in rows))
    else:
        store = next(s for s in program.stores.values() if isinstance(s, OpenRows) and s.table == detail)
        row = machine.memory.item(header.FAULT_ROW)
        stores, rows, conditionals = [store], [(store, row)], []
        for group in program.planner.networks.values():
            if isinstance(group, BatchedNetworks) and store in group.stores:
                stores, conditionals = group.stores, [rule.name for rule in group.rules]
                rows = _perceived_near(machine, stores, store, row)
                failed = f" near {_row_text(store, _indices(store.rows, row), naming)}" if store.rows.size > 1 else ""
    conditionals += [rule.name for store in stores for rule, _ in program.graph.writers[store.name]]
    evidence = [text for store, row in rows for text in _evidence(machine, store, row, naming)]
    causes = {"percepts": evidence, "conditionals": conditionals}
    parts = [f"the {kind} {_listed(names)}" for kind, names in causes.items() if names]
    return f"{_listed(store.name for store in stores)}{failed}, given {' and '.join(parts)}"


def _impossible(machine: Machine, detail: int, naming: Naming) -> str:
    return f"the evidence is impossible: no value is left for {_involved(machine, detail, naming)}"


def _unsettled(machine: Machine, detail: int, origin: str, naming: Naming) -> str:
    if detail:
        return (
            f"loopy propagation did not settle in {convergence.MAX_ITERATIONS:,} iterations on "
            f"{_involved(machine, detail, naming)}; a larger budget may solve it exactly"
        )
    writers = _listed(rule.name for rule, _ in machine.program.graph.writers[origin])
    return f"the degrees of {origin} keep rising and do not settle, through {writers}"


def _outside_type(machine: Machine, detail: int, origin: str) -> str:
    rule = next(rule for rule in machine.program.graph.rules if rule.name == origin)
    position, number = divmod(detail, len(rule.actions))
    action = rule.actions[number]
    argument, term = rule.arguments(action)[position]
    domain, value = argument.domain, write_term(term, argument.domain)
    return (
        f"{origin} would lose a tuple of {action.predicate}, since {argument.name}:{value} leaves the type"
        f" {domain.name} = {write_domain(domain)}; widen the type, write clamp({value}) to stop at its end,"
        " or rule that case out with Where"
    )


def _not_finite(machine: Machine, origin: str) -> str:
    program, model = machine.program, machine.program.model
    for ending, refusal in REFUSALS.items():
        if origin.endswith(ending) and getattr(model.predicates.get(origin.removesuffix(ending)), "declarative", False):
            return refusal.format(origin.removesuffix(ending))
    ordered = [name for stratum in model.strata for name in stratum.predicates] + sorted(model.predicates)
    signals = [store for name in ordered if isinstance(store := program.stores[name], SignalStore)]
    peaks = {store.name: np.abs(machine.reals[store.sums : store.sums + store.size]).max() for store in signals}
    spoilt = next((name for name, peak in peaks.items() if not np.isfinite(peak)), None)
    rules = [rule for rule in program.graph.rules if rule.name == origin]
    if spoilt or not rules:  # failing all else, the signals were too large to add up
        spoilt = spoilt or max(peaks, key=peaks.__getitem__)
        rules = [rule for rule, _ in program.graph.writers[spoilt]]
    written = spoilt or _listed(action.predicate for rule in rules for action in rule.actions or rule.condacts)
    cause = (
        f"{_listed(rule.name for rule in rules) or 'a percept'} gave {written} a value that is infinite or undefined"
    )
    upstream = reach(
        sources_of_open(model, program.graph.rules), [c.predicate for rule in rules for c in rule.conditions]
    )
    feeding = rules + [rule for name in upstream for rule, _ in program.graph.writers[name]]
    weights = [function.name for rule in feeding if (function := program.space.function_of(rule)) and function.slopes]
    return (
        f"{cause}; it is fed by the weights of {_listed(weights)}, which a smaller rate= may keep in bounds"
        if weights
        else cause
    )
