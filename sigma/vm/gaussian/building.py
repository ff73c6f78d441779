"""Putting a cycle's network together: its percepts, the instances that match, and what twins start from."""

from __future__ import annotations

from math import inf

from sigma.vm.addressing import Cell, Index, Real
from sigma.vm.gaussian import records as r
from sigma.vm.gaussian.forms import COEFFICIENTS, TARGET, VARIANCE, count_flat, equation_at, form_size
from sigma.vm.gaussian.records import ARENA, NEXT, length_of, push, refuse, take, take_record
from sigma.vm.header import FAULT
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import USED, fill

# A match within this of 1 is whole.
WHOLE = 1e-9


@inlined
def _is_point(reals: Reals, form: int, size: int) -> bool:
    """Whether each equation gives the exact value of its own variable."""
    for variable in range(size):
        equation = equation_at(form, size, variable)
        if reals[equation + VARIANCE] != 0.0:
            return False
        for k in range(variable + 1, size):
            if reals[equation + COEFFICIENTS + k] != 0.0:
                return False
    return True


@inlined
def _new_factor(ints: Ints, network: int, width: int, height: int, options: int, extra: int) -> int:
    factor = take_record(ints, network + ARENA, r.FACTOR_FIELDS, 2 * width + extra)
    if factor != 0:
        ints[factor + r.COLUMNS], ints[factor + r.ROOT] = factor + r.FACTOR_FIELDS, factor
        ints[factor + r.WIDTH], ints[factor + r.HEIGHT] = width, height
        ints[factor + r.OPTIONS], ints[factor + r.OPTION_COUNT] = options, length_of(ints, options)
        push(ints, network + r.ALL_FACTORS, factor)
    return factor


@kernel
def add_mixture(ints: Ints, network: int, node: int, mixture: int) -> int:
    size = ints[node + r.SIZE]
    factor = _new_factor(ints, network, size, size, mixture, 0)
    if factor != 0:
        for argument in range(size):
            column = ints[factor + r.COLUMNS] + 2 * argument
            ints[column], ints[column + 1] = node, argument
    return factor


@inlined
def _define(ints: Ints, network: int, node: int, arguments: int) -> None:
    if ints[node + r.DEFINED] & arguments != 0:
        ints[network + r.UNDIRECTED] = 1
    ints[node + r.DEFINED] |= arguments


@inlined
def _give_prior(ints: Ints, reals: Reals, network: int, node: int, mixture: int) -> None:
    size = ints[node + r.SIZE]
    if count_flat(reals, mixture + r.FORM, size, size) == 0:
        _define(ints, network, node, (1 << size) - 1)
    elif ints[node + r.DEFINED] != 0:
        ints[network + r.UNDIRECTED] = 1
    add_mixture(ints, network, node, mixture)


@inlined
def _perceive(ints: Ints, reals: Reals, network: int, node: int) -> None:
    size, seen = ints[node + r.SIZE], ints[node + r.SEEN]
    given = exact = 0
    for argument in range(size):
        given += reals[seen + 2 * argument + 1] != 0.0
        exact += reals[seen + 2 * argument + 1] == r.EXACTLY
    percept = take(ints, network + ARENA, r.FORM + form_size(size)) if given else 0
    if percept == 0:
        return
    fill(reals, percept, r.FORM + form_size(size), 0.0)
    ints[percept + r.EQUATIONS], reals[percept + r.WEIGHT] = percept + r.FORM, 1.0
    for argument in range(size):
        equation, mark = equation_at(percept + r.FORM, size, argument), reals[seen + 2 * argument + 1]
        reals[equation + VARIANCE] = inf if mark == 0.0 else max(mark, 0.0)
        reals[equation + TARGET], reals[equation + COEFFICIENTS + argument] = reals[seen + 2 * argument], 1.0
    ints[node + r.PERCEPT] = ints[node + r.BELIEF] = percept
    if exact == size:
        ints[node + r.POINT] = percept + r.FORM


