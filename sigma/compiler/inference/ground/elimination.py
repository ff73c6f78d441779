"""The order in which a network's variables are summed out."""

from __future__ import annotations

import heapq
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

Graph = dict[int, set[int]]
Score = Callable[[Graph, int], float]

# An order that costs less than this is not worth improving on, and one that costs more than the second is worth
# several tries.
CHEAP, COSTLY = 2_000, 200_000
TRIES = 6
# For each so many cells a variable, another order is worth a trial plan, which then takes as long as a few solves.
CELLS_FOR_A_TRIAL, MOST_TRIALS = 20_000, 24
# Scores that look at pairs of neighbours are used only on networks of up to this many variables, and degrees.
MOST_SEARCHED, MOST_NEIGHBOURS = 5_000, 32
LAST = 1e300  # the score of a variable with more neighbours than that


class Elimination:
    """The cost of an order is the cells of the tables that it needs beyond those of the factors themselves."""

    def __init__(self, scopes: Sequence[frozenset[int]], sizes: Mapping[int, int] | Sequence[int]) -> None:
        self.sizes, self.factor_counts = sizes, Counter(chain.from_iterable(scopes))
        self.scopes: dict[int, list[frozenset[int]]] = defaultdict(list)
        for scope in dict.fromkeys(scopes):
            for variable in scope:
                self.scopes[variable].append(scope)

    def exact_orders(self, limit: int) -> list[tuple[float, list[int]]]:
        """The orders within a limit that are worth considering, with their costs, cheapest first."""
        if len(self.scopes) <= 1:
            return [(0, list(self.scopes))]
        found = [self._greedy(self._weight, limit)]
        best, searched = found[0][0], len(self.scopes) <= MOST_SEARCHED and limit > 0
        tries = [(self._weighted_fill, 0), (self._fill, 0)] + [(self._weighted_fill, k) for k in range(1, MOST_TRIALS)]
        for score, seed in tries if searched else ():
            trials = self._trials(best) if best <= limit else 0
            if best > (COSTLY if seed else CHEAP) and seed < max(TRIES, trials):
                found.append(self._greedy(score, min(limit, best * (2 if trials > 1 else 1)), seed))
                best = min(best, found[-1][0])
        return sorted(pair for pair in found if pair[0] <= limit)[: self._trials(min(best, limit))]

    def _trials(self, cost: float) -> int:
        return 1 + int(cost / (CELLS_FOR_A_TRIAL * len(self.scopes)))

    def loopy_order(self, budget: int) -> list[int]:
        searched = len(self.scopes) <= MOST_SEARCHED and budget > 0
        return self._greedy(self._weighted_fill, math.inf)[1] if searched else self._by_degree()

    def _graph(self) -> Graph:
        return {variable: set().union(*scopes) - {variable} for variable, scopes in self.scopes.items()}

    def _is_free(self, graph: Graph, variable: int) -> bool:
        neighbours = graph[variable]
        return len(neighbours) <= MOST_NEIGHBOURS and any(map(neighbours.issubset, self.scopes[variable]))

    def _weight(self, graph: Graph, variable: int) -> float:
        if len(graph[variable]) > MOST_NEIGHBOURS:
            return LAST
        return float(self.sizes[variable] * math.prod([self.sizes[other] for other in graph[variable]]))

    def _fill(self, graph: Graph, variable: int) -> float:
        neighbours = graph[variable]
        if len(neighbours) > MOST_NEIGHBOURS:
            return LAST
        missing = sum(len(neighbours - graph[other]) - 1 for other in neighbours)
        return missing + math.log(self._weight(graph, variable)) / 1000

    def _weighted_fill(self, graph: Graph, variable: int) -> float:
        neighbours, sizes = graph[variable], self.sizes
        if len(neighbours) > MOST_NEIGHBOURS:
            return LAST
        missing = sum(sizes[a] * sizes[b] for a in neighbours for b in neighbours - graph[a] if a < b)
        return missing + math.log(self._weight(graph, variable)) / 1000

    def _greedy(self, score: Score, limit: float, seed: int = 0) -> tuple[float, list[int]]:
        """Take the variable with the least score, again and again. The cost is infinite if it passes the limit."""
        graph, cost, noise = self._graph(), 0.0, random.Random(seed)
        order: list[int] = []

        def rank(variable: int) -> float:
            if self._is_free(graph, variable):
                return -1 / self.factor_counts[variable]  # leaves first, so that a percept narrows them early
            return score(graph, variable) * (1 + noise.random() / 2 if seed else 1)

        ranks = {variable: rank(variable) for variable in sorted(graph)}
        heap = [(value, variable) for variable, value in ranks.items()]
        heapq.heapify(heap)
        while heap:
            value, variable = heapq.heappop(heap)
            if ranks.get(variable) != value:
                continue
            cost += 0 if self._is_free(graph, variable) else self._weight(graph, variable)
            if cost > limit:
                return math.inf, order
            order.append(variable)
            del ranks[variable]
            for other in sorted(self._eliminate(graph, variable, widely=score != self._weight)):
                ranks[other] = rank(other)
                heapq.heappush(heap, (ranks[other], other))
        return cost, order

    @staticmethod
    def _eliminate(graph: Graph, variable: int, widely: bool) -> set[int]:
        """Join a variable's neighbours to one another. Gives the variables whose scores may have changed."""
        neighbours = graph.pop(variable)
        affected = set(neighbours)
        for other in neighbours:
            added = neighbours - graph[other] - {other}
            graph[other].discard(variable)
            for new in added if widely else ():
                affected |= graph[other] & graph[new]
            graph[other] |= added
        return affected - {variable}

    def _by_degree(self) -> list[int]:
        """Fewest remaining neighbours first, with none joined: the order for mini-buckets."""
        graph, order = self._graph(), []
        heap = [(len(neighbours), variable) for variable, neighbours in graph.items()]
        heapq.heapify(heap)
        while heap:
            variable = heapq.heappop(heap)[1]
            if variable in graph:
                order.append(variable)
                for other in graph.pop(variable):
                    graph[other].discard(variable)
                    heapq.heappush(heap, (len(graph[other]), other))
        return order
