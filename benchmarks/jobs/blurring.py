"""A picture of 1,000 × 1,000, convolved with a kernel of 7 × 7."""

PICTURE = """
TYPE side = 0..999  TYPE step = -3..3
PREDICATE In(x:side y:side) signal  PREDICATE Out(x:side y:side) signal
"""
BY_GATHERING = """
PREDICATE Weight(i:step j:step) signal
CONDITIONAL Weigh  Actions: Weight(i:i j:j) = 1/(1 + i^2 + j^2)
CONDITIONAL Blur   Conditions: In(x:x+i y:y+j) Weight(i:i j:j)  Actions: Out(x:x y:y)
"""
BY_SCATTERING = """
PREDICATE Near(i:step j:step) closed  EVIDENCE Near(i:* j:*)
CONDITIONAL Blur  Conditions: In(x:x y:y) = v  Near(i:i j:j)  Actions: Out(x:x+i y:y+j) = v/(1 + i^2 + j^2)
"""


def _picture():
    import numpy as np

    return np.random.default_rng(0).random((1000, 1000))


def _blurred(text):
    import sigma

    return sigma.Agent(sigma.parse(PICTURE + text)).query(In=_picture())["Out"].to_numpy()[::111, ::111].ravel()


def by_gathering():
    return _blurred(BY_GATHERING)


def by_scattering():
    return _blurred(BY_SCATTERING)


def with_scipy():
    import numpy as np
    from scipy.signal import convolve2d

    kernel = 1 / (1 + ((np.indices((7, 7)) - 3) ** 2).sum(axis=0))
    return convolve2d(_picture(), kernel, "same")[::111, ::111].ravel()
