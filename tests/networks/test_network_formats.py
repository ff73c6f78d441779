"""Hugin's and GeNIe's files, influence diagrams, and writing every format."""

import itertools
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from msgspec import Struct
from msgspec.structs import astuple, replace
from network_samples import BIF, SAMPLES, saved

import sigma
from sigma.interop.networks import load_network, read_network, to_model_text
from sigma.interop.networks.bif import read_bif
from sigma.interop.networks.models import model_of
from sigma.interop.networks.network import Factor, Network
from sigma.interop.networks.regular_bif import read_regular_bif

FILES = Path(__file__).parent / "files"
SUFFIXES = ["bif", "xmlbif", "uai", "net", "xdsl", "bif.gz", "sigma"]
MARKOV = "MARKOV 3  2 3 2  2  2 0 1  3 2 0 1\n6 1 2 3 4 5 6\n12 1 2 3 4 5 6 7 8 9 1 2 3\n"


def joint_of(model):
    names = [name for name, predicate in model.predicates.items() if predicate.kind == "distribution"]
    return sigma.Agent(model).posterior(*names)


def plain(part):
    if isinstance(part, dict):
        return {key: plain(value) for key, value in part.items()}
    items = astuple(part) if isinstance(part, Struct) else part
    return list(map(plain, items)) if isinstance(items, list | tuple) else part


def table_of(network, child):
    return next(factor for factor in network.factors if factor.scope[-1] == child)


@pytest.mark.parametrize("text", [*SAMPLES.items(), ("uai", MARKOV)], ids=[*SAMPLES, "markov"])
def test_a_network_gives_the_model_that_its_text_does(text, tmp_path):
    path = saved(tmp_path, f"a.{text[0]}", text[1])
    direct, parsed = sigma.load(path), sigma.parse(to_model_text(path))
    for field in vars(parsed).keys() - {"functions", "origin"}:
        assert getattr(direct, field) == getattr(parsed, field), field
    for made, read in zip(direct.functions.values(), parsed.functions.values(), strict=True):
        assert replace(made, table=read.table) == read
        np.testing.assert_equal(plain(made.table), plain(read.table))
    assert str(pickle.loads(pickle.dumps(direct))) == str(parsed)


def test_an_imported_model_takes_conditionals_and_checkpoints(tmp_path):
    agent = sigma.Agent(sigma.load(saved(tmp_path, "a.bif", BIF)))
    agent.add("CONDITIONAL Stop  Conditions: Rain(value:yes)  Actions: Halt()")
    agent.save(tmp_path / "a.agent")
    assert sigma.Agent.load(tmp_path / "a.agent").run(cycles=9).cycles == 1


@pytest.mark.parametrize(
    ("old", "new", "regular"),
    [
        ("", "", True),
        ("(no, 12+)", "(no, <5)", False),
        ("0.1, 0.9;", "0.1 0.9;", False),
        ("0.2, 0.8;", "0.2, 0.9;", False),
    ],
)
def test_regular_bif_is_read_as_the_parser_would_or_is_left_to_it(old, new, regular):
    network = read_regular_bif(text := BIF.replace(old, new), "a.bif")
    assert (network is not None) == regular
    if regular:
        np.testing.assert_equal(plain(network), plain(read_bif(text.encode(), "a.bif")))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_written_reads_back_with_its_labels(suffix, tmp_path):
    model = sigma.load(saved(tmp_path, "a.bif", BIF.replace("Rain", "Regn_på_vei").replace("yes", "table")))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.save(tmp_path / f"b.{suffix}")
    assert bool(caught) == (suffix not in ("xmlbif", "uai", "sigma"))
    before, after = joint_of(model), joint_of(sigma.load(tmp_path / f"b.{suffix}"))
    assert after.to_numpy() == pytest.approx(before.to_numpy(), abs=1e-15)
    assert suffix == "uai" or [(a.name, a.labels) for a in after.axes] == [(a.name, a.labels) for a in before.axes]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", SUFFIXES[:5])
def test_pyagrum_reads_what_is_written(suffix, tmp_path):
    pyagrum = pytest.importorskip("pyagrum", reason="pyAgrum is among the peers")
    model, path = sigma.load(saved(tmp_path, "a.bif", BIF)), tmp_path / f"b.{suffix.replace('xmlbif', 'bifxml')}"
    model.save(path, "agrum" if suffix in ("uai", "xdsl") else None)
    engine = pyagrum.LazyPropagation(network := pyagrum.loadBN(str(path)))
    found = engine.posterior(network.idFromName("2" if suffix == "uai" else "Wet")).tolist()
    assert found == pytest.approx(sigma.Agent(model).posterior("Wet").to_numpy(), abs=1e-6)


