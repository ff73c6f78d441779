"""Condacts: factors, and the order in which their messages are passed."""
