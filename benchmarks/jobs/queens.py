"""Every way to place ten queens."""

from itertools import combinations

N = 10
NAMES = [f"q{row}" for row in range(N)]
PAIRS = list(combinations(range(N), 2))
SOLVED = f"Solved({' '.join(f'{q}:{q}' for q in NAMES)})"
BOARD = f"TYPE column = 1..{N}  PREDICATE Solved({' '.join(f'{q}:column' for q in NAMES)})"


def _count(text):
    import sigma

    return [len(sigma.Agent(sigma.parse(BOARD + text)).query()["Solved"].items())]


def by_tests():
    tests = ", ".join(f"q{a} != q{b}, abs(q{a} - q{b}) != {b - a}" for a, b in PAIRS)
    return _count(f"CONDITIONAL Place  Where: {tests}  Actions: {SOLVED}")


def by_facts():
    return _count(f"""
        TYPE gap = 1..{N}  PREDICATE Safe(a:column b:column gap:gap)
        CONDITIONAL Apart  Where: a != b, abs(a - b) != g  Actions: Safe(a:a b:b gap:g)
        CONDITIONAL Place
          Conditions: {" ".join(f"Safe(a:q{a} b:q{b} gap:{b - a})" for a, b in PAIRS)}  Actions: {SOLVED}""")


def with_clips():
    import clips

    def safe(b):
        return " ".join(f"(test (and (<> ?q{a} ?q{b}) (<> (abs (- ?q{a} ?q{b})) {b - a})))" for a in range(b))

    rules = clips.Environment()
    conditions = " ".join(f"(column ?q{row}) {safe(row)}" for row in range(N))
    rules.build(f"(defrule place {conditions} => (assert (solved {' '.join('?' + q for q in NAMES)})))")
    for column in range(N):
        rules.assert_string(f"(column {column})")
    return [rules.run()]
