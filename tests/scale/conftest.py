"""These tests use the benchmarks, which are in the checkout and not in the package."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))
