# What only some models need. Each name is imported when it is first used.

from . import gaussian as gaussian
from .learning.gradient_rule import descend as descend
from .learning.teaching import learn as learn
from .learning.views import teach_solved as teach_solved

IMPORTED_AT: float
