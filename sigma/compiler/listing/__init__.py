"""Each stage of a compiled model as text, for `sigma plan`: its schedule, its IR, and its machine code."""
