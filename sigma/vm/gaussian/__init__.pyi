# What only some models need. Each name is imported when it is first used.

from . import building as building, quadrature as quadrature
