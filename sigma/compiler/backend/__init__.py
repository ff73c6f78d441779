"""From the IR to the words that the machine runs."""
