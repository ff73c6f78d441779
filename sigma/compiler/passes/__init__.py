"""Optimisations, which change no result beyond rounding, and the instrumentation that `why` reads."""
