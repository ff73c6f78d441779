"""The compiled machine that runs planned programs. It knows only arrays.

`code` is a program: instructions and their tables, immutable and shared between agents. `ints` and `reals` are two
views of one agent's memory, so an `int` that names a thing, such as a `row buffer` or a `grid`, is its address, and a
constant in capitals is often the offset of one of its fields. Kernels never raise or allocate: one that cannot go on
records a fault and returns.

Read `instructions` first, then `interpreter`, which runs them, and `cycle`, which is what Python asks for.
"""

import time

import lazy_loader

IMPORTED_AT = time.time()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
