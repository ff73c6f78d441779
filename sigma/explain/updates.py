"""Explaining a function: what the last update did, or why it learned nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sigma.compiler.storage.stores import SignalStore
from sigma.explain.explanation import Explanation, more
from sigma.explain.matches import instances_of
from sigma.explain.replay import covered
from sigma.explain.tracing import Tracer
from sigma.explain.wording import binding_text, conditional_text, label_text, number
from sigma.graph.operators import rules_feeding
from sigma.graph.rules import Rule
from sigma.language import write_region
from sigma.piecewise import Reals, Region, label_of
from sigma.piecewise.grid import Floats, along_axis
from sigma.runtime.results import learned
from sigma.runtime.results.function_tables import table_of
from sigma.vm import header
from sigma.vm.learning import teaching

MOST_CHANGES, MOST_ROWS, MOST_USES = 6, 3, 5


class Update:
    """The last cycle's update of one conditional's function, within a region of each variable."""

    def __init__(self, tracer: Tracer, name: str, regions: Sequence[Region]) -> None:
        self.tracer, self.replay, self.name, self.regions = tracer, tracer.replay, name, regions
        use = tracer.model.conditionals[name].use
        assert use
        self.variables, self.store = use.variables, self.replay.program.functions[use.function]
        self.function = self.store.function
        self.domains = [self.replay.naming(axis.domain) for axis in self.store.axes]
        self.uses = [rule for rule in self.replay.program.graph.rules if rule.use and rule.use.function == use.function]

    def explain(self) -> Explanation:
        title, learning = f"Function {self.name}", self.function.learning
        if not all(region.everything for region in self.regions):
            title += f"<{' '.join(map(write_region, self.regions, self.domains))}>"
        if learning is None:
            return Explanation("fixed", f"{title} never learns: {self._why_fixed()}")
        nothing = f"{title} learned nothing in cycle {self.replay.cycle}"
        if not self.replay.learning:
            return Explanation("unchanged", f"{nothing}: the agent's learning was off")
        taught = self._taught_rows()
        sketched = self.store.has_density or self.store.mixture
        changes = [] if sketched else self._changes()
        if changes or (taught and sketched):
            aim = f"to {learning.rule} {learning.objective}" if learning.objective else f"by the {learning.rule} rule"
            return Explanation(
                "update", f"{title} learned in cycle {self.replay.cycle}, {aim}", changes + taught + self._teachers()
            )
        if taught:
            return Explanation("unchanged", f"{nothing}: the evidence agreed with it, or lay elsewhere", taught)
        return Explanation("unchanged", nothing, self._teachers(idle=True))

    def _why_fixed(self) -> str:
        if not self.function.children:
            return "it has neither a child variable, marked as in _x_, nor an objective"
        if not all(rule.unique.issuperset(self._children(rule)) for rule in self.uses):
            return "a child must be a unique variable, and its use must not say Learning: off"
        return "it says Learning: off"

    def _children(self, rule: Rule) -> list[str]:
        return [rule.function_variables[child] for child in self.function.children]

    def _label(self, position: int, index: int, cuts: Sequence[float]) -> str:
        """A real axis has an entry for each end of each piece."""
        domain = self.domains[position]
        return number(cuts[(index + 1) // 2]) if isinstance(domain, Reals) else label_text(label_of(domain, index))

    def _asked(self, position: int, size: int, ends: Sequence[float]) -> Floats:
        """1 for the entries of an axis that the question covers."""
        domain, region, mask = self.domains[position], self.regions[position], np.zeros(size)
        if isinstance(domain, Reals):
            cuts = np.array(ends)
            spans = [*region.spans, *((x, x) for x in region.labels)] or [(domain.low, domain.high)]
            return (
                np.any([(cuts[:-1] <= high) & (cuts[1:] > low) for low, high in spans], axis=0).repeat(
                    size // (len(cuts) - 1)
                )
                * 1.0
            )
        for span in covered(domain, region):
            mask[span.start : span.stop] = 1
        return mask

    def _changes(self) -> list[Explanation]:
        replay = self.replay
        before, after = (table_of(m, self.store, replay.naming) for m in (replay.quiescence, replay.after))
        old, new, cuts = before.values, after.values, after.cuts
        sizes = np.abs(new - old)
        for position, size in enumerate(sizes.shape):
            sizes = sizes * along_axis(self._asked(position, size, cuts[position]), position, sizes.ndim)
        changed, lines = np.flatnonzero(sizes > 1e-8 * np.abs(old)), []
        for flat in changed[np.argsort(-sizes.ravel()[changed], kind="stable")[:MOST_CHANGES]]:
            cell = tuple(map(int, np.unravel_index(flat, sizes.shape)))
            entry = f"<{' '.join(self._label(p, index, cuts[p]) for p, index in enumerate(cell))}>"
            details = {"entry": entry, "before": float(old[cell]), "after": float(new[cell])}
            lines.append(
                Explanation("change", f"{entry} went from {number(old[cell])} to {number(new[cell])}", (), details)
            )
        return lines + more(len(changed) - len(lines), "entries that changed less")

    def _taught_rows(self, anywhere: bool = False) -> list[Explanation]:
        """The evidence that each row got under the natural rule."""
        store, after = self.store, self.replay.after
        if store.rule != "natural":
            return []
        fields = slice(store.rows, store.rows + store.row_count * teaching.ROW_FIELDS)
        old, new = (m.reals[fields].reshape(-1, teaching.ROW_FIELDS) for m in (self.replay.quiescence, after))
        shape = store.shape[: len(store.parents)]
        taught = (new.view(np.int64)[:, teaching.SOLVE] == after.memory[header.STAMP]).reshape(shape) * 1.0
        for axis, position in enumerate(() if anywhere else store.parents):
            taught = taught * along_axis(
                self._asked(position, shape[axis], store.axes[position].cuts), axis, len(shape)
            )
        rows = np.flatnonzero(taught)
        rows = rows[np.argsort(-new[rows, teaching.OBSERVED] - new[rows, teaching.INFERRED], kind="stable")]
        lines = [self._row(np.unravel_index(row, shape), old[row], new[row]) for row in rows[:MOST_ROWS]]
        return lines + more(len(rows) - len(lines), "rows that got less evidence")

    def _row(self, indices: Sequence[int], old: Floats, new: Floats) -> Explanation:
        labels = dict(zip(self.store.parents, map(int, indices), strict=True))
        labels = {p: index for p, index in labels.items() if not (self.store.mixture and p in self.store.reals)}
        texts = {p: self._label(p, index, self.store.axes[p].cuts) for p, index in labels.items()}
        row = f"<{' '.join(texts.get(p, '*') for p in range(len(self.domains)))}>"
        masses = {"observed": float(new[teaching.OBSERVED]), "inferred": float(new[teaching.INFERRED])}
        evidence = " and ".join(f"{number(mass)} {how}" for how, mass in masses.items() if mass)
        counts = f"from {number(old[teaching.COUNT])} to {number(new[teaching.COUNT])}"
        text = f"row {row} got evidence of {evidence}; its count went {counts}"
        if self.store.has_density and len(self.store.reals) == 1:
            at = {self.variables[p]: label_of(self.domains[p], index) for p, index in labels.items()}  # type: ignore[arg-type]
            machines = self.replay.quiescence, self.replay.after
            values = (learned.value_of(m, self.store, self.name, self.variables, self.replay.naming) for m in machines)
            text += ", and its mean from {} to {}".format(*(number(value.at(**at).mean()) for value in values))
        return Explanation("evidence", text, details={"row": row, **masses})

    def _teachers(self, idle: bool = False) -> list[Explanation]:
        """What each use read, and for one that taught nothing, why."""
        lines = [self._use(rule, idle) for rule in self.uses[:MOST_USES]]
        return lines + more(len(self.uses) - len(lines), "uses")

    def _use(self, rule: Rule, idle: bool) -> Explanation:
        name, details = conditional_text(self.tracer.model, rule.name), {"conditional": rule.name}
        if not rule.teaches:
            return Explanation("use", f"{name} does not teach it", details=details)
        binding, probing = {}, instances_of(self.replay, rule.name, {})
        if probing:
            matched = probing.stages()[-1]
            if not matched.count:
                return self.tracer.failure(probing)
            binding = dict(probing.matches(matched, 1)[0].binding) if matched.count == 1 else {}
        text = f"{name} matched{binding_text(binding)}" + (f", but {self._why_idle(rule)}" if idle else "")
        with self.tracer.briefly():
            return Explanation(
                "use", text, self.tracer.premises(rule, (*rule.conditions, *rule.condacts), binding), details
            )

    def _missing_signals(self, objective: str) -> list[str]:
        space, reals = self.replay.program.space, self.replay.after.reals
        read = {c.predicate for rule in rules_feeding(space.model, space.rules, [objective]) for c in rule.conditions}
        signals = (store for name in sorted(read) if isinstance(store := space.stores[name], SignalStore))
        return [store.name for store in signals if reals[store.missing : store.missing + store.size].any()]

    def _why_idle(self, rule: Rule) -> str:
        learning = self.function.learning
        assert learning
        if self._taught_rows(anywhere=True):
            return "its evidence was for other rows"
        if learning.objective and (missing := self._missing_signals(learning.objective)):
            return f"{learning.objective} depends on {' and '.join(missing)}, of which a value was missing"
        if learning.by_likelihood:
            return "no percept on the rows that it bears on changed what was expected of these entries"
        if learning.objective:
            return f"no slope of {learning.objective} came back to these entries, or its rate is 0"
        children = " and ".join(self._children(rule))
        return (
            f"no percept or action told the values of {children} apart here, or only those that are 0 in the function"
        )
