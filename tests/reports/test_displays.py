import base64
import re
import sys
from xml.etree import ElementTree

import pytest

import sigma
from sigma.interop.pictures import save_plots

MODEL = """
TYPE hue = {red, "<b>$x^$"}
TYPE size = [0, 3)
PREDICATE Colour(value:hue%)  PREDICATE Size(value:size%)  PREDICATE Beat() signal
CONDITIONAL Prior Condacts: Colour(value:c) Function(_c_): uniform
CONDITIONAL Ramp Condacts: Size(value:v) Function(v): v<[0,3)>
CONDITIONAL Drum Conditions: Cycle() = n Actions: Beat() = -n
"""


@pytest.fixture
def agent():
    return sigma.Agent(sigma.parse(MODEL), seed=0)


@pytest.fixture
def history(agent):
    agent.step()
    return agent.run({"Colour": ["red"] * 3}, record=["Colour", "Size", "Beat"])


def embedded(page):
    return base64.b64decode(re.search(r'base64,([^"]*)"', page)[1])


def test_a_drawing_shows_the_graph(agent):
    drawing = sigma.Drawing(agent.model)
    assert "Drum" in ElementTree.fromstring(embedded(drawing._repr_html_())).itertext()
    assert "Drum" in repr(drawing)


def test_a_model_shows_its_source(agent):
    page = agent.model._repr_html_()
    assert "CONDITIONAL Ramp" in page and "<b>" not in page


def test_beliefs_show_a_table_for_each_predicate(agent):
    page = agent.query(Colour="<b>$x^$")._repr_html_()
    assert page.count("<table>") == 3
    assert "exact" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_a_history_shows_a_picture(history):
    pytest.importorskip("matplotlib")
    assert embedded(history._repr_html_()).startswith(b"\x89PNG")


def test_a_history_shows_tables_without_matplotlib_and_only_its_length_without_records(agent, history, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert history._repr_html_().count("<table>") == 3
    assert "2 cycles" in agent.run(cycles=2)._repr_html_()


def test_a_history_is_a_data_frame_with_a_row_for_each_cycle(agent, history):
    pytest.importorskip("pandas")
    frame = history.to_pandas()
    assert list(frame) == ["Colour.red", "Colour.<b>$x^$", "Size.mean", "Beat", "log_evidence"]
    assert frame["Beat"].to_dict() == {2: -2, 3: -3, 4: -4}
    assert frame["Colour.red"].tolist() == pytest.approx([1 / 2, 3 / 4, 5 / 6])
    assert frame["Size.mean"].tolist() == pytest.approx([2] * 3)
    assert agent.run(cycles=0, record="Beat").to_pandas().empty


def test_a_history_draws_the_records_that_are_named(agent, history):
    figure = history.plot("Beat", "Colour", figure=pytest.importorskip("matplotlib.figure").Figure())
    assert [ax.get_title() for ax in figure.axes] == ["Beat", "Colour"]
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[2, -2], [3, -3], [4, -4]]
    with pytest.raises(sigma.DataError, match="record="):
        agent.run(cycles=1).plot()


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_pictures_are_saved_in_the_format_of_their_name(agent, history, tmp_path, name, start):
    pytest.importorskip("matplotlib")
    save_plots([history["Colour"], agent["Size"], agent.function("Prior")], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_picture_that_cannot_be_made_leaves_the_old_file(agent, tmp_path):
    pytest.importorskip("matplotlib")
    for name, values, message in [("a.txt", [agent["Beat"]], "must end in"), ("a.png", [], "from 1 to")]:
        (tmp_path / name).write_text("old")
        with pytest.raises(sigma.DataError, match=message):
            save_plots(values, tmp_path / name)
        assert (tmp_path / name).read_text() == "old"


def test_a_long_history_is_drawn_as_means_within_their_range(agent):
    ax = agent.run(cycles=1001, record="Beat").plot(figure=pytest.importorskip("matplotlib.figure").Figure()).axes[0]
    cycles, means = ax.lines[0].get_data()
    assert (ax.get_xlabel(), cycles[0], cycles[-1]) == ("cycle (means of 6)", 3.5, 999)
    assert means == pytest.approx(-cycles)
    assert ax.dataLim.intervaly.tolist() == [-1001, -1]
