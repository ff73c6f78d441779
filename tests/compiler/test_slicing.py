"""Chains that are no forests are solved a slice at a time, with no graph, and agree with plain NumPy."""

import warnings

import numpy as np
import pytest

import sigma
from sigma.errors import CycleError
from sigma.explain import messages
from sigma.explain.passing import Belief
from sigma.explain.replay import Replay
from sigma.vm import header
from sigma.vm.inference.batched.batches import Network

WIDTHS = {"X": 2, "Y": 3, "O": 3, "G": 2, "H": 3}
SHARED = "GH"
DECLARATIONS = """
TYPE t = 0..*  TYPE two = 0..1  TYPE three = 0..2  PREDICATE On(at:t)
PREDICATE X(at:t v:two%)  PREDICATE Y(at:t v:three%)  PREDICATE O(at:t v:three%)
PREDICATE G(v:two%)  PREDICATE H(v:three%)
"""
# Each factor's rows, by predicate and offset. One that starts with ? is gated.
SHAPES = {
    "two factors on a link": ["X0 X1", "X0 X1", "X0 O0"],
    "autoregressive": ["X0 X1", "X1 O0 O1"],
    "second order": ["X0 X1 X2", "X0 O0"],
    "skip": ["X0 X1", "X3 X0", "X0 O0"],
    "shared parent": ["G X0 X1", "X0 O0"],
    "two shared parents": ["G X0 X1", "H X0 O0", "G H", "H"],
    "factorial": ["X0 X1", "Y0 Y1", "X0 Y0 O0"],
    "coupled": ["X0 Y0 X1", "X0 Y0 Y1", "Y0 O0"],
    "loops in a plate": ["X0 Y0", "Y0 O0", "O0 X0"],
    "gated": ["? X0 X1 X2", "? X1 O0", "? X0 X1"],
}


def tables_of(shape, seed=0, power=1):
    random = np.random.default_rng(seed)
    rows = [[row for row in factor.split() if row != "?"] for factor in SHAPES[shape]]
    return [random.uniform(0.1, 1, [WIDTHS[row[0]] for row in factor]) ** power for factor in rows]


def agent_of(shape, tables, clause="", **options):
    lines = [DECLARATIONS]
    for number, (factor, table) in enumerate(zip(SHAPES[shape], tables, strict=True)):
        rows, gate = factor.removeprefix("?").split(), "Conditions: On(at:i)" * factor.startswith("?")
        condacts = (f"{row[0]}({f'at:i+{row[1]}' if row[1:] else ''} v:v{k})" for k, row in enumerate(rows))
        function = f"Function({','.join(f'v{k}' for k in range(len(rows)))}): {table.tolist()}"
        lines.append(f"CONDITIONAL C{number} {gate} Condacts: {' '.join(condacts)} {function} {clause}")
    with warnings.catch_warnings(action="ignore"):
        return sigma.Agent(sigma.parse("\n".join(lines)), seed=0, **options)


def graphs_built(agent):
    networks = agent._core.program.planner.networks.values()
    return sum(
        agent._core.machine.memory[each.address + Network.GRAPH] for each in networks if hasattr(each, "address")
    )


def log_joint(shape, tables, length, gates, evidence):
    """Over all the rows that the shape can name, with the axis of each."""
    names = sorted({row[0] for factor in SHAPES[shape] for row in factor.split()} - {"?"})
    rows = [(name, at) for name in names for at in ([None] if name in SHARED else range(length))]
    joint = np.zeros([WIDTHS[name] for name, _ in rows])

    def multiply(table, named):
        axes = [rows.index(row) for row in named]
        others = [axis for axis in range(len(rows)) if axis not in axes]
        with np.errstate(divide="ignore"):
            joint[...] += np.expand_dims(np.log(table).transpose(np.argsort(axes)), others)

    for factor, table in zip(SHAPES[shape], tables, strict=True):
        own = factor.removeprefix("?").split()
        for i in range(length) if any(row[1:] for row in own) else [0]:
            named = [(row[0], i + int(row[1]) if row[1:] else None) for row in own]
            if all(row in rows for row in named) and (factor[0] != "?" or gates[i]):
                multiply(table, named)
    for at, weights in enumerate(evidence):
        multiply(weights, [("O", at)])
    return joint, rows


def log_sum(logs):
    return logs.max() + np.log(np.exp(logs - logs.max()).sum())


