"""A program with one agent's memory."""

from __future__ import annotations

import os
import struct
import weakref
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sigma.compiler.backend.memory import MAX_MEMORY
from sigma.compiler.program import RESERVED_HEAP, Program
from sigma.errors import LimitError
from sigma.piecewise.value import Cells
from sigma.vm import header, input_buffer, requests
from sigma.vm.entry import entry
from sigma.vm.storage.memory import ROOM, START, USED

if TYPE_CHECKING:
    from sigma.compiler.extension import Extension

# A heap that is too small becomes this many times what is wanted: the first for which there is memory.
HEAP_GROWTHS = 4, 2, 1.25
# A task that outgrows its heap is begun again. So from this size on it gets far more, where unused pages cost nothing.
LEAST_RESERVING = 2**21
# Memory of more cells than the first is copied only where its pages, of the second, have been written.
COPIED_WHOLE, PAGE_CELLS = 2**16, 512

_RECORD = struct.Struct("qqqd")
_OUTPUT_START, _OUTPUT_USED = header.OUTPUT + START, header.OUTPUT + USED
_UNPACK = [struct.Struct(f"{count}d").unpack_from for count in range(16)]
END = bytes(_RECORD.size)


def record(kind: int, target: int = 0, row: int = 0, column: int = 0, weight: float = 0.0) -> bytes:
    """One record of the input buffer."""
    return _RECORD.pack(target * input_buffer.KINDS + kind, row, column, weight)


def records(
    kind: ArrayLike, target: ArrayLike, row: ArrayLike, column: ArrayLike, weight: ArrayLike
) -> NDArray[np.int64]:
    """Many records at once, as [..., 4] words."""
    head = np.asarray(target, np.int64) * input_buffer.KINDS + np.asarray(kind, np.int64)
    words = np.empty((*np.broadcast(head, row, column, weight).shape, 4), np.int64)
    words[..., 0], words[..., 1], words[..., 2] = head, row, column
    words.view(np.float64)[..., 3] = weight
    return words


def integer(value: int) -> float:
    """The weight of a record that sets a cell to an integer."""
    return struct.unpack("d", struct.pack("q", value))[0]


def request(task: int, mode: int = 0) -> int:
    return with_mode(task, mode | header.ALWAYS)


def with_mode(request: int, mode: int) -> int:
    return request | requests.TASKS * mode


def has_mode(request: int, mode: int) -> bool:
    return request // requests.TASKS & mode != 0


_READ = request(requests.READ)


def _written(cells: NDArray[np.int64]) -> list[list[int]]:
    """The runs of pages that are not all 0. To copy the others would make them cost memory."""
    used = np.bitwise_or.reduceat(cells, np.arange(0, len(cells), PAGE_CELLS)) != 0
    edges = np.flatnonzero(np.diff(used, prepend=False, append=False)) * PAGE_CELLS
    return edges.clip(max=len(cells)).reshape(-1, 2).tolist()


def _may_reserve() -> bool:
    """Unused pages do count on Windows, and against `ulimit -v`, which clusters often set."""
    if os.name != "posix":
        return False
    import resource

    return resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY


