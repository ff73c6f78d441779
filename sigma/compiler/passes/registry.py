"""The optimisations, by name. Each can be switched off, or forced on where it would not pay, and changes no result."""

from __future__ import annotations

from collections.abc import Mapping

from sigma.errors import DataError, did_you_mean

PASSES = {
    "join-sharing": "runs the conditions that several actions start with just once",
    "aggregation": "sums or maximises a variable out of a join as soon as nothing needs it",
    "materialisation": "keeps large open facts between cycles, and maintains them incrementally",
    "demand": "works out networks, grids and expectations only when something reads them",
    "vectorisation": "turns loops over dense arrays into contractions and vector operations",
    "fusion": "merges a loop with the test or the store that is its body",
}


def checked_passes(passes: object) -> tuple[tuple[str, bool], ...]:
    if not isinstance(passes, Mapping) or not all(isinstance(setting, bool) for setting in passes.values()):
        raise DataError(f'passes must map names to True or False, as in {{"fusion": False}}, not {passes!r}')
    for name in passes:
        if name not in PASSES:
            raise DataError(f"there is no pass {name}{did_you_mean(str(name), PASSES) or f'; try {list(PASSES)}'}")
    return tuple(sorted(passes.items()))
