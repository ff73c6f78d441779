"""Loops that only multiply dense arrays, done by one contraction: a layer of a network, or a transition."""

from __future__ import annotations

from collections.abc import Sequence

from sigma.graph.rules import Rule, is_single, names_in, pattern_variables, term_variables
from sigma.kernels import instructions as op
from sigma.language.model import Expression, Pattern, Variable
from sigma.piecewise import Region
from sigma.plan.join import Join
from sigma.plan.linear import Linear, held_in


def is_plain(join: Join, pattern: Pattern) -> bool:
    """Whether a pattern names one cell for each binding, with nothing to test or to split."""
    return not join.rule.has_reals(pattern) and all(
        isinstance(term, Variable)
        or (isinstance(term, Region) and join.extents.only(argument.domain, term) is not None)
        for argument, term in join.rule.arguments(pattern)
    )


def sweepable(
    join: Join, written: Sequence[Pattern], read: Pattern | None, *expressions: Expression | None
) -> list[str]:
    """The variables that only index the written patterns, the one read, and the function."""
    rule: Rule = join.rule
    function = join.space.function_of(rule)
    if function and (function.reals or function.scaled):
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


class Sweep:
    """Each swept variable is bound to a register that does not exist, whose coefficient in an address is its stride."""

    def __init__(self, join: Join, variables: Sequence[str]) -> None:
        self.asm = join.asm
        self.registers = {name: -1 - position for position, name in enumerate(variables)}
        self.spans = {name: Linear(join.extents.live(join.rule.variables[name])) for name in variables}
        join.indices.update({name: held_in(register) for name, register in self.registers.items()})

    def add(self, out: Linear, a: Linear, b: Linear, scale: int, only_written: bool = False) -> None:
        """out += scale * a * b, over all the swept variables, or only those that `out` has."""
        axes = []
        for name, register in self.registers.items():
            strides = [dict(address.terms).get(register, 0) for address in (out, a, b)]
            if strides[0] or not only_written:
                axes.append([self._fixed(self.spans[name]), *strides])
        axes.sort(key=lambda axis: max(axis[1:]), reverse=True)
        starts = [Linear(at.offset, tuple(term for term in at.terms if term[0] > 0)) for at in (out, a, b)]
        self.asm.do(op.BLOCK, *starts, scale, len(axes), *(word for axis in axes for word in axis))

    def _fixed(self, span: Linear) -> int:
        if not span.terms:
            return span.offset
        copy = self.asm.cells(2)
        self.asm.do(op.COPY, Linear(copy), span, Linear(2))
        return copy
