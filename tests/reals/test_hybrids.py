"""Random hybrid models agree with exact integrals, and are exact wherever they can be."""

import pytest

from reals.hybrids import USES, disagreements, hybrid


@pytest.mark.parametrize("seed", range(8 * len(USES)))
def test_a_random_model_agrees_with_sympy(seed):
    assert disagreements(hybrid(seed)) == []
