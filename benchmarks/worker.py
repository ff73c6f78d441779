"""The process that runs one side: it reads a pickled function, and then answers each line of input with a time."""

from __future__ import annotations

import json
import os
import pickle
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.trials import Skipped, Trial

LEAST_SECONDS = 0.05  # a shorter sample is mostly noise
BYTES_PER_RSS = 1 if sys.platform == "darwin" else 1024


def timed(trial: Trial) -> tuple[float, Any]:
    trial.prepare()
    start = trial.clock()
    result = trial.run()
    return trial.clock() - start, result


def sample(trial: Trial) -> float:
    """Seconds per unit, over as many runs as fill the least time, their preparation included."""
    times: list[float] = []
    start = trial.clock()
    while not times or trial.clock() - start < LEAST_SECONDS:
        times.append(timed(trial)[0])
    return sum(times) / len(times) / trial.units


def peak_bytes() -> int:
    """The most that this process, or a command that it ran, has held."""
    commands, own = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_CHILDREN, resource.RUSAGE_SELF))
    if sys.platform == "linux":  # where a process inherits its parent's ru_maxrss
        own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return max(commands, own) * BYTES_PER_RSS


def replies() -> Iterator[dict[str, Any]]:
    try:
        trial = pickle.load(sys.stdin.buffer)()
        answer = trial.answer(timed(trial)[1])
    except ModuleNotFoundError as error:
        if str(error.name).startswith(("sigma", "benchmarks")):
            raise
        yield {"skipped": f"{error.name} is not installed"}
    except Skipped as reason:
        yield {"skipped": str(reason)}
    else:
        numbers = np.asarray(answer, float).ravel().tolist()
        yield {"answer": numbers, "note": trial.note, "over_bound": trial.over_bound}
        for _ in sys.stdin.buffer:
            yield {"seconds": sample(trial), "peak": peak_bytes()}


if __name__ == "__main__":
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some peers print
    for reply in replies():
        print(json.dumps(reply), file=channel, flush=True)
