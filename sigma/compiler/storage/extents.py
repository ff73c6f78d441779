"""How far each type reaches in memory, and the grids that stand for real ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sigma.compiler.backend.assembler import Assembler
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.piecewise import Domain, Reals, Region, gauss_legendre, grows, is_open_ended, ranges_of, varies
from sigma.vm import instructions as op
from sigma.vm.continuous import grids
from sigma.vm.header import NO_LENGTH

# Room for this many more symbols than a growing type starts with.
SPARE_SYMBOLS = 15
# The room that an open-ended type starts with.
FIRST_LENGTH = 4


class Length(Struct):
    """Three ranges of an open-ended type, and the cell in which open percepts say how far they reach.

    `live` is this cycle's, `stored` is what closed predicates hold, and `written` adds this cycle's actions to `live`.
    """

    live: int
    stored: int
    written: int
    perceived: int


class Extents:
    def __init__(self, asm: Assembler, capacities: dict[str, int], nodes: int, order: int) -> None:
        self.asm, self.nodes, self.order = asm, nodes, order
        self.grid_size, self.cut_list_size = grids.size(nodes), grids.FIELDS + nodes // order // 2
        self.growing: dict[str, int] = {}  # the live range of each growing type
        self.lengths: dict[str, Length] = {}  # of each open-ended type
        self._capacities = capacities
        self._instead: Mapping[str, int] = {}
        self._blanks: dict[tuple[float, float], int] = {}
        self._rule = asm.array(_quadrature(order)) if nodes else 0

    def capacity(self, domain: Domain) -> int:
        if isinstance(domain, Reals):
            return self.nodes
        if is_open_ended(domain):
            return self._capacities.get(domain.name, FIRST_LENGTH)
        return self._capacities.get(domain.name, domain.size + SPARE_SYMBOLS) if grows(domain) else domain.size

    def live(self, domain: Domain) -> int:
        """The address of the range of a discrete type's indices."""
        assert not isinstance(domain, Reals)
        if is_open_ended(domain):
            return self._instead.get(domain.name) or self.length(domain).live
        if not grows(domain):
            return self.asm.span(0, domain.size)
        if domain.name not in self.growing:
            self.growing[domain.name] = self.asm.integers(0, domain.size)
            self.asm.capacities[self.growing[domain.name]] = self.capacity(domain)
        return self.growing[domain.name]

    def written(self, domain: Domain) -> int:
        """As `live`, but with what this cycle's actions store past the end of an open-ended type."""
        return (
            (self._instead.get(domain.name) or self.length(domain).written)
            if is_open_ended(domain)
            else self.live(domain)
        )

    def length(self, domain: Domain) -> Length:
        if domain.name not in self.lengths:
            self.lengths[domain.name] = Length(*(self.asm.cells(2) for _ in range(4)))
            self.asm.capacities[self.lengths[domain.name].live] = self.capacity(domain)
        return self.lengths[domain.name]

    @contextmanager
    def using(self, spans: Mapping[str, int]) -> Iterator[None]:
        """Take these ranges of open-ended types for the live ones, in the instructions that are written meanwhile."""
        before, self._instead = self._instead, {**self._instead, **spans}
        yield
        self._instead = before

    def unbounded(self, domain: Domain) -> AbstractContextManager[None]:
        return self.using({domain.name: self.asm.span(0, ENDLESS)})

    def lengthen(self, domain: Domain, index: Linear) -> None:
        """Note that an action writes at an index, and stop for a new plan if there is no room for it."""
        asm, written = self.asm, self.length(domain).written
        with asm.block():
            asm.inside(index, written, passing=False)
            asm.set(written + 1, index + 1)
            asm.inside(index, asm.span(0, self.capacity(domain)), passing=False)
            asm.do(op.fail, NO_LENGTH, 0)

    def only(self, domain: Domain, region: Region) -> int | None:
        """The index of a discrete region that has just one."""
        if isinstance(domain, Reals) or (region.everything and varies(domain)):
            return None
        ranges = ranges_of(domain, region)
        return ranges[0].start if len(ranges) == 1 and len(ranges[0]) == 1 else None

    def each(self, domain: Domain, region: Region | None = None) -> Linear:
        """Loop over a discrete type, or a region of it."""
        assert not isinstance(domain, Reals)
        if (index := self.only(domain, region or Region())) is not None:
            if is_open_ended(domain):
                self.asm.inside(Linear(index), self.live(domain))
            return Linear(index)
        if region is None or region.everything:
            return self.asm.each(self.live(domain))
        span = self._each_range(ranges_of(domain, region))
        return self.asm.each(self._live_part(span, domain) if is_open_ended(domain) else span)

    def _live_part(self, span: Linear, domain: Domain) -> int:
        asm, part = self.asm, self.asm.cells(2)
        asm.do(op.fetch, part, span)
        asm.set(
            part + 1, held_in(asm.result(op.clamp, held_in(asm.fetch(span + 1)) - 1, Linear(self.live(domain)))) + 1
        )
        return part

    def require(self, index: Linear, domain: Domain, region: Region) -> None:
        assert not isinstance(domain, Reals)
        if not region.everything:
            self.asm.inside(index, self._each_range(ranges_of(domain, region)))

    def _each_range(self, ranges: Sequence[range]) -> Linear:
        table = self.asm.integers(*(end for span in ranges for end in (span.start, span.stop)))
        return self.asm.count(len(ranges)) * 2 + table

    def blank(self, low: float, high: float) -> int:
        """What a grid over an interval starts from."""
        if (low, high) not in self._blanks:
            self._blanks[low, high] = self.asm.array(self.grid_header(low, high, self.order, self.nodes))
        return self._blanks[low, high]

    def grids(self, domain: Domain, count: int = 1, purpose: str = "a grid", curved: bool = False) -> int:
        """Room for empty grids."""
        assert isinstance(domain, Reals)
        start = self.asm.cells(count * self.grid_size, purpose)
        words = self.grid_header(domain.low, domain.high, self.order, self.nodes).tolist()
        words[grids.CURVED] = int(curved)
        for grid in range(start, start + count * self.grid_size, self.grid_size):
            self.asm.preset(grid, *words)
        return start

    @cached_property
    def planes(self) -> tuple[int, int]:
        """Room for two tables over a pair of grids, which every action that needs them shares."""
        return self.asm.cells(self.nodes**2, "a joint density"), self.asm.cells(self.nodes**2, "a joint density")

    def cut_lists(self, domain: Domain, count: int) -> int:
        """Room for grids that only have cuts, and half as many as a whole one."""
        assert isinstance(domain, Reals)
        start = self.asm.cells(count * self.cut_list_size)
        words = self.grid_header(domain.low, domain.high, self.order, self.cut_list_size - grids.FIELDS).tolist()
        for grid in range(start, start + count * self.cut_list_size, self.cut_list_size):
            self.asm.preset(grid, *words)
        return start

    def fixed_grid(self, cuts: Sequence[float], order: int = 1) -> int:
        """A grid that only has cuts."""
        head = self.grid_header(cuts[0], cuts[-1], order, len(cuts))
        head[grids.CUTS] = len(cuts)
        return self.asm.array(np.concatenate([head, np.array(cuts, np.float64).view(np.int64)]))

    def grid_header(self, low: float, high: float, order: int, capacity: int) -> NDArray[np.int64]:
        head = np.zeros(grids.FIELDS, np.int64)
        head[[grids.ORDER, grids.CAPACITY, grids.RULE]] = order, capacity, self._rule
        head.view(np.float64)[[grids.LOW, grids.HIGH, grids.MARKED_LOW, grids.MARKED_HIGH]] = low, high, np.inf, -np.inf
        return head

    def cut_count(self, grid: Linear) -> Linear:
        return held_in(self.asm.fetch(grid + grids.CUTS))

    def atom_count(self, grid: Linear) -> Linear:
        return held_in(self.asm.fetch(grid + grids.ATOMS))

    def log_for_undo(self, grid: Linear) -> None:
        """Log a stored grid. Only its cuts and atoms are ever read."""
        self.asm.do(op.log_for_undo, grid, self.cut_count(grid) + grids.FIELDS)
        self.asm.do(op.log_for_undo, self.atoms(grid), self.atom_count(grid))

    # The addresses of a grid's four arrays.

    def cuts(self, grid: Linear) -> Linear:
        return grid + grids.FIELDS

    def atoms(self, grid: Linear) -> Linear:
        return grid + grids.FIELDS + self.nodes

    def positions(self, grid: Linear) -> Linear:
        return grid + grids.FIELDS + 2 * self.nodes

    def weights(self, grid: Linear) -> Linear:
        return grid + grids.FIELDS + 3 * self.nodes


def _quadrature(order: int) -> NDArray[np.float64]:
    """A rule on [0, 1], with its rows in the order that `sigma.vm.continuous.grids` gives."""
    nodes, weights = gauss_legendre(order)
    nodes = (nodes + 1) / 2
    rule = np.zeros(grids.RULE_SIZE).reshape(-1, grids.MAX_ORDER)
    rule[:3, :order] = nodes, weights / 2, 1 / (np.subtract.outer(nodes, nodes) + np.eye(order)).prod(axis=1)
    series = np.polynomial.legendre.legvander(2 * nodes - 1, order - 1) * (np.arange(order) + 0.5) * weights[:, None]
    rule[3:5, :order] = series.T[-2:]
    return rule
