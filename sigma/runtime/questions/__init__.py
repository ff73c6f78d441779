"""Posteriors, likeliest assignments and samples.

`asking` has an agent's methods. They put questions to its machine through `solvers`, or to a small one if the model is
a `plain` network. The machine chooses discrete values, and `reals` finds the others by conditioning on those.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
