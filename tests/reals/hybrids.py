"""Random hybrid models with their exact answers. `python -m reals.hybrids FIRST LAST` hunts through a range of seeds.

A model has some sources, which are networks of condacts, and some uses of what those come to believe.
"""

import math
import sys
from itertools import count, product
from typing import NamedTuple

from sympy import Rational

import sigma
from reals.hybrid_drafts import KINDS, Draft, number
from reals.measures import Measure, X


class Beliefs(NamedTuple):
    """Those in `A(x)`, `B(x)` and `Kind(k)`, and the joint one in `A` for each kind."""

    a: Measure
    b: Measure
    kinds: list
    joint: list


def mixture(weights, measures):
    return sum((measure.scaled(weight) for weight, measure in zip(weights, measures, strict=True)), Measure())


# Factors on A and Kind. Each gives a function of x for each kind.


def filtered(draft):
    text, function = draft.entries("x")
    draft.conditional(f"Condacts: A(x:x{{{text}}})")
    return [function] * 3


def odds_of_a_region(draft):
    (low, high), odds = draft.marks(2), 3 * draft.share()
    draft.conditional(f"Condacts: A(x:{draft.text(low, high)})", f"Function(): {number(odds)}<>")
    return [draft.everywhere + Measure.over(low, high, odds - 1)] * 3


def gated(draft):
    (text, function), gate = draft.entries("x"), draft.share()
    draft.declare("Gate", "")
    draft.percepts.append(f"Gate() = {number(gate)}")
    draft.conditional("Conditions: Gate()", "Condacts: A(x:x)", f"Function(x): {text}")
    mean = function.mass() / (draft.high - draft.low)
    return [function.scaled(gate) + draft.everywhere.scaled((1 - gate) * mean)] * 3


def above_its_kind(draft):
    start = draft.low + draft.unit / 4
    draft.conditional("Condacts: A(x:x) Kind(k:k)", f"Where: x >= {number(start)}+{number(draft.unit)}*k")
    return [Measure.over(start + draft.unit * k, draft.high) for k in KINDS]


def through_an_affine(draft):
    (text, function), (term, scale, shift) = draft.entries("x"), draft.affine("x")
    draft.conditional(f"Condacts: A(x:{term})", f"Function(x): {text}")
    return [function.moved(scale, shift).within(draft.low, draft.high)] * 3


def tosses(draft):
    """A plate, whose likelihood is not part of the total without percepts."""
    size, rising = draft.random.choice([1, 2, 3, 12]), (X - draft.low) / (draft.high - draft.low)
    heads = [draft.chance(0.6) for _ in range(size)]
    chance = f"(x-({number(draft.low)}))/{number(draft.high - draft.low)}"
    draft.lines.append(f"TYPE toss = 1..{size}")
    draft.declare("Toss", "n:toss heads:boolean%")
    draft.conditional(
        "Condacts: A(x:x) Toss(n:* heads:h)", f"Function(x,_h_): {chance}<* true>, 1-{chance}<* false>", "Learning: off"
    )
    draft.percepts += [f"Toss(n:{n} heads:{str(head).lower()})" for n, head in enumerate(heads, 1)]
    draft.exact &= size < 3
    return draft.everywhere.scaled(math.prod(rising if head else 1 - rising for head in heads))


