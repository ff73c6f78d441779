"""From the machine's memory to labelled values."""
