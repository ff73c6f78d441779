"""SIGTERM and SIGHUP, turned into Ctrl-C so that a command keeps its work and ends its workers."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# The signals that have asked this process to end, in order.
received: list[int] = []


@contextmanager
def as_ctrl_c() -> Iterator[None]:
    """A signal that the process was started to ignore, as by nohup, stays ignored."""
    received.clear()
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    first = threading.Lock()

    def stop(number: int, _frame: object = None) -> None:
        # These signals often come twice, and a second Ctrl-C would abandon the saving.
        if number in numbers and first.acquire(blocking=False):
            received.append(number)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    with ExitStack() as stack:
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as it is for a script's background job
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, _interrupt_if_asked))
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, stop))
        # Python runs no handler during a long cycle, but it does write the signal's number to this pipe.
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        stack.callback(os.close, writing)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing))
        threading.Thread(target=_listen, args=(reading, stop), daemon=True).start()
        yield


def _listen(pipe: int, stop: Callable[[int], None]) -> None:
    with open(pipe, "rb", buffering=0) as stream:
        while byte := stream.read(1):
            stop(byte[0])


def _interrupt_if_asked(_number: int, _frame: object) -> None:
    if received:
        raise KeyboardInterrupt
