"""From a model's factor graph to a `Program`: its memory layout, its joins, and the order of its messages."""
