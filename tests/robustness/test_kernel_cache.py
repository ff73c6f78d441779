"""The cache of compiled kernels: what makes a kernel stale, and files that must not be run."""

import os
import subprocess
import sys
from types import ModuleType
from unittest import mock

import numpy as np
import pytest

from sigma import cache
from sigma.vm.native import process
from sigma.vm.native.fingerprints import fingerprints
from sigma.vm.native.process import LINKS_ITSELF
from sigma.vm.numba_support.jit import INTERPRETED, KERNELS, Kernel

LIBRARY = """
from typing import NamedTuple
from sigma.vm.records import Record, record

LIMIT, UNUSED, SCALES = 10, 1, (1.0, 2.0)

class Part(Record):
    pass

@record
class Node(Part):
    LEFT: int
    RIGHT: int

@record
class Edge(Part):
    HEAD: int
    TAIL: int

class Pair(NamedTuple):
    first: int
    second: int

def deep(x, by=3):
    return x * by + LIMIT

def helper(x):
    return deep(x) + SCALES[1] + Pair(x, 0).first

def tail(kind):
    return kind.TAIL

def linked(x):
    return x + 7
"""
KERNEL = """
from math import exp as curve

def kernel(x):
    return library.helper(x) + library.Node.RIGHT + library.tail(library.Edge) + library.linked(x) + curve(x)
"""


def fingerprint(old="", new="", kernel=KERNEL):
    library, user = ModuleType("library"), {"__name__": "user"}
    library.__spec__ = sys.__spec__
    exec(LIBRARY.replace(old, new), vars(library))
    exec(kernel.replace(old, new), user)
    user["library"] = library
    with mock.patch.dict(KERNELS, {function: Kernel(function) for function in (user["kernel"], library.linked)}):
        return fingerprints(user["kernel"])[Kernel(user["kernel"])]


def test_numpys_print_options_change_no_fingerprint():
    constant = "= 10,", "= __import__('numpy').uint64(10),"
    with np.printoptions(legacy="1.21"):
        legacy = fingerprint(*constant)
    assert legacy == fingerprint(*constant) != fingerprint()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 10,", "= 11,"),
        ("= 10,", "= 10.0,"),
        ("2.0)", "2.5)"),
        ("by=3", "by=4"),
        ("x * by", "x - by"),
        ("LEFT: int", "LEFT: int = 2"),
        ("HEAD: int", "HEAD: int = 2"),
        ("first: int\n    second: int", "second: int\n    first: int"),
        ("import exp", "import log"),
    ],
)
def test_an_edit_that_reaches_a_kernel_makes_it_stale(old, new):
    assert fingerprint(old, new) != fingerprint()


@pytest.mark.parametrize(("old", "new"), [("10, 1,", "10, 2,"), ("x + 7", "x + 8"), ("def ", "# A comment.\ndef ")])
def test_any_other_edit_does_not(old, new):
    assert fingerprint(old, new) == fingerprint()


def test_a_dependency_that_cannot_be_followed_is_refused():
    with pytest.raises(TypeError, match="cannot depend on"):
        fingerprint(kernel="def kernel(x):\n    return x(library)")


def test_a_damaged_or_renamed_file_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.write("a", b"machine code")
    assert cache.read("a") == b"machine code"
    (file,) = (tmp_path / "sigma").iterdir()
    whole = file.read_bytes()
    file.with_stem("b").write_bytes(whole)
    assert cache.read("b") is None
    for damaged in (b"", whole[:-1], whole.replace(b"code", b"c0de")):
        file.write_bytes(damaged)
        assert cache.read("a") is None


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr(cache, "INSTALLED", tmp_path / "file" / "installed")
    cache.write("a", b"machine code")
    assert cache.read("a") is None and not cache.writable()


def test_a_key_changes_with_the_processor_and_the_versions(monkeypatch):
    keys = {process.key_of([])}
    for owner, name, value in [
        (process, "processor", lambda: "other"),
        (sys, "version", "4"),
        (process.np, "__version__", "9"),
    ]:
        monkeypatch.setattr(owner, name, value)
        keys.add(process.key_of([]))
    assert len(keys) == 4


