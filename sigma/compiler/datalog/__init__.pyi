# What only some models need. Each name is imported when it is first used.

from .fixpoint import FactStratum as FactStratum
