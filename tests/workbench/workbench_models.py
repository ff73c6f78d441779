"""Models that between them use every kind of state, and a seeded stream of percepts for each."""

import io
import zipfile
from random import Random

import sigma

MODELS = {
    "reals": """
        TYPE kind = {cat, dog}
        TYPE weight = [0, 50)
        TYPE size = [0, 10)
        PREDICATE Kind(value:kind%)
        PREDICATE Weight(value:weight%)
        PREDICATE Size(value:size%)
        PREDICATE Guess(value:weight!) closed select=mean
        PREDICATE Drift(value:size%) closed
        PREDICATE Safe(at:size) closed
        EVIDENCE Drift(value:[2,4)) Safe(at:[1,3))
        CONDITIONAL Density  Condacts: Kind(value:k) Weight(value:w)  Function(k,_w_): uniform
        CONDITIONAL Histogram  Condacts: Kind(value:k) Size(value:s)  Function(k,_s_): uniform  Learning: rule=gradient
        CONDITIONAL Estimate  Conditions: Weight(value:w)  Actions: Guess(value:w)
        CONDITIONAL Shrink  Conditions: Drift(value:d)  Actions: Drift(value:.9*d+.5)
    """,
    "words": """
        TYPE word = {the, ...}
        TYPE tag = {noun, verb, other}
        PREDICATE Word(value:word%)
        PREDICATE Tag(value:tag%)
        PREDICATE Last(value:tag!) closed select=sample
        PREDICATE Met(value:word) closed
        CONDITIONAL Emission  Condacts: Tag(value:t) Word(value:w)  Function(t,_w_): uniform
        CONDITIONAL Grammar  Conditions: Last(value:l)  Condacts: Tag(value:t)  Function(l,_t_): random
        CONDITIONAL Remember  Conditions: Tag(value:t)  Actions: Last(value:t)
        CONDITIONAL Meet  Conditions: Word(value:w)  Actions: Met(value:w)
    """,
    "gates": """
        TYPE node = 0..11
        PREDICATE Link(from:node to:node) closed
        PREDICATE Path(from:node to:node)
        PREDICATE Spin(at:node value:boolean%)
        CONDITIONAL Agree  Conditions: Link(from:a to:b)  Condacts: Spin(at:a value:x) Spin(at:b value:y)
          Function(x,_y_): .7<false false> .3<false true> .3<true false> .7<true true>
        CONDITIONAL Base  Conditions: Link(from:a to:b)  Actions: Path(from:a to:b)
        CONDITIONAL Onward  Conditions: Path(from:a to:b) Link(from:b to:c)  Actions: Path(from:a to:c)
    """,
    "signals": """
        PARAMETER noise = .1
        TYPE unit = 0..2
        TYPE operator = {left, right}
        PREDICATE Selected(state:state operator:operator!) closed select=boltzmann(.5)
        PREDICATE In(i:unit) signal
        PREDICATE Out() signal
        PREDICATE Target() signal
        PREDICATE Error() signal
        PREDICATE Total() signal closed
        CONDITIONAL Weights  Conditions: In(i:i)  Actions: Out()  Function(i): random(-1,1)  Learning: minimize Error
        CONDITIONAL Loss  Conditions: Out() = y Target() = t  Actions: Error() = (y - t + noise*normal())^2
        CONDITIONAL Tally  Conditions: Total() = s Error() = e  Actions: Total() = s + e
        CONDITIONAL Choose  Conditions: Out() = y  Actions: Selected(operator:left) = y Selected(operator:right) = -y
    """,
}


def percepts(name, cycle):
    draw = Random(cycle)
    if name == "reals":
        low = draw.randrange(8)
        stored = {"Safe": {(low, low + 0.5): draw.random()}} if cycle % 9 == 0 else {}
        sizes = {"Size": {(low + cycle % 4 / 8, low + 1.0): 1}}
        return {"Kind": draw.choice(["cat", "dog"]), "Weight": draw.uniform(1, 40), **sizes, **stored}
    if name == "words":
        return {"Word": f"word {draw.randrange(40)}", "Tag": draw.choice(["noun", "verb", None])}
    if name == "gates":
        a, b = draw.randrange(11), draw.randrange(12)
        change = f"Link(from:{a} to:{a + 1})" if cycle % 3 else f"-Link(from:{a})"
        return f"{change} Spin(at:{b} value:true) Spin(at:{(b + 1) % 12} value:{draw.choice(['true', 'false'])})"
    return {"In": [draw.random() for _ in range(3)], "Target": draw.random()}


def started(name, seed=7):
    return sigma.Agent(sigma.parse(MODELS[name]), seed=seed)


def advance(agent, name, cycles, between=None):
    for _ in range(cycles):
        agent.step(percepts(name, agent.cycle))
        if between:
            between(agent)
    return agent


def state(agent):
    """The bits of every predicate and function."""
    functions = {f"Function {name}": agent.function(name) for name in agent.model.functions}
    values = {name: agent[name] for name in agent.model.predicates} | functions
    return {name: value.to_numpy().tobytes() for name, value in values.items()} | {"cycle": agent.cycle}


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return stream.getvalue()
