import io
import re
from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput
from workbench_models import MODELS, advance, started, state

import sigma
from sigma.cli import main
from sigma.cli.repl import Session, converse, timeline
from sigma.cli.repl.prompt import Names

COUNTER = """
PARAMETER stride = 1
TYPE number = 0..99
PREDICATE Count(n:number!) closed
PREDICATE Coin(value:boolean%)
EVIDENCE Count(n:0)
CONDITIONAL Add  Conditions: Count(n:n)  Actions: Count(n:n+stride)
CONDITIONAL Bias  Condacts: Coin(value:c)  Function(_c_): uniform
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "counter.sigma").write_text(COUNTER)
    return tmp_path / "counter.sigma"


@pytest.fixture
def session(source):
    return Session(sigma.Agent(sigma.load(source), seed=0), source)


def perform(session, *lines):
    for line in lines:
        session.perform(line)
    return session.agent


def piped(monkeypatch, capsys, source, text):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    with pytest.raises(SystemExit) as finished:
        main(["repl", str(source), "--seed", "0"])
    return finished.value.code, *capsys.readouterr()


def test_commands_come_from_a_pipe(monkeypatch, capsys, source):
    script = "\ufeff# a comment\r\n\r# another\rRUN until Count(n:3)\r\nwhy Count\nshow mean Count()\nquit\nstep\n"
    status, out, _ = piped(monkeypatch, capsys, source, script)
    assert status == 0 and out.startswith("cycle 3\n") and "Add (line 7) gives 1 with n=2" in out
    assert out.endswith("\n3\n")


def test_a_failed_command_is_reported_and_the_rest_go_on(monkeypatch, capsys, source):
    bad = ["stpe", "step Coin(value:edge)", "run", "run 0", "run 2 until Count(n:50)", "rewind 9", "set stride"]
    bad += ["learning maybe", "show Cont", "why", f"save {source}", "reload nowhere.sigma"]
    status, out, err = piped(monkeypatch, capsys, source, "\n".join([*bad, "step"]))
    assert status == 1 and err.count(" failed: ") == len(bad) and out.endswith("cycle 3\n")
    assert "did you mean step" in err and source.read_text() == COUNTER


def test_a_comment_may_follow_a_command(session, tmp_path):
    assert perform(session, "run 2  # twice", f'save "{tmp_path}/a #1.agent" # kept').cycle == 2
    assert sigma.Agent.load(tmp_path / "a #1.agent").cycle == 2


def test_a_density_is_shown_as_a_histogram(capsys):
    perform(Session(sigma.Agent(sigma.load("coin"), seed=0), None), "step Toss(value:heads)", "show Bias")
    assert "[0.9, 1)    0.19" in capsys.readouterr().out


def test_an_unclosed_quote_after_many_quoted_symbols_is_refused(session):
    with pytest.raises(sigma.DataError, match="until"):
        perform(session, "run until Coin(value:{" + "'a', " * 40 + '"b})')


def test_run_until_takes_a_comparison_and_percepts(session):
    agent = perform(session, "run until Function Bias<true> >= .89 with Coin(value:true)")
    assert agent.cycle == 4


def test_rewinding_into_a_run_undoes_learning_and_restores_pending_percepts(session):
    expected = state(perform(session, "run 3 with Coin(value:true)"))
    perform(session, "rewind 3", "run 10 with Coin(value:true)", "learning off", "step", "rewind 8")
    assert state(session.agent) == expected and session.agent.learning
    after = state(perform(session, "perceive Coin(value:false)", "step"))
    assert state(perform(session, "rewind", "step")) == after


def test_rewind_keeps_a_bounded_memory(session, monkeypatch):
    perform(session, "step")
    monkeypatch.setattr(timeline, "MOST_BYTES", 3 * session.timeline.marks[0].size)
    perform(session, *["step"] * 9)
    with pytest.raises(sigma.DataError, match="can go back 3 cycle"):
        session.perform("rewind 4")


def test_reload_keeps_what_still_fits(session, source):
    perform(session, "set stride = 2", "step Coin(value:true)")
    source.write_text(COUNTER.replace("n+stride", "n+stride+1"))
    agent = perform(session, "reload", "step")
    assert (agent.read("Function Bias<true>"), agent["Count"].best()) == (pytest.approx(0.75), 5)
    source.write_text(COUNTER.replace("uniform", "[.9, .1]").replace("Count(n:0)", "Count(n:40)"))
    agent = perform(session, "reload")
    assert (agent.read("Function Bias<true>"), agent["Count"].best()) == (pytest.approx(0.1), 40)
    source.write_text("PREDICATE Broken(")
    with pytest.raises(sigma.ModelError):
        session.perform("reload")
    assert session.agent is agent


@pytest.mark.parametrize("name", MODELS)
def test_reloading_an_unchanged_model_changes_nothing(name, source):
    source.write_text(MODELS[name])
    agent = perform(Session(advance(started(name), name, 30), source), "reload")
    assert state(advance(agent, name, 2)) == state(advance(started(name), name, 32))


@pytest.mark.parametrize("edit", ["[[.5, .5], [.5, .5]]", "random", "1<* *> 2<* the>"])
def test_reload_restarts_an_edited_function_of_a_type_that_has_grown(edit, source):
    old = advance(started("words"), "words", 30)
    edited = MODELS["words"].replace("uniform", edit)
    source.write_text(edited.replace("the, ...", "the, a").replace(", other", "") if "[" in edit else edited)
    agent = perform(Session(old, source), "reload", "step Word(value:the)")
    assert agent.function("Emission").to_numpy().sum(axis=1) == pytest.approx(1)
    assert (agent.function("Emission").axes[1].size > 2) == edit.startswith("1")


def test_save_and_export(session, tmp_path):
    perform(session, "step Coin(value:true)", f"save {tmp_path}/a b.agent", f"export {tmp_path}/learned.sigma")
    assert state(sigma.Agent.load(tmp_path / "a b.agent")) == state(session.agent)
    assert sigma.Agent(sigma.load(tmp_path / "learned.sigma")).read("Function Bias<true>") == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", ["rewind", "reload", "reset"]),
        ("why b", ["Bias"]),
        ("step Count(n:1) -Coi", ["Coin"]),
        ("step Coin(", ["value:"]),
        ("step Coin(value:t", ["true"]),
        ("set ", ["stride="]),
    ],
)
def test_completion(session, typed, offered):
    assert [each.text for each in Names(session).get_completions(Document(typed), CompleteEvent())] == offered


def test_errors_and_ctrl_c_do_not_end_a_conversation(session, monkeypatch, tmp_path, capsys):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("typer.get_app_dir", lambda _: str(tmp_path))
    monkeypatch.setattr(session, "status", interrupted)
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("step\rnonsense\rhalf a line\x03status\rstep\r\x04")
        converse(session)
    assert session.agent.cycle == 2 and "interrupted after cycle 1" in capsys.readouterr().err
    assert "nonsense" in (tmp_path / "history").read_text()


def test_the_tutorial_prints_what_it_shows(tmp_path, capsys):
    page = (Path(__file__).parents[2] / "docs" / "workbench.md").read_text(encoding="utf-8")
    source, model = tmp_path / "tea.sigma", re.search(r"```sigma\n(.*?)```", page, re.DOTALL)[1]
    source.write_text(model)
    session = Session(sigma.Agent(sigma.load(source), seed=0), source)
    source.write_text(model.replace(*re.search(r"change `(.*?)` to `(.*?)`", page).groups()))
    for command, printed in re.findall(r"^sigma \d+> (.*?)\n(.*?)(?=^sigma \d|^```)", page, re.DOTALL | re.MULTILINE):
        session.perform(command)
        assert capsys.readouterr().out == printed
    assert session.agent.halted
