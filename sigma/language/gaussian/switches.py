"""Joining Gaussians to the discrete network, through a hidden distribution over each instance's discrete condacts.

Those condacts are its *switches*. The Gaussians' likelihood is perceived on the hidden row, which ordinary condacts
tie to each switch, and the row's belief then weighs the mixture. Instances that share unknown reals need one row with
the switches of them all, so a conditional's row also takes in those of its neighbours.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from sigma.language.diagnostics import EXPANSION
from sigma.language.model import Argument, Conditional, Pattern, Place, Predicate, Term, Variable, term_variables
from sigma.piecewise.domains import EVERYTHING, STATE, Reals, Region, varies
from sigma.piecewise.labels import label_of

# The most values that a hidden row is given in order to take in other instances' switches.
MOST_JOINT_VALUES = 1024
HIDDEN = Place(EXPANSION, 1, 1)


def joint_name(conditional: str) -> str:
    return f"{conditional}*Switches"


def instance_variables(conditional: Conditional) -> list[str]:
    variables = conditional.variables.items()
    return [name for name, domain in variables if name not in conditional.unique and not isinstance(domain, Reals)]


class Switches:
    """Of the conditionals that write the Gaussians of one stratum."""

    def __init__(self, conditionals: Sequence[Conditional], predicates: Mapping[str, Predicate]) -> None:
        self.conditionals, self.predicates = conditionals, predicates

    def own(self, conditional: Conditional) -> list[Pattern]:
        return [pattern for pattern in conditional.condacts if not self.predicates[pattern.predicate].gaussian]

    def _row(self, pattern: Pattern) -> Pattern:
        pairs = zip(self.predicates[pattern.predicate].arguments, pattern.terms, strict=True)
        return Pattern(pattern.predicate, tuple(EVERYTHING if a.unique or a.domain == STATE else t for a, t in pairs))

    def _size(self, patterns: Sequence[Pattern]) -> int:
        arguments = (a for pattern in patterns for a in self.predicates[pattern.predicate].arguments if a.unique)
        return math.prod(a.domain.size for a in arguments if not isinstance(a.domain, Reals))

    def _may_share(self) -> bool:
        """Whether two instances with switches could name one Gaussian row, or rows that are linked."""
        written = [(c, p) for c in self.conditionals for p in c.condacts if self.predicates[p.predicate].gaussian]
        repeated = max(Counter(pattern.predicate for _, pattern in written).values(), default=0) > 1
        return repeated or any(
            not set(instance_variables(c)) <= {name for term in p.terms for name in term_variables(term)}
            for c, p in written
        )

    def _every_row(self, pattern: Pattern) -> Iterator[Pattern]:
        choices: list[list[Term]] = []
        for argument, term in zip(self.predicates[pattern.predicate].arguments, pattern.terms, strict=True):
            domain = argument.domain
            if isinstance(term, Region) or isinstance(domain, Reals):
                choices.append([term])
            else:
                choices.append([Region((label_of(domain, index),)) for index in range(domain.size)])
        return (Pattern(pattern.predicate, terms) for terms in itertools.product(*choices))

    def _renamed(self, pattern: Pattern, conditional: Conditional) -> Pattern | None:
        """Another's switch, with each variable as the conditional's own variable of that type, if it has just one."""
        terms = []
        for argument, term in zip(self.predicates[pattern.predicate].arguments, pattern.terms, strict=True):
            alike = [name for name in instance_variables(conditional) if conditional.variables[name] is argument.domain]
            if isinstance(term, Variable) and len(alike) == 1:
                terms.append(Variable(alike[0]))
            elif isinstance(term, Region) and (term.everything or not varies(argument.domain)):
                terms.append(term)  # type: ignore[arg-type]
            else:
                return None
        return Pattern(pattern.predicate, tuple(terms))

    def of(self, conditional: Conditional) -> tuple[Pattern, ...]:
        """A conditional's own switches, and then as many of the others as it can take in."""
        own = self.own(conditional)
        if not (own and self._may_share()):
            return tuple(own)
        rows = list(dict.fromkeys(self._row(pattern) for other in self.conditionals for pattern in self.own(other)))
        domains = [a.domain for row in rows for a in self.predicates[row.predicate].arguments if not a.unique]
        choices = [[row for pattern in rows if (row := self._renamed(pattern, conditional))]]
        if not any(map(varies, domains)):
            every = itertools.chain.from_iterable(map(self._every_row, rows))
            choices.insert(0, list(itertools.islice(every, MOST_JOINT_VALUES)))
        for choice in choices:
            others = [row for row in dict.fromkeys(choice) if row not in map(self._row, own)]
            if self._size(own + others) <= 2 * MOST_JOINT_VALUES:
                return (*own, *others)
        return tuple(own)


def hidden_parts(conditional: Conditional, predicates: Mapping[str, Predicate]) -> tuple[Predicate, list[Conditional]]:
    """The distribution over a conditional's switches, and the conditional that ties it to each."""
    name, universal = joint_name(conditional.name), instance_variables(conditional)
    domains = [next(a.domain for a in predicates[s.predicate].arguments if a.unique) for s in conditional.switches]
    arguments = [Argument(variable, conditional.variables[variable]) for variable in universal]
    arguments += [Argument(f"switch {k:02}", domain, True) for k, domain in enumerate(domains)]
    ties, value = [], Variable("its value")
    for k, (switch, domain) in enumerate(zip(conditional.switches, domains, strict=True)):
        joint = (*map(Variable, universal), *(value if other == k else EVERYTHING for other in range(len(domains))))
        pairs = zip(predicates[switch.predicate].arguments, switch.terms, strict=True)
        condacts = Pattern(name, joint), replace(switch, terms=tuple(value if a.unique else t for a, t in pairs))
        variables = {variable: conditional.variables[variable] for variable in universal} | {value.name: domain}
        title = f"{conditional.name}*{switch.predicate}" + f"*{k + 1}" * (k > 0)
        ties.append(Conditional(title, variables, frozenset([value.name]), condacts=condacts, place=HIDDEN))
    return Predicate(name, tuple(arguments), "distribution", hidden=True), ties
