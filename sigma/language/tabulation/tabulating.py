"""Checks the body of a function or a filter, and makes its table."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from sigma.language.authoring.writing import write_number, write_symbol
from sigma.language.checking.expressions import is_linear, resolve
from sigma.language.checking.scope import Scope, check_numeric
from sigma.language.diagnostics import AlreadyReported, Fault, suggest
from sigma.language.limits import MAX_MODEL_CELLS, MAX_TABLE_CELLS
from sigma.language.model import Expression, Formula, Name, Table, Totals
from sigma.language.parsing import syntax
from sigma.language.parsing.syntax import Token
from sigma.language.tabulation import normalising, rewriting, sampling
from sigma.language.tabulation.sampling import Cuts, Values
from sigma.piecewise.domains import UNMET, Domain, Integers, Reals, Region, Symbols, grows, is_open_ended
from sigma.text import counted

# How far from 1 a row of plain numbers may sum without a warning.
_ROW_TOLERANCE = 0.001 + 1e-12
# The greatest error in a row's total that is accepted.
_WORST_TOTAL = 1e-3
# A row with so few outcomes is added up whenever it is read.
_FEW_OUTCOMES = 16
# Rows whose totals lie beyond this factor of 1 are rescaled.
_TAME_TOTAL = 1e100


class Tabulator(Struct):
    """`title` is what errors call the function, and `at` is where they point."""

    scope: Scope
    title: str
    at: int
    variables: Sequence[str]
    domains: Sequence[Domain]
    children: Sequence[int] = ()
    # Whether the last table of a distribution was written with unequal non-zero entries.
    informative: bool = False
    # The errors of the last table's pieces and of its totals if they vary along a real, as shares.
    fit_error: float = 0.0
    total_error: float | None = None

    def table(self, body: syntax.Entries | syntax.Nested | syntax.Array | None) -> Table:
        """The table of a body, normalised over the children. With no body it is uniform."""
        for variable, domain in zip(self.variables, self.domains, strict=True):
            if is_open_ended(domain):
                message = f"{self.title} cannot have a value for each {variable}, since {domain.name} is open-ended"
                raise Fault(self.at, message, f"test {variable} in Where, or use it in an action's expression")
        fix = "give it fewer variables or smaller types"
        least = math.prod(2 if isinstance(domain, Reals) else domain.size for domain in self.domains)
        try:
            sampling.check_size(least)
            if self.scope.cells + least > MAX_MODEL_CELLS:
                message = f"{self.title}, with {least:,} cells, takes the model past its limit of {MAX_MODEL_CELLS:,}"
                raise Fault(self.at, message, fix)
            with np.errstate(all="ignore"):
                table = self._table(body)
        except sampling.TooLarge as error:
            message = f"{self.title} is too large: it has {error.args[0]:,} cells, and the limit is {MAX_TABLE_CELLS:,}"
            raise Fault(self.at, message, fix) from None
        except MemoryError:
            raise Fault(self.at, f"{self.title}, with {least:,} cells, is too large for the memory", fix) from None
        self.scope.cells += table.values.size
        return table

    def _table(self, body: syntax.Entries | syntax.Nested | syntax.Array | None) -> Table:
        formula = None
        cuts = {a: np.array([d.low, d.high]) for a, d in enumerate(self.domains) if isinstance(d, Reals)}
        if body is None:
            values = np.ones([2 if isinstance(d, Reals) else d.size for d in self.domains])
        elif isinstance(body, syntax.Entries):
            values, cuts, formula = self._from_entries(body)
        else:
            values = self._from_list(body)
        repair = "overwrite an interval around that" if cuts else "overwrite that"
        self._refuse(~np.isfinite(values), cuts, "is infinite or undefined at", f"{repair} with a later entry")
        if self.children:
            self.informative = has_unequal_entries(values, cuts)
            self._normalise(values, cuts, body is not None and _is_plain(body))
        values.flags.writeable = False
        edges, fitted = _edges(cuts, range(values.ndim)), formula
        if any(map(grows, self.domains)):  # the table changes as the type grows, and so must stand by itself
            formula = None
        return Table(tuple(self.domains), edges, values, fitted, formula)

    def _has_real_parents(self) -> bool:
        parents = (domain for axis, domain in enumerate(self.domains) if axis not in self.children)
        return bool(self.children) and any(isinstance(domain, Reals) for domain in parents)

    def _with_moving_totals(self, entries: sampling.Entries) -> tuple[sampling.Entries, Totals | None]:
        """For a distribution with real parents: its entries, rescaled if they need to be, and their totals."""
        reduction = rewriting.reduced(entries, self.children)
        fewer, children, parts = reduction
        first = normalising.Sampler(fewer, children)(fewer.bounds())
        if not 1 / _TAME_TOTAL < first.min() <= first.max() < _TAME_TOTAL:
            fewer = rewriting.rescaled(fewer, children)
            entries = reduction._replace(entries=fewer).in_terms_of(entries)
        if math.prod(getattr(self.domains[axis], "size", math.inf) for axis in self.children) <= _FEW_OUTCOMES:
            return entries, None
        cuts, logs, self.total_error = normalising.log_totals(fewer, children)
        return entries, _totals(fewer, children, cuts, logs, parts)

    def _too_narrow(self) -> Fault:
        message = f"{self.title} has peaks too narrow for its types, so its rows cannot be normalised"
        return Fault(self.at, message, "give it narrower types; a normal whose mean is linear can have the type `real`")

    def _from_entries(self, body: syntax.Entries) -> tuple[Values, Cuts, Formula | None]:
        written = []
        for entry in body.entries:
            with self.scope.report:
                written.append((resolve(entry.value, self._lookup), self._regions(entry)))
        if len(written) < len(body.entries):
            raise AlreadyReported
        entries = sampling.Entries(self.variables, self.domains, written, self.scope.indexes)
        cuts = entries.bounds()
        values = entries.corners(cuts)
        curved = any(not is_linear(value, self.variables[axis]) for axis in cuts for value, _ in written)
        if not curved and not self._totals_slope(values, cuts):
            return values, cuts, None
        entries, totals = self._with_moving_totals(entries) if self._has_real_parents() else (entries, None)
        cuts, seeds = self._fit(entries, cuts)
        if self.children and not self._has_real_parents():
            logs = np.log(entries.totals(cuts, self.children).squeeze(tuple(self.children)))
            totals = _totals(entries, self.children, cuts, logs, {})
        written_as = tuple((value, tuple(regions)) for value, regions in entries.entries)
        edges = _edges(seeds, range(len(self.domains)))
        return entries.corners(cuts), cuts, Formula(tuple(self.variables), written_as, edges, totals, self.fit_error)

    def _lookup(self, name: Token) -> Expression:
        if name.text in self.variables:
            check_numeric(name, self.domains[self.variables.index(name.text)])
            return Name(name.text, "variable")
        if name.text in self.scope.parameters or name.text in self.scope.broken:
            return self.scope.parameter(name)
        fix = suggest(name.text, [*self.variables, *self.scope.parameters])
        raise Fault(name.at, f"{name.text} is neither a parameter nor a variable of {self.title}", fix)

    def _regions(self, entry: syntax.Entry) -> list[Region]:
        if len(entry.regions) != len(self.domains):
            wanted, given = counted(len(self.domains), "variable"), counted(len(entry.regions), "region")
            fix = f"write one region for each: <{' '.join(self.variables)}>"
            raise Fault(entry.value.at, f"{self.title} has {wanted}, but this entry has {given}", fix)
        regions = list(map(self.scope.region, entry.regions, self.domains))
        for node, region, domain in zip(entry.regions, regions, self.domains, strict=True):
            if region.labels and isinstance(domain, Reals):
                raise Fault(node.at, f"a single point of the real type {domain.name} has no width", "write [low, high)")
        return regions

    def _totals_slope(self, values: Values, cuts: Cuts) -> bool:
        """Whether rows have totals that change along a real parent, so that normalising bends the lines."""
        parents = [axis for axis in cuts if axis not in self.children]
        if not parents or not self.children:
            return False
        return slopes(sampling.row_totals(values, cuts, self.children), parents)

    def _fit(self, entries: sampling.Entries, cuts: Cuts) -> tuple[Cuts, Cuts]:
        """The cuts of the table, and the fewer that the engine starts from."""
        sample = partial(entries.normalised, self.children)
        rows = math.prod(domain.size for domain in self.domains if not isinstance(domain, Reals))
        cuts = {axis: np.union1d(along, entries.landmarks(axis)) for axis, along in cuts.items()}
        seeds, missed = sampling.fit(
            sample, marks := sampling.with_summits(entries, cuts), rows, sampling.SEED_TOLERANCE
        )
        cuts, error = sampling.fit(sample, seeds, rows, sampling.FIT_TOLERANCE)
        self.fit_error = error if error < math.inf else 0.0
        if not self._has_real_parents() or any(map(grows, self.domains)):  # or else the pieces are only for showing
            if self.children and self.fit_error > sampling.WORST_FIT:
                raise self._too_narrow()
            if self.fit_error > sampling.FIT_TOLERANCE:
                message = f"{self.title} is fitted only to {error:.1g} of its peak, with as many pieces as are allowed"
                self.scope.report.warn(self.at, message, "narrower types would fit better")
        # Pieces that have failed to follow a slanting ridge would only make the engine's tables large.
        return cuts, marks if len(cuts) > 1 and missed > sampling.SEED_TOLERANCE else seeds

    def _from_list(self, body: syntax.Nested | syntax.Array) -> Values:
        for variable, domain in zip(self.variables, self.domains, strict=True):
            if isinstance(domain, Reals):
                message = f"{self.title} cannot be a list, since {variable} is real"
                raise Fault(body.at, message, "write entries such as 1<[0,5)>")
        return self._items(body, 0)

    def _items(self, node: syntax.Nested | syntax.Value, axis: int) -> Values:
        """The values of a list that runs along `axis`, or of a number when no axis is left."""
        left = len(self.domains) - axis
        depth = node.values.ndim if isinstance(node, syntax.Array) else None
        if (depth is not None and depth != left) or (depth is None and isinstance(node, syntax.Nested) != bool(left)):
            message = f"{self.title} has {counted(len(self.domains), 'variable')}, so its lists must nest that deep"
            raise Fault(node.at, message, "" if self.domains else "write one entry, such as .5<>")
        if isinstance(node, syntax.Array):
            values = node.values.copy()
            for offset in range(left):
                values = self._spread(values, offset, axis + offset, node.at)
            return values
        if isinstance(node, syntax.Nested):
            self._check_count(len(node.items), axis, node.at)
            return self._spread(np.array([self._items(item, axis + 1) for item in node.items]), 0, axis, node.at)
        return np.array(self.scope.number(node))

    def _check_count(self, count: int, axis: int, at: int) -> None:
        domain = self.domains[axis]
        assert not isinstance(domain, Reals)
        growing = grows(domain)
        wanted = len(self.scope.listed[domain.name]) if growing else domain.size
        if count == 0 or count not in (wanted, wanted + growing):
            message = f"in {self.title}, a list over {self.variables[axis]} has {counted(count, 'item')}"
            more = ", and one more may stand for all others" if growing else ""
            raise Fault(at, f"{message}, but {domain.name} has {counted(wanted, 'value')}{more}")

    def _spread(self, values: Values, along: int, axis: int, at: int) -> Values:
        """Fills an axis of a growing type. The symbols that it does not list take the extra item, or else 0."""
        domain, count = self.domains[axis], values.shape[along]
        self._check_count(count, axis, at)
        if not isinstance(domain, Symbols) or count == domain.size:
            return values
        widths = [(0, domain.size - count if other == along else 0) for other in range(values.ndim)]
        return np.pad(values, widths, "edge") if count > len(self.scope.listed[domain.name]) else np.pad(values, widths)

    def _normalise(self, values: Values, cuts: Cuts, plain: bool) -> None:
        self._refuse(values < 0, cuts, "is a distribution, but is negative at", "")
        totals = sampling.row_totals(values, cuts, self.children)
        if self.total_error is not None and self.total_error < math.inf:  # the pieces may have missed a row's peak
            totals[totals == 0] = 1.0
        if totals.min() == 0 or totals.max() == math.inf:
            problem = "has only zeros in" if totals.min() == 0 else "has too large a sum in"
            row = self._row(np.argwhere((totals == 0) | np.isinf(totals))[0], cuts)
            missed = "; if it has a narrow peak, give it narrower types" * (len(cuts) > 1)
            fix = f"each row must be a distribution over the children{missed}"
            raise Fault(self.at, f"{self.title} {problem} {row}", fix)
        if (self.total_error or 0) > _WORST_TOTAL:
            raise self._too_narrow()
        if plain and (missing := np.abs(totals - 1) > _ROW_TOLERANCE).any():
            cell = np.argwhere(missing)[0]
            message = f"in {self.title}, {self._row(cell, cuts)} sums to {totals[tuple(cell)]:.6g}, and is scaled to 1"
            self.scope.report.warn(self.at, message, "check its numbers, and which variable is marked as the child")
        values /= totals

    def _refuse(self, faulty: np.ndarray, cuts: Cuts, problem: str, fix: str) -> None:
        if faulty.any():
            cell = np.unravel_index(faulty.argmax(), faulty.shape)
            labels = " ".join(self._label(axis, int(index), cuts) for axis, index in enumerate(cell))
            raise Fault(self.at, f"{self.title} {problem} <{labels}>", fix)

    def _row(self, cell: Sequence[int], cuts: Cuts) -> str:
        parents = [axis for axis in range(len(cell)) if axis not in self.children]
        bound = ", ".join(f"{self.variables[axis]} = {self._label(axis, int(cell[axis]), cuts)}" for axis in parents)
        return f"the row {bound}" if parents else "its one row"

    def _label(self, axis: int, index: int, cuts: Cuts) -> str:
        domain = self.domains[axis]
        if isinstance(domain, Symbols):
            return write_symbol(domain.symbols[index]) if index < len(domain.symbols) else UNMET
        return write_number(domain.low + index if isinstance(domain, Integers) else cuts[axis][(index + 1) // 2])


def _totals(
    entries: sampling.Entries, children: Sequence[int], cuts: Cuts, logs: Values, parts: Mapping[str, Expression]
) -> Totals:
    parents = [axis for axis in range(len(entries.domains)) if axis not in children]
    table = Table(tuple(entries.domains[p] for p in parents), _edges(cuts, parents), logs)
    return Totals(tuple(entries.variables[p] for p in parents), table, parts)


def _edges(cuts: Cuts, axes: Iterable[int]) -> tuple[tuple[float, ...], ...]:
    return tuple(tuple(cuts[axis].tolist()) if axis in cuts else () for axis in axes)


def slopes(values: Values, real_axes: Iterable[int]) -> bool:
    ends = (np.moveaxis(values, axis, 0) for axis in real_axes)
    return any(not np.allclose(along[::2], along[1::2], rtol=1e-12, atol=0) for along in ends)


def has_unequal_entries(values: Values, cuts: Cuts) -> bool:
    """Zeros only rule values out, so they do not count, except at the foot of a slope."""
    return slopes(values, cuts) or bool(values.min(where=values > 0, initial=np.inf) < values.max() * (1 - 1e-12))


def _is_plain(node: syntax.Entries | syntax.Nested | syntax.Value) -> bool:
    if isinstance(node, syntax.Entries):
        return all(_is_plain(entry.value) for entry in node.entries)
    if isinstance(node, syntax.Nested):
        return all(map(_is_plain, node.items))
    return isinstance(node, Token) and node.type in ("NUMBER", "ARRAY")
