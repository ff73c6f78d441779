"""What Python can ask of the machine, and what it gets back."""

# Tasks. A request is a task, plus TASKS times the mode.
CYCLES, QUERY, STORE, READ, UNDO, HOLD = range(6)
TASKS = 8

# What a task returns, where it is not the column of the selected operator.
NO_OPERATOR, FAILED = -1, -2

# A solve's summary starts each record of the output.
LOG_EVIDENCE, APPROXIMATE, ITERATIONS, DEFERRED, SUMMARY = range(5)
