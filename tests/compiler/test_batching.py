"""Batched networks agree with ground ones on shapes of every kind, and their programs do not grow with length."""

import itertools
import warnings

import numpy as np
import pytest

import sigma
from sigma.compiler.program import program_for
from sigma.compiler.shape import Shape
from sigma.errors import CycleError, LimitError
from sigma.explain import messages
from sigma.vm import header
from sigma.vm.inference import rows

DECLARATIONS = """
PARAMETER n = 12
TYPE t = 1..n  TYPE few = 1..3  TYPE s = 0..2  TYPE many = 0..19
PREDICATE X(t:t v:s%)  PREDICATE Y(t:t v:boolean%)  PREDICATE Z(t:t v:many%)  PREDICATE G(v:s%)
PREDICATE M(t:t k:few v:s%)  PREDICATE J(t:t a:boolean% b:s%)  PREDICATE P(t:t v:s%) closed
PREDICATE Seen(t:t v:s%)  PREDICATE Heard(t:t v:s)  PREDICATE Cue(t:t v:many%)
PREDICATE On(t:t) closed  PREDICATE Edge(a:t b:t) closed
EVIDENCE On(t:1..5) On(t:7) = .4 On(t:8..n)  P(t:2..4 v:1)
  Edge(a:1 b:4) Edge(a:4 b:2) Edge(a:9 b:4) Edge(a:3 b:9) Edge(a:9 b:11) Edge(a:6 b:7) Edge(a:12 b:1)
CONDITIONAL Sense Condacts: X(t:t v:x) Seen(t:t v:o) Function(x,_o_): random
"""
CHAIN = "Condacts: X(t:t v:a) X(t:t+1 v:b) Function(a,_b_): random"
SHAPES = {
    "plate": ["Condacts: X(t:t v:a) Function(t,_a_): random"],
    "mixture": ["Condacts: G(v:g) X(v:a) Function(g,_a_): random", "Condacts: G(v:g) Function(_g_): random"],
    "chain": [CHAIN, "Condacts: X(t:1 v:a) Function(_a_): random"],
    "backward chain": ["Condacts: X(t:t v:a) X(t:t-2 v:b) Function(t,a,_b_): random"],
    "chain with zeros": ["Condacts: X(t:t v:a) X(t:t+1 v:b) Function(a,_b_): [[.5 .5 0] [0 .5 .5] [.1 0 .9]]"],
    "long rows": [
        "Condacts: X(t:t v:a) Z(t:t v:z) Function(a,_z_): random",
        "Condacts: Z(t:t v:z) Cue(t:t v:c) Function(z,_c_): random",
        "Condacts: Z(t:t v:a) Z(t:t+1 v:b) Function(a,_b_): random",
    ],
    "trigram": ["Condacts: X(t:t v:a) X(t:t+1 v:b) X(t:t+2 v:c) Function(a,b,_c_): random"],
    "factorial": [
        CHAIN,
        "Condacts: Y(t:t v:a) Y(t:t+1 v:b) Function(a,_b_): random",
        "Condacts: X(t:t v:a) Y(t:t v:b) Z(t:t v:z) Function(a,b,_z_): random",
    ],
    "global over a chain": ["Condacts: G(v:g) X(t:t v:a) X(t:t+1 v:b) Function(g,a,_b_): random"],
    "strip": [
        "Condacts: M(t:t k:k v:a) M(t:t+1 k:k v:b) Function(a,b): random",
        "Condacts: M(t:t k:k v:a) M(t:t k:k+1 v:b) Function(a,b): random",
        "Condacts: M(t:t k:2 v:a) X(t:t v:b) Function(a,_b_): random",
    ],
    "chains side by side": [
        "Condacts: M(t:t k:k v:a) M(t:t+1 k:k v:b) Function(k,a,_b_): random",
        "Condacts: M(t:1 v:a) X(t:1 v:b) Function(a,b): random",
    ],
    "ring": [CHAIN, "Condacts: X(t:n v:a) X(t:1 v:b) Function(a,_b_): random"],
    "chain both ways": [CHAIN, "Condacts: X(t:t+1 v:a) X(t:t v:b) Function(a,_b_): random"],
    "clamped": ["Condacts: X(t:t v:a) X(t:clamp(t+1) v:b) Function(a,_b_): random"],
    "binary tree": [f"Condacts: X(t:t v:a) X(t:2*t+{k} v:b) Function(a,_b_): random" for k in (0, 1)],
    "tree of facts": ["Conditions: Edge(a:i b:j) Condacts: X(t:i v:a) X(t:j v:b) Function(a,_b_): random"],
    "loops of facts": [CHAIN, "Conditions: Edge(a:i b:j) Condacts: X(t:i v:a) X(t:j v:b) Function(a,b): random"],
    "gated chain": [f"Conditions: On(t:t) {CHAIN}"],
    "gated field": ["Conditions: On(t:t) Condacts: X(t:t v:a) X(t:t+1 v:b) Function(a,b): random"],
    "read features": [CHAIN, "Conditions: Cue(t:t v:c) Condacts: X(t:t v:a) Function(c,_a_): random"],
    "joint rows": [CHAIN, "Condacts: X(t:t v:x) J(t:t a:a b:b) Function(x,_a_,_b_): random"],
    "equal values": [CHAIN, "Condacts: X(t:t v:x) J(t:t a:a b:x) Function(x,a): random"],
    "incoming": [CHAIN, "Condacts: X(t:t v:a) Actions: Heard(t:t v:a) Function(a): random"],
    "next value": ["Condacts: P*Next(t:t v:p) X(t:t v:a) Function(p,_a_): random", CHAIN],
    "target": [CHAIN, "Conditions: On(t:t) Actions: X(t:t v:{0, 2})"],
    "viterbi": [f"{CHAIN} Summary: max"],
    "some maximise": ["Condacts: X(t:3 v:a) X(t:4 v:b) Function(a,b): random Summary: max"],
    "one maximises": [CHAIN, "Condacts: X(t:3 v:a) Function(a): random Summary: max"],
    "extreme odds": ["Condacts: X(t:t v:a) X(t:t+1 v:b) Function(a,b): 1e-170<* *> 1<0 0> 1e-90<1 1> 1e99<2 1>"],
    "extreme ring": ["Condacts: X(t:t v:a) X(t:t+1 v:b) G(v:g) Function(a,b,g): 1e-170<* * *> 1<0 0 0> 1e99<2 1 1>"],
    "gradient rule": [f"{CHAIN} Learning: rule=gradient"],
}


