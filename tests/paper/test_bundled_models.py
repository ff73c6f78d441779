import re
from importlib.resources import files
from pathlib import Path

import pytest

import sigma
from sigma.testing import run_test

MODELS = sorted(Path(str(files("sigma.models"))).glob("*.sigma"))
each_model = pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)


@each_model
def test_it_loads_without_a_warning_and_passes_its_tests(path):
    model = sigma.load(path)
    assert model.warnings == ()
    assert {test.name: failures for test in model.tests if (failures := run_test(model, test))} == {}


@each_model
def test_it_says_what_it_is_and_how_to_run_it(path):
    text = path.read_text(encoding="utf-8")
    assert text.startswith("# ")
    assert text.startswith("# Part:") or re.search(rf"^# Run: sigma \w+ {path.stem}\b", text, re.MULTILINE)
