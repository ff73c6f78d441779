"""Strata that are planned an instance at a time, which suits those that are small or irregular."""
