"""A start waits only for the code that its model needs."""

import subprocess
import sys

RULES = """
TYPE room = {hall, den}  PREDICATE At(room:room) closed  PREDICATE Near(room:room)
CONDITIONAL Look  Conditions: At(room:r)  Actions: Near(room:r)
"""
UNNEEDED = """
charset_normalizer sigma.tables.reading sigma.vm.cycle sigma.runtime.faults
sigma.compiler.continuous.remeshing sigma.compiler.gaussian.networks sigma.vm.gaussian.solving
sigma.compiler.reflection sigma.runtime.reflection.mind sigma.vm.reflection.substates
sigma.compiler.inference.ground.networks sigma.compiler.inference.batched.networks sigma.vm.inference.batched.batches
sigma.compiler.learning.feedback sigma.vm.learning.evidence sigma.vm.inference.questions.answers
"""


def test_plain_rules_load_no_other_feature():
    script = f"import sigma, sys; sigma.Agent(sigma.parse({RULES!r})).step(At='den'); print(*sys.modules)"
    for _ in range(2):  # the first may fill the cache
        modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sigma.agent" in modules
    assert set(modules) & set(UNNEEDED.split()) == set()
