import shutil
import subprocess
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

import sigma
from sigma.graph.network import factor_graph
from sigma.viz.drawing import to_dot, to_svg, to_text

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = '</text><script>&lt;\\"\\\\N\\u001b'
DECLARATIONS = f"""
TYPE cell = 0..7
TYPE word = {{a, "{HOSTILE}"}}
PREDICATE Edge(from:cell to:cell) closed
PREDICATE Here(x:cell) closed
PREDICATE Out(x:cell)
PREDICATE Word(value:word%)
"""
# As in the paper's Figure 2: two conditions, a condact, two actions and a function.
FIGURE_2 = f"""CONDITIONAL C
  Conditions: Edge(from:x to:y) Here(x:x)
  Condacts: Word(value:w)
  Actions: Out(x:y+1) Out(x:x)
  Function(y,_w_): uniform
CONDITIONAL D Conditions: Word(value:"{HOSTILE}") Actions: Here(x:0)
"""


def model_of(conditionals):
    return sigma.parse(DECLARATIONS + conditionals)


def nodes(graph, **wanted):
    return [name for name, node in graph.nodes.items() if wanted.items() <= node.items()]


def test_only_condacts_and_learning_functions_have_two_way_links():
    graph = factor_graph(model_of(FIGURE_2))
    ways = {(role, graph.has_edge(target, source)) for source, target, role in graph.edges(data="role")}
    assert ways == {("condition", False), ("action", False), ("condact", True), ("function", True)}
    fixed = factor_graph(model_of(FIGURE_2.replace("uniform", "uniform Learning: off")))
    assert fixed.out_degree("g1") == 1 and fixed.in_degree("g1") == 0


def test_conditions_flow_from_working_memory_and_actions_to_it():
    graph = factor_graph(model_of(FIGURE_2))
    (edge,), (out,) = nodes(graph, label="Edge(from:cell to:cell)"), nodes(graph, label="Out(x:cell)")
    assert (graph.in_degree(edge), graph.out_degree(edge), graph.in_degree(out), graph.out_degree(out)) == (0, 1, 2, 0)


def test_joins_are_in_join_order_with_their_costs():
    graph = factor_graph(model_of(FIGURE_2))
    joins = [(graph.nodes[n]["label"], graph.nodes[n]["cells"]) for n in nodes(graph, network="beta")]
    assert joins[:4] == [("Here(x:x)", 8), ("Edge(from:x to:y)", 64), ("Word(value:w)", 128), ("sum-product", 128)]
    assert graph.nodes["g1"]["cells"] == 16


def test_a_join_does_not_count_on_a_distribution_to_turn_matches_away():
    backup = """PREDICATE At(x:cell!) closed PREDICATE Goes(x:cell%)
    PREDICATE Pays(x:cell n:cell%) PREDICATE Worth(x:cell n:cell%)
    CONDITIONAL C Conditions: Worth(x:y n:w) Pays(x:y n:p) Goes(x:y) At(x:x) Actions: Edge(from:x to:p+w)"""
    graph = factor_graph(model_of(backup))
    assert [graph.nodes[name]["label"] for name in nodes(graph, network="beta")][:2] == ["At(x:x)", "Goes(x:y)"]


def test_a_test_comes_as_soon_as_its_variables_are_bound():
    graph = factor_graph(
        model_of("CONDITIONAL C Conditions: Edge(from:x to:y) Here(x:x) Where: x < 3 Actions: Out(x:y)")
    )
    kinds = [graph.nodes[name]["kind"] for name in nodes(graph, network="beta")]
    assert kinds == ["condition", "where", "condition", "action"]


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("Edge(from:v to:3)", "Edge(to:3 from:w)", ["test"]),
        ("Edge(from:v to:3)", "Edge(from:w to:4)", []),
        ("Edge(from:v to:v)", "Edge(from:w to:w)", []),
        ("Edge(from:v to:v)", "Edge(from:w to:*)", []),
        ("-Edge(from:v to:v+1)", "-Edge(from:w to:w+1)", ["pass"]),
        ("Edge(from:v to:v+1)", "Edge(from:w to:w+2)", ["pass"]),
        ("Here(x:v{.5<*>})", "Here(x:w{.5<*>})", ["pass"]),
        ("Here(x:v{.5<*>})", "Here(x:w{.6<*>})", ["pass"]),
    ],
)
def test_only_indexed_alpha_nodes_are_shared_whatever_their_variables_are_called(first, second, shared):
    one = f"CONDITIONAL A Conditions: {first} Actions: Out(x:v)"
    graph = factor_graph(model_of(f"{one} CONDITIONAL B Conditions: {second} Actions: -Out(x:w+1)"))
    found = nodes(graph, network="alpha", conditionals=["A", "B"])
    assert [graph.nodes[name]["kind"] for name in found if "Out" not in graph.nodes[name]["label"]] == shared


def test_a_shared_function_is_one_gamma_node():
    uses = "Function(_w_): uniform", "Function(_w_): same as C0"
    graph = factor_graph(
        model_of(" ".join(f"CONDITIONAL C{n} Condacts: Word(value:w) {use}" for n, use in enumerate(uses)))
    )
    assert [graph.nodes[name]["conditionals"] for name in nodes(graph, network="gamma")] == [["C0", "C1"]]


def test_text_lists_every_node_and_no_control_codes():
    model = model_of(FIGURE_2)
    text = to_text(model)
    assert set(factor_graph(model)) <= set(text.split()) and "\x1b" not in text


def test_svg_keeps_users_text_as_text():
    picture = ElementTree.fromstring(to_svg(model_of(FIGURE_2)))
    assert any("</text><script>&lt;" in text.text for text in picture.iter(f"{SVG}text"))
    assert not list(picture.iter(f"{SVG}script"))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_reads_the_dot_and_shows_the_same_text():
    model = model_of(FIGURE_2)
    drawn = subprocess.run(["dot", "-Tsvg"], input=to_dot(model), capture_output=True, text=True, check=True)
    texts = {text.text for text in ElementTree.fromstring(drawn.stdout).iter(f"{SVG}text")}
    assert not drawn.stderr and {label for _, label in factor_graph(model).nodes(data="label")} <= texts


def test_no_nodes_overlap_in_the_picture_of_any_case():
    for path in sorted((Path(__file__).parents[1] / "cases").rglob("*.sigma")):
        model = sigma.load(path)
        groups = ElementTree.fromstring(to_svg(model)).iter(f"{SVG}g")
        boxes = [[float(group[0].get(side)) for side in ("x", "y", "width", "height")] for group in groups]
        assert len(boxes) == len(factor_graph(model))
        for (x, y, w, h), (u, v, s, t) in combinations(boxes, 2):
            assert x + w <= u or u + s <= x or y + h <= v or v + t <= y, path
