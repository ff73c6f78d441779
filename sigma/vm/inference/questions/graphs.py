"""The factor graph that a question is put to, in the records that `ordering` and `buckets` plan from.

It is made afresh from an *inventory*, which lists the distributions, the ground factors and the batched networks.
Factors are read where the solve left them. `words` holds the inventory, and is the code or the input buffer.
"""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.addressing import HIGH, ITEMS, LENGTH
from sigma.vm.header import FAULT
from sigma.vm.inference import rows
from sigma.vm.inference.batched import batches, factors
from sigma.vm.inference.batched.batches import OFFSET, Batch, Condact, Member, Network
from sigma.vm.inference.batched.graphs import Component, Edge, Factor, Node, edges_of
from sigma.vm.inference.batched.ordering import MOST_AXES
from sigma.vm.inference.questions.records import Inventory
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage import arenas, row_buffers
from sigma.vm.storage.arenas import Arena
from sigma.vm.storage.memory import allocate, copy, fail, fill
from sigma.vm.tensor.strided import Axis


@record
class Distribution(Record):
    """It goes on with its universal arguments, outermost first."""

    TABLE: int  # as `rows` has it, or 0 if it has no local evidence but what a question observes
    WIDTH: int
    ARGUMENTS: int


@record
class Argument(Record):
    RANGE: int
    STRIDE: int
    CAPACITY: int


@record
class GroundFactor(Record):
    """It goes on with its rows, and then its digits. Only one that cannot be read in place has those."""

    CELLS: int
    SCALES: int  # those of its function's rows, or ONE
    CHILD: int  # the position of the row over which it sums to 1, or -1
    HAS_ZEROS: int  # or may have
    ROWS: int
    DIGITS: int


@record
class FactorRow(Record):
    DISTRIBUTION: int
    ROW: int
    STRIDE: int


@record
class Digit(Record):
    """A unique argument of one of the rows, with its strides in that row, in the factor and in the scales."""

    ROW: int
    CAPACITY: int
    IN_ROW: int
    IN_FACTOR: int
    IN_SCALES: int


@record
class Workspace(Record):
    """It lies on the heap, from an agent's first question on."""

    NETWORK: int = Network.SIZE
    GROUND: int = Batch.SIZE  # stands for the batch of every ground factor
    COMPONENT: int = Component.SIZE
    STARTS: int  # an array with each distribution's first variable, and then their end
    VARIABLES: int
    VARIABLES_END: int
    TERMS: int
    TERMS_END: int
    BARREN: int  # the variable that was pruned last
    SEED: int


@record
class Variable(Record):
    """A row. One that does not exist in this cycle has an empty range, and a DEGREE of 0."""

    NODE: int = Node.SIZE
    TABLE: int
    IS_NEEDED: int  # whether it has evidence, or is asked about
    IS_TARGET: int
    TERMS: int  # the exclusive or of their addresses, which for a leaf is the address of its one term
    IS_BARREN: int
    PRUNED_BEFORE: int
    LEADER: int  # of its connected component
    IS_WANTED: int  # for a leader, whether its component must be solved
    VALUES: int  # where those that are chosen for it go


@record
class Term(Record):
    FACTOR: int
    CHILD: int  # the variable over which it sums to 1, or 0
    HAS_ZEROS: int
    GROUND: int  # its record in the inventory, if it must be copied
    IS_BARREN: int


@inlined
def claim(ints: Ints, work: int, count: int) -> int:
    return arenas.claim(ints, work + Network.ARENA, count)


@inlined
def variables_of(ints: Ints, work: int) -> range:
    return range(ints[work + Workspace.VARIABLES], ints[work + Workspace.VARIABLES_END], Variable.SIZE)


@inlined
def terms_of(ints: Ints, work: int) -> range:
    return range(ints[work + Workspace.TERMS], ints[work + Workspace.TERMS_END], Term.SIZE)


@inlined
def arguments_of(words: Ints, distribution: int) -> range:
    """The next distribution is where they stop."""
    first = distribution + Distribution.SIZE
    return range(first, first + words[distribution + Distribution.ARGUMENTS] * Argument.SIZE, Argument.SIZE)


