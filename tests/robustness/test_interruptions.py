"""Ctrl-C in the middle of a cycle, and memory that runs out."""

import itertools
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial

import pytest
from robust_models import state

import sigma

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, and limits on memory")

PAIRS = """
PARAMETER size = 1000000  TYPE n = 1..size
PREDICATE Go()  PREDICATE Number(value:n)  PREDICATE Found()  PREDICATE Note() signal
CONDITIONAL Count   Conditions: Go()  Actions: Number(value:*)
CONDITIONAL Search  Conditions: Number(value:x) Number(value:y)  Where: x*y = 7  Actions: Found()
"""


@contextmanager
def ctrl_c_soon(handler):
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "call",
    [
        lambda agent: agent.step(Go=1),
        lambda agent: agent.step("Go()"),
        lambda agent: agent.query(Go=1),
        lambda agent: agent.run({"Go": [1, 1]}),
    ],
)
def test_ctrl_c_undoes_a_cycle_that_would_take_hours(call):
    agent = sigma.Agent(sigma.parse(PAIRS), 0)
    agent.step(Note=3, Number=[5])
    before = state(agent)
    with ctrl_c_soon(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        call(agent)
    assert state(agent) == before
    agent.step(Number=[1, 7])
    assert agent.read("Found()") == 1


def test_a_cycle_goes_on_if_the_handler_of_ctrl_c_raises_nothing():
    agent, heard = sigma.Agent(sigma.parse(PAIRS, size=20_000), 0), []
    with ctrl_c_soon(lambda *_: heard.append(True)):
        agent.step(Go=1)
    assert (heard, agent.cycle, agent.read("Found()")) == ([True], 1, 1)


LIMITED = """
import resource, sigma
small = sigma.Agent(sigma.parse("PREDICATE A()"))
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)
"""
HUNGRY = """
for text in (
    "TYPE n = 1..100000000  PREDICATE A(v:n%)",
    "TYPE n = 1..1000000000  PREDICATE A(v:n)  CONDITIONAL Star Actions: A(v:*)",
    "TYPE n = 1..1000000000  PREDICATE A(v:n)  CONDITIONAL First Actions: A(v:1)"
    " CONDITIONAL On Conditions: A(v:x) Actions: A(v:x+1)",
):
    try:
        sigma.Agent(sigma.parse(text)).step()
    except sigma.LimitError as error:
        print(error)
"""


def test_want_of_memory_is_a_limit_error_that_names_the_cause():
    finished = subprocess.run([sys.executable, "-c", LIMITED + HUNGRY], capture_output=True, text=True)
    model, star, closure = finished.stdout.splitlines()
    assert "not enough memory for this model" in model
    assert star.startswith("Star makes more tuples") and closure.startswith("On makes more tuples")


FORKING = """
agent = sigma.Agent(sigma.parse("TYPE n = 1..150000  PREDICATE A(v:n) closed"))
agent.step(A=set(range(1, 150000)))
print(len([agent.fork() for _ in range(3)]))
"""


def test_agents_take_no_more_of_a_limited_address_space_than_they_need():
    script = LIMITED.replace("2**29", "2**30") + FORKING
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "3\n"


LOST = """
import time
from sigma.cli import application, main

class Unlucky:
    def __del__(self):
        raise KeyboardInterrupt

def command(arguments):
    Unlucky()
    for _ in range(1000):
        time.sleep(0.01)

application.status_of = command
main([])
"""


def test_ctrl_c_that_lands_in_a_finaliser_still_stops_a_command():
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    finished = subprocess.run([sys.executable, "-c", LOST], capture_output=True, text=True, **default)
    assert (finished.returncode, finished.stderr) == (130, "")


COUNTING = sigma.parse("""
TYPE word = {...}
PREDICATE Word(value:word%)  PREDICATE Tick() signal  PREDICATE Total() signal closed  PREDICATE Known(word:word) closed
CONDITIONAL Add   Conditions: Total() = t  Tick() = k  Actions: Total() = t + k
CONDITIONAL Meet  Conditions: Word(value:w)  Actions: Known(word:w)
""")
DRIVERS = {
    "quick steps": lambda agent, cycle: agent.step(Tick=cycle, Word="w1"),
    "steps with new words": lambda agent, cycle: agent.step(Tick=cycle, Word=f"w{cycle}"),
    "runs": lambda agent, cycle: agent.run({"Tick": [cycle, cycle + 1], "Word": [f"w{cycle}", f"w{cycle + 1}"]}),
}


def interrupt_at(event, call):
    """Raise KeyboardInterrupt as one of the Python functions is called, or as a kernel returns."""
    events = itertools.count()

    def profiler(frame, kind, function):
        from_kernel = kind == "c_return" and function.__name__.startswith("_enter")
        if (kind == "call" or from_kernel) and next(events) == event:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        try:
            sys.setprofile(profiler)
            call()
        finally:
            sys.setprofile(None)
    return next(events) > event


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("driver", DRIVERS)
def test_wherever_ctrl_c_lands_the_last_whole_cycle_stands(driver):
    veteran, drive = sigma.Agent(COUNTING, 0), DRIVERS[driver]
    drive(veteran, 1)
    for event in itertools.count():
        agent = veteran.fork()
        agent.step(Tick=agent.cycle + 1, Word="w1")
        if not interrupt_at(event, partial(drive, agent, agent.cycle + 1)):
            break
        for _ in range(2):
            cycle = agent.cycle
            assert (agent.read("Tick()"), agent.read("Total()")) == (cycle, cycle * (cycle + 1) / 2), event
            assert agent["Known"].to_numpy()[:-1].tolist() == [1] * (len(agent["Known"].axes[0].labels) - 1), event
            assert agent["Word"].best() in ("w1", f"w{cycle}"), event
            drive(agent, cycle + 1)
    assert event > 3
