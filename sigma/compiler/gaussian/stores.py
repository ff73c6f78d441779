"""Where Gaussian predicates and normal functions lie in memory."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from sigma.compiler.backend.assembler import Assembler, site
from sigma.compiler.storage.extents import Extents
from sigma.compiler.storage.stores import Layout, RowBuffer, Store, Uses
from sigma.errors import DataError
from sigma.ir.linear import Linear, strides_of
from sigma.language.model import Function, Predicate, Table
from sigma.piecewise.gaussian import COEFFICIENTS, VARIANCE, flat_form
from sigma.piecewise.grid import Floats
from sigma.vm import instructions as op
from sigma.vm.gaussian import learning, mixtures, records as r


def record(asm: Assembler, size: int, fields: Mapping[int, int]) -> int:
    return asm.integers(*(fields.get(field, 0) for field in range(size)))


class GaussianStore(Store):
    """A closed one has a stored mixture for each row. An open one has a node, and a row of percepts in `seen`."""

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses, room: int) -> None:
        super().__init__(predicate, extents, uses)
        self.reals = [position for position, argument in enumerate(predicate.arguments) if argument.unique]
        self.rows = Layout(predicate, extents, [p for p in range(len(self.domains)) if p not in self.reals])
        self.width, self.room = len(self.reals), room
        self.size = self.rows.size * mixtures.option_size(self.width)
        self.check_dense()
        self.stride = mixtures.row_size(self.width, room) if predicate.closed else r.NODE_FIELDS
        self.start = self.asm.cells(self.rows.size * self.stride, self.name) if predicate.closed else 0
        self.seen = None if predicate.closed else RowBuffer(self.asm, self.name, self.rows.size, 2 * self.width)

    def place_nodes(self, ranks: np.ndarray, stored: GaussianStore | None) -> None:
        assert self.seen
        nodes, rows = np.zeros((self.rows.size, r.NODE_FIELDS), np.int64), np.arange(self.rows.size)
        option = np.concatenate([np.zeros(r.FORM), flat_form(self.width).ravel()])
        vacuous = self.asm.array(option, self.name)
        option.view(np.int64)[r.EQUATIONS], option[r.WEIGHT] = vacuous + r.FORM, 1.0
        nodes[:, r.SIZE], nodes[:, r.RANK], nodes[:, r.RECORDED] = self.width, ranks, self.uses.recorded
        nodes[:, r.SEEN], nodes[:, r.VACUOUS] = self.seen.data + rows * self.seen.width, vacuous
        nodes[:, r.STORED] = stored.start + rows * stored.stride if stored else 0
        self.start = self.asm.array(nodes, self.name)

    def at(self, row: Linear) -> Linear:
        return row * self.stride + self.start

    def mixture(self, row: Linear, prediction: bool = False) -> Linear:
        """The address of the cell that holds the first option of a row's mixture."""
        return self.at(row) + (0 if self.predicate.closed else r.PREDICTION if prediction else r.BELIEF)

    def each_row(self) -> Linear:
        return self.rows.index({p: self.extents.each(self.domains[p]) for p in self.rows.positions})

    def clear(self) -> None:
        head = self.mixture(self.each_row())
        self.asm.do(op.log_for_undo, head, Linear(1))
        self.asm.set(head, 0)

    def export(self, prediction: bool) -> None:
        row = self.each_row()
        self.asm.do(mixtures.export, self.mixture(row, prediction), row, self.width)


def _with_variances_inverted(records: Floats, reals: int) -> Floats:
    """A sketch has sums of squares in place of the moments' variances, which may be infinite."""
    records, variances = records.copy(), slice(learning.MOMENTS + VARIANCE, None, COEFFICIENTS + reals + 1)
    with np.errstate(divide="ignore"):
        records[..., variances] = 1 / records[..., variances]
    return records


