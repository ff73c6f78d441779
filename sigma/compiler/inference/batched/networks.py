"""A stratum as one batched network: its records, and the instructions that solve it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from sigma.compiler.inference import factors
from sigma.compiler.inference.batched import forecast, slices
from sigma.compiler.inference.batched.axes import is_plate
from sigma.compiler.inference.batched.barren import barren_batches
from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.compiler.inference.batched.steps import BatchStep, Build, Instantiate, Solve, lines_of
from sigma.compiler.inference.instances import refuse_if_many
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.rules import Rule
from sigma.ir.linear import ENDLESS
from sigma.vm import instructions as op
from sigma.vm.addressing import ITEMS
from sigma.vm.header import ALWAYS, DECODING, LEARNING, ONE
from sigma.vm.inference import explaining, rows
from sigma.vm.inference.batched import batches, lookups, solving, viterbi
from sigma.vm.inference.batched.batches import ROWS, Batch, Bound, Condact, Dimension, Member, Network
from sigma.vm.inference.batched.graphs import Whereabouts
from sigma.vm.inference.batched.ordering import MOST_AXES
from sigma.vm.inference.batched.two_pass import MOST_PACKED
from sigma.vm.learning import expectations, teaching, views
from sigma.vm.learning.views import View
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN
from sigma.vm.tensor.strided import Axis

# A belief with no more cells than this is not worth the two cells of a support.
LONGEST_DENSE_ROW = 4
# The heap that a graph and its plan are likely to take for each edge, and the most that an agent starts with for them.
GRAPH_CELLS, MOST_RESERVED = 48, 2**25


def _leaves_first(rules: Sequence[Rule]) -> list[Rule]:
    """A conditional that has a predicate to itself comes before those that it hangs from."""
    ordered, left = list[Rule](), list(rules)
    while left:
        uses = Counter(condact.predicate for rule in left for condact in rule.condacts)
        leaves = dict.fromkeys(
            r for r in left if len(r.condacts) == 1 or any(uses[c.predicate] == 1 for c in r.condacts)
        )
        ordered += leaves or left
        left = [rule for rule in left if leaves and rule not in leaves]
    return ordered


class BatchedNetworks:
    eager_rows = 0

    def __init__(self, space: Space, rules: Sequence[Rule]) -> None:
        self.space, self.asm, self.rules = space, space.asm, rules
        asm, self.address = space.asm, space.asm.cells(Network.SIZE)
        first = asm.cells(len(rules) * Batch.SIZE)
        self.linking = [
            BatchInstances(space, rule, first + k * Batch.SIZE) for k, rule in enumerate(_leaves_first(rules))
        ]
        self.stores = list(dict.fromkeys(store for batch in self.linking for store in batch.stores))
        self.maximises = any(rule.maximises for rule in rules)
        self._is_contrasted = space.is_contrasted(rules[0])
        for batch in () if self.maximises or self._is_contrasted else barren_batches(self.linking):
            batch.barren = True
        self._solving = Solve(self.linking, self._detailed_modes(), min(space.shape.budget, ENDLESS))
        built = [Build(batch) for batch in self.linking if not batch.viewed]
        is_loopy = forecast.needs_graph(self._solving)
        if (is_loopy or space.shape.explaining) and space.shape.runs("slicing") and not self._solving.detailed & ALWAYS:
            self._solving.factors = slices.slice_of(self.linking)
        if is_loopy:
            asm.heap += min(GRAPH_CELLS * sum(batch.most * len(batch.stores) for batch in self.linking), MOST_RESERVED)
        self.steps: list[BatchStep] = [*map(Instantiate, self.linking), *built, self._solving]
        members = asm.cells(len(self.stores) * Member.SIZE)
        self.members = {store: members + k * Member.SIZE for k, store in enumerate(self.stores)}
        for store in self.stores:
            self._write_member(store)
        self._unit = asm.fields(asm.cells(Member.SIZE), Member, BELIEFS=ONE, SUPPORTS=asm.span(0, 1))
        for batch in self.linking:
            self._write_batch(batch)
        always = [batch.record for batch in self.linking if not batch.branch]
        believing = reduce(or_, (store.belief_modes for store in self.stores))
        width, arity = max(store.columns.size for store in self.stores), max(len(rule.condacts) for rule in rules)
        asm.fields(
            self.address,
            Network,
            MEMBERS=members,
            MEMBERS_END=members + len(self.stores) * Member.SIZE,
            BATCHES=(slots := asm.integers(*always, *[0] * (len(rules) - len(always)))),
            BATCHES_END=slots + len(always),
            ARITHMETIC=MAXIMISING if self.maximises else PLAIN,
            BUDGET=self._solving.budget,
            ARITY=arity,
            IS_PAIRWISE=self._solving.is_pairwise,
            CHAIN=slices.write_chain(asm, self._solving.factors),
            DETAILED_MODES=self._solving.detailed,
            BELIEF_MODES=believing,
            BACKWARD_MODES=reduce(
                or_, (LEARNING * (b.rule.teaches or b.is_contrasted) | b.needs for b in self.linking), believing
            ),
            IS_QUIET=self.is_quiet,
            IS_PLATE=is_plate(rules),
            HAS_FIXED_NORMALISER=self._has_fixed_normaliser(),
            WIDTH=width,
            WORK=asm.cells(4 * width),
            PACKED=asm.cells(min(MOST_PACKED, width**2)),
            AXES=asm.cells(ITEMS + (MOST_AXES + arity) * Axis.SIZE),
            SENDING=asm.cells(explaining.Sending.SIZE + arity * explaining.Axis.SIZE),
            VIEW=asm.cells(View.SIZE + ITEMS + arity * Axis.SIZE),
            VERSION=1,
        )

    def _detailed_modes(self) -> int:
        """The modes in which beliefs alone will not do."""
        modes = reduce(or_, (b.needs for b in self.linking if not b.viewed), 0)
        return modes | ALWAYS * any(store.reals or store.measure for store in self.stores)

    @property
    def is_quiet(self) -> bool:
        boxes = [batch for batch in self.linking if not batch.is_listed]
        barren = not self.maximises and len(barren_batches(boxes, without_actions=True)) == len(boxes)
        is_told = self._is_contrasted or any(batch.key for batch in self.linking)
        return barren and not is_told and self.space.shape.runs("demand")

    def _has_fixed_normaliser(self) -> bool:
        steady = not any(store.reals or store.growing_columns for store in self.stores)
        fixed = all(b.barren or b.is_constant for b in self.linking)
        return steady and fixed and all(store.has_only_percepts for store in self.stores)

    def _write_member(self, store: OpenRows) -> None:
        asm, lengths = self.asm, [store.extents.live(store.domains[position]) for position in store.rows.positions]
        only_barren = all(batch.barren for batch in self.linking if store in batch.stores)
        if store.columns.size <= LONGEST_DENSE_ROW and not (store.reals or store.growing_columns or store.prior):
            store.content.drop_supports()
        store.member = asm.code[store.table + rows.MEMBER] = self.members[store]
        asm.fields(
            self.members[store],
            Member,
            NETWORK=self.address,
            DISTRIBUTION=store.table,
            WIDTH=store.columns.size,
            BELIEFS=store.content.data,
            HAS_ONLY_PERCEPTS=store.has_only_percepts,
            LOCAL=store.local,
            NARROWED=store.narrowed,
            NODES=asm.cells(store.rows.size * Whereabouts.SIZE, store.name),
            CHOICES=asm.cells(store.rows.size * viterbi.Choice.SIZE, store.name),
            BELIEF_MODES=store.belief_modes,
            LENGTHS=(start := asm.integers(*lengths)),
            LENGTHS_END=start + len(lengths),
            IS_BARREN=only_barren and store.has_only_percepts and not (store.reals or store.measure),
        )

    def _write_condacts(self, batch: BatchInstances) -> dict[int | None, int]:
        """The address of each one's record. The last is innermost, and one on the unit row pads out a unary batch."""
        asm, count = self.asm, len(batch.stores)
        first = asm.cells((count + 1) * Condact.SIZE)
        order = sorted(range(count), key=lambda condact: -batch.row_strides[condact])
        for place, condact in enumerate(order):
            asm.fields(
                first + place * Condact.SIZE,
                Condact,
                MEMBER=self.members[batch.stores[condact]],
                COORDINATE=ROWS + condact,
                STRIDE=batch.row_strides[condact],
                SCALE_STRIDE=batch.scale_strides[condact] if batch.scale_strides else 0,
                HAS_CHILD=condact in batch.child_condacts or not batch.is_directed,
            )
        asm.fields(first + count * Condact.SIZE, Condact, MEMBER=self._unit)
        return {condact: first + place * Condact.SIZE for place, condact in enumerate(order)} | {None: 0}

    def _write_box(self, batch: BatchInstances, box: dict[str, range]) -> None:
        """The variable that moves the rows least, but does move them, is innermost. With none, a stand-in is."""
        asm, corner = self.asm, {name: span.start for name, span in box.items()}
        origins = batch.coordinates_at(corner)
        strides = {
            name: [a - b for a, b in zip(batch.coordinates_at(corner | {name: corner[name] + 1}), origins, strict=True)]
            for name in box
        }
        names = [name for name in box if len(box[name]) != 1 or batch.bounds_of(name)]
        names.sort(key=lambda name: (len(box[name]) > 1, -(max(strides[name][ROWS:-1]) or ENDLESS)))
        size = Dimension.SIZE + len(origins)
        first = asm.fields(asm.cells(max(len(names), 1) * size), Dimension, HIGH=1)
        for place, name in enumerate(names):
            bounds = batch.bounds_of(name)
            start = asm.cells(len(bounds) * Bound.SIZE)
            for k, (live, shift) in enumerate(bounds):
                asm.fields(start + k * Bound.SIZE, Bound, RANGE=live, SHIFT=shift)
            at, end = first + place * size, start + len(bounds) * Bound.SIZE
            asm.fields(at, Dimension, LOW=box[name].start, HIGH=box[name].stop, BOUNDS=start, BOUNDS_END=end)
            asm.preset(at + Dimension.SIZE, *strides[name])
            batch.dimensions[name] = at
        end = first + max(len(names), 1) * size
        asm.fields(batch.record, Batch, DIMENSIONS=first, DIMENSIONS_END=end, ORIGINS=asm.integers(*origins))

    def _write_batch(self, batch: BatchInstances) -> None:
        if batch.box is not None and not batch.is_gated and not any(map(batch.bounds_of, batch.box)):
            refuse_if_many(batch.rule, batch.most)
        asm, function, condacts = self.asm, batch.function, self._write_condacts(batch)
        purpose = f"the factor of {batch.rule.name}"
        asm.fields(
            batch.record,
            Batch,
            NETWORK=self.address,
            CONDACTS=min(filter(None, condacts.values())),
            ARITY=len(batch.stores),
            SPAN=batch.span,
            COPY=asm.cells(batch.span, purpose),
            IS_BUILT=not batch.viewed,
            NEEDS=0 if batch.viewed else batch.needs,
            TARGETED=condacts[batch.targeted],
            CHILD=condacts[batch.child if batch.viewed or batch.barren else None],
            IS_BARREN=batch.barren,
            ROLE=batch.role,
            ENTRY_SIZE=batch.entry_size * batch.is_listed,
            STAGED=batch.staged,
            IS_DISPATCHED=batch.branch is not None,
            BUILDS_COUNTS=batch.is_contrasted and not batch.viewed,
        )
        if batch.box is not None and not batch.is_listed:
            self._write_box(batch, batch.box)
        if batch.viewed and function:
            asm.fields(
                batch.record,
                Batch,
                CELLS=function.cells,
                INCOMING=asm.cells(batch.span * bool(batch.needs), purpose),
                FUNCTION=function.table * batch.rule.teaches,
                COUNTS_OBSERVED=batch.counts_observed,
                POOL=asm.cells(2 * batch.span, purpose) if batch.pools else 0,
                SCALES=(function.rows + teaching.SCALE) * function.scaled,
                SCALE_STEP=teaching.ROW_FIELDS,
                ROW_WIDTH=function.width,
                COUNTS=function.slopes
                if batch.is_contrasted
                else function.totals * batch.rule.teaches * self._fits_at_once,
            )

    @property
    def _teachers(self) -> list[BatchInstances]:
        """The batches whose functions are read in place, and learn as distributions."""
        return [b for b in self.linking if b.viewed and b.rule.teaches and b.function and b.function.table]

    @property
    def _fits_at_once(self) -> bool:
        """Whether all that the teachers want in a fit is their expected counts, which a forest gives in one pass."""
        plain = all(
            b.function and b.function.totals and b.targeted is None and b.child is not None for b in self._teachers
        )
        return plain and not (self.maximises or self._is_contrasted)

    def build(self) -> None:
        """Encode the steps. The instances are counted once they are all there, before any factor is built."""
        if any(batch.branch for batch in self.linking):
            self.asm.attribute(self.linking[0].rule)
            self.asm.do(batches.empty_lists, self.address)
        for step in (step for step in self.steps if not isinstance(step, Solve)):
            self.asm.attribute(step.batch.rule)
            if isinstance(step, Build) and step.batch.key:
                self.asm.do(lookups.build, step.batch.lookup, self.space.matched[step.batch.rule.name])
            elif isinstance(step, Build):
                with self.space.agenda.on_branch(step.batch.branch):
                    factors.build_factors(step.batch)
            else:
                step.batch.write_list()
                if step.batch is self.linking[-1]:
                    self.asm.do(solving.begin, self.address)

    def count(self, perceiving: bool) -> None:
        """Add to the slopes of the contrasted factors, or without the percepts subtract from them."""
        self.asm.attribute(self.linking[-1].rule)
        self.asm.do(expectations.add_perceived if perceiving else expectations.subtract_unperceived, self.address)

    def solve(self) -> None:
        if self.space.shape.decoding:
            with self.asm.block():
                self.asm.test(op.when, DECODING)
                self.asm.do(viterbi.decode, self.address)
        self.asm.do(solving.solve, self.address)

    def describe(self) -> list[str]:
        return [forecast.describe(self._solving, self.maximises)]

    def listing(self) -> Iterator[str]:
        yield f"batched network of {', '.join(store.name for store in self.stores)}:"
        yield from (line for step in self.steps for line in lines_of(step))

    def teach(self) -> None:
        if self._teachers:
            self.asm.attribute(self._teachers[0].rule)
            with self.asm.block():
                if self._fits_at_once:
                    self.asm.test(expectations.add_on_forest, self.address, passing=False)
                self.asm.do(views.teach_batched, self.address)
