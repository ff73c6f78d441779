"""What the labels in `p[...]` and `p.at(...)` stand for."""

from __future__ import annotations

import math
from typing import Any

from msgspec.structs import replace

from sigma.errors import DataError
from sigma.piecewise.axis import Axis, Kind
from sigma.piecewise.domains import UNMET, Integers, Reals, Region, Symbols
from sigma.piecewise.labels import index_of, is_past_the_end, number_of, ranges_of, real_of, symbol_of
from sigma.piecewise.regions import Cover
from sigma.piecewise.summaries import Span
from sigma.text import quoted


def is_whole(label: object) -> bool:
    """Whether a label is `:`, which keeps its axis."""
    return isinstance(label, slice) and label == slice(None)


def plain_index(domain: Symbols | Integers | Reals, label: Any) -> int | None:
    """The index of a label in its usual spelling, found quickly; None leaves the rest to `cover_of_label`."""
    if type(domain) is Symbols and type(label) in (str, bool):
        return domain.indices.get(label if type(label) is str else symbol_of(label))
    if type(domain) is Integers and type(label) is int and domain.low <= label <= domain.high:
        return label - domain.low
    return None


def cover_of_label(axis: Axis, label: object, kind: Kind) -> Cover:
    """The part of an axis that a label or a slice names. A slice leaves out its stop, as in Python."""
    domain = axis.domain
    if isinstance(label, Span):
        label = slice(*label)
    if isinstance(label, slice):
        return _cover_of_slice(domain, label)
    if isinstance(domain, Reals):
        return Region(labels=(real_of(domain, label, closed=True),))
    if kind == "fact" and is_past_the_end(domain, label):
        return []
    index = index_of(domain, label)
    if isinstance(domain, Symbols) and index == len(domain.symbols) and kind != "function" and label != UNMET:
        return []
    return [range(index, index + 1)]


def narrowed(axis: Axis, span: range) -> Axis:
    """An axis of integers that has only the indices `span`."""
    assert isinstance(axis.domain, Integers)
    low = axis.domain.low + span.start
    return replace(axis, domain=Integers(axis.domain.name, low, low + len(span) - 1))


def _cover_of_slice(domain: Symbols | Integers | Reals, span: slice) -> Cover:
    if isinstance(domain, Symbols):
        raise DataError(f"type {domain.name} has symbols, so it cannot be sliced")
    if span.step is not None:
        raise DataError("a slice here takes no step")
    low, high = _bound(span.start, -math.inf), _bound(span.stop, math.inf)
    if isinstance(domain, Reals):
        return Region(spans=((low, high),))
    return ranges_of(domain, Region(spans=((low, math.ceil(min(high, domain.high + 1)) - 1),)))


def _bound(value: object, default: float) -> float:
    number = default if value is None or value == default else number_of(value)
    if number is None:
        raise DataError(f"{quoted(value)} is not a number, so it cannot bound a slice")
    return number
