"""Which rows of a network evidence reaches, judged by its structure alone (Shachter's Bayes-Ball, 1998).

A network's graph in the code is the address of its state, and then the counts and the nodes of its rows, of its
factors with conditions, and of its other factors with no child. A factor passes evidence between two of its rows only
if one of them is its child. In a factor with no child, every row counts as one.
"""

from __future__ import annotations

from sigma.vm.header import STAMP
from sigma.vm.inference import networks, rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage import row_buffers

STATE, ROW_COUNT, GATED_COUNT, UNDIRECTED_COUNT, NODES = range(5)
# A row's node ends with the nodes of its factors. A factor's ends with a pair for each row: its node, and whether it
# is a child. A factor is known by its KEY, and is silent while the cell at GATE is 0.
DISTRIBUTION, ROW, DEGREE, NEIGHBOURS = range(4)
KEY, GATE = range(2)

# What counts as evidence: only percepts and actions, or also stored priors and what factors say by themselves.
DIRECT, ANY = range(2)
# A graph's state has the solve in which each kind was last traced, and then a stack of rows.
HEIGHT, STACK = 2, 3
# A row's source is the key of the one factor that brought it evidence, or one of these.
NONE, SEVERAL = 0, -1


@kernel
def _has_evidence(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, kind: int) -> bool:
    if row_buffers.written(ints, code[distribution + rows.PERCEPTS], row):
        return True
    for field in range(rows.DENIALS, rows.NEGATIONS + 1):
        if rows.has_mass(ints, reals, distribution, code[distribution + field], row):
            return True
    return (
        kind == ANY
        and row_buffers.written(ints, code[distribution + rows.PRIOR], row)
        and not rows.is_predicted(code, ints, reals, distribution, row)
    )


@inlined
def _source_at(code: Ints, distribution: int, row: int, kind: int) -> int:
    return code[distribution + rows.SOURCES] + 2 * row + kind


@kernel
def _receive(code: Ints, ints: Ints, state: int, node: int, source: int, kind: int) -> None:
    """A row is stacked at most twice: for its first source, and for its second, which it can pass to the first."""
    at = _source_at(code, code[node + DISTRIBUTION], code[node + ROW], kind)
    if ints[at] != source and ints[at] != SEVERAL:
        ints[at] = source if ints[at] == NONE else SEVERAL
        ints[state + STACK + ints[state + HEIGHT]] = node
        ints[state + HEIGHT] += 1


@kernel
def _pass_through(code: Ints, ints: Ints, reals: Reals, state: int, factor: int, sender: int, kind: int) -> None:
    """Pass evidence on from one of a factor's rows, or from the factor itself if `sender` is 0."""
    if reals[code[factor + GATE]] == 0.0:
        return
    first, from_child = factor + NEIGHBOURS, False
    for pair in range(first, first + 2 * code[factor + DEGREE], 2):
        from_child |= code[pair] == sender and code[pair + 1] != 0
    for pair in range(first, first + 2 * code[factor + DEGREE], 2):
        if code[pair] != sender and (from_child or code[pair + 1] != 0):
            _receive(code, ints, state, code[pair], code[factor + KEY], kind)


@kernel
def _has_row_to_itself(code: Ints, reals: Reals, factor: int) -> bool:
    """Such a factor only reports on that row, and so says nothing while the row is unobserved."""
    for pair in range(factor + NEIGHBOURS, factor + NEIGHBOURS + 2 * code[factor + DEGREE], 2):
        at, end = code[pair] + NEIGHBOURS, code[pair] + NEIGHBOURS + code[code[pair] + DEGREE]
        while at < end and (code[at] == factor or reals[code[code[at] + GATE]] == 0.0):
            at += 1
        if at == end:
            return True
    return False


@kernel
def _trace(code: Ints, ints: Ints, reals: Reals, graph: int, kind: int) -> None:
    state, gated = code[graph + STATE], graph + NODES + code[graph + ROW_COUNT]
    ints[state + kind], ints[state + HEIGHT] = ints[STAMP], 0
    for at in range(graph + NODES, gated):
        distribution, row = code[code[at] + DISTRIBUTION], code[code[at] + ROW]
        ints[_source_at(code, distribution, row, kind)] = NONE
        if _has_evidence(code, ints, reals, distribution, row, kind):
            _receive(code, ints, state, code[at], SEVERAL, kind)
    undirected = gated + code[graph + GATED_COUNT]
    for at in range(gated, undirected + code[graph + UNDIRECTED_COUNT] if kind == ANY else gated):
        if at < undirected or not _has_row_to_itself(code, reals, code[at]):
            _pass_through(code, ints, reals, state, code[at], 0, kind)
    while ints[state + HEIGHT] != 0:
        ints[state + HEIGHT] -= 1
        node = ints[state + STACK + ints[state + HEIGHT]]
        source = ints[_source_at(code, code[node + DISTRIBUTION], code[node + ROW], kind)]
        for at in range(node + NEIGHBOURS, node + NEIGHBOURS + code[node + DEGREE]):
            if code[code[at] + KEY] != source:
                _pass_through(code, ints, reals, state, code[at], node, kind)


@kernel
def reaches(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, key: int) -> bool:
    """Whether a row has evidence for the factor with this key, or direct evidence for a condition if the key is 0.

    A backup changes no belief, so it counts on its own row only.
    """
    kind, table = ANY if key != 0 else DIRECT, code[distribution + rows.NETWORKS]
    if _has_evidence(code, ints, reals, distribution, row, kind):
        return True
    for field in range(rows.BACKUPS, rows.BACKUP_NEGATIONS + 1):
        if rows.has_mass(ints, reals, distribution, code[distribution + field], row):
            return True
    if table == 0 or code[table + row] == 0:
        return False
    graph = code[code[table + row] + networks.GRAPH]
    if ints[code[graph + STATE] + kind] != ints[STAMP]:
        _trace(code, ints, reals, graph, kind)
    source = ints[_source_at(code, distribution, row, kind)]
    return source != NONE and source != key


@inlined
def reaches_child(code: Ints, ints: Ints, reals: Reals, factor: int) -> bool:
    for pair in range(factor + NEIGHBOURS, factor + NEIGHBOURS + 2 * code[factor + DEGREE], 2):
        distribution, row = code[code[pair] + DISTRIBUTION], code[code[pair] + ROW]
        if code[pair + 1] != 0 and reaches(code, ints, reals, distribution, row, code[factor + KEY]):
            return True
    return False
