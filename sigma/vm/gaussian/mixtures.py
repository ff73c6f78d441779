"""Storing and exporting mixtures. One with too many components is reduced by Runnalls's (2007) greedy merging."""

from __future__ import annotations

from math import inf, log

from sigma.piecewise.gaussian import MOST_COMPONENTS
from sigma.vm.addressing import Address, Cell, Index, Number
from sigma.vm.gaussian import records as r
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
from sigma.vm.gaussian.moments import add_example, add_moments, discount, regress, squares_left
from sigma.vm.gaussian.records import NEXT, SCRATCH, length_of, refuse, take
from sigma.vm.header import APPROXIMATE, OUTPUT, STALE
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import USED, copy, extend, fill, log_for_undo

# A merger that costs less than this, for its weight, has joined two that were the same but for rounding.
LOSSLESS = 1e-14
# Numbers that differ by less than this share are the same but for rounding.
UNCHANGED = 1e-12
# When components are compared, a weight w counts as w + FAINT_SHARE * w ** FAINT_POWER. So a faint one that is unlike
# the rest is kept, since later evidence may favour it, as when readings that seemed to be glitches go on.
FAINT_SHARE, FAINT_POWER = 1e-3, 0.04
_SIDE = MOST_COMPONENTS + 1


@inlined
def option_size(size: int) -> int:
    return r.FORM + form_size(size)


@inlined
def row_size(size: int, room: int) -> int:
    """A stored row: the address of its first option, or 0, and room for some."""
    return 1 + room * option_size(size)


@kernel
def _take_moments(reals: Reals, option: int, size: int, moments: int, work: int) -> None:
    """A form makes each variable depend on the later ones, so moments have the variables in reverse."""
    example = work + size
    flatten(reals, moments, size + 1)
    for disturbed in range(-1, size):
        back_substitute(reals, option + r.FORM, size, disturbed, work)
        reals[example + COEFFICIENTS] = 1.0 if disturbed < 0 else 0.0
        for k in range(size):
            reals[example + COEFFICIENTS + size - k] = reals[work + k]
        spread = 1.0 if disturbed < 0 else reals[equation_at(option + r.FORM, size, disturbed) + VARIANCE]
        add_example(reals, moments, size + 1, example, spread * max(reals[option + r.WEIGHT], 1e-200))


@kernel
def _match_moments(reals: Reals, moments: int, size: int, option: int, work: int) -> None:
    mass = reals[option + r.WEIGHT] = squares_left(reals, moments, size + 1, 0)
    fill(reals, option + r.FORM, form_size(size), 0.0)
    for k in range(size):
        equation = equation_at(option + r.FORM, size, k)
        regress(reals, moments, size + 1, size - k, work)
        reals[equation + VARIANCE] = squares_left(reals, moments, size + 1, size - k) / mass
        reals[equation + TARGET], reals[equation + COEFFICIENTS + k] = reals[work], 1.0
        for later in range(k + 1, size):
            reals[equation + COEFFICIENTS + later] = -reals[work + size - later]


@inlined
def _weighted_entropy(reals: Reals, moments: int, size: int) -> float:
    mass, total = squares_left(reals, moments, size, 0), 0.0
    for variable in range(1, size):
        total += log(squares_left(reals, moments, size, variable) / mass + 1e-300)
    return mass * total


@kernel
def _temper(ints: Ints, reals: Reals, component: int, size: int) -> None:
    """Work out what a component is compared by: its moments with its weight raised, and their entropy."""
    mass, tempered = squares_left(reals, component, size, 0), component + form_size(size)
    copy(ints, tempered, component, form_size(size))
    discount(reals, tempered, size, 1.0 + FAINT_SHARE * mass ** (FAINT_POWER - 1.0))
    reals[tempered + form_size(size)] = _weighted_entropy(reals, tempered, size)


@inlined
def _component_size(size: int) -> int:
    return 2 * form_size(size) + 1


@kernel
def _compare(ints: Ints, reals: Reals, first: int, own: int, count: int, size: int, costs: int, work: int) -> None:
    """Fill in the cost of merging one component with each other. `costs` has a row for each."""
    step, form = _component_size(size), form_size(size)
    _temper(ints, reals, first + own * step, size)
    for other in range(count):
        cost, a, b = inf, first + own * step + form, first + other * step + form
        if other != own:
            copy(ints, work, a, form)
            add_moments(ints, reals, work, size, b, work + form)
            cost = _weighted_entropy(reals, work, size) - reals[a + form] - reals[b + form]
        reals[costs + own * _SIDE + other] = reals[costs + other * _SIDE + own] = cost


