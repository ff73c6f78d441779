"""Switches on, for a small model, the optimisations that wait for one too large to enumerate."""

from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from unittest.mock import patch

LOWERED = {
    "WORTH_DROPPING": 2,  # variables are summarised away within a join
    "WORTH_TRACKING": 0,  # closed signals and weights are updated only where they are written
    "MOST_SHARE_WRITTEN": 1,
    "WORTH_KEEPING": 0,  # open facts are kept, and mended
    "MOST_CHANGES": 1000,
    "MOST_DENSE_INSTANCES": 1,  # gated conditionals are batched, and list their matches
    "MOST_REPLANNED": 0,  # a normaliser is found by the network's own steps
    "TRIMMING_COST": -1000,  # zeros narrow the live ranges
    "SMALL_FACTOR": 0,
    "CHEAP": 0,  # other elimination orders are tried
    "MOST_PAIRED": 2,
    "LARGE_SHAPE": 4,
    "MOST_UNSCALED": 1,
    "LONG_AXIS": 3,
    "LONGEST_PLAIN_ROW": 2,  # learned rows keep a scale
    "LONGEST_PLAIN_VIEWED_ROW": 2,
    "MOST_COPIED_CELLS": 2,  # results are exported sparsely
    "LONGEST_COPIED_ROW": 2,
    "MOST_PROMPT_CELLS": 2,
    "MOST_UNROLLED": 1,
    "WORTH_COLUMNS": 0,  # joins take their tuples many at a time
    "WORTH_RANGES": 2,
    "LEAST_TURNS": 2,
    "LONG_ROW": 3,
    "WORTH_A_LINE": 2,  # joint rows are read a line at a time
}


@cache
def holders():
    """Each threshold with each module that has it, whether as its own or imported. Kernels are already compiled."""
    packages = map(import_module, ("sigma.graph", "sigma.ir", "sigma.compiler", "sigma.runtime"))
    found = (module for package in packages for module in walk_packages(package.__path__, f"{package.__name__}."))
    modules = [import_module(module.name) for module in found]
    pairs = [(module, name) for module in modules for name in LOWERED if name in vars(module)]
    assert {name for _, name in pairs} == LOWERED.keys()
    return pairs


@contextmanager
def lowered_thresholds():
    with ExitStack() as stack:
        for module, name in holders():
            stack.enter_context(patch.object(module, name, LOWERED[name]))
        yield
