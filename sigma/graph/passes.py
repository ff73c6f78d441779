"""The optimisations, by name. None changes a result beyond rounding, and each can be switched off or forced on."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from sigma.errors import DataError, did_you_mean

PASSES = {
    "dispatch": "finds the conditionals that can match through an index of their constants",
    "join-sharing": "runs the conditions that several actions start with just once",
    "aggregation": "sums or maximises a variable out of a join as soon as nothing needs it",
    "ranges": "loops over only the part of a variable's type that its tests allow",
    "materialisation": "keeps large open facts between cycles, and maintains them incrementally",
    "memoisation": "replays what a costly join wrote, for as long as its inputs stay the same",
    "stale-proposals": "skips a costly proposal in a cycle whose operator is known to be going stale",
    "batching": "plans a conditional with condacts once, instead of once for each instance",
    "slicing": "plans the elimination of one slice of a batched chain, and runs that as a loop",
    "trimming": "narrows a network's rows past the values that the zeros of fixed functions rule out",
    "runs": "takes in a run of observed rows in one step of a network, as the features of a class are",
    "transposition": "copies a large fixed table so that each value of an observed child has one contiguous slice",
    "demand": "works out networks, grids and expectations only when something reads them",
    "sparse-updates": "visits only the written cells of large closed signals and inputs, and the used rows of weights",
    "vectorisation": "turns loops over dense arrays into contractions and vector operations",
    "strip-mining": "goes through a joint distribution a line at a time, so that its last argument is a plain loop",
    "subexpressions": "has feedback use the values that an action's expression has already worked out",
    "fusion": "merges a loop with the test or the store that is its body",
    "columnar": "takes the tuples of a large join many at a time, with each instruction done for all of them",
}


class Passes(Struct, frozen=True):
    settings: tuple[tuple[str, bool], ...] = ()

    @staticmethod
    def of(settings: object) -> Passes:
        if not isinstance(settings, Mapping) or not all(isinstance(setting, bool) for setting in settings.values()):
            raise DataError(f'passes must map names to True or False, as in {{"fusion": False}}, not {settings!r}')
        for name in settings:
            if name not in PASSES:
                hint = did_you_mean(str(name), PASSES) or f"; there are {', '.join(PASSES)}"
                raise DataError(f"there is no pass {name}{hint}")
        return Passes(tuple(sorted(settings.items())))

    def runs(self, name: str, worthwhile: bool = True) -> bool:
        """Whether to apply a pass: where it is worthwhile, unless it has been switched off or forced on."""
        assert name in PASSES
        return dict(self.settings).get(name, worthwhile) if self.settings else worthwhile
