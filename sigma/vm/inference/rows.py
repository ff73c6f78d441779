"""One row of an open distribution: its local evidence, from outside its network, and the belief that results.

A distribution is described by a table in the code. Its row buffers are 0 where the model cannot write to them.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import header
from sigma.vm.addressing import HIGH, LOW, RANGE
from sigma.vm.header import ACTED, DENIED, NEGATED, NEGATIVE_SCORE, SEEN, STAMP, STORED
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import fail, larger
from sigma.vm.tensor import lines
from sigma.vm.tensor.contraction import SHORT
from sigma.vm.tensor.log_domain import LEAST_SHARE, LOG_DOMAIN, MAXIMISING, PLAIN
from sigma.vm.tensor.products import narrow_product

(
    PERCEPTS,
    DENIALS,  # negated percepts
    ACTIONS,
    NEGATIONS,
    BACKUPS,  # actions that only teach
    BACKUP_NEGATIONS,
    PRIOR,  # what is stored, if this is a twin
    SENDERS,
    BELIEF,
    PREDICTION,  # the belief apart from the row's own percept, if it is recorded
    WHOLE,  # the address of the live range of a row, and how far apart those of two rows are
    WHOLE_STEP,
    MEASURE,  # the same for the weights of a row's cells, where they are not all 1
    MEASURE_STEP,
    NARROWS,  # whether a percept or an action narrows the live range
    IS_REAL,
    ONLY_SEES,  # whether it narrows, and has no local evidence but percepts
    NETWORKS,  # a table of each row's network, or 0 if no row has one
    MEMBER,  # its record in a batched network, or 0
    STAMPS,  # the last solve in which each row was done by itself
    WORK,  # a live range and a row of cells
    SOURCES,  # two cells for each row, which say where its evidence came from
    FIELDS,
) = range(23)

# Columns of SENDERS: some instance sent the row a message; one that reads the stored row did.
ANY_INSTANCE, READING_INSTANCE = range(2)

# The share of a stored prior that is spread evenly, so that a percept can overrule it.
PRIOR_DOUBT = 1e-12
# A row this long is multiplied by the inverse of its sum. Dividing is slower, but leaves a lone value at exactly 1.
WORTH_INVERTING = 1024


@inlined
def whole(code: Ints, ints: Ints, distribution: int, row: int) -> int:
    return ints[code[distribution + WHOLE] + row * code[distribution + WHOLE_STEP] + HIGH]


@inlined
def work_range(code: Ints, distribution: int) -> int:
    return code[distribution + WORK]


@inlined
def work_cells(code: Ints, distribution: int) -> int:
    return code[distribution + WORK] + RANGE


@inlined
def set_range(ints: Ints, live: int, low: int, high: int) -> None:
    ints[live + LOW], ints[live + HIGH] = low, high


@inlined
def note_solved(code: Ints, ints: Ints, distribution: int, row: int) -> None:
    ints[code[distribution + STAMPS] + row] = ints[STAMP]


@inlined
def fail_as_impossible(ints: Ints, distribution: int, row: int) -> None:
    if ints[header.FAULT] == 0:
        fail(ints, header.IMPOSSIBLE, distribution)
        ints[header.FAULT_ROW] = row


@inlined
def is_predicting(code: Ints, ints: Ints, distribution: int) -> bool:
    return code[distribution + PREDICTION] != 0 and ints[header.MODE] & header.RECORDING != 0


@inlined
def has_denials(code: Ints, ints: Ints, distribution: int) -> bool:
    return ints[code[distribution + DENIALS] + row_buffers.COUNT] != 0


@inlined
def only_sees(code: Ints, ints: Ints, distribution: int) -> bool:
    """Whether each row's local evidence is just its percept."""
    return code[distribution + ONLY_SEES] != 0 and not has_denials(code, ints, distribution)


@inlined
def measure_at(code: Ints, distribution: int, row: int) -> int:
    return code[distribution + MEASURE] + row * code[distribution + MEASURE_STEP]


@inlined
def weight(reals: Reals, measure: int, column: int) -> float:
    return 1.0 if measure == 0 else reals[measure + column]


@inlined
def multiply(ints: Ints, reals: Reals, row_buffer: int, row: int, out: int, low: int, high: int, scale: float) -> None:
    source = row_buffers.row_at(ints, row_buffer, row)
    while low < high:
        reals[out + low] *= reals[source + low] * scale
        low += 1