@inlined
def row_count(words: Ints, ints: Ints, distribution: int) -> int:
    """The rows up to the last one that exists."""
    if words[distribution + Distribution.ARGUMENTS] == 0:
        return 1
    outermost = distribution + Distribution.SIZE
    return ints[words[outermost + Argument.RANGE] + HIGH] * words[outermost + Argument.STRIDE]


@inlined
def exists(words: Ints, ints: Ints, distribution: int, row: int) -> bool:
    inner = distribution + Distribution.SIZE + Argument.SIZE
    for at in range(inner, arguments_of(words, distribution).stop, Argument.SIZE):
        if (
            row // words[at + Argument.STRIDE] % words[at + Argument.CAPACITY]
            >= ints[words[at + Argument.RANGE] + HIGH]
        ):
            return False
    return True


@inlined
def variable_at(ints: Ints, work: int, distribution: int, row: int) -> int:
    """That of a row of the distribution with some number, or 0 if the row does not exist."""
    start = ints[work + Workspace.STARTS] + distribution
    variable = ints[start] + row * Variable.SIZE
    return variable if variable < ints[start + 1] and ints[variable + Node.HIGH] != 0 else 0


@kernel
def _add_variables(code: Ints, words: Ints, ints: Ints, reals: Reals, work: int, inventory: int) -> int:
    """Gives where the inventory's factors are."""
    count, at, distributions = 0, inventory + Inventory.SIZE, words[inventory + Inventory.DISTRIBUTIONS]
    for _ in range(distributions):
        count, at = count + row_count(words, ints, at), arguments_of(words, at).stop
    starts = ints[work + Workspace.STARTS] = claim(ints, work, distributions + 1 + count * Variable.SIZE)
    if starts == 0:
        return 0
    variable, at = starts + distributions + 1, inventory + Inventory.SIZE
    fill(reals, variable, count * Variable.SIZE, 0.0)
    for number in range(distributions):
        ints[starts + number], table, width = variable, words[at + Distribution.TABLE], words[at + Distribution.WIDTH]
        for row in range(row_count(words, ints, at)):
            if exists(words, ints, at, row):
                ints[variable + Node.HIGH] = width if table == 0 else rows.whole(code, ints, table, row)
            ints[variable + Node.ROW] = row
            ints[variable + Variable.TABLE], ints[variable + Variable.LEADER] = table, variable
            variable += Variable.SIZE
        at = arguments_of(words, at).stop
    ints[work + Workspace.VARIABLES] = starts + distributions + 1
    ints[starts + distributions] = ints[work + Workspace.VARIABLES_END] = variable
    return at


@inlined
def begin_term(ints: Ints, work: int, batch: int, cells: int, arity: int) -> int:
    """One whose factor has no edges yet, or 0 after a fault. It is not among the terms until it is added."""
    term, factor = ints[work + Workspace.TERMS_END], claim(ints, work, Factor.SIZE + ITEMS + arity * Edge.SIZE)
    if factor == 0:
        return 0
    ints[factor + Factor.BATCH], ints[factor + Factor.CELLS], ints[factor + Factor.SIZE + LENGTH] = batch, cells, 0
    ints[factor + Factor.NUMBER] = ints[term + Term.CHILD] = ints[term + Term.GROUND] = ints[term + Term.IS_BARREN] = 0
    ints[term + Term.FACTOR], ints[term + Term.HAS_ZEROS] = factor, 1
    return term


@inlined
def add_edge(ints: Ints, factor: int, variable: int, stride: int) -> None:
    """A row that is named twice has one edge."""
    edge, end = edges_of(ints, factor).start, edges_of(ints, factor).stop
    while edge < end and ints[edge + Edge.NODE] != variable:
        edge += Edge.SIZE
    if edge == end:
        ints[edge + Edge.NODE], ints[edge + Edge.STRIDE] = variable, 0
        ints[factor + Factor.SIZE + LENGTH] += 1
    ints[edge + Edge.STRIDE] += stride


