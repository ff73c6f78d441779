"""The same jobs through the command line, start-up included."""

from __future__ import annotations

import resource
import subprocess
import sys
from functools import partial

from benchmarks.scaling import samples
from benchmarks.trials import Growth, Trial, model_path


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def python(*arguments: object) -> Trial:
    def run() -> bool:
        return not subprocess.run(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True
        ).returncode

    return Trial(run, clock=children_seconds)


sigma_command = partial(python, "-m", "sigma")


def on_chain(command: str, size: int) -> Trial:
    return sigma_command(command, samples.saved("chain.sigma", samples.chain(size)))


def starting(size: int) -> Trial:
    """A script that imports Sigma, loads a model and steps it."""
    script = "import sys, sigma; sigma.Agent(sigma.load(sys.argv[1])).step()"
    return python("-c", script, samples.saved("chain.sigma", samples.chain(size)))


def reading_rows(rows: int) -> Trial:
    return sigma_command("run", "semantic_memory", "--data", samples.animals(rows))


def recording(cycles: int) -> Trial:
    options = ("--cycles", cycles, "--record", "Concept", "--output", samples.scratch("records.csv"))
    return sigma_command("run", model_path("frequencies"), *options)


def printing_beliefs(days: int) -> Trial:
    return sigma_command("query", "hmm_smoothing", "--set", f"days={days}", "--json")


def tracing(cycles: int) -> Trial:
    return sigma_command("run", "tracking", "--cycles", cycles, "--trace")


def saving(words: int) -> Trial:
    options = ("--set", f"words={words}", "--cycles", 1, "--show", "Tag", "--save", samples.scratch("words.agent"))
    return sigma_command("run", model_path("word_as_parent"), *options)


GROWTHS = [
    Growth("start-api", "conditionals", starting, (3, 30), most_seconds=2.5),
    Growth("cli-start-run", "conditionals", partial(on_chain, "run"), (3, 30), most_seconds=2.5),
    Growth("cli-start-check", "conditionals", partial(on_chain, "check"), (3, 30), most_seconds=1),
    Growth("cli-parse", "conditionals", partial(on_chain, "check"), (300, 3000)),
    Growth("cli-plan", "conditionals", partial(on_chain, "run"), (300, 3000), most_seconds=10),
    Growth("cli-file", "rows", reading_rows, (100_000, 1_000_000), most_memory_growth=1.5),
    Growth("cli-beliefs", "rows", printing_beliefs, (1000, 10_000)),
    Growth("cli-record", "cycles", recording, (100_000, 1_000_000)),
    Growth("cli-trace", "cycles", tracing, (500, 5000)),
    Growth("cli-save", "words", saving, (10_000, 100_000)),
]
