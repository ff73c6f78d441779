"""Reflection's table of working memory, and its instructions around the decision."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from sigma.compiler.backend.assembler import site
from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import ClosedRows, FactStore, OpenRows, RowStore, SignalStore, Store
from sigma.errors import LimitError
from sigma.graph import relevance
from sigma.graph.operators import SELECTED
from sigma.ir.linear import Linear, held_in
from sigma.language.checking.reflection import CHOICE, RESULT
from sigma.vm import instructions as op
from sigma.vm.records import packed
from sigma.vm.reflection import chunks, impasses, records, substates, tracing
from sigma.vm.reflection.records import Field, Part, Reflection
from sigma.vm.storage import relations

KEY_BITS = 63
# Cells of heap that spare a small thought from being begun again with more.
FIRST_HEAP = 2**15


class Extent(Struct, eq=False):
    """Some of a predicate's memory. If that is made of tuples, `fields` has the stride and count of each argument."""

    store: Store
    kind: int
    cells: range
    base: int = 0
    fields: list[tuple[int, int]] | None = None
    roles: int = 0
    number: int = 0

    @property
    def bits(self) -> int:
        """Those of its keys."""
        if self.kind != records.FACT:
            return len(self.cells).bit_length()
        return sum((count - 1).bit_length() for _, count in self.fields or ())

    def indices(self, key: int) -> tuple[int, ...]:
        return tuple([key // stride % count for stride, count in self.fields or ()])


def _extents(store: Store) -> Iterator[Extent]:
    if isinstance(store, FactStore):
        packing, address = store.content.packing, store.content.address
        fields = [(1 << packing.first_bit(p), mask + 1) for p, mask in enumerate(packing.masks)]
        yield Extent(store, records.FACT, range(address, address + 1), address, fields)
    elif isinstance(store, SignalStore):
        fields = [(store.layout.stride(p), size) for p, size in enumerate(store.capacities)]
        yield Extent(store, records.WORDS, range(store.content, store.content + store.size), 0, fields)
    elif isinstance(store, RowStore):
        rows, columns, content = store.rows, store.columns, store.content
        strides = {p: rows.stride(p) * columns.size for p in rows.positions} | dict(
            zip(columns.positions, columns.strides, strict=True)
        )
        fields = [(strides[p], size) for p, size in enumerate(store.capacities)]
        cells = range(content.data, content.supports + 2 * rows.size)
        yield Extent(store, records.ROWS, cells, content.address, None if store.reals else fields)
        for start in store.grids.values():
            yield Extent(store, records.WORDS, range(start, start + rows.size * store.extents.grid_size))
    elif isinstance(store, GaussianStore) and store.predicate.closed:
        yield Extent(store, records.WORDS, range(store.start, store.start + store.rows.size * store.stride))
    for end in store.ends.values() if store.predicate.closed else ():
        yield Extent(store, records.WORDS, range(end, end + 1))


class Reflector:
    """`parts` has the predicates that a chunk can name, and `traced` those of them that a trace holds, in its order."""

    def __init__(self, space: Space) -> None:
        self.space, self.asm, model = space, space.asm, space.model
        assert model.reflection
        self.options, self.relevant = model.reflection, relevance.relevant(space.graph)
        self.has_chunks = self.options.chunking or bool(model.chunks)
        self.named = relevance.named_symbols(model) if self.has_chunks else {}
        self.record = self.asm.cells(Reflection.SIZE)
        self.asm.heap += FIRST_HEAP
        self.chance = self.record + Reflection.CHANCE
        self._conditions = {condition.predicate for rule in space.graph.rules for condition in rule.conditions}
        every = sorted((e for store in space.stores.values() for e in _extents(store)), key=lambda e: e.cells.start)
        self._bits = len(every).bit_length()
        for extent in every:
            extent.roles = self._roles(extent)
        self.extents = [extent for extent in every if self._fits(extent)]
        self.parts = {e.store.name: e for e in self.extents if e.fields is not None and not e.store.ends}
        self.traced = [extent for extent in self.extents if extent.roles & records.TRACED]
        self._describe()

    def _roles(self, extent: Extent) -> int:
        predicate, name, predicates = extent.store.predicate, extent.store.name, self.space.model.predicates
        written = relevance.is_written(self.space.graph, name)
        above = predicate.above_of is not None and not predicates[predicate.above_of].shared
        built_in = predicate.read_only or above
        changes = written or built_in or f"{name}*Above" in predicates
        closed_above = above and predicates[str(predicate.above_of)].closed and name != CHOICE
        read = name in self.relevant and (predicate.closed or name in self._conditions)
        roles = {
            records.TRACKED: predicate.closed and changes and name != SELECTED and not relevance.is_implied(predicate),
            records.SHARED: predicate.shared,
            records.SEARCHED: name in self.relevant,
            records.ABOVE: above,
            records.TAKES_RESULTS: closed_above,
            records.BUILT_IN: built_in,
            records.TRACED: self.options.chunking
            and (built_in or (read and changes and not relevance.is_implied(predicate)))
            and extent.fields is not None,
        }
        return sum(role for role, held in roles.items() if held)

    def _fits(self, extent: Extent) -> bool:
        name, room = extent.store.name, KEY_BITS - self._bits
        if extent.bits > room and (extent.roles & records.TRACKED or f"{name}*Above" in self.space.stores):
            raise LimitError(
                f"{name} has too many possible tuples for a substate to change it: 2^{extent.bits}, and the limit is"
                f" 2^{room}; narrow its types, or split it in two"
            )
        return extent.bits <= room

    def _describe(self) -> None:
        asm, model, options = self.asm, self.space.model, self.options
        table = asm.cells(Part.SIZE * len(self.extents))
        for number, extent in enumerate(self.extents):
            extent.number = number
        address = {name: table + Part.SIZE * extent.number for name, extent in self.parts.items()}
        flags = {
            name: asm.integers(*(int(index in named) for index in range(len(model.symbol_indexes[name]))), 0)
            for name, named in self.named.items()
            if named is not None
        }
        for extent in self.extents:
            store, fields = extent.store, list[int]()
            for (stride, count), domain in zip(extent.fields or (), store.domains, strict=False):
                named, declared = flags.get(domain.name, 0), len(model.symbol_indexes.get(domain.name, ()))
                fields += packed(Field, STRIDE=stride, COUNT=count, NAMED=named, DECLARED=declared)
            asm.fields(
                table + Part.SIZE * extent.number,
                Part,
                START=extent.cells.start,
                END=extent.cells.stop,
                KIND=extent.kind,
                BASE=extent.base,
                COUNT=2**KEY_BITS - 1 if extent.kind == records.FACT else store.size,
                ROLES=extent.roles,
                SOURCE=address.get(store.predicate.above_of or "", 0) if store.name != CHOICE else 0,
                NUMBER=extent.number,
                ARITY=len(extent.fields or ()),
                FIELDS=asm.integers(*fields),
            )
        asm.fields(
            self.record,
            Reflection,
            PARTS=table,
            PART_COUNT=len(self.extents),
            PART_BITS=self._bits,
            DEPTH_PART=address[model.built_in("Depth")],
            IMPASSE_PART=address[model.built_in("Impasse")],
            TIED_PART=address[model.built_in("Tied")],
            SELECTED_PART=address[SELECTED],
            CHOICE_PART=address[CHOICE],
            HALT_PART=address["Halt"],
            DEEPEST=options.impasses,
            LOOKAHEAD=options.lookahead,
            HAS_WORTH=bool(relevance.judge(model, "Worth")),
            LEARNS=options.chunking,
            LEARNS_SEARCHES=self._searches_learned(),
            SITE=site(SELECTED),
            SEEN=Relation(asm, "the changes of a substate", [2**KEY_BITS], relations.MANAGED).address,
            BRANCHES=Relation(asm, "the chunks", [2**KEY_BITS], relations.LASTING).address,
        )

    def _searches_learned(self) -> int:
        """A tie further down a line would be searched in the same way, unless rules respond to the impasse itself."""
        describing = {self.space.model.built_in(name) for name in ("Impasse", "Tied")}
        alike = not self.options.impasses and self.relevant.isdisjoint(describing)
        return self.options.chunking * (records.WHOLE_LINES if alike else records.ROOT_ONLY)

    def compile_routines(self) -> None:
        """Those that Python calls. It leaves a chunk or a frame for them as the message."""
        asm, r = self.asm, self.record
        asm.attribute(self.space.stores[SELECTED].predicate)
        routines = {}
        for handler in (substates.abandon, substates.rewind, chunks.insert, impasses.resume):
            with asm.apart(handler.__name__) as entry:
                asm.do(handler, r)
            routines[handler] = entry[0]
        self.abandon, self.rewind, self.insert, self.resume = routines.values()

    @property
    def read(self) -> list[Store | None]:
        """The open predicates that must be solved in full."""
        stores, model = self.space.stores, self.space.model
        names = {predicate.above_of for predicate in model.predicates.values()} | {relevance.judge(model, "Worth")}
        names |= self.relevant & self._conditions & self.parts.keys() if self.has_chunks else set()
        return [store for name, store in stores.items() if name in names]

    def note_percepts(self) -> None:
        """A chunk cannot say what is perceived of a predicate that conditionals also write."""
        asm, flag = self.asm, self.record + Reflection.OVERRIDDEN
        counts = []
        for name, store in self.space.stores.items() if self.has_chunks else ():
            if store.predicate.closed or name not in self.relevant or not relevance.is_written(self.space.graph, name):
                continue
            if isinstance(store, FactStore):
                counts += [store.percepts.count, store.negations.count]
            elif isinstance(store, OpenRows):
                counts += [store.seen.rows_written, store.denied.rows_written]
            elif isinstance(store, SignalStore):
                counts.append(held_in(perceived := asm.zeroed()))
                for start, count in ((store.sums, store.size), (store.percepts + 2 * store.size, 1)):
                    with asm.block():
                        asm.test(op.any_nonzero, Linear(start), count)
                        asm.set(perceived, 1)
        if counts:
            asm.set(flag, sum(counts, Linear()))

    def _copy(self, name: str | None, field: int) -> None:
        """The value of a fact or a signal with no arguments."""
        if (store := self.space.stores.get(name or "")) is not None:
            self.asm.attribute(store.predicate)
            assert isinstance(store, FactStore | SignalStore)
            value = (
                store.content
                if isinstance(store, SignalStore)
                else store.content.value([Linear()] * len(store.domains))
            )
            self.asm.merge(self.record + field, value)

    def begin_decision(self) -> None:
        model = self.space.model
        self._copy(relevance.judge(model, "Worth"), Reflection.WORTH_BEFORE)
        self._copy(relevance.judge(model, "Opponent"), Reflection.OPPONENT)
        self._copy(RESULT, Reflection.RESULT)
        self.asm.attribute(self.space.stores[SELECTED].predicate)
        if self.options.chunking:
            self.asm.do(tracing.note_quiescence, self.record)
        self.asm.do(impasses.begin_decision, self.record)

    def list_operators(self, store: ClosedRows, decision: int) -> None:
        """In place of the decision of Selected, or of Selected*Above."""
        if store.name == SELECTED:
            self.asm.do(impasses.list_operators, self.record, decision)
        elif store.uses.actions or store.uses.negations:
            self.asm.do(impasses.list_preferred, self.record, decision)

    def reflect(self) -> None:
        self._copy(relevance.judge(self.space.model, "Worth"), Reflection.WORTH_AFTER)
        self._copy(relevance.judge(self.space.model, "Failure"), Reflection.FAILURE)
        self.asm.attribute(self.space.stores[SELECTED].predicate)
        self.asm.do(impasses.reflect, self.record)
