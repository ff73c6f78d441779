"""Solving a batched network, by the first method that suits its present instances.

A forest of unary and pairwise factors takes two passes, and a chain of small slices the frontier algorithm. Any other
graph is split into components, each of which is solved by bucket elimination if that fits the budget, and else by loopy
propagation. As for a ground network, each runs on floats, and again in the log domain if one left their range.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import header
from sigma.vm.addressing import RANGE, Cell
from sigma.vm.header import FAULT, LOG_EVIDENCE, MODE, ON_DEMAND, STAMP, WEIGHING
from sigma.vm.inference import rows
from sigma.vm.inference.batched import (
    batches,
    buckets,
    chains,
    factors,
    forests,
    graphs,
    loopy,
    ordering,
    slices,
    two_pass,
)
from sigma.vm.inference.batched.batches import (
    Batch,
    Condact,
    Member,
    Network,
    batches_of,
    begin_total,
    log_total,
    members_of,
)
from sigma.vm.inference.batched.chains import BELIEFS, MESSAGES, TOTAL_ONLY
from sigma.vm.inference.batched.graphs import Component, Factor, Node
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import row_buffers
from sigma.vm.tensor import live
from sigma.vm.tensor.log_domain import LOG_DOMAIN

# A plate is solved a component at a time if it has more than this many instances for each that evidence touches.
SPARSE = 16
# In place of an arithmetic, if a method has found that it would cost too much.
DECLINED = -1


@fallible
@kernel
def begin(code: Ints, ints: Ints, reals: Reals, network: Cell) -> None:
    """Count the instances, and narrow the rows of the factors that are about to be built."""
    for slot in batches_of(ints, network):
        batch = ints[slot]
        if not batches.measure(ints, batch):
            return
        for condact in batches.condacts_of(ints, batch):
            member = ints[condact + Condact.MEMBER]
            is_narrowed = ints[batch + Batch.IS_BUILT] != 0 and ints[batch + Batch.ENTRY_SIZE] != 0
            for number in range(ints[batch + Batch.COUNT] * is_narrowed):
                row = batches.row_of(ints, batch, number, condact)
                narrowed = ints[member + Member.NARROWED] + row * RANGE
                batches.gather(code, ints, reals, member, row, batches.local_at(ints, member, row), narrowed, True)
    ints[network + Network.BEGUN], ints[network + Network.SOLVED_COMPONENTS] = ints[STAMP], 0


@inlined
def _written(code: Ints, ints: Ints, distribution: int, last_field: int) -> int:
    """The rows that have something in a distribution's row buffers, from its percepts up to some field."""
    count = 0
    for field in range(rows.PERCEPTS, last_field + 1):
        count += ints[code[distribution + field] + row_buffers.COUNT] if code[distribution + field] != 0 else 0
    return count


@inlined
def _rows_written(code: Ints, ints: Ints, network: int, last_field: int) -> int:
    count = 0
    for member in members_of(ints, network):
        count += _written(code, ints, ints[member + Member.DISTRIBUTION], last_field)
    return count


@kernel
def _weigh_barren(code: Ints, ints: Ints, reals: Reals, network: int) -> bool:
    """If everything is barren, the partition function is that of the rows that are no factor's child."""
    barren, log = True, 0.0
    for member in members_of(ints, network):
        barren &= ints[member + Member.IS_BARREN] != 0
        log += ints[member + Member.LINKED_ROWS] * np.log(batches.breadth(code, ints, member))
    if barren:
        for slot in batches_of(ints, network):
            batch = ints[slot]
            log += ints[batch + Batch.COUNT] * np.log(batches.flat_weight(code, ints, batch))
        reals[network + Network.LOG_NORMALISER] = log
    return barren


@inlined
def _has_normaliser(code: Ints, ints: Ints, reals: Reals, network: int) -> bool:
    """Whether it is known, or needs no messages."""
    known = ints[network + Network.NORMALISER_VERSION] == ints[network + Network.VERSION]
    return known or ints[network + Network.NORMALISED] == ints[STAMP] or _weigh_barren(code, ints, reals, network)


@inlined
def _keep_normaliser(ints: Ints, network: int) -> None:
    fixed = ints[network + Network.HAS_FIXED_NORMALISER]
    ints[network + Network.NORMALISER_VERSION] = ints[network + Network.VERSION] * fixed
    ints[network + Network.NORMALISED] = ints[STAMP]


