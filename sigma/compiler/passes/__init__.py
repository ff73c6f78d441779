"""Optimisations, which change no result beyond rounding, and the instrumentation that `why` reads."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
