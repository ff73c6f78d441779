"""Scoring a discrete variable's parents by BDeu (Buntine, 1991), with each of many candidates for one more."""

from __future__ import annotations

from math import log, pi

from sigma.vm.numba_support.jit import HalfWords, Ints, Reals, exposed, inlined

# Stirling's series is exact to 1e-8 from here up.
LEAST_FOR_SERIES = 8


@inlined
def _log_gamma(x: float) -> float:
    shifted = 1.0
    while x < LEAST_FOR_SERIES:
        shifted, x = shifted * x, x + 1.0
    inverse = 1.0 / x
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260))
    return (x - 0.5) * log(x) - x + log(2 * pi) / 2 + series - (log(shifted) if shifted != 1.0 else 0.0)


@inlined
def _log_rising(start: float, count: int, copies: int, log_gamma_of_start: float) -> float:
    """The logarithm of start (start + 1) ... (start + count / copies - 1)."""
    if count >= LEAST_FOR_SERIES or copies != 1:
        return _log_gamma(start + count / copies) - log_gamma_of_start
    product = start
    for k in range(1, count):
        product *= start + k
    return log(product)


@inlined
def _score(counts: HalfWords, rows: int, width: int, prior: float, copies: int) -> float:
    score, log_gammas = 0.0, (_log_gamma(prior), _log_gamma(prior / width))
    for row in range(rows):
        total = 0
        for cell in range(row * width, (row + 1) * width):
            if counts[cell] != 0:
                total += counts[cell]
                score += _log_rising(prior / width, counts[cell], copies, log_gammas[1])
        if total != 0:
            score -= _log_rising(prior, total, copies, log_gammas[0])
    return score


@exposed
def score_families(
    columns: HalfWords, length: int, copies: int, sizes: Ints, firsts: Ints, starts: Ints, rows: HalfWords,
    family: Ints, members: int, candidates: Ints, count: int, examples: int,
    keys: HalfWords, totals: HalfWords, counts: HalfWords, scores: Reals,
) -> int:  # fmt: skip
    """`family` ends with the child. The prior is worth so many `examples`, and `keys`, `totals` and `counts` are room.

    Each column's commonest value is 0. The `rows` that have any other are listed, from `starts[firsts[column] + value]`
    on, so only those are visited, and the counts for 0 are what is left of the totals.
    """
    cells = 1
    for row in range(length):
        keys[row] = 0
    for member in range(members):
        size, start = sizes[family[member]], family[member] * length
        cells *= size
        for row in range(length):
            keys[row] = keys[row] * size + columns[start + row]
    for cell in range(cells):
        totals[cell] = 0
    for row in range(length):
        totals[keys[row]] += 1
    width = sizes[family[members - 1]]
    for k in range(count):
        size, first = sizes[candidates[k]], firsts[candidates[k]]
        for cell in range(size * cells):
            counts[cell] = totals[cell] if cell < cells else 0
        for value in range(1, size):
            for at in range(starts[first + value], starts[first + value + 1]):
                counts[value * cells + keys[rows[at]]] += 1
            for cell in range(cells):
                counts[cell] -= counts[value * cells + cell]
        scores[k] = _score(counts, size * cells // width, width, examples / (size * cells // width), copies)
    return 0
