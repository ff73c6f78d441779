"""The bodies of functions and filters, as tables."""
