# What only some models need. Each name is imported when it is first used.

from . import functions as functions
from .contents import (
    GaussianDecoder as GaussianDecoder,
    components_fit as components_fit,
    nothing_known as nothing_known,
    stored_rows as stored_rows,
)
from .encoding import encode as encode
from .keywords import GaussianEncoder as GaussianEncoder
