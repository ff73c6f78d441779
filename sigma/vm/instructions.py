"""The instruction set of a register machine for joins. Other operations are declared beside their kernels.

A join is a nest of loops. A loop's first instruction fails when it has nothing to offer, and whatever fails inside
the loop goes to the instruction that repeats it. Any cell of memory can serve as a register.
"""

from __future__ import annotations

from typing import Annotated, TypeAlias

import numpy as np

from sigma.vm import operators, prng
from sigma.vm.addressing import (
    CELL,
    HIGH,
    INDEX,
    ITEMS,
    LENGTH,
    LOW,
    NUMBER,
    OUT,
    RANGE,
    REAL,
    SHARES,
    Address,
    Cell,
    Flag,
    Index,
    Merging,
    Number,
    Operator,
    Out,
    Real,
    form,
    list_of,
)
from sigma.vm.header import MODE, NOT_FINITE, OUTPUT
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation, repeats
from sigma.vm.operators import ROUNDING, SUM_ROUNDING
from sigma.vm.storage import memory, relations, row_buffers
from sigma.vm.storage.memory import count_work, merged
from sigma.vm.tensor import vectors

# The registers of a loop over a range: its index, its end, and where the cells that it weighs start.
POSITION, END, START, COUNTER = range(4)
# Those of a loop over lines: the range within one, which `each` can go over, and where that line starts.
LINE_START, LINE = RANGE, RANGE + 1
# Those of a scan: its entry, the last entry or the key that is sought, and the tuple's value, bare and weighed.
ENTRY, SOUGHT, VALUE, WEIGHED, CURSOR = range(5)
# A scan with this in place of an index goes through the entries in order.
NO_INDEX = -1

# An argument that a scan unpacks from a key: its register, its first bit among all the key's words, and its mask.
Fields: TypeAlias = Annotated[int, list_of(OUT, NUMBER, NUMBER)]
FIELD_OUT, FIELD_BIT, FIELD_MASK, FIELD = range(4)
# A real coefficient and an integer register.
Terms: TypeAlias = Annotated[int, list_of(REAL, CELL)]
TERM_COEFFICIENT, TERM_REGISTER, TERM = range(3)
Indices: TypeAlias = Annotated[int, list_of(INDEX)]
# A range, and its strides in the result and in two operands.
Axes: TypeAlias = Annotated[int, list_of(CELL, NUMBER, NUMBER, NUMBER)]

# Loops


@operation
def each(ints: Ints, counter: Out, span: Address) -> bool:
    ints[counter + POSITION], ints[counter + END] = ints[span + LOW], ints[span + HIGH]
    return ints[span + LOW] < ints[span + HIGH]


@repeats(each)
def each_next(ints: Ints, counter: Out, span: Number) -> bool:
    ints[counter + POSITION] += 1
    count_work(ints, 1)
    return ints[counter + POSITION] < ints[counter + END]


@inlined
def _begin_line(ints: Ints, line: int, start: int, low: int, end: int, size: int) -> bool:
    ints[line + LINE_START], ints[line + LOW], ints[line + HIGH] = start, low, min(end - start, size)
    return start + low < end


@operation
def each_line(ints: Ints, line: Out, span: Address, size: Number) -> bool:
    """The parts of a range that lie in each line of `size` cells."""
    low = ints[span + LOW] % size
    return _begin_line(ints, line, ints[span + LOW] - low, low, ints[span + HIGH], size)


@repeats(each_line)
def each_line_next(ints: Ints, line: Out, span: Address, size: Number) -> bool:
    count_work(ints, 1)
    return _begin_line(ints, line, ints[line + LINE_START] + size, 0, ints[span + HIGH], size)


@inlined
def _skip_zeros(ints: Ints, reals: Reals, counter: int, first: int, out: int, stride: int, weight: float) -> bool:
    index, end, start = first, ints[counter + END], ints[counter + START]
    while index < end:
        value = reals[start + index * stride] * weight
        if value != 0.0:
            ints[counter + POSITION], reals[out] = index, value
            break
        index += 1
    count_work(ints, 1 + index - first)
    return index < end


@fallible
def each_weighed(
    ints: Ints, reals: Reals, counter: Out, span: Address, out: Out, start: Address, stride: Number, weight: Real
) -> bool:
    """`each` and `weigh` in one."""
    ints[counter + END], ints[counter + START] = ints[span + HIGH], start
    return _skip_zeros(ints, reals, counter, ints[span + LOW], out, stride, weight)


