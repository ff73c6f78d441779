"""Loops that only multiply dense arrays, done by one contraction: a layer of a network, or a transition."""

from __future__ import annotations

from collections.abc import Sequence

from sigma.compiler.passes.lanes import Lane
from sigma.compiler.rules.join import Join
from sigma.graph.rules import Rule, is_noisy, is_single, names_in, pattern_variables, term_variables
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.language.model import Expression, Pattern, Variable
from sigma.piecewise import Region, is_open_ended, varies
from sigma.vm import instructions as op
from sigma.vm.header import ONE, STAMP, ZERO
from sigma.vm.tensor.contraction import FEW

# Up to this many short lines are quicker one at a time than as a block.
MOST_UNROLLED = 3
# A matrix with more cells than the second-level cache holds, and at least this many lines, is taken in parts.
CACHED_CELLS, LEAST_LINES, PARTS = 2**17, 256, 4


def is_plain(join: Join, pattern: Pattern) -> bool:
    """Whether a pattern names one cell for each binding, with nothing to test or to split."""
    return not join.rule.has_reals(pattern) and all(
        isinstance(term, Variable)
        or (
            isinstance(term, Region)
            and not is_open_ended(argument.domain)
            and join.extents.only(argument.domain, term) is not None
        )
        for argument, term in join.rule.arguments(pattern)
    )


def sweepable(
    join: Join, written: Sequence[Pattern], read: Pattern | None, *expressions: Expression | None
) -> list[str]:
    """The variables that only index the written patterns, the one read, and the function."""
    rule: Rule = join.rule
    function = join.space.function_of(rule)
    if (function and (function.reals or function.scaled)) or not join.space.shape.runs("vectorisation"):
        return []
    indexed = [*written, *filter(None, [read])]
    elsewhere = {
        *pattern_variables(*(condition for condition in rule.conditions if condition is not read)),
        *(
            name
            for pattern in indexed
            for t in pattern.terms
            if not isinstance(t, Variable)
            for name in term_variables(t)
        ),
        *names_in("variable", *rule.where, *expressions),
        *(name for name, _ in rule.filters(*written)),
        *rule.regions,
    }
    names = join.unbound([*pattern_variables(*indexed), *rule.function_variables])
    return [n for n in names if n not in elsewhere and not rule.is_real(n) and not is_single(rule.variables[n])]


def open_lane(join: Join, action: Pattern) -> None:
    """Take the longest loop whose variable only indexes signals and the function a vector at a time."""
    rule, function = join.rule, join.space.function_of(join.rule)
    tested = set(names_in("value", *rule.where))
    signals = [c for c in rule.conditions if rule.kind(c) == "signal" and is_plain(join, c) and c.named not in tested]
    elsewhere = {
        *pattern_variables(*(condition for condition in rule.conditions if condition not in signals)),
        *names_in("variable", *rule.where, action.expression),
        *(name for name, _ in rule.filters(action)),
    }
    names = [name for name in join.unbound(pattern_variables(*signals)) if name not in elsewhere]
    # Any other reading would add up its cells with a merge, which inside a lane is a sum along it.
    simple = all(is_plain(join, condition) for condition in rule.conditions) and not is_noisy(*rule.where)
    if (
        names
        and simple
        and join.space.shape.runs("vectorisation")
        and not (function and (function.reals or function.scaled))
        and not rule.has_real_variables
    ):
        name = max(names, key=lambda name: join.extents.capacity(rule.variables[name]))
        domain = rule.variables[name]
        join.asm.lane = Lane(join.asm, join.extents.live(domain), join.extents.capacity(domain))
        join.indices[name] = join.asm.lane.index


