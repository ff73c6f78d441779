"""Time whole jobs from the start of their processes, on one thread. The exit status is 1 if an answer is wrong."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import os
import pkgutil
import random
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from types import ModuleType

from benchmarks import display, jobs
from benchmarks.judging import MET, SHORT, SKIPPED, WRONG, disagreement
from benchmarks.scaling.commands import children_seconds
from benchmarks.timing import ONE_THREAD
from benchmarks.trials import CHECKOUT, cache_bytecode

NAMES = [module.name for module in pkgutil.iter_modules(jobs.__path__) if not module.name.startswith("_")]
HEADINGS = ("Job", "Peer", "Peer's time", "One phrasing", "Over peer", "Another", "Over peer", "Result")
# A phrasing may take so many times as long as the peer, and as the other phrasing.
MOST_OVER_PEER, MOST_OVER_OTHER = 2, 3


def timed(job: ModuleType, side: str) -> tuple[float, list[float]]:
    command = [sys.executable, "-Wignore", "-c", f"import {job.__name__} as job; print(*job.{side}())"]
    start = children_seconds()
    output = subprocess.check_output(command, env=os.environ | ONE_THREAD | {"PYTHONPATH": str(CHECKOUT)})
    return children_seconds() - start, list(map(float, output.split()))


def row_of(name: str, repeats: int) -> list[str]:
    job = importlib.import_module(f"{jobs.__name__}.{name}")
    sides = [side for start in ("with_", "by_") for side in vars(job) if side.startswith(start)]
    peer, *phrasings = (side.partition("_")[2] for side in sides)
    if peer != "python" and not find_spec(peer):
        return [name, peer, *[""] * 5, SKIPPED]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if hasattr(job, "write_data"):
            job.write_data(random.Random(0))
        turns = [[timed(job, side) for side in sides] for _ in range(repeats)]
    (bar, *times), (truth, *answers) = zip(*map(min, zip(*turns, strict=True)), strict=True)
    is_wrong = any(disagreement(answer, truth, getattr(job, "TOLERANCE", 1e-6)) for answer in answers)
    is_met = max(times) <= min(MOST_OVER_PEER * bar, MOST_OVER_OTHER * min(times))
    ours = [cell for way, time in zip(phrasings, times, strict=True) for cell in (way, f"{time / bar:.2g}x")]
    return [name, peer, display.duration(bar), *ours, WRONG if is_wrong else MET if is_met else SHORT]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all by default")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each side, of which the quickest counts")
    parser.add_argument("--markdown", action="store_true", help="print the table in Markdown")
    options = parser.parse_args()
    if options.repeats < 1 or not set(options.names) <= set(NAMES):
        parser.error("--repeats must be at least 1, and each name a job's; --help lists them")
    cache_bytecode()
    rows = []
    for name in options.names or NAMES:
        rows.append(row_of(name, options.repeats))
        print("  ".join(rows[-1]), file=sys.stderr)
    print(*display.aligned([HEADINGS, *rows], options.markdown), sep="\n")
    return int(any(row[-1] == WRONG for row in rows))


if __name__ == "__main__":
    sys.exit(main())
