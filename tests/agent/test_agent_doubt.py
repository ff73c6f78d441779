"""The doubt in a stored prior lets evidence overrule it, and does nothing else."""

import sigma

WALKER = """
TYPE cell = 0..5
PREDICATE Position(x:cell%) closed  PREDICATE Arrived() closed  PREDICATE Hint(x:cell%)
EVIDENCE Position(x:0)
CONDITIONAL Arrive Conditions: Position*Next(x:5) Actions: Arrived() Halt()
"""


def test_an_undisputed_prior_fires_no_rule():
    agent = sigma.Agent(sigma.parse(WALKER))
    agent.run(cycles=3)
    assert agent.cycle == 3 and not agent["Arrived"].to_numpy().any()


def test_the_doubt_of_a_disputed_prior_does_not_halt():
    agent = sigma.Agent(sigma.parse(WALKER + "CONDITIONAL Link Condacts: Position*Next(x:x) Hint(x:x)"))
    agent.run(cycles=3)
    assert agent.cycle == 3 and not agent.halted


def test_a_percept_overrules_the_prior():
    agent = sigma.Agent(sigma.parse(WALKER))
    agent.step("Position*Next(x:5)")
    assert agent.halted