@repeats(each_weighed)
def each_weighed_next(
    ints: Ints, reals: Reals, counter: Out, span: Number, out: Out, start: Number, stride: Number, weight: Real
) -> bool:
    return _skip_zeros(ints, reals, counter, ints[counter + POSITION] + 1, out, stride, weight)


@inlined
def _advance(
    code: Ints, ints: Ints, reals: Reals, cursor: int, relation: int, index: int, entry: int, weight: float,
    zeros: bool, fields: int,
) -> bool:  # fmt: skip
    while True:
        if index == NO_INDEX:
            entry += 1
            if entry > ints[cursor + SOUGHT]:
                return False
        else:
            if entry == 0:
                entry = relations.find(ints, relation, index, ints[cursor + SOUGHT])
            else:
                entry = relations.find_before(ints, relation, index, ints[cursor + SOUGHT], entry)
            if entry == 0:
                return False
        found = relations.entry_at(ints, relation, entry)
        value = reals[found + relations.VALUE]
        if value != 0.0 or zeros:
            break
    ints[cursor + ENTRY], reals[cursor + VALUE], reals[cursor + WEIGHED] = entry, value, value * weight
    field = fields + ITEMS
    while field < fields + ITEMS + FIELD * code[fields + LENGTH]:
        ints[code[field + FIELD_OUT]] = (
            relations.bits_at(ints, found, code[field + FIELD_BIT]) & code[field + FIELD_MASK]
        )
        field += FIELD
    return True


@operation
def scan(
    code: Ints, ints: Ints, reals: Reals, cursor: Out, relation: Cell, index: Number, key: Index, weight: Real,
    zeros: Flag, fields: Fields,
) -> bool:  # fmt: skip
    """The tuples that have a key under an index. With no index, those after entry `key` that are there by now."""
    ints[cursor + SOUGHT] = ints[relation + relations.COUNT] if index == NO_INDEX else key
    return _advance(code, ints, reals, cursor, relation, index, key if index == NO_INDEX else 0, weight, zeros, fields)


@repeats(scan)
def scan_next(
    code: Ints, ints: Ints, reals: Reals, cursor: Out, relation: Cell, index: Number, key: Number, weight: Real,
    zeros: Flag, fields: Fields,
) -> bool:  # fmt: skip
    count_work(ints, 1)
    return _advance(code, ints, reals, cursor, relation, index, ints[cursor + ENTRY], weight, zeros, fields)


# Tests


@operation
def inside(ints: Ints, index: Index, span: Address) -> bool:
    return ints[span + LOW] <= index < ints[span + HIGH]


@operation
def weigh(reals: Reals, out: Out, address: Address, weight: Real) -> bool:
    reals[out] = value = reals[address] * weight
    return value != 0.0


@operation
def look_up(ints: Ints, reals: Reals, out: Out, relation: Cell, key: Index, weight: Real, zeros: Flag) -> bool:
    """Gives 0, and fails, if the tuple is absent."""
    entry, value = relations.find(ints, relation, 0, key), 0.0
    if entry != 0:
        value = reals[relations.entry_at(ints, relation, entry) + relations.VALUE] * weight
    reals[out] = value
    return value != 0.0 or (zeros and entry != 0)


@operation
def exists(ints: Ints, reals: Reals, out: Out, relation: Cell, index: Number, key: Index) -> None:
    """The greatest degree among the tuples that `scan` would give. It stops at one that is certain."""
    degree = 0.0
    entry = ints[relation + relations.COUNT] if index == NO_INDEX else relations.find(ints, relation, index, key)
    while entry != 0:
        degree = max(degree, reals[relations.entry_at(ints, relation, entry) + relations.VALUE])
        if degree >= 1.0:
            break
        entry = entry - 1 if index == NO_INDEX else relations.find_before(ints, relation, index, key, entry)
    reals[out] = degree


@operation
def when(ints: Ints, modes: Number) -> bool:
    return ints[MODE] & modes != 0


@operation
def any_nonzero(reals: Reals, start: Address, count: Number) -> bool:
    i = 0
    while i < count and reals[start + i] == 0.0:
        i += 1
    return i < count


@operation
def whole(ints: Ints, out: Out, x: Real) -> bool:
    passed, ints[out] = operators.as_whole(x)
    return passed


@operation
def compare(operator: Operator, a: Real, b: Real) -> bool:
    return operators.compare(operator, a, b)


@operation
def complement(reals: Reals, out: Out, degree: Real, weight: Real) -> bool:
    reals[out] = (1.0 - degree) * weight
    return 1.0 - degree > SUM_ROUNDING


# Arithmetic


