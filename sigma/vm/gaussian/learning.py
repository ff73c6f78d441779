"""Learning normals: least squares where all is observed, and stepwise EM (Cappé and Moulines, 2009) where it is not.

The rows of a function that differ only in variables that may be hidden are a *group*. A bare normal's row with few
examples leans on the examples of its whole group, and EM starts each row at its own quantile of them.
"""

from __future__ import annotations

from math import sqrt

from sigma.vm import prng
from sigma.vm.addressing import Cell, Flag
from sigma.vm.gaussian import records as r
from sigma.vm.gaussian.elimination import marginal_of, value_of
from sigma.vm.gaussian.forms import (
    COEFFICIENTS,
    TARGET,
    VARIANCE,
    back_substitute,
    count_flat,
    equation_at,
    flatten,
    form_size,
)
from sigma.vm.gaussian.moments import (
    REDUNDANT,
    add_example,
    discount,
    product_at,
    regress,
    squares_left,
    squares_of,
    without_redundant,
)
from sigma.vm.header import CYCLE, STAMP
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import copy, finite, log_for_undo

# A function that learns. Each group has a record for each of its MEMBERS, and then one for them all.
(
    CELLS,
    WRITTEN,  # the cells as they were written, or 0 for a bare normal
    STATISTICS,
    STAMPS,
    MATURITY,  # for each group, what it had examples enough for when this cycle began
    QUANTILES,
    GROUPS,
    MEMBERS,
    VARIABLES,
    CHILDREN,
    RATE,
    WORK,
    SITE,  # seeds the first slopes on hidden parents
    LEARNER_FIELDS,
) = range(14)
# A row's record: how many examples were observed and inferred, what the written row is still worth, and the moments.
# A group's first row also counts the examples that the group was OFFERED, and those whose reals were COMPLETE.
OBSERVED, INFERRED, PRIOR, OFFERED, COMPLETE, MOMENTS = range(6)
# Bits of a group's MATURITY: it can share examples among its rows, and it can fill in missing reals.
SHARES, IMPUTES = 1, 2

# Of n inferred examples, the weight of MEMORY * n ** FADING is kept, so that early guesses fade.
MEMORY, FADING = 3.0, 0.6
# EM starts once a group has some examples for each row. It wants more at first, since one sequence may be unlike most.
WARM_UP, EARLY_WARM_UP, EARLY_CYCLES = 15.0, 150.0, 10
# It trusts a row that has this many examples for each coefficient.
TRUSTED = 4.0
# Missing reals are filled in after so many complete examples for each coefficient, or so many of any kind.
ENOUGH_COMPLETE, ENOUGH_OFFERED = 5.0, 25.0
# The least variance: as a share of the group's, and of the mean square, which is the resolution of the data.
LEAST_SHARE, RESOLUTION = 1e-12, 1e-26
# A slope of less than this many deviations of the child, for one of the parent, is 0 but for rounding.
FLAT_SLOPE = 1e-9


@inlined
def record_size(variables: int) -> int:
    return MOMENTS + form_size(variables + 1)


@inlined
def work_size(variables: int) -> int:
    return 2 * record_size(variables) + 3 * (COEFFICIENTS + variables + 1)


@inlined
def _block_size(ints: Ints, learner: int) -> int:
    return ints[learner + CHILDREN] * (COEFFICIENTS + ints[learner + VARIABLES])


@inlined
def _record_at(ints: Ints, learner: int, group: int, member: int) -> int:
    number = group * (ints[learner + MEMBERS] + 1) + member
    return ints[learner + STATISTICS] + number * record_size(ints[learner + VARIABLES])


@inlined
def _open_group(ints: Ints, reals: Reals, learner: int, group: int) -> bool:
    """Log a group when a cycle first teaches it."""
    stamp, first = ints[learner + STAMPS] + group, _record_at(ints, learner, group, 0)
    if ints[stamp] != ints[STAMP]:
        if not log_for_undo(ints, first, _record_at(ints, learner, group + 1, 0) - first):
            return False
        pool = _record_at(ints, learner, group, ints[learner + MEMBERS])
        wanted = WARM_UP if ints[CYCLE] > EARLY_CYCLES else EARLY_WARM_UP
        is_warm = reals[pool + OBSERVED] + reals[pool + INFERRED] >= wanted * ints[learner + MEMBERS]
        offered, complete = reals[first + OFFERED] / ENOUGH_OFFERED, reals[first + COMPLETE] / ENOUGH_COMPLETE
        block = ints[learner + CELLS] + group * ints[learner + MEMBERS] * _block_size(ints, learner)
        imputes = max(offered, complete) > ints[learner + VARIABLES] and not is_default(ints, reals, learner, block)
        ints[stamp], ints[ints[learner + MATURITY] + group] = ints[STAMP], SHARES * is_warm | IMPUTES * imputes
    return True