@fallible
@kernel
def begin(ints: Ints, reals: Reals, network: Cell) -> None:
    """Empty a network, and take in the percepts of its rows."""
    ints[network + ARENA + USED] = ints[network + r.ALL_FACTORS] = ints[network + r.COPIES] = 0
    ints[network + r.LOWEST_RANK], ints[network + r.UNDIRECTED] = 0, ints[network + r.MAY_LOOP]
    for k in range(ints[network + r.NODE_COUNT]):
        node = ints[ints[network + r.ORDER] + k]
        for field in range(r.PERCEPT, r.BUCKET):
            ints[node + field] = 0
        ints[node + r.BELIEF] = ints[node + r.PREDICTION] = ints[node + r.VACUOUS]
        _perceive(ints, reals, network, node)


@fallible
@kernel
def add_option(
    ints: Ints, reals: Reals, network: Cell, rule: Cell, weight: Real, function: Index, affines: Index
) -> None:
    """One binding of the discrete variables that an instance's conditions sum over."""
    option = take(ints, network + ARENA, r.OPTION_FIELDS)
    if option != 0:
        ints[option + r.EQUATIONS], ints[option + r.AFFINES] = function, affines
        reals[option + r.WEIGHT], reals[option + r.MERGED] = weight, 0.0
        push(ints, rule + r.PENDING_OPTIONS, option)


@inlined
def _new_copy(ints: Ints, reals: Reals, network: int, pattern: int) -> int:
    """A condition has no effect on what it reads, so each instance has a node of its own for it."""
    node, size = take_record(ints, network + ARENA, r.NODE_FIELDS, 0), ints[pattern + r.ARGUMENTS]
    if node == 0:
        return 0
    ints[network + r.LOWEST_RANK] -= 1
    ints[node + r.SIZE], ints[node + r.RANK] = size, ints[network + r.LOWEST_RANK]
    push(ints, network + r.COPIES, node)
    if ints[pattern + r.ROLE] == r.READS:
        mixture = ints[ints[pattern + r.SUBJECT]]
        if ints[mixture + NEXT] == 0 and reals[mixture + r.MERGED] == 0.0 and _is_point(reals, mixture + r.FORM, size):
            ints[node + r.POINT] = mixture + r.FORM
        else:
            _give_prior(ints, reals, network, node, mixture)
    return node


@inlined
def _bind_patterns(ints: Ints, reals: Reals, network: int, rule: int) -> None:
    for k in range(ints[rule + r.PATTERN_COUNT]):
        pattern = ints[rule + r.PATTERNS] + k * r.PATTERN_FIELDS
        writes = ints[pattern + r.ROLE] == r.WRITES
        node = ints[pattern + r.NODE] = (
            ints[pattern + r.SUBJECT] if writes else _new_copy(ints, reals, network, pattern)
        )
        if node == 0:
            return
        if ints[node + r.STATE] & ints[pattern + r.STATE_BITS] & r.ACTED != 0:
            refuse(ints, r.RIVAL_ACTIONS, rule)
        ints[node + r.STATE] |= ints[pattern + r.STATE_BITS]
        ints[node + r.RELIED_ON] |= ints[pattern + r.RELIES_ON]
        _define(ints, network, node, ints[pattern + r.DEFINES])


@inlined
def _bind_columns(ints: Ints, rule: int, columns: int, factor: int) -> None:
    for k in range(ints[factor + r.WIDTH]):
        pattern, column = ints[rule + r.PATTERNS] + ints[columns + 2 * k] * r.PATTERN_FIELDS, factor + r.FACTOR_FIELDS
        ints[column + 2 * k], ints[column + 2 * k + 1] = ints[pattern + r.NODE], ints[columns + 2 * k + 1]