class Machine:
    __slots__ = ("_spare", "code", "enter", "memory", "program", "reals", "words")

    def __init__(self, program: Program, memory: NDArray[np.int64] | None = None) -> None:
        self.program, self.code, self.enter = program, program.code, entry(program.modules)
        self._take(program.new_memory() if memory is None else memory)

    def _take(self, memory: NDArray[np.int64]) -> None:
        self.memory, self.reals = memory, memory.view(np.float64)
        self.words = memory.data  # the quickest way to read one cell
        self._spare: tuple[memoryview, weakref.ref[Any]] | None = None

    @property
    def fault(self) -> int:
        return self.memory.item(header.FAULT)

    @property
    def bytes_held(self) -> int:
        """Of a large memory, what lies past the top of the heap costs nothing."""
        return self.memory.itemsize * max(self.words[header.HEAP_TOP], min(len(self.memory), COPIED_WHOLE))

    def copy(self) -> Machine:
        return Machine(self.program, self._copied(len(self.memory)))

    def _copied(self, size: int) -> NDArray[np.int64]:
        """The cells in use. A message can be several times as large as all the rest, and never outlasts its task."""
        start, top = self.words[header.MESSAGE + START], self.words[header.HEAP_TOP]
        end = start + self.words[header.MESSAGE + ROOM]
        memory = self.program.zeros(size)
        for part in (slice(start), slice(end, top)):
            old, new = self.memory[part], memory[part]
            for low, high in _written(old) if len(old) > COPIED_WHOLE else [(0, len(old))]:
                new[low:high] = old[low:high]
        return memory

    def perform(self, records: bytes, task: int, count: int = 1) -> int:
        """Do a task of at most one cycle, with as much heap as it takes."""
        while (
            result := self.enter(self.code, self.memory, records, task, count)
        ) == requests.FAILED and self.make_room():
            pass
        return result

    def make_room(self) -> bool:
        """Enlarge the heap, if that is what the last task lacked."""
        if self.fault != header.NO_ROOM:
            return False
        wanted = self.memory.item(header.HEAP_TOP) + self.memory.item(header.FAULT_DETAIL)
        origin = self.program.origin_of(self.memory.item(header.FAULT_AT)) or "this cycle"
        if wanted > MAX_MEMORY // 2:
            raise LimitError(f"{origin} makes more tuples than can be held: it needs over {wanted * 8 >> 30} GB")
        heaps = [int(growth * (wanted - self.program.size)) for growth in HEAP_GROWTHS]
        for heap in [RESERVED_HEAP] * (LEAST_RESERVING <= heaps[0] < RESERVED_HEAP and _may_reserve()) + heaps:
            with suppress(MemoryError):
                self.resize(min(self.program.size + heap, MAX_MEMORY))
                return True
        raise LimitError(f"{origin} makes more tuples than there is memory for: over {wanted >> 17:,} MB")

    def resize(self, size: int) -> None:
        self._take(self._copied(size))
        self.memory[header.HEAP_END] = size

    def load(self, extension: Extension) -> None:
        """Put the memory of some added conditionals at the top of the heap, and go on with their program."""
        if extension.end > len(self.memory):
            self.resize(2 * extension.end)
        for index, bits in extension.image:
            self.memory[index] = bits
        self.memory[header.HEAP_TOP] = extension.end
        self.program, self.code = extension.program, extension.program.code
        self.enter = entry(self.program.modules)

    def forget_undo_log(self) -> None:
        self.memory[self.memory.item(header.UNDO_LOG) + USED] = 0

    def output(self) -> NDArray[np.float64]:
        start = self.words[_OUTPUT_START]
        return self.reals[start : start + self.words[_OUTPUT_USED]].copy()

    def large_output(self) -> NDArray[np.float64]:
        start, cells = self.words[_OUTPUT_START], self.spare_cells(self.words[_OUTPUT_USED])
        cells[:] = self.reals[start : start + len(cells)]
        return cells

    def spare_cells(self, count: int) -> NDArray[np.float64]:
        """Those given last time, if they have been let go. To fill new pages costs as much as to smooth a chain."""
        is_free = self._spare and self._spare[1]() is None and count <= len(self._spare[0]) <= 2 * count
        buffer = self._spare[0] if self._spare and is_free else np.empty(count).data
        cells = np.frombuffer(buffer, count=count)  # which every view of it keeps alive
        self._spare = buffer, weakref.ref(cells)
        return cells

    def brief_output(self) -> Cells:
        """A few cells are quicker to copy, and to read, as a tuple."""
        used = self.words[_OUTPUT_USED]
        return _UNPACK[used](self.words, 8 * self.words[_OUTPUT_START]) if used < len(_UNPACK) else self.output()

    def read(self, routine: int) -> NDArray[np.float64]:
        self.perform(END, _READ, routine)
        return self.output()

    def export(self, predicate: str) -> NDArray[np.float64]:
        source = self.program.exports[predicate]
        return self.reals[source].copy() if isinstance(source, slice) else self.read(source)

    def sizes(self) -> dict[str, int]:
        """The size of each growing type, the unmet symbol included."""
        return {name: self.memory.item(live + 1) for name, live in self.program.extents.growing.items()}
