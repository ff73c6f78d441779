"""Arithmetic on strided arrays."""
