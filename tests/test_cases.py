"""Every TEST block of the acceptance cases passes."""

from pathlib import Path

import pytest

import sigma
from sigma.testing import run_test

CASES = sorted((Path(__file__).parent / "cases").rglob("*.sigma"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(path):
    model = sigma.load(path)
    assert model.tests
    assert {test.name: failures for test in model.tests if (failures := run_test(model, test))} == {}
