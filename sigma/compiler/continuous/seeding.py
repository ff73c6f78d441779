"""The first cuts of a grid: the places where a test on a real variable changes, and where a peak may hide."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from sigma.compiler.continuous.degrees import may_be_negative
from sigma.compiler.continuous.reals import each_node, new_grid, real_domain
from sigma.compiler.rules.join import Join
from sigma.language.checking.expressions import degree_of, substituted
from sigma.language.model import Call, Expression, Name, Number, names_in, parts
from sigma.language.tabulation.peaks import inner_parts, unscaled
from sigma.piecewise import Reals
from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR
from sigma.vm.continuous import grids
from sigma.vm.header import ZERO

# A test that is not linear is tried at this many places, and each change is then narrowed by halving.
TRIALS, HALVINGS = 1024, 44
# Around a root, a peak is sought at distances that shrink by the first factor, and a change by the second.
ZOOM, SCAN = 0.25, 0.9
# An expression that moves by more than this share of itself is not resolved.
UNRESOLVED = 0.1
# A slope is taken over the first share of a step, and a rise of less than the second share of the value is none.
ASIDE, LEVEL = 1e-3, 1e-12
# A sum that only touches 0 would seem to cross it many times, by less than this share of its terms.
NOISE = 1e-14
# The key in a join's values of a scan's step. No name has a space.
STEP = "the step"
WAVES = ("sin", "cos")

# Takes the register that holds a place, and the options of a cut there.
Cut = Callable[[int, int], None]


def cut_at_threshold(join: Join, name: str, test: Call, cut: Cut) -> None:
    asm = join.asm
    join.enumerate(names_in("variable", test))
    drawn = join.with_draws(test, repr(test))
    assert isinstance(drawn, Call)
    if degree_of(difference := Call("-", drawn.operands), {name: 1}) != 1:
        if test.operator not in ("=", "!="):
            _cut_at_changes(join, name, drawn, cut)
        return
    root = _root(join, name, difference)
    cut(root, grids.WITH_ATOMS if test.operator == "=" else 0)
    if test.operator != "=" and name not in join.rule.unique:
        # A piece holds its left end. Where the test gives that end to the other side, a degree needs an atom.
        if test.operator != "!=":
            beyond = join.at(name, asm.calculate("+", root, asm.constant(_width(real_domain(join, name)))))
            asm.require(beyond.evaluate(difference), ">" if test.operator in ("<=", ">") else "<", ZERO)
        cut(root, grids.WITH_ATOMS)


def _width(domain: Reals) -> float:
    return domain.high - domain.low


def _root(join: Join, name: str, line: Expression) -> int:
    """Where a line is 0. Each step makes up for what the one before lost to rounding."""
    asm, domain = join.asm, real_domain(join, name)
    low, high, root = map(asm.constant, (domain.low, domain.high, min(max(0.0, domain.low), domain.high)))
    rise = asm.calculate("-", join.at(name, high).evaluate(line), join.at(name, low).evaluate(line))
    run = asm.calculate("/", asm.constant(_width(domain)), rise)
    for _ in range(2):
        root = asm.calculate("-", root, asm.calculate("*", join.at(name, root).evaluate(line), run))
    return root


def _lines(expression: Expression, name: str) -> Iterator[Expression]:
    """The largest parts of an expression that are lines in a variable. What is narrow mostly lies at their roots."""
    if degree_of(expression, {name: 1}) == 1:
        yield expression
    elif isinstance(expression, Call):
        for operand in expression.operands:
            yield from _lines(operand, name)


def _sums(expression: Expression, name: str) -> Iterator[Expression]:
    """The curved sums within an expression that may pass through 0, the innermost first."""
    for operand in expression.operands if isinstance(expression, Call) else ():
        if degree_of(operand, {name: 1}) > 1:
            assert isinstance(operand, Call) and isinstance(expression, Call)
            yield from _sums(operand, name)
            inner = expression.operator not in ("+", "-", "neg", "*") or operand.operator == "log"
            if inner and operand.operator in ("+", "-", "log") and may_be_negative(operand):
                yield operand


def _may_turn(part: Expression, name: str) -> bool:
    """Whether a part may have a summit or a trough that is at no root of its own parts."""
    if not isinstance(part, Call):
        return False
    varying = [operand for operand in part.operands if degree_of(operand, {name: 1})]
    if len(varying) > 1 or (varying and part.operator in WAVES):
        return degree_of(part, {name: 1}) > 1
    return any(_may_turn(operand, name) for operand in varying)


def _rounding(part: Expression, share: float) -> Expression:
    """A share of a part's size. That of a sum is the size of its terms, however nearly they cancel."""
    terms = part.operands if isinstance(part, Call) and part.operator in ("+", "-") else (part, part)
    return Call("*", (Number(share), Call("max", tuple(Call("abs", (term,)) for term in terms))))


def _rises(part: Expression, name: str) -> Expression:
    """A test of a part's slope, by more than rounding, over a small share of a scan's step."""
    x, aside = Name(name, "variable"), Call("*", (Number(ASIDE), Call("abs", (Name(STEP, "value"),))))
    after, before = (substituted(part, {name: Call(sign, (x, aside))}) for sign in "+-")
    return Call(">", (Call("-", (after, before)), _rounding(part, LEVEL)))


