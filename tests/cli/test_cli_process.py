"""What only a real process can show."""

import os
import signal
import subprocess
import sys

import pytest

import sigma

COMMAND = [sys.executable, "-m", "sigma"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.fixture
def endless(tmp_path):
    """A run that has begun, and that would never end."""
    options = ["run", "tracking", "--set", "examples=1e15", "--trace", "--save", "a.agent"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test runner in the background would hand down a SIGINT that is ignored.
    with subprocess.Popen(
        COMMAND + options, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        assert process.stdout.readline() == "Cycle 1\n"
        yield process
        process.kill()


@posix_only
def test_ctrl_c_saves_the_last_whole_cycle(endless, tmp_path):
    endless.send_signal(signal.SIGINT)
    errors = endless.communicate(timeout=60)[1]
    saved = sigma.Agent.load(tmp_path / "a.agent")
    assert endless.returncode == 130
    assert errors == f"Stopped after cycle {saved.cycle:,}, with seed {saved.seed}; wrote a.agent.\n"


@posix_only
def test_a_closed_pipe_ends_the_run_and_loses_nothing(endless, tmp_path):
    endless.stdout.close()
    assert endless.wait(60) == 1 and "Traceback" not in endless.stderr.read()
    assert sigma.Agent.load(tmp_path / "a.agent").cycle > 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        finished = subprocess.run([*COMMAND, "examples"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (finished.returncode, finished.stderr) == (1, "error: cannot write the output: No space left on device\n")


def test_help_check_and_graph_need_no_numba():
    script = """import sys
from sigma.cli.application import status_of
assert not any(status_of(words.split()) for words in ("--help", "check slam", "graph slam", "examples"))
assert not {"numba", "sympy", "duckdb"} & set(sys.modules)"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_nothing_is_imported_before_ctrl_c_is_caught():
    script = "import sigma, sys; before = set(sys.modules); import sigma.cli; print(*set(sys.modules) - before)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "sigma.cli\n"
