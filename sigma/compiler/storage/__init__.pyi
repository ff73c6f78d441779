# What only some models need. Each name is imported when it is first used.

from .growth import Growth as Growth
from .mixtures import Mixture as Mixture, support_cuts as support_cuts
