"""The messages that reached each row of an open distribution, read from the machine at quiescence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sigma.compiler.inference.networks import Factor, Networks
from sigma.compiler.storage.stores import OpenRows
from sigma.explain.replay import Replay, regions_of, row_in
from sigma.explain.wording import Binding, pattern_text, with_labels
from sigma.ir.linear import Linear
from sigma.ir.tensors import Tensor
from sigma.language.model import Pattern
from sigma.piecewise import EVERYTHING, Label, Piecewise, Reals, label_of
from sigma.piecewise.grid import Floats
from sigma.runtime.percepts.painting import RealRow
from sigma.runtime.results.contents import Content, Decoders, digits, row_key
from sigma.vm.inference import rows
from sigma.vm.inference.networks import MAXIMISES

PERCEPT, NEGATED_PERCEPT, ACTIONS, NEGATIONS, STORED = "percept", "negated percept", "actions", "negations", "stored"


@dataclass(frozen=True)
class Message:
    """What one instance of the conditional `source` sent to the row `target`, normalised."""

    source: str
    instance: Binding
    target: str
    value: Piecewise


@dataclass(frozen=True, eq=False)
class Incoming:
    """A weight for each column of a row. `source` is a conditional if it has a `factor`, else a constant above."""

    source: str
    weights: Floats
    factor: Factor | None = None


class Belief:
    """One row, and all that was multiplied into it."""

    def __init__(self, replay: Replay, store: OpenRows, number: int) -> None:
        self.replay, self.machine, self.store, self.number = replay, replay.quiescence, store, number
        self.domains, self.key = replay.domains(store.name), row_key(store.rows, number)
        indices = zip(sorted(store.rows.positions), self.key, strict=True)
        self.labels = {p: label_of(self.domains[p], index) for p, index in indices}  # type: ignore[arg-type]
        self.pattern = with_labels(Pattern(store.name, (EVERYTHING,) * len(self.domains)), self.labels)
        self.text = pattern_text(replay.model, self.pattern)
        strata = (networks for networks in replay.program.planner.networks.values() if networks)
        self.networks: Networks | None = next((n for n in strata if (store.name, number) in n.rows), None)
        self.row = self.networks.rows[store.name, number] if self.networks else None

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
    def told(self) -> list[Incoming]:
        """What reached the row from outside its network."""
        store, machine = self.store, self.machine
        sheets = {PERCEPT: store.percepts, NEGATED_PERCEPT: store.denials, ACTIONS: store.actions}
        sheets |= {NEGATIONS: store.negations, STORED: store.prior}
        found = {
            name: row for name, sheet in sheets.items() if (row := row_in(machine, sheet, self.number)) is not None
        }
        if ACTIONS in found and not found[ACTIONS].any():
            del found[ACTIONS]
        spoken = row_in(machine, store.spoken, self.number)
        if ACTIONS in found or (spoken is not None and spoken[rows.READING_INSTANCE]):
            found.pop(STORED, None)
        if STORED in found:
            found[STORED] = found[STORED] + rows.PRIOR_DOUBT / self.measure.sum()
        denying = (NEGATED_PERCEPT, NEGATIONS)
        return [Incoming(name, (1 - row).clip(0) if name in denying else row) for name, row in found.items()]

    @property
    def factors(self) -> list[Factor]:
        return self.row.factors if self.row else []

    def is_silent(self, factor: Factor) -> bool:
        return not (factor.instances.viewed or self.machine.reals[factor.instances.gates + factor.number])

    @cached_property
    def heard(self) -> list[Incoming]:
        """The message of each instance that matched."""
        speaking = (factor for factor in self.factors if not self.is_silent(factor))
        return [Incoming(factor.instances.rule.name, self._sent_by(factor), factor) for factor in speaking]

    def _sent_by(self, factor: Factor) -> Floats:
        """The factor, averaged over its other variables as the rest of the network believes them, given this row."""
        assert self.row and self.networks
        networks, instances, (own, *scales) = self.networks, factor.instances, factor.tensors
        mine = [self.row.variables[position] for position in self.store.columns.positions]
        others = [variable for variable in own.strides if variable not in mine]
        narrow = {v: range(*self.machine.memory[networks.spans[v] :][:2]) for v in (*mine, *others)}
        built_narrow = instances.barren and not instances.viewed
        wide = narrow | {
            v: range(*self.machine.memory[networks.whole_spans[v] :][:2]) for v in mine if not built_narrow
        }
        assert own.back
        entries, beliefs = self._view(own, wide), self._view(own.back, narrow)
        for scale in scales:
            entries, beliefs = entries * self._view(scale, wide), _over(beliefs, self._view(scale, narrow))
        merge = np.max if self._maximises else np.sum
        here, there = tuple(range(len(mine))), tuple(range(len(mine), len(narrow)))
        # Where the rest rules a value out, nothing is believed given it, and the belief given any value stands in.
        given = np.broadcast_to(merge(beliefs, here, keepdims=True), entries.shape).copy()
        inside = tuple(slice(narrow[v].start - wide[v].start, narrow[v].stop - wide[v].start) for v in mine)
        given[inside] = np.where(merge(beliefs, there, keepdims=True) > 0, beliefs, given[inside])
        message = np.zeros(self.store.columns.sizes)
        message[*(slice(wide[v].start, wide[v].stop) for v in mine)] = _over(
            merge(entries * given, there), merge(given, there)
        )
        return message.ravel()

    @cached_property
    def _maximises(self) -> bool:
        assert self.networks
        table = self.replay.program.code[self.store.table + rows.NETWORKS]
        return bool(self.replay.program.code[self.replay.program.code[table + self.number] + MAXIMISES])

    def _view(self, tensor: Tensor, spans: Mapping[int, range]) -> Floats:
        strides = [tensor.strides.get(variable, 0) for variable in spans]
        start = tensor.address + sum(span.start * stride for span, stride in zip(spans.values(), strides, strict=True))
        shape = [len(span) for span in spans.values()]
        return as_strided(self.machine.reals[start:], shape, [8 * stride for stride in strides], writeable=False)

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


def instance_of(replay: Replay, factor: Factor) -> dict[str, Label]:
    instances = factor.instances
    domains = [replay.naming(instances.rule.variables[name]) for name in instances.variables]
    pairs = zip(instances.variables, domains, instances.values[factor.number].tolist(), strict=True)
    return {name: label_of(domain, index) for name, domain, index in pairs if not isinstance(domain, Reals)}


def all_messages(replay: Replay) -> Iterator[Message]:
    for networks in filter(None, replay.program.planner.networks.values()):
        for row in networks.rows.values():
            belief = Belief(replay, row.store, row.number)
            for message in belief.heard:
                assert message.factor
                instance = instance_of(replay, message.factor)
                yield Message(message.source, instance, belief.text, belief.shown(message.weights))
