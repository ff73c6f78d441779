"""Real variables, made finite on grids."""
