"""`sigma.learn` finds the arcs of networks that it is given samples of."""

import math

import numpy as np
import pytest

import sigma
from sigma.interop.structure import regressions, samples
from sigma.interop.structure.samples import Sample
from sigma.interop.structure.scores import PRIOR_EXAMPLES, Scores


def noisy(chance, truth, share=0.1):
    return np.where(truth ^ (chance.random(len(truth)) < share), "yes", "no")


def garden(rows=2000, missing=0.0):
    """Rain and Hose wet the grass, which is then slippery. Depth is a regression, and Dice is apart."""
    chance = np.random.default_rng(0)
    rain, hose = chance.random((2, rows)) < 0.3
    wet, hours = noisy(chance, rain | hose), chance.normal(6, 2, rows)
    table = {
        "Slip": noisy(chance, wet == "yes"),
        "Wet": wet,
        "Rain": noisy(chance, rain, 0),
        "Hose": noisy(chance, hose, 0),
    }
    table |= {"Depth": chance.normal(2 * hours + 5 * rain), "Hours": hours, "Dice": chance.choice(list("abcdef"), rows)}
    return {
        name: np.where(chance.random(rows) < missing, None, cells.astype(object)).tolist()
        for name, cells in table.items()
    }


ARCS = {("Rain", "Wet"), ("Hose", "Wet"), ("Wet", "Slip"), ("Rain", "Depth"), ("Hours", "Depth")}


@pytest.mark.parametrize("missing", [0, 0.2])
def test_it_finds_the_arcs_and_their_directions(missing):
    learned = sigma.learn(garden(missing=missing))
    assert set(learned.arcs) == ARCS and learned.agent.cycle == 2000 and learned.held_out is None
    assert learned.predict({"Hours": [3.0], "Rain": ["yes"]}, "Depth")["Depth"] == pytest.approx([11], abs=0.3)
    assert learned.agent.query(Rain="no", Hose="no")["Slip"]["yes"] == pytest.approx(0.18, abs=0.04)
    with pytest.raises(sigma.DataError, match="no target"):
        learned.predict({"Hours": [3.0]})


@pytest.mark.parametrize("target", [None, "Wet", "Depth"])
def test_arcs_can_be_required_and_forbidden(target):
    required, forbidden = [("Dice", "Slip"), ("Slip", "Wet")], [("Rain", "Depth"), ("Wet", "Rain"), ("Wet", "Depth")]
    arcs = set(sigma.learn(garden(500), target, required=required, forbidden=forbidden).arcs)
    assert arcs > set(required) and arcs.isdisjoint(forbidden)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"required": [("Rain", "Wet"), ("Wet", "Rain")]}, "round in a loop"),
        ({"required": [("Rain", "Rain")]}, "round in a loop"),
        ({"required": [("Rain", "Wet")], "forbidden": [("Rain", "Wet")]}, "also forbidden"),
        ({"required": [("Depth", "Wet")]}, "only a real column"),
        ({"required": [("Dice", "Wet")], "ignore": ["Dice"]}, "left out"),
        ({"forbidden": [("Rein", "Wet")]}, "did you mean Rain"),
        ({"required": ("Rain", "Wet")}, "pairs of columns"),
        ({"required": [("Rain", "Wet")], "clusters": 2}, "only where the structure is learned"),
        ({"structure": "naive"}, "needs a target"),
        ({"structure": "naive", "target": "Depth"}, "quantities, not classes"),
        ({"structure": "tree"}, "learned or naive"),
    ],
)
def test_what_cannot_be_asked(options, words):
    with pytest.raises(sigma.DataError, match=words):
        sigma.learn(garden(50), **options)


def test_the_kernel_scores_bdeu():
    chance, sizes = np.random.default_rng(0), [3, 2, 5, 1, 4]
    sample = Sample.of([chance.binomial(size - 1, 0.7, 300) for size in sizes], sizes, chance)

    def bdeu(counts):
        prior, log_gamma = PRIOR_EXAMPLES / counts.size, np.vectorize(math.lgamma)
        row = prior * counts.shape[1]
        return (log_gamma(counts + prior) - log_gamma(prior)).sum() - (
            log_gamma(counts.sum(1) + row) - log_gamma(row)
        ).sum()

    expected = [bdeu(sample.counts(0, (2, extra))) for extra in (1, 3, 4)]
    np.testing.assert_allclose(Scores(sample).with_each(0, (2,), [1, 3, 4]), expected, atol=1e-6)


