"""Agents: their state, their percepts and their results.

Read `agent` first, and then `driving` for one cycle and `running` for many. Percepts go in through `percepts` and
`encoding`, with `tapes` and `batches` as the quick ways there, and values come out through `contents`. A `snapshot`
goes to a file through `saving` and `checkpoints`, and comes back through `loading`.
"""