def model_of(shape, **parameters):
    conditionals = [f"CONDITIONAL C{k} {text}" for k, text in enumerate(SHAPES[shape])]
    with warnings.catch_warnings(action="ignore"):
        return sigma.parse("\n".join([DECLARATIONS, *conditionals]), **parameters)


def percepts(length):
    """None, all, some, and then soft and negated ones."""
    random = np.random.default_rng(0)

    def some(values, share):
        return [int(random.integers(values)) if random.random() < share else None for _ in range(length)]

    yield {}
    yield {"Seen": some(3, 1), "Cue": some(20, 1), "Z": some(20, 1)}
    yield {"Seen": some(3, 0.5), "Cue": some(20, 0.7), "Z": some(20, 0.3), "X": {5: 2}}
    yield {"Seen": random.random((length, 3))}
    yield "-Seen(t:2 v:1) -X(t:6 v:0) = .5 Seen(t:3 v:{0, 1})"
    yield {"Seen": {4: 1}}


def history(model, recording=(), **options):
    """The beliefs, evidence, predictions and functions of some cycles."""
    agent, seen = sigma.Agent(model, seed=0, **options), {}
    agent.recording = recording
    for cycle, given in enumerate(percepts(model.types["t"].size)):
        beliefs = agent.query(given)
        agent.step(given)
        seen[cycle, "evidence"], seen[cycle, "status"] = beliefs.log_evidence, beliefs.status == "exact"
        seen |= {(cycle, name): agent[name].to_numpy() for name in model.predicates}
        seen |= {(cycle, "predicted", name): agent.predictions[name].to_numpy() for name in recording}
        seen |= {(cycle, "learned", name): agent.function(name).to_numpy() for name in model.functions}
    return seen


def assert_alike(found, expected, tolerance=1e-9):
    for key, values in expected.items():
        np.testing.assert_allclose(
            found[key], values, tolerance, 1e-290 if tolerance < 1e-8 else tolerance, err_msg=str(key)
        )


