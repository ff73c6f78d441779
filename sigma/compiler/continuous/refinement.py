"""The places where a test on a real variable changes, and those around which an expression has a narrow peak."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from sigma.compiler.continuous.degrees import degree_of
from sigma.compiler.continuous.reals import (
    real_domain,
)
from sigma.compiler.rules.join import Join
from sigma.graph.rules import names_in
from sigma.language.model import Call, Expression
from sigma.piecewise import Reals
from sigma.vm.continuous import grids
from sigma.vm.header import ONE, ZERO

# A test that is not linear is tried at this many places, and each change is then narrowed by halving.
TRIALS, HALVINGS = 1024, 44
# A peak is sought at distances that halve this many times, from about what a rough grid resolves.
PEAK_HALVINGS, WIDEST_PEAK = 32, 1 / 128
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
    """Where a line is 0. A second step makes up for what the first lost to rounding."""
    asm, domain = join.asm, real_domain(join, name)
    root, high = asm.constant(domain.low), asm.constant(domain.high)
    rise = asm.calculate("-", join.at(name, high).evaluate(line), join.at(name, root).evaluate(line))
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
    """Cut ever closer to the root of each line in an expression, for as long as it differs from its value there."""
    asm = join.asm
    for line in dict.fromkeys(_lines(expression, name)):
        with asm.block():
            root, reach = _root(join, name, line), asm.cells()
            summit = join.at(name, root).evaluate(expression)
            width = 2 * WIDEST_PEAK * _width(real_domain(join, name))
            asm.merge(reach, asm.number(asm.count(2), 2 * width, -width))
            going = asm.cells()
            asm.merge(going, ONE)
            asm.count(PEAK_HALVINGS)
            asm.weigh(going)
            asm.merge(reach, reach, asm.constant(0.5))
            place = asm.calculate("+", root, reach)
            drop = asm.calculate("abs", asm.calculate("-", join.at(name, place).evaluate(expression), summit))
            allowed = asm.calculate("*", asm.calculate("abs", summit), asm.constant(UNRESOLVED))
            asm.merge(going, asm.calculate(">", drop, allowed), asm.calculate("!=", summit, ZERO))
            asm.weigh(going)
            cut(root, 0)
            cut(place, 0)