def test_a_target_gets_the_arcs_that_help_to_predict_it():
    chance = np.random.default_rng(0)
    a, b, c = chance.random((3, 400)) < 0.5
    learned = sigma.learn({"a": a, "b": b, "c": c, "odd": a ^ b}, "odd")
    assert learned.accuracy == 1 and {("a", "b"), ("b", "a")} & set(learned.arcs)


def test_normals_serve_where_the_classes_differ_in_correlation():
    chance = np.random.default_rng(0)
    x, side = chance.normal(size=600), chance.choice([-1, 1], 600)
    table = {"x": x, "y": chance.normal(side * x, 0.1), "side": side}
    assert sigma.learn(table, "side").accuracy > 0.9 > sigma.learn(table, "side", structure="naive").accuracy


def test_a_real_target_is_a_regression_on_what_helps():
    learned = sigma.learn(garden(missing=0.05), "Depth")
    assert {("Rain", "Depth"), ("Hours", "Depth")} <= set(learned.arcs) and ("Dice", "Depth") not in learned.arcs
    assert learned.score(garden()).error == pytest.approx(math.sqrt(2 / math.pi), abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_link_is_found_though_most_cells_are_missing(seed):
    chance = np.random.default_rng(seed)
    causes = chance.integers(3, size=1000)
    effects = np.where(chance.random(1000) < 0.75, causes, chance.integers(3, size=1000))
    table = {"Cause": np.array([*"abc"])[causes], "Effect": np.array([*"xyz"])[effects]}
    learned = sigma.learn({name: np.where(chance.random(1000) < 0.7, None, cells) for name, cells in table.items()})
    assert learned.agent.query(Cause="a")["Effect"]["x"] > 0.65


def shops(rows, seed, missing=0.0):
    """Sales that add an amount for each of six words, and for one of 300 towns. `Day` does nothing."""
    effects, chance = np.random.default_rng(0).normal(size=(7, 300)), np.random.default_rng(seed)
    codes = [*chance.integers(4, size=(6, rows)), chance.integers(300, size=rows)]
    table = {f"Word{k}": np.array(list("vpe_"))[own].astype(object) for k, own in enumerate(codes[:-1])}
    table |= {"Town": np.char.add("t", codes[-1].astype(str)), "Day": chance.choice(["mon", "tue", "wed"], rows)}
    table["Word0"][chance.random(rows) < missing] = None
    return table | {"Sales": chance.normal(sum(effect[own] for effect, own in zip(effects, codes, strict=True)), 0.1)}


@pytest.mark.parametrize("missing", [0, 0.1])
def test_words_that_each_add_to_a_real_target(missing, tmp_path):
    learned = sigma.learn(shops(5000, 1, missing), "Sales")
    assert set(learned.arcs) == {(name, "Sales") for name in [*(f"Word{k}" for k in range(6)), "Town"]}
    learned.save(tmp_path / "shops.agent")
    assert type(learned).load(tmp_path / "shops.agent").score(shops(500, 2)).error < 0.1
    unknown = learned.agent.query()["Sales"]
    assert unknown.std() == pytest.approx(shops(5000, 3)["Sales"].std(), rel=0.1)


def grades(gap=3.0, missing=0.0, rows=1500):
    """`Size` goes with `Grade`, and both add to `Price`, as `Shop` does."""
    chance = np.random.default_rng(0)
    grade, shop = chance.integers(8, size=(2, rows))
    size, names = chance.normal(grade, 0.5), np.array([*"abcdefgh"], object)
    table = {"Grade": np.where(chance.random(rows) < missing, None, names[grade]), "Shop": names[shop], "Size": size}
    return table | {"Price": chance.normal(gap * grade + shop + 2 * size, 0.3)}


@pytest.mark.parametrize(
    ("gap", "missing", "required"),
    [(1e4, 0, []), (3, 0.3, []), (3, 0, [("Grade", "Size")]), (3, 0, [("Shop", "Grade")])],
)
def test_a_dominant_word_or_gaps_or_required_arcs_leave_a_regression_right(gap, missing, required):
    assert sigma.learn(grades(gap, missing), "Price", required=required).score(grades(gap)).error < 0.28


def test_a_real_target_tells_of_a_word_that_adds_to_it_or_else_says_that_it_cannot():
    seen = {"Shop": ["a"], "Size": [1.0], "Price": [5.0]}
    assert sigma.learn(grades(), "Price").predict(seen, "Grade")["Grade"] == ["b"]
    with pytest.raises(sigma.DataError, match="tells nothing of"):
        sigma.learn(shops(2000, 1), "Sales").predict({"Sales": [1.0]}, "Word1")


def test_words_that_matter_only_together_still_get_a_regression_for_each_value():
    chance = np.random.default_rng(0)
    (first, second), means = chance.integers(3, size=(2, 1000)), 2 * np.eye(3) + [0, 1, 2]
    table = {"A": np.array(["x", "y", "z"])[first], "B": np.array(["x", "y", "z"])[second]}
    assert sigma.learn(table | {"Y": chance.normal(means[first, second], 0.1)}, "Y").held_out.error < 0.1


def test_more_helpful_columns_than_a_normal_can_have_leave_the_best(monkeypatch):
    for module in regressions, samples:
        monkeypatch.setattr(module, "MOST_PARENTS", 40)
    columns = np.random.default_rng(0).normal(size=(50, 600))
    table = {f"x{k}": column for k, column in enumerate(columns)} | {"y": np.repeat([0.1, 1], [10, 40]) @ columns}
    assert {parent for parent, _ in sigma.learn(table, "y").arcs} == {f"x{k}" for k in range(10, 50)}


def test_letter_case_counts_where_it_is_all_that_differs_or_the_column_is_said_to_be_symbols():
    table = {"Gene": ["AA", "Aa", "aa"] * 20, "Pair": ["Bb", "bb", "CC"] * 20, "Ill": [False, False, True] * 20}
    learned = sigma.learn(table, "Ill")
    assert [feature.domain.size for feature in learned.features] == [3, 2, 2]
    assert 'in column "Pair", "bb" counts as "Bb"' in learned.notes[0]
    assert sigma.learn(table, "Ill", types={"Pair": "symbols"}).features[1].domain.size == 3


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(step, _):
        if step == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        sigma.learn(garden(), progress=interrupt)
    assert stop.value.classifier.arcs and stop.value.classifier.agent.cycle == 2000


@pytest.mark.parametrize("most_scattered", [0, 2**18])
def test_real_candidates_score_as_whole_families_do(monkeypatch, most_scattered):
    monkeypatch.setattr("sigma.interop.structure.scores.MOST_SCATTERED", most_scattered)
    chance = np.random.default_rng(0)
    columns = [*chance.normal(size=(4, 50)).cumsum(axis=0), chance.integers(3, size=50), chance.integers(2, size=50)]
    scores = Scores(Sample.of(columns, [0, 0, 0, 0, 3, 2], chance))
    np.testing.assert_allclose(scores.with_each(1, (0, 4), [2, 5, 3]), [scores.of(1, (0, 4, c)) for c in (2, 5, 3)])
    # An arc between two columns scores the same in both directions.
    assert scores.of(0, ()) + scores.of(1, (0,)) == pytest.approx(scores.of(1, ()) + scores.of(0, (1,)))


def test_a_column_with_many_values_keeps_its_table_with_many_classes():
    words = np.arange(6000) % 1500
    assert (
        sigma.learn({"word": np.char.add("w", words.astype(str)), "y": words % 50, "z": words % 2}, "y").accuracy > 0.9
    )


def test_columns_of_noise_are_left_alone():
    chance = np.random.default_rng(0)
    noise = {f"x{k}": column for k, column in enumerate(chance.normal(size=(60, 200)))}
    assert len(sigma.learn(noise | {"y": noise["x0"] + chance.normal(size=200)}, "y").arcs) <= 2
    assert len(sigma.learn({name: x > 0 for name, x in noise.items()} | {"y": noise["x0"] > 0.5}, "y").arcs) < 15
