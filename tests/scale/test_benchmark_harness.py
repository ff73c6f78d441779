"""The benchmarks' harness tells right from wrong, and a missing peer from a broken one."""

import importlib
import json
from functools import partial

import pytest

from benchmarks import __main__ as command
from benchmarks.trials import Contest, Recorded, Side, Trial

ONE, TWO = (partial(Trial, partial(float, number)) for number in (1, 2))


@pytest.mark.parametrize(
    ("peer", "verdict", "note", "status"),
    [
        (Recorded(1000, 1), "met", "", 0),
        (Recorded(1e-15, 1), "short", "", 0),
        (TWO, "wrong", "differ by 1", 1),
        (Recorded(1000, [1, 1]), "wrong", "1 numbers against 2", 1),
        (partial(importlib.import_module, "absent_peer"), "skipped", "absent_peer is not installed", 0),
        (Side(ONE, "absent/python"), "skipped", "no interpreter", 0),
        (partial(divmod, 1, 0), "failed", "ZeroDivisionError", 1),
    ],
)
def test_verdicts(monkeypatch, capsys, peer, verdict, note, status):
    monkeypatch.setattr(command, "CONTESTS", [Contest("sum", "step", ONE, {"Peer": peer}, 2)])
    assert command.main(["--json", "--repeats", "1"]) == status
    [row] = json.loads(capsys.readouterr().out)
    assert row["verdict"] == verdict
    assert note in row["note"]


def test_an_unknown_name_is_wrong_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(["absent"])
    assert "--list" in capsys.readouterr().err
