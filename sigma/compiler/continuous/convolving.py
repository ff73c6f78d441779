"""The sum of independent reals: each is tabulated by itself, and a kernel adds the tables, two at a time."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from sigma.compiler.continuous import quadrature, reals
from sigma.compiler.continuous.degrees import may_be_negative, pieces_for, without_slivers
from sigma.compiler.continuous.point_masses import SUM_DOUBT, doubt_of
from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.join import Join
from sigma.graph.rules import is_noisy, pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Pattern, Term, names_in, term_variables
from sigma.piecewise import Reals
from sigma.vm import instructions as op
from sigma.vm.continuous import convolution, doubts, grids
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import SUM


class Summand(NamedTuple):
    """A term of a sum: its slope, its grid, and the address of its values."""

    slope: float
    grid: Linear
    values: int


def can_convolve(join: Join, term: Term, action: Pattern | None) -> bool:
    """Whether a term of an action, or else of a condact, has reals left to add that nothing else relates or reads."""
    rule, names = join.rule, set(join.unbound(term_variables(term)))
    if not isinstance(term, Affine) or len(names) < 2 or (term.clamp and not action):
        return False
    written = pattern_variables(*([action] if action else rule.condacts))
    parts = [rule.function_variables, names_in("variable", action.expression if action else None)]
    parts += [*map(pattern_variables, join.conditions), *(names_in("variable", test) for test in join.tests)]
    apart = all(len(join.unbound(part)) == 1 for part in parts if names.intersection(part))
    return apart and all(written.count(name) == 1 for name in names) and can_tabulate(join, names, action)


def can_tabulate(join: Join, names: set[str], action: Pattern | None) -> bool:
    """Whether some reals are summed over as plain masses, so that nothing needs their values once they are added."""
    rule, function = join.rule, join.space.function_of(join.rule)
    if rule.maximises or (action and rule.condacts) or (function and function.signed) or names_in("value", *join.tests):
        return False
    expression = action.expression if action else None
    varying = is_noisy(expression) or names_in("value", expression) or reals.is_scored(join, action)
    needed = names_in("variable", expression) if varying or may_be_negative(expression) else []
    needed += [name for name, _ in rule.filters(*filter(None, [action]))]
    needed += pattern_variables(*(c for c in join.conditions if c.named or rule.kind(c) == "signal"))
    return names <= rule.unique and all(map(rule.is_real, names)) and names.isdisjoint(needed)


def sum_out_independent(join: Join) -> None:
    """Multiply in the mass of each real that nothing relates to another, until two are left for nested integrals."""
    asm = join.asm
    for name in join.unbound(matching.match_variables(join)):
        parts = [*map(pattern_variables, join.conditions), *(names_in("variable", test) for test in join.tests)]
        apart = all(join.unbound(part) == [name] for part in parts if name in part)
        if apart and len(join.unbound(matching.match_variables(join))) > 2 and can_tabulate(join, {name}, None):
            mass = asm.zeroed()
            with asm.block():
                matching.bind_reals(alone := join.fork(ONE), [name])
                asm.merge(mass, alone.weight, mode=SUM)
            join.conditions, join.tests, join.dropped = alone.conditions, alone.tests, join.dropped | {name}
            join.multiply(mass)


def convolve(join: Join, term: Term, grid: Linear, action: Pattern | None) -> Linear:
    """Loop over the nodes of a grid, multiplying in the density of the sum. Its reals are left summed out."""
    assert isinstance(term, Affine)
    asm, names = join.asm, join.unbound(term_variables(term))
    total, *others, last = [tabulated(join, name, reals.slope(term, name), action) for name in names]
    for other in others:
        partial = reals.grid_for_sums(join, term)
        slopes = asm.constant(total.slope), asm.constant(other.slope)
        asm.do(convolution.cut_for_sum, partial, total.grid, slopes[0], other.grid, slopes[1], ZERO, 0)
        asm.do(grids.finish, partial, 0)
        total = Summand(1.0, partial, _added(join, partial, total, other, ZERO, grids.DEPOSIT))
    out = _added(join, grid, total, last, reals.offset_of(join, term), grids.HOLD if action else grids.DEPOSIT)
    join.dropped = join.dropped.union(names)
    node = asm.each(grid)
    join.weight = asm.weigh(node + out, join.weight)
    join.values[SUM_DOUBT] = asm.result(doubts.share, grid, reals.point_at(asm, grid, node).x, asm.fetch(node + out))
    return node


def _added(join: Join, grid: Linear, a: Summand, b: Summand, shift: int, how: int) -> int:
    """The address of the values, on a grid, of the sum of two summands and a shift."""
    asm, extents, records = join.asm, join.extents, []
    for summand in (a, b):
        records.append(asm.cells(convolution.FIELDS))
        coarse = extents.grids(Reals("", 0, 0)), asm.cells(extents.nodes)
        asm.preset(records[-1], float(summand.slope), summand.grid.offset, summand.values, *coarse)
    asm.do(convolution.convolve, grid, out := asm.cells(extents.nodes), *records, shift, how)
    return out


def tabulated(join: Join, name: str, slope: float, action: Pattern | None) -> Summand:
    """All that a variable is multiplied by. The join is spared all that."""
    asm, rule, extents = join.asm, join.rule, join.extents
    values, pieces = asm.cells(extents.nodes), pieces_for(join.space.degrees.of_variable(rule, name, action))
    shares = Linear(asm.cells(extents.nodes))
    for cells in (Linear(values), shares):
        asm.do(op.fill, cells, extents.nodes, ZERO)
    with asm.block():
        alone = join.fork(ONE)
        grid = quadrature.integrate(alone, name, without_slivers(pieces), (), action)
        matching.apply_ready(alone)
        if name in rule.function_variables:
            alone.multiply(gamma.function_value(alone))
            join.rule = replace(rule, use=None)
        if action and action.expression and name in names_in("variable", action.expression):
            alone.weight = asm.result(op.finite_product, alone.weight, alone.evaluate(action.expression))
        asm.merge(alone.points[name].node + values, asm.calculate("/", alone.weight, alone.points[name].weight))
        for key in sorted(alone.values.keys() & {doubt_of(c.predicate) for c in rule.conditions} - join.values.keys()):
            asm.merge(alone.points[name].node + shares, alone.values[key], mode=SUM)
    asm.do(doubts.set_levels, grid, Linear(values), shares, extents.weights(grid), ONE, 1, 1)
    join.conditions, join.tests = alone.conditions, alone.tests
    return Summand(slope, grid, values)
