"""A reflective agent's thought as Python sees it, and the chunks that are made of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
