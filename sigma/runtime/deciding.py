"""Running an agent until it has decided what to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sigma import runtime
from sigma.runtime.checkpoint.snapshot import stored_bytes
from sigma.runtime.driving import Driver
from sigma.runtime.guarding import exclusive
from sigma.runtime.last_cycle import LastCycle
from sigma.runtime.machine import END, with_mode
from sigma.runtime.percepts.calls import Percepts, calls_of, parts_of
from sigma.runtime.percepts.reading import Call
from sigma.vm import header, requests

# So many cycles of thought are run before Python has a turn.
CYCLES_AT_ONCE = 2**14


class Decider(Driver):
    @exclusive
    def decide(self, percepts: Percepts = None, /, **named: Any) -> Any:
        """Run until the real state has an operator, and give that, or None if the agent halts or has nothing to choose.

        Closed percepts are stored once, and open ones hold in each cycle.
        """
        waiting, operator = self._pending, self.step(percepts, **named)
        if operator is None and not self._has_halted:
            calls = [*waiting.values(), *calls_of(percepts, named, self.model)]
            operator = self._think(calls) if self._core.mind else self._wait(calls)
        return None if self._has_halted else operator

    @property
    def _has_halted(self) -> bool:
        return bool(self._core.machine.words[header.HALTED])

    def _think(self, calls: Sequence[Call]) -> Any:
        """The machine repeats the last cycle's percepts by itself, and returns only for chunks to be made."""
        core, column, task = self._core, requests.NO_OPERATOR, with_mode(self._task, header.REPEATING)
        assert self._last
        machine, records = self._last.machine, self._last.records
        while core.mind and not (column >= 0 or self._has_halted or core.mind.is_idle):
            if core.machine is not machine:
                records, machine = core.prepare([core.items(calls)], learning=True)[0] + END, core.machine
            before = machine.words[header.CYCLE]
            try:
                column = machine.enter(machine.code, machine.memory, records, task, CYCLES_AT_ONCE)
            finally:
                if machine.words[header.CYCLE] != before:
                    self._last = LastCycle(machine, records, task)
                self._last.intact = not machine.fault
                self._reflect(lambda _: calls)
            if column == requests.FAILED and not core.adapt():
                raise runtime.cycle_error(machine, core.vocabulary.now())
        return core.operators[column] if column in core.operators else core.operator(column)

    def _wait(self, calls: Sequence[Call]) -> Any:
        """An agent with no impasses goes on for as long as its memory changes."""
        (*earlier, last), before = parts_of(calls, self._core, closed=False) or [{}], None
        while not self._has_halted:
            now = None if self._core.machine.words[header.STALE] else stored_bytes(self._core.machine)
            if now is not None and now == before:
                break
            before, self._pending = now, dict(enumerate(earlier))
            if (operator := self.step(last)) is not None:
                return operator
        return None
