import re
from pathlib import Path

from sigma.graph.passes import PASSES


def test_the_schedule_has_joins_networks_and_learning(cli):
    out = cli("plan pets.sigma").out
    assert [line for line in out.splitlines() if line[:1].isalpha()] == [
        "Solve",
        "Decide",
        "Learn",
        "Approximate",
        "Program",
    ]
    assert re.search(r"Idle: b\d+ Spare\(\) > b\d+ Cycle\(\) = n > b\d+ n > patience", out)
    assert "Voice: natural rule, 6 cells" in out and "Approximate\n  nothing" in out


def test_the_schedule_says_what_is_approximate(cli):
    reasons = cli("plan denoising --budget 16").out.partition("Approximate\n")[2].partition("\n\n")[0]
    assert "approximate" in reasons


def test_an_open_ended_grid_is_approximate_once_it_is_large(cli, tmp_path):
    (tmp_path / "grid.sigma").write_text("""
        TYPE p = 0..*  PREDICATE X(x:p y:p v:boolean%)
        CONDITIONAL H Condacts: X(x:i y:j v:a) X(x:i+1 y:j v:b) Function(a,b): [[2 1] [1 2]]
        CONDITIONAL V Condacts: X(x:i y:j v:a) X(x:i y:j+1 v:b) Function(a,b): [[2 1] [1 2]]""")
    assert "approximate once p grows" in cli(f"plan {tmp_path}/grid.sigma").out.partition("Approximate\n")[2]
    assert "Approximate\n  nothing" in cli("plan pos_hmm").out


def test_the_ir_and_the_code_name_the_nodes_of_the_graph(cli):
    ids = {node["id"] for node in cli("graph pets.sigma --json").json["nodes"] if "Idle" in node["conditionals"]}
    for stage, shape in (("--ir", r"\s+if compare"), ("--asm", r"\s+\d+  compare .* -> \d+ else \d+")):
        (line,) = [line for line in cli(f"plan pets.sigma {stage}").out.splitlines() if "b=patience" in line]
        assert re.match(shape, line) and line.split()[-1] == "Idle" and line.split()[-2] in ids


def test_passes_are_switched_off_and_forced(cli):
    out = cli("plan pets.sigma --without fusion --force dispatch").out
    assert "fusion (off)" in out and "dispatch (forced on)" in out
    assert "add_along" in cli("plan munro --ir").out
    assert "add_along" not in cli("plan munro --ir --without vectorisation").out
    assert "map_along" not in cli("plan munro --ir --without vectorisation --without columnar").out


def test_a_pass_that_does_not_exist_is_refused(cli):
    misspelt, unknown = cli("plan pets.sigma --without vectorization"), cli("plan pets.sigma --force zzz")
    assert misspelt.status == unknown.status != 0 and misspelt.out == ""
    assert "there is no pass vectorization" in misspelt.err and "vectorisation" in misspelt.err
    assert all(name in unknown.err for name in PASSES)


def test_the_manual_lists_every_pass():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    assert [name for name in PASSES if f"| `{name}` |" not in manual] == []
