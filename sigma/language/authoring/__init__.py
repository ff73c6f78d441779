"""Models from Python objects, and back to text."""