def assert_exact(beliefs, joint, rows, summary=np.sum):
    weights = np.exp(joint - joint.max())
    for axis, (name, at) in enumerate(rows):
        marginal = summary(np.moveaxis(weights, axis, 0).reshape(WIDTHS[name], -1), axis=1)
        found = beliefs[name].to_numpy()
        np.testing.assert_allclose(found if at is None else found[at], marginal / marginal.sum(), 1e-9, 1e-250)


def observations(kind, length, random):
    """As a percept, and as a weight for each value."""
    values = random.integers(3, size=length)
    if kind == "soft":
        return (weights := random.random((length, 3))), weights
    seen = [None if kind == "missing" and at % 2 else int(value) for at, value in enumerate(values)]
    return seen, np.array([np.ones(3) if value is None else np.eye(3)[value] for value in seen])


@pytest.mark.parametrize("power", [1, 120], ids=["plain", "extreme"])
@pytest.mark.parametrize("shape", SHAPES)
def test_beliefs_and_evidence_are_those_of_the_joint(shape, power):
    tables, random = tables_of(shape, power=power), np.random.default_rng(0)
    agent = agent_of(shape, tables)
    for length, kind in [(4, "whole"), (1, "whole"), (3, "missing"), (4, "soft"), (2, "soft"), (4, "missing")]:
        (seen, weights), gates = observations(kind, length, random), random.random(length) < 0.7
        before, beliefs = graphs_built(agent), agent.query(O=seen, On=gates.astype(float))
        assert graphs_built(agent) == before or length < 3  # which may have no instance, and so an empty graph
        joint, rows = log_joint(shape, tables, length, gates, weights)
        assert_exact(beliefs, joint, rows)
        normaliser = log_sum(log_joint(shape, tables, length, gates, [])[0])
        assert beliefs.log_evidence == pytest.approx(log_sum(joint) - normaliser, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("power", [1, 120], ids=["plain", "extreme"])
@pytest.mark.parametrize("shape", SHAPES)
def test_max_marginals_are_those_of_the_joint(shape, power):
    tables, (seen, weights) = tables_of(shape, power=power), observations("missing", 4, np.random.default_rng(0))
    agent, gates = agent_of(shape, tables, "Summary: max"), [1, 1, 0, 1]
    assert_exact(agent.query(O=seen, On=np.array(gates, float)), *log_joint(shape, tables, 4, gates, weights), np.max)
    assert graphs_built(agent) == 0


def forward_backward(transition, likelihoods):
    forward, backward, log = np.empty_like(likelihoods), np.ones_like(likelihoods), 0.0
    for at, likelihood in enumerate(likelihoods):
        forward[at] = (forward[at - 1] @ transition if at else 1) * likelihood
        log, forward[at] = log + np.log(forward[at].sum()), forward[at] / forward[at].sum()
    for at in range(len(likelihoods) - 2, -1, -1):
        backward[at] = transition @ (backward[at + 1] * likelihoods[at + 1])
        backward[at] /= backward[at].sum()
    return forward * backward / (forward * backward).sum(axis=1, keepdims=True), log


def test_a_case_whose_odds_leave_the_floats_stays_possible_and_can_come_back():
    transitions, emission = np.array([[[1, 0], [1, 0]], [[0.4, 0.6], [0.4, 0.6]]]), np.array([[8, 1, 1], [1, 8, 1]])
    agent = agent_of("shared parent", [transitions, emission])
    for seen in ([0] * 3000, [0] * 3000 + [1] * 1354):
        (first, log), (second, other) = (forward_backward(t, emission.T[seen].astype(float)) for t in transitions)
        share = max(np.exp(other - np.logaddexp(log, other)), 1e-300)
        beliefs = agent.query(O=seen)
        np.testing.assert_allclose(beliefs["G"].to_numpy(), [1 - share, share], 1e-8)
        np.testing.assert_allclose(beliefs["X"].to_numpy(), (1 - share) * first + share * second, 1e-8, 1e-300)
        assert beliefs["X"].to_numpy().all()
    assert 0.01 < share < 0.99
    assert graphs_built(agent) == 0


def test_a_long_second_order_chain_is_one_over_pairs():
    (triple, emission), seen = tables_of("second order"), np.random.default_rng(0).integers(3, size=5000)
    pairs = np.einsum("abc,bd->abdc", triple, np.eye(2)).reshape(4, 4)
    likelihoods = np.tile(emission.T[seen[1:]], 2)
    likelihoods[0] *= np.repeat(emission.T[seen[0]], 2)
    found = agent_of("second order", [triple, emission]).query(O=seen)["X"].to_numpy()
    np.testing.assert_allclose(found[:-1], forward_backward(pairs, likelihoods)[0].reshape(-1, 2, 2).sum(axis=2))


def test_only_impossible_evidence_fails_and_it_changes_nothing():
    agent = agent_of("shared parent", [np.array([np.eye(2), 1 - np.eye(2)]), np.eye(2, 3)])
    agent.step(O=[0, 1, 0, 1])
    with pytest.raises(CycleError, match=r"X\(at:2"):
        agent.step(O=[0, 1, 1, 1])
    assert (agent.cycle, agent["G"].to_numpy().tolist()) == (1, [0, 1])
    assert agent.query(O=[1, 1, 1])["G"].to_numpy().tolist() == [1, 0]


def test_messages_that_pass_the_budget_are_left_to_loopy_propagation():
    agent = agent_of("coupled", tables_of("coupled"), budget=500)
    assert [agent.query(O=[0] * length).status for length in (50, 100)] == ["exact", "approximate"]


@pytest.mark.parametrize("clause", ["", "Summary: max"])
@pytest.mark.parametrize("shape", SHAPES)
def test_explanations_are_those_of_a_graph(shape, clause):
    def explained(slicing):
        agent = agent_of(shape, tables_of(shape), clause, passes={"slicing": slicing})
        agent.step(O=[0, 2, 1, 1, 0, 2], On=np.array([1, 1, 0, 1, 1, 1.0]), X={4: 1})
        sent = messages(agent)
        return (
            [(m.source, m.instance, m.target) for m in sent],
            [m.value.to_numpy() for m in sent],
            agent.why("X(at:2)"),
        )

    (senders, values, why), (expected_senders, expected, expected_why) = explained(True), explained(False)
    assert (senders, str(why)) == (expected_senders, str(expected_why))
    np.testing.assert_allclose(np.concatenate(values), np.concatenate(expected), 1e-9)


def test_a_row_of_a_long_chain_is_explained_with_no_graph():
    model = sigma.parse(f"""{DECLARATIONS}
        CONDITIONAL Step  Condacts: X(at:i v:a) X(at:i+1 v:b)  Function(a,b): [[8 2] [3 7]]
        CONDITIONAL Emit  Condacts: X(at:i v:a) O(at:i v:b)  Function(a,b): [[8 1 1] [1 8 1]]""")
    agent = sigma.Agent(model)
    agent.step(O=np.arange(20_000) % 2)
    replay = Replay(agent._last, agent._core.vocabulary)
    belief = Belief(replay, replay.program.stores["X"], 5)
    product = np.prod([message.weights for message in belief.messages], axis=0)
    np.testing.assert_allclose(product / product.sum(), agent["X"].to_numpy()[5])
    assert replay.quiescence.words[header.HEAP_TOP] - replay.program.size < 20 * 20_000


@pytest.mark.parametrize("shape", ["second order", "autoregressive", "coupled", "shared parent"])
def test_the_likelihood_climbs_as_on_a_graph(shape):
    agents = [
        agent_of(shape, tables_of(shape), "Learning: maximize Likelihood rate=.3", passes={"slicing": slicing})
        for slicing in (True, False)
    ]
    random = np.random.default_rng(0)
    for length, kind in [(7, "whole"), (3, "soft"), (9, "missing")]:
        seen, labels = observations(kind, length, random)[0], {1: int(random.integers(2))}
        for agent in agents:
            agent.step(O=seen, X=labels)
        for name in agents[0].model.conditionals:
            np.testing.assert_allclose(*(agent.function(name).to_numpy() for agent in agents), 1e-9)
        np.testing.assert_allclose(*(agent["X"].to_numpy() for agent in agents), 1e-9)
    assert graphs_built(agents[0]) == 0 or shape == "shared parent"


@pytest.mark.parametrize("slicing", [True, False])
def test_a_kept_normaliser_follows_the_gates(slicing):
    tables, seen = tables_of("gated"), [0, 2, 1, 1, 0]
    agent = agent_of("gated", tables, passes={"slicing": slicing})
    for gate in (1, 1, 0, 0.3, 0.6, 1):
        gates = np.array([1, gate, 1, 1, 1.0])
        expected = agent_of("gated", tables).query(O=seen, On=gates).log_evidence
        assert agent.query(O=seen, On=gates).log_evidence == pytest.approx(expected, rel=1e-12)