@operation
def assign(ints: Ints, address: Address, value: Index) -> None:
    ints[address] = value


@operation
def fetch(ints: Ints, out: Out, address: Address) -> None:
    """Copies an integer or a real."""
    ints[out] = ints[address]


@operation
def clamp(ints: Ints, out: Out, value: Index, span: Address) -> None:
    ints[out] = min(max(value, ints[span + LOW]), ints[span + HIGH] - 1)


@operation
def digit(ints: Ints, out: Out, value: Index, stride: Number, size: Number) -> None:
    ints[out] = value // stride % size


@operation
def affine(code: Ints, ints: Ints, reals: Reals, out: Out, offset: Real, terms: Terms) -> None:
    term = terms + ITEMS
    while term < terms + ITEMS + TERM * code[terms + LENGTH]:
        offset += reals[code[term + TERM_COEFFICIENT]] * ints[code[term + TERM_REGISTER]]
        term += TERM
    reals[out] = offset


@operation
def calculate(reals: Reals, out: Out, operator: Operator, a: Real, b: Real) -> None:
    reals[out] = operators.calculate(operator, a, b)


@fallible
def finite_product(ints: Ints, reals: Reals, out: Out, a: Real, b: Real) -> None:
    reals[out] = a * b
    if not memory.finite(a * b):
        memory.fail(ints, NOT_FINITE, 0)


@operation
@kernel
def draw(code: Ints, ints: Ints, reals: Reals, out: Out, site: Number, normal: Flag, keys: Indices) -> None:
    state = prng.begin_draw(ints, site)
    for key in range(keys + ITEMS, keys + ITEMS + code[keys + LENGTH]):
        state = prng.mix(state, form(code, ints, reals, key))
    reals[out] = prng.normal(state) if normal else prng.uniform(state)


@operation
def split(ints: Ints, reals: Reals, terms: Out, x: Real, span: Cell) -> None:
    """Share x between the integers on either side, after clamping it to a range, if one is given."""
    x = min(max(x, 0.0), ints[span + HIGH] - 1.0) if span != 0 else min(max(x, -1e18), 1e18)
    below = np.floor(x + ROUNDING)
    above = x - below if x - below > ROUNDING else 0.0
    ints[terms + LOW], ints[terms + HIGH] = int(below), int(below) + (2 if above > 0.0 else 1)
    for i, share in enumerate((1.0 - above, above)):
        reals[terms + SHARES + i] = share


@operation
def total(ints: Ints, reals: Reals, out: Out, start: Address, span: Address) -> None:
    reals[out] = memory.total(reals, start + ints[span + LOW], ints[span + HIGH] - ints[span + LOW])


# Whole vectors


@operation
def map_along(
    ints: Ints, reals: Reals, out: Out, operator: Operator, a: Address, b: Address, da: Number, db: Number, span: Cell
) -> None:
    """`calculate` along a range from 0, with strides `da` and `db`."""
    vectors.map_along(reals, out, operator, a, b, da, db, ints[span + HIGH])


@operation
def add_along(
    ints: Ints, reals: Reals, out: Address, a: Address, b: Address, do: Number, da: Number, db: Number, span: Cell
) -> None:
    vectors.add_along(reals, out, a, b, do, da, db, ints[span + HIGH])


@operation
def contract(
    code: Ints, ints: Ints, reals: Reals, out: Address, a: Address, b: Address, scale: Real, axes: Axes
) -> None:
    vectors.add_contraction(code, ints, reals, axes, out, a, b, scale)


@operation
def fill(reals: Reals, start: Address, count: Number, value: Real) -> None:
    memory.fill(reals, start, count, value)


@operation
def clear_once(reals: Reals, flag: Out, start: Cell, count: Number) -> None:
    if reals[flag] == 0.0:
        reals[flag] = 1.0
        memory.fill(reals, start, count, 0.0)


@operation
def override(reals: Reals, signal: Cell, percepts: Cell, size: Number) -> None:
    """`percepts` has the values, a flag for each, and one for all."""
    flags = percepts + size
    if reals[flags + size] != 0.0:
        vectors.override(reals, signal, percepts, size)


@operation
def copy(ints: Ints, target: Address, source: Address, count: Index) -> None:
    memory.copy(ints, target, source, count)


# Writing


@operation
def merge(reals: Reals, address: Address, a: Real, b: Real, mode: Merging) -> None:
    reals[address] = merged(reals[address], a * b, mode)


