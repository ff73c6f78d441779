"""One quiescence: what every open predicate holds, and what reached each conditional."""

import math
from collections import defaultdict
from copy import copy
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from oracle.deciding import previewed, sources
from oracle.grounding import ROUNDING, Failure, arguments, cells, evaluate, filled, filters, flatten, ground, members
from oracle.lengths import passes_the_end
from oracle.moves import loses_tuple
from sigma.language.model import Variable
from sigma.piecewise.domains import Region

STORED_SHARE = 1e-12
MOST_ROUNDS = 300


@dataclass
class Written:
    """Merged actions: their `amount`, the cells that they `reached`, and the share that negations `keep`."""

    amount: np.ndarray
    reached: np.ndarray
    keep: np.ndarray


def relative_change(new, old):
    return np.max(abs(new - old) / np.where(new == old, 1, np.maximum(new, old)), initial=0)


def is_slow_to_settle(changes):
    """Whether a loop has used up its rounds, or has fallen steadily for twenty at a rate that will do so."""
    last, left = changes[-21:], MOST_ROUNDS - len(changes)
    is_steady = len(last) == 21 and last[-1] < 0.01 and all(new < old for old, new in pairwise(last))
    return not left or (is_steady and last[-1] * (last[-1] / last[0]) ** (left / 20) > ROUNDING)


