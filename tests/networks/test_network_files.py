"""Network files become models with the same tables, however they are written."""

import gzip
from xml.sax.saxutils import escape

import numpy as np
import pytest
from network_samples import BIF, DATA, ROWS, SAMPLES, UAI, WET, needs_data, saved

from sigma.interop.networks import is_network, read_evidence, read_network, to_model_text
from sigma.language import parse

pytestmark = pytest.mark.filterwarnings("error")


def imported(folder, name, content):
    return parse(to_model_text(saved(folder, name, content)))


def states(model):
    distributions = [predicate for predicate in model.predicates.values() if predicate.kind == "distribution"]
    return {predicate.name: predicate.arguments[0].domain.symbols for predicate in distributions}


def tables(model):
    return {
        tuple(condact.predicate for condact in conditional.condacts): model.functions[name].table.values
        for name, conditional in model.conditionals.items()
    }


def independent(variables):
    """XMLBIF for variables with these states and no arcs."""
    blocks = [
        f"<VARIABLE><NAME>{escape(name)}</NAME>{''.join(f'<OUTCOME>{escape(s)}</OUTCOME>' for s in listed)}</VARIABLE>"
        f"<DEFINITION><FOR>{escape(name)}</FOR><TABLE>{f'{1 / len(listed)} ' * len(listed)}</TABLE></DEFINITION>"
        for name, listed in variables.items()
    ]
    return f"<BIF><NETWORK>{''.join(blocks)}</NETWORK></BIF>"


@pytest.mark.parametrize("suffix", SAMPLES)
def test_each_format_gives_fixed_tables(tmp_path, suffix):
    model = imported(tmp_path, f"garden.{suffix}", SAMPLES[suffix])
    assert [values.tolist() for values in tables(model).values()] == [[0.2, 0.8], [0.5, 0.25, 0.25], WET]
    assert [function.children for function in model.functions.values()] == [(0,), (0,), (2,)]
    assert not any(function.learning for function in model.functions.values())
    named = {"Rain": ("yes", "no"), "Hours": ("<5", "5-12", "12+"), "Wet": ("TRUE", "Asy/Patch")}
    numbered = {"V0": ("0", "1"), "V1": ("0", "1", "2"), "V2": ("0", "1")}
    assert states(model) == (numbered if suffix == "uai" else named)


@pytest.mark.parametrize(
    "text",
    [
        BIF.replace(ROWS, "".join(reversed(ROWS.splitlines(keepends=True)))),
        BIF.replace(ROWS, "table .1 .2 .3 .6 .75 .75 .9 .8 .7 .4 .25 .25;"),
        BIF.replace("(no, 5-12)", "default").replace("(no, 12+) 0.75, 0.25;", ""),
        BIF.replace("0.1,", "1e-1, /* ; } */").replace(";\n", "; // a remark }\n"),
        BIF.replace("{\n", '{\n property "a; b";\n').replace(";\n}", ";\n property position = (1, 2);\n}"),
        BIF.replace("Rain", '"Rain"').replace("yes", '"yes"').replace("|", "").replace(",", ""),
        BIF.replace("variable", "VARIABLE").replace("table", "Table").replace(" [ 2 ] ", "[2]"),
        BIF[BIF.index("probability") :] + BIF[: BIF.index("probability")],
    ],
    ids=["rows reversed", "flat", "default", "comments", "properties", "JavaBayes", "case", "tables first"],
)
def test_ways_of_writing_bif(tmp_path, text):
    assert to_model_text(saved(tmp_path, "garden.bif", text)) == to_model_text(saved(tmp_path, "garden.bif", BIF))


