"""What `sigma plan` says of Gaussians."""

from __future__ import annotations

import math
from collections.abc import Iterator

from sigma.compiler.gaussian.networks import GaussianNetwork
from sigma.compiler.gaussian.planning import Gaussians
from sigma.text import counted


def describe(network: GaussianNetwork) -> Iterator[str]:
    rows = sum(store.rows.size for store in network.stores)
    variables = sum(store.rows.size * store.width for store in network.stores)
    yield f"Gaussian: {counted(variables, 'variable')} in {counted(rows, 'row')}, eliminated in square-root form"
    for instances in network.instances:
        parts = [counted(len(instances.children), "normal")] * bool(instances.children)
        parts += [counted(len(instances.affines), "exact affine")] * bool(instances.affines)
        own = [instances.rule.variables[n] for n in instances.rule.unique if not instances.rule.is_real(n)]
        cases = math.prod(map(instances.space.extents.capacity, own))
        yield f"  {instances.rule.name}: {' and '.join(parts)}" + f", in up to {cases:,} cases" * (cases > 1)


def approximations(gaussians: Gaussians) -> Iterator[str]:
    for store in gaussians.stores.values():
        if store.predicate.twin_of and store.room > 1:
            yield f"{store.predicate.twin_of} is merged to {store.room} Gaussians, if its mixture grows past that"
    for name, predicate in gaussians.space.model.predicates.items():
        if conversion := predicate.conversion:
            conditional = name.partition("*")[0]
            if conversion.standardised and conversion.cuts:
                yield f"{conditional} reads two arguments of {conversion.source} on grids"
            elif len(conversion.arguments) > 1:
                yield f"{conditional} integrates two arguments of {conversion.source}, if they are correlated"
            elif not (conversion.cuts or conversion.standardised):
                yield f"{conditional} reads {conversion.source} on a grid"