def test_tables_are_written_with_the_last_parent_fastest(tmp_path):
    sigma.load(saved(tmp_path, "a.bif", BIF)).save(tmp_path / "b.uai")
    assert "3 0 1 2\n" in (text := (tmp_path / "b.uai").read_text()) and "\n0.1 0.9 0.2 0.8 0.3 0.7 0.6 0.4" in text


def test_only_uai_holds_a_markov_network(tmp_path):
    model = sigma.load(saved(tmp_path, "a.uai", MARKOV))
    model.save(tmp_path / "b.uai")
    assert joint_of(sigma.load(tmp_path / "b.uai")).to_numpy() == pytest.approx(joint_of(model).to_numpy())
    with pytest.raises(sigma.DataError, match="Factor-1 is not a distribution over one child, which only a UAI"):
        model.save(tmp_path / "b.bif")


@pytest.mark.parametrize(
    ("model", "name", "words"),
    [
        ("semantic_memory", "a.bif", "BIF holds only a discrete network, and Weight is over reals"),
        ("hmm_smoothing", "a.net", "Weather has several arguments"),
        ("hmm_smoothing", "a.dne", "end its name in .sigma, or in one of .bif"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_by_name(model, name, words, tmp_path):
    with pytest.raises(sigma.DataError, match=words):
        sigma.load(model).save(path := saved(tmp_path, name, "old"))
    assert path.read_text() == "old"


def test_agrum_lists_an_xdsl_table_in_its_own_order():
    as_hugin = joint_of(sigma.load(FILES / "agrum.net")).at(A="a0", B="b1", C="c0")
    assert joint_of(sigma.load(FILES / "agrum.xdsl")).at(A="a0", B="b1", C="c0") == pytest.approx(as_hugin, abs=1e-5)
    assert abs(joint_of(load_network(FILES / "agrum.xdsl", "standard")).at(A="a0", B="b1", C="c0") - as_hugin) > 0.01


def test_a_noisy_max_takes_the_strongest_of_its_causes():
    flu, cold = [[0, 0, 1], [0.6, 0.3, 0.1], [0.2, 0.5, 0.3]], [[0.05, 0.35, 0.6], [0, 0, 1]]
    expected = np.zeros((3, 2, 3))
    for f, c, *drawn in itertools.product(range(3), range(2), range(3), range(3), range(3)):
        expected[f, c, min(drawn)] += flu[f][drawn[0]] * cold[c][drawn[1]] * [0.01, 0.04, 0.95][drawn[2]]
    network = read_network(FILES / "genie.xdsl")
    assert table_of(network, "Fever").values == pytest.approx(expected)
    assert table_of(network, "Ill").values[..., 1].tolist() == [[0, 1], [0, 0], [0, 0]]
    assert network.utilities["Pay"].values.tolist() == [0, 4]


def test_a_diagram_of_hugins():
    agent = sigma.Agent(sigma.load(FILES / "hugin.net"))
    assert float(agent.query()["Utility"]) == pytest.approx(77)
    assert [agent.step(Forecast=band)[1] for band in ("0 - 30", "30 - 60", "60 - 100")] == ["leave", "leave", "take"]
    assert agent.step(Umbrella="take", Weather="wet, very") is None and float(agent["Utility"]) == pytest.approx(70)


@pytest.mark.parametrize("source", [FILES / "agrum_oil.bifxml", "oil_wildcatter"], ids=["imported", "bundled"])
def test_the_oil_wildcatter_has_the_policy_and_value_that_pyagrum_gives(source):
    agent = sigma.Agent(sigma.load(source))
    assert agent.step() == ("Testing", "yes") and float(agent["Utility"]) == pytest.approx(22.5)
    for test, result in itertools.product(["yes", "no"], ["closed", "open", "diffuse"]):
        drills = (test, result) != ("yes", "diffuse")
        assert agent.step(Testing=test, Result=result) == ("Drilling", "yes" if drills else "no")
    assert agent.step(Oil="dry") == ("Testing", "no") and float(agent["Utility"]) == 0


def test_evidence_on_the_effects_of_a_later_decision_leaves_each_choice_its_own_worth(tmp_path):
    (path := tmp_path / "outing.net").write_text("""net {}
        decision First { states = ("stay" "go"); }  decision Coat { states = ("take" "leave"); }
        node Wet { states = ("y" "n"); }  utility U {}  potential (First) {}  potential (Coat | First) {}
        potential (Wet | First Coat) { data = (.3 .7 .3 .7 .03 .97 .3 .7); }
        potential (U | First Coat) { data = (-5 -5 -11 -10); }
    """)
    agent = sigma.Agent(sigma.load(path))
    assert agent.step(Wet="y") == ("First", "stay")
    assert (float(agent["Utility"]), agent["ExpectedUtility"]["First", "go"]) == pytest.approx((-5, -10))


def random_diagram(random):
    network, names = Network("a"), [f"{kind}{k}" for k, kind in enumerate(random.choice(["c", "c", "d"], 6))]
    for k, name in enumerate(names):
        network.declare(name, ["p", "q", "d1"][: random.integers(2, 4)], 1, decision=name[0] == "d")
        parents = random.permutation(names[:k])[: random.integers(3)].tolist()
        if name in network.decisions:
            network.inform(name, parents, 1)
        else:
            values = random.integers(0, 3, network.reserve([*parents, name], 1)) + np.eye(len(network.states[name]))[0]
            network.factors.append(Factor((*parents, name), values / values.sum(axis=-1, keepdims=True), True, 1))
    for name in ("U", "V"):
        scope = random.permutation(names)[: random.integers(4)].tolist()
        network.utilities[name] = Factor(tuple(scope), random.normal(size=network.reserve(scope, 1)), False, 1)
    return network


def best_expected_utility(network):
    """Sums and maxima over the whole joint table, from what is never seen back to the first decision."""
    names = list(network.states)

    def spread(table):
        ones = [part for k, name in enumerate(names) for part in (np.ones(len(network.states[name])), [k])]
        return np.einsum(table.values, list(map(names.index, table.scope)), *ones, range(len(names)))

    gain = np.prod(list(map(spread, network.factors)), axis=0) * sum(map(spread, network.utilities.values()))
    seen = [name for decision, parents in network.decisions.items() for name in (*parents, decision)]
    for name in reversed(dict.fromkeys([*seen, *names])):
        gain = (np.max if name in network.decisions else np.sum)(gain, axis=names.index(name), keepdims=True)
    return gain.item()


@pytest.mark.parametrize("seed", range(15))
def test_random_diagrams_have_the_best_expected_utility(seed):
    network = random_diagram(np.random.default_rng(seed))
    agent = sigma.Agent(model_of(network))
    assert float(agent.query()["Utility"]) == pytest.approx(best_expected_utility(network))
    for first in list(network.decisions)[:1]:
        seen = {name: agent.mpe()[name] for name in network.decisions[first]}
        (decision, choice), worth = agent.step(seen), float(agent["Utility"])
        assert decision == first and float(agent.query(seen | {first: choice})["Utility"]) == pytest.approx(worth)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("hugin.net", "discrete node", "continuous node", r":8: a continuous node is not read"),
        ("hugin.net", "( 0.7 0.3 )", "( 0.7 )", r":24: expected 2 numbers"),
        (
            "hugin.net",
            "(Weather) { data = ( 0.7 0.3 );",
            "(Weather) { data = ( 0.7 0.3 )",
            r":24: expected 'NAME = VALUE;'",
        ),
        ("hugin.net", "    data = (( 0.7", "    other = (( 0.7", "is only an expression"),
        ("hugin.net", "( 70 0 )", "( 70 inf )", "only finite numbers"),
        ("hugin.net", "(Umbrella | Forecast)", "(Umbrella | Comfort)", "no variable is called 'Comfort'"),
        ("genie.xdsl", "noisymax", "noisyadder", r":12: 'Fever' is a node of type noisyadder"),
        ("genie.xdsl", "1 2 0 0 1", "1 1 0 0 1", "must list each parent's states"),
        ("genie.xdsl", "yes no yes", "yes maybe yes", "'Ill' has no state 'maybe'"),
        ("genie.xdsl", "<weights>1 0.5</weights>", "", "'Total' is not a weighted sum"),
        ("genie.xdsl", "<parents>Flu Cold", "<parents>Flu Stay", "has a cycle"),
    ],
)
def test_faults_are_named(name, old, new, words, tmp_path):
    with pytest.raises(sigma.DataError, match=words):
        sigma.load(saved(tmp_path, name, (FILES / name).read_text().replace(old, new)))


def test_a_diagram_chooses_alike_in_any_units(tmp_path):
    text = 'net{} decision D { states=("bad" "good"); } utility U {} potential (D) {} potential (U|D) { data=(%s); }'
    (tmp_path / "tiny.net").write_text(text % "-9e-10 -1e-10")
    assert {sigma.Agent(sigma.load(tmp_path / "tiny.net"), seed).step()[1] for seed in range(8)} == {"good"}
