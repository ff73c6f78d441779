"""The parts that piecewise functions take in a cycle."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sigma.compiler.continuous import projection, remeshing, storing, underflow
from sigma.compiler.families import Family
from sigma.compiler.inference.instances import Instances
from sigma.compiler.storage.functions import learned_axes
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import ClosedRows, OpenRows, RowStore
from sigma.ir.linear import held_in
from sigma.language.model import Stratum
from sigma.vm.continuous import grids
from sigma.vm.header import APPROXIMATE


class Grids(Family):
    """`stored` has the closed predicates that are on grids."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.stored = [store for store in space.stores.values() if isinstance(store, ClosedRows) and store.reals]
        underflow.make_room(space)

    def begin(self) -> None:
        if any(table.function.table.fitted or learned_axes(table.function) for table in self.space.tables()):
            self.asm.set(APPROXIMATE, 1)
        elif self.stored:
            self.asm.set(APPROXIMATE, held_in(self.space.inexact))
        remeshing.drop_refinements(self.space)

    @contextmanager
    def around(self, stratum: Stratum, rows: Sequence[OpenRows], linking: Sequence[Instances]) -> Iterator[None]:
        remeshing.cut_linked(self.space, rows)
        yield
        if rows and rows[0].predicate.kind == "fact":
            remeshing.settle_open_fact(rows[0])
            return
        for store in rows:
            remeshing.check_grids(store, store.content)
        for store in rows:
            underflow.check_beliefs(self.space, store)
        for instances in linking:
            underflow.check_factors(instances)

    def before_actions(self, store: RowStore) -> None:
        if store.reals and not store.predicate.conversion:
            remeshing.make_grids(self.space, store)
        underflow.begin(store)

    def after_actions(self, store: RowStore, backups: bool) -> None:
        if store.reals:
            projection.repair_rows(self.space, store, backups)
        if not backups:
            for row_buffer in (store.actions, store.negations) if store.reals else ():
                remeshing.check_grids(store, row_buffer)
            underflow.check_actions(self.space, store)

    def reset(self) -> None:
        if self.stored and not any(store.predicate.lasting for store in self.stored):
            self.asm.attribute(self.stored[0].predicate)
            storing.note_inexact(self.space, 0)

    def finish_stored(self, store: ClosedRows) -> None:
        """Lay out the nodes of the row that a percept has just been stored in."""
        for position in store.reals:
            self.asm.do(grids.finish, store.grid(store.grids, position, held_in(store.row_register)), 0)
