"""Asking the witnesses which bindings wrote to a place, or how far a join got."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice, product

import numpy as np
from msgspec import Struct

from sigma.compiler.passes.provenance import MOST_EMITTED, UNBOUND, Probe, Witness
from sigma.explain.replay import Replay, covered
from sigma.explain.wording import Binding
from sigma.language.model import Call, Pattern, Variable
from sigma.piecewise import Integers, Label, Reals, Region, label_of

# A region with gaps is probed a block at a time, up to this many.
MOST_BLOCKS = 64


class Match(Struct, frozen=True):
    """`place` has the labels that the binding leads to, by position. `weight` is the amount written, or the match.

    `sides` are those of the test that the binding meets next, where they are numbers.
    """

    binding: Binding
    place: Mapping[int, Label]
    weight: float
    sides: Sequence[float] = ()


class Stage(Struct, frozen=True):
    """The bindings that were left once a condition or test was `added`: the first of them, and the count of all."""

    added: Pattern | Call | None
    records: np.ndarray
    count: int


class Probing:
    """One witness, asked about the places in some ranges of each of its targets."""

    def __init__(self, replay: Replay, witness: Witness, ranges: Sequence[Sequence[range]]) -> None:
        self.replay, self.witness, self.rule = replay, witness, witness.rule
        own = [replay.naming(argument.domain) for argument, _ in witness.targets]
        self.domains = replay.domains(witness.action.predicate) if witness.action else own
        self.blocks = [block for block in islice(product(*ranges), MOST_BLOCKS) if self._reaches(block)]

    def _reaches(self, block: Sequence[range]) -> bool:
        """Whether the action's own regions overlap a block."""
        return all(
            any(own.start < span.stop and span.start < own.stop for own in covered(domain, term))
            for (_, term), domain, span in zip(self.witness.targets, self.domains, block, strict=True)
            if isinstance(term, Region)
        )

    def asked_regions(self) -> dict[str, Region]:
        """The one range of integers to which the question holds a variable, for those that have one."""
        held = zip(self.witness.targets, self.domains, self.blocks[0], strict=True) if len(self.blocks) == 1 else ()
        return {
            term.name: Region(spans=((domain.low + span.start, domain.low + span.stop - 1),))
            for (_, term), domain, span in held
            if isinstance(term, Variable) and isinstance(domain, Integers) and 1 < len(span) < domain.size
        }

    def stages(self) -> list[Stage]:
        return self._run(self.witness.matches)

    def written(self) -> tuple[list[Match], int]:
        """What each instance wrote to each place, the largest first, and the count of bindings that were not kept."""
        if not self.blocks:
            return [], 0
        stage, rule, instances = self._run(self.witness.amounts)[-1], self.rule, defaultdict(list)
        for match in self.matches(stage):
            instances[*(match.binding.get(name) for name in rule.universal), *match.place.items()].append(match)
        written = map(self._merged, instances.values())
        return sorted(written, key=self.size_of, reverse=True), stage.count - len(stage.records)

    def _merged(self, matches: Sequence[Match]) -> Match:
        """Unique variables are summed out, and stay in the binding only if they had one value."""
        weights, first = [match.weight for match in matches], matches[0]
        maximises = self.rule.maximises or any(map(self.rule.is_real, self.rule.universal))
        shared = {k: label for k, label in first.binding.items() if all(m.binding[k] == label for m in matches)}
        return Match(shared, first.place, max(weights) if maximises else sum(weights))

    def size_of(self, match: Match) -> float:
        action = self.witness.action
        return abs(match.weight) if action and self.rule.kind(action) == "signal" else match.weight

    def _run(self, probes: dict[bool, Probe]) -> list[Stage]:
        witness = self.witness
        probe = probes[all(len(span) == 1 for block in self.blocks for span in block)]
        counts, found = np.zeros(len(probe.stages), np.int64), [np.zeros(0)]
        for block in self.blocks:
            ends = [end for span in block for end in (span.start, span.stop)]
            self.replay.quiescence.memory[witness.pins : witness.pins + len(ends)] = ends
            emitted, counted = self.replay.probed(probe)
            found.append(emitted)
            counts += counted
        records = np.concatenate(found).view(np.int64).reshape(-1, witness.width)
        return [Stage(added, records[records[:, 0] == k], counts.item(k)) for k, (added, _) in enumerate(probe.stages)]

    def matches(self, stage: Stage, limit: int = MOST_EMITTED) -> list[Match]:
        witness, records = self.witness, stage.records[:limit]
        domains = [*(self.replay.naming(self.rule.variables[name]) for name in witness.variables), *self.domains]
        first_place, found = len(witness.variables), []
        for indices, numbers in zip(records[:, 1:].tolist(), records[:, 1:].view(np.float64).tolist(), strict=True):
            labels = {
                k: label_of(domain, indices[k])
                for k, domain in enumerate(domains)
                if indices[k] != UNBOUND and not isinstance(domain, Reals)
            }
            binding: dict[str, Label] = {name: labels[k] for k, name in enumerate(witness.variables) if k in labels}
            binding |= {n: numbers[k] for k, n in enumerate(witness.values, len(domains)) if indices[k] != UNBOUND}
            place = {k - first_place: label for k, label in labels.items() if k >= first_place}
            found.append(Match(binding, place, numbers[-1], numbers[-3:-1] if indices[-2] != UNBOUND else ()))
        return found


def instances_of(replay: Replay, name: str, binding: Binding) -> Probing | None:
    """The join of a conditional that has conditions or tests, for the instances that agree with a binding."""
    witness = replay.witnesses.instances.get(name)
    if witness is None:
        return None
    regions = {
        argument.name: Region((binding[argument.name],) if argument.name in binding else ())
        for argument, _ in witness.targets
    }
    return Probing(replay, witness, [covered(replay.naming(a.domain), regions[a.name]) for a, _ in witness.targets])
