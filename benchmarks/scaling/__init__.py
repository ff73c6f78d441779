"""Jobs timed at a size and at ten times it."""

from benchmarks.trials import Growth

GROWTHS: list[Growth] = []
