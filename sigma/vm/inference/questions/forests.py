"""The likeliest assignment of a model whose networks are all forests, for which no graph need be made."""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import HIGH, LOW
from sigma.vm.header import ASKING, FAULT, MODE, ONE, STAMP, TOTAL
from sigma.vm.inference import networks, rows
from sigma.vm.inference.batched import viterbi
from sigma.vm.inference.batched.batches import Network
from sigma.vm.inference.batched.two_pass import Line
from sigma.vm.inference.batched.viterbi import Choice
from sigma.vm.inference.questions import graphs
from sigma.vm.inference.questions.graphs import Distribution, Inventory
from sigma.vm.numba_support.jit import Ints, Reals, kernel
from sigma.vm.storage import row_buffers
from sigma.vm.tensor.log_domain import MAXIMISING, SPILT, accumulate


@kernel
def decode_all(code: Ints, words: Ints, ints: Ints, reals: Reals, inventory: int) -> bool:
    """Whether every network has been decoded. If so, TOTAL is the probability of their values."""
    if words[inventory + Inventory.FACTORS] != 0:
        return False
    at, log = inventory + words[inventory + Inventory.NETWORKS_AT], 0.0
    for _ in range(words[inventory + Inventory.NETWORKS]):
        network, at = words[at], graphs.after_network(words, ints, at)
        if ints[MODE] & ASKING != 0:  # a cycle has done it already, and now needs its beliefs
            viterbi.decode(code, ints, reals, network)
        if ints[network + Network.DECODED] != ints[STAMP]:
            return False
        log += reals[network + Network.LOG_PEAK] - reals[network + Network.LOG_NORMALISER]
    reals[TOTAL], reals[TOTAL + SPILT] = 1.0, log
    return True


@kernel
def _choose_alone(code: Ints, ints: Ints, reals: Reals, table: int, row: int) -> int:
    """The likeliest value of a row that no factor names, or -1 if none is possible."""
    live, local = rows.work_range(code, table), rows.work_cells(code, table)
    sources = rows.gather(code, ints, reals, table, row, local, live, True, False)
    line = Line(local + ints[live + LOW], ints[live + HIGH] - ints[live + LOW], 0, 0)
    column = ints[live + LOW] + viterbi.likeliest(reals, line, ONE, ONE, MAXIMISING)
    if not reals[local + column] > 0.0:
        return -1
    accumulate(reals, TOTAL, reals[local + column])
    accumulate(reals, TOTAL, 1.0 / networks.normaliser_alone(code, ints, reals, table, row, sources))
    return column


@kernel
def write_values(code: Ints, words: Ints, ints: Ints, reals: Reals, distribution: int, out: int) -> bool:
    """Write each row's value, and multiply the probability of those with no factor into TOTAL. Fails if that is 0."""
    table = words[distribution + Distribution.TABLE]
    member, percepts = code[table + rows.MEMBER], code[table + rows.PERCEPTS]
    only_sees, labels = rows.only_sees(code, ints, table), 0
    for row in range(graphs.row_count(words, ints, distribution)):
        (low, high), column = row_buffers.support(ints, percepts, row), 0
        weight = row_buffers.cell(ints, reals, percepts, row, low)
        if member != 0 and ints[viterbi.choice_at(ints, member, row) + Choice.STAMP] == ints[STAMP]:
            column = ints[viterbi.choice_at(ints, member, row) + Choice.COLUMN]
        elif only_sees and high == low + 1 and weight == 1.0:
            column, labels = low, labels + 1
        elif graphs.exists(words, ints, distribution, row):
            column = _choose_alone(code, ints, reals, table, row)
        if column < 0:
            return False
        ints[out + row] = column
    if labels != 0:
        reals[TOTAL + SPILT] -= labels * np.log(rows.whole(code, ints, table, 0))
    return ints[FAULT] == 0
