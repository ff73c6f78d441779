"""What Python keeps of a reflective agent: its chunks, and the percepts that its substates see."""

from __future__ import annotations

import copy
from collections.abc import Container, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError
from sigma.language.checking.reflection import CHOICE
from sigma.language.model import Model
from sigma.runtime.checkpoint.snapshot import Learned, Memory, Thought, capture
from sigma.runtime.machine import END, Machine, record, request
from sigma.runtime.percepts.reading import Call
from sigma.runtime.reflection.encoding import Path, queries_of
from sigma.runtime.reflection.generalising import generalised
from sigma.runtime.reflection.lessons import Lesson, Teacher
from sigma.runtime.reflection.rules import Rules
from sigma.text import counted, some
from sigma.vm import header, input_buffer, requests
from sigma.vm.records import packed
from sigma.vm.reflection import chunks, records, tracing
from sigma.vm.reflection.records import NO_OPERATOR, Frame, Reflection
from sigma.vm.storage.memory import START, USED

_STORE = request(requests.STORE)


class Stack:
    """A view of a machine's substates."""

    def __init__(self, machine: Machine) -> None:
        assert machine.program.planner.reflector
        self.machine, self.reflector = machine, machine.program.planner.reflector

    def __getitem__(self, field: int) -> int:
        return self.machine.words[self.reflector.record + field]

    def buffer(self, field: int) -> np.ndarray:
        return self.machine.memory[self[field + START] :][: self[field + USED]]

    def frames(self) -> Iterator[np.ndarray]:
        """From the deepest up, each with the operators that follow it."""
        stack, offset = self.buffer(Reflection.STACK), self[Reflection.FRAME]
        for _ in range(self[Reflection.DEPTH]):
            yield stack[offset : offset + Frame.SIZE + stack[offset + Frame.COUNT]]
            offset = stack[offset + Frame.PARENT]

    def call(self, routine: int, message: Sequence[int] = ()) -> bytes:
        """Gives the input buffer that did it."""
        words = np.zeros(-(-len(message) // input_buffer.RECORD) * input_buffer.RECORD, np.int64)
        words[: len(message)] = message
        target, length = self.reflector.record + Reflection.MESSAGE, len(words) // input_buffer.RECORD
        sent = record(input_buffer.WORDS, target, len(message), length) + words.tobytes()
        self.machine.perform(sent := sent + record(input_buffer.CALL, routine) + END, _STORE)
        return sent

    def real(self) -> Machine:
        """The machine as it would be if the substates ended now."""
        if not self[Reflection.DEPTH]:
            return self.machine
        Stack(machine := self.machine.copy()).call(self.reflector.abandon)
        return machine


class Mind:
    """`held` has the percepts of `held_at`, the cycle that met the outermost impasse."""

    def __init__(self, machine: Machine, learned: Sequence[Learned]) -> None:
        self.stack, self.held = Stack(machine), list[Call]()
        self.held_at = self._learned_at = 0
        self.learned: list[Learned] = []
        self._variables: list[list[int]] = []  # of each chunk, in the order in which the machine binds them
        self._lessons: dict[int, Lesson] = {}  # of the substates of this thought, by the cycles that made them
        self._teacher: Teacher | None = None
        numbers = (each.chunk.name.removeprefix("Chunk-") for each in learned)
        self._number = max((int(number) for number in numbers if number.isdecimal()), default=0)
        for each in learned:
            if all(entry.predicate in self.stack.reflector.parts for entry in each.chunk.conditions):
                self._add(each)
                machine.forget_undo_log()

    def copy(self, machine: Machine) -> Mind:
        twin = copy.copy(self)
        twin.stack, twin.learned, twin._variables = Stack(machine), list(self.learned), list(self._variables)
        twin._lessons, twin._teacher = dict(self._lessons), None
        return twin

    @property
    def depth(self) -> int:
        return self.stack[Reflection.DEPTH]

    @property
    def is_idle(self) -> bool:
        """Whether the last cycle left the real state as it was, with nothing to choose."""
        return bool(self.stack[Reflection.IDLE]) and not self.depth

    @property
    def has_lesson(self) -> bool:
        return self._learned_at != self.stack[Reflection.LESSON_AT] == self.stack.machine.words[header.CYCLE]

    def rests_on(self, parameters: Container[str]) -> bool:
        return any(name in parameters for each in self.learned for name, _ in each.chunk.parameters)

    @property
    def rules(self) -> Rules:
        shared = self.stack.machine.program.shared
        return shared.get("rules") or shared.setdefault("rules", Rules(self.stack.reflector))

    def _add(self, learned: Learned) -> bytes:
        path = Path(self.rules, learned.chunk, len(self.learned))
        self.learned.append(learned)
        self._variables.append(list(path.variables))
        return self.stack.call(self.stack.reflector.insert, path.words)

    def learn(self, model: Model) -> list[bytes]:
        """Make chunks of the trace that the last cycle left, if it did. Gives the input buffers that added them."""
        stack, now = self.stack, self.stack.machine.words[header.CYCLE]
        if not self.has_lesson:
            return []
        self._learned_at = now
        teacher = self._teacher = self._teacher or Teacher(self.rules)
        moments = teacher.contents.read_from(
            stack.machine, stack.buffer(Reflection.TRACE)[stack[Reflection.LESSON] :].tolist()
        )
        with np.errstate(all="ignore"):
            if stack[Reflection.EVENT] == records.SEARCHED_OUT:
                lessons = [(teacher.of_search(moment, model.parameters), moment) for moment in moments]
                lessons = [pair for pair in lessons if pair[0].actions is not None]
            else:
                lessons = [(teacher.of_substate(moments, model.parameters, self._nested), moments[0])]
                self._lessons[stack[Reflection.EVENT_DETAIL]] = lessons[0][0]
        self._lessons = self._lessons if self.depth else {}
        sent, made = [], set()
        for lesson, start in lessons:
            chunk = generalised(lesson, start, teacher.contents, self.rules, model)
            if chunk is None:
                break
            if lesson.actions is None:
                sent.append(stack.call(stack.reflector.insert, Path(self.rules, chunk, chunks.FUTILE).words))
            elif chunk not in made:
                made.add(chunk)
                chunk = replace(chunk, name=self._new_name(model), origin=self._origin(lesson, now))
                sent.append(self._add(Learned(chunk, now)))
        return sent

    def _origin(self, lesson: Lesson, now: int) -> str:
        detail = self.stack[Reflection.EVENT_DETAIL]
        if self.stack[Reflection.EVENT] == records.SEARCHED_OUT:
            return f"in cycle {now:,}, from a search of {counted(detail, 'state')}"
        return f"in cycle {now:,}, from the substate of cycle {detail:,}, through {some(lesson.conditionals, 8)}"

    def _new_name(self, model: Model) -> str:
        self._number += 1
        return self._new_name(model) if f"Chunk-{self._number}" in model.conditionals else f"Chunk-{self._number}"

    def _nested(self, kind: int, words: list[int]) -> Lesson | None:
        """What a substate within a trace depended on, or the chunk that stood in for one."""
        if kind == tracing.SUBSTATE:
            return self._lessons.get(words[0])
        chunk = self.learned[words[0]].chunk
        symbols = dict(zip(self._variables[words[0]], words[chunks.FIRST_BINDING :: chunks.BINDING], strict=True))
        queries = ((name, tuple(symbols.get(t, t) for t in terms)) for name, terms in queries_of(self.rules, chunk))
        return Lesson(frozenset(queries), frozenset(name for name, _ in chunk.parameters), ())

    # Saving

    def capture(self) -> tuple[Memory, Thought | None, list[Learned]]:
        """A thought is saved as its start and its length, since to think it again gives the same."""
        machine = self.stack.machine
        if not self.depth:
            return capture(machine), None, list(self.learned)
        *_, frame = (frame.tolist() for frame in self.stack.frames())
        indices, born = self.stack.reflector.parts[CHOICE].indices, frame[Frame.BORN]
        thought = Thought(
            kind=frame[Frame.KIND],
            operator=None if frame[Frame.OPERATOR] == NO_OPERATOR else indices(frame[Frame.OPERATOR]),
            candidates=[indices(column) for column in frame[Frame.SIZE :]],
            searches=bool(frame[Frame.SEARCHES]),
            settled=bool(frame[Frame.SETTLED]),
            tainted=bool(frame[Frame.TAINTED]),
            cycles=machine.words[header.CYCLE] - born,
            percepts=self.held,
        )
        Stack(start := machine.copy()).call(self.stack.reflector.rewind)
        return replace(capture(start), cycle=born), thought, [each for each in self.learned if each.cycle <= born]

    def begin(self, thought: Thought, percepts: bytes) -> None:
        """Put a saved thought back at its start."""
        fields = self.stack.reflector.parts[CHOICE].fields or ()

        def column(indices: Sequence[int]) -> int:
            if len(indices) != len(fields) or not all(
                0 <= i < size for i, (_, size) in zip(indices, fields, strict=True)
            ):
                raise DataError("the saved operators do not fit Selected")
            return sum(index * stride for index, (stride, _) in zip(indices, fields, strict=True))

        frame = packed(
            Frame,
            KIND=thought.kind,
            OPERATOR=NO_OPERATOR if thought.operator is None else column(thought.operator),
            COUNT=len(thought.candidates),
            SEARCHES=thought.searches,
            SETTLED=thought.settled,
            TAINTED=thought.tainted,
        )
        self.held, self.held_at = list(thought.percepts), self.stack.machine.words[header.CYCLE]
        self.stack.machine.perform(percepts, request(requests.HOLD))
        self.stack.call(self.stack.reflector.resume, [*frame, *map(column, thought.candidates)])
