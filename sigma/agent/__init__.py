"""Agents: their state, their percepts and their results.

Read `agent` first, and then `driving` for one cycle and `running` for many. Percepts go in through `percepts` and
`encoding`, and values come out through `contents`.
"""
