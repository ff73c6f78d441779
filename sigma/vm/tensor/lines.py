"""Arithmetic on single lines of neighbouring cells, such as a row's belief, to be copied into the loops that use it."""

from __future__ import annotations

from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined
from sigma.vm.numba_support.simd import Vector
from sigma.vm.tensor.blocks import BROAD, MIDDLING, NARROW, block, by_vectors
from sigma.vm.tensor.contraction import plane
from sigma.vm.tensor.log_domain import LOG_DOMAIN, MAXIMISING, PLAIN, inverse, merge, times
from sigma.vm.tensor.strided import ONCE, Loop, set_loop

# A running product is rescaled when its sum leaves this range, which leaves most of the floats' range for its odds.
LEAST_MODERATE, MOST_MODERATE = 1e-30, 1e30


@inlined
def is_moderate(mass: float) -> bool:
    return LEAST_MODERATE < mass < MOST_MODERATE


@inlined
def summary(reals: Reals, cells: int, count: int, arithmetic: int) -> float:
    """The sum or the greatest."""
    result = 0.0
    for i in range(count):
        result = merge(result, reals[cells + i], arithmetic)
    return result


@inlined
def scale(reals: Reals, cells: int, count: int, factor: float, arithmetic: int) -> None:
    i = 0
    while i < count:
        reals[cells + i], i = times(reals[cells + i], factor, arithmetic), i + 1


@inlined
def set_to_one(reals: Reals, cells: int, count: int) -> None:
    ones, done = simd.spread(1.0, simd.zeros(NARROW)), 0
    while done < count:
        if count >= NARROW:
            simd.store(reals, cells + min(done, count - NARROW), ones)
        else:
            reals[cells + done] = 1.0
        done += NARROW if count >= NARROW else 1


@inlined
def scaled_copy(reals: Reals, out: int, cells: int, count: int, weight: float) -> None:
    zero, done = simd.zeros(MIDDLING), 0
    while count >= MIDDLING and done < count:
        i, done = min(done, count - MIDDLING), done + MIDDLING
        simd.store(reals, out + i, simd.product(simd.load(reals, cells + i, zero), simd.spread(weight, zero)))
    while done < count:
        reals[out + done], done = reals[cells + done] * weight, done + 1


@inlined
def dot(reals: Reals, a: int, b: int, count: int) -> float:
    zero, i = simd.zeros(MIDDLING), 0
    sums = zero
    while i + MIDDLING <= count:
        sums, i = simd.multiply_add(simd.load(reals, a + i, zero), simd.load(reals, b + i, zero), sums), i + MIDDLING
    total = simd.sum_of(sums)
    while i < count:
        total, i = total + reals[a + i] * reals[b + i], i + 1
    return total


@inlined
def add_product(reals: Reals, out: int, a: int, b: int, count: int, weight: float) -> None:
    zero, i = simd.zeros(MIDDLING), 0
    while i + MIDDLING <= count:
        part = simd.product(simd.load(reals, a + i, zero), simd.load(reals, b + i, zero))
        simd.store(reals, out + i, simd.multiply_add(part, simd.spread(weight, zero), simd.load(reals, out + i, zero)))
        i += MIDDLING
    while i < count:
        reals[out + i], i = reals[out + i] + reals[a + i] * reals[b + i] * weight, i + 1


@inlined
def product(reals: Reals, out: int, a: int, b: int, stride: int, count: int, arithmetic: int) -> None:
    """`stride` is that of b."""
    while count > 0:
        reals[out] = times(reals[a], reals[b], arithmetic)
        count, out, a, b = count - 1, out + 1, a + 1, b + stride


@inlined
def multiply(reals: Reals, cells: int, other: int, count: int, arithmetic: int) -> float:
    """In place. Gives the sum."""
    mass, i = 0.0, 0
    if arithmetic & LOG_DOMAIN == 0 and count >= MIDDLING:
        zero = masses = simd.zeros(MIDDLING)
        while i + MIDDLING <= count:
            part = simd.multiply_add(simd.load(reals, cells + i, zero), simd.load(reals, other + i, zero), zero)
            simd.store(reals, cells + i, part)
            masses, i = simd.multiply_add(part, simd.spread(1.0, zero), masses), i + MIDDLING
        mass = simd.sum_of(masses)
    while i < count:
        reals[cells + i] = value = times(reals[cells + i], reals[other + i], arithmetic)
        mass, i = merge(mass, value, arithmetic & ~MAXIMISING), i + 1
    return mass


@inlined
def weigh(
    reals: Reals,
    cells: int,
    count: int,
    weight: float,
    first: tuple[int, int],
    second: tuple[int, int],
    arithmetic: int,
) -> float:
    """Multiply in a weight and two strided lines, each an address and a stride. Gives the sum."""
    (a, a_stride), (b, b_stride), mass = first, second, 0.0
    while count > 0:
        value = times(times(weight, reals[a], arithmetic), reals[b], arithmetic)
        reals[cells] = value = times(reals[cells], value, arithmetic)
        mass = merge(mass, value, arithmetic & ~MAXIMISING)
        count, cells, a, b = count - 1, cells + 1, a + a_stride, b + b_stride
    return mass


