"""From a model's factor graph to a program: its memory layout, its joins, and the order of its messages.

Nothing here runs a model. A function that "loops over" something, or "goes on only if", writes instructions that
will, and a plain `int` that stands for a value is the address of its register. Read `planner` first.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
