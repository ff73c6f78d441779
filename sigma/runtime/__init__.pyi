# What only some models need. Each name is imported when it is first used.

from .faults import cycle_error as cycle_error
