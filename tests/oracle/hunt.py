"""Compares the engine with the interpreter over many seeds, and prints the smallest model on which they differ.

From the tests folder: python -m oracle.hunt FAMILY FIRST LAST
"""

import argparse
import sys
import traceback
from dataclasses import replace

from oracle.agreement import disagreement, parsed
from oracle.random_models import FAMILIES, draw
from sigma.errors import SigmaError


def fault(draft):
    try:
        return disagreement(draft)
    except Exception:
        return traceback.format_exc()


def valid(draft):
    try:
        parsed(draft.text())
    except SigmaError:
        return False
    return True


def without_each(items):
    return (items[:index] + items[index + 1 :] for index in reversed(range(len(items))))


def smaller(draft):
    """The draft with one part left out, in every way."""
    for part in ("cycles", "conditionals", "declarations"):
        yield from (replace(draft, **{part: rest}) for rest in without_each(getattr(draft, part)))
    for index, percepts in enumerate(draft.cycles):
        for rest in without_each(percepts.split("  ") if percepts else []):
            yield replace(draft, cycles=[*draft.cycles[:index], "  ".join(rest), *draft.cycles[index + 1 :]])
    for whole in draft.conditionals:
        for part in ("conditions", "condacts", "actions", "where", "clauses"):
            for rest in without_each(getattr(whole, part)):
                cut = replace(whole, **{part: rest})
                yield replace(draft, conditionals=[cut if other is whole else other for other in draft.conditionals])


def shrink(draft):
    while simpler := next((other for other in smaller(draft) if other.cycles and valid(other) and fault(other)), None):
        draft = simpler
    return draft


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    options = parser.parse_args()
    seeds = range(options.first, options.last + 1)
    failing = {seed: draft for seed in seeds if fault(draft := draw(options.family, seed))}
    print(f"{len(failing)} of {len(seeds)} seeds disagree", *failing)
    if failing:
        seed = min(failing, key=lambda seed: len(failing[seed].text()))
        draft = shrink(failing[seed])
        print(f"\n# {options.family} {seed}, cut down\n{draft.text()}\n{fault(draft)}")
    return bool(failing)


if __name__ == "__main__":
    sys.exit(main())
