"""Long-term memory: where each function's entries lie, with what its learning keeps."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler import storage
from sigma.compiler.backend.assembler import site
from sigma.compiler.passes.sparse_updates import WORTH_TRACKING
from sigma.compiler.shape import Shape
from sigma.compiler.storage.extents import Extents
from sigma.compiler.storage.learned_cuts import Examples, cuts_with
from sigma.compiler.storage.stores import RowBuffer
from sigma.errors import LimitError
from sigma.ir.linear import Linear, strides_of
from sigma.language.limits import MAX_TABLE_CELLS
from sigma.language.model import Function, Learning, Table
from sigma.language.tabulation.sampling import written_cuts
from sigma.piecewise import Domain, Reals, grows
from sigma.piecewise.grid import Floats, along_axis
from sigma.vm import continuous
from sigma.vm.continuous import grids
from sigma.vm.learning import teaching
from sigma.vm.learning.weights import Weights
from sigma.vm.records import packed

# A row longer than this is left unnormalised between updates. That costs a factor less than it does a join.
LONGEST_PLAIN_ROW, LONGEST_PLAIN_VIEWED_ROW = 64, 12


class TableAxis(Struct, frozen=True):
    """A real axis has `order` entries for each piece: its two ends, or one value."""

    domain: Domain
    capacity: int
    cuts: tuple[float, ...] = ()
    order: int = 0
    grid: int = 0

    @property
    def areas(self) -> Floats:
        """What each entry counts for in an integral."""
        if not isinstance(self.domain, Reals):
            return np.ones(self.domain.size)
        return np.repeat(np.diff(self.cuts), self.order) / self.order


def resampled(values: Floats, axis: int, old: Sequence[float], new: Sequence[float], order: int) -> Floats:
    """A table's real axis, which holds two ends a piece, on finer cuts and at another order. End pieces run on."""
    old_cuts, new_cuts = np.array(old), np.array(new)
    piece = np.repeat(np.searchsorted(old_cuts[1:-1], (new_cuts[:-1] + new_cuts[1:]) / 2), order)
    places = (
        np.column_stack([new_cuts[:-1], new_cuts[1:]]).ravel() if order == 2 else (new_cuts[:-1] + new_cuts[1:]) / 2
    )
    along = along_axis((places - old_cuts[piece]) / np.diff(old_cuts)[piece], axis, values.ndim)
    left, right = values.take(2 * piece, axis), values.take(2 * piece + 1, axis)
    return np.where(along < 0.5, left + (right - left) * along, right - (right - left) * (1 - along))


def slopes_along(table: Table, axis: int) -> bool:
    ends = np.moveaxis(table.values, axis, 0)
    return not np.array_equal(ends[0::2], ends[1::2])


def learns_a_density(function: Function) -> bool:
    children = [function.table.domains[child] for child in function.children]
    natural = function.learning is not None and function.learning.rule == "natural"
    return natural and len(children) == 1 and isinstance(children[0], Reals)


def has_default_start(function: Function) -> bool:
    """Whether a function starts level or at random, and is worth no more than one example."""
    assert function.learning
    prior = function.learning.prior
    return bool(function.learning.sketch) or not (function.informative or isinstance(prior, Table) or prior > 1)


def learns_a_mixture(function: Function) -> bool:
    """Whether the natural rule learns a function that has any real but a lone child."""
    return bool(function.learning and function.learning.rule == "natural" and learned_axes(function))


def follows_formula(function: Function) -> bool:
    """Whether a fitted function is evaluated as it was written, and what it learns is kept apart."""
    learning = function.learning
    return function.table.formula is not None and not (
        learning and (learning.logarithmic or learning.rule == "gradient")
    )


def as_first_released(function: Function) -> Function:
    """As a table of fixed pieces, which is how checkpoints of the first release hold what is learned over reals."""
    assert function.learning
    learning = replace(function.learning, rule="gradient") if function.learning.for_gradient else function.learning
    return replace(function, table=replace(function.table, formula=None), learning=learning)


def learns_a_histogram(function: Function, axis: int) -> bool:
    gradient = function.learning is not None and function.learning.rule == "gradient"
    return gradient and axis in function.children and isinstance(function.table.domains[axis], Reals)


