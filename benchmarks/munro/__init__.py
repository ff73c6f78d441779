"""Munro's (1987) tables and figures, made again."""