@kernel
def pass_on_all(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool, goal: int) -> int:
    """On a forest or a chain. Leaves the network's total in TOTAL, and gives the arithmetic that it took."""
    arithmetic = ints[network + Network.ARITHMETIC]
    left_range()
    while True:
        begin_total(reals)
        if ints[network + Network.IS_FOREST] == 0 or goal == MESSAGES:
            if not chains.solve(code, ints, reals, network, perceiving, goal, arithmetic):
                return DECLINED
        elif two_pass.collect(code, ints, reals, network, perceiving, arithmetic) and goal == BELIEFS:
            two_pass.distribute(code, ints, reals, network, arithmetic)
        if arithmetic & LOG_DOMAIN != 0 or not left_range():
            return arithmetic
        arithmetic, ints[FAULT] = arithmetic | LOG_DOMAIN, 0


@kernel
def _find_normaliser(code: Ints, ints: Ints, reals: Reals, network: int) -> bool:
    if not _has_normaliser(code, ints, reals, network):
        if pass_on_all(code, ints, reals, network, False, TOTAL_ONLY) == DECLINED or ints[FAULT] != 0:
            return False
        reals[network + Network.LOG_NORMALISER] = log_total(reals)
    _keep_normaliser(ints, network)
    return True


@kernel
def _solve_without_graph(code: Ints, ints: Ints, reals: Reals, network: int) -> bool:
    batches.note_cover(ints, network)
    weighing = ints[MODE] & WEIGHING != 0 and _rows_written(code, ints, network, rows.DENIALS) != 0
    if weighing and not _find_normaliser(code, ints, reals, network):
        return False
    distributing = ints[network + Network.BELIEF_MODES] & ints[MODE] != 0
    arithmetic = pass_on_all(code, ints, reals, network, True, BELIEFS if distributing else TOTAL_ONLY)
    if arithmetic == DECLINED or ints[FAULT] != 0:
        return False
    if arithmetic & LOG_DOMAIN != 0 or not distributing:
        ints[network + Network.COLLECTED] = -ints[STAMP] if arithmetic & LOG_DOMAIN != 0 else ints[STAMP]
    if weighing:
        reals[LOG_EVIDENCE] += log_total(reals) - reals[network + Network.LOG_NORMALISER]
    return True


@kernel
def plan(ints: Ints, network: int, component: int) -> bool:
    order = ordering.find(ints, network, component)
    if order != 0:
        buckets.plan(ints, network, component, order)
    elif ints[FAULT] == 0:
        loopy.plan(ints, network, component)
    ints[component + Component.METHOD] = graphs.EXACT if order != 0 else graphs.LOOPY
    if ints[FAULT] != 0:  # it is half planned, so the whole graph is dropped
        ints[network + Network.GRAPH_VERSION] = 0
    return ints[FAULT] == 0


@kernel
def write_incoming(ints: Ints, reals: Reals, network: int, component: int, factor: int, out: int) -> None:
    """The incoming message of a factor in a solved component, up to a constant."""
    if ints[component + Component.METHOD] == graphs.EXACT:
        buckets.incoming(ints, reals, network, factor, out, ints[component + Component.ARITHMETIC])
    else:
        loopy.incoming(ints, reals, factor, out, ints[component + Component.ARITHMETIC])


@kernel
def _pass(code: Ints, ints: Ints, reals: Reals, network: int, component: int, mode: int, perceiving: bool) -> None:
    arithmetic = ints[component + Component.ARITHMETIC]
    passes_back = perceiving and (mode == 0 or ints[network + Network.BACKWARD_MODES] & mode != 0)
    begin_total(reals)
    factors.gather(code, ints, reals, component, perceiving)
    if ints[component + Component.METHOD] == graphs.LOOPY:
        loopy.propagate(code, ints, reals, component, mode, perceiving, arithmetic)
    elif buckets.forward(code, ints, reals, component, perceiving, arithmetic) and passes_back:
        buckets.backward(code, ints, reals, network, component, mode, arithmetic)
    for at in graphs.factors_of(ints, component):
        factor = ints[at]
        batch = ints[factor + Factor.BATCH]
        if perceiving and ints[batch + Batch.NEEDS] & mode != 0 and ints[FAULT] == 0:
            out = ints[batch + Batch.INCOMING] + ints[factor + Factor.CELLS]
            write_incoming(ints, reals, network, component, factor, out)
            if ints[batch + Batch.NEEDS] & mode & header.LEARNING != 0:
                flag = ints[batch + Batch.LOGARITHMS] + ints[factor + Factor.CELLS] + ints[factor + Factor.NUMBER]
                live.keep_logarithms(ints, ints, reals, factor + Factor.SIZE, out, flag, arithmetic)
            live.rescale(ints, ints, reals, factor + Factor.SIZE, out, live.NORMALISED, arithmetic)


