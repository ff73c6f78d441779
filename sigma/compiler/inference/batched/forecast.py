"""What a batched network is likely to look like, and so how it will be solved. The machine decides that at run time."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from sigma.compiler.inference.batched.axes import batch_axes, slot
from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.compiler.inference.batched.steps import Solve, cost_of
from sigma.compiler.storage.stores import OpenRows
from sigma.ir.steps import cost_text
from sigma.piecewise import is_open_ended
from sigma.text import counted, some
from sigma.vm.inference.batched.batches import MAX_INSTANCES

MOST_NAMED = 6


class Forecast:
    """`lags` has, for each axis along which rows are linked, how far back each predicate's rows are reached.

    A batch is `crossed` if it links each row along one variable to each along another.
    """

    def __init__(self, batches: Sequence[BatchInstances]) -> None:
        self.batches, self.stores = batches, list(dict.fromkeys(store for batch in batches for store in batch.stores))
        self.lags: dict[str, dict[OpenRows, int]] = defaultdict(dict)
        self.axes = batch_axes([batch.rule for batch in batches])
        self.open_ended = sorted({d.name for store in self.stores for d in store.domains if is_open_ended(d)})
        self.crossed: list[BatchInstances] = []
        for batch in batches:
            self._note(batch)

    def _note(self, batch: BatchInstances) -> None:
        moving = [
            {shift.variable: shift.amount for shift in shifts if shift and len(batch.range_of(shift.variable)) > 1}
            for shifts in batch.shifts
        ]
        apart = any(a.keys() - b.keys() and b.keys() - a.keys() for a, b in combinations(moving, 2))
        if apart or not all(map(all, batch.shifts)):
            self.crossed.append(batch)
        for store, shifts in zip(batch.stores, batch.shifts, strict=True):
            for position, shift in zip(store.rows.positions, shifts, strict=True):
                if shift and (lag := max(other.get(shift.variable, shift.amount) for other in moving) - shift.amount):
                    lags = self.lags[self.axes[slot(store.name, position)]]
                    lags[store] = max(lags.get(store, 0), lag)

    @property
    def kind(self) -> str:
        if self.crossed:
            return "graph" if self.is_unknown else "dense graph"
        return ["plate", "chain", "grid"][min(len(self.lags), 2)]

    @property
    def is_unknown(self) -> bool:
        """Whether its loops depend on what matches, or on arithmetic."""
        return any(batch.is_gated or not all(map(all, batch.shifts)) for batch in self.crossed)

    @property
    def is_forest(self) -> bool:
        """Whether the conditionals link the predicates as a tree does, but for one that links a chain's neighbours."""
        links = sum(len(batch.stores) - 1 for batch in self.batches) - (len(self.stores) - 1)
        chained = [batch for batch in self.batches if len(set(batch.stores)) < len(batch.stores)]
        thin = self.log_front() < math.log2(max(batch.size for batch in self.batches))
        return not self.crossed and (links == 0 or (links == len(chained) == 1 and thin))

    def _length(self, store: OpenRows, along: str) -> int:
        return math.prod(
            store.capacities[p] for p in store.rows.positions if self.axes.get(slot(store.name, p)) == along
        )

    def log_front(self) -> float:
        """The binary logarithm of the cells of the message between two slices, if the best axis is swept along."""
        if self.crossed:
            return max(min(s.rows.size * math.log2(s.columns.size) for s in batch.stores) for batch in self.crossed)
        return min((self._log_front_along(along) for along in self.lags), default=0.0)

    def _log_front_along(self, along: str) -> float:
        """A predicate that lacks the axis is in every front."""
        lags = {store: 1 for store in self.stores if self._length(store, along) == 1} | self.lags[along]
        across = {
            store: math.prod(self._length(store, other) for other in self.lags if other != along) for store in lags
        }
        return sum(lag * across[store] * math.log2(store.columns.size) for store, lag in lags.items())


def needs_graph(step: Solve) -> bool:
    """Whether it is known that two passes will not do."""
    forecast = Forecast(step.batches)
    return not (step.is_pairwise and forecast.is_forest) and not forecast.is_unknown


def describe(step: Solve, maximises: bool) -> str:
    batches, forecast = step.batches, Forecast(step.batches)
    count = "up to " * any(batch.is_gated for batch in batches) + counted(sum(b.most for b in batches), "factor")
    if forecast.open_ended:
        count += " at its first length"
    names, semiring = some([batch.rule.name for batch in batches], MOST_NAMED), "max" if maximises else "sum"
    return f"a batched {forecast.kind} of {count} ({names}): {semiring}-product {'; '.join(_outlook(step, forecast))}"


def _outlook(step: Solve, forecast: Forecast) -> tuple[str, str, str]:
    """The method, its cost, and whether it is exact."""
    (cells, products), budget = cost_of(step.batches), f"the budget of {step.budget:,} cells"
    if forecast.is_unknown:
        exactness = f"approximate only if their loops pass {budget}"
        return "on the instances that match", f"{cost_text(cells, products)} a pass", exactness
    log_table, slices = forecast.log_front() + 1, max(1, *(batch.most for batch in step.batches))
    if forecast.is_forest:
        return (
            "in two passes" if step.is_pairwise else "by variable elimination",
            cost_text(cells, products),
            "exact",
        )
    if log_table + math.log2(slices) <= math.log2(step.budget + 1):
        tables = 2**log_table * slices
        widens = forecast.kind not in ("plate", "chain") or 2**log_table * MAX_INSTANCES > step.budget
        if widens and forecast.open_ended:
            budget += (
                f" at that length, and approximate once {' or '.join(forecast.open_ended)} grows enough to pass it"
            )
        return (
            "by variable elimination",
            f"about {cost_text(cells + tables, products + 3 * tables)}",
            f"exact within {budget}",
        )
    reason = f"elimination would need {slices:,} tables of about 2^{log_table:.0f} cells, which pass {budget}"
    return "by loopy propagation", f"{cost_text(cells, products)} an iteration", f"approximate, since {reason}"
