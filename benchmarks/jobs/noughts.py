"""The length of a game of noughts and crosses on a board of 3 × 4, in which both sides look to the end."""

from functools import cache

CELLS = [(x, y) for x in range(3) for y in range(4)]
LINES = [
    [CELLS.index((x + k * i, y + k * j)) for k in range(3)]
    for x, y in CELLS
    for i, j in [(1, 0), (0, 1), (1, 1), (1, -1)]
    if (x + 2 * i, y + 2 * j) in CELLS
]
GAME = """
TYPE cell = 0..11  PREDICATE Mine(at:cell) closed  PREDICATE Theirs(at:cell) closed  PREDICATE Opponent() closed
PREDICATE Selected(state:state at:cell!) closed lookahead(12)
CONDITIONAL Free   Conditions: -Mine(at:c) -Theirs(at:c)   Actions: Selected(at:c)
CONDITIONAL Move   Conditions: Selected(at:c) -Opponent()  Actions: Mine(at:c) Opponent()
CONDITIONAL Reply  Conditions: Selected(at:c) Opponent()   Actions: Theirs(at:c) -Opponent()
"""
ENDS = {"Mine": "Halt", "Theirs": "Failure"}


def _play(rules):
    import sigma

    agent = sigma.Agent(sigma.parse(GAME + rules), seed=0)
    agent.run(cycles=10**7)
    return [len(agent["Mine"].items()) + len(agent["Theirs"].items())]


def by_facts():
    rule = "CONDITIONAL {0}-Row  Conditions: Line(a:a b:b c:c) {0}(at:a) {0}(at:b) {0}(at:c)  Actions: {1}()\n"
    lines = " ".join("Line(a:{} b:{} c:{})".format(*line) for line in LINES)
    rules = "".join(rule.format(*end) for end in ENDS.items())
    return _play(f"PREDICATE Line(a:cell b:cell c:cell) closed  EVIDENCE {lines}\n{rules}")


def by_rules():
    rule = "CONDITIONAL {0}-{2}-{3}  Conditions: {0}(at:{2}) {0}(at:{3}) {0}(at:{4})  Actions: {1}()\n"
    return _play("".join(rule.format(*end, *line) for end in ENDS.items() for line in LINES))


def with_python():
    @cache
    def worth(mover, other):
        """For the side that is to move: 100 less the moves in the game if it wins, or the opposite if it loses."""
        if any(map(other.issuperset, LINES)):
            return len(mover | other) - 100
        return max((-worth(other, mover | {cell}) for cell in range(12) if cell not in mover | other), default=0)

    return [100 - worth(frozenset(), frozenset())]
