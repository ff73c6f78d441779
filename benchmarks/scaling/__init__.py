"""Jobs timed at a size and at ten times it."""

from benchmarks.scaling import agents, commands, models, relations, structures

GROWTHS = [growth for module in (models, agents, commands, relations, structures) for growth in module.GROWTHS]
