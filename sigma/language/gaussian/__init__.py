"""Checking the Gaussian part of a model, and joining it to the rest through hidden predicates."""
