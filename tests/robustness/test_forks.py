"""A process that forks while another of its threads is using an agent."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

SCRIPT = """
import multiprocessing, threading, time, sigma
agent = sigma.Agent(sigma.load("bandit_subject"), seed=0)

def child():
    agent.step()
    alone = sigma.Agent(agent.model, seed=0)
    alone.run(cycles=agent.cycle)
    print(agent["Value"].items() == alone["Value"].items(), flush=True)

threading.Thread(target=lambda: {work}, daemon=True).start()
while not agent.cycle:
    time.sleep(.001)
for _ in range(2):
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
"""


def forked(work, prelude=""):
    line = [sys.executable, "-c", prelude + SCRIPT.format(work=work)]
    return subprocess.run(line, capture_output=True, text=True, timeout=200)


@pytest.mark.parametrize("work", ["agent.run(cycles=10**15)", "all(agent.step() or 1 for _ in iter(int, 1))"])
def test_the_child_gets_the_agent_between_two_cycles(work):
    finished = forked(work)
    assert finished.stdout == "True\nTrue\n", finished.stderr


def test_a_call_that_never_ends_is_an_error_in_the_child():
    impatient = "from sigma.runtime import forking; forking.MOST_SECONDS = 0"
    finished = forked("agent.run(cycles=2, watch=lambda _: threading.Event().wait())", impatient)
    assert finished.stderr.count("SigmaError: another thread was using this agent") == 2