@operation
def write(
    ints: Ints, reals: Reals, buffer: Cell, row: Index, column: Index, value: Real, mode: Merging, marks: Cell
) -> None:
    """Merge a value into a row buffer, and set the same cell of `marks` to 1, if it is given."""
    address = row_buffers.reach(ints, buffer, row, column)
    reals[address] = merged(reals[address], value, mode)
    if marks != 0:
        reals[row_buffers.reach(ints, marks, row, column)] = 1.0


@fallible
def write_along(
    ints: Ints, reals: Reals, buffer: Cell, row: Index, column: Index, weight: Real, mode: Merging, marks: Cell,
    span: Address, start: Address, stride: Number,
) -> None:  # fmt: skip
    """`each_weighed` and `write` in one."""
    index, end = ints[span + LOW], ints[span + HIGH]
    count_work(ints, end - index)
    while index < end:
        value = reals[start + index * stride] * weight
        if value != 0.0:
            write(ints, reals, buffer, row, column + index, value, mode, marks)
        index += 1


@inlined
def _add_scaled(ints: Ints, reals: Reals, out: int, source: int, count: int, weight: float, factor: float) -> None:
    overflows = False
    for i in range(count):
        value = reals[source + i] * weight * factor
        reals[out + i] += value
        overflows |= not memory.finite(value)
    if overflows:
        memory.fail(ints, NOT_FINITE, 0)


@inlined
def _mark_nonzero(reals: Reals, marks: int, source: int, count: int, weight: float) -> None:
    for i in range(count):
        reals[marks + i] = 1.0 if reals[source + i] * weight != 0.0 else reals[marks + i]


@fallible
@kernel
def write_shifted(
    ints: Ints, reals: Reals, buffer: Cell, row: Index, column: Index, weight: Real, mode: Merging, marks: Cell,
    span: Address, start: Address, factor: Real, shift: Index, bounds: Address,
) -> None:  # fmt: skip
    """`each_weighed` by steps of 1, a `clamp` of the shifted index, `finite_product` and `write` in one."""
    index, end, low, high = ints[span + LOW], ints[span + HIGH], ints[bounds + LOW], ints[bounds + HIGH]
    count_work(ints, end - index)
    last = min(end, high - shift) - 1  # of the cells that are not clamped and not 0
    while last > index and reals[start + last] * weight == 0.0:
        last -= 1
    while index < end:
        value, place = reals[start + index] * weight, min(max(index + shift, low), high - 1)
        if value != 0.0:
            if not memory.finite(value * factor):
                memory.fail(ints, NOT_FINITE, 0)
            write(ints, reals, buffer, row, column + place, value * factor, mode, marks)
            if mode == memory.SUM and place == index + shift and index < last:
                out = row_buffers.reach(ints, buffer, row, column + last + shift) - (last - index)
                _add_scaled(ints, reals, out + 1, start + index + 1, last - index, weight, factor)
                if marks != 0:
                    out = row_buffers.reach(ints, marks, row, column + last + shift) - (last - index)
                    _mark_nonzero(reals, out + 1, start + index + 1, last - index, weight)
                index = last
        index += 1


@fallible
def store(ints: Ints, reals: Reals, buffer: Cell, row: Index, column: Index, value: Real) -> None:
    row_buffers.store(ints, reals, buffer, row, column, value)


@fallible
@kernel
def reshape(ints: Ints, reals: Reals, buffer: Cell, row: Index, span: Address, lasting: Flag) -> None:
    if lasting:
        row_buffers.reshape_lasting(ints, reals, buffer, row, ints[span + LOW], ints[span + HIGH])
    else:
        row_buffers.reshape(ints, reals, buffer, row, ints[span + LOW], ints[span + HIGH])


@fallible
def put(ints: Ints, reals: Reals, relation: Cell, key: Index, value: Real, mode: Merging, tolerance: Real) -> bool:
    """Fails unless the tuple's value moved by more than the tolerance."""
    return relations.put(ints, reals, relation, key, value, mode) > tolerance


@fallible
def empty(ints: Ints, reals: Reals, relation: Cell) -> None:
    relations.empty(ints, reals, relation)


@fallible
def tidy(ints: Ints, reals: Reals, relation: Cell) -> None:
    relations.tidy(ints, reals, relation)


@fallible
@kernel
def log_for_undo(ints: Ints, start: Address, count: Index) -> None:
    memory.log_for_undo(ints, start, count)


@fallible
@kernel
def emit(ints: Ints, source: Address, count: Index) -> None:
    target = memory.extend(ints, OUTPUT, count)
    if target != 0:
        memory.copy(ints, target, source, count)


@fallible
def fail(ints: Ints, fault: Number, detail: Number) -> None:
    memory.fail(ints, fault, detail)
