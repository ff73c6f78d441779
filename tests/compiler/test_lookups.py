"""Factors that one kernel looks up in their function, against the same built by their joins."""

import numpy as np
import pytest

import sigma

CHAIN = """
TYPE position = 0..*  TYPE kind = {own, next}  TYPE feature = {a, b, c}  TYPE tag = 1..TAGS
PREDICATE Feature(at:position kind:kind value:feature%)  PREDICATE Tag(at:position value:tag%)
CONDITIONAL Follow  Condacts: Tag(at:i value:a) Tag(at:i+1 value:b)
  Function(a,b): random  Learning: maximize Likelihood
CONDITIONAL Emit
"""
READ, ONE_TAG = "Conditions: Feature(at:i kind:k value:f)", "Condacts: Tag(at:i value:t)"
LEARNS = "random  Learning: maximize Likelihood"
LOOKED_UP = {
    "each kind": f"{READ} {ONE_TAG} Function(k,f,t): {LEARNS}",
    "one kind": f"Conditions: Feature(at:i kind:next value:f) {ONE_TAG} Function(f,t): {LEARNS}",
    "later": f"Conditions: Feature(at:i+2 kind:k value:f) {ONE_TAG} Function(f,k,t): {LEARNS}",
    "earlier": f"Conditions: Feature(at:i-1 kind:k value:f) {ONE_TAG} Function(k,f,t): {LEARNS}",
    "pairs": f"{READ} {ONE_TAG} Tag(at:i+1 value:u) Function(k,f,t,u): {LEARNS}",
    "directed": f"Conditions: Feature(at:i kind:own value:f) {ONE_TAG} Function(f,_t_): random  Learning: off",
    "linked": f"""{READ} {ONE_TAG} Function(k,f,t): {LEARNS}
        CONDITIONAL Run  Condacts: Feature(at:i kind:k value:f) Feature(at:i+1 kind:k value:g)
          Function(f,g): random  Learning: off""",
}
JOINED = {
    "one value": f"Conditions: Feature(at:i kind:k value:a) {ONE_TAG} Function(k,t): {LEARNS}",
    "any kind": f"Conditions: Feature(at:i kind:* value:f) {ONE_TAG} Function(f,t): {LEARNS}",
    "tested": f"{READ} Where: i > 0 {ONE_TAG} Function(k,f,t): {LEARNS}",
}
ROWS = [
    {"Feature": [["a", "b"], ["c", "c"], ["b", None], ["a", "a"]], "Tag": [1, 2, None, 3]},
    {"Feature": [[{"a": 0.2, "c": 0.6}, "b"], ["b", "a"], ["c", "a"]], "Tag": [3, 3, 1]},
    {"Feature": [["b", "c"]], "Tag": [2]},
    {},
]


@pytest.mark.parametrize("tags", [3, 11])
@pytest.mark.parametrize("name", LOOKED_UP | JOINED)
def test_beliefs_and_learning_are_those_of_the_joins(name, tags):
    model = sigma.parse(CHAIN.replace("TAGS", str(tags)) + (LOOKED_UP | JOINED)[name])
    quick, joined = (sigma.Agent(model, seed=1, passes={"vectorisation": on}) for on in (True, False))
    keys = [agent._core.program.planner.linking["Emit"].key for agent in (quick, joined)]
    assert keys == ["f" if name in LOOKED_UP else None, None]
    for row in ROWS:
        given = {key: value for key, value in row.items() if key != "Tag"}
        np.testing.assert_allclose(quick.query(given)["Tag"], joined.query(given)["Tag"], rtol=1e-10)
        assert quick.query(row).log_evidence == pytest.approx(joined.query(row).log_evidence)
        assert quick.mpe(given).log_probability == pytest.approx(joined.mpe(given).log_probability)
        assert quick.step(row) == joined.step(row) and quick.never_matched == joined.never_matched
        for function in ("Emit", "Follow"):
            np.testing.assert_allclose(quick.function(function), joined.function(function), rtol=1e-9)
