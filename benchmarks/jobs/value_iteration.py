"""The values of a slippery 100 × 100 grid, after 500 sweeps."""

GRID = """
TYPE side = 0..99  TYPE move = {north, south, east, west}
PREDICATE Value(x:side y:side) closed signal
PREDICATE Reward(x:side y:side) closed signal
PREDICATE Q(x:side y:side move:move) signal
EVIDENCE Reward(x:* y:*) = -.04  Reward(x:70 y:20) = 1
CONDITIONAL Best
  Conditions: Q(x:x y:y move:m) = q  Reward(x:x y:y) = r  Value(x:x y:y) = v
  Actions: Value(x:x y:y) = r + .99*(.8*q + .2*v)  Summary: max
"""
MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
BY_TRANSITIONS = """
PREDICATE Leads(x:side y:side move:move u:side w:side) closed
CONDITIONAL Back  Conditions: Leads(x:x y:y move:m u:u w:w) Value(x:u y:w) = v  Actions: Q(x:x y:y move:m) = v
"""


def _values(text, **percepts):
    import sigma

    agent = sigma.Agent(sigma.parse(GRID + text))
    agent.run(cycles=500, perceive=percepts)
    return agent["Value"].to_numpy()[::9, ::9].ravel()


def by_offsets():
    rule = "CONDITIONAL {0}  Conditions: Value(x:clamp(x+{1}) y:clamp(y+{2})) = v  Actions: Q(x:x y:y move:{0}) = v\n"
    return _values("".join(rule.format(move, *step) for move, step in MOVES.items()))


def by_transitions():
    cells = [(x, y) for x in range(100) for y in range(100)]
    leads = [(x, y, m, min(max(x + i, 0), 99), min(max(y + j, 0), 99)) for x, y in cells for m, (i, j) in MOVES.items()]
    text = BY_TRANSITIONS
    return _values(text, Leads=leads)


def with_numpy():
    import numpy as np

    value, reward = np.zeros((100, 100)), np.full((100, 100), -0.04)
    reward[70, 20] = 1
    for _ in range(500):
        wide = np.pad(value, 1, "edge")
        best = np.max([wide[1 + i : 101 + i, 1 + j : 101 + j] for i, j in MOVES.values()], axis=0)
        value = reward + 0.99 * (0.8 * best + 0.2 * value)
    return value[::9, ::9].ravel()
