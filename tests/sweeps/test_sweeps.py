import csv
import json
import math
import signal
import subprocess
import sys
import time
from importlib.resources import files

import numpy as np
import pytest

import sigma
from sigma.cli import main
from sigma.interop.sweeps import sweep
from sigma.interop.sweeps.design import Design

LEARNER, SUBJECT, CHOICES = (
    files("sigma.models") / f"bandit_{n}" for n in ("learner.sigma", "subject.sigma", "choices.csv")
)
LIKELIHOOD = "log likelihood Choice"
# A greed of 2,000 overflows the softmax.
GRID = {"rate": [0.1, 0.6], "greed": [3, 2000]}
OPTIONS = {"seeds": 3, "cycles": 50, "measures": ["Value(arm:left)", "Odds(arm:right)"]}


def small(grid=GRID, **options):
    return sweep(SUBJECT, grid, **{"workers": 1, **OPTIONS, **options})


def rows_in(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as finished:
        main(["sweep", *map(str, arguments)])
    return finished.value.code or 0, *capsys.readouterr()


def test_each_row_is_what_its_seed_and_parameters_give_alone():
    table = small()
    assert table.names == ["rate", "greed", "seed", "cycles", *OPTIONS["measures"], "error"]
    assert table["seed"] == [0, 1, 2] * 4
    assert [row["greed"] for row in table.failures] == [2000] * 6
    for row in table:
        agent = sigma.Agent(sigma.load(SUBJECT, rate=row["rate"], greed=row["greed"]), row["seed"])
        if row["error"]:
            assert "cycle 1" in row["error"] and row["Value(arm:left)"] is None
        else:
            agent.run(cycles=50)
            assert row["Value(arm:left)"] == agent["Value"]["left"]
    assert table.best("Value(arm:left)")["greed"] == 3
    assert table.to_pandas().shape == (12, 7)


def test_the_table_does_not_depend_on_the_workers(tmp_path):
    assert small(workers=2, output=tmp_path / "two.csv") == small(output=tmp_path / "one.csv")
    assert (tmp_path / "two.csv").read_bytes() == (tmp_path / "one.csv").read_bytes()


def test_a_dask_cluster_gives_the_same_table():
    distributed = pytest.importorskip("distributed")
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        assert small(workers=None, scheduler=cluster.scheduler_address) == small()
        fitting = {"parameters": {"rate": [0.2, 0.3]}, "data": CHOICES, "measures": LIKELIHOOD}
        assert sweep(LEARNER, scheduler=cluster.scheduler_address, **fitting) == sweep(LEARNER, workers=1, **fitting)


def test_an_interrupted_sweep_runs_only_what_is_left(tmp_path, monkeypatch):
    def interrupt(done, due):
        if done == 5:
            raise KeyboardInterrupt

    path, whole = tmp_path / "part.csv", small(output=tmp_path / "whole.csv")
    with pytest.raises(KeyboardInterrupt):
        small(output=path, progress=interrupt)
    assert len(rows_in(path)) == 5
    ran, row = [], Design.row
    monkeypatch.setattr(Design, "row", lambda *arguments: ran.append(arguments) or row(*arguments))
    assert small(output=path) == whole
    assert len(ran) == 7 + 2  # two of the first five had failed
    assert path.read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert len(small(output=path, seeds=4)) == 16
    assert len(ran) == 9 + 4 + 6


def test_a_table_that_a_spreadsheet_saved_again_resumes(tmp_path):
    path = tmp_path / "table.csv"
    whole = small(output=path)
    rows = [row | {"seed": f"{row['seed']}.0"} for row in rows_in(path)]
    lines = [map(str.upper, reversed(rows[0])), *(reversed(row.values()) for row in rows[::-2])]
    path.write_text(
        "".join(";".join(line).replace(".", ",").replace(",0;", ".0;") + "\n" for line in lines), "utf-8-sig"
    )
    assert small(output=path) == whole


def test_a_killed_sweep_leaves_a_table_that_resumes(tmp_path):
    path = tmp_path / "table.csv"
    arguments = ["sweep", "bandit_subject", "--seeds=40", "--cycles=30000", "--measure=Value(arm:left)", "--workers=1"]
    with subprocess.Popen([sys.executable, "-m", "sigma", *arguments, "-o", path]) as process:
        while process.poll() is None and not path.exists():
            time.sleep(0.005)
        process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    kept = rows_in(path)
    assert kept
    table = sweep(SUBJECT, seeds=40, cycles=30000, measures="Value(arm:left)", workers=1, output=path)
    assert table["seed"] == list(range(40))
    assert rows_in(path)[: len(kept)] == kept


@pytest.mark.parametrize(
    "change",
    [{"cycles": 51}, {"seeds": 2}, {"learning": False}, {"measures": "Reward()"}, {"grid": GRID | {"rate": 0.2}}],
)
def test_the_table_of_another_sweep_is_refused_and_kept(tmp_path, change):
    path = tmp_path / "table.csv"
    small(output=path)
    before = path.read_bytes()
    with pytest.raises(sigma.DataError, match="not from this sweep"):
        small(output=path, **change)
    assert path.read_bytes() == before


def test_another_model_or_other_data_make_another_sweep(tmp_path):
    path, data = tmp_path / "table.csv", {"Choice": ["left", "right"], "Reward": [1, 0]}
    sweep(LEARNER, data=data, output=path)
    for model, rows in [(sigma.load(LEARNER, greed=1), data), (LEARNER, data | {"Reward": [0, 0]})]:
        with pytest.raises(sigma.DataError, match="another model, other data"):
            sweep(model, data=rows, output=path)


def test_awkward_cells_are_safe_in_a_spreadsheet_and_come_back(tmp_path):
    model = sigma.parse("PARAMETER p = 0  PREDICATE Coin(side:boolean%)  PREDICATE Wet()")
    options = {"seeds": [2**63 - 1], "measures": "-Wet()", "cycles": 1, "workers": 1, "output": tmp_path / "table.csv"}
    first = sweep(model, {"p": [-1e-300, 1 / 3]}, **options)
    assert rows_in(options["output"])[0]["'-Wet()"] == "1.0"
    assert sweep(model, {"p": [-1e-300, 1 / 3]}, **options) == first


def test_the_log_likelihood_is_that_of_a_plain_rescorla_wagner_learner():
    trials, values, expected = rows_in(CHOICES)[:200], {"left": 0.5, "right": 0.5}, 0
    for trial in trials:
        expected += 5 * values[trial["Choice"]] - math.log(sum(math.exp(5 * value) for value in values.values()))
        values[trial["Choice"]] += 0.4 * (int(trial["Reward"]) - values[trial["Choice"]])
    table = sweep(LEARNER, {"rate": 0.4}, data=CHOICES, cycles=200, measures=[LIKELIHOOD, "log evidence"])
    assert table[LIKELIHOOD] == pytest.approx([expected]) == table["log evidence"]


def test_only_the_choices_that_were_made_are_scored():
    model = sigma.parse("""TYPE time = [0, 2)  PREDICATE Choice(side:boolean%)  PREDICATE Delay(t:time%)
        CONDITIONAL Bias Condacts: Choice(side:s) Function(s): [.2, .8]
        CONDITIONAL Slow Condacts: Delay(t:t) Function(t): t/2<[0,2)>""")
    data = {"Choice": [True, None, False], "Delay": [1.5, 0.5, None]}
    (row,) = sweep(model, data=data, passes=2, measures=[LIKELIHOOD, "log likelihood Delay"])
    assert row[LIKELIHOOD] == pytest.approx(2 * math.log(0.8 * 0.2))
    assert row["log likelihood Delay"] == pytest.approx(2 * math.log(0.75 * 0.25))


def test_the_bundled_choices_are_the_simulated_subjects():
    history = sigma.Agent(sigma.load(SUBJECT), seed=0).run(cycles=1000, record=["Choice", "Reward"])
    simulated = list(zip(history["Choice"].best(), history["Reward"].to_numpy(), strict=True))
    assert [(row["Choice"], int(row["Reward"])) for row in rows_in(CHOICES)] == simulated


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.7])
def test_a_known_learning_rate_is_recovered(rate):
    history = sigma.Agent(sigma.load(SUBJECT, rate=rate), seed=1).run(cycles=5000, record=["Choice", "Reward"])
    data = {"Choice": history["Choice"].best(), "Reward": history["Reward"].to_numpy()}
    table = sweep(LEARNER, {"rate": np.arange(1, 10) / 10}, data=data, measures=LIKELIHOOD, workers=1)
    assert table.best(LIKELIHOOD) == {"rate": rate}


