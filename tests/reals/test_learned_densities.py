"""Densities that learn, against the distributions that their examples came from."""

import re
from pathlib import Path

import numpy as np
import pytest

import sigma
from sigma.vm.continuous import densities

ROOT = Path(__file__).parents[2]
UCI = ROOT.parent / "shared/data/uci"
WEIGHTS = {"walker": (5, 10, 20), "table": (1, 20, 100), "dog": (1, 50, 150), "human": (1, 150, 400)}
PLACES = np.linspace(0, 500, 50_000, endpoint=False)
ONE_DENSITY = "TYPE real = [0, 500) PREDICATE X(x:real%) CONDITIONAL Density Condacts: X(x:x) Function(_x_): uniform "


def triangle(low, mode, high):
    return np.interp(PLACES, (low, mode, high), (0, 2 / (high - low), 0))


def normals(*modes):
    return sum(np.exp(-(((PLACES - mean) / width) ** 2) / 2) / width for mean, width in modes)


def drawn(density, count, seed):
    generator = np.random.default_rng(seed)
    return generator.choice(PLACES, count, p=density / density.sum()) + generator.uniform(0, 0.01, count)


def total_variation(learned, density):
    (part,) = learned.parts
    (grid,) = part.grids.values()
    return abs(grid.curve(part.blocks[0], PLACES) * 0.01 - density / density.sum()).sum() / 2


def taught(*stretches, options=""):
    agent = sigma.Agent(sigma.parse(ONE_DENSITY + options))
    for examples in stretches:
        agent.run({"X": examples})
    return agent


@pytest.mark.parametrize(
    ("density", "bound"),
    [
        *((triangle(*corners), 0.08) for corners in WEIGHTS.values()),
        (normals((100, 2), (300, 2)), 0.11),
        (normals((100, 1), (300, 5)), 0.11),
        (normals(*((mean, 1) for mean in range(50, 150, 20))), 0.11),
        (np.exp(-PLACES / 20), 0.08),
    ],
    ids=[*WEIGHTS, "two modes", "unlike modes", "five modes", "against a bound"],
)
def test_a_thousand_points(density, bound):
    for seed in range(5):
        assert total_variation(taught(drawn(density, 1000, seed)).function("Density"), density) < bound


def test_more_points_cost_no_more_pieces():
    density = triangle(*WEIGHTS["dog"])
    learned = taught(drawn(density, 50_000, 0)).function("Density")
    assert learned.pieces <= densities.MOST_CUTS
    assert total_variation(learned, density) < 0.02


def test_intervals():
    agent, density = taught(), triangle(50, 100, 200)
    for low in drawn(density, 1000, 0) - np.random.default_rng(1).uniform(0, 20, 1000):
        agent.step(f"X(x:[{low},{low + 20}))")
    assert total_variation(agent.function("Density"), density) < 0.08


def test_a_hidden_parent():
    model = sigma.parse(
        """TYPE real = [0, 500) PREDICATE X(x:real%) PREDICATE Hidden(v:boolean%) PREDICATE Hint(v:boolean%)
        CONDITIONAL Density Condacts: Hidden(v:h) X(x:x) Function(h,_x_): uniform
        CONDITIONAL Hints Condacts: Hidden(v:h) Hint(v:v) Function(h,_v_): [[.9, .1], [.1, .9]] Learning: off"""
    )
    agent, generator = sigma.Agent(model), np.random.default_rng(0)
    hidden = generator.random(3000) < 0.5
    agent.run({"X": generator.normal(100 + 200 * hidden, 10), "Hint": hidden == (generator.random(3000) < 0.9)})
    for value, mean in ((False, 100), (True, 300)):
        assert total_variation(agent.function("Density")[value], normals((mean, 10))) < 0.11


def test_one_example_has_no_spread_but_rules_nothing_out():
    density = taught([100.0]).function("Density")
    assert density[100.0] > density[110.0] == pytest.approx(density[400.0], abs=0, rel=1e-9) and density[400.0] > 0