@pytest.mark.parametrize("suffix", SAMPLES)
def test_ways_of_saving(tmp_path, suffix):
    text = SAMPLES[suffix]
    path = saved(tmp_path, f"garden.{suffix.upper()}.GZ", gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    plain = saved(tmp_path, f"garden.{suffix}", text)
    assert to_model_text(path).replace(path.name, plain.name) == to_model_text(plain)


def test_networks_are_known_by_suffix():
    assert all(map(is_network, ["a.bif", "a.b.BIF.gz", "a.xml", "a.XmlBif", "a.bifxml", "dir/a.uai.GZ"]))
    assert not any(map(is_network, ["a.sigma", "a.gz", "bif", "a.uai.evid", "a.bif/model.sigma", ""]))


def test_numbers_keep_every_digit(tmp_path):
    model = imported(tmp_path, "a.uai", "MARKOV 1 3 1 1 0 3 0.12345678901234568 1e-300 3e22")
    assert tables(model)["V0",].tolist() == [0.12345678901234568, 1e-300, 3e22]


def test_any_state_keeps_its_text(tmp_path):
    odd = ("0", "00", "1.5", "true", "x", "X", "a b", 'say "no"', "back\\slash", "#1", "*", "two\nlines", "ﬁ", "é")
    assert states(imported(tmp_path, "a.xml", independent({"X": odd}))) == {"X": odd}


def test_any_variable_gets_a_name_of_its_own(tmp_path):
    names = [
        "light-on",
        "light on",
        "light_on",
        "Halt",
        "Cycle",
        "Selected",
        "2nd",
        "?",
        "!",
        "_",
        "_a_",
        "é",
        "ﬁ",
        "fi",
    ]
    names += [
        "Test",
        "TYPE",
        "Function",
        "mean",
        "exp",
        "operator",
        "boolean",
        "state",
        "X",
        "x",
        "X*Next",
        "a\nTYPE b",
    ]
    variables = {name: (f"s{index}", "other") for index, name in enumerate(names)}
    text = to_model_text(saved(tmp_path, "a.xml", independent(variables)))
    found = states(parse(text))
    assert list(found.values()) == list(variables.values())
    assert all(found[name] == variables[name] for name in ("light_on", "X", "x", "fi", "é"))
    assert all(f'"{name}"' in text for name in ("light-on", "light on", "Halt", "2nd"))


def test_uai_tables_that_are_no_distributions_stay_as_they_are(tmp_path):
    model = imported(tmp_path, "a.uai", UAI.replace("0.1 0.9", "0 0").replace("2 0.2 0.8", "2 0.2 0.3"))
    assert tables(model)["V0",].tolist() == [0.2, 0.3]
    assert tables(model)["V0", "V1", "V2"][0, 0].tolist() == [0, 0]


def test_markov_tables_may_share_a_scope_or_have_none(tmp_path):
    model = imported(tmp_path, "a.uai", "MARKOV 2 2 1 3  1 0  1 0  0  2 1 2  2 3 4  1 5")
    assert [function.table.values.tolist() for function in model.functions.values()] == [[1, 2], [3, 4]]
    assert states(model) == {"V0": ("0", "1"), "V1": ("0",)}


@pytest.mark.parametrize(
    ("text", "percepts"),
    [
        ("2 0 1 2 0", 'V0(value:"1") V2(value:"0")'),
        ("1\n2 0 1 2 0\n", 'V0(value:"1") V2(value:"0")'),
        ("1\n1 0\n", 'V1(value:"0")'),
        ("0", ""),
        ("0\n2 0\n", ""),
    ],
)
def test_evidence(tmp_path, text, percepts):
    assert read_evidence(saved(tmp_path, "a.evid", text)) == percepts


@needs_data
@pytest.mark.parametrize("name", ["alarm", "asia", "hailfinder", "insurance", "win95pts"])
def test_tables_match_pyagrum(tmp_path, name):
    gum = pytest.importorskip("pyagrum")
    path = DATA / "bnlearn" / f"{name}.bif.gz"
    theirs = gum.loadBN(str(saved(tmp_path, "plain.bif", gzip.decompress(path.read_bytes()))))
    factors = read_network(path).factors
    assert len(factors) == theirs.size()
    for factor in factors:
        table = theirs.cpt(factor.scope[-1])
        expected = table.toarray().transpose([table.names[::-1].index(variable) for variable in factor.scope])
        np.testing.assert_allclose(factor.values, expected, rtol=1e-7)  # pyAgrum reads single precision.