@pytest.mark.parametrize("recording", [(), ("X",)], ids=["", "recording"])
@pytest.mark.parametrize("shape", SHAPES)
def test_batches_agree_with_the_ground_plan(shape, recording):
    model = model_of(shape)
    batched, ground = (history(model, recording, passes={"batching": on}) for on in (True, False))
    assert_alike(batched, ground)


@pytest.mark.parametrize("shape", ["plate", "mixture", "chain", "long rows", "factorial", "global over a chain"])
def test_they_agree_at_length_too(shape):
    model = model_of(shape, n=150)
    assert_alike(history(model), history(model, passes={"batching": False}))


@pytest.mark.parametrize("shape", ["ring", "strip"])
def test_without_a_budget_both_find_the_bethe_fixed_point(shape):
    model = model_of(shape)
    batched, ground = (history(model, ("X",), budget=0, passes={"batching": on}) for on in (True, False))
    assert not batched[1, "status"]
    assert_alike(batched, ground, 1e-5)


@pytest.mark.parametrize("shape", ["mixture", "chain", "binary tree", "tree of facts", "joint rows"])
def test_a_forest_is_exact_without_a_budget(shape):
    assert sigma.Agent(model_of(shape), seed=0, budget=0, passes={"batching": True}).query().status == "exact"


@pytest.mark.parametrize(
    "shape", ["chain", "long rows", "strip", "gated field", "read features", "next value", "viterbi"]
)
def test_explanations_read_the_same_messages(shape):
    def sent(batching):
        agent = sigma.Agent(model_of(shape), seed=0, passes={"batching": batching})
        for given in itertools.islice(percepts(12), 3):
            agent.step(given)
        found = {(m.source, str(m.instance), m.target): m.value.to_numpy() for m in messages(agent)}
        return found, sorted(map(str.strip, str(agent.why("X(t:6)")).splitlines()))

    (batched, text), (ground, expected) = sent(True), sent(False)
    assert batched.keys() == ground.keys()
    assert_alike(batched, ground, 1e-8)
    assert text == expected


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "some maximise"])
def test_a_program_does_not_grow_with_its_length(shape):
    short, long = (len(program_for(model_of(shape, n=n), Shape()).code) for n in (20_000, 200_000))
    assert short == long


def test_gates_that_change_need_no_new_plan():
    agent = sigma.Agent(model_of("tree of facts", n=500), seed=0)
    program = agent._core.program
    for row in range(20, 60):
        agent.step(f"Edge(a:{row} b:{row + 1}) Seen(t:{row + 1} v:1)")
    assert agent._core.program is program
    assert agent["X"].to_numpy()[58].std() > 0


def test_a_gated_factor_is_read_in_place():
    text = """TYPE at = 1..200  TYPE word = 1..5000  TYPE tag = 1..17
        PREDICATE Here(at:at)  PREDICATE Word(at:at v:word%)  PREDICATE Tag(at:at v:tag%)
        CONDITIONAL Emit {} Condacts: Tag(at:i v:t) Word(at:i v:w) Function(t,_w_): uniform"""
    gated, plain = (sigma.Agent(sigma.parse(text.format(gate))) for gate in ("Conditions: Here(at:i)", ""))
    for agent in (gated, plain):
        agent.step("Here(at:1..2) Word(at:1 v:7) Word(at:2 v:9) Tag(at:1 v:3)")
    assert gated.function("Emit").to_numpy().tolist() == plain.function("Emit").to_numpy().tolist()
    assert len(gated._core.machine.memory) < 1.01 * len(plain._core.machine.memory)


def test_impossible_evidence_names_the_place_and_the_percepts_near_it():
    model = sigma.parse("""TYPE t = 1..50000 PREDICATE X(t:t v:boolean%)
        CONDITIONAL Stay Condacts: X(t:t v:a) X(t:t+1 v:b) Function(a,b): [[1 0] [0 1]]""")
    with pytest.raises(CycleError, match=r"near X\(t:3000[01]\).*X\(t:30001 v:false\).*Stay") as caught:
        sigma.Agent(model).query(X=np.arange(50_000) != 30_000)
    assert len(str(caught.value)) < 500


