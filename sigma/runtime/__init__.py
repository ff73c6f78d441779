"""Running an executable: percepts go in, results come out, and the plan grows when it must."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
