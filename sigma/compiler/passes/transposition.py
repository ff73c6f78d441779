"""A sensor's table is copied with its child outermost, so that a reading picks one contiguous slice.

A function has its children innermost, which suits learning. But a slice across its rows then touches every cache line.
"""

from __future__ import annotations

from collections.abc import Sequence

from sigma.compiler.inference.instances import Instances
from sigma.compiler.storage.functions import FunctionStore
from sigma.ir.linear import strides_of
from sigma.piecewise import grows

# A slice of fewer cells than the first gains little from vectors. A table of more than the second is not held twice.
LEAST_SLICE, MOST_COPIED = 8, 2**20


def entries_for(instances: Instances, function: FunctionStore) -> tuple[int, Sequence[int]]:
    """The address of the entries that a conditional's viewed factors are to read, and the stride of each variable."""
    space, child = instances.space, instances.child
    if function.varies or child is None or not function.parents:
        return function.cells, function.strides
    worthwhile = function.row_count >= LEAST_SLICE and function.size <= MOST_COPIED and _is_sensor(instances, child)
    if not space.shape.runs("transposition", worthwhile) or any(grows(axis.domain) for axis in function.axes):
        return function.cells, function.strides
    order = [*function.function.children, *function.parents]
    entries = function.initial_entries(0).transpose(order).copy()
    strides = strides_of(entries.shape)
    return space.asm.array(entries, function.name), [strides[order.index(p)] for p in range(len(order))]


def _is_sensor(instances: Instances, child: int) -> bool:
    """Whether the child is only perceived, and tells of a stored state."""
    store = instances.stores[child]
    is_leaf = store.has_only_percepts and len(instances.space.linkers[store.name]) == 1 and not store.uses.read
    return is_leaf and any(other.prior for other in instances.stores)
