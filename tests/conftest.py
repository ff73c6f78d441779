"""What every test relies on: no windows open, and property tests draw the same examples each time."""

import os

from hypothesis import settings

from sigma.vm.entry import entry

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_sessionstart():
    """Compile every kernel first, so that no test meets the notice of a compilation, and no two workers do it."""
    entry()
