"""500 generations of Conway's Life on 128 × 128 cells."""

from benchmarks.jobs import read_rows, write_rows

AROUND = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
BY_FACTS = f"""
TYPE side = 0..127  PREDICATE Alive(x:side y:side) closed  PREDICATE Near(x:side y:side) signal
CONDITIONAL Count  Conditions: Alive(x:x y:y)  Actions: {" ".join(f"Near(x:x+{i} y:y+{j})" for i, j in AROUND)}
CONDITIONAL Born   Conditions: Near(x:x y:y) = n  Where: n = 3  Actions: Alive(x:x y:y)
CONDITIONAL Die    Conditions: Alive(x:x y:y) Near(x:x y:y) = n  Where: n != 2, n != 3  Actions: -Alive(x:x y:y)
"""
BY_SIGNALS = """
TYPE side = 0..127  TYPE step = -1..1
PREDICATE Alive(x:side y:side) closed signal  PREDICATE Near(x:side y:side) signal
PREDICATE Weight(i:step j:step) closed signal
EVIDENCE Weight(i:* j:*) = 1  Weight(i:0 j:0) = .5
CONDITIONAL Count  Conditions: Alive(x:x+i y:y+j) = a  Weight(i:i j:j) = w  Actions: Near(x:x y:y) = w*a
CONDITIONAL Next   Conditions: Near(x:x y:y) = n  Actions: Alive(x:x y:y) = max(0, sign(.75 - abs(n - 3)))
"""


def write_data(chance):
    write_rows("alive.csv", "x y", [(x, y) for x in range(128) for y in range(128) if chance.random() < 0.3])


def by_facts():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_FACTS))
    agent.run(cycles=500, perceive={"Alive": read_rows("alive.csv", int, int)})
    return [agent["Alive"].to_numpy().sum()]


def by_signals():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_SIGNALS))
    agent.run(cycles=500, perceive={"Alive": _board()})
    return [agent["Alive"].to_numpy().sum()]


def _board():
    import numpy as np

    board = np.zeros((128, 128))
    board[tuple(np.transpose(read_rows("alive.csv", int, int)))] = 1
    return board


def with_numpy():
    import numpy as np

    board = _board().astype(int)
    for _ in range(500):
        wide = np.pad(board, 1)
        near = sum(wide[1 + i : 129 + i, 1 + j : 129 + j] for i, j in AROUND)
        board = ((near == 3) | (near == 2) & (board == 1)).astype(int)
    return [board.sum()]
