# What only some models need. Each name is imported when it is first used.

from . import displays as displays, learned as learned
from .function_states import take_sketch as take_sketch
