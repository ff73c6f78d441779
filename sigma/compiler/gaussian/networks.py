"""A network for each stratum that has Gaussians, and the order in which its nodes are eliminated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from sigma.compiler.gaussian.instances import GaussianInstances
from sigma.compiler.gaussian.stores import GaussianStore, record
from sigma.compiler.rules.join import as_affine
from sigma.compiler.storage.space import Space
from sigma.language.model import Pattern, Term
from sigma.piecewise import Region, is_open_ended
from sigma.vm.gaussian import building, records as r, solving


class GaussianNetwork:
    def __init__(self, space: Space, stores: Sequence[GaussianStore]) -> None:
        self.space, self.asm, self.stores = space, space.asm, stores
        names = {store.name for store in stores}
        self.instances = [
            GaussianInstances(space, rule, written)
            for rule in space.gaussian_rules
            for written in (rule.condacts, *([action] for action in rule.actions))
            if any(pattern.predicate in names for pattern in written)
        ]
        order = self._place_nodes() if stores else np.zeros(0, np.int64)
        fields = {r.ORDER: self.asm.array(order), r.NODE_COUNT: len(order), r.MAY_LOOP: int(self._may_loop())}
        fields[r.WIDEST_NODE] = max((store.width for store in stores), default=0)
        self.address = record(self.asm, r.NETWORK_FIELDS, fields)

    def _place_nodes(self) -> np.ndarray:
        """Nodes are eliminated along the longest type, from its end, so that a chain or a grid has narrow fronts.

        Those that lack it come last. Among equals, the predicates that are parents of nothing come first.
        """
        axes = [
            (is_open_ended(s.domains[p]), s.capacities[p], s.domains[p].name)
            for s in self.stores
            for p in s.rows.positions
        ]
        longest = max(axes)[2] if axes else None
        parents = {
            node.pattern.predicate for each in self.instances for node in each.nodes if node.pattern and node.relies_on
        }
        keys = []
        for store in self.stores:
            rows, along = (
                np.arange(store.rows.size),
                [p for p in store.rows.positions if store.domains[p].name == longest],
            )
            index = rows // store.rows.stride(along[0]) % store.capacities[along[0]] if along else rows * 0 - 1
            keys.append(np.broadcast_arrays(-rows, -store.rows.size, store.name in parents, -index))
        order = np.lexsort(np.concatenate(keys, axis=1))
        ranks = np.split(np.argsort(order), np.cumsum([store.rows.size for store in self.stores])[:-1])
        for store, own in zip(self.stores, ranks, strict=True):
            stored = self.space.stores.get(store.predicate.twin_of or "")
            store.place_nodes(own, stored if isinstance(stored, GaussianStore) else None)
        return np.concatenate([store.start + store.stride * np.arange(store.rows.size) for store in self.stores])[order]

    def _dependences(self) -> Iterator[tuple[tuple[str, int], tuple[str, int], int]]:
        """Each child argument and parent argument, and whether the child's row is later (1) or earlier (-1)."""
        for each in self.instances:
            written = {k: node.pattern for k, node in enumerate(each.nodes) if node.pattern and node.role == r.WRITES}
            for position, (child, argument) in enumerate(each.defined):
                for parent, other in (*each.relied_on, *each.defined[:position]):
                    if child in written and parent in written:
                        direction = self._direction(written[child], written[parent])
                        yield (written[child].predicate, argument), (written[parent].predicate, other), direction

    def _direction(self, child: Pattern, parent: Pattern) -> int:
        def place(pattern: Pattern) -> list[Term]:
            terms = (pattern.terms[p] for p in self.space.stores[pattern.predicate].rows.positions)  # type: ignore[attr-defined]
            return [term for term in terms if not isinstance(term, Region)]

        pairs = [(as_affine(a), as_affine(b)) for a, b in zip(place(child), place(parent), strict=False)]  # type: ignore[arg-type]
        if len(place(child)) != len(place(parent)) or any(
            a.coefficients != b.coefficients or a.clamp for a, b in pairs
        ):
            return 0
        return next((int(np.sign(a.offset - b.offset)) for a, b in pairs if a.offset != b.offset), 0)

    def _may_loop(self) -> bool:
        """Dependences that all lead to later rows, or all to earlier ones, can close no loop."""
        dependences = list(self._dependences())
        one_way = not {1, -1} <= {direction for *_, direction in dependences}
        parents = defaultdict[tuple[str, int], list[tuple[str, int]]](list)
        for child, parent, direction in dependences:
            parents[child] += [] if direction and one_way else [parent]
        try:
            TopologicalSorter(parents).prepare()
        except CycleError:
            return True
        return False

    def weigh(self) -> None:
        self.asm.attribute(self.stores[0].predicate)
        self.asm.do(building.begin, self.address)
        for instances in self.instances:
            instances.add_all(self.address)
        self.asm.attribute(self.stores[0].predicate)
        self.asm.do(solving.weigh, self.address)

    def believe(self) -> None:
        self.asm.attribute(self.stores[0].predicate)
        self.asm.do(solving.believe, self.address)
