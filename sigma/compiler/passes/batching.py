"""Batching: choosing the strata whose conditionals are planned once, instead of once for each instance.

A ground plan is a little quicker to run, but takes about 50 microseconds and a kilobyte an instance to make.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from sigma.compiler import inference
from sigma.compiler.inference.batched.axes import is_plate
from sigma.compiler.inference.ground.instances import ground
from sigma.compiler.inference.ground.networks import GroundNetworks
from sigma.compiler.inference.instances import is_part_of_function, is_sparse, universal_capacities
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.rules import Rule
from sigma.piecewise import is_open_ended
from sigma.piecewise.grid import Indices
from sigma.vm.inference.batched.batches import MAX_INSTANCES

Networks: TypeAlias = "GroundNetworks | inference.BatchedNetworks"

# The instances of an average conditional that make batching worthwhile. There must be more if each component is small,
# since those are the quickest to run from a ground plan, or if rows are real, whose grids only that plan can spare.
LEAST_BATCH, LEAST_PLATE, LEAST_REAL_BATCH = 64, 512, 4096
# A gated factor with this many cells is worth reading in place, unless it is among so many conditionals that they
# need the ground planner's search for an order.
LEAST_UNCOPIED, MOST_IRREGULAR = 512, 32


def networks_of(space: Space, rules: Sequence[Rule]) -> Networks:
    """`rules` are all the conditionals that link one stratum's rows."""
    worthwhile = any(is_sparse(space, r) or r in space.graph.branches for r in rules) or _is_worthwhile(space, rules)
    if space.shape.runs("batching", worthwhile) and _has_one_summary(space, rules):
        return inference.BatchedNetworks(space, rules)
    return GroundNetworks(space, rules)


def _stores(space: Space, rule: Rule) -> list[OpenRows]:
    return [store for condact in rule.condacts if isinstance(store := space.stores[condact.predicate], OpenRows)]


def _count(space: Space, rule: Rule) -> int:
    """Roughly how many instances a conditional has. A variable that stands for a region is taken to have one value."""
    return math.prod(
        size
        for name, size in universal_capacities(space, rule).items()
        if name not in rule.regions or space.extents.only(rule.variables[name], rule.regions[name]) is None
    )


def _is_copied(space: Space, rule: Rule) -> bool:
    """Whether a ground plan would copy a large factor in each cycle, only to apply its gate."""
    large = math.prod(store.columns.size for store in _stores(space, rule)) >= LEAST_UNCOPIED
    return large and bool(rule.conditions or rule.where) and is_part_of_function(space, rule)


def _is_worthwhile(space: Space, rules: Sequence[Rule]) -> bool:
    stores = [store for rule in rules for store in _stores(space, rule)]
    if any(is_open_ended(domain) for store in stores for domain in store.domains):
        return True
    real = any(store.reals for store in stores)
    mean = sum(_count(space, rule) for rule in rules) / len(rules)
    many = mean >= LEAST_BATCH and mean >= (LEAST_REAL_BATCH if real else LEAST_PLATE if is_plate(rules) else 0)
    return many or (not real and len(rules) <= MOST_IRREGULAR and any(_is_copied(space, rule) for rule in rules))


def _has_one_summary(space: Space, rules: Sequence[Rule]) -> bool:
    """A batched network sums or maximises throughout. So if any rows maximise, all must be linked to them."""
    counts = (math.prod(universal_capacities(space, rule).values()) for rule in rules)
    if len({rule.maximises for rule in rules}) == 1 or max(counts) > MAX_INSTANCES:
        return True
    stores = list(dict.fromkeys(store for rule in rules for store in _stores(space, rule)))
    starts = dict(zip(stores, accumulate((store.rows.size for store in stores), initial=0), strict=False))
    linked = {
        rule: np.array([rows + starts[s] for s, rows in zip(_stores(space, rule), ground(space, rule)[1], strict=True)])
        for rule in rules
    }
    reached = np.zeros(sum(store.rows.size for store in stores), bool)
    for rule in rules:
        reached[linked[rule]] |= rule.maximises
    if all(reached[rows].any(axis=0).all() for rows in linked.values()):  # which spares finding the components
        return True
    components = _components(len(reached), linked.values())
    return all(np.isin(components[rows[0]], components[reached]).all() for rows in linked.values())


def _components(count: int, linked: Collection[Indices]) -> Indices:
    """The least node that each is connected to, by hooking and pointer jumping (Shiloach and Vishkin, 1982)."""
    labels = np.arange(count)
    while any(np.ptp(labels[nodes], axis=0).any() for nodes in linked):
        for nodes in linked:
            for roots in (found := labels[nodes]):
                np.minimum.at(labels, roots, found.min(axis=0))
        while not np.array_equal(labels, jumped := labels[labels]):
            labels = jumped
    return labels
