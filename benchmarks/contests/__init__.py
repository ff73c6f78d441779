"""Sigma beside each specialist, at the specialist's own job. Each side imports its library only when it is made."""

from benchmarks.contests import closure, filtering, networks, operators

CONTESTS = [contest for module in (operators, closure, networks, filtering) for contest in module.CONTESTS]
