"""Cutting a row's grids around the peaks of the curves that will be written to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from sigma.compiler.continuous import cutting, quadrature, reals, seeding
from sigma.compiler.continuous.degrees import SMOOTH_PIECES, without_slivers
from sigma.compiler.rules import matching
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import RowStore
from sigma.graph.rules import Rule, pattern_variables
from sigma.language.model import Pattern, Term, term_variables
from sigma.piecewise import Reals, Region
from sigma.vm.continuous import grids


def curved_terms(space: Space, store: RowStore) -> Iterator[tuple[Rule, Pattern, Pattern | None, int]]:
    """The arguments of actions and condacts along which something may have a narrow peak."""
    senders = [(rule, action, action) for rule, action in space.writers[store.name] if not rule.teaches_only(action)]
    linking = [(r, c, None) for r in space.linkers[store.name] for c in r.condacts if c.predicate == store.name]
    for rule, pattern, action in (*senders, *linking):
        for position in store.reals:
            names = rule.reals_in(pattern.terms[position])
            if len(names) == 1 and quadrature.curves(Join(space, rule), names[0], action):
                yield rule, pattern, action, position


def announce_curve(
    space: Space, store: RowStore, rule: Rule, pattern: Pattern, action: Pattern | None, position: int
) -> None:
    term, join = pattern.terms[position], Join(space, rule)
    assert not isinstance(term, Region)
    space.asm.attribute(rule)
    with space.asm.block():
        matching.join_discrete(join)
        target = store.live(position, reals.row_of(join, store, pattern))
        space.asm.is_zero(store.extents.cut_count(target), passing=False)
        join.enumerate(term_variables(term))
        (name,) = rule.reals_in(term)
        # The size of a row is the product of its grids', and so is the work of nested integrals.
        several = len(store.reals) > 1 or len(quadrature.related(join, name, action)) > 1
        pieces = SMOOTH_PIECES if several else without_slivers(grids.ROUGH_PIECES)
        source = quadrature.resolved(join, name, action, pieces).grid
        image = cutting.image_through(join, term, name, cutting.Image(target))
        space.asm.do(grids.borrow, target, source, space.asm.constant(image.scale), image.shift, 0)
    space.asm.attribute(store.predicate)


def links_of(space: Space, store: RowStore) -> list[tuple[Rule, Pattern, int]]:
    """The arguments of condacts along which a peak moves with the real of another condact."""
    return [
        (rule, pattern, position)
        for rule, pattern, action, position in curved_terms(space, store)
        if not action and _linked_terms(rule, pattern, _related(space, rule, pattern.terms[position], None))
    ]


def _related(space: Space, rule: Rule, term: Term, action: Pattern | None) -> list[str]:
    return quadrature.related(Join(space, rule), rule.reals_in(term)[0], action)


def _linked_terms(rule: Rule, own: Pattern, names: Sequence[str]) -> dict[str, tuple[Pattern, int]]:
    terms = ((c, p, rule.reals_in(t)) for c in rule.condacts if c is not own for p, t in enumerate(c.terms))
    return {found[0]: (condact, p) for condact, p, found in terms if len(found) == 1 and found[0] in names}


def follow_link(space: Space, store: RowStore, rule: Rule, pattern: Pattern, position: int) -> None:
    """Cut for the peaks that a curve has while the other condacts' reals lie at the landmarks of their grids."""
    asm, join, term = space.asm, Join(space, rule), pattern.terms[position]
    assert not isinstance(term, Region)
    (name,), others = rule.reals_in(term), _related(space, rule, term, None)
    asm.attribute(rule)
    with asm.block():
        matching.join_discrete(join)
        join.enumerate([*pattern_variables(*rule.condacts), *rule.function_variables])
        for other, (condact, at) in _linked_terms(rule, pattern, others).items():
            source, own = space.stores[condact.predicate], condact.terms[at]
            assert isinstance(source, RowStore) and not isinstance(own, Region)
            if isinstance(domain := source.domains[at], Reals):
                asm.set((places := reals.new_grid(join, domain)) + grids.CUTS, 0)
                asm.do(grids.take_landmarks, places, source.live(at, reals.row_of(join, source, condact)))
                asm.do(grids.finish, places, 0)
                reals.solve(join, own, other, reals.each_node(join, places))
        quadrature.pin_at_landmarks(join, others, None)
        target = cutting.image_through(
            join, term, name, cutting.Image(store.live(position, reals.row_of(join, store, pattern)))
        )
        for curve in quadrature.curves(join, name, None):
            cut, width = partial(cutting.cut_at, join, target), partial(cutting.width_at, join, target)
            seeding.cut_around_peaks(join, name, curve, cut, width)