class Quiescence:
    """A row is (predicate, line). `tables` gives each conditional's function, and `percepts` the open patterns."""

    def __init__(self, model, stored, tables, percepts, cycle, doubts):
        self.model, self.tables, self.percepts = model, tables, percepts
        self.memory = dict(stored)
        self.doubts = doubts
        self.log_evidence = 0.0
        self.linking = {}  # the instances of each conditional with condacts, with their incoming messages
        self.gating = {}  # what they read in place of the memory
        self.joints = {}  # for each set of linked rows, the probability of each state with the percepts
        self.perceived = set()  # the rows with a percept
        self.told = set()  # those, and the rows with an action
        self.spoken_of = set()  # those, and the rows with a message from a condact
        self.remembered = set()  # the rows of twins that start from what is stored
        self.memory["Cycle"] = np.array([[float(cycle)]])
        for stratum in model.strata:
            self.solve(stratum)

    def solve(self, stratum):
        predicates = [self.model.predicates[name] for name in stratum.predicates]
        if predicates[0].kind == "distribution":
            self.solve_distributions(predicates)
        elif stratum.predicates != ("Cycle",):
            self.solve_values(predicates, stratum.recursive)

    def with_tables(self, tables):
        """The beliefs if some conditionals had other tables. Only the strata that they reach are solved again."""
        other = copy(self)
        vars(other).update({name: copy(part) for name, part in vars(self).items() if type(part) in (dict, set)})
        other.tables |= tables
        users = [self.model.conditionals[name] for name in tables]
        changed = {pattern.predicate for user in users for pattern in user.condacts + user.actions}
        for stratum in self.model.strata:
            if any(changed & {name, *sources(self.model, name)} for name in stratum.predicates):
                changed.update(stratum.predicates)
                other.solve(stratum)
        return other

    def likelihood_with(self, tables):
        """The log evidence under other tables. Linked beliefs stay as they were, and so do the gates of factors."""
        other = copy(self)
        vars(other).update({name: copy(part) for name, part in vars(self).items() if type(part) in (dict, set)})
        other.tables, other.log_evidence = self.tables | tables, 0.0
        other.gating = {name: value for name, value in self.memory.items() if self.kind(name) != "signal"}
        linked = {c.predicate for conditional in self.model.conditionals.values() for c in conditional.condacts}
        for stratum in self.model.strata:
            other.solve(stratum)
            other.memory |= {name: self.memory[name] for name in linked}
            other.linking = dict(self.linking)
        return other.log_evidence

    def kind(self, name):
        return self.model.predicates[name].kind

    def instances(self, conditional):
        if conditional.condacts:
            return self.linking[conditional.name]
        return ground(self.model, conditional, self.memory, self.doubts)

    def function_at(self, instance, binding):
        return self.tables[instance.conditional.name][binding.entry] if instance.conditional.use else 1.0

    def states(self, instance, binding):
        """The joint values of an instance's rows that agree with a binding, each with its share."""
        named = [
            [((pattern.predicate, line), value, share) for (line, value), share in self.cells(pattern, binding, terms)]
            for pattern, terms in zip(instance.conditional.condacts, instance.condacts, strict=True)
        ]
        for choice in product(*named):
            values = {row: value for row, value, _ in choice}
            if all(values[row] == value for row, value, _ in choice):
                yield tuple(values[row] for row in instance.rows), math.prod(share for *_, share in choice)

    def cells(self, pattern, binding, terms=None, hold=False):
        return cells(self.model.predicates[pattern.predicate], terms or pattern.terms, binding.names, hold)

    # Actions

    def write(self, instance, action):
        """What one instance writes to each cell that it gives weight, or on a signal that it matches.

        That is None where the incoming message rules it out.
        """
        summary = max if instance.conditional.maximises else sum
        on_signal = self.model.predicates[action.predicate].kind == "signal"
        amounts = defaultdict(list)
        for binding in instance.bindings:
            messages = [share * instance.incoming[state] for state, share in self.states(instance, binding)]
            heard = summary([0, *messages])
            weight = binding.match * self.function_at(instance, binding) * binding.filters * heard
            weight *= filters([action], binding.names)
            scale = binding.signals * (evaluate(action.expression, binding.names) if action.expression else 1)
            if instance.conditional.maximises and weight * scale < 0:  # the greatest product has the least message
                weight *= min(filter(None, messages)) / heard
            if action.negated and not on_signal and 0 < weight * scale < ROUNDING:
                self.doubts.add("a negation lost in rounding")
            if weight * scale and loses_tuple(self.model, instance.conditional, action, binding.names):
                raise Failure(f"{instance.conditional.name} takes {action.predicate} out of its type")
            if self.passes_a_twin(instance.conditional, action, binding):
                if weight:
                    raise Failure(f"{instance.conditional.name} writes past the end of a twin")
                self.doubts.add("a weight of 0 past the end")
            if weight * scale < 0 and self.sums_on_a_loop(instance.conditional, action):
                raise Failure(f"{instance.conditional.name} adds a negative term to a sum on a loop")
            for cell, share in self.cells(action, binding, hold=not action.negated) if weight or on_signal else ():
                amounts[cell] += [weight * share * scale] if heard else []
        return {cell: summary(parts) if parts else None for cell, parts in amounts.items()}

    def passes_a_twin(self, conditional, action, binding):
        twinned = f"{action.predicate.removesuffix('*Next')}*Next" in self.model.predicates
        stores = twinned and not (action.negated or (conditional.backup and action.predicate.endswith("*Next")))
        return stores and any(passes_the_end(t, a.domain, binding.names) for a, t in arguments(self.model, [action]))

    def sums_on_a_loop(self, conditional, action):
        stratum = next((s.predicates for s in self.model.strata if action.predicate in s.predicates), ())
        summed = conditional.unique - {term.name for term in action.terms if isinstance(term, Variable)}
        return summed and not conditional.maximises and any(c.predicate in stratum for c in conditional.conditions)

    def merge_instances(self, conditional, action):
        amounts = defaultdict(list)
        for instance in self.instances(conditional):
            for cell, amount in self.write(instance, action).items():
                amounts[cell] += [] if amount is None else [amount]
        adds = self.model.predicates[action.predicate].kind == "signal" and not conditional.maximises
        merge = min if conditional.minimises else sum if adds else max
        return {cell: merge(parts or [0]) for cell, parts in amounts.items()}

    def written(self, predicate, conditionals=None, perceiving=True):
        """What these conditionals, by default all that are believed, and negated percepts write to a predicate."""
        if conditionals is None:
            teach_only = predicate.kind == "distribution" and not predicate.closed
            conditionals = [c for c in self.model.conditionals.values() if not (c.backup and teach_only)]
        actions = [
            (action.negated, self.merge_instances(conditional, action))
            for conditional in conditionals
            for action in conditional.actions
            if action.predicate == predicate.name
        ]
        result = Written(filled(predicate, 0.0), filled(predicate, False), filled(predicate, 1.0))
        for negated, amounts in [
            *actions,
            (True, perceived(predicate, self.percepts if perceiving else (), negated=True)),
        ]:
            for cell, amount in amounts.items():
                if negated and predicate.kind != "signal":
                    result.keep[cell] *= self.doubts.complement(max(amount, 0))
                    continue
                result.reached[cell] = True
                if predicate.kind == "fact":
                    result.amount[cell] = max(result.amount[cell], min(amount, 1))
                else:
                    result.amount[cell] += -amount if negated else amount
        return result

    # Facts and signals

    def value_of(self, predicate):
        written = self.written(predicate)
        value = written.amount * written.keep
        for cell, weight in perceived(predicate, self.percepts).items():
            value[cell] = weight
        return value

    def solve_values(self, predicates, recursive):
        self.memory |= {predicate.name: filled(predicate, 0.0) for predicate in predicates}
        changes = []
        while not is_slow_to_settle(changes):
            values = {predicate.name: self.value_of(predicate) for predicate in predicates}
            if recursive:
                changes.append(max(relative_change(value, self.memory[name]) for name, value in values.items()))
            self.memory |= values
            if not recursive or changes[-1] <= ROUNDING:
                return
        self.doubts.add("a loop that is slow to settle")

    # Distributions

    def size(self, row):
        return self.memory[row[0]].shape[1]

    def name_rows(self, instance):
        rows = []
        for pattern, terms in zip(instance.conditional.condacts, instance.condacts, strict=True):
            predicate = self.model.predicates[pattern.predicate]
            whole = [Region() if a.unique else term for a, term in zip(predicate.arguments, terms, strict=True)]
            (line, _), _ = next(cells(predicate, whole, instance.bindings[0].names))
            rows.append((pattern.predicate, line))
        return rows

    def inside_regions(self, pattern):
        """The values of a condact's row that lie in the regions of its unique arguments."""
        indices = [
            members(term if isinstance(term, Region) else Region(), argument.domain)
            for argument, term in arguments(self.model, [pattern])
        ]
        return flatten(self.model.predicates[pattern.predicate], indices, unique=True)

    def reads_stored(self, instance, row):
        stored = self.model.predicates[row[0]].twin_of
        return any(condition.predicate == stored for condition in instance.conditional.conditions)

    def stored_row(self, row):
        stored = self.model.predicates[row[0]].twin_of
        return self.memory[stored][row[1]] if stored else np.zeros(self.size(row))

    def factor(self, instance):
        """The factor of an instance, with one axis for each of its rows."""
        conditional, named = instance.conditional, self.name_rows(instance)
        instance.rows = list(dict.fromkeys(named))
        factor = np.zeros([self.size(row) for row in instance.rows])
        for binding in instance.bindings:
            weight = binding.match * self.function_at(instance, binding) * binding.filters
            for state, share in self.states(instance, binding):
                if weight * share < 0:
                    raise Failure(f"{conditional.name} gives its condacts a negative weight")
                factor[state] += weight * share
        for pattern, row in zip(conditional.condacts, named, strict=True):
            outside = sorted(set(range(self.size(row))) - set(self.inside_regions(pattern)))
            np.moveaxis(factor, instance.rows.index(row), 0)[outside] = instance.gate
        otherwise = factor.mean()
        if len(named) == 1 and self.reads_stored(instance, named[0]) and self.stored_row(named[0]).any():
            otherwise = self.stored_row(named[0]) * factor.sum()
        return factor + (1 - instance.gate) * otherwise / instance.gate

    def local_factors(self, predicate, instances):
        """For each row, the product of its actions, negations and stored prior, and its percept."""
        written, percepts = self.written(predicate, perceiving=False), perceived(predicate, self.percepts)
        denied = perceived(predicate, self.percepts, negated=True)
        self.perceived |= {(predicate.name, line) for line, _ in percepts | denied}
        if predicate.preview:
            written = previewed(self, predicate)
        if (written.amount < 0).any():
            raise Failure(f"{predicate.name} has a negative weight")
        for line, (amount, keep) in enumerate(zip(written.amount, written.keep, strict=True)):
            row, prior = (predicate.name, line), np.ones(len(amount))
            predicted = any(row in instance.rows and self.reads_stored(instance, row) for instance in instances)
            seen = any(cell[0] == line for cell in percepts)
            allowed = np.array([1 - denied.get((line, v), 0) for v in range(len(amount))])
            if amount.any():
                prior = amount
            elif self.stored_row(row).any() and not predicted:
                disputed = seen or (keep * allowed < 1).any() or any(row in instance.rows for instance in instances)
                share = STORED_SHARE if disputed else 0
                prior = (1 - share) * self.stored_row(row) + share / len(amount)
            if self.stored_row(row).any() and not predicted:
                self.remembered.add(row)
            if seen or amount.any() or (keep * allowed < 1).any():
                self.told.add(row)
            percept = np.array([percepts.get((line, v), 0 if seen else 1) for v in range(len(amount))])
            yield row, (prior * keep, percept * allowed)

    def solve_distributions(self, predicates):
        self.memory |= {predicate.name: filled(predicate, 0.0) for predicate in predicates}
        factors = {}
        for conditional in self.model.conditionals.values():
            if any(condact.predicate == p.name for condact in conditional.condacts for p in predicates):
                memory = self.memory | self.gating
                self.linking[conditional.name] = list(ground(self.model, conditional, memory, self.doubts))
                factors |= {instance: self.factor(instance) for instance in self.linking[conditional.name]}
        local = {row: pair for predicate in predicates for row, pair in self.local_factors(predicate, factors)}
        group = {row: frozenset([row]) for row in local}
        for instance in factors:
            linked = frozenset().union(*(group[row] for row in instance.rows))
            group |= dict.fromkeys(linked, linked)
            self.spoken_of |= linked
        self.spoken_of |= self.told
        for rows in sorted({tuple(sorted(group[row])) for row in local}):
            self.enumerate(rows, local, {instance: f for instance, f in factors.items() if instance.rows[0] in rows})

    def enumerate(self, rows, local, factors):
        """Solves linked rows from their whole joint table."""
        summary = np.max if any(instance.conditional.maximises for instance in factors) else np.sum

        def spread(table, over):
            order = np.argsort([rows.index(row) for row in over])
            return table.transpose(order).reshape([self.size(row) if row in over else 1 for row in rows])

        def marginal(joint, over):
            moved = np.moveaxis(joint, [rows.index(row) for row in over], range(len(over)))
            table = summary(moved, axis=tuple(range(len(over), len(rows))))
            return table / table.sum()

        priors, percepts = (math.prod(spread(local[row][part], [row]) for row in rows) for part in (0, 1))
        spreads = {instance: spread(factor, instance.rows) for instance, factor in factors.items()}
        unperceived = priors * math.prod(spreads.values())
        if not np.isfinite(unperceived).all():
            self.doubts.add("odds beyond the floats")
        joint = unperceived * percepts
        if not joint.any():
            names = [name for name, _ in rows] + [instance.conditional.name for instance in factors]
            raise Failure(f"impossible evidence in {' '.join(names)}")
        self.joints[rows] = joint / unperceived.sum()
        self.log_evidence += math.log(summary(joint) / summary(unperceived))
        for name, line in rows:
            self.memory[name][line] = marginal(joint, [(name, line)])
        for instance in factors:
            others = math.prod(table for other, table in spreads.items() if other is not instance)
            instance.incoming = marginal(priors * percepts * others, instance.rows)


def perceived(predicate, percepts, negated=False):
    """The weight of each cell that percepts name. The later wins, but a negation in part lessens the one before it."""
    own = [(p, [cell for cell, _ in cells(predicate, p.terms, {})]) for p in percepts if p.predicate == predicate.name]
    if predicate.closed:  # A percept that negations would undo wholly is stored after them.
        last = {cell: percept for percept, covered in own for cell in covered}
        own += [(p, covered) for p, covered in own if not p.negated and all(last[cell].negated for cell in covered)]
    given, denied = {}, {}
    for percept, covered in own:
        for cell in covered:
            denied.pop(cell, None)
            (denied if percept.negated else given)[cell] = percept.expression.value if percept.expression else 1.0
    for cell in given.keys() & denied.keys():
        if predicate.kind == "signal" and not predicate.closed:
            given[cell] -= denied.pop(cell)
        elif denied[cell] < 1:
            given[cell] *= 1 - denied.pop(cell)
        else:
            del given[cell]
    return denied if negated else given
