"""The messages that reached each row of an open distribution, read from the machine at quiescence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter

import numpy as np
from msgspec import Struct

from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.compiler.inference.batched.networks import BatchedNetworks
from sigma.compiler.inference.ground.graphs import Factor
from sigma.compiler.inference.ground.networks import GroundNetworks
from sigma.compiler.storage.stores import OpenRows
from sigma.explain.replay import Replay, regions_of, row_in
from sigma.explain.wording import Binding, pattern_text, with_labels
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear
from sigma.language.model import Pattern
from sigma.piecewise import EVERYTHING, Label, Piecewise, Reals, label_of
from sigma.piecewise.grid import Floats
from sigma.runtime.percepts.painting import RealRow
from sigma.runtime.results.contents import Content, digits, row_key
from sigma.runtime.results.decoders import Decoders
from sigma.vm import header
from sigma.vm.inference.batched.explaining import Sent

PERCEPT, NEGATED_PERCEPT, ACTIONS, NEGATIONS, STORED = "percept", "negated percept", "actions", "negations", "stored"
_SOURCES = {
    header.SEEN: PERCEPT,
    header.DENIED: NEGATED_PERCEPT,
    header.ACTED: ACTIONS,
    header.NEGATED: NEGATIONS,
    header.STORED: STORED,
}


class Message(Struct, frozen=True):
    """What one instance of the conditional `source` sent to the row `target`, normalised."""

    source: str
    instance: Binding
    target: str
    value: Piecewise


class Sender(Struct, frozen=True):
    """One instance: the index of each of its universal variables, and its row of each condact."""

    rule: Rule
    indices: tuple[tuple[str, int], ...]
    rows: tuple[tuple[OpenRows, int], ...]


class Incoming(Struct, frozen=True, eq=False):
    """A weight for each column of a row. `source` is a conditional if it has a `sender`, else a constant above."""

    source: str
    weights: Floats
    sender: Sender | None = None


def _sender(factor: Factor) -> Sender:
    indices = tuple((name, column.item(factor.number)) for name, column in factor.instances.values.items())
    return Sender(factor.instances.rule, indices, tuple((row.store, row.number) for row in factor.rows))


class Belief:
    """One row, and all that was multiplied into it."""

    def __init__(self, replay: Replay, store: OpenRows, number: int) -> None:
        self.replay, self.machine, self.store, self.number = replay, replay.quiescence, store, number
        self.domains, self.key = replay.domains(store.name), row_key(store.rows, number)
        indices = zip(sorted(store.rows.positions), self.key, strict=True)
        self.labels = {p: label_of(self.domains[p], index) for p, index in indices}  # type: ignore[arg-type]
        self.pattern = with_labels(Pattern(store.name, (EVERYTHING,) * len(self.domains)), self.labels)
        self.text = pattern_text(replay.model, self.pattern)
        strata = replay.program.planner.networks.items()
        self.networks = next(networks for stratum, networks in strata if store.name in stratum.predicates)

    @cached_property
    def measure(self) -> Floats:
        """What each column counts for in a sum, which is 0 for those that are only room to grow."""
        store, measure = self.store, np.zeros(self.store.columns.size)
        live = self.machine.memory.item(store.whole(Linear(self.number)).offset + 1)
        start = store.weights(Linear(self.number)).offset
        measure[:live] = self.machine.reals[start : start + live] if start else 1.0
        return measure

    @cached_property
    def values(self) -> Floats:
        values = row_in(self.machine, self.store.content, self.number)
        assert values is not None
        return values

    @cached_property
    def local_evidence(self) -> list[Incoming]:
        """What reached the row from outside its network."""
        live = self.machine.memory.item(self.store.whole(Linear(self.number)).offset + 1)
        records = self._emitted(self.replay.witnesses.local_evidence, self.store.table).reshape(-1, 1 + live)
        weights = np.pad(records[:, 1:], [(0, 0), (0, self.store.columns.size - live)])
        return [Incoming(_SOURCES[bit], row) for bit, row in zip(records.view(np.int64)[:, 0], weights, strict=True)]

    @cached_property
    def messages(self) -> list[Incoming]:
        """That of each instance that matched."""
        if isinstance(self.networks, BatchedNetworks):
            return [message for _, message in sorted(self._batched_messages(self.networks), key=itemgetter(0))]
        reals, found = self.machine.reals, []
        for factor in self._ground_factors:
            if factor.sent and (factor.instances.viewed or reals[factor.instances.gates + factor.number]):
                start = next(
                    out for row, out in factor.sent.items() if (row.store, row.number) == (self.store, self.number)
                ).address
                found.append(Incoming(factor.name, reals[start : start + self.store.columns.size], _sender(factor)))
        return found

    @property
    def _ground_factors(self) -> list[Factor]:
        row = (
            self.networks.graph.rows.get((self.store.name, self.number))
            if isinstance(self.networks, GroundNetworks)
            else None
        )
        return row.factors if row else []

    def _emitted(self, routine: int, owner: int) -> Floats:
        witnesses = self.replay.witnesses
        self.machine.memory[[witnesses.owner, witnesses.row]] = owner, self.number
        return self.machine.read(routine)

    def _batched_messages(self, networks: BatchedNetworks) -> Iterator[tuple[tuple[int, int], Incoming]]:
        """Each after its batch and its number, whose order does not depend on how the network was solved."""
        if not self.store.member:
            return
        cells, at = self._emitted(self.replay.witnesses.batched_messages, self.store.member), 0
        words, batches = cells.view(np.int64), {batch.record: batch for batch in networks.linking}
        while at < len(cells):
            batch, number = batches[words.item(at + Sent.BATCH)], words.item(at + Sent.NUMBER)
            start = at + Sent.SIZE + len(batch.stores)
            rows = tuple(zip(batch.stores, words[at + Sent.SIZE : start].tolist(), strict=True))
            at = start + self.store.columns.size
            indices = tuple(batch.indices_of(number, self.machine.memory).items())
            yield (batch.record, number), Incoming(batch.rule.name, cells[start:at], Sender(batch.rule, indices, rows))

    def instance_at(self, rule: Rule) -> dict[str, Label]:
        """As much as is known of an instance of a conditional that names this row, whether or not it matched."""
        instances = self.replay.program.planner.linking[rule.name]
        if isinstance(instances, BatchInstances):
            return binding_of(self.replay, rule, instances.indices_naming(self.store, self.number))
        factor = next((factor for factor in self._ground_factors if factor.instances is instances), None)
        return binding_of(self.replay, rule, dict(_sender(factor).indices)) if factor else {}

    def without_each(self, incoming: Sequence[Incoming]) -> Iterator[Floats]:
        """The belief without each message: divided by it, or where that loses it, the product of the others."""
        with np.errstate(divide="ignore"):
            logs = np.log([message.weights for message in incoming])
        zeros, logs = np.isneginf(logs), np.where(np.isneginf(logs), 0, logs)
        total, vetoes = logs.sum(0), zeros.sum(0) + (self.measure == 0)
        believed = self.values > 0
        shift = np.log(self.values[believed]) - total[believed]
        total = total + shift[self.values[believed].argmax()]
        total[believed] = np.log(self.values[believed])
        for own, own_zeros in zip(logs, zeros, strict=True):
            rest = np.where(vetoes > own_zeros, -np.inf, total - own)
            yield np.exp(rest - rest.max()) if np.isfinite(rest.max()) else np.zeros(len(rest))

    def normalised(self, weights: Floats) -> Floats:
        return _over(np.where(self.measure > 0, weights, 0), np.array(weights @ self.measure))

    def labelled(self, weights: Floats) -> Piecewise:
        """The predicate, with these weights normalised in this row and nothing in any other."""
        store, values = self.store, self.normalised(weights)
        decoder = Decoders.of(self.replay.program)[store.name]
        flat = np.flatnonzero(values)
        content = Content(digits(flat + self.number * len(values), decoder.strides, store.capacities), values[flat])
        if store.reals:
            own = self.replay.content(store.name).rows[self.key]
            content.rows[self.key] = RealRow(
                own.grids, values.reshape(store.columns.sizes)[*map(slice, own.values.shape)]
            )
        return decoder.labelled(content, decoder.named_axes(self.replay.naming))

    def shown(self, weights: Floats) -> Piecewise:
        """Weights as a function of the unique arguments."""
        whole = self.labelled(weights)
        named = {whole.axes[p].name: label for p, label in self.labels.items() if p in whole.shown}
        return whole.at(**named) if named else whole

    def split(self, weights: Floats, pattern: Pattern) -> tuple[float, float]:
        """The shares of some weights that lie inside a pattern, and outside it."""
        columns, masses = self.store.columns, self.normalised(weights) * self.measure
        if self.store.reals:
            inside = min(self.labelled(weights).read(regions_of(pattern)), 1.0)
            return inside, max(float(masses.sum()) - inside, 0.0)
        mask, ranges = np.zeros(columns.sizes, bool), self.replay.ranges(pattern)
        mask[np.ix_(*([index for span in ranges[p] for index in span] for p in columns.positions))] = True
        return float(masses[mask.ravel()].sum()), float(masses[~mask.ravel()].sum())


def _over(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros(np.shape(numerator)), where=denominator > 0)


def binding_of(replay: Replay, rule: Rule, indices: Mapping[str, int]) -> dict[str, Label]:
    domains = {name: replay.naming(rule.variables[name]) for name in indices}
    return {name: label_of(domain, indices[name]) for name, domain in domains.items() if not isinstance(domain, Reals)}


def _linked_rows(replay: Replay) -> Iterator[tuple[OpenRows, int]]:
    for networks in replay.program.planner.networks.values():
        if isinstance(networks, GroundNetworks):
            yield from ((row.store, row.number) for row in networks.graph.rows.values())
        for store in networks.stores if isinstance(networks, BatchedNetworks) else ():
            lengths = [
                replay.quiescence.memory.item(store.extents.live(store.domains[p]) + 1) for p in store.rows.positions
            ]
            yield from ((store, int(np.dot(place, store.rows.strides))) for place in np.ndindex(*lengths))


def all_messages(replay: Replay) -> Iterator[Message]:
    for store, number in _linked_rows(replay):
        belief = Belief(replay, store, number)
        for message in belief.messages:
            assert message.sender
            instance = binding_of(replay, message.sender.rule, dict(message.sender.indices))
            yield Message(message.source, instance, belief.text, belief.shown(message.weights))