class NormalStore:
    """`cells` has the equations of each row, and `statistics` what each row and group has been taught.

    `written` has the equations that learning leans on, unless the normal is bare, or was before it was exported.
    """

    def __init__(self, function: Function, asm: Assembler) -> None:
        assert function.normals
        self.function, self.name, self.normals = function, function.name, function.normals
        self.shape, self.size = function.table.values.shape, function.table.values.size
        self.strides = strides_of(self.shape)[:-2]
        self.cells = asm.array(np.array(function.table.values), self.name)
        rows, known = self.shape[:-2], len(self.normals.discrete) - self.normals.hidden
        self.groups, self.members = math.prod(rows[:known]), math.prod(rows[known:])
        self.statistics_shape = self.groups, self.members + 1, learning.record_size(len(self.normals.reals))
        self.statistics = self.learner = 0
        self.varies, self.written = bool(function.learning), function.table.values if self.normals.written else None
        if function.learning:
            sketch = function.learning.sketch
            self.initial_statistics = self._read_sketch(sketch) if sketch else self._blank_statistics()
            self._place_learner(asm, function.learning.rate or 0.0)

    def in_declared_order(self, values: Floats) -> Floats:
        """Of an array that starts with an axis for each discrete variable."""
        discrete = self.normals.discrete
        return values.transpose(*np.argsort(discrete), *range(len(discrete), values.ndim))

    def sketch_of(self, statistics: Floats) -> Floats:
        """A line for each row: its record, and then its written equations or else any record of its group."""
        records = _with_variances_inverted(statistics, len(self.normals.reals))
        rest = records[:, -1:, : records.shape[-1] * (self.members > 1)].repeat(self.members, axis=1)
        rest = rest if self.written is None else self.written.reshape(self.groups, self.members, -1)
        return self.in_declared_order(np.concatenate([records[:, :-1], rest], axis=-1).reshape(*self.shape[:-2], -1))

    def _read_sketch(self, sketch: Table) -> Floats:
        discrete, size = self.normals.discrete, self.statistics_shape[-1]
        lines = sketch.values.transpose(*np.argsort(np.argsort(discrete)), -1).reshape(self.groups, self.members, -1)
        records, rest = np.zeros(self.statistics_shape), lines[..., size:]
        self.written = rest.reshape(self.shape) if rest.size == self.size else None
        if self.written is None and lines.shape[-1] != size * min(self.members, 2):
            raise DataError(f"the sketch of function {self.name} does not fit it; export it again, or remove sketch=")
        records[:, :-1] = lines[..., :size]
        records[:, -1] = rest[:, 0] if rest.shape[-1] == size else 0.0
        return _with_variances_inverted(records, len(self.normals.reals))

    def _blank_statistics(self) -> Floats:
        statistics, size = np.zeros(self.statistics_shape), len(self.normals.reals) + 1
        statistics[..., learning.MOMENTS :] = flat_form(size).ravel()
        if self.normals.written and self.function.learning:
            prior = self.function.learning.prior
            order = np.argsort(np.argsort(self.normals.discrete))
            counts = prior.values.transpose(order).reshape(self.groups, -1) if isinstance(prior, Table) else prior
            statistics[:, :-1, learning.PRIOR] = counts
        return statistics

    def _place_learner(self, asm: Assembler, rate: float) -> None:
        from statistics import NormalDist

        variables = len(self.normals.reals)
        quantiles = [NormalDist().inv_cdf((member + 0.5) / self.members) for member in range(self.members)]
        self.statistics = asm.array(self.initial_statistics.copy(), self.name)
        fields = {
            learning.CELLS: self.cells,
            learning.WRITTEN: 0 if self.written is None else asm.array(np.array(self.written), self.name),
            learning.STATISTICS: self.statistics,
            learning.STAMPS: asm.cells(self.groups),
            learning.MATURITY: asm.cells(self.groups),
            learning.QUANTILES: asm.array(np.array(quantiles)),
            learning.GROUPS: self.groups,
            learning.MEMBERS: self.members,
            learning.VARIABLES: variables,
            learning.CHILDREN: len(self.function.children),
            learning.RATE: np.float64(rate).view(np.int64).item(),
            learning.SITE: site(self.name),
            learning.WORK: asm.cells(learning.work_size(variables)),
        }
        self.learner = record(asm, learning.LEARNER_FIELDS, fields)
