"""Facts that are kept and mended between cycles agree with the interpreter, which works them out afresh."""

import pytest

from oracle.agreement import disagreement
from oracle.random_models import draw
from sigma.plan import keeping, mending


@pytest.mark.parametrize("family", ["rules", "decisions"])
@pytest.mark.parametrize("seed", range(25))
def test_small_facts_kept_as_large_ones_are(monkeypatch, family, seed):
    monkeypatch.setattr(keeping, "WORTH_KEEPING", 0)
    monkeypatch.setattr(mending, "MOST_CHANGES", 1000)
    assert disagreement(draw(family, seed)) is None