def test_ties_sharpen():
    assert taught([100.0] * 1000).query()["X"][99:101] > 0.99


def test_a_rate_follows_a_change():
    before, after = normals((100, 2)), normals((300, 5))
    agent = taught(drawn(before, 2000, 0), drawn(after, 2000, 1), options="Learning: rate=.005")
    assert total_variation(agent.function("Density"), after) < 0.11


def test_the_semantic_memory_learns_all_six_functions_from_nothing():
    text = (ROOT / "models/semantic_memory.sigma").read_text()
    known, generator = sigma.Agent(sigma.parse(text)), np.random.default_rng(0)
    blank = sigma.Agent(sigma.parse(re.sub(r"(Function\(\S+\):).*?(?=Learning)", r"\1 uniform ", text, flags=re.S)))
    features = ("Color", "Legs", "Alive", "Mobile")
    for concept, corners in WEIGHTS.items():
        beliefs = known.query(Concept=concept)
        examples = {
            name: generator.choice(beliefs[name].labels(), 2000, p=beliefs[name].to_numpy()) for name in features
        }
        blank.run(examples | {"Concept": [concept] * 2000, "Weight": generator.triangular(*corners, 2000)})
    for name in ("Concept-Prior", *(f"{feature}-Concept" for feature in features)):
        assert blank.function(name).to_numpy() == pytest.approx(known.function(name).to_numpy(), abs=0.04)
    for concept, corners in WEIGHTS.items():
        assert total_variation(blank.function("Weight-Concept")[concept], triangle(*corners)) < 0.08


def naive_bayes(features, widening):
    middles, reaches = (features.max(0) + features.min(0)) / 2, np.ptp(features, axis=0) / 2 * widening
    lines = ["TYPE kind = 0..2 PREDICATE Kind(k:kind%) CONDITIONAL Prior Condacts: Kind(k:k) Function(_k_): uniform"]
    for j, (middle, reach) in enumerate(zip(middles, reaches, strict=True)):
        lines.append(f"TYPE real{j} = [{middle - reach}, {middle + reach}) PREDICATE X{j}(x:real{j}%)")
        lines.append(f"CONDITIONAL Density{j} Condacts: Kind(k:k) X{j}(x:x) Function(k,_x_): uniform")
    return sigma.parse("\n".join(lines))


@pytest.mark.skipif(not UCI.exists(), reason="the UCI data sets are not in ../shared/data")
@pytest.mark.parametrize("widening", [1.1, 100])
@pytest.mark.parametrize(("name", "label", "accuracy"), [("iris", -1, 0.945), ("wine", 0, 0.97)])
def test_ten_fold_accuracy(name, label, accuracy, widening):
    table = np.array([line.split(",") for line in (UCI / f"{name}.data").read_text().split()])
    features, kinds = np.delete(table, label, 1).astype(float), np.unique(table[:, label], return_inverse=True)[1]
    model, order, right = naive_bayes(features, widening), np.random.RandomState(0).permutation(len(kinds)), 0
    for fold in range(10):
        agent, tested = sigma.Agent(model), order[fold::10]
        trained = np.setdiff1d(order, tested)
        agent.run({"Kind": kinds[trained]} | {f"X{j}": column for j, column in enumerate(features[trained].T)})
        agent.learning = False
        history = agent.run({f"X{j}": column for j, column in enumerate(features[tested].T)}, record=["Kind"])
        right += (history["Kind"].best() == kinds[tested]).sum()
    assert right / len(kinds) >= accuracy


def test_a_backup_finds_its_fixed_point():
    agent = sigma.Agent(sigma.parse(f"{ONE_DENSITY} CONDITIONAL Back-Up Conditions: X(x:x) Actions: X(x:.5*x+100)"))
    agent.run(cycles=1000)
    assert agent.query()["X"].mean() == pytest.approx(200, abs=0.5)