@inlined
def add_term(ints: Ints, work: int, term: int) -> None:
    """Unless it names a row that does not exist, and so is flat."""
    edges = edges_of(ints, ints[term + Term.FACTOR])
    for edge in edges:
        if ints[edge + Edge.NODE] == 0:
            return
    for edge in edges:
        ints[ints[edge + Edge.NODE] + Node.DEGREE] += 1
        ints[ints[edge + Edge.NODE] + Variable.TERMS] ^= term
    ints[work + Workspace.TERMS_END] += Term.SIZE


@inlined
def rows_of(words: Ints, ground: int) -> range:
    first = ground + GroundFactor.SIZE
    return range(first, first + words[ground + GroundFactor.ROWS] * FactorRow.SIZE, FactorRow.SIZE)


@inlined
def digits_of(words: Ints, ground: int) -> range:
    first = rows_of(words, ground).stop
    return range(first, first + words[ground + GroundFactor.DIGITS] * Digit.SIZE, Digit.SIZE)


@kernel
def _add_ground(words: Ints, ints: Ints, work: int, at: int, count: int) -> None:
    for _ in range(count):
        cells, arity = words[at + GroundFactor.CELLS], words[at + GroundFactor.ROWS]
        term = begin_term(ints, work, work + Workspace.GROUND, cells, arity)
        if term == 0:
            return
        for row in rows_of(words, at):
            variable = variable_at(ints, work, words[row + FactorRow.DISTRIBUTION], words[row + FactorRow.ROW])
            add_edge(ints, ints[term + Term.FACTOR], variable, words[row + FactorRow.STRIDE])
            if row == at + GroundFactor.SIZE + words[at + GroundFactor.CHILD] * FactorRow.SIZE:
                ints[term + Term.CHILD] = variable
        ints[term + Term.HAS_ZEROS] = words[at + GroundFactor.HAS_ZEROS]
        ints[term + Term.GROUND] = at if words[at + GroundFactor.DIGITS] != 0 else 0
        add_term(ints, work, term)
        at = digits_of(words, at).stop


