"""The cache of compiled kernels, tried on a small function of its own so that nothing takes long."""

import os
import subprocess
import sys

import pytest

from sigma.vm.numba_support.jit import INTERPRETED

pytestmark = pytest.mark.skipif(INTERPRETED or os.name != "posix", reason="needs the compiler, and POSIX limits")

SCRIPT = """
import pathlib, resource, signal, sys, numba
from sigma.vm.numba_support import jit

def double(x):
    return 2 * x

def use():
    print(jit.compiled(double, numba.int64(numba.int64), "0123").entry_point(21))

def files():
    return sorted(pathlib.Path(sys.argv[1]).rglob("*double*"))

for suffix in (".nbc", ".nbi"):
    use()
    (damaged,) = (file for file in files() if file.suffix == suffix)
    damaged.write_bytes(damaged.read_bytes()[:40])
    use()
    assert not files()

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
use()
assert not files()
"""


def test_a_damaged_file_or_a_full_disk_only_costs_a_compilation(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "script.py", tmp_path / "cache"]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("42\n" * 5, "")
