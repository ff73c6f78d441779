# What only some models need. Each name is imported when it is first used.

from .batching import networks_of as networks_of
from .provenance import Witnesses as Witnesses
