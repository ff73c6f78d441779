"""Networks whose instances are kept as batches, and whose schedule is found at run time."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