def sources(draft):
    for name in "AB":
        draft.declare(name, "x:real%")
    draft.declare("Kind", "k:kind%")
    prior, (texts, rows) = [draft.share() for _ in KINDS], zip(*(draft.entries("x", k) for k in KINDS), strict=True)
    draft.conditional("Condacts: Kind(k:k)", f"Function(k): [{', '.join(map(number, prior))}]")
    draft.conditional("Condacts: Kind(k:k) A(x:x)", f"Function(k,_x_): {', '.join(texts)}", "Learning: off")
    joint = [row.normalised().scaled(weight) for row, weight in zip(rows, prior, strict=True)]
    factors = [filtered, odds_of_a_region, gated, above_its_kind, through_an_affine]
    for factor in draft.random.sample(factors, draft.random.choice([0, 0, 1, 2])):
        joint = [draft.times(*pair) for pair in zip(joint, factor(draft), strict=True)]
    before, likelihoods = sum(joint, Measure()), [draft.percept("A"), *([tosses(draft)] if draft.chance(0.2) else [])]
    joint = [draft.times(row, *likelihoods) for row in joint]
    (text, function), after = draft.entries("x"), sum(joint, Measure())
    draft.conditional("Condacts: B(x:x)", f"Function(x): {text}")
    b = draft.times(function, draft.percept("B"))
    a, total = draft.expect_belief("A", after), after.mass()
    draft.evidence *= total / before.mass() * b.mass() / function.mass()
    draft.expect_mean("A", a)
    for k in KINDS:
        draft.expect(f"Kind(k:{k})", joint[k].mass() / total)
    return Beliefs(a, b.normalised(), [row.mass() / total for row in joint], [row.scaled(1 / total) for row in joint])


# Uses


def reading_of_a(draft, beliefs):
    """Clauses that read A as x, through perhaps a filter, a test and a function, and the measure that they match."""
    term, clauses, measure = "x", [], beliefs.a
    if draft.chance(0.3):
        text, function = draft.entries("x", gaps=False)
        term, measure = f"x{{{text}}}", draft.times(measure, function)
    if draft.chance(0.3):
        text, function = draft.threshold("x")
        clauses, measure = [f"Where: {text}"], draft.times(measure, function)
    if draft.chance(0.3):
        text, function = draft.entries("x", gaps=False)
        clauses, measure = [*clauses, f"Function(x): {text}"], draft.times(measure, function)
    return f"Conditions: A(x:{term})", clauses, measure


def action_on(draft, beliefs, name):
    """Write to a real distribution in one of several ways. Gives what is written."""
    (conditions, clauses, measure), (term, scale, shift) = reading_of_a(draft, beliefs), draft.affine("x")
    written, form = measure.moved(scale, shift), draft.random.randrange(7)
    if form == 0:
        conditions, term = f"{conditions} Kind(k:k)", f"{term}+{number(draft.unit)}*k"
        written = mixture(beliefs.kinds, [written.moved(Rational(1), draft.unit * k) for k in KINDS])
    elif form == 1:
        conditions, term = f"{conditions} B(x:y)", f"{term}-.5*y+({number((draft.low + draft.high) / 4)})"
        written = written.plus(beliefs.b.moved(Rational(-1, 2), (draft.low + draft.high) / 4))
        draft.exact = False
    elif form == 2:
        low, high = draft.marks(2)
        term, written = draft.text(low, high), Measure.over(low, high, measure.mass())
    elif form == 3:
        place = draft.place()
        term, written = number(place), Measure.point(place, measure.mass())
    elif form == 4:
        term = f"clamp({term})"
    if form in (2, 3):
        clauses = clauses if clauses or "{" in conditions else [f"Where: x >= {number(draft.low)}"]
    draft.conditional(conditions, f"Actions: {name}(x:{term})", *clauses)
    return written.held(draft.low, draft.high)


def negation_on(draft, name):
    (low, high), share = draft.marks(2), draft.share()
    draft.conditional(f"Actions: -{name}(x:{draft.text(low, high)}) = {number(share)}")
    return draft.everywhere + Measure.over(low, high, -share)


def distribution(draft, beliefs):
    draft.declare("Out", "x:real%")
    written = sum((action_on(draft, beliefs, "Out") for _ in range(draft.random.randint(1, 2))), Measure()).normalised()
    written = draft.times(written, negation_on(draft, "Out")) if draft.chance(0.3) else written
    if draft.chance(0.3):
        text, function = draft.entries("x", gaps=False)
        draft.conditional("Condacts: Out(x:x)", f"Function(x): {text}")
        written = draft.times(written, function)
    likelihood = draft.percept("Out")
    masses = dict(written.atoms)
    met = [Measure.point(place, masses[place]) for place, _ in likelihood.atoms if place in masses]
    seen = met[0] if met else draft.times(written, likelihood)
    draft.expect_mean("Out", draft.expect_belief("Out", seen))
    draft.evidence *= seen.mass() / written.mass()


