import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from sigma.cli import main

PETS = """
PARAMETER patience = 3
TYPE kind = {cat, dog}
TYPE sound = {meow, woof, "[bold]\\u001b[2J"}
PREDICATE Kind(value:kind%)
PREDICATE Sound(value:sound%)
PREDICATE Spare() closed
CONDITIONAL Prior Condacts: Kind(value:k) Function(_k_): uniform
CONDITIONAL Voice Condacts: Kind(value:k) Sound(value:s) Function(k,_s_): uniform
CONDITIONAL Idle Conditions: Spare() Cycle() = n Where: n > patience Actions: -Spare()
"""


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `sigma` in a scratch folder that has pets.sigma and pets.csv. The first argument is split at its spaces."""
    monkeypatch.chdir(tmp_path)
    Path("pets.sigma").write_text(PETS)
    Path("pets.csv").write_text("Kind,Sound\n" + "cat,meow\ndog,woof\n" * 9 + "cat,meow\ndog,meow\n")

    def run(words, *whole):
        with pytest.raises(SystemExit) as finished:
            main([*words.split(), *map(str, whole)])
        return Result(finished.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def uci():
    folder = Path(__file__).parents[3] / "shared" / "data" / "uci"
    if not folder.is_dir():
        pytest.skip("the UCI data sets are not in ../shared/data")
    return folder
