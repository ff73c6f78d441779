"""Conditions and actions, as nested loops."""