SMALL = """
from __future__ import annotations
import numpy as np
from sigma.vm.numba_support.jit import Ints, exposed, kernel

@kernel
def grown(x: float) -> float:
    return np.exp(x)

@exposed
def root(cells: Ints, at: int) -> int:
    return int(grown(cells[at])) if at >= 0 else 0
"""
CALLS = """
import numpy as np, pytest, small
from sigma.vm.native.loading import loaded

root, cells = loaded(small.root), bytearray(np.arange(6))
assert root(np.arange(6), 3) == root(bytes(cells), 3) == root(cells, np.int8(3)) == 20
for wrong in [(cells,), (None, 1), (cells, "1")]:
    pytest.raises(TypeError, root, *wrong)
cells.clear()  # which fails if a buffer is still held
"""


def run(script, folder, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "NUMBA_DISABLE_JIT": "0"} | variables
    environment["PYTHONPATH"] = os.pathsep.join([variables.get("PYTHONPATH", "."), str(cache.PACKAGE.parent)])
    (folder / "small.py").write_text(SMALL)
    finished = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished


def test_installed_kernels_need_no_cache_and_no_compiler(tmp_path):
    start = "import pathlib, sys; from sigma import cache; cache.INSTALLED = pathlib.Path('here')\n"
    assert "Compiling" in run(start + CALLS + "cache.install()", tmp_path).stderr
    script = start + CALLS + "print(*{'numba', 'llvmlite'} & set(sys.modules))"
    finished = run(script, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "empty"))
    assert (finished.stderr, finished.stdout.split()) == ("", [] if LINKS_ITSELF else ["llvmlite"])


@pytest.mark.skipif(not LINKS_ITSELF, reason="other platforms link with LLVM")
def test_a_run_imports_no_compiler():
    script = (
        "import sigma, sys; sigma.Agent(sigma.load('xor')).step(); print(*{'numba', 'llvmlite'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


PARTS = """
import numpy as np, small
from sigma.vm.native.loading import Loader

loader = Loader("small.root", lambda parts, caller, callee: callee.__name__ in parts)
root = loader.load(frozenset())
assert root(np.arange(6), -1) == 0
"""


@pytest.mark.parametrize("platform", ["", "import os; os.uname = lambda: os.uname_result(['other'] * 5)"])
def test_a_part_is_compiled_when_it_is_first_asked_for(tmp_path, platform):
    (tmp_path / "sitecustomize.py").write_text(platform)
    count = "print(len([*__import__('pathlib').Path('sigma').iterdir()]))\n"
    more = "assert loader.load(frozenset(['grown']))(np.arange(6), 3) == root(np.arange(6), 3) == 20\n"
    # Each kernel adds its own file and an image.
    assert run(PARTS + count + more + count, tmp_path, PYTHONPATH=str(tmp_path)).stdout.split() == ["2", "4"]


# Each model runs on an image that has only the kernels that the model asks for. Any other would abort.
SPARING = """
import sigma
from sigma import cache
from sigma.vm import cycle, entry
from sigma.vm.native import building, fingerprints, loading

keys = building.keys_of(cycle.enter)
def only_those_needed(root, may_call):
    needed = fingerprints.kernels_called(root, may_call)
    return [cache.read(keys[kernel]) for kernel in needed], [kernel.symbol for kernel in keys.keys() - needed]

building.object_files, loading._key = only_those_needed, lambda _: None
for name in "eight_puzzle rl_corridor blocks_planner landmark_slam pos_hmm semantic_memory concepts".split():
    entry._LOADER = loading.Loader("sigma.vm.cycle.enter", entry._may_call)
    entry.entry.cache_clear()
    agent = sigma.Agent(sigma.load(name), 1)
    agent.run(cycles=5)
    assert entry._LOADER._parts, name
agent.posterior("Concept")
"""


@pytest.mark.skipif(INTERPRETED, reason="nothing is compiled")
def test_a_model_calls_only_the_kernels_that_it_asks_for():
    subprocess.run([sys.executable, "-c", SPARING], check=True)


def test_bounds_are_checked_when_asked(tmp_path):
    run(CALLS + "pytest.raises(IndexError, root, bytes(16), 2)", tmp_path, NUMBA_BOUNDSCHECK="1")


def test_other_platforms_link_with_llvm(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os.uname = lambda: os.uname_result(['other'] * 5)")
    run(CALLS + "import sys; assert 'llvmlite' in sys.modules", tmp_path, PYTHONPATH=str(tmp_path))