def test_a_parent_that_grows():
    model = sigma.parse(
        """TYPE real = [0, 500) TYPE word = {...} PREDICATE X(x:real%) PREDICATE Word(w:word%)
        CONDITIONAL Density Condacts: Word(w:w) X(x:x) Function(w,_x_): uniform"""
    )
    agent, generator = sigma.Agent(model), np.random.default_rng(0)
    words = generator.integers(1, 40, 2000)
    agent.run({"Word": [f"w{word}" for word in words], "X": generator.normal(10 * words, 1)})
    assert agent.query(X=300.0)["Word"].best() == "w30"
    assert agent.query(Word="new")["X"].mean() == pytest.approx(200, abs=1)


def classes(first, second, reach=1e4):
    agent = sigma.Agent(
        sigma.parse(
            f"""TYPE r = [{-reach}, {reach}) PREDICATE X(x:r%) PREDICATE Kind(k:boolean%)
            CONDITIONAL Prior Condacts: Kind(k:k) Function(_k_): uniform
            CONDITIONAL Density Condacts: Kind(k:k) X(x:x) Function(k,_x_): uniform"""
        )
    )
    order = np.random.default_rng(0).permutation(len(first) + len(second))
    agent.run({"X": np.append(first, second)[order], "Kind": order >= len(first)})
    return agent


@pytest.mark.parametrize("seed", range(4))
def test_classes_stay_in_order_beyond_the_data(seed):
    random = np.random.default_rng(seed)
    agent = classes(random.normal(37, 0.4, 900), random.normal(39.5, 0.8, 100))
    assert max(agent.query(X=x)["Kind"][True] for x in (35.0, 33.0, 20.0, -9000.0)) < 0.05
    assert min(agent.query(X=x)["Kind"][True] for x in (42.0, 45.0, 100.0, 9000.0)) > 0.95


def test_a_lone_example_far_from_the_rest():
    agent = classes(np.append(np.random.default_rng(0).normal(0, 1, 1000), 38), np.array([-3.0, -4.0]))
    evidence = [agent.query(X=x).log_evidence for x in (0.0, 38.0, 100.0, 9000.0)]
    assert evidence == sorted(evidence, reverse=True) and evidence[1] > -15 and np.isfinite(evidence).all()
    assert agent.query(X=9000.0)["Kind"][True] < 1e-3


def with_zeros(share, seed, count=1000):
    random = np.random.default_rng(seed)
    return np.where(random.random(count) < share, 0.0, random.exponential(20, count))


@pytest.mark.parametrize("share", [0.1, 0.3, 0.9])
def test_a_value_that_many_share_is_a_point_mass(share, tmp_path):
    examples = with_zeros(share, 0)
    agent, zeros = taught(examples), (examples == 0).mean()
    agent.save(tmp_path / "zeros.agent")
    for same in (agent, sigma.Agent.load(tmp_path / "zeros.agent")):
        assert [same.query()["X"][0.0], same.function("Density")[0.0]] == pytest.approx([zeros] * 2, abs=0.01)
        assert same.query(X=0.0).log_evidence == pytest.approx(np.log(zeros), abs=0.1)
        assert same.query()["X"].mean() == pytest.approx(examples.mean(), abs=0.03 * examples.std())


def test_a_value_that_few_in_a_hundred_share():
    examples = with_zeros(0.02, 0, 5000)
    assert taught(examples).function("Density")[0.0] == pytest.approx((examples == 0).mean(), abs=0.003)


def test_point_masses_weigh_classes_as_their_counts_do():
    first, second = with_zeros(0.6, 1), with_zeros(0.02, 2)
    expected = (second == 0).sum() / ((first == 0).sum() + (second == 0).sum())
    assert classes(first, second).query(X=0.0)["Kind"][True] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("step", [0.3, 1, 3])
