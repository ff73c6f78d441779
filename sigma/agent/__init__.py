"""Agents: their state, their percepts and their results."""
