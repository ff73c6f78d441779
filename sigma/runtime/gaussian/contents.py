"""Reading exported mixtures, and checking those of a checkpoint."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.piecewise import Axis, Piecewise
from sigma.piecewise.gaussian import COEFFICIENTS, VARIANCE, flat_form
from sigma.piecewise.grid import Floats
from sigma.piecewise.mixtures import Mixture
from sigma.runtime.gaussian.encoding import stored_row
from sigma.runtime.results.contents import Content, Decoder, Naming, digits

# The columns of a content's `components`, which end in a form.
MERGED, FORM = range(2)


class GaussianDecoder(Decoder):
    store: GaussianStore

    def __init__(self, store: GaussianStore) -> None:
        super().__init__(store)
        self.step = 2 + FORM + store.width * (COEFFICIENTS + store.width)

    def content(self, cells: Floats) -> Content:
        return replace(self._content(cells[self.head :]), lengths=self.lengths(cells))

    def _content(self, cells: Floats) -> Content:
        exported, rows = cells.reshape(-1, self.step), self.store.rows
        coordinates = np.zeros((len(exported), len(self.axes)), np.int64)
        coordinates[:, rows.positions] = digits(exported[:, 0].copy().view(np.int64), rows.strides, rows.sizes)
        return Content(coordinates, exported[:, 1], components=exported[:, 2:])

    def value(self, cells: Floats, naming: Naming) -> Piecewise:
        return self.labelled(self.content(cells), self.named_axes(naming, self.lengths(cells)))

    def labelled(self, content: Content, axes: Sequence[Axis]) -> Piecewise:
        return Mixture(self.name, axes, content.coordinates, content.values, forms_of(self.store, content))

    def varying(self, export: Floats) -> slice | None:
        return slice(self.head, len(export)) if len(export) > self.head and not self.store.ends else None

    def stacked(self, first: Floats, values: Floats, leading: Axis, axes: Sequence[Axis]) -> Piecewise:
        content = self._content(values)
        cycles = np.repeat(np.arange(len(values)), values.shape[1] // self.step)
        coordinates = np.column_stack([cycles, content.coordinates])
        return self.labelled(replace(content, coordinates=coordinates), [leading, *axes])


def forms_of(store: GaussianStore, content: Content) -> Floats:
    return content.components[:, FORM:].reshape(-1, store.width, COEFFICIENTS + store.width)


def nothing_known(store: GaussianStore, content: Content) -> Content:
    """Give each row of a content a flat component."""
    flat = np.concatenate([np.zeros(FORM), flat_form(store.width).ravel()])
    return replace(content, components=np.tile(flat, (len(content.values), 1)))


def components_fit(store: GaussianStore, content: Content) -> bool:
    if content.components.shape != (len(content.values), FORM + store.width * (COEFFICIENTS + store.width)):
        return False
    forms, rows = forms_of(store, content), np.unique(content.coordinates, axis=0, return_inverse=True)[1].ravel()
    return bool(
        (forms[..., VARIANCE] >= 0).all()
        and np.isfinite(forms[..., VARIANCE + 1 :]).all()
        and (np.tril(forms[..., COEFFICIENTS:]) == np.eye(store.width)).all()
        and np.isin(content.components[:, MERGED], (0, 1)).all()
        and np.allclose(np.bincount(rows, content.values), 1)
        and not (store.predicate.closed and (np.bincount(rows) > store.room).any())
    )


def stored_rows(store: GaussianStore, content: Content) -> Iterator[bytes]:
    rows = content.coordinates[:, store.rows.positions] @ np.array(store.rows.strides, np.int64)
    order, cells = np.argsort(rows, kind="stable"), np.column_stack([content.values, content.components])
    for own in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if len(rows) else ():
        yield stored_row(store, int(rows[own[0]]), cells[own])
