"""Writes a normal function's equations as its body."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sigma.language.authoring.writing import write_number, write_region, write_term
from sigma.language.model import Affine, NormalTable
from sigma.piecewise.domains import Reals, Region
from sigma.piecewise.gaussian import COEFFICIENTS, TARGET, VARIANCE
from sigma.piecewise.labels import label_of


def write_normal(equation: Sequence[float], parents: Sequence[str]) -> str:
    """`parents` names the variables that come before the equation's own."""
    slopes = tuple((name, -slope) for name, slope in zip(parents, equation[COEFFICIENTS:], strict=False) if slope)
    mean = write_term(Affine(slopes, equation[TARGET]), Reals("", 0, 1)) if slopes else write_number(equation[TARGET])
    return f"normal({mean}, {write_number(equation[VARIANCE] ** 0.5)})"


def write_normals(table: NormalTable, variables: Sequence[str]) -> str:
    reals, lines = [variables[position] for position in table.reals], []
    domains = [domain for domain in table.domains if not isinstance(domain, Reals)]
    for row in np.ndindex(table.values.shape[:-2]):
        equations = table.values[row].tolist()
        normals = [write_normal(each, reals[: k - len(equations)]) for k, each in enumerate(equations)]
        regions = [write_region(Region((label_of(d, k),)), d, bare=False) for d, k in zip(domains, row, strict=True)]
        lines.append(" ".join(normals) + f"<{', '.join(regions)}>" * bool(regions))
    return "\n".join(lines)
