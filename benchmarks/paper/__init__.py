"""Measures every behaviour in Rosenbloom, Demski, Han and Ustun (2013): `python -m benchmarks.paper`."""