def test_an_environment_is_measured_by_its_mean_return():
    pytest.importorskip("gymnasium")
    from sigma.interop.environments import play

    model = sigma.parse("TYPE operator = 0..1  CONDITIONAL Any Actions: Selected(operator:*) = uniform()")
    table = sweep(model, seeds=2, env="CartPole-v1", episodes=3, workers=1)
    alone = [play(sigma.Agent(model, seed), "CartPole-v1", episodes=3).returns for seed in (0, 1)]
    assert table["mean return"] == np.mean(alone, axis=1).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"rat": [1]}}, "did you mean rate"),
        ({"grid": {"rate": []}}, "one or more finite"),
        ({"grid": {"rate": [math.nan]}}, "one or more finite"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [-1]}, "seeds must be"),
        ({"seeds": 10**12}, "at most 1,000,000 runs"),
        ({"cycles": None}, "never halts"),
        ({"cycles": -1}, "cycles must be"),
        ({"workers": 0}, "workers must be"),
        ({"measures": "Valu()"}, "did you mean Value"),
        ({"measures": "speed"}, "not a measure"),
        ({"measures": "mean return"}, "needs an environment"),
        ({"measures": LIKELIHOOD}, "needs data with a column Choice"),
        ({"measures": "log likelihood Value"}, "open distribution"),
        ({"measures": LIKELIHOOD, "data": CHOICES, "shuffle": True}, "cannot be shuffled"),
        ({"data": {"Choise": ["left"]}}, "did you mean Choice"),
        ({"output": "no/such/folder/table.csv"}, "cannot write"),
    ],
)
def test_a_mistake_that_every_run_would_make_is_an_error(options, message):
    with pytest.raises(sigma.SigmaError, match=message):
        small(**options)


