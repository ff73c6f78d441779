"""An agent's state as plain data, and as a file."""
