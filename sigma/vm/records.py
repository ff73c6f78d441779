"""Declaring a record: a run of cells whose fields are named once, for the compiler and the kernels alike."""

from __future__ import annotations

from types import ModuleType
from typing import Any, TypeVar

Declared = TypeVar("Declared", bound="type[Record]")


class Record:
    """A field is one cell, unless it is given a count of them.

    `SIZE` is that of the whole record, and `TAG` tells it from the others that extend the same base.
    """

    SIZE: int
    TAG: int


def record(declaration: Declared) -> Declared:
    """Give each field its offset. The result is a module, since Numba reads a module's attributes as constants."""
    offsets: Any = ModuleType(declaration.__name__, declaration.__doc__)
    offsets.SIZE, offsets.declaration = 0, declaration
    siblings: list[type] = declaration.__mro__[1].__subclasses__()
    offsets.TAG = siblings.index(declaration)
    for part in reversed(declaration.__mro__[: declaration.__mro__.index(Record)]):
        for name in part.__annotations__:
            setattr(offsets, name, offsets.SIZE)
            offsets.SIZE += vars(part).get(name, 1)
    return offsets


def packed(kind: type[Record], **fields: int) -> list[int]:
    """A record's cells. The fields that are not given are 0."""
    cells = [0] * kind.SIZE
    for name, value in fields.items():
        cells[getattr(kind, name)] = value
    return cells
