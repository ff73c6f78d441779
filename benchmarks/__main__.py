"""Time Sigma beside the specialists, or with --scaling at a size and at ten times it.

Each side runs in a process of its own, on one thread. After a warm-up, whose answers must agree, the sides take
turns, and the median CPU time counts. The peers install with `pip install ".[peers]"`; for PGMax, see
benchmarks/contests/grids.py. The exit status is 1 if a workload fails or gives a wrong answer.
"""

from __future__ import annotations

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict

from benchmarks import display
from benchmarks.contests import CONTESTS
from benchmarks.judging import FAILED, WRONG, judge
from benchmarks.scaling import GROWTHS
from benchmarks.timing import Effort
from benchmarks.trials import cache_bytecode


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="run only the workloads whose names start so")
    parser.add_argument("--scaling", action="store_true", help="time jobs at two sizes, in place of the peers")
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    parser.add_argument("--repeats", type=int, default=7, help="timings of each side; slow ones stop at 3 (default 7)")
    parser.add_argument("--patience", type=float, default=300, help="seconds to wait for one timing (default 300)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="print the table in Markdown")
    form.add_argument("--json", action="store_true", help="print JSON, in seconds and bytes")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    group = GROWTHS if options.scaling else CONTESTS
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    for name in options.names:
        if not any(each.name.startswith(name) for each in group):
            parser.error(f"no workload's name starts with {name!r}; --list prints them")
    chosen = [each for each in group if each.name.startswith(tuple(options.names) or "")]
    if options.list:
        print("\n".join(each.name for each in chosen))
        return 0
    cache_bytecode()
    rows = []
    for each in chosen:
        rows.append(row := judge(each, Effort(options.repeats, options.patience)))
        print("  ".join(filter(None, [*display.cells(row, options.scaling), row.note])), file=sys.stderr)
    if options.json:
        print(json.dumps([asdict(row) for row in rows], indent=2))
    else:
        print(display.table(rows, options.scaling, options.markdown))
    return int(any(row.verdict in (FAILED, WRONG) for row in rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the workers are ended too
    sys.exit(main())