@inlined
def _is_perceived(code: Ints, ints: Ints, component: int) -> bool:
    for at in graphs.nodes_of(ints, component):
        if rows.is_perceived(code, ints, graphs.distribution_of(ints, ints[at]), ints[ints[at] + Node.ROW]):
            return True
    return False


@inlined
def _has_mixed_factor(ints: Ints, reals: Reals, component: int) -> bool:
    """Its gate can change with no new version of the graph."""
    for at in graphs.factors_of(ints, component):  # noqa: SIM110
        if factors.is_mixed(ints, reals, ints[at]):
            return True
    return False


@kernel
def solve_component(code: Ints, ints: Ints, reals: Reals, network: int, component: int, mode: int) -> bool:
    """Have a component solved, unless there is a fault. A mode of 0 only passes its messages."""
    if ints[component + Component.SOLVED] == ints[STAMP]:
        return True
    if ints[component + Component.METHOD] == graphs.UNPLANNED and not plan(ints, network, component):
        return False
    ints[component + Component.SOLVED], ints[component + Component.ARITHMETIC] = (
        ints[STAMP],
        ints[network + Network.ARITHMETIC],
    )
    ints[component + Component.NEXT_SOLVED] = ints[network + Network.SOLVED_COMPONENTS]
    ints[network + Network.SOLVED_COMPONENTS], iterations = component, ints[header.ITERATIONS]
    weighing = mode & WEIGHING != 0 and _is_perceived(code, ints, component)
    left_range()
    while True:
        if weighing and ints[component + Component.HAS_NORMALISER] == 0:
            _pass(code, ints, reals, network, component, mode, False)
            reals[component + Component.LOG_NORMALISER], ints[header.ITERATIONS] = log_total(reals), iterations
        if ints[FAULT] == 0:
            _pass(code, ints, reals, network, component, mode, True)
        if ints[component + Component.ARITHMETIC] & LOG_DOMAIN != 0 or not left_range():
            break
        ints[component + Component.ARITHMETIC] |= LOG_DOMAIN
        ints[FAULT], ints[header.ITERATIONS] = 0, iterations
    if weighing and ints[FAULT] == 0:
        is_fixed = ints[network + Network.HAS_FIXED_NORMALISER] != 0
        ints[component + Component.HAS_NORMALISER] = is_fixed and not _has_mixed_factor(ints, reals, component)
        reals[LOG_EVIDENCE] += log_total(reals) - reals[component + Component.LOG_NORMALISER]
    return ints[FAULT] == 0


@kernel
def _solve_components(code: Ints, ints: Ints, reals: Reals, network: int, only_listed: bool) -> None:
    if graphs.build(ints, network):
        for slot in batches_of(ints, network):
            batch = ints[slot]
            for number in range(
                0 if only_listed and ints[batch + Batch.ENTRY_SIZE] == 0 else ints[batch + Batch.COUNT]
            ):
                component = graphs.component_of(ints, graphs.factor_at(ints, batch, number))
                if not solve_component(code, ints, reals, network, component, ints[MODE]):
                    return


@inlined
def _wants_only_beliefs(code: Ints, ints: Ints, network: int) -> bool:
    """Of all its rows. A prediction is just the belief, unless the row has a percept to be left out of it."""
    for member in members_of(ints, network):
        distribution = ints[member + Member.DISTRIBUTION]
        if rows.is_predicting(code, ints, distribution) and _written(code, ints, distribution, rows.DENIALS) != 0:
            return False
    return ints[network + Network.DETAILED_MODES] & ints[MODE] == 0 and ints[network + Network.SOLVED_COMPONENTS] == 0


