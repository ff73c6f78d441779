"""The first cuts of a grid: the places where a test on a real variable changes, and where a peak may hide."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from sigma.compiler.continuous.degrees import degree_of
from sigma.compiler.continuous.reals import real_domain
from sigma.compiler.rules.join import Join
from sigma.graph.rules import names_in
from sigma.language.model import Call, Expression
from sigma.piecewise import Reals
from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR
from sigma.vm.continuous import grids
from sigma.vm.header import ZERO

# A test that is not linear is tried at this many places, and each change is then narrowed by halving.
TRIALS, HALVINGS = 1024, 44
# A peak is sought at distances that shrink by this factor, from the type's width down to the resolution of floats.
ZOOM, ZOOMS = 0.25, 72
# An expression that moves by more than this share of itself is not resolved.
UNRESOLVED = 0.1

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


def _cut_at_changes(join: Join, name: str, test: Expression, cut: Cut) -> None:
    asm, domain = join.asm, real_domain(join, name)
    step = _width(domain) / TRIALS
    with asm.block():
        cut(_change_within(join, name, test, asm.number(asm.count(TRIALS), step, domain.low), step), 0)
    for line in dict.fromkeys(_lines(test, name)):
        with asm.block():
            start = asm.calculate("+", _root(join, name, line), asm.number(asm.count(2), step, -step))
            cut(_change_within(join, name, test, start, step), 0)


def _change_within(join: Join, name: str, test: Expression, low: int, step: float) -> int:
    """Go on if a test starts or stops holding within a step of `low`, and move that register to the place."""
    asm = join.asm
    gap = asm.cells()
    asm.merge(gap, asm.constant(step))
    before = join.at(name, low).evaluate(test)
    asm.require(before, "!=", join.at(name, asm.calculate("+", low, gap)).evaluate(test))
    with asm.block():
        asm.count(HALVINGS)
        asm.merge(gap, gap, asm.constant(0.5))
        middle = asm.calculate("+", low, gap)
        asm.require(before, "=", join.at(name, middle).evaluate(test))
        asm.merge(low, middle)
    return low


def cut_around_peaks(join: Join, name: str, expression: Expression, cut: Cut) -> None:
    """Cut ever closer to the root of each line in an expression, wherever it is neither as far off nor as there."""
    asm, domain = join.asm, real_domain(join, name)
    for line in dict.fromkeys(_lines(expression, name)):
        with asm.block():
            root, reach, before = _root(join, name, line), asm.cells(), asm.cells()
            root = asm.calculate("min", asm.calculate("max", root, asm.constant(domain.low)), asm.constant(domain.high))
            summit = join.at(name, root).evaluate(expression)
            allowed = asm.calculate("*", asm.calculate("abs", summit), asm.constant(UNRESOLVED))
            grain = asm.calculate("+", asm.calculate("abs", root), asm.constant(min(_width(domain), GRAIN_FLOOR)))
            cut(root, 0)
            asm.merge(reach, asm.number(asm.count(2), 2 * _width(domain), -_width(domain)))
            asm.merge(before, join.at(name, asm.calculate("+", root, reach)).evaluate(expression))
            asm.count(ZOOMS)
            asm.merge(reach, reach, asm.constant(ZOOM))
            asm.require(asm.calculate("abs", reach), ">", asm.calculate("*", grain, asm.constant(grids.SLIVER * GRAIN)))
            place = asm.calculate("+", root, reach)
            value = join.at(name, place).evaluate(expression)
            asm.require(value, "!=", before)
            drop = asm.calculate("abs", asm.calculate("-", value, summit))
            asm.weigh(asm.calculate("<", drop, allowed), passing=False)  # an undefined summit is never reached
            cut(place, 0)