def test_rounding_makes_no_point_mass(step):
    examples = np.round(np.random.default_rng(0).normal(100, 10, 2000) / step) * step
    assert not any(len(grid.atoms) for grid in taught(examples).function("Density").parts[0].grids.values())


def test_a_classifier_keeps_its_classes_in_order_out_of_range():
    random, ill = np.random.default_rng(0), np.arange(1000) % 10 == 0
    temperatures = np.where(ill, random.normal(39.5, 0.7, 1000), random.normal(36.8, 0.4, 1000)).round(1)
    classifier = sigma.learn({"Temp": temperatures, "Y": np.where(ill, "fever", "well")}, "Y")
    assert list(classifier.predict({"Temp": [-5, 30, 35, 42, 50, 900]})["Y"]) == ["well"] * 3 + ["fever"] * 3


CLASSES = "TYPE number = [0, 1000)  TYPE class = {a, b}  PREDICATE X(v:number%)  PREDICATE K(v:class%)"


@pytest.mark.parametrize("seed", range(40))
def test_a_broad_class_does_not_overtake_past_the_last_example_of_a_narrow_one(seed):
    random = np.random.default_rng(seed)
    ill = random.random(200) < 0.1
    readings = np.where(ill, random.normal(39, 0.8, 200), random.normal(36.8, 0.3, 200))
    rules = "CONDITIONAL Share  Condacts: K(v:k)  Function(_k_): uniform"
    rules += " CONDITIONAL Read  Condacts: K(v:k) X(v:x)  Function(k,_x_): uniform"
    agent = sigma.Agent(sigma.parse(f"{CLASSES} {rules}"))
    agent.run({"X": readings, "K": np.where(ill, "b", "a")})
    chances = [agent.query(X=readings.min() - beyond)["K"]["b"] for beyond in (0, 0.1, 0.2, 0.4, 0.6, 1, 1.5, 3, 20)]
    assert max(chances) < 1.2 * max(chances[0], chances[-1]) and chances[-2] == pytest.approx(chances[-1])


def test_a_classifier_tells_a_point_mass_of_its_parent_from_the_values_beside_it():
    random = np.random.default_rng(0)
    second = random.random(5000) < 0.5
    amounts = np.where(random.random(5000) < np.where(second, 0.1, 0.6), 0, random.exponential(10, 5000))
    rule = "CONDITIONAL Tell  Conditions: X(v:x)  Condacts: K(v:k)  Function(x,_k_): uniform"
    agent = sigma.Agent(sigma.parse(f"{CLASSES} {rule}"))
    agent.run({"X": amounts, "K": np.where(second, "b", "a")})
    assert agent.query(X=0)["K"]["b"] == pytest.approx(second[amounts == 0].mean(), abs=0.005)
    assert agent.query(X=0.1)["K"]["b"] == pytest.approx(0.9 / 1.3, abs=0.1)


@pytest.mark.parametrize("function", ["Condacts: X(v:x) Function(_x_)", "Condacts: X(v:x) Y(v:y) Function(y,_x_)"])
def test_tiny_examples_in_a_vast_type_are_learned_or_refused(function):
    def spread(kind, scale):
        text = f"TYPE r = {kind}  PREDICATE X(v:r%)  PREDICATE Y(v:r%)  CONDITIONAL Size  {function}: uniform"
        agent, examples = sigma.Agent(sigma.parse(text)), np.random.default_rng(1).normal(50, 3, (2, 100)) * scale
        agent.run(dict(zip("XY", examples, strict=True)))
        return agent.query(Y=50 * scale)["X"].std() / scale

    assert spread("real", 1e-8) == pytest.approx(spread("real", 1), rel=1e-3)
    assert spread("[0, 1e-9)", 1e-12) == pytest.approx(spread("real", 1), rel=1e-3)
    with pytest.raises(sigma.CycleError, match="the examples of Size lie closer together than so wide a type"):
        spread("real", 1e-12)