@inlined
def is_default(ints: Ints, reals: Reals, learner: int, block: int) -> bool:
    """Whether a row of a bare normal is still the standard one."""
    return bool(ints[learner + WRITTEN] == 0 and reals[block + VARIANCE] == 1.0 and reals[block + TARGET] == 0.0)


@inlined
def _admits(ints: Ints, reals: Reals, learner: int, group: int, weight: float, is_complete: bool) -> bool:
    """What a young function fills in may be far out, so it is dropped as soon as any example is complete."""
    first, size = _record_at(ints, learner, group, 0), ints[learner + VARIABLES] + 1
    is_young, had_complete = ints[ints[learner + MATURITY] + group] & IMPUTES == 0, reals[first + COMPLETE] > 0.0
    reals[first + OFFERED] += weight
    reals[first + COMPLETE] += weight * is_complete
    for member in range(ints[learner + MEMBERS] + 1 if is_young and is_complete and not had_complete else 0):
        record = _record_at(ints, learner, group, member)
        if reals[record + INFERRED] > 0.0:
            reals[record + INFERRED] = 0.0
            flatten(reals, record + MOMENTS, size)
    return is_complete or not (is_young and had_complete)


@inlined
def _can_teach(ints: Ints, factor: int, parents: int) -> bool:
    """Evidence must reach a child, and a parent of which nothing is known would only echo the function."""
    reached = False
    for k in range(ints[factor + r.WIDTH]):
        node, argument = ints[ints[factor + r.COLUMNS] + 2 * k], ints[ints[factor + r.COLUMNS] + 2 * k + 1]
        for earlier in range(ints[factor + r.COLUMNS], ints[factor + r.COLUMNS] + 2 * k, 2):
            if ints[earlier] == node and ints[earlier + 1] == argument:  # no regression of a variable on itself
                return False
        percept = ints[node + r.SEEN] + 2 * argument + 1 if ints[node + r.PERCEPT] != 0 else 0
        if k >= parents:
            reached |= ints[percept] != 0 or ints[node + r.RELIED_ON] >> argument & 1 != 0
        elif ints[percept] == 0 and ints[node + r.VALUES] == 0 and ints[node + r.DEFINED] >> argument & 1 == 0:
            return False
    return reached


@kernel
def _add(ints: Ints, reals: Reals, factor: int, record: int, joint: int, unknowns: int, weight: float) -> None:
    """Add the mean of an instance's belief as an example, and then each direction in which the belief is spread."""
    size = ints[factor + r.WIDTH] + 1
    moves = joint + form_size(size - 1)
    example = moves + size
    for disturbed in range(-1, unknowns):
        back_substitute(reals, joint, unknowns, disturbed, moves)
        reals[example + COEFFICIENTS], unknown = (1.0 if disturbed < 0 else 0.0), 0
        for k in range(size - 1):
            node, argument = ints[ints[factor + r.COLUMNS] + 2 * k], ints[ints[factor + r.COLUMNS] + 2 * k + 1]
            if ints[node + r.VALUES] == 0:
                value, unknown = reals[moves + unknown], unknown + 1
            else:
                value = value_of(ints, reals, node, argument) if disturbed < 0 else 0.0
            reals[example + COEFFICIENTS + 1 + k] = value
        spread = 1.0 if disturbed < 0 else reals[equation_at(joint, unknowns, disturbed) + VARIANCE]
        add_example(reals, record + MOMENTS, size, example, weight * spread)


