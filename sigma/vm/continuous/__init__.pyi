# What only some models need. Each name is imported when it is first used.

from . import (
    conditioning as conditioning,
    densities as densities,
    sketches as sketches,
    smoothing as smoothing,
    ties as ties,
)
