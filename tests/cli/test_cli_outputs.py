"""No output bears the name of another format, or replaces a file of another kind."""

import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest

import sigma

RUN = "run pets --data pets.csv"
# Each way to write a file, with a name that suits it.
WRITERS = {
    f"{RUN} --save": "a.agent",
    f"{RUN} --export": "a.sigma",
    f"{RUN} --report": "a.html",
    f"{RUN} --record Kind -o": "a.csv",
    "query pets --data pets.csv --show Kind -o": "a.csv",
    "sweep pets --cycles 1 --workers 1 -o": "a.csv",
    "learn pets.csv --target Kind --save": "a.agent",
    "learn pets.csv --target Kind --export": "a.sigma",
    "learn pets.csv --target Kind -o": "a.sigma",
    "import coin.uai -o": "a.sigma",
    "graph pets -f text -o": "a.txt",
    "graph pets -f dot -o": "a.dot",
    "graph pets -f svg -o": "a.svg",
    "graph pets -f json -o": "a.json",
}


@pytest.fixture(autouse=True)
def network(cli):
    Path("coin.uai").write_text("BAYES 1 2 1 1 0 2 .5 .5")


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("name", ["x.bif", "x.XLSX", "x.tsv", "x.csv.gz", "x.png"])
def test_a_name_of_another_format_is_refused(cli, command, name):
    result = cli(command, name)
    assert (result.status, result.out, Path(name).exists()) == (1, "", False)
    assert f"{Path(name).suffix.lower()} names another format" in result.err


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_replaces_its_own_kind_under_any_name(cli, command):
    Path("empty").touch()
    for name in (WRITERS[command], "out.v2", "empty"):
        assert [cli(command, name).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_of_another_kind_is_left_alone(cli, command):
    Path("iris.data").write_text("5.1,3.5,setosa\n")
    sigma.Agent(sigma.load("pets.sigma")).save("trained")
    for name in ["iris.data"] + ["trained"] * ("--save" not in command):
        before, result = Path(name).read_bytes(), cli(command, name)
        assert (result.status, result.out, Path(name).read_bytes()) == (1, "", before)
        assert "was left alone" in result.err


def test_a_checkpoint_replaces_only_a_checkpoint(cli):
    agent = sigma.Agent(sigma.load("pets.sigma"))
    Path("notes.agent").write_text("my notes")
    with zipfile.ZipFile("thesis.zip", "w") as archive:
        archive.writestr("thesis.tex", "...")
    for name in ("notes.agent", "thesis.zip"):
        assert "is not a checkpoint" in cli(RUN, "--save", name).err
        with pytest.raises(sigma.DataError, match="is not a checkpoint"):
            agent.save(name)
    assert Path("notes.agent").read_text() == "my notes"
    agent.save("cut.agent")
    Path("cut.agent").write_bytes(Path("cut.agent").read_bytes()[:100])
    assert cli(RUN, "--save", "cut.agent").status == 0


def test_a_link_is_judged_by_its_target(cli):
    Path("iris.data").write_text("5.1,3.5,setosa\n")
    Path("link.sigma").symlink_to("iris.data")
    assert "was left alone" in cli(RUN, "--export", "link.sigma").err


def test_a_sweep_in_python_checks_its_name_too():
    with pytest.raises(sigma.DataError, match=r"\.xlsx names another format"):
        sigma.sweep("pets.sigma", cycles=1, output="runs.xlsx")


def test_a_run_that_is_cut_short_keeps_its_episodes_and_names_what_it_lost(cli, monkeypatch):
    def interrupt_after_two(done, _due):
        if done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("sigma.cli.runs.progress_bar", lambda *_, **__: nullcontext(interrupt_after_two))
    result = cli("run frozen_lake --env FrozenLake-v1 --episodes 9 -o log.csv --plot a.png")
    assert result.status == 130 and "wrote log.csv; did not write a.png." in result.err
    assert len(Path("log.csv").read_text().splitlines()) == 1 + 2


def test_the_advice_on_a_checkpoint_can_be_followed(cli):
    cli(RUN, "--save", "a.agent")
    advice = cli("sweep a.agent --cycles 1").err.partition("; sigma ")[2].removesuffix(" makes one\n")
    assert cli(advice + " --json").json["cycle"] == 20
    Path("pets.sigma").write_text(Path("pets.sigma").read_text().replace("= 3", "= 1.23456789"))
    assert "add --set patience=1.23456789" in cli("run pets --load a.agent").err
