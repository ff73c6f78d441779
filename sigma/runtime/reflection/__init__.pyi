# What only some models need. Each name is imported when it is first used.

from .mind import Mind as Mind
