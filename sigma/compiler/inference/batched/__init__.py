"""Strata whose conditionals are planned once, however many instances they have."""
