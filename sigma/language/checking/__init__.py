"""Syntax to a checked model: names, types, and what the language refuses."""
