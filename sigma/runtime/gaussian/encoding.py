"""Writing Gaussian percepts, and whole stored rows, to the input buffer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.errors import DataError
from sigma.piecewise import Region
from sigma.piecewise.gaussian import TARGET, VARIANCE, flat_form, is_perceivable
from sigma.piecewise.grid import Floats
from sigma.runtime.machine import record, records
from sigma.runtime.percepts.reading import Block, Item, Place
from sigma.vm import input_buffer
from sigma.vm.gaussian import mixtures, records as r


def encode(store: GaussianStore, items: Sequence[Item]) -> bytes:
    """Percepts of one row that are given together each set the arguments that they name."""
    if any(item.block for item in items):  # then none is negated, so each can be written by itself
        return b"".join([_block(store, i.place, i.block) if i.block else encode(store, [i]) for i in items])
    rows: dict[int, dict[int, Region]] = {}
    for item in items:
        regions = [item.place[position] for position in store.reals]
        if not is_perceivable(regions, item.weight, item.negated, store.predicate.closed):
            raise DataError(f"{store.name} holds a Gaussian, so a percept of it must be numbers or normals")
        row = sum(item.place[p] * stride for p, stride in zip(store.rows.positions, store.rows.strides, strict=True))
        given = {k: region for k, region in enumerate(regions) if region.labels}
        rows[row] = {} if item.negated else rows.get(row, {}) | given
    write = _stored if store.predicate.closed else _seen
    return b"".join(part for row, given in rows.items() for part in write(store, row, given))


def point_records(store: GaussianStore, indices: Mapping[int, Any], numbers: ArrayLike) -> NDArray[np.int64]:
    """Those of some rows, whose indices by position may be arrays, with an axis for the real arguments."""
    assert store.seen
    row = np.asarray(sum(indices[position] * store.rows.stride(position) for position in store.rows.positions))
    return records(input_buffer.SEE_POINT, store.seen.address, row[..., None], 2 * np.arange(store.width), numbers)


def _block(store: GaussianStore, last: Place, block: Block) -> bytes:
    numbers = np.frombuffer(block.numbers).reshape(block.shape)
    indices = dict(zip(block.positions, np.indices(block.shape[:-1], sparse=True), strict=True))
    return point_records(store, dict(enumerate(last)) | indices, numbers)[~np.isnan(numbers)].tobytes()


def _variance(region: Region) -> float:
    return float(getattr(region, "deviation", 0.0)) ** 2


def _seen(store: GaussianStore, row: int, given: dict[int, Region]) -> Iterator[bytes]:
    assert store.seen
    for argument, region in given.items():
        yield record(input_buffer.SEE_POINT, store.seen.address, row, 2 * argument, float(region.labels[0]))
        if variance := _variance(region):
            yield record(input_buffer.SEE, store.seen.address, row, 2 * argument + 1, variance)


def _stored(store: GaussianStore, row: int, given: dict[int, Region]) -> Iterator[bytes]:
    form = flat_form(store.width)
    for argument, region in given.items():
        form[argument, [VARIANCE, TARGET]] = _variance(region), region.labels[0]
    yield stored_row(store, row, np.array([[1.0, 0.0, *form.ravel()]])[: len(given)])


def stored_row(store: GaussianStore, row: int, components: Floats) -> bytes:
    """Replace a stored mixture. Each component is its weight, its mark of merging, and its form."""
    head, size = store.start + row * store.stride, mixtures.option_size(store.width)
    starts, options = head + 1 + size * np.arange(len(components)), np.zeros((len(components), size))
    options[:, r.WEIGHT :] = components
    links = options.view(np.int64)
    links[:-1, r.NEXT], links[:, r.EQUATIONS] = starts[1:], starts + r.FORM
    cells = np.concatenate([np.array([head + 1 if len(components) else 0]).view(np.float64), options.ravel()])
    return records(input_buffer.SET_LASTING, head + np.arange(len(cells)), 0, 0, cells).tobytes()
