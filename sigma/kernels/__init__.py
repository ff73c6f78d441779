"""The compiled machine that runs planned programs. It knows only arrays.

`code` is a program: instructions and their tables, immutable and shared between agents. `ints` and `reals` are two
views of one agent's memory. Kernels never raise or allocate: one that cannot go on records a fault and returns.
"""
