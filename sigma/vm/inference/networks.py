"""Solving one network: a set of rows that condacts link.

A network is three lists of steps. The first gathers what its rows are told. The second multiplies and summarises
its factors down to a total, then runs backward, which gives each factor and row the product of all the others.
The third finds the total without the percepts. Steps run on floats, and again on wide weights if one left their range.
"""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.header import ALWAYS, EVIDENCE, FAULT, IMPOSSIBLE, LOG_EVIDENCE, LOG_TOTAL, MODE, SAID, STAMP, TOTAL
from sigma.vm.inference import rows, steps
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import fail, total
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN, WIDE, accumulate, left_range

# A network's table in the code, and its cells in memory.
GATHERING, PASSING, PASSING_BACK, TEACHING, STATE, MAXIMISES = range(6)
BASELINE_STEPS, SHARES_STEPS, CONSTANT_BASELINE, GRAPH, FIELDS = range(6, 11)
GATHERED, SOLVED, TOLD, ARITHMETIC, BASELINE_KNOWN, BASELINE, LOG_BASELINE, NEXT_TEACHER, STATE_FIELDS = range(9)


@inlined
def _usual_arithmetic(code: Ints, network: int) -> int:
    return MAXIMISING if code[network + MAXIMISES] != 0 else PLAIN


@inlined
def prepare(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    state = code[network + STATE]
    if ints[state + GATHERED] != ints[STAMP]:
        ints[SAID] = 0
        steps.run(code, ints, reals, network, code[network + GATHERING], ALWAYS, _usual_arithmetic(code, network))
        ints[state + GATHERED], ints[state + TOLD] = ints[STAMP], ints[SAID]


@inlined
def _find_baseline(code: Ints, ints: Ints, reals: Reals, network: int, arithmetic: int) -> None:
    """The total without the percepts. If the network's own steps find it, the percepts must be gathered again."""
    state, iterations = code[network + STATE], ints[header.ITERATIONS]
    steps.run(code, ints, reals, network, code[network + BASELINE_STEPS], ALWAYS, arithmetic)
    reals[state + BASELINE], reals[state + LOG_BASELINE] = reals[TOTAL], reals[LOG_TOTAL]
    ints[header.ITERATIONS] = iterations
    if code[network + SHARES_STEPS] != 0:
        steps.run(code, ints, reals, network, code[network + GATHERING], ALWAYS, arithmetic)


@inlined
def _pass(code: Ints, ints: Ints, reals: Reals, network: int, start: int, mode: int, with_baseline: bool) -> None:
    """Run steps in the network's arithmetic, which is widened if floats will not do."""
    state, iterations = code[network + STATE], ints[header.ITERATIONS]
    left_range()
    while True:
        arithmetic = ints[state + ARITHMETIC]
        if with_baseline:
            _find_baseline(code, ints, reals, network, arithmetic)
        if ints[FAULT] == 0:
            steps.run(code, ints, reals, network, start, mode, arithmetic)
        if arithmetic & WIDE != 0 or not left_range():
            return
        ints[state + ARITHMETIC], ints[FAULT], ints[header.ITERATIONS] = arithmetic | WIDE, 0, iterations


@kernel
def solve(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """Solve a network, unless that has been done since the percepts came."""
    state = code[network + STATE]
    if ints[state + SOLVED] == ints[STAMP]:
        return
    prepare(code, ints, reals, network)
    if ints[FAULT] != 0:
        return
    ints[state + SOLVED], ints[state + ARITHMETIC] = ints[STAMP], _usual_arithmetic(code, network)
    weighing = ints[MODE] & header.WEIGHING != 0 and ints[state + TOLD] & header.PERCEIVED != 0
    with_baseline = weighing and ints[state + BASELINE_KNOWN] == 0
    _pass(code, ints, reals, network, code[network + PASSING], ints[MODE], with_baseline)
    if code[network + TEACHING] != 0:
        ints[state + NEXT_TEACHER], ints[header.TEACHERS] = ints[header.TEACHERS], network
    if weighing and ints[FAULT] == 0:
        ints[state + BASELINE_KNOWN] = code[network + CONSTANT_BASELINE]
        accumulate(reals, EVIDENCE, reals[TOTAL])
        accumulate(reals, EVIDENCE, 1.0 / reals[state + BASELINE])
        reals[LOG_EVIDENCE] += reals[LOG_TOTAL] - reals[state + LOG_BASELINE]


@kernel
def pass_back_to_teach(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    if ints[FAULT] == 0:
        _pass(code, ints, reals, network, code[network + PASSING_BACK], header.TEACHING, False)


@kernel
def _baseline_alone(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, said: int) -> float:
    live = code[distribution + rows.WORK]
    plain = code[distribution + rows.MEASURE] == 0 and code[distribution + rows.PRIOR] == 0
    if plain and said & header.ACTED == 0:
        return float(rows.whole(code, ints, distribution, row))
    rows.gather(code, ints, reals, distribution, row, live + 2, live, False, True)
    return total(reals, live + 2 + ints[live], ints[live + 1] - ints[live])


@kernel
def _solve_alone(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> int:
    """A row that no condact names believes what it is told."""
    live, stamps = code[distribution + rows.WORK], code[distribution + rows.STAMPS] + 2 * row
    if ints[stamps] == ints[STAMP]:
        return ints[stamps + 1]
    said = rows.gather(code, ints, reals, distribution, row, live + 2, live, True, True)
    ints[stamps], ints[stamps + 1] = ints[STAMP], said
    mass = rows.believe(code, ints, reals, distribution, row, rows.BELIEF, live + 2, live, 0, PLAIN)
    if not mass > 0.0:
        fail(ints, IMPOSSIBLE, distribution)
        ints[header.FAULT_ROW] = row
    elif ints[MODE] & header.WEIGHING != 0 and said & header.PERCEIVED != 0:
        accumulate(reals, EVIDENCE, mass / _baseline_alone(code, ints, reals, distribution, row, said))
    if code[distribution + rows.PREDICTION] != 0:
        rows.predict(code, ints, reals, distribution, row, 0, PLAIN)
    return said


@inlined
def ensure(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> int:
    """Have a row's belief ready. Returns what it, and the rows linked to it, were told by."""
    table = code[distribution + rows.NETWORKS]
    if table == 0 or code[table + row] == 0:
        return _solve_alone(code, ints, reals, distribution, row)
    state = code[code[table + row] + STATE]
    if ints[state + SOLVED] != ints[STAMP]:
        solve(code, ints, reals, code[table + row])
    return ints[state + TOLD]


@kernel
def ensure_touched(code: Ints, ints: Ints, reals: Reals, distribution: int) -> None:
    """Solve the rows that were told something, since they may teach or be impossible. The rest wait to be read."""
    for field in range(rows.PERCEPTS, rows.BACKUP_NEGATIONS + 1):
        sheet = code[distribution + field]
        if sheet != 0:
            for i in range(ints[sheet + row_buffers.COUNT]):
                ensure(code, ints, reals, distribution, ints[ints[sheet + row_buffers.TOUCHED] + i])
