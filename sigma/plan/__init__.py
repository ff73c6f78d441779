"""From a model's rules to a `Program`: its memory layout, its joins, and the order of its messages.

Nothing here runs a model. A function that "loops over" something, or "goes on only if", writes instructions that
will, and a plain `int` that stands for a value is the address of its register.

Read `planner` first, for the parts of a cycle in order, and then `assembler`, through which all code is written.

- Memory: `space`, `stores`, `functions`, `relations`, `extents`.
- Conditions and actions: `join`, `matching`, `reading`, `gamma`, `actions`, `writing`, `facts`, `deciding`.
- Condacts: `instances`, `factors`, `networks`, `tensors`, `elimination`, `trees`, `messages`.
- Real variables: `reals`, `cutting`, `landmarks`, `masses`, `degrees`, `regridding`, `deposits`, `sums`, `storing`.
- Learning: `lessons`, `feedback`, `slopes`.
- Shortcuts that only save time: `keeping`, `changes`, `mending`, `rederiving`, `sweeps`, `lanes`, `sharing`, `means`,
  `waking`, `bounds`, `reuse`, `convolving`, `idling`.
"""
