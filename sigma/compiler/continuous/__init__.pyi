# What only some models need. Each name is imported when it is first used.

from . import (
    convolving as convolving,
    planes as planes,
    projection as projection,
    quadrature as quadrature,
    remeshing as remeshing,
    storing as storing,
    sums as sums,
    underflow as underflow,
)
from .planning import Grids as Grids
