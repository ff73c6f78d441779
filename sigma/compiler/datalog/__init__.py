"""Open facts: least fixed points, and their upkeep from one cycle to the next."""