@inlined
def divide(reals: Reals, out: int, a: int, b: int, count: int, arithmetic: int) -> None:
    """0 over 0 is 0, and a is 0 wherever b is."""
    i = 0
    if arithmetic & LOG_DOMAIN == 0:
        zero = simd.zeros(MIDDLING)
        while i + MIDDLING <= count:
            inverses = simd.quotient(simd.spread(1.0, zero), simd.load(reals, b + i, zero))  # which need not wait for a
            simd.store(reals, out + i, simd.multiply_add(simd.load(reals, a + i, zero), inverses, zero))
            i += MIDDLING
    while i < count:
        divisor = reals[b + i] if reals[b + i] != 0.0 else 1.0
        wide = arithmetic & LOG_DOMAIN != 0
        reals[out + i] = (
            times(reals[a + i], inverse(divisor, LOG_DOMAIN), LOG_DOMAIN) if wide else reals[a + i] * (1.0 / divisor)
        )
        i += 1


@inlined
def _with_row(total: Vector, row: Vector, weight: float, maximising: bool) -> Vector:
    if maximising:
        return simd.maximum(total, simd.product(row, simd.spread(weight, row)))
    return simd.multiply_add(row, simd.spread(weight, row), total)


@inlined
def across_rows(
    reals: Reals, matrix: int, vector: int, length: int, summed: Loop, maximising: bool, zero: Vector
) -> Vector:
    """The sum or the greatest of a matrix's rows, weighed by a vector. Two running totals halve the wait for each."""
    even, odd, row, i = zero, zero, matrix, 0
    while i + 1 < summed.turns:
        even = _with_row(even, simd.load_line(reals, row, length, zero), reals[vector + i], maximising)
        odd = _with_row(odd, simd.load_line(reals, row + summed.a, length, zero), reals[vector + i + 1], maximising)
        row, i = row + 2 * summed.a, i + 2
    if i < summed.turns:
        even = _with_row(even, simd.load_line(reals, row, length, zero), reals[vector + i], maximising)
    return _with_row(even, odd, 1.0, maximising)


@inlined
def _by_blocks(
    reals: Reals, out: int, matrix: int, vector: int, length: int, summed: Loop, maximising: bool, zero: Vector
) -> None:
    width, done = simd.width_of(zero), 0
    while done < length:
        start = min(done, length - width)  # the last block overlaps the one before
        simd.store(reals, out + start, across_rows(reals, matrix + start, vector, width, summed, maximising, zero))
        done += width


@inlined
def unrepeated(length: int, zero: Vector) -> Vector:
    """1 in each lane of a line, and 0 where its tail repeats a cell."""
    ones, tail = simd.spread(1.0, zero), simd.width_of(zero) - simd.TAIL
    head = simd.multiply_add(simd.without_first(ones, tail), simd.spread(-1.0, zero), ones)
    return _with_row(head, simd.without_first(ones, tail + simd.width_of(zero) - length), 1.0, False)


@inlined
def matrix_vector(
    ints: Ints, reals: Reals, out: int, matrix: int, vector: int, kept: tuple[int, int], summed: tuple[int, int],
    arithmetic: int,
) -> None:  # fmt: skip
    """`kept` and `summed` each have a count and the matrix's stride."""
    (kept_count, kept_stride), (summed_count, summed_stride) = kept, summed
    outer, inner = Loop(kept_count, 1, kept_stride, 0), Loop(summed_count, 0, summed_stride, 1)
    along_kept = kept_stride == 1
    length = kept_count if along_kept else summed_count if summed_stride == 1 else 0
    if arithmetic == MAXIMISING and along_kept and length >= MIDDLING:
        _by_blocks(reals, out, matrix, vector, length, inner, True, simd.zeros(MIDDLING))
    elif arithmetic != PLAIN or length < NARROW:
        plane(reals, out, matrix, vector, outer, inner, 1.0, False, arithmetic)
    elif length > BROAD:
        set_loop(ints, 0, inner if along_kept else outer)
        set_loop(ints, 1, outer if along_kept else inner)
        by_vectors(ints, reals, 2, out, matrix, vector, 1.0, True)
    elif along_kept and length >= MIDDLING:
        _by_blocks(reals, out, matrix, vector, length, inner, False, simd.zeros(MIDDLING))
    elif along_kept:
        _by_blocks(reals, out, matrix, vector, length, inner, False, simd.zeros(NARROW))
    elif length >= MIDDLING:
        block(reals, out, matrix, vector, outer, ONCE, inner, 1.0, True, simd.zeros(MIDDLING))
    else:
        block(reals, out, matrix, vector, outer, ONCE, inner, 1.0, True, simd.zeros(NARROW))


@inlined
def move(reals: Reals, out: int, source: int, count: int) -> None:
    i = 0
    while i < count:
        reals[out + i], i = reals[source + i], i + 1