def test_the_command_recovers_the_bundled_rate(capsys):
    fitting = ["--data", "bandit_choices.csv", "--set", "rate=.1:.5:.1", "--measure", LIKELIHOOD, "--workers", 1]
    status, out, err = command(capsys, "bandit_learner", *fitting)
    assert status == 0
    assert [row["rate"] for row in csv.DictReader(out.splitlines())] == ["0.1", "0.2", "0.3", "0.4", "0.5"]
    assert "highest at rate=0.3" in err


def test_the_command_reports_failures(capsys):
    common = ["bandit_subject", "--cycles=5", "--workers=1"]
    status, out, err = command(capsys, *common, "--set=greed=1..2,2000", "--seeds=7..8", "--json")
    assert (status, "2 of 6 runs failed" in err) == (0, True)
    assert [(row["greed"], row["seed"]) for row in json.loads(out)] == [(g, s) for g in (1, 2, 2000) for s in (7, 8)]
    assert command(capsys, *common, "--set=greed=2000")[0] == 1


@pytest.mark.parametrize(
    "option", ["--set=rate", "--set=rate=1:0:.1", "--set=rate=0:1:1e-300", "--seeds=x", "--episodes=2"]
)
def test_wrong_usage_exits_with_2(capsys, option):
    assert command(capsys, "bandit_subject", option)[0] == 2