def learned_axes(function: Function) -> list[int]:
    """The real axes whose pieces learn apart, unless the function learns a mixture."""
    reals = [position for position, cuts in enumerate(function.table.cuts) if cuts and function.learning]
    return [position for position in reals if not (learns_a_density(function) and position in function.children)]


def order_along(function: Function, axis: int) -> int:
    if learns_a_histogram(function, axis):
        return 1
    return 2 if function.learning or function.random or slopes_along(function.table, axis) else 1


class FunctionStore:
    """The entries, with the children last. Where a real child learns a table, they are masses, not densities.

    `axes` and `strides` are in the order of the function's variables, and `order` lists them as they lie in memory.
    A mixture or a correction is learned on top of a `start`, which holds the function as it was written.
    Weights that learn by likelihood have a row for each value of their `keys`, which so stand in for parents.
    """

    def __init__(
        self, function: Function, extents: Extents, shape: Shape, only_viewed: bool = False, keys: Collection[int] = ()
    ) -> None:
        self._tabled = function.learning is not None and function.name in shape.tabled
        function = as_first_released(function) if self._tabled else function
        self.function, self.name, self.extents, self.asm = function, function.name, extents, extents.asm
        self.rule = function.learning.rule if function.learning else None
        self.varies = bool(self.rule or function.random)  # from one agent to another
        self._mixes = learns_a_mixture(function) and not self._tabled
        self.corrects = self.rule in ("maximize", "minimize") and follows_formula(function)
        keeps_start = self.corrects or (self._mixes and not has_default_start(function))
        self.start = (
            FunctionStore(replace(function, learning=None, random=None), extents, shape) if keeps_start else None
        )
        self.axes = [self._axis(position, shape) for position in range(len(function.variables))]
        self.by_likelihood = bool(function.learning and function.learning.by_likelihood)
        self.is_logarithmic = bool(function.learning and function.learning.logarithmic)
        inner = [p for p in range(len(self.axes)) if p not in keys] if self.by_likelihood else function.children
        self.parents = [position for position in range(len(self.axes)) if position not in inner]
        self.order = [*self.parents, *inner]
        self.children_count = len(function.children)
        self.shape = [self.axes[position].capacity for position in self.order]
        self.size = math.prod(self.shape)
        self.check_size(self.size)
        self.strides = [strides_of(self.shape)[self.order.index(position)] for position in range(len(self.axes))]
        self.row_count = math.prod(self.shape[: len(self.parents)])
        self.width = self.size // self.row_count
        self.reals = [position for position, axis in enumerate(self.axes) if axis.order]
        self.has_density = learns_a_density(function) and not self._mixes
        self.masses = [
            p for p in function.children if p in self.reals and self.rule and not (self.has_density or self._mixes)
        ]
        self.examples = {
            p: Examples(self.asm, self._written_cuts(p), shape.cuts_learned_by(self.name, p), shape.fitting)
            for p in (() if self._mixes or self._tabled else learned_axes(function))
        }
        self.areas = {position: self.asm.array(self.axes[position].areas) for position in self.masses}
        self.scaled = self.rule == "natural" and not (self.reals or shape.fitting) and self._has_long_rows(only_viewed)
        self.cells = self.asm.array(self.laid_out(self._entries()), f"the function of {self.name}")
        real_children = [position for position in function.children if position in self.reals]
        sketched = self.has_density or self._mixes
        self.pointed = real_children if sketched and len(real_children) == 1 else []  # the axis that has point masses
        self.tied = [p for p in self.order if p in self.reals][-1:] if sketched and len(real_children) < 2 else []
        self.frame = self.asm.cells(continuous.densities.FRAME_SIZE) if sketched else 0
        self.ties = self.asm.cells(continuous.ties.ROOM) if sketched else 0
        self.mixture = (
            storage.Mixture(self, [axis.cuts for axis in self.axes], not keeps_start) if self._mixes else None
        )
        self.table = self.rows = self.density = self.widths = self.updates = self.breadth = 0
        has_objective = self.rule in ("maximize", "minimize")
        fits_whole = has_objective or (self.rule == "natural" and not (self.has_density or self.mixture))
        self.totals = self.asm.cells(self.size, self.name) if shape.fitting and fits_whole else 0
        self.slopes = self.slope_rows = self.precisions = self.climbing = 0
        self.slope_axes = self.parents if self.by_likelihood else self._picking(keys, shape)
        if self.by_likelihood or self.slope_axes:
            count = math.prod(self.axes[position].capacity for position in self.slope_axes)
            slopes = RowBuffer(self.asm, self.name, count, self.size // count)
            self.slopes, self.slope_rows, self._slope_width = slopes.data, slopes.address, slopes.width
        elif has_objective:
            self.slopes = self.asm.cells(self.size)
        is_free = has_objective and not self.is_logarithmic
        self.signed = bool(is_free or min(function.random or [function.table.values.min()]) < 0)
        if self.by_likelihood:
            self._describe_weights()
        if self.rule in ("natural", "gradient"):
            self._describe()

    def _picking(self, keys: Collection[int], shape: Shape) -> list[int]:
        """The axes up to the last key, if slopes are worth keeping in a row for each of their values."""
        is_worthwhile = shape.runs("sparse-updates", self.size >= WORTH_TRACKING)
        return list(range(max(keys) + 1)) if keys and is_worthwhile and not self.reals else []

    def slope_row(self, indices: dict[int, Linear]) -> Linear:
        return sum((indices[p] * (self.strides[p] // self._slope_width) for p in self.slope_axes), Linear())

    def check_size(self, cells: int) -> None:
        if cells > 2 * MAX_TABLE_CELLS:
            raise LimitError(f"the function of {self.name} is too large to hold: it has {cells:,} cells")

    @cached_property
    def has_zeros(self) -> bool:
        return not self.function.table.values.all()

    def _has_long_rows(self, only_viewed: bool) -> bool:
        longest = LONGEST_PLAIN_VIEWED_ROW if only_viewed else LONGEST_PLAIN_ROW
        return self.width > longest or any(grows(self.axes[p].domain) for p in self.function.children)

    def _written_cuts(self, position: int) -> tuple[float, ...]:
        table = self.function.table
        return written_cuts(table, position) if self.corrects else table.cuts[position]

    def _axis(self, position: int, shape: Shape) -> TableAxis:
        function, domain = self.function, self.function.table.domains[position]
        if not isinstance(domain, Reals):
            return TableAxis(domain, self.extents.capacity(domain))
        cuts, order = self._written_cuts(position), order_along(function, position)
        learned = shape.cuts_learned_by(self.name, position) if self.rule else ()
        if self._mixes:
            cuts, order = storage.support_cuts(function, position), 1
        elif self._tabled:
            cuts = learned
        elif learns_a_histogram(function, position):
            cuts = tuple(x for x in sorted({*cuts, *learned}) if domain.low <= x <= domain.high)
        else:
            cuts = cuts_with(cuts, learned)
        if learns_a_histogram(function, position):
            cuts = tuple(sorted({*cuts, *dict(shape.cuts).get(domain.name, ())}))
        return TableAxis(domain, (len(cuts) - 1) * order, cuts, order, self.extents.fixed_grid(cuts, order))

    def _entries(self, values: Floats | None = None) -> Floats:
        table = self.function.table
        values = (np.zeros_like(table.values) if self.corrects else table.values) if values is None else values
        for position in self.reals:
            axis = self.axes[position]
            values = resampled(values, position, table.cuts[position], axis.cuts, axis.order)
        for position in self.masses:
            values = values * along_axis(self.axes[position].areas, position, values.ndim)
        return values

    def laid_out(self, entries: Floats) -> Floats:
        """Entries in the order of the variables, as they lie in memory."""
        entries = entries.transpose(self.order)
        if list(entries.shape) == self.shape:
            return np.ascontiguousarray(entries).reshape(self.shape)
        cells = np.zeros(self.shape)
        cells[tuple(map(slice, entries.shape))] = entries
        return cells

    def initial_entries(self, seed: int) -> Floats:
        """What an agent starts with, in the order of the variables. A random function's are drawn from its seed."""
        if not self.function.random:
            return self._entries()
        table, children = self.function.table, self.function.children
        values = np.random.default_rng([seed, site(self.name)]).uniform(*self.function.random, table.values.shape)
        for position in set(self.examples).difference(children):  # a slope would depend on the width of the type
            values = values.take([0, 0], position)
        masses = values
        for child in set(children).intersection(self.reals):
            masses = masses * along_axis(np.repeat(np.diff(table.cuts[child]), 2) / 2, child, values.ndim)
        return self._entries(values / masses.sum(children, keepdims=True) if children else values)

    def initial_counts(self) -> Floats:
        """An axis for each parent, or none if all rows start alike."""
        assert self.function.learning
        prior = self.function.learning.prior
        if not isinstance(prior, Table):
            return np.array(prior)
        counts = prior.values
        for place, axis in enumerate(self.axes[position] for position in self.parents):
            counts = resampled(counts, place, prior.cuts[place], axis.cuts, axis.order) if axis.order else counts
        return np.maximum(counts, 0.0)

    def initial_precisions(self) -> Floats:
        """Those of weights that learn by likelihood, in the order of the variables."""
        assert self.function.learning
        if not isinstance(prior := self.function.learning.prior, Table):
            return np.broadcast_to(prior, [len(axis.areas) for axis in self.axes])
        values = prior.values
        for position in self.reals:
            values = resampled(values, position, prior.cuts[position], self.axes[position].cuts, 2)
        return np.maximum(values, 0.0)

    def _describe_weights(self) -> None:
        asm, learning = self.asm, self.function.learning
        assert learning
        self.precisions = asm.array(self.laid_out(self.initial_precisions()), f"the function of {self.name}")
        fields = packed(
            Weights,
            CELLS=self.cells,
            SLOPES=self.slope_rows,
            PRECISIONS=self.precisions,
            TOTALS=self.totals,
            RATE=0 if learning.rate is None else asm.array(np.array([learning.rate], float)),
            IS_LOGARITHMIC=self.is_logarithmic,
        )
        self.climbing = asm.table(fields)

    def _describe(self) -> None:
        asm, learning = self.asm, self.function.learning
        assert learning
        rows, counts = np.zeros((*self.shape[: len(self.parents)], teaching.ROW_FIELDS)), self.initial_counts()
        rows[..., teaching.SCALE] = 1.0
        rows[..., teaching.COUNT][tuple(map(slice, counts.shape)) or ...] = counts
        self.rows = asm.array(rows, f"the function of {self.name}")
        fields = {
            teaching.RULE: teaching.GRADIENT if self.rule == "gradient" else teaching.NATURAL,
            teaching.CELLS: self.cells,
            teaching.WIDTH: self.width,
            teaching.ROWS: self.rows,
            teaching.RATE: 0 if learning.rate is None else asm.array(np.array([learning.rate], float)),
            teaching.SCALED: int(self.scaled),
            teaching.TOTALS: self.totals,
        }
        children = [self.axes[position] for position in self.function.children]
        breadth = float(math.prod(len(axis.areas) for axis in children))
        if self.rule == "gradient" or self.has_density or self.mixture:
            breadth = math.prod(float(axis.areas.sum()) for axis in children)
        if self.rule == "gradient":
            fields |= self._describe_gradient(children, learning)
        if self.has_density:
            self.density = fields[teaching.DENSITY] = self._describe_density(children[0])
        if self.mixture:
            parts = {
                continuous.densities.MIXTURE: self.mixture.table,
                continuous.densities.FRAME: self.frame,
                continuous.densities.TIES: self.ties,
            }
            self.density = fields[teaching.DENSITY] = asm.record(continuous.densities.FIELDS, parts)
        self.breadth = fields[teaching.BREADTH] = asm.array(np.array([breadth], float))
        self.table = asm.record(teaching.FIELDS, fields)

    def _describe_gradient(self, children: Sequence[TableAxis], learning: Learning) -> dict[int, int]:
        asm, smoothing, widths = self.asm, learning.smoothing, np.zeros([axis.capacity for axis in children])
        live = [axis.areas for axis in children]
        widths[tuple(slice(len(part)) for part in live)] = math.prod(np.ix_(*live))
        self.widths, self.updates = asm.array(widths), asm.array(np.array([learning.updates], float))
        return {
            teaching.SLOPES: RowBuffer(asm, self.name, self.row_count, self.width).address,
            teaching.WIDTHS: self.widths,
            teaching.UPDATES: self.updates,
            teaching.FLOOR: 0 if smoothing is None else asm.array(np.array([smoothing], float)),
        }

    def _describe_density(self, child: TableAxis) -> int:
        """The cells keep the initial values. A drawing is a grid's header and cuts, then two values a piece."""
        asm, capacity = self.asm, continuous.densities.MOST_CUTS + len(child.cuts)
        blank = np.zeros((self.row_count, continuous.sketches.SIZE))
        blank[:, continuous.sketches.INITIAL_SHARE] = 1.0
        self.drawn_values = grids.FIELDS + capacity
        self.drawing_size = self.drawn_values + 2 * capacity + continuous.ties.MOST_PROMOTED
        drawings = np.zeros((self.row_count, self.drawing_size), np.int64)
        drawings[:, : grids.FIELDS] = self.extents.grid_header(child.cuts[0], child.cuts[-1], 2, capacity)
        self.sketches, self.drawings = asm.array(blank), asm.array(drawings)
        fields = {
            continuous.densities.TIES: self.ties,
            continuous.densities.SKETCHES: self.sketches,
            continuous.densities.ROW_COUNT: self.row_count,
            continuous.densities.INITIAL_GRID: child.grid,
            continuous.densities.INITIAL_VALUES: self.cells,
            continuous.densities.DRAWINGS: self.drawings,
            continuous.densities.DRAWING_SIZE: self.drawing_size,
            continuous.densities.FRAME: self.frame,
            continuous.densities.FORGETTING: int(has_default_start(self.function)),
            continuous.densities.WORK: asm.cells(continuous.densities.WORK_SIZE),
        }
        return asm.record(continuous.densities.FIELDS, fields)

    def redraw_all(self) -> None:
        if self.mixture:
            with self.asm.block():
                self.asm.test(continuous.smoothing.fit_frames, self.mixture.table)
            with self.asm.block():
                self.asm.do(continuous.smoothing.smooth, self.mixture.table, self.row_of(self.each_parent()))
        if self.density:
            with self.asm.block():
                self.asm.test(continuous.densities.fit_frame, self.density)
        if self.has_density:
            with self.asm.block():
                self.asm.do(continuous.densities.draw, self.density, self.row_of(self.each_parent()))

    def tabulate(self) -> None:
        """Put out a mixture's values at the places that it has been given."""
        assert self.mixture
        row = self.row_of(self.each_parent())
        self.asm.do(
            continuous.conditioning.tabulate, self.mixture.table, row, self.mixture.places, self.mixture.place_count
        )

    def frame_of(self, position: int) -> int:
        return self.mixture.frames[self.mixture.dimensions.index(position)] if self.mixture else self.frame

    def each_parent(self) -> dict[int, Linear]:
        return {position: self.each(position) for position in self.parents}

    def each(self, position: int) -> Linear:
        axis = self.axes[position]
        return self.asm.count(axis.capacity) if axis.order else self.extents.each(axis.domain)

    def row_of(self, indices: dict[int, Linear]) -> Linear:
        return sum((indices[p] * (self.strides[p] // self.width) for p in self.parents), Linear())

    def offset_of(self, indices: dict[int, Linear]) -> Linear:
        return sum((index * self.strides[position] for position, index in indices.items()), Linear())

    def scale_of(self, row: Linear) -> Linear:
        return row * teaching.ROW_FIELDS + self.rows + teaching.SCALE

    def fetch(self, indices: dict[int, Linear]) -> int:
        """A register that holds an entry, times its row's scale where rows are left unnormalised."""
        asm, value = self.asm, self.asm.fetch(self.offset_of(indices) + self.cells)
        return asm.calculate("*", value, asm.fetch(self.scale_of(self.row_of(indices)))) if self.scaled else value

    def each_point_mass(self) -> tuple[Linear, int]:
        """Loop over those that a density has learned: the slot of each, and a register that holds its place."""
        slot = self.asm.each(self.frame + continuous.densities.FIRST_POINT)
        return slot, self.asm.fetch(slot + self.ties + continuous.ties.VALUES)

    def point_mass(self, row: Linear, slot: Linear) -> int:
        return self.asm.fetch(self.drawing_of(row + 1) - continuous.ties.MOST_PROMOTED + slot)

    def sketch_of(self, row: Linear) -> Linear:
        return row * continuous.sketches.SIZE + self.sketches

    def drawing_of(self, row: Linear) -> Linear:
        return row * self.drawing_size + self.drawings