def selection(draft, beliefs):
    how = draft.random.choice(["", "select=mean"])
    draft.declare("Kept", "x:real!" if how else "x:real%", f"closed {how}")
    written = action_on(draft, beliefs, "Kept")
    draft.expect_mean("Kept", written.normalised() if how else draft.expect_belief("Kept", written))


def signal(draft, beliefs):
    (conditions, clauses, measure), power = reading_of_a(draft, beliefs), draft.random.randint(1, 2)
    draft.declare("Moment", "", "signal")
    draft.conditional(
        conditions, f"Actions: Moment() = ((x-({number(draft.low)}))/{number(draft.unit)}-3)^{power}", *clauses
    )
    draft.expect("Moment()", measure.scaled(((X - draft.low) / draft.unit - 3) ** power).mass(), 5**power)


def named_value(draft, beliefs):
    (low, high), negated = draft.marks(2), draft.chance(0.5)
    draft.declare("Square", "", "signal")
    draft.conditional(f"Conditions: {'-' * negated}A(x:{draft.text(low, high)}) = p", "Actions: Square() = p*p+1")
    draft.expect("Square()", (int(negated) - beliefs.a.within(low, high, draft.high).mass()) ** 2 + 1)


def curved_test(draft, beliefs):
    (low, high), offset = draft.marks(2), draft.unit / 7
    draft.declare("Inside", "")
    test = f"Where: (x-({number(low + offset)}))*(x-({number(high - offset)})) < 0"
    draft.conditional("Conditions: A(x:x)", "Actions: Inside()", test)
    draft.expect("Inside()", beliefs.a.within(low + offset, high - offset).mass())
    draft.exact = False


def through_a_stretch(draft, beliefs):
    term, scale, shift = draft.affine("x")
    draft.declare("Back", "x:real%")
    draft.conditional(f"Conditions: A(x:{term})", "Actions: Back(x:x)")
    back = beliefs.a.moved(1 / scale, -shift / scale)
    draft.expect_belief("Back", back.within(draft.low, draft.high, draft.high))


def integer(draft, beliefs):
    """A fraction is split between its neighbours, and the ends hold what lies beyond."""
    conditions, clauses, measure = reading_of_a(draft, beliefs)
    draft.declare("Whole", "k:kind%")
    draft.conditional(conditions, f"Actions: Whole(k:(x-({number(draft.low)}))/{number(2 * draft.unit)}-1)", *clauses)
    scaled = measure.moved(1 / (2 * draft.unit), -draft.low / (2 * draft.unit) - 1).held(0, 2).normalised()
    for k in KINDS:
        draft.expect(
            f"Whole(k:{k})", scaled.times(Measure.over(k - 1, k, X - k + 1) + Measure.over(k, k + 1, k + 1 - X)).mass()
        )


def joint_with_a_kind(draft, beliefs):
    """Condacts give the action their joint belief, where conditions would give a product."""
    term, scale, shift = draft.affine("x")
    draft.declare("Pair", "k:kind% x:real%", draft.random.choice(["", "closed"]))
    draft.conditional("Condacts: A(x:x) Kind(k:k)", f"Actions: Pair(k:k x:{term})")
    for k, (low, high) in product(KINDS, [draft.marks(2)]):
        row = beliefs.joint[k].moved(scale, shift).held(draft.low, draft.high)
        draft.expect(f"Pair(k:{k} x:{draft.text(low, high)})", row.within(low, high, draft.high).mass())


def two_reals(draft, beliefs):
    term, scale, shift = draft.affine("x")
    draft.declare("Plane", "x:real% y:real%", draft.random.choice(["", "closed"]))
    draft.conditional("Conditions: A(x:x) B(x:y)", f"Actions: Plane(x:{term} y:y)")
    across, up = draft.marks(2), draft.marks(2)
    first = draft.expect_belief("Plane", beliefs.a.moved(scale, shift).held(draft.low, draft.high))
    mass = first.within(*across, draft.high).mass() * beliefs.b.within(*up, draft.high).mass()
    draft.expect(f"Plane(x:{draft.text(*across)} y:{draft.text(*up)})", mass)


