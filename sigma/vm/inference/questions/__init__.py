"""Joint beliefs, likeliest assignments and samples, each by a schedule that is found for the question."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
