"""The messages that only an explanation wants: from one factor to one row, and from each source of local evidence."""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.addressing import HIGH, LOW, Index
from sigma.vm.header import OUTPUT
from sigma.vm.inference import rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import extend, fill
from sigma.vm.tensor.log_domain import MAXIMISING, merge


@record
class Sending(Record):
    """The record goes on with the axes of the row, and then the factor's others."""

    OUT: int
    WORK: int  # two rows of cells
    WIDTH: int
    FACTOR: int
    SCALES: int  # those of the function's rows, if they are a factor of their own, which `BACK` then includes
    BACK: int  # the factor's incoming message, in floats
    OWN_AXES: int
    OTHER_AXES: int


@record
class Axis(Record):
    LIVE: int  # the range over which the incoming message is known
    KNOWN: int  # and that over which the factor is
    OUT: int
    FACTOR: int
    SCALES: int
    BACK: int


@inlined
def _count(words: Ints, ints: Ints, axes: range) -> int:
    count = 1
    for axis in axes:
        count *= ints[words[axis + Axis.KNOWN] + HIGH] - ints[words[axis + Axis.KNOWN] + LOW]
    return count


@inlined
def _locate(words: Ints, ints: Ints, axes: range, number: int) -> tuple[bool, int, int, int, int]:
    """Whether the cell with some number is live, and its offsets in the row, the factor, the scales and the message."""
    live, out, factor, scales, back = True, 0, 0, 0, 0
    for axis in axes:
        low, high = ints[words[axis + Axis.KNOWN] + LOW], ints[words[axis + Axis.KNOWN] + HIGH]
        index, number = low + number % (high - low), number // (high - low)
        live &= ints[words[axis + Axis.LIVE] + LOW] <= index < ints[words[axis + Axis.LIVE] + HIGH]
        out, factor = out + index * words[axis + Axis.OUT], factor + index * words[axis + Axis.FACTOR]
        scales, back = scales + index * words[axis + Axis.SCALES], back + index * words[axis + Axis.BACK]
    return live, out, factor, scales, back


@kernel
def send(words: Ints, ints: Ints, reals: Reals, at: int, arithmetic: int) -> None:
    """The factor, averaged over its other rows as the rest of the network believes them given each value of this one.

    On a tree that is the sum-product message. Where the rest rules a value out, its belief given any value stands in.
    """
    first, width, how = at + Sending.SIZE, words[at + Sending.WIDTH], arithmetic & MAXIMISING
    own = range(first, first + words[at + Sending.OWN_AXES] * Axis.SIZE, Axis.SIZE)
    others = range(own.stop, own.stop + words[at + Sending.OTHER_AXES] * Axis.SIZE, Axis.SIZE)
    out, masses, stand_ins, total = (
        words[at + Sending.OUT],
        words[at + Sending.WORK],
        words[at + Sending.WORK] + width,
        0.0,
    )
    fill(reals, out, width, 0.0)
    fill(reals, masses, 2 * width, 0.0)
    for other in range(_count(words, ints, others)):
        _, _, cells, scales, back = _locate(words, ints, others, other)
        cells, scales, back = (
            cells + words[at + Sending.FACTOR],
            scales + words[at + Sending.SCALES],
            back + words[at + Sending.BACK],
        )
        marginal = 0.0
        for number in range(_count(words, ints, own)):
            live, column, cell, scale, message = _locate(words, ints, own, number)
            if live:
                belief = reals[back + message] / reals[scales + scale]
                reals[out + column] = merge(reals[out + column], reals[cells + cell] * reals[back + message], how)
                reals[masses + column], marginal = (
                    merge(reals[masses + column], belief, how),
                    merge(marginal, belief, how),
                )
        for number in range(_count(words, ints, own) if marginal != 0.0 else 0):
            _, column, cell, scale, _ = _locate(words, ints, own, number)
            value = reals[cells + cell] * reals[scales + scale] * marginal
            reals[stand_ins + column] = merge(reals[stand_ins + column], value, how)
        total = merge(total, marginal, how)
    for column in range(width):
        if reals[masses + column] > 0.0:
            reals[out + column] /= reals[masses + column]
        elif total > 0.0:
            reals[out + column] = reals[stand_ins + column] / total


@fallible
@kernel
def emit_local_evidence(code: Ints, ints: Ints, reals: Reals, distribution: Index, row: Index) -> None:
    """Output each source that the row's belief used: its bit, and then what it multiplied each cell by."""
    live, width = rows.work_range(code, distribution), rows.whole(code, ints, distribution, row)
    sources = rows.gather(code, ints, reals, distribution, row, rows.work_cells(code, distribution), live, True, True)
    for source, field in (
        (header.SEEN, rows.PERCEPTS),
        (header.DENIED, rows.DENIALS),
        (header.ACTED, rows.ACTIONS),
        (header.NEGATED, rows.NEGATIONS),
        (header.STORED, rows.PRIOR),
    ):
        label = extend(ints, OUTPUT, 1 + width) if sources & source != 0 else 0
        if label != 0:
            ints[label], out = source, label + 1
            fill(reals, out, width, 1.0)
            if source == header.STORED:
                rows.apply_prior(code, ints, reals, distribution, row, out, 0, width, sources & header.PERCEIVED != 0)
            elif source & (header.DENIED | header.NEGATED) != 0:
                rows.negate(ints, reals, code[distribution + field], row, out, 0, width)
            else:
                low, high = row_buffers.support(ints, code[distribution + field], row)
                rows.multiply(ints, reals, code[distribution + field], row, out, low, min(high, width), 1.0)
                fill(reals, out, low, 0.0)
                fill(reals, out + high, max(width - high, 0), 0.0)
