"""The share of pixels that a Markov random field gets right, in a noisy picture of 200 × 200."""

TOLERANCE = 0.01
FIELD = """
TYPE side = 0..199  TYPE shade = 0..1  PREDICATE Pixel(x:side y:side value:shade%)
CONDITIONAL Across  Condacts: Pixel(x:x y:y value:a) Pixel(x:x+1 y:y value:b)  Function(a,b): [[3 1] [1 3]]
CONDITIONAL Down    Condacts: Pixel(x:x y:y value:a) Pixel(x:x y:y+1 value:b)  Function(a,b): same as Across
"""
BY_READINGS = """
PREDICATE Seen(x:side y:side value:shade%)
CONDITIONAL Noise  Condacts: Pixel(x:x y:y value:a) Seen(x:x y:y value:b)  Function(a,_b_): [[.9 .1] [.1 .9]]
"""


def _pictures():
    import numpy as np

    clean = np.indices((200, 200)).prod(axis=0) // 4000 % 2
    seen = clean ^ (np.random.default_rng(0).random(clean.shape) < 0.1)
    return clean, seen, 0.1 + 0.8 * np.eye(2)[seen]


def by_likelihoods():
    import sigma

    clean, _, likelihoods = _pictures()
    return [(sigma.Agent(sigma.parse(FIELD)).query(Pixel=likelihoods)["Pixel"].best() == clean).mean()]


def by_readings():
    import sigma

    clean, seen, _ = _pictures()
    return [(sigma.Agent(sigma.parse(FIELD + BY_READINGS)).query(Seen=seen.tolist())["Pixel"].best() == clean).mean()]


def with_numpy():
    import numpy as np

    clean, seen, _ = _pictures()
    field, messages = np.log(9) / 2 * (2 * seen - 1), np.zeros((4, 200, 200))
    for _ in range(200):
        sent = np.arctanh(0.5 * np.tanh(field + messages.sum(axis=0) - messages[[1, 0, 3, 2]]))
        messages[0, 1:], messages[1, :-1] = sent[0, :-1], sent[1, 1:]
        messages[2, :, 1:], messages[3, :, :-1] = sent[2, :, :-1], sent[3, :, 1:]
    return [((field + messages.sum(axis=0) > 0) == clean).mean()]
