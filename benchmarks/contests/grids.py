"""One iteration of loopy propagation on a denoising grid, against PGMax.

PGMax needs an old JAX, and so an environment of its own, whose interpreter SIGMA_PGMAX_PYTHON names:

    python -m venv pgmax
    pgmax/bin/pip install jax==0.4.30 jaxlib==0.4.30 "numpy<2" numba scipy lazy_loader lark
    pgmax/bin/pip install --no-deps pgmax==0.6.1
    SIGMA_PGMAX_PYTHON=$PWD/pgmax/bin/python python -m benchmarks grid
"""

from __future__ import annotations

import os
import sys
from typing import Any

import numpy as np

import sigma
from benchmarks.trials import Contest, Side, Trial, model_path

SIDE = 100
NOISE, LIKENESS = 0.15, 1.6
PGMAX_ITERATIONS = 100  # it has no test for having settled


def chessboard(side: int) -> Any:
    """Its squares are ten pixels wide."""
    return (np.indices((side, side)) // 10).sum(axis=0) % 2 == 1


def noisy_picture(side: int) -> Any:
    return chessboard(side) ^ (np.random.default_rng(0).random((side, side)) < NOISE)


def denoiser(side: int, likeness: float = LIKENESS) -> sigma.Agent:
    model = sigma.load(model_path("denoising"), width=side, height=side, noise=NOISE, likeness=likeness)
    return sigma.Agent(model, budget=0)


def sigma_denoises() -> Trial:
    agent, picture = denoiser(SIDE), noisy_picture(SIDE)
    iterations = agent.query(Seen=picture).iterations
    return Trial(lambda: agent.query(Seen=picture)["Ink"].to_numpy(), iterations, note=f"{iterations} iterations")


def pgmax_denoises() -> Trial:
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    ink, picture = vgroup.NDVarArray(num_states=2, shape=(SIDE, SIDE)), noisy_picture(SIDE)
    pairs = [[ink[x, y], ink[x + 1, y]] for x in range(SIDE - 1) for y in range(SIDE)]
    pairs += [[ink[x, y], ink[x, y + 1]] for x in range(SIDE) for y in range(SIDE - 1)]
    graph = fgraph.FactorGraph(variable_groups=ink)
    graph.add_factors(fgroup.PairwiseFactorGroup(pairs, log_potential_matrix=np.log(LIKENESS) * np.eye(2)))
    propagation = infer.build_inferer(graph.bp_state, backend="bp")

    @jax.jit
    def denoise(seen: Any) -> Any:
        evidence = jax.numpy.log(jax.numpy.where(seen[..., None] == np.arange(2), 1 - NOISE, NOISE))
        arrays = propagation.init(evidence_updates={ink: evidence})
        arrays = propagation.run(arrays, num_iters=PGMAX_ITERATIONS, damping=0.5, temperature=1.0)
        return infer.get_marginals(propagation.get_beliefs(arrays))[ink]

    return Trial(lambda: np.asarray(denoise(picture)), PGMAX_ITERATIONS)


PGMAX = Side(pgmax_denoises, os.environ.get("SIGMA_PGMAX_PYTHON", sys.executable))
CONTESTS = [Contest("grid", "iteration", sigma_denoises, {"PGMax": PGMAX}, 2, tolerance=1e-4)]  # PGMax has float32
