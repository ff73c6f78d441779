"""Solving a ground network, a set of rows that condacts link, and having any row solved when it is wanted.

A ground network is three lists of steps. The first gathers its rows' local evidence. The second multiplies and sums its
factors down to a total, then runs backward, which gives each factor and row the product of all the others. The third
finds the *normaliser*: the total without the percepts. Steps run on floats, and again in the log domain if need be.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import header
from sigma.vm.addressing import HIGH, LOW, Index, Number, Table
from sigma.vm.header import ALWAYS, EVIDENCE, FAULT, LOG_EVIDENCE, LOG_TOTAL, MODE, ON_DEMAND, SOURCES, STAMP, TOTAL
from sigma.vm.inference import batched, rows, steps
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import total
from sigma.vm.tensor.log_domain import LOG_DOMAIN, PLAIN, accumulate


@record
class Network(Record):
    """It lies in the code."""

    GATHERING: int  # steps
    PASSING: int
    PASSING_BACK: int  # those of PASSING that come after the total
    NORMALISING: int
    SHARES_STEPS: int  # whether NORMALISING runs on into PASSING
    HAS_FIXED_NORMALISER: int
    IS_NORMALISED: int  # whether its normaliser is 1 whenever its rows have no evidence but percepts
    TEACHING: int  # a list of the viewed factors that teach, or 0
    GRAPH: int  # the one along which evidence is traced
    ARITHMETIC: int
    STATE: int


@record
class State(Record):
    """It lies in memory. GATHERED and SOLVED say in which solve that was last done."""

    GATHERED: int
    SOLVED: int
    SOURCES: int
    ARITHMETIC: int
    HAS_NORMALISER: int
    NORMALISER: int
    LOG_NORMALISER: int
    NEXT_TEACHER: int


@inlined
def prepare(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    state = code[network + Network.STATE]
    if ints[state + State.GATHERED] != ints[STAMP]:
        ints[SOURCES] = 0
        steps.run(
            code, ints, reals, network, code[network + Network.GATHERING], ALWAYS, code[network + Network.ARITHMETIC]
        )
        ints[state + State.GATHERED], ints[state + State.SOURCES] = ints[STAMP], ints[SOURCES]


@inlined
def _find_normaliser(code: Ints, ints: Ints, reals: Reals, network: int, arithmetic: int) -> None:
    """If the network's own steps find it, the percepts must be gathered again."""
    state, iterations = code[network + Network.STATE], ints[header.ITERATIONS]
    steps.run(code, ints, reals, network, code[network + Network.NORMALISING], ALWAYS, arithmetic)
    reals[state + State.NORMALISER], reals[state + State.LOG_NORMALISER] = reals[TOTAL], reals[LOG_TOTAL]
    ints[header.ITERATIONS] = iterations
    if code[network + Network.SHARES_STEPS] != 0:
        steps.run(code, ints, reals, network, code[network + Network.GATHERING], ALWAYS, arithmetic)


@inlined
def _pass(code: Ints, ints: Ints, reals: Reals, network: int, start: int, mode: int, normalising: bool) -> None:
    """Run steps in the network's arithmetic, which moves to the log domain if floats will not do."""
    state, iterations = code[network + Network.STATE], ints[header.ITERATIONS]
    left_range()
    while True:
        arithmetic = ints[state + State.ARITHMETIC]
        if normalising:
            _find_normaliser(code, ints, reals, network, arithmetic)
        if ints[FAULT] == 0:
            steps.run(code, ints, reals, network, start, mode, arithmetic)
        if arithmetic & LOG_DOMAIN != 0 or not left_range():
            return
        ints[state + State.ARITHMETIC], ints[FAULT], ints[header.ITERATIONS] = arithmetic | LOG_DOMAIN, 0, iterations


