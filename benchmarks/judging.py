"""From measurements to the rows of a table."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from benchmarks.display import Row, duration
from benchmarks.timing import Effort, Failed, Measure, measure
from benchmarks.trials import Contest, Growth, Recorded, Side, Skipped

MET, SHORT, WRONG, FAILED, SKIPPED = "met", "short", "wrong", "failed", "skipped"


def figures(measures: dict[str, Measure]) -> dict[str, Any]:
    first, second = measures.values()
    return {
        "sides": list(measures),
        "seconds": [first.seconds, second.seconds],
        "peak_bytes": [first.peak, second.peak],
        "ratio": second.seconds / first.seconds,
    }


def disagreement(ours: Any, theirs: Any, tolerance: float) -> str:
    ours, theirs = np.ravel(ours), np.ravel(theirs).astype(float)
    if ours.size != theirs.size or not ours.size:
        return f"{ours.size:,} numbers against {theirs.size:,}"
    gap = np.abs(ours - theirs).max()
    return "" if gap <= tolerance else f"answers differ by {gap:.3g}"


def judge_contest(contest: Contest, effort: Effort) -> dict[str, Any]:
    sides, peers = {"Sigma": Side(contest.sigma)}, {}
    for name, peer in contest.peers.items():
        if isinstance(peer, Recorded):
            peers[name] = Measure(peer.answer, samples=[peer.seconds])
        else:
            sides[name] = peer if isinstance(peer, Side) else Side(peer)
    peers |= measure(sides, effort)
    ours, fastest = peers.pop("Sigma"), min(peers, key=lambda name: peers[name].seconds)
    result = figures({"Sigma": ours, fastest: peers[fastest]})
    for name, theirs in peers.items():
        if problem := disagreement(ours.answer, theirs.answer, contest.tolerance):
            return {**result, "verdict": WRONG, "note": f"{name}: {problem}"}
    return {**result, "verdict": MET if result["ratio"] >= contest.target else SHORT, "note": ours.note}


def judge_growth(growth: Growth, effort: Effort) -> dict[str, Any]:
    measures = measure({f"{size:,}": Side(partial(growth.make, size)) for size in growth.sizes}, effort)
    result, (small, large) = figures(measures), measures.values()
    if not all(each.answer and all(each.answer) for each in (small, large)):
        return {**result, "verdict": WRONG, "note": "the result is not as it should be"}
    met = (
        result["ratio"] <= growth.most_growth
        and not large.over_bound
        and large.seconds <= growth.most_seconds
        and (large.peak or 0) <= (small.peak or 0) * growth.most_memory_growth
    )
    return {**result, "verdict": MET if met else SHORT, "note": large.note}


def target_of(benchmark: Contest | Growth) -> str:
    if isinstance(benchmark, Contest):
        return f"{benchmark.target:g}x" if benchmark.target >= 1 else f"within {1 / benchmark.target:g}x"
    bounds = [
        ("{:g}x".format, benchmark.most_growth),
        (duration, benchmark.most_seconds),
        ("{:g}x memory".format, benchmark.most_memory_growth),
    ]
    return ", ".join(write(bound) for write, bound in bounds if np.isfinite(bound))


def judge(benchmark: Contest | Growth, effort: Effort) -> Row:
    unit = benchmark.unit if isinstance(benchmark, Contest) else benchmark.counted
    row = partial(Row, benchmark.name, unit, target_of(benchmark))
    try:
        if isinstance(benchmark, Contest):
            return row(**judge_contest(benchmark, effort))
        return row(**judge_growth(benchmark, effort))
    except Skipped as reason:
        return row(SKIPPED, str(reason))
    except Failed as reason:
        return row(FAILED, str(reason))
