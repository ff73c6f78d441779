"""Sigma beside the specialists, and at ten times the size: `python -m benchmarks --help`."""
