"""A tagger whose factors are gated by a stored fact, against the same tagger without the gates."""

from __future__ import annotations

from functools import partial

import numpy as np

import sigma
from benchmarks.trials import Contest, Trial

LENGTH, WORDS = 2000, 5000

TAGGER = """
TYPE at = 1..{length}  TYPE word = 1..{words}  TYPE tag = 1..17
PREDICATE Here(at:at) closed  PREDICATE Word(at:at value:word%)  PREDICATE Tag(at:at value:tag%)
EVIDENCE Here(at:*)
CONDITIONAL Follow {gate} Condacts: Tag(at:i-1 value:a) Tag(at:i value:t)  Function(a,_t_): random  Learning: off
CONDITIONAL Emit   {gate} Condacts: Tag(at:i value:t) Word(at:i value:w)   Function(t,_w_): random  Learning: off
"""


def tags(gate: str) -> Trial:
    agent = sigma.Agent(sigma.parse(TAGGER.format(length=LENGTH, words=WORDS, gate=gate)), seed=0)
    words = 1 + np.random.default_rng(0).integers(WORDS, size=LENGTH)
    return Trial(lambda: agent.query(Word=words)["Tag"].to_numpy(), LENGTH)


CONTESTS = [Contest("gated", "token", partial(tags, "Conditions: Here(at:i)"), {"ungated": partial(tags, "")}, 1)]