PAIRS = """TYPE k = 1..{} PREDICATE A(i:k v:boolean%)
    CONDITIONAL C Condacts: A(i:i v:a) A(i:j v:b) {} Function(a,b): [[1.001 1] [1 1.001]]"""


def test_every_pair_of_many_rows_is_answered_approximately():
    beliefs = sigma.Agent(sigma.parse(PAIRS.format(200, "Where: i < j"))).query(A={1: True})
    assert beliefs.status == "approximate" and 0.5 < beliefs["A"][2, True] < 0.501


@pytest.mark.parametrize("gate", ["Where: i != j", "Where: i < j"])
def test_too_many_instances_are_refused(gate):
    with pytest.raises(LimitError, match="C has .* instances with condacts"):
        sigma.Agent(sigma.parse(PAIRS.format(3000, gate))).query()


def test_a_list_that_is_kept_follows_its_facts_and_parameters():
    gated = "Conditions: On(t:t) Condacts: X(t:t v:a) X(t:t+1 v:b) Where: t > first Function(a,b): random"
    model = sigma.parse(f"{DECLARATIONS} PARAMETER first = 0 CONDITIONAL Gated {gated}")

    def beliefs(batching):
        agent, found = sigma.Agent(model, seed=0, passes={"batching": batching}), []
        changes = [
            lambda: agent.query("-On(t:2)"),
            lambda: agent.perceive("-On(t:3)"),
            lambda: agent.set(first=4),
            agent.reset,
        ]
        for change in changes:
            for _ in range(3):
                agent.step(Seen={2: 1})
                found.append(agent["X"].to_numpy())
            change()
        return [*found, agent.query()["X"].to_numpy()]

    np.testing.assert_allclose(beliefs(True), beliefs(False), 1e-9)


def test_a_plate_solves_only_the_components_that_have_evidence():
    agent = sigma.Agent(model_of("plate", n=5000), seed=0)
    agent.step(Seen={3: 1, 4000: 2})
    memory, store = agent._core.machine.memory, agent._core.program.stores["X"]
    stamps = memory[agent._core.program.code[store.table + rows.STAMPS] :][:5000]
    assert np.flatnonzero(stamps == memory[header.STAMP]).tolist() == [2, 3999]


@pytest.mark.parametrize("seed", range(4))
def test_an_irregular_graph_of_facts_is_exact_in_twice_the_budget_that_its_ground_plan_needs(seed):
    pairs = {(a, b) for a, b in np.random.default_rng(seed).integers(1, 81, (150, 2)).tolist() if a != b}
    rows, table = "TYPE k = 1..80 PREDICATE A(i:k v:boolean%) ", "Function(a,b): [[1.3 1] [1 1.2]] "
    written = "".join(f"CONDITIONAL C{i}-{j} Condacts: A(i:{i} v:a) A(i:{j} v:b) {table}" for i, j in pairs)
    edges = "PREDICATE Edge(a:k b:k) closed EVIDENCE " + "".join(f"Edge(a:{i} b:{j}) " for i, j in pairs)
    gated = f"{edges} CONDITIONAL C Conditions: Edge(a:i b:j) Condacts: A(i:i v:a) A(i:j v:b) {table}"
    model = sigma.parse(rows + written)
    tried = ((2**power, sigma.Agent(model, budget=2**power).query()) for power in range(10, 24))
    budget, expected = next(pair for pair in tried if pair[1].status == "exact")
    found = sigma.Agent(sigma.parse(rows + gated), budget=2 * budget).query()
    assert found.status == "exact"
    np.testing.assert_allclose(found["A"].to_numpy(), expected["A"].to_numpy(), 1e-9)


@pytest.mark.parametrize("batching", [False, True])
def test_a_partial_gate_does_not_teach_what_a_function_rules_out(batching):
    model = sigma.parse("""PREDICATE Gate()  PREDICATE Cause(v:boolean%)  PREDICATE Effect(v:boolean%)
        CONDITIONAL Link Conditions: Gate() Condacts: Cause(v:c) Effect(v:e) Function(c,_e_): [[.3 .7] [1 0]]""")
    agent = sigma.Agent(model, passes={"batching": batching})
    agent.step(Gate=0.25, Cause=True, Effect=True)
    assert agent.function("Link").to_numpy()[1].tolist() == [1, 0]