@inlined
def _bind_switches(ints: Ints, rule: int, factor: int) -> None:
    """A switch that is perceived to have one value has no cases."""
    ints[factor + r.SWITCHES] = factor + r.FACTOR_FIELDS + 2 * ints[factor + r.WIDTH]
    for k in range(ints[rule + r.SWITCH_COUNT]):
        given, switch = ints[rule + r.RULE_SWITCHES] + k * r.RULE_SWITCH_FIELDS, ints[factor + r.SWITCHES]
        switch += k * r.SWITCH_FIELDS
        percepts, row = ints[given + r.BUFFER], ints[given + r.ROW]
        low, high = row_buffers.support(ints, percepts, row)
        ints[switch + r.ROW_KEY] = row_buffers.support_at(ints, percepts, row)
        ints[switch + r.LIKELIHOOD] = row_buffers.row_at(ints, percepts, row) if high > low + 1 else 0
        ints[switch + r.VALUE], ints[switch + r.PLACE] = low if high == low + 1 else -1, 0
        ints[switch + r.RANGE] = ints[given + r.SWITCH_RANGE]
        ints[switch + r.FUNCTION_STRIDE] = ints[given + r.SWITCH_FUNCTION_STRIDE]
        ints[switch + r.JOINT_STRIDE] = ints[given + r.SWITCH_JOINT_STRIDE]


@inlined
def _applies(ints: Ints, reals: Reals, rule: int, options: int) -> bool:
    """Whether an instance has matched. Its options are scaled to sum to 1, since an action's count only in ratio."""
    for k in range(ints[rule + r.PATTERN_COUNT]):
        pattern = ints[rule + r.PATTERNS] + k * r.PATTERN_FIELDS
        if ints[pattern + r.ROLE] == r.READS and ints[ints[pattern + r.SUBJECT]] == 0:
            return False
    mass, option = 0.0, options
    while option != 0:
        mass, option = mass + reals[option + r.WEIGHT], ints[option + NEXT]
    if ints[rule + r.IS_ACTION] == 0 and mass > WHOLE and abs(mass - 1.0) > WHOLE:
        refuse(ints, r.PARTIAL_MATCH, rule)
    while options != 0:
        reals[options + r.WEIGHT] /= mass
        options = ints[options + NEXT]
    return mass > (0.0 if ints[rule + r.IS_ACTION] != 0 else WHOLE)


@fallible
@kernel
def add_instance(ints: Ints, reals: Reals, network: Cell, rule: Cell) -> None:
    """Add the factors of the instance whose rows have been set in its rule, and whose options have been added."""
    options, ints[rule + r.PENDING_OPTIONS] = ints[rule + r.PENDING_OPTIONS], 0
    if not _applies(ints, reals, rule, options):
        return
    _bind_patterns(ints, reals, network, rule)
    width, height, switches = ints[rule + r.FUNCTION_WIDTH], ints[rule + r.FUNCTION_HEIGHT], ints[rule + r.SWITCH_COUNT]
    factor = _new_factor(ints, network, width, height, options, switches * r.SWITCH_FIELDS)
    if ints[FAULT] != 0:
        return
    ints[ints[rule + r.MATCHED]] = 1
    ints[factor + r.RULE], ints[factor + r.JOINT_ROW] = rule, ints[rule + r.PENDING_ROW]
    _bind_columns(ints, rule, ints[rule + r.FUNCTION_COLUMNS], factor)
    _bind_switches(ints, rule, factor)
    if ints[rule + r.AFFINE_HEIGHT] != 0:
        affines = _new_factor(ints, network, ints[rule + r.AFFINE_WIDTH], ints[rule + r.AFFINE_HEIGHT], 0, 0)
        if affines != 0:
            ints[affines + r.LEADER] = ints[affines + r.ROOT] = factor
            _bind_columns(ints, rule, ints[rule + r.AFFINE_COLUMNS], affines)


@kernel
def start_twins(ints: Ints, reals: Reals, network: int) -> None:
    """A row of a twin starts from the stored row, unless an action or an instance that reads that has written it."""
    for k in range(ints[network + r.NODE_COUNT]):
        node = ints[ints[network + r.ORDER] + k]
        stored = ints[node + r.STORED]
        if stored != 0 and ints[stored] != 0 and ints[node + r.STATE] & (r.PREDICTED | r.ACTED) == 0:
            _give_prior(ints, reals, network, node, ints[stored])
