"""A planned program: immutable, and shared by every agent that has its model and shape."""

from __future__ import annotations

import gc
import mmap
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler import passes
from sigma.compiler.backend.memory import CACHE_LINE
from sigma.compiler.planner import Planner
from sigma.compiler.shape import Shape
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore, OpenRows
from sigma.garbage import uncollected
from sigma.graph.factor_graph import FactorGraph, Node
from sigma.language.model import Model
from sigma.vm import header
from sigma.vm.entry import DENSITIES

# Cells of heap that an agent starts with. It grows when a cycle needs more.
FIRST_HEAP = 1024
# Up to this many cells, a new agent copies a ready image of memory.
LARGEST_IMAGE = 2**15
MANY_ROW_CELLS = 2**21
HUGE_PAGE_CELLS = 2**18
RESERVED_HEAP = 2**26
PROGRAMS_KEPT = 4
# Python times its collections by objects, not bytes, so dropped models with this many entries would pile up.
WORTH_COLLECTING = 2**20


class Program:
    """The executable: code, an image of memory, and a table of symbols, by which the runtime finds its way in both."""

    def __init__(self, model: Model, shape: Shape) -> None:
        self.model, self.shape = model, shape
        self.space = Space(FactorGraph(model, shape.passes), shape)
        self.planner = Planner(self.space)
        self.witnesses = passes.Witnesses(self.planner) if shape.explaining else None
        space, planner = self.space, self.planner
        self.graph, self.stores, self.functions = space.graph, space.stores, space.functions
        self.extents, self.parameters = space.extents, space.parameters
        self.exports, self.exported, self.growths = planner.exports, planner.exported, planner.growths
        self.clear_closed, self.redraw = planner.clear_closed, planner.redraw
        self.code, self.modules = space.asm.encoder.words(), space.asm.encoder.modules()
        if any(function.reals for function in space.functions.values()):
            self.modules |= DENSITIES
        self.matched: Mapping[str, int] = self.space.matched  # where each conditional notes that it has matched
        self.size = self.space.asm.size
        self._initial = self.space.asm.initial_memory()
        self.shared: dict[str, Any] = {}  # what agents work out about it, once for all of them

    @property
    def is_extended(self) -> bool:
        return len(self.matched) > len(self.space.graph.rules)

    def new_memory(self) -> NDArray[np.int64]:
        if self.size > LARGEST_IMAGE:
            return self._lay_out()
        memory = self.zeros(len(self._image))
        memory[:] = self._image
        return memory

    def zeros(self, size: int) -> NDArray[np.int64]:
        if size - self.size >= RESERVED_HEAP and not self.is_sparse:  # NumPy would report it all as in use
            return zeroed_cells(size, True, [slice(0, size)])
        return zeroed_cells(size, self.is_sparse, (index for index, _ in self._initial if isinstance(index, slice)))

    @cached_property
    def memories(self) -> list[FactStore]:
        return [store for store in self.stores.values() if isinstance(store, FactStore) and store.predicate.declarative]

    @cached_property
    def is_sparse(self) -> bool:
        """Whether it has much room for rows, most of which a cycle never writes."""
        return sum(store.size for store in self.stores.values() if isinstance(store, OpenRows)) >= MANY_ROW_CELLS

    @cached_property
    def _image(self) -> NDArray[np.int64]:
        return self._lay_out()

    def _lay_out(self) -> NDArray[np.int64]:
        spare = self.size // (2 if self.is_sparse else 8)  # a sparse heap costs nothing until it is used
        memory = self.zeros(self.size + FIRST_HEAP + spare + self.space.asm.heap)
        for index, bits in self._initial:
            memory[index] = bits
        memory[[header.HEAP_TOP, header.HEAP_END]] = self.size, len(memory)
        memory[[header.UNDO_LOG, header.UNSOLVED]] = header.UNDO_LOGS[0], 1
        return memory

    def node_at(self, instruction: int) -> Node | None:
        nodes = self.space.asm.encoder.nodes
        return nodes[bisect_right(nodes, instruction, key=lambda pair: pair[0]) - 1][1]

    def origin_of(self, instruction: int) -> str:
        """The conditional, predicate or function that an instruction belongs to."""
        return node.owner if (node := self.node_at(instruction)) else ""


def zeroed_cells(size: int, sparse: bool, tables: Iterable[slice] = ()) -> NDArray[np.int64]:
    """Memory that starts on a cache line, and costs nothing until it is written. All of its `tables` will be."""
    if sparse:  # NumPy would ask for huge pages, in which one cell costs 2 MB
        with suppress(OSError):
            pages = mmap.mmap(-1, 8 * size, access=mmap.ACCESS_COPY)
            for table in (table for table in tables if table.stop - table.start >= HUGE_PAGE_CELLS):
                with suppress(AttributeError, OSError):  # only Linux has them
                    start = 8 * table.start // mmap.PAGESIZE * mmap.PAGESIZE
                    pages.madvise(mmap.MADV_HUGEPAGE, start, 8 * table.stop - start)
            return np.frombuffer(pages, np.int64)
    cells = np.zeros(size + CACHE_LINE, np.int64)
    return cells[-(cells.__array_interface__["data"][0] // 8) % CACHE_LINE :][:size]


def program_for(model: Model, shape: Shape) -> Program:
    """The programs last used are kept with their model, and go when it does."""
    programs: dict[Shape, Program] = vars(model).setdefault("_programs", {})
    if (last := [*programs.values()][-1:]) and last[0].shape is shape:  # which spares hashing it
        return last[0]
    program = programs.pop(shape, None) or _plan(model, shape)
    programs[shape] = program
    for old in list(programs)[:-PROGRAMS_KEPT]:
        programs.pop(old, None)
    return program


def _plan(model: Model, shape: Shape) -> Program:
    if gc.isenabled() and sum(function.table.values.size for function in model.functions.values()) > WORTH_COLLECTING:
        gc.collect()
    with uncollected():
        return Program(model, shape)
