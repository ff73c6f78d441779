"""A forked process has none of its parent's other threads, so an agent that one of them is using must be at rest."""

from __future__ import annotations

import os
import time
from threading import Lock, RLock
from typing import Any
from weakref import WeakValueDictionary

from sigma.errors import SigmaError

# A call may never return, so a fork waits no longer than this.
MOST_SECONDS = 5.0

under_way = Lock()
_agents: WeakValueDictionary[int, Any] = WeakValueDictionary()
_paused: set[int] = set()
_held: list[Any] = []


def lock_for(agent: object) -> Any:
    _agents[id(agent)] = agent
    return RLock()


def pause(agent: object) -> None:
    """Wait, between two cycles of a run, until the fork has been made."""
    try:
        _paused.add(id(agent))
        with under_way:
            _paused.remove(id(agent))  # before the next fork can look
    finally:
        _paused.discard(id(agent))


class _Torn:
    """The lock of an agent that was copied in the middle of a call."""

    def __enter__(self) -> None:
        raise SigmaError("another thread was using this agent when the process forked; start processes before threads")

    def __exit__(self, *_: object) -> None:
        pass

    acquire, release = __enter__, __exit__


def _living() -> list[Any]:
    """Other threads may be making agents, so this works from a copy."""
    agents = (reference() for reference in _agents.valuerefs())
    return [agent for agent in agents if not isinstance(getattr(agent, "_lock", _Torn()), _Torn)]


def _take_turns() -> None:
    under_way.acquire()
    deadline = time.monotonic() + MOST_SECONDS
    for agent in _living():
        while id(agent) not in _paused:
            if agent._lock.acquire(timeout=0.01):
                _held.append(agent._lock)
                break
            if time.monotonic() > deadline:
                break


def _release() -> None:
    while _held:
        _held.pop().release()
    under_way.release()


def _renew_locks() -> None:
    for agent in _living():
        if agent._lock.acquire(blocking=False):
            agent._lock.release()
        else:
            agent._lock = RLock() if id(agent) in _paused else _Torn()
    _paused.clear()
    _release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_turns, after_in_parent=_release, after_in_child=_renew_locks)