def _each_root(join: Join, name: str, expression: Expression) -> int:
    """Loop over the places where a line or a sum in an expression is 0, or an inner part turns.

    All but those of the lines are sought around the rest.
    """
    asm, domain = join.asm, real_domain(join, name)
    roots = new_grid(join, domain)
    asm.set(roots + grids.CUTS, 0)
    for line in dict.fromkeys(_lines(expression, name)):
        asm.do(grids.cut, roots, _root(join, name, line), grids.WITH_ATOMS | grids.HELD)
    asm.do(grids.finish, roots, 0)
    tests = [_rises(part, name) for part in inner_parts(expression, name) if _may_turn(part, name)]
    for test in dict.fromkeys(
        [*(Call(">", (part, _rounding(part, NOISE))) for part in _sums(expression, name)), *tests]
    ):
        if any(isinstance(part, Call) and part.operator in WAVES for part in parts(test)):
            with asm.block():
                asm.do(grids.cut, roots, _each_change_anywhere(join, name, test), grids.WITH_ATOMS)
        with asm.block():
            change = _each_change_around(join, name, test, each_node(join, roots).x)
            asm.do(grids.cut, roots, change, grids.WITH_ATOMS)
        asm.do(grids.finish, roots, 0)
    return each_node(join, roots).x


def _each_reach(join: Join, name: str, centre: int, ratio: float) -> int:
    """Loop over signed distances that shrink from the type's width down to the resolution of floats at a place."""
    asm, width, reach = join.asm, _width(real_domain(join, name)), join.asm.cells()
    grain = asm.calculate("+", asm.calculate("abs", centre), asm.constant(min(width, GRAIN_FLOOR)))
    asm.merge(reach, asm.number(asm.count(2), 2 * width, -width))
    asm.count(math.ceil(math.log(GRAIN * min(width, GRAIN_FLOOR) / width, ratio)))
    asm.merge(reach, reach, asm.constant(ratio))
    asm.require(asm.calculate("abs", reach), ">", asm.calculate("*", grain, asm.constant(grids.SLIVER * GRAIN)))
    return reach


def _each_change_around(join: Join, name: str, test: Expression, centre: int) -> int:
    asm, reach = join.asm, _each_reach(join, name, centre, SCAN)
    step = asm.calculate("*", reach, asm.constant(1 / SCAN - 1))
    return _change_within(join, name, test, asm.calculate("+", centre, reach), step)


def _each_change_anywhere(join: Join, name: str, test: Expression) -> int:
    asm, domain = join.asm, real_domain(join, name)
    step = _width(domain) / TRIALS
    return _change_within(join, name, test, asm.number(asm.count(TRIALS), step, domain.low), asm.constant(step))


def _cut_at_changes(join: Join, name: str, test: Expression, cut: Cut) -> None:
    with join.asm.block():
        cut(_each_change_anywhere(join, name, test), 0)
    with join.asm.block():
        cut(_each_change_around(join, name, test, _each_root(join, name, test)), 0)


def _change_within(join: Join, name: str, test: Expression, low: int, step: int) -> int:
    """Go on if a test starts or stops holding within a step of `low`, and move that register to the place."""
    asm, join = join.asm, join.fork()
    gap, join.values[STEP] = asm.cells(), step
    asm.merge(gap, step)
    before = join.at(name, low).evaluate(test)
    asm.require(before, "!=", join.at(name, asm.calculate("+", low, gap)).evaluate(test))
    with asm.block():
        asm.count(HALVINGS)
        asm.merge(gap, gap, asm.constant(0.5))
        middle = asm.calculate("+", low, gap)
        asm.require(before, "=", join.at(name, middle).evaluate(test))
        asm.merge(low, middle)
    return low


def cut_around_peaks(
    join: Join, name: str, expression: Expression, cut: Cut, width_at: Callable[[int], int] | None = None
) -> None:
    """Cut ever closer to each root within an expression, wherever it is neither as far off nor as there.

    Given the widths of a grid's pieces, leave out the peaks that those already show a trace of.
    """
    asm, width = join.asm, _width(real_domain(join, name))

    def beside(distance: int) -> int:
        return join.at(name, asm.calculate("+", root, distance)).evaluate(expression)

    with asm.block():
        root = _each_root(join, name, unscaled(expression))
        if width_at:
            asm.require(beside(asm.calculate("*", width_at(root), asm.constant(0.5))), "=", beside(asm.constant(width)))
        summit = join.at(name, root).evaluate(expression)
        allowed = asm.calculate("*", asm.calculate("abs", summit), asm.constant(UNRESOLVED))
        cut(root, 0)
        reach = _each_reach(join, name, root, ZOOM)
        value = beside(reach)
        asm.require(value, "!=", beside(asm.calculate("*", asm.calculate("sign", reach), asm.constant(width))))
        drop = asm.calculate("abs", asm.calculate("-", value, summit))
        asm.weigh(asm.calculate("<", drop, allowed), passing=False)  # an undefined summit is never reached
        cut(asm.calculate("+", root, reach), 0)
