"""The likeliest division of a million bases into islands and background."""

from pathlib import Path

TOLERANCE = 0
CHAIN = """
TYPE place = 0..*  TYPE zone = {sea, island}  TYPE base = {A, C, G, T}
PREDICATE Zone(at:place value:zone%)  PREDICATE Base(at:place value:base%)
CONDITIONAL Stay  Condacts: Zone(at:i value:a) Zone(at:i+1 value:b)  Function(a,_b_): [[.999 .001] [.004 .996]]
CONDITIONAL Emit  Condacts: Zone(at:i value:z) Base(at:i value:b)  Function(z,_b_): [[.3 .21 .2 .29] [.13 .36 .34 .17]]
"""


def write_data(chance):
    parts = (chance.choices("ACGT", odds, k=count) for odds, count in [([3, 2, 2, 3], 800), ([1, 3, 3, 1], 200)] * 1000)
    Path("genome.txt").write_text("".join(map("".join, parts)))


def by_letters():
    import sigma

    path = sigma.Agent(sigma.parse(CHAIN)).mpe({"Base": list(Path("genome.txt").read_text())})
    return [path["Zone"].count("island")]


def by_max_product():
    import numpy as np

    import sigma

    agent = sigma.Agent(sigma.parse(CHAIN + "Summary: max"))
    return [(agent.query(Base=np.array(list(Path("genome.txt").read_text())))["Zone"].best() == "island").sum()]


def with_hmmlearn():
    from hmmlearn.hmm import CategoricalHMM

    chain = CategoricalHMM(2)
    chain.startprob_, chain.transmat_ = [0.5, 0.5], [[0.999, 0.001], [0.004, 0.996]]
    chain.emissionprob_ = [[0.3, 0.21, 0.2, 0.29], [0.13, 0.36, 0.34, 0.17]]
    return [chain.predict([["ACGT".index(base)] for base in Path("genome.txt").read_text()]).sum()]
