"""Gaussians on their way into the machine and out of it."""
