"""A normal function as its user reads it: a table of each child's intercept, coefficients and deviation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sigma.piecewise.axis import Axis
from sigma.piecewise.domains import Symbols
from sigma.piecewise.gaussian import COEFFICIENTS, TARGET, VARIANCE
from sigma.piecewise.grid import Floats
from sigma.piecewise.value import Piecewise


def regression_table(name: str, rows: Sequence[Axis], reals: Sequence[str], equations: Floats) -> Piecewise:
    """Its axes are the discrete parents, the `child` if there are several, and the `term`."""
    children = reals[-equations.shape[-2] :]
    terms = (
        "intercept",
        *(f"{real}'" if real in ("intercept", "deviation") else real for real in reals[:-1]),
        "deviation",
    )
    slopes = np.eye(len(reals))[-len(children) :, :-1] - equations[..., COEFFICIENTS:-1]
    values = np.concatenate([equations[..., [TARGET]], slopes, np.sqrt(equations[..., [VARIANCE]])], axis=-1)
    child = [Axis("child", Symbols("child", tuple(children)), False)] if len(children) > 1 else []
    axes = [*rows, *child, Axis("term", Symbols("term", terms), False)]
    return Piecewise.dense(name, axes, values if child else values[..., 0, :], "function")