@kernel
def negate(ints: Ints, reals: Reals, row_buffer: int, row: int, out: int, low: int, high: int) -> None:
    first, last = row_buffers.support(ints, row_buffer, row)
    for column in range(max(low, first), min(high, last)):
        reals[out + column] *= max(1.0 - row_buffers.cell(ints, reals, row_buffer, row, column), 0.0)


@kernel
def _peak(ints: Ints, reals: Reals, distribution: int, row_buffer: int, row: int) -> float:
    """The greatest of a row's scores, none of which may be negative."""
    low, high = row_buffers.support(ints, row_buffer, row)
    start, peak, is_negative = row_buffers.row_at(ints, row_buffer, row) + low, 0, False
    for i in range(high - low):
        is_negative |= reals[start + i] < 0.0
        peak = max(peak, ints[start + i])  # positive floats are in the order of their bits, whose maximum vectorises
    if is_negative:
        fail(ints, NEGATIVE_SCORE, distribution)
    return np.int64(peak).view(np.float64)


@inlined
def has_mass(ints: Ints, reals: Reals, distribution: int, row_buffer: int, row: int) -> bool:
    return _peak(ints, reals, distribution, row_buffer, row) > 0.0


@inlined
def is_perceived(code: Ints, ints: Ints, distribution: int, row: int) -> bool:
    return row_buffers.written(ints, code[distribution + PERCEPTS], row) or row_buffers.written(
        ints, code[distribution + DENIALS], row
    )


