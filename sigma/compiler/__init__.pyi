# What only some models need. Each name is imported when it is first used.

from .extension import extension_of as extension_of
from .reflection import Reflector as Reflector
