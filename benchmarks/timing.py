"""Timing sides against each other: each in a process of its own, on one thread, taking turns."""

from __future__ import annotations

import json
import os
import pickle
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from benchmarks.trials import CHECKOUT, Side, Skipped

ONE_THREAD = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"),
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}
LEAST_REPEATS = 3
LAST_WORDS = 500  # characters of a traceback to show
ENOUGH_SECONDS = 10  # after which slow sides stop at the least number of repeats


class Failed(Exception):
    """A side raised an error, or ran out of time."""


@dataclass(frozen=True)
class Effort:
    repeats: int
    patience: float  # seconds to wait for any one reply


@dataclass
class Measure:
    answer: Any
    note: str = ""
    over_bound: bool = False
    samples: list[float] = field(default_factory=list)
    peak: int | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


class Worker:
    def __init__(self, name: str, process: subprocess.Popen[bytes], errors: Any, patience: float) -> None:
        self.name, self.process, self.errors, self.patience = name, process, errors, patience

    def ask(self, request: bytes) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        alarm = threading.Timer(self.patience, self.stop)
        alarm.start()
        try:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            line = self.process.stdout.readline()
        finally:
            alarm.cancel()
        if not line:
            raise Failed(f"{self.name}: {self.last_words()}")
        if "skipped" in (reply := json.loads(line)):
            raise Skipped(reply["skipped"])
        return reply

    def stop(self) -> None:
        """End the worker and any command that it has started."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)

    def last_words(self) -> str:
        if (status := self.process.wait()) < 0:
            return f"ended by signal {-status} (a reply may take {self.patience:g} s)"
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace").strip()[-LAST_WORDS:]


@contextmanager
def working(name: str, side: Side, patience: float) -> Iterator[Worker]:
    """A worker whose scratch files go when it does."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as errors:
        command, pipe = [side.python, "-m", "benchmarks.worker"], subprocess.PIPE
        environment = {**os.environ, **ONE_THREAD, "TMPDIR": scratch}
        try:
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, cwd=CHECKOUT, env=environment, process_group=0
            )
        except OSError as error:
            raise Skipped(f"{name} has no interpreter: {error}") from None
        with process:
            worker = Worker(name, process, errors, patience)
            try:
                yield worker
            finally:
                worker.stop()


def measure(sides: Mapping[str, Side], effort: Effort) -> dict[str, Measure]:
    """Warm each side up, which gives its answer, and then time them in turn."""
    with ExitStack() as stack:
        workers, measures = {}, {}
        for name, side in sides.items():
            workers[name] = stack.enter_context(working(name, side, effort.patience))
            measures[name] = Measure(**workers[name].ask(pickle.dumps(side.make)))
        deadline = time.monotonic() + ENOUGH_SECONDS
        for repeat in range(effort.repeats):
            if repeat >= LEAST_REPEATS and time.monotonic() > deadline:
                break
            for name, worker in workers.items():
                reply = worker.ask(b"\n")
                measures[name].samples.append(reply["seconds"])
                measures[name].peak = reply["peak"]
        return measures
