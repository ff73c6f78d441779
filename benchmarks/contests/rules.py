"""Thousands of rules, of which one matches in each cycle, against CLIPS."""

from __future__ import annotations

from functools import partial

import sigma
from benchmarks.trials import Contest, Trial

RULES, CYCLES = 5000, 20_011


def successor(state: int, rules: int) -> int:
    """The states form one ring, which does not follow the order of the rules."""
    return (state + 1237) % rules


def rule_text(state: int, following: int) -> str:
    return f"CONDITIONAL R{state} Conditions: At(state:{state}) Actions: -At(state:{state}) At(state:{following})"


def ring(rules: int, room: int = 0) -> sigma.Agent:
    head = f"TYPE place = 0..{rules + room} PREDICATE At(state:place) closed EVIDENCE At(state:0)"
    return sigma.Agent(sigma.parse("\n".join([head, *(rule_text(k, successor(k, rules)) for k in range(rules))])), 0)


def sigma_fires(rules: int) -> Trial:
    agent = ring(rules)
    return Trial(lambda: agent.run(cycles=CYCLES), CYCLES, lambda _: agent["At"].best(), agent.reset)


def clips_fires() -> Trial:
    import clips

    engine = clips.Environment()
    engine.build("(deffacts start (at 0))")
    for state in range(RULES):
        engine.build(f"(defrule r{state} ?f <- (at {state}) => (retract ?f) (assert (at {successor(state, RULES)})))")
    return Trial(lambda: engine.run(CYCLES), CYCLES, lambda _: next(iter(engine.facts()))[0], engine.reset)


CONTESTS = [Contest("many-rules", "cycle", partial(sigma_fires, RULES), {"CLIPS": clips_fires}, 2)]