@inlined
def has_runs(ints: Ints, reals: Reals, network: int) -> bool:
    """Whether the instances form a forest. To find out overwrites the beliefs."""
    if ints[network + Network.FOREST_VERSION] != ints[network + Network.VERSION]:
        ints[network + Network.IS_FOREST] = forests.schedule(ints, reals, network)
        ints[network + Network.FOREST_VERSION] = ints[network + Network.VERSION] if ints[FAULT] == 0 else 0
    return ints[network + Network.IS_FOREST] != 0 and ints[FAULT] == 0


@inlined
def is_forest(code: Ints, ints: Ints, reals: Reals, network: int) -> bool:
    return _wants_only_beliefs(code, ints, network) and has_runs(ints, reals, network)


@kernel
def keep_messages(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool) -> bool:
    """Solve a chain so that its slices can be revisited, if it is one. Even if not, the beliefs may be overwritten."""
    if not (_wants_only_beliefs(code, ints, network) and slices.schedule(ints, reals, network)):
        return False
    batches.note_cover(ints, network)
    return pass_on_all(code, ints, reals, network, perceiving, MESSAGES) != DECLINED and ints[FAULT] == 0


@kernel
def solve_all(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """Solve every linked row that has not been."""
    if ints[network + Network.SOLVED] != ints[STAMP] and ints[network + Network.BEGUN] == ints[STAMP]:
        ints[network + Network.SOLVED] = ints[STAMP]
        is_regular = _wants_only_beliefs(code, ints, network) and (
            has_runs(ints, reals, network) or slices.schedule(ints, reals, network)
        )
        if not (is_regular and _solve_without_graph(code, ints, reals, network)) and ints[FAULT] == 0:
            _solve_components(code, ints, reals, network, False)
            batches.note_cover(ints, network)


@kernel
def normalise(code: Ints, ints: Ints, reals: Reals, network: int, solving_next: bool) -> None:
    """Find a forest's normaliser. With no percepts it is the total, which a solve that is due anyway will give."""
    is_due = solving_next and ints[network + Network.IS_QUIET] == 0 and is_forest(code, ints, reals, network)
    if is_due and _rows_written(code, ints, network, rows.DENIALS) == 0:
        solve_all(code, ints, reals, network)
        reals[network + Network.LOG_NORMALISER] = log_total(reals)
    else:
        _find_normaliser(code, ints, reals, network)


@fallible
@kernel
def solve(code: Ints, ints: Ints, reals: Reals, network: Cell) -> None:
    """Solve what a cycle must. The rest of a quiet network waits until a row has evidence, or is read."""
    if ints[MODE] & ON_DEMAND != 0:
        return
    touched = _rows_written(code, ints, network, rows.BACKUP_NEGATIONS)
    for slot in batches_of(ints, network):
        batch = ints[slot]
        touched += ints[batch + Batch.COUNT] if ints[batch + Batch.ENTRY_SIZE] != 0 else 0
    sparse = ints[network + Network.IS_PLATE] != 0 and touched * SPARSE < batches.count_instances(ints, network)
    if ints[network + Network.IS_QUIET] == 0 or (touched != 0 and not sparse):
        solve_all(code, ints, reals, network)
    elif touched != 0:
        _solve_components(code, ints, reals, network, True)


@inlined
def is_all_solved(ints: Ints, member: int) -> bool:
    return ints[member + Member.IS_COVERED] != 0 and ints[ints[member + Member.NETWORK] + Network.SOLVED] == ints[STAMP]


@kernel
def ensure(code: Ints, ints: Ints, reals: Reals, member: int, row: int) -> bool:
    """Have a row solved, if any instance names it. Gives whether that is sure to have left nothing to do."""
    network = ints[member + Member.NETWORK]
    if ints[network + Network.IS_PLATE] == 0:
        solve_all(code, ints, reals, network)
    elif ints[network + Network.SOLVED] != ints[STAMP] == ints[network + Network.BEGUN]:
        component = graphs.component_at(ints, member, row)
        if component != 0:
            solve_component(code, ints, reals, network, component, ints[MODE])
    return ints[FAULT] != 0 or is_all_solved(ints, member)


@fallible
def solve_linked(code: Ints, ints: Ints, reals: Reals, member: Cell) -> bool:
    """Solve all of a batched network. Passes if that leaves none of one predicate's rows unsolved."""
    solve_all(code, ints, reals, ints[member + Member.NETWORK])
    return is_all_solved(ints, member)
