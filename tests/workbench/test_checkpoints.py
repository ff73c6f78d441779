import io
import json
import math
import signal
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest
from workbench_models import MODELS, advance, members, percepts, started, state, zipped

import sigma

HERE = Path(__file__).parent

RESUME = """
import sys, sigma
from workbench_models import MODELS, advance
for name in MODELS:
    path = f"{sys.argv[1]}/{name}.agent"
    advance(sigma.Agent.load(path), name, 50).save(path)
"""

KILLED_WHILE_WRITING = """
import os, signal, sys, numpy.lib.format, sigma
agent = sigma.Agent.load(sys.argv[1])
agent.step()
numpy.lib.format.write_array_header_1_0 = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
agent.save(sys.argv[1])
"""


def python(program, *arguments):
    return subprocess.run([sys.executable, "-c", program, *arguments], cwd=HERE, timeout=300).returncode


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A checkpoint of each model, with percepts pending."""
    folder = tmp_path_factory.mktemp("saved")
    for name in MODELS:
        agent = advance(started(name), name, 20)
        agent.perceive(percepts(name, 20))
        agent.save(folder / f"{name}.agent")
    return {name: folder / f"{name}.agent" for name in MODELS}


def test_fifty_cycles_a_new_process_and_fifty_more_equal_a_hundred(tmp_path):
    for name in MODELS:
        advance(started(name), name, 50).save(tmp_path / f"{name}.agent")
    assert python(RESUME, tmp_path) == 0
    for name in MODELS:
        straight = advance(started(name), name, 100)
        assert state(sigma.Agent.load(tmp_path / f"{name}.agent")) == state(straight), name
        straight.save(tmp_path / "straight.agent")
        assert (tmp_path / "straight.agent").read_bytes() == (tmp_path / f"{name}.agent").read_bytes(), name


@pytest.mark.parametrize("name", MODELS)
def test_pending_percepts_are_saved(name, saved):
    loaded = sigma.Agent.load(saved[name])
    loaded.step()
    assert state(loaded) == state(advance(started(name), name, 21))


def test_rows_of_a_growing_type_are_saved(tmp_path):
    model = "TYPE word = {...} PREDICATE Near(word:word present:boolean%)\n"
    model += "CONDITIONAL Often Condacts: Near(word:w present:p) Function(w,_p_): uniform"
    agent = sigma.Agent(sigma.parse(model))
    agent.step(Near={"river": True})
    agent.save(tmp_path / "a.agent")
    assert state(sigma.Agent.load(tmp_path / "a.agent")) == state(agent)


def test_settings_are_saved(tmp_path):
    agent = sigma.Agent(sigma.parse(MODELS["signals"]), seed=2**63 - 1, budget=99)
    agent.set(noise=0.25)
    agent.learning = False
    agent.save(tmp_path / "a.agent")
    loaded = sigma.Agent.load(tmp_path / "a.agent")
    assert (loaded.seed, loaded.budget, loaded.learning) == (2**63 - 1, 99, False)
    assert loaded.model.parameters == {"noise": 0.25} and loaded.never_matched == agent.never_matched


def test_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.agent"
    advance(started("signals"), "signals", 3).save(path)
    before = path.read_bytes()
    assert python(KILLED_WHILE_WRITING, path) == -signal.SIGKILL
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", MODELS)
def test_version_1_files_still_load_and_go_on(name):
    """These files are never to be written again."""
    expected = json.loads((HERE / "version_1" / "readings.json").read_text())[name]
    agent = sigma.Agent.load(HERE / "version_1" / f"{name}.agent")
    assert (agent.seed, agent.cycle) == (7, 20)
    assert {reading: agent.read(reading) for reading in expected} == pytest.approx(expected)
    agent.step()
    assert agent.cycle == 21


def test_a_version_1_file_goes_on_with_its_own_counts():
    """When it was saved, a written table started at a count of 1. Its first row has seen three examples."""
    loaded = sigma.Agent.load(HERE / "version_1" / "written_table.agent")
    for agent in (loaded, sigma.Agent(sigma.parse(loaded.model.text(loaded.learned_tables())))):
        agent.run({"Ill": [False, True], "Test": [True, True]})
        assert agent.function("Rates").to_numpy()[:, 1] == pytest.approx([1.05 / 5, 1.9 / 2])


def loaded_with(tmp_path, data):
    (tmp_path / "edited.agent").write_bytes(data)
    return sigma.Agent.load(tmp_path / "edited.agent")


def edited(path, change):
    contents = members(path)
    index = json.loads(contents["agent.json"])
    change(index, contents)
    return zipped(contents | {"agent.json": json.dumps(index)})


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def replacing(find, array):
    return lambda index, contents: contents.update({find(index): npy(array)})


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("words", lambda index, _: index.update(version=2), "format 2.*upgrade"),
        ("words", lambda index, _: index.update(format="other"), "not a Sigma checkpoint"),
        ("words", lambda index, _: index.pop("seed"), 'lacks "seed"'),
        ("words", lambda index, _: index["symbols"]["word"].append("the"), "symbols of word"),
        ("words", lambda index, _: index["plan"]["capacities"].update(word=10**12), "room for word"),
        ("words", lambda index, _: index["functions"].clear(), "functions"),
        ("words", lambda index, _: index["pending"].append(["Tag", "adverb", 1]), "adverb"),
        ("words", lambda _, contents: contents.update({"model.sigma": 'IMPORT "a.sigma"'}), "(?i)import"),
        ("words", replacing(lambda index: index["functions"]["Grammar"]["cells"], np.ones((2, 2))), "Grammar"),
        ("words", replacing(lambda index: index["closed"]["Met"]["values"], np.array([{}])), "Met"),
        ("reals", lambda index, _: index["closed"]["Drift"]["rows"][0]["grids"][0].update(order=99), "Drift"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_with_its_cause(name, change, message, saved, tmp_path):
    with pytest.raises(sigma.DataError, match=message):
        loaded_with(tmp_path, edited(saved[name], change))


def test_what_is_no_checkpoint_is_refused(saved, tmp_path):
    whole = saved["words"].read_bytes()
    for data in (b"", b"TYPE a = 0..1", whole[: len(whole) // 2]):
        with pytest.raises(sigma.DataError, match="not a Sigma checkpoint"):
            loaded_with(tmp_path, data)
    with pytest.raises(sigma.DataError, match="cannot read"):
        sigma.Agent.load(tmp_path / "missing.agent")


def test_a_zip_bomb_is_refused_unread(saved, tmp_path):
    (tmp_path / "bomb.agent").write_bytes(zipped({"agent.json": members(saved["words"])["agent.json"]}))
    with zipfile.ZipFile(tmp_path / "bomb.agent", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.sigma", b" " * 2**24)
    with pytest.raises(sigma.DataError, match="compressed"):
        sigma.Agent.load(tmp_path / "bomb.agent")


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    2**70,
    0.5,
    1e308,
    float("nan"),
    "",
    "Kind",
    "arrays/1.npy",
    [],
    [[]],
    {},
    [1, 2],
]


def mutate_index(node, draw):
    key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and draw.random() < 0.85:
        mutate_index(node[key], draw)
    elif draw.random() < 0.2:
        del node[key]
    else:
        node[key] = draw.choice(ODD_VALUES)


def mutate_array(contents, draw):
    name = draw.choice([name for name in contents if name.endswith(".npy")])
    array = np.load(io.BytesIO(contents[name]))
    if array.size and draw.random() < 0.7:
        odd = [-1, 0, 33, 2**40] + [np.nan, np.inf, 1e308, 1e-320] * (array.dtype.kind == "f")
        array.flat[draw.randrange(array.size)] = draw.choice(odd)
    else:
        array = draw.choice([array.ravel()[1:], array[None], array.astype("f4"), array.T, np.zeros(())])
    contents[name] = npy(array)


def mutated(path, draw):
    if (how := draw.random()) < 0.45:
        return edited(path, lambda index, _: mutate_index(index, draw))
    if how < 0.8:
        return edited(path, lambda _, contents: mutate_array(contents, draw))
    contents = members(path)
    name = draw.choice([None, *contents])
    data = bytearray(contents[name] if name else path.read_bytes())
    data[draw.randrange(min(len(data), 128)) if name else -draw.randrange(1, 1000)] = draw.randrange(256)
    return zipped(contents | {name: bytes(data)}) if name else data


def fuzz(path, name, seeds, folder):
    """Gives the number of files that were refused. Whatever loads must be safe to read and to run."""
    refused = 0
    for seed in seeds:
        try:
            agent = loaded_with(folder, mutated(path, Random(seed)))
            with np.errstate(all="ignore"):
                state(agent)
                advance(agent, name, 1)
        except sigma.SigmaError:
            refused += 1
    return refused


@pytest.mark.parametrize("name", MODELS)
def test_the_only_failure_of_a_mutated_file_is_a_sigma_error(name, saved, tmp_path):
    assert fuzz(saved[name], name, range(40), tmp_path) > 10


def test_loading_takes_less_memory_than_running_and_saving_did(tmp_path, monkeypatch):
    monkeypatch.setattr("sigma.runtime.machine.LEAST_RESERVING", math.inf)  # tracemalloc cannot see a reserved heap

    def peak_of(work):
        tracemalloc.start()
        try:
            return work(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    agent = sigma.Agent(sigma.parse("""
        TYPE r = 0..9  PREDICATE R(v:r!) closed episodic  EVIDENCE R(v:0)
        CONDITIONAL Flip Conditions: R(v:x) Actions: R(v:9-x)
    """))  # fmt: skip
    _, saving = peak_of(lambda: (agent.run(cycles=300_000), agent.save(tmp_path / "long.agent")))
    loaded, loading = peak_of(lambda: sigma.Agent.load(tmp_path / "long.agent"))
    assert loading < min(saving, 250 * 300_000) and loaded["PastR"] == agent["PastR"]