class Sweep:
    """Each swept variable is bound to a register that does not exist, whose coefficient in an address is its stride."""

    def __init__(self, join: Join, variables: Sequence[str]) -> None:
        self.asm = join.asm
        self.registers = {name: -1 - position for position, name in enumerate(variables)}
        self.spans = {name: Linear(join.extents.live(join.rule.variables[name])) for name in variables}
        domains = [join.rule.variables[name] for name in variables]
        self._short = {join.extents.live(domain) for domain in domains if join.extents.capacity(domain) <= FEW}
        self._sizes = {join.extents.live(d): join.extents.capacity(d) for d in domains if not varies(d)}
        join.indices.update({name: held_in(register) for name, register in self.registers.items()})

    def add(self, out: Linear, a: Linear, b: Linear, scale: int, only_written: bool = False) -> None:
        """out += scale * a * b, over all the swept variables, or only those that `out` has."""
        axes = []
        for name, register in self.registers.items():
            strides = [address.stride(register) for address in (out, a, b)]
            if strides[0] or not only_written:
                axes.append([self._fixed(self.spans[name]), *strides])
        axes.sort(key=lambda axis: max(axis[1:]), reverse=True)
        starts = [Linear(at.offset, tuple(term for term in at.terms if term[0] > 0)) for at in (out, a, b)]
        if scale == ONE and self._are_few_short_lines(axes):
            self._add_line_by_line(starts, *sorted(axes, key=self._size))
        elif len(axes) == 2 and self._outgrows_cache(*axes):
            self._add_to_and_fro(starts, scale, *axes)
        else:
            self.asm.do(op.contract, *starts, scale, len(axes), *(word for axis in axes for word in axis))

    def _size(self, axis: Sequence[int]) -> int:
        return self._sizes.get(axis[0], ENDLESS)

    def _are_few_short_lines(self, axes: Sequence[Sequence[int]]) -> bool:
        few = len(axes) == 1 or (len(axes) == 2 and min(map(self._size, axes)) <= MOST_UNROLLED)
        return few and all(axis[0] in self._short for axis in axes)

    def _add_line_by_line(self, starts: Sequence[Linear], *axes: Sequence[int]) -> None:
        across, (span, *strides) = axes[0], axes[-1]
        for line in range(self._size(across) if len(axes) == 2 else 1):
            shifted = [start + line * step for start, step in zip(starts, across[1:], strict=True)]
            self.asm.do(op.add_along, *shifted, *strides, span)

    def _outgrows_cache(self, outer: Sequence[int], inner: Sequence[int]) -> bool:
        lines, width = self._sizes.get(outer[0], 0), self._sizes.get(inner[0], 0)
        return lines >= LEAST_LINES and lines * width > CACHED_CELLS and inner[1] <= 1

    def _add_to_and_fro(self, starts: Sequence[Linear], scale: int, outer: Sequence[int], inner: Sequence[int]) -> None:
        """Each solve starts with the part that the last one left in the cache.

        Parts that add to the same cells have sums of their own, so that their order changes no bit of the result.
        """
        asm, (out, a, b) = self.asm, starts
        lines, width = self._sizes[outer[0]], self._sizes[inner[0]] if inner[1] else 1
        orders = asm.integers(*range(PARTS), *reversed(range(PARTS)))
        ends = asm.integers(*(lines * part // PARTS for part in range(PARTS + 1)))
        if sums := asm.cells(PARTS * width) if outer[1] == 0 else 0:
            asm.do(op.fill, Linear(sums), PARTS * width, ZERO)
        with asm.block():
            odd = held_in(asm.result(op.digit, held_in(STAMP), 1, 2))
            part = held_in(asm.fetch(asm.count(PARTS) + odd * PARTS + orders))
            span = self._fixed(part + ends)
            asm.do(op.contract, part * width + sums if sums else out, a, b, scale, 2, span, *outer[1:], *inner)
        if sums:
            axes = asm.span(0, PARTS), 0, width, 0, asm.span(0, width), 1, 1, 0
            asm.do(op.contract, out, Linear(sums), Linear(ONE), ONE, 2, *axes)

    def _fixed(self, span: Linear) -> int:
        if not span.terms:
            return span.offset
        copy = self.asm.cells(2)
        self.asm.do(op.copy, Linear(copy), span, Linear(2))
        return copy
