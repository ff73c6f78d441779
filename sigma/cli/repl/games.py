"""An environment that can be rewound. Few can be copied, so it is seeded again and given the same actions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

from msgspec import Struct

from sigma.agent import Agent
from sigma.errors import DataError
from sigma.interop.environments import Episodes, Game
from sigma.language.model import Pattern


class Position(Struct, frozen=True):
    """A game's attributes, and how many moves and episodes it had had."""

    attributes: dict[str, Any]
    moves: int
    episodes: int


class RewindableGame(Game):
    def __init__(self, agent: Agent, world: object) -> None:
        super().__init__(agent, world, Episodes())
        self._moves: list[Callable[[], Any]] = []  # each reset and step of the environment

    def run(
        self, agent: Agent, cycles: int | None, percepts: Sequence[Pattern], watch: Callable[[Agent], object] | None
    ) -> None:
        """Without a number of cycles, play to the end of the episode."""
        if percepts:
            raise DataError("with --env, percepts come from the environment; add to them with perceive")
        for _ in count() if cycles is None else range(cycles):
            self.cycle(agent)
            if watch:
                watch(agent)
            if agent.halted or (cycles is None and not self.in_episode):
                return

    def progress(self) -> list[str]:
        if self.in_episode:
            return [f"episode {len(self.played) + 1:,}", f"return {self.total:.6g} so far"]
        return [f"episode {len(self.played):,} ended with return {self.played.returns[-1]:.6g}"] if self.played else []

    def position(self) -> Position:
        return Position(dict(vars(self)), len(self._moves), len(self.played))

    def return_to(self, position: Position, agent: Agent) -> None:
        vars(self).update(position.attributes)
        for column in vars(self.played).values():
            del column[position.episodes :]
        if len(self._moves) > position.moves:
            del self._moves[position.moves :]
            for move in self._moves:
                self._guarded(agent, move)
        self.adopt(agent)

    def adopt(self, agent: Agent) -> None:
        """Go on with an agent whose model may be another."""
        fresh = Game(agent, self.world, self.played)
        self.action, self.senses = fresh.action, fresh.senses
        if self.in_episode:  # the senses retract the last observation from a closed fact, so they must know it
            self.senses.percepts(self.numbers, None, False)

    def _begin(self) -> Any:
        self._moves.append(partial(self.world.reset, seed=self.seed))
        return super()._begin()

    def _act(self, action: Any) -> tuple[Any, float, bool, bool]:
        outcome = super()._act(action)
        self._moves.append(partial(self.world.step, action))
        return outcome
