"""Leaving a grid or a built factor as the last cycle made it, when nothing that it depends on has changed.

Python may change anything between two calls of the machine, so the first cycle of each call makes everything.
"""

from __future__ import annotations

from collections.abc import Sequence

from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.inference.ground.instances import GroundInstances
from sigma.compiler.inference.instances import Instance
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, RowStore
from sigma.graph.rules import Rule, is_noisy
from sigma.ir.linear import Linear, held_in
from sigma.piecewise import varies
from sigma.vm import instructions as op
from sigma.vm.header import CYCLES_DONE, LEARNING


def _stands_alone(space: Space, rule: Rule) -> bool:
    """Whether a rule's factor follows from its function and its grids. A rough one must set the status each time."""
    degrees = [space.degrees.of_variable(rule, name) for name in filter(rule.is_real, rule.variables)]
    domains = [*rule.variables.values(), *(d for c in rule.condacts for d in space.stores[c.predicate].domains)]
    varying = rule.conditions or is_noisy(*rule.where) or any(map(varies, domains))
    return not (varying or any(map(pieces_for, degrees)))


def _require_change(space: Space, rules: Sequence[Rule], changes: Sequence[Linear], changed: int) -> None:
    """Set a flag, and go on, if the rules' functions may have changed, or if any of `changes` is not 0."""
    asm = space.asm
    asm.set(changed, 1)
    with asm.block():
        if any(function and function.rule for function in map(space.function_of, rules)):
            asm.test(op.when, LEARNING, passing=False)
        for change in changes:
            asm.is_zero(change)
        asm.is_zero(held_in(CYCLES_DONE), passing=False)
        asm.set(changed, 0)
    asm.is_zero(held_in(changed), passing=False)


def require_new_grids(space: Space, store: RowStore) -> None:
    """Go on unless only functions cut the grids, and neither this cycle nor the last has a percept for them."""
    asm, linkers = space.asm, space.linkers[store.name]
    if not isinstance(store, OpenRows) or store.prior or space.writers[store.name] or store.growing:
        return
    if not pieces_for(space.degrees.working[store.name]) and all(_stands_alone(space, rule) for rule in linkers):
        store.recut, before = asm.cells(), asm.cells()
        perceived = store.seen.rows_written + store.denied.rows_written
        _require_change(space, linkers, [perceived + held_in(before)], store.recut)
        asm.set(before, perceived)


def require_new_factor(instance: Instance) -> None:
    """Go on unless the factor would be built from the same function, on the same grids and over the same ranges."""
    instances, asm = instance.instances, instance.asm
    assert isinstance(instances, GroundInstances)
    recuts = [store.recut for store in instances.stores if store.reals]
    if not (all(recuts) and _stands_alone(instances.space, instances.rule)):
        return
    changes, ranges = [sum(map(held_in, recuts), Linear())] if recuts else [], {}
    for axis in instances.axes:
        if instances.barren and not axis.real:
            low, high = (held_in(asm.fetch(instance.span(axis, True) + end)) for end in range(2))
            before = instance.number + asm.cells(instances.count)
            ranges[before] = low * (axis.capacity + 1) + high
            changes.append(ranges[before] - held_in(asm.fetch(before)))
    _require_change(instances.space, [instances.rule], changes, asm.cells())
    for before, now in ranges.items():
        asm.set(before, now)
