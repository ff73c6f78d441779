"""The pieces on which the first release learned over reals. Its checkpoints hold their values, but not their cuts."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial

import numpy as np

from sigma.compiler.storage.functions import as_first_released, learned_axes
from sigma.language.model import Function
from sigma.language.tabulation import sampling
from sigma.piecewise import Symbols

EVEN_PIECES, NARROWEST = 32, 2.0**-30


def saved_as_table(function: Function, parts: Collection[str]) -> bool:
    """Whether a function learns over reals, but its saved state has neither a mixture nor learned cuts."""
    if function.learning is None or any(part == "components" or part.startswith("learned cuts") for part in parts):
        return False
    return "widths" in parts and any(function.table.cuts) or bool(learned_axes(function))


def cuts_of(function: Function) -> dict[int, tuple[float, ...]]:
    table = function.table
    cuts = {position: np.array(own) for position, own in enumerate(table.cuts) if own}
    if formula := table.fitted:
        indexes = {d.name: {s: k for k, s in enumerate(d.symbols)} for d in table.domains if isinstance(d, Symbols)}
        entries = sampling.Entries(formula.variables, table.domains, formula.entries, indexes)
        rows = math.prod(getattr(domain, "size", 1) for domain in table.domains)
        with np.errstate(all="ignore"):
            cuts = {axis: np.union1d(along, entries.landmarks(axis)) for axis, along in entries.bounds().items()}
            sample = partial(entries.normalised, function.children)
            cuts, _ = sampling.fit(sample, cuts, rows, sampling.FIT_TOLERANCE, NARROWEST)
    for position in learned_axes(as_first_released(function)):
        cuts[position] = np.union1d(cuts[position], np.linspace(cuts[position][0], cuts[position][-1], EVEN_PIECES + 1))
    return {position: tuple(along.tolist()) for position, along in cuts.items()}