@kernel
def teach(ints: Ints, reals: Reals, network: int, factor: int, weight: float, is_only_case: bool) -> bool:
    """Add one case of an instance to the statistics of its row and group. Tells whether it was an example at all.

    The function itself does not change yet.
    """
    learner = ints[ints[factor + r.RULE] + r.LEARNER]
    members, joint, unknowns = ints[learner + MEMBERS], ints[learner + WORK], 0
    if not _can_teach(ints, factor, ints[learner + VARIABLES] - ints[learner + CHILDREN]):
        return False
    if ints[factor + r.HOME] != 0:
        unknowns = marginal_of(ints, reals, network, factor, joint, 0)
    group, member = divmod((ints[factor + r.BLOCK] - ints[learner + CELLS]) // _block_size(ints, learner), members)
    if count_flat(reals, joint, unknowns, unknowns) != 0 or not _open_group(ints, reals, learner, group):
        return False
    is_complete = True
    for unknown in range(unknowns):
        is_complete &= reals[equation_at(joint, unknowns, unknown) + VARIANCE] == 0.0
    if not _admits(ints, reals, learner, group, weight, is_complete):
        return True
    count = OBSERVED if is_only_case and is_complete else INFERRED
    record, pool = _record_at(ints, learner, group, member), _record_at(ints, learner, group, members)
    if ints[learner + WRITTEN] == 0 and members > 1:
        _add(ints, reals, factor, pool, joint, unknowns, weight)
        reals[pool + count] += weight
        if not is_only_case and ints[ints[learner + MATURITY] + group] & SHARES == 0:
            return True
    _add(ints, reals, factor, record, joint, unknowns, weight)
    reals[record + count] += weight
    return True


@inlined
def _write(reals: Reals, equation: int, variable: int, line: int, variance: float) -> None:
    reals[equation + VARIANCE], reals[equation + TARGET] = variance, reals[line]
    for k in range(1, variable):
        reals[equation + COEFFICIENTS + k - 1] = -reals[line + k]


@kernel
def _fit_written(reals: Reals, record: int, size: int, variable: int, written: int, equation: int, line: int) -> None:
    """The written row counts as some examples that lie where the real ones do."""
    moments, start = record + MOMENTS, line + size
    mass = squares_left(reals, moments, size, 0)
    if mass == 0.0 or reals[written + VARIANCE] == 0.0:
        return
    share, explained, left = mass / (mass + reals[record + PRIOR]), 0.0, squares_left(reals, moments, size, variable)
    for k in range(variable):
        reals[start + k] = reals[written + TARGET] if k == 0 else -reals[written + COEFFICIENTS + k - 1]
    has_slopes = reals[record + OBSERVED] + reals[record + INFERRED] > variable + 1
    regress(reals, moments, size, variable, line)
    for k in range(variable - 1, -1, -1):
        gap = product_at(reals, moments, size, k, variable)
        for later in range(k, variable):
            gap -= product_at(reals, moments, size, k, later) * reals[start + later]
        squares = squares_left(reals, moments, size, k) * gap * gap
        explained, left = (explained + squares, left) if has_slopes or k == 0 else (explained, left + squares)
        move = reals[line + k] - reals[start + k] if has_slopes else gap * (k == 0)
        reals[line + k] = reals[start + k] + share * move
    variance = (1.0 - share) * reals[written + VARIANCE] + share * (left + (1.0 - share) * explained) / mass
    _write(reals, equation, variable, line, max(variance, LEAST_SHARE * reals[written + VARIANCE]))


@kernel
def _fit_bare(
    reals: Reals, record: int, pool: int, size: int, variable: int, quantile: float, equation: int, line: int
) -> None:
    moments, pooled, own = record + MOMENTS, pool + MOMENTS, line + size
    pooled_mass, mass = squares_left(reals, pooled, size, 0), squares_left(reals, moments, size, 0)
    if pooled_mass == 0.0:
        return
    scale = squares_of(reals, pooled, size, variable) / pooled_mass
    scale = scale if scale > 0.0 else 1.0
    is_fitted = reals[pool + OBSERVED] + reals[pool + INFERRED] > variable + 0.5
    variance = squares_left(reals, pooled, size, variable) / pooled_mass if is_fitted else scale
    least = max(LEAST_SHARE * variance, RESOLUTION * scale)
    regress(reals, pooled, size, variable, line)
    if record != pool:
        is_observed = reals[record + OBSERVED] > 0.0
        doubt = max(1.0 - mass / ((variable + 1) * (1.0 if is_observed else TRUSTED)), 0.0)
        regress(reals, moments, size, variable, own)
        if reals[pool + INFERRED] > 0.0:
            reals[line] += quantile * sqrt(variance)
            variance *= 0.25
        for k in range(variable):
            reals[line + k] = reals[own + k] + (0.0 if is_observed else doubt) * (reals[line + k] - reals[own + k])
        variance *= doubt
        if mass > 0.0:
            variance += (1.0 - doubt) * squares_left(reals, moments, size, variable) / mass
        if reals[record + INFERRED] == 0.0 and variance > 0.0:  # only guessed examples can make a row collapse
            least = RESOLUTION * scale
    _write(reals, equation, variable, line, max(variance, least))


@kernel
def _leave_saddle(reals: Reals, moments: int, size: int, variable: int, equation: int, seed: int) -> None:
    """A slope of 0 on a hidden parent would stay 0, so it is given one that explains some of the variance."""
    mass = squares_left(reals, moments, size, 0)
    for k in range(1, variable if mass > 0.0 else 0):
        squares, slope = squares_left(reals, moments, size, k), equation + COEFFICIENTS + k - 1
        if squares > REDUNDANT * squares_of(reals, moments, size, k):
            scale = sqrt(reals[equation + VARIANCE] * mass / squares / variable)
            if abs(reals[slope]) < FLAT_SLOPE * scale:
                reals[slope] = -scale * (0.5 + prng.uniform(prng.mix(seed, k)))
                reals[equation + TARGET] += reals[slope] * product_at(reals, moments, size, 0, k)


@inlined
def _forget(reals: Reals, record: int, size: int, rate: float) -> None:
    mass, inferred = squares_left(reals, record + MOMENTS, size, 0) + reals[record + PRIOR], reals[record + INFERRED]
    most = max(reals[record + OBSERVED] + MEMORY * inferred**FADING, 1.0) if inferred > 0.0 else mass
    if rate > 0.0:
        most = max(1.0 / rate - 1.0, 1e-9)
    elif reals[record + PRIOR] > inferred:
        return
    if mass > most:
        discount(reals, record + MOMENTS, size, most / mass)
        reals[record + PRIOR] *= most / mass


@inlined
def _cleaned(ints: Ints, reals: Reals, record: int, size: int, out: int) -> int:
    """A copy, since a variable that is redundant so far may not be so once more examples have come."""
    copy(ints, out, record, record_size(size - 1))
    without_redundant(ints, reals, out + MOMENTS, size, out + record_size(size - 1))
    return out


@inlined
def _refit(ints: Ints, reals: Reals, learner: int, group: int, member: int) -> None:
    members, size, children = ints[learner + MEMBERS], ints[learner + VARIABLES] + 1, ints[learner + CHILDREN]
    pool = record = _cleaned(ints, reals, _record_at(ints, learner, group, member), size, ints[learner + WORK])
    if members > 1:
        pool = _cleaned(ints, reals, _record_at(ints, learner, group, members), size, record + record_size(size - 1))
    line = pool + record_size(size - 1)
    for child in range(children):
        offset = equation_at((group * members + member) * _block_size(ints, learner), size - 1, child)
        equation, variable = ints[learner + CELLS] + offset, size - children + child
        if ints[learner + WRITTEN] != 0:
            _fit_written(reals, record, size, variable, ints[learner + WRITTEN] + offset, equation, line)
        else:
            quantile = reals[ints[learner + QUANTILES] + (member + child) % members]
            _fit_bare(reals, record, pool, size, variable, quantile, equation, line)
            if reals[record + INFERRED] > 0.0 and reals[record + OBSERVED] == 0.0:
                _leave_saddle(reals, record + MOMENTS, size, variable, equation, prng.mix(ints[learner + SITE], child))
        if not finite(reals[equation + VARIANCE] + reals[equation + TARGET]):
            r.refuse(ints, r.OVERFLOW, 0)


@fallible
@kernel
def learn(ints: Ints, reals: Reals, learner: Cell, every: Flag) -> None:
    """Fit the rows of each group that has been taught in this cycle, or of `every` group."""
    members, size = ints[learner + MEMBERS], ints[learner + VARIABLES] + 1
    cells = members * _block_size(ints, learner)
    for group in range(ints[learner + GROUPS]):
        if every or ints[ints[learner + STAMPS] + group] == ints[STAMP]:
            if not log_for_undo(ints, ints[learner + CELLS] + group * cells, cells):
                return
            for member in range(members):
                _refit(ints, reals, learner, group, member)
            for member in range(members + 1):
                _forget(reals, _record_at(ints, learner, group, member), size, reals[learner + RATE])
