"""Going back: a copy of the agent is kept from before each run, and the part of the run that is wanted is repeated."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

from msgspec import Struct

from sigma.agent import Agent
from sigma.cli.repl.games import Position, RewindableGame
from sigma.errors import DataError
from sigma.language.model import Pattern
from sigma.text import counted

# The oldest copies go once there are more than this many, or they hold more than this. The newest always stays.
MOST_MARKS, MOST_BYTES = 1000, 2**28


class Mark(Struct, frozen=True):
    """An agent, and the percepts of each cycle of the run that it went on to. `game` is where its environment stood."""

    agent: Agent
    percepts: Sequence[Pattern]
    game: Position | None

    @property
    def size(self) -> int:
        return self.agent._core.machine.bytes_held


class Timeline:
    def __init__(self, agent: Agent, game: RewindableGame | None = None) -> None:
        self.agent, self.game = agent, game
        self.marks: deque[Mark] = deque(maxlen=MOST_MARKS)

    def run(self, cycles: int | None, percepts: Sequence[Pattern], watch: Callable[[Agent], object] | None) -> None:
        """A run that fails before its first cycle is done changes nothing."""
        mark = Mark(self.agent.fork(), percepts, self.game.position() if self.game else None)
        try:
            self._advance(cycles, percepts, watch)
        finally:
            if self.agent.cycle == mark.agent.cycle:
                self._return_to(mark)
            else:
                self._keep(mark)

    def _advance(
        self, cycles: int | None, percepts: Sequence[Pattern], watch: Callable[[Agent], object] | None = None
    ) -> None:
        if self.game:
            self.game.run(self.agent, cycles, percepts, watch)
        else:
            self.agent.run(cycles=cycles, perceive=percepts, watch=watch)

    def _return_to(self, mark: Mark) -> None:
        self.agent = mark.agent.fork()
        if self.game and mark.game:
            self.game.return_to(mark.game, self.agent)

    def _keep(self, mark: Mark) -> None:
        self.marks.append(mark)
        held = sum(each.size for each in self.marks)
        while held > MOST_BYTES and len(self.marks) > 1:
            held -= self.marks.popleft().size

    def rewind(self, cycles: int) -> None:
        """Go back to just before the last so many cycles began."""
        wanted = self.agent.cycle - cycles
        mark = next((mark for mark in reversed(self.marks) if mark.agent.cycle <= wanted), None)
        if mark is None:
            reach = self.agent.cycle - self.marks[0].agent.cycle if self.marks else 0
            raise DataError(f"rewind can go back {counted(reach, 'cycle')} from here, not {cycles:,}")
        self._return_to(mark)
        try:
            if wanted > self.agent.cycle:
                self._advance(wanted - self.agent.cycle, mark.percepts)
        finally:
            while self.marks and self.marks[-1].agent.cycle >= self.agent.cycle:
                self.marks.pop()
