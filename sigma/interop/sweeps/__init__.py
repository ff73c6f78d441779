"""Seeds and parameters, run in parallel, into one tidy table."""

from sigma.interop.sweeps.results import SweepTable
from sigma.interop.sweeps.running import sweep

__all__ = ["SweepTable", "sweep"]
