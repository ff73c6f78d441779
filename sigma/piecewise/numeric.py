"""Arithmetic and comparison for values that stand for a number or an array."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np


def _forward(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: operation(self.plain(), *map(_plain, others))


def _reflected(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda self, other: operation(other, self.plain())


def _plain(value: object) -> object:
    return value.plain() if isinstance(value, Numeric) else value


class Numeric:
    """Operators act on `plain()`, and give plain floats and arrays."""

    __slots__ = ()

    def plain(self) -> Any:
        """A float if there are no axes, and otherwise an array."""
        values = np.asarray(self)
        return values if values.ndim else float(values)

    __lt__, __le__, __gt__, __ge__ = map(_forward, (operator.lt, operator.le, operator.gt, operator.ge))
    __neg__, __abs__, __round__ = _forward(operator.neg), _forward(abs), _forward(round)
    __add__, __radd__ = _forward(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _forward(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _forward(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _forward(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _forward(operator.pow), _reflected(operator.pow)
    __matmul__, __rmatmul__ = _forward(operator.matmul), _reflected(operator.matmul)