@kernel
def _add_batch(code: Ints, words: Ints, ints: Ints, reals: Reals, work: int, batch: int, numbers: int) -> None:
    """`numbers` has that of each member's distribution."""
    members = ints[ints[batch + Batch.NETWORK] + Network.MEMBERS]
    for number in range(ints[batch + Batch.COUNT]):
        cells = batches.coordinate(ints, batch, number, OFFSET)
        term = begin_term(ints, work, batch, cells, ints[batch + Batch.ARITY])
        if term == 0:
            return
        factor = ints[term + Term.FACTOR]
        ints[factor + Factor.NUMBER] = number
        for condact in batches.condacts_of(ints, batch):
            member, row = ints[condact + Condact.MEMBER], batches.row_of(ints, batch, number, condact)
            variable = variable_at(ints, work, words[numbers + (member - members) // Member.SIZE], row)
            add_edge(ints, factor, variable, ints[condact + Condact.STRIDE])
            if variable != 0:
                ints[variable + Node.MEMBER] = member
            if condact == ints[batch + Batch.CHILD]:
                ints[term + Term.CHILD] = variable
        add_term(ints, work, term)
        if term != ints[work + Workspace.TERMS_END] and factors.is_mixed(ints, reals, factor):
            factors.find_floor(code, ints, reals, factor)


@inlined
def after_network(words: Ints, ints: Ints, network: int) -> int:
    return network + 1 + len(batches.members_of(ints, words[network]))


@kernel
def _add_terms(code: Ints, words: Ints, ints: Ints, reals: Reals, work: int, inventory: int, ground: int) -> None:
    """There is room for one more."""
    count, at = words[inventory + Inventory.FACTORS], inventory + words[inventory + Inventory.NETWORKS_AT]
    for _ in range(words[inventory + Inventory.NETWORKS]):
        for slot in batches.batches_of(ints, words[at]):
            batch = ints[slot]
            count += ints[batch + Batch.COUNT]
        at = after_network(words, ints, at)
    ints[work + Workspace.TERMS] = ints[work + Workspace.TERMS_END] = claim(ints, work, (count + 1) * Term.SIZE)
    if ints[FAULT] != 0:
        return
    _add_ground(words, ints, work, ground, words[inventory + Inventory.FACTORS])
    at = inventory + words[inventory + Inventory.NETWORKS_AT]
    for _ in range(words[inventory + Inventory.NETWORKS]):
        for slot in batches.batches_of(ints, words[at]):
            batch = ints[slot]
            _add_batch(code, words, ints, reals, work, batch, at + 1)
        at = after_network(words, ints, at)


@inlined
def _is_flat(code: Ints, ints: Ints, variable: int, perceiving: bool) -> bool:
    """Whether a row has no local evidence. It then costs nothing, however wide it is, unless it is needed."""
    table, row = ints[variable + Variable.TABLE], ints[variable + Node.ROW]
    if table == 0:
        return True
    for field in (rows.ACTIONS, rows.NEGATIONS, rows.PRIOR):
        if row_buffers.written(ints, code[table + field], row):
            return False
    return code[table + rows.MEASURE] == 0 and not (perceiving and rows.is_perceived(code, ints, table, row))


@inlined
def local_of(ints: Ints, reals: Reals, work: int, variable: int) -> int:
    """The cells of a row's local evidence, which for a flat one are made now."""
    if ints[variable + Node.LOCAL] == 0:
        low, width = ints[variable + Node.LOW], ints[variable + Node.HIGH] - ints[variable + Node.LOW]
        cells = claim(ints, work, width)
        fill(reals, cells, width if cells != 0 else 0, 1.0)
        ints[variable + Node.LOCAL] = cells - low
    return ints[variable + Node.LOCAL]


@kernel
def _gather(code: Ints, ints: Ints, reals: Reals, work: int, variable: int, perceiving: bool, sums: bool) -> None:
    """Keep a row's local evidence, from its first possible value to its last."""
    table, row = ints[variable + Variable.TABLE], ints[variable + Node.ROW]
    local = rows.work_cells(code, table)
    sources = rows.gather(code, ints, reals, table, row, local, variable, perceiving, sums)
    low, high = ints[variable + Node.LOW], ints[variable + Node.HIGH]
    while low < high and reals[local + low] == 0.0:
        low += 1
    while low < high and reals[local + high - 1] == 0.0:
        high -= 1
    if low == high:
        fail(ints, header.IMPOSSIBLE, table)
    kept = claim(ints, work, high - low)
    if kept != 0:
        copy(ints, kept, local + low, high - low)
    rows.set_range(ints, variable, low, high)
    ints[variable + Node.LOCAL], ints[variable + Variable.IS_NEEDED] = kept - low, sources


@kernel
def build(
    code: Ints, words: Ints, ints: Ints, reals: Reals, inventory: int, arity: int, perceiving: bool, sums: bool
) -> int:
    """The workspace with the whole graph, or 0 after a fault. `arity` is that of any term which is yet to be added."""
    if ints[header.WORKSPACE] == 0:
        ints[header.WORKSPACE] = allocate(ints, Workspace.SIZE)
    work, arity = ints[header.WORKSPACE], max(arity, words[inventory + Inventory.ARITY])
    if work == 0:
        return 0
    if ints[work + Network.ARENA + Arena.ROOM] == 0 and claim(ints, work, words[inventory + Inventory.ROOM]) == 0:
        return 0
    arenas.rewind(ints, work + Network.ARENA, arenas.START)
    ints[work + Network.BUDGET], ints[work + Network.ARITY] = words[inventory + Inventory.BUDGET], arity
    ints[work + Network.AXES] = claim(ints, work, ITEMS + (MOST_AXES + arity) * Axis.SIZE)
    ints[work + Network.WORK] = claim(ints, work, words[inventory + Inventory.WIDTH])
    ints[work + Workspace.GROUND + Batch.IS_BUILT], ints[work + Workspace.BARREN] = 1, 0
    ground = _add_variables(code, words, ints, reals, work, inventory)
    if ints[FAULT] != 0:
        return 0
    _add_terms(code, words, ints, reals, work, inventory, ground)
    for variable in variables_of(ints, work):
        if ints[variable + Node.HIGH] != 0 and not _is_flat(code, ints, variable, perceiving) and ints[FAULT] == 0:
            _gather(code, ints, reals, work, variable, perceiving, sums)
    return work if ints[FAULT] == 0 else 0
