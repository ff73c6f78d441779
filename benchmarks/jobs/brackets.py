"""The spans of a text of 400 brackets that an ambiguous grammar accepts, by the CYK algorithm."""

from pathlib import Path

RULES = [("S", "S", "S"), ("S", "L", "R"), ("S", "L", "T"), ("T", "S", "R")]
CHART = """
TYPE place = 0..400  TYPE kind = {S, T, L, R}
PREDICATE Token(at:place is:kind)  PREDICATE Span(from:place to:place is:kind)
CONDITIONAL Read  Conditions: Token(at:i is:k)  Actions: Span(from:i to:i+1 is:k)
"""
JOIN = "Span(from:i to:j is:{1}) Span(from:j to:k is:{2})  Actions: Span(from:i to:k is:{0})\n"


def write_data(chance):
    Path("text.txt").write_text("".join(chance.choices(["LR", "LRLR", "LLRR"], k=250))[:400])


def _spans(text, **percepts):
    import sigma

    agent = sigma.Agent(sigma.parse(CHART + text))
    agent.step(percepts, Token=list(enumerate(Path("text.txt").read_text())))
    return [len(agent["Span"].at(**{"is": "S"}).items())]


def by_rules():
    return _spans("".join(f"CONDITIONAL {''.join(rule)}  Conditions: {JOIN.format(*rule)}" for rule in RULES))


def by_grammar():
    rule = (
        f"PREDICATE Rule(a:kind b:kind c:kind)  CONDITIONAL Join  Conditions: Rule(a:a b:b c:c) {JOIN.format(*'abc')}"
    )
    return _spans(rule, Rule=RULES)


def with_python():
    text = Path("text.txt").read_text()
    chart = {(i, i + 1): {kind} for i, kind in enumerate(text)}
    for width in range(2, len(text) + 1):
        for i in range(len(text) - width + 1):
            splits = [(chart[i, j], chart[j, i + width]) for j in range(i + 1, i + width) if chart[i, j]]
            chart[i, i + width] = {a for left, right in splits for a, b, c in RULES if b in left and c in right}
    return [sum("S" in kinds for kinds in chart.values())]