@kernel
def _merge_cheapest(ints: Ints, reals: Reals, first: int, count: int, size: int, costs: int, work: int) -> bool:
    """Merge two components, and move the last to the place that this frees. Tells whether anything was lost."""
    step, kept, freed, last = _component_size(size), 0, 1, count - 1
    for later in range(count):
        for earlier in range(later):
            if reals[costs + later * _SIDE + earlier] < reals[costs + freed * _SIDE + kept]:
                kept, freed = earlier, later
    a, b = first + kept * step, first + freed * step
    apart = _weighted_entropy(reals, a, size) + _weighted_entropy(reals, b, size)
    add_moments(ints, reals, a, size, b, work)
    copy(ints, b, first + last * step, step)
    for other in range(last):
        reals[costs + freed * _SIDE + other] = reals[costs + other * _SIDE + freed] = reals[
            costs + last * _SIDE + other
        ]
    _compare(ints, reals, first, kept, last, size, costs, work)
    return _weighted_entropy(reals, a, size) - apart > LOSSLESS * squares_left(reals, a, size, 0)


@kernel
def _reduce(ints: Ints, reals: Reals, network: int, option: int, size: int, row: int, room: int) -> None:
    """Components are taken in one at a time, so that each is compared with no more than `room` others."""
    step, count, merged = _component_size(size + 1), 0, False
    ints[network + SCRATCH + USED] = 0
    costs = take(ints, network + SCRATCH, _SIDE * _SIDE + (room + 3) * step)
    first = costs + _SIDE * _SIDE
    work = first + (room + 1) * step
    while option != 0 and costs != 0:
        if count_flat(reals, option + r.FORM, size, size) != 0:
            refuse(ints, r.FLAT_MIXTURE, 0)
            return
        _take_moments(reals, option, size, first + count * step, work)
        _compare(ints, reals, first, count, count + 1, size + 1, costs, work)
        merged |= reals[option + r.MERGED] != 0.0
        option, count = ints[option + NEXT], count + 1
        if count > room:
            merged |= _merge_cheapest(ints, reals, first, count, size + 1, costs, work)
            count -= 1
    ints[APPROXIMATE] |= merged
    for k in range(count):
        option = row + 1 + k * option_size(size)
        _match_moments(reals, first + k * step, size, option, work)
        reals[option + r.MERGED] = merged


@kernel
def keep(ints: Ints, reals: Reals, network: int, mixture: int, size: int, row: int, room: int) -> None:
    """Copy a mixture into a row that has room for some components."""
    count = length_of(ints, mixture)
    if count > room:
        _reduce(ints, reals, network, mixture, size, row, room)
    ints[row] = row + 1
    for k in range(min(count, room)):
        option = row + 1 + k * option_size(size)
        if count <= room:
            copy(ints, option, mixture, option_size(size))
            mixture = ints[mixture + NEXT]
        ints[option + NEXT] = option + option_size(size) if k + 1 < min(count, room) else 0
        ints[option + r.EQUATIONS] = option + r.FORM


@inlined
def _are_alike(reals: Reals, option: int, other: int, size: int) -> bool:
    alike = True
    for cell in range(r.WEIGHT, option_size(size)):
        a, b = reals[option + cell], reals[other + cell]
        alike &= a == b or abs(a - b) <= UNCHANGED * min(abs(a), abs(b))
    return alike


@kernel
def _differs(ints: Ints, reals: Reals, mixture: int, stored: int, size: int) -> bool:
    """Whether a mixture has a component that the stored one lacks. Their order means nothing."""
    while mixture != 0:
        other = stored
        while other != 0 and not _are_alike(reals, mixture, other, size):
            other = ints[other + NEXT]
        if other == 0:
            return True
        mixture = ints[mixture + NEXT]
    return False


@fallible
@kernel
def store(ints: Ints, reals: Reals, network: Cell, node: Address, room: Number) -> None:
    """Make a twin's belief the stored row. One of which nothing is known is left empty."""
    belief, size, row = ints[node + r.BELIEF], ints[node + r.SIZE], ints[node + r.STORED]
    count = min(max(length_of(ints, belief), length_of(ints, ints[row])), room)
    if ints[node + r.STATE] >= r.APPLIED and _differs(ints, reals, belief, ints[row], size):
        ints[STALE] |= ints[node + r.STATE] // r.APPLIED
    if log_for_undo(ints, row, row_size(size, count)):
        if count_flat(reals, belief + r.FORM, size, size) == size:
            ints[row] = 0
        else:
            keep(ints, reals, network, belief, size, row, room)


@fallible
@kernel
def export(ints: Ints, head: Address, row: Index, size: Number) -> None:
    """Each component of a mixture goes to the output as its row, weight, mark of merging and form."""
    option, cells = ints[head], option_size(size) - r.WEIGHT
    while option != 0:
        target = extend(ints, OUTPUT, 1 + cells)
        if target == 0:
            return
        ints[target] = row
        copy(ints, target + 1, option + r.WEIGHT, cells)
        option = ints[option + NEXT]