def fact(draft, beliefs):
    """A degree over a real range is moved, negated and read back."""
    (text, degrees), (term, scale, shift), closed = draft.entries("x"), draft.affine("x"), draft.chance(0.4)
    draft.declare("Near", "x:real")
    draft.declare("Moved", "x:real", "closed" * closed)
    draft.conditional("Actions: Near(x:x)", f"Function(x): {text}")
    draft.conditional("Conditions: Near(x:x)", f"Actions: Moved(x:{term})")
    moved = degrees.moved(scale, shift).scaled(abs(scale))
    moved = draft.times(moved, negation_on(draft, "Moved")) if not closed and draft.chance(0.5) else moved
    for place in (draft.place() + draft.unit / 1021 for _ in range(3)):
        draft.expect(f"Moved(x:{number(place)})", moved.at(place))
    draft.declare("Far", "")
    draft.conditional("Conditions: A(x:x) -Near(x:x)", "Actions: Far()")
    draft.expect("Far()", 1 - draft.times(beliefs.a, degrees).mass())
    draft.exact &= not closed


def filtering(draft, beliefs):
    """A stored real goes through an affine and a likelihood in each cycle."""
    (low, high), (term, scale, shift), (text, function) = (
        draft.marks(2),
        draft.affine("x"),
        draft.entries("x", gaps=False),
    )
    point, jumps, weighs = draft.chance(0.3), draft.chance(0.5), draft.chance(0.5)
    state = Measure.point(draft.place()) if point else Measure.over(low, high).normalised()
    draft.declare("State", "x:real%", "closed")
    draft.lines.append(f"EVIDENCE State(x:{number(state.mean()) if point else draft.text(low, high)})")
    draft.conditional(
        f"Conditions: State(x:x) {'Kind(k:k)' * jumps}",
        f"Actions: State*Next(x:{term}{f'+{number(draft.unit)}*k' * jumps})",
    )
    if weighs:
        draft.conditional("Condacts: State*Next(x:x)", f"Function(x): {text}")
    for _ in range(draft.cycles):
        state = mixture(beliefs.kinds, [state.moved(scale, shift + k * jumps * draft.unit) for k in KINDS])
        state = draft.times(state.held(draft.low, draft.high), function if weighs else draft.everywhere)
    draft.expect_mean("State", draft.expect_belief("State", state))
    draft.exact &= not weighs


USES = [distribution, selection, signal, named_value, curved_test, through_a_stretch, integer]
USES += [joint_with_a_kind, two_reals, fact, filtering]


def hybrid(seed):
    """The first model from a seed whose percepts are possible."""
    for attempt in count():
        draft = Draft(f"{seed} {attempt}")
        try:
            beliefs = sources(draft)
            USES[seed % len(USES)](draft, beliefs)
        except ZeroDivisionError:
            continue
        return draft
    raise AssertionError


def disagreements(draft):
    agent, percepts = sigma.Agent(sigma.parse("\n".join(draft.lines)), seed=0), " ".join(draft.percepts).strip() or None
    statuses = {agent.query(percepts).status}
    history = agent.run(cycles=draft.cycles, perceive=percepts)
    exact = statuses | {history.status} == {"exact"}
    found = [(reading, agent.read(reading), value, size) for reading, value, size in draft.readings]
    found.append(("log evidence", history.log_evidence[-1], math.log(draft.evidence), 1))
    wrong = [entry for entry in found if not abs(entry[1] - entry[2]) <= (1e-9 if exact else 1e-3) * entry[3]]
    return wrong + ["the status is approximate"] * (draft.exact and not exact)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            wrong = disagreements(hybrid(seed))
        except sigma.SigmaError as error:
            wrong = [error]
        if wrong:
            print(seed, USES[seed % len(USES)].__name__, wrong[:2], flush=True)