@kernel
def solve(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """Solve a network, unless that has been done since the percepts came."""
    state = code[network + Network.STATE]
    if ints[state + State.SOLVED] == ints[STAMP]:
        return
    prepare(code, ints, reals, network)
    if ints[FAULT] != 0:
        return
    ints[state + State.SOLVED], ints[state + State.ARITHMETIC] = ints[STAMP], code[network + Network.ARITHMETIC]
    weighing = ints[MODE] & header.WEIGHING != 0 and ints[state + State.SOURCES] & header.PERCEIVED != 0
    is_normalised = code[network + Network.IS_NORMALISED] != 0 and ints[state + State.SOURCES] & ~header.PERCEIVED == 0
    normalising = weighing and not is_normalised and ints[state + State.HAS_NORMALISER] == 0
    _pass(code, ints, reals, network, code[network + Network.PASSING], ints[MODE], normalising)
    if code[network + Network.TEACHING] != 0:
        ints[state + State.NEXT_TEACHER], ints[header.TEACHERS] = ints[header.TEACHERS], network
    if weighing and ints[FAULT] == 0:
        accumulate(reals, EVIDENCE, reals[TOTAL])
        reals[LOG_EVIDENCE] += reals[LOG_TOTAL]
        if not is_normalised:
            ints[state + State.HAS_NORMALISER] = code[network + Network.HAS_FIXED_NORMALISER]
            accumulate(reals, EVIDENCE, 1.0 / reals[state + State.NORMALISER])
            reals[LOG_EVIDENCE] -= reals[state + State.LOG_NORMALISER]


@kernel
def pass_back_to_teach(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    if ints[FAULT] == 0:
        _pass(code, ints, reals, network, code[network + Network.PASSING_BACK], header.TEACHING, False)


@kernel
def pass_unperceived(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """Give each factor its message without the percepts. The network must find its normaliser by its own steps."""
    state = code[network + Network.STATE]
    ints[state + State.GATHERED], ints[state + State.ARITHMETIC] = 0, code[network + Network.ARITHMETIC]
    if ints[FAULT] == 0:
        _pass(code, ints, reals, network, code[network + Network.NORMALISING], ALWAYS | header.LEARNING, False)


@kernel
def normaliser_alone(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, sources: int) -> float:
    live, local = rows.work_range(code, distribution), rows.work_cells(code, distribution)
    if code[distribution + rows.MEASURE] == code[distribution + rows.PRIOR] == sources & ~header.PERCEIVED == 0:
        return float(rows.whole(code, ints, distribution, row))
    rows.gather(code, ints, reals, distribution, row, local, live, False, True)
    return total(reals, local + ints[live + LOW], ints[live + HIGH] - ints[live + LOW])


@kernel
def _solve_alone(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> None:
    """A row that no instance names believes its local evidence."""
    stamp = ints[code[distribution + rows.STAMPS] + row]
    if stamp == ints[STAMP]:
        return
    live, local = rows.work_range(code, distribution), rows.work_cells(code, distribution)
    sources = header.SEEN
    if not rows.gather_one_value(code, ints, reals, distribution, row, local, live):
        sources = rows.gather(code, ints, reals, distribution, row, local, live, True, True)
    rows.note_solved(code, ints, distribution, row)
    mass = rows.believe(code, ints, reals, distribution, row, rows.BELIEF, local, live, 0, PLAIN)
    if not mass > 0.0:
        rows.fail_as_impossible(ints, distribution, row)
    elif ints[MODE] & header.WEIGHING != 0 and sources & header.PERCEIVED != 0 and stamp != -ints[STAMP]:
        accumulate(reals, EVIDENCE, mass / normaliser_alone(code, ints, reals, distribution, row, sources))
    if code[distribution + rows.PREDICTION] != 0:
        rows.predict(code, ints, reals, distribution, row, 0, PLAIN)


@inlined
def has_labels(code: Ints, ints: Ints, distribution: int) -> bool:
    """Whether a row in which one value was perceived is sure to have that value, and to bear on no other row."""
    unlinked = code[distribution + rows.NETWORKS] == code[distribution + rows.MEMBER] == 0
    return unlinked and rows.only_sees(code, ints, distribution)


@kernel
def _weigh_labels(code: Ints, ints: Ints, reals: Reals, distribution: int) -> None:
    """Such a row's belief can wait until it is read. A negated stamp says that its evidence has been counted."""
    percepts, stamps = code[distribution + rows.PERCEPTS], code[distribution + rows.STAMPS]
    first, weighing = ints[percepts + row_buffers.TOUCHED], ints[MODE] & header.WEIGHING != 0
    count, stamp = 0, ints[STAMP]
    for at in range(first, first + ints[percepts + row_buffers.COUNT]):
        row = ints[at]
        low, high = row_buffers.support(ints, percepts, row)
        weight = row_buffers.cell(ints, reals, percepts, row, low)
        if high != low + 1 or not weight > 0.0:
            _solve_alone(code, ints, reals, distribution, row)
        elif weighing and abs(ints[stamps + row]) != stamp:
            ints[stamps + row], count = -stamp, count + 1
            if weight != 1.0:
                accumulate(reals, EVIDENCE, weight)
    if count != 0:
        reals[LOG_EVIDENCE] -= count * np.log(rows.whole(code, ints, distribution, 0))


@fallible
def ensure(code: Ints, ints: Ints, reals: Reals, distribution: Table, row: Index) -> None:
    """Have a row's belief ready."""
    table, member = code[distribution + rows.NETWORKS], code[distribution + rows.MEMBER]
    if table != 0 and code[table + row] != 0:
        if ints[code[code[table + row] + Network.STATE] + State.SOLVED] != ints[STAMP]:
            solve(code, ints, reals, code[table + row])
    elif member == 0 or not (
        batched.solving.is_all_solved(ints, member) or batched.solving.ensure(code, ints, reals, member, row)
    ):
        _solve_alone(code, ints, reals, distribution, row)


@fallible
@kernel
def ensure_touched(code: Ints, ints: Ints, reals: Reals, distribution: Table) -> None:
    """Solve the rows that have local evidence, since they may teach or be impossible. The rest wait to be read."""
    if ints[MODE] & ON_DEMAND != 0:
        return
    if code[distribution + rows.MEMBER] != 0 and batched.solving.is_all_solved(ints, code[distribution + rows.MEMBER]):
        return
    labelled = has_labels(code, ints, distribution)
    if labelled:
        _weigh_labels(code, ints, reals, distribution)
    for field in range(rows.PERCEPTS + labelled, rows.BACKUP_NEGATIONS + 1):
        buffer = code[distribution + field]
        if buffer != 0:
            for i in range(ints[buffer + row_buffers.COUNT]):
                ensure(code, ints, reals, distribution, ints[ints[buffer + row_buffers.TOUCHED] + i])


@fallible
@kernel
def prepare_each(code: Ints, ints: Ints, reals: Reals, table: Table, count: Number) -> None:
    for network in range(table, table + count):
        prepare(code, ints, reals, code[network])


@fallible
def solve_each(code: Ints, ints: Ints, reals: Reals, table: Table, count: Number) -> None:
    for network in range(table, table + count if ints[MODE] & ON_DEMAND == 0 else table):
        solve(code, ints, reals, code[network])