@inlined
def is_predicted(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> bool:
    """Whether an instance that reads the stored row takes the place of the prior."""
    return row_buffers.cell(ints, reals, code[distribution + SENDERS], row, READING_INSTANCE) != 0.0


@inlined
def has_prior(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> bool:
    stored = row_buffers.written(ints, code[distribution + PRIOR], row)
    return stored and not is_predicted(code, ints, reals, distribution, row)


@kernel
def apply_prior(
    code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, out: int, low: int, high: int, perceived: bool
) -> None:
    prior, measure = code[distribution + PRIOR], measure_at(code, distribution, row)
    senders = code[distribution + SENDERS]
    # A doubt that nothing can call on would only fire the rules that read it.
    disputed = (
        perceived
        or row_buffers.written(ints, senders, row)
        or row_buffers.written(ints, code[distribution + NEGATIONS], row)
    )
    doubt = PRIOR_DOUBT if disputed else 0.0
    size = whole(code, ints, distribution, row)
    breadth = float(size)
    if measure != 0:
        breadth = 0.0
        for column in range(size):
            breadth += reals[measure + column]
    for column in range(low, high):
        stored = row_buffers.cell(ints, reals, prior, row, column)
        # A density's thin tails are where later evidence may lead, so they are left as they are.
        if stored == 0.0 or code[distribution + IS_REAL] == 0:
            stored = (1.0 - doubt) * stored + doubt / breadth
        reals[out + column] *= stored


@kernel
def gather(
    code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, out: int, live: int, perceiving: bool, sums: bool
) -> int:
    """Multiply all of a row's local evidence into `out`, set its live range, and return the sources as bits.

    With `sums`, the weights of the cells are multiplied in too.
    """
    percepts, actions = code[distribution + PERCEPTS], code[distribution + ACTIONS]
    seen = perceiving and row_buffers.written(ints, percepts, row)
    peak = _peak(ints, reals, distribution, actions, row) if row_buffers.written(ints, actions, row) else 0.0
    acted, measure = peak > 0.0, measure_at(code, distribution, row)
    low, high = 0, whole(code, ints, distribution, row)
    if code[distribution + NARROWS] != 0:
        if seen and code[distribution + PREDICTION] == 0:
            low, high = row_buffers.support(ints, percepts, row)
        elif acted:
            low, high = row_buffers.support(ints, actions, row)
    set_range(ints, live, low, high)
    # Only the ratios of actions matter, so they are kept from taking a percept out of range.
    # A density's peak is no guide.
    scale, sources = 1.0 / larger(peak, LEAST_SHARE) if acted and measure == 0 else 1.0, SEEN if seen else 0
    if seen or acted:
        source = row_buffers.row_at(ints, percepts if seen else actions, row)
        lines.scaled_copy(reals, out + low, source + low, high - low, 1.0 if seen else scale)
    else:
        lines.set_to_one(reals, out + low, high - low)
    if perceiving and row_buffers.written(ints, code[distribution + DENIALS], row):
        negate(ints, reals, code[distribution + DENIALS], row, out, low, high)
        sources |= DENIED
    if acted:
        if seen:
            multiply(ints, reals, actions, row, out, low, high, scale)
        sources |= ACTED
    elif has_prior(code, ints, reals, distribution, row):
        apply_prior(code, ints, reals, distribution, row, out, low, high, sources != 0)
        sources |= STORED
    if row_buffers.written(ints, code[distribution + NEGATIONS], row):
        negate(ints, reals, code[distribution + NEGATIONS], row, out, low, high)
        sources |= NEGATED
    if measure != 0:
        for column in range(low, high):
            if sums or reals[measure + column] == 0.0:
                reals[out + column] *= reals[measure + column]
    return sources


@inlined
def gather_one_value(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, out: int, live: int) -> bool:
    """The commonest case of `gather`, if this is it: one value was perceived, and there is no other evidence."""
    percepts = code[distribution + PERCEPTS]
    low, high = row_buffers.support(ints, percepts, row)
    if high != low + 1 or not only_sees(code, ints, distribution):
        return False
    set_range(ints, live, low, high)
    reals[out + low] = row_buffers.cell(ints, reals, percepts, row, low)
    return True


@vectorised
def _product(reals: Reals, out: int, a: int, b: int, count: int) -> float:
    mass = 0.0
    for i in range(count):
        reals[out + i] = reals[a + i] * reals[b + i]
        mass += reals[out + i]
    return mass


@kernel
def believe(
    code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, field: int, local: int, live: int, back: int,
    arithmetic: int,
) -> float:  # fmt: skip
    """Store a row's local evidence times any message back to it, normalised. Returns the total."""
    low, high, row_buffer, sums = (
        ints[live + LOW],
        ints[live + HIGH],
        code[distribution + field],
        arithmetic & MAXIMISING == 0,
    )
    row_buffers.overwrite(ints, reals, row_buffer, row, low, high)
    out, measure = row_buffers.row_at(ints, row_buffer, row), measure_at(code, distribution, row)
    if arithmetic & LOG_DOMAIN != 0:
        narrow_product(reals, out + low, local + low, back + low, high - low, arithmetic)
        local, back = out, 0
    mass, column = 0.0, low
    if measure == 0 and back != 0 and high - low >= SHORT:
        mass, column = _product(reals, out + low, local + low, back + low, high - low), high
    while column < high:
        value = reals[local + column] * (1.0 if back == 0 else reals[back + column])
        if measure != 0 and value != 0.0:
            mass += value if sums else value * reals[measure + column]
            value /= reals[measure + column] if sums else 1.0
        else:
            mass += value
        reals[out + column] = value
        column += 1
    if high - low >= WORTH_INVERTING and lines.is_moderate(mass):
        lines.scale(reals, out + low, high - low, 1.0 / mass, PLAIN)
    elif mass > 0.0:
        for column in range(low, high):
            reals[out + column] /= mass
    return mass


@kernel
def predict(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, back: int, arithmetic: int) -> float:
    """Store a row's belief apart from its own percept."""
    live, local = work_range(code, distribution), work_cells(code, distribution)
    gather(code, ints, reals, distribution, row, local, live, False, arithmetic & MAXIMISING == 0)
    return believe(code, ints, reals, distribution, row, PREDICTION, local, live, back, arithmetic)


@kernel
def target(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, column: int) -> float:
    """The mass that actions, backups included, ask one cell to have."""
    value = row_buffers.cell(ints, reals, code[distribution + ACTIONS], row, column)
    value += row_buffers.cell(ints, reals, code[distribution + BACKUPS], row, column)
    for field in (DENIALS, NEGATIONS, BACKUP_NEGATIONS):
        value *= 1.0 - row_buffers.cell(ints, reals, code[distribution + field], row, column)
    return value * weight(reals, measure_at(code, distribution, row), column)


@inlined
def is_target(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> bool:
    if distribution == 0:
        return False
    acted = has_mass(ints, reals, distribution, code[distribution + ACTIONS], row)
    return has_mass(ints, reals, distribution, code[distribution + BACKUPS], row) or acted
