"""Small valid models with percepts, each made from its family and one integer."""

from dataclasses import replace
from random import Random

from oracle.drafts import INTEGER_TYPES, TYPES, Draft, Pattern, Predicate, size_of
from oracle.random_conditionals import KINKED, POSITIVE, SMOOTH, WEIGHTS, Writer, region

BY_LIKELIHOOD = ["maximize Likelihood", "maximize Likelihood rate=.3", "maximize Likelihood prior=2"]
CYCLES, SEEDS = 5, range(20)
LARGEST_JOINT, LARGEST_PREDICATE = 3000, 1200
LAST = 99  # The level of closed predicates, whose actions may read anything.
DOMAINS = ["boolean", "hue", "slot", "cell", "cell"]
LARGE_DOMAINS = ["boolean", "slot", "cell", "wide", "wide", "wide", "broad"]
SELECTIONS = ["best", "best", "sample", "boltzmann(.5)", "mean"]


class Builder:
    """Adds one layer at a time, each reading the closed predicates and the layers before it."""

    scores = ()  # the signals that learn by likelihood
    along = None  # a type along which most distributions lie, and are linked to their neighbours

    def __init__(self, random, domains):
        self.random, self.domains = random, domains
        self.predicates, self.twins, self.conditionals = [], [], []
        self.functions = {}
        self.level = 0
        self.open_ended = ()

    def chance(self, probability):
        return self.random.random() < probability

    def times(self, low, high):
        return range(self.random.randint(low, high))

    def declare(self, kind, arguments, options=""):
        name = f"{kind.title()}{len(self.predicates)}"
        arguments = [(f"a{i}", *pair) for i, pair in enumerate(self.random.sample(arguments, len(arguments)))]
        self.predicates.append(Predicate(name, kind, arguments, LAST if "closed" in options else self.level, options))
        return self.predicates[-1]

    def universals(self, count):
        domains = self.random.choices(self.domains, k=count)
        return [(domain, "") for domain in domains[: 1 if size_of(domains) > LARGEST_PREDICATE else None]]

    def fact(self, options=""):
        return self.declare("fact", self.universals(self.random.randint(0, 2)), options)

    def signal(self, options=""):
        return self.declare("signal", self.universals(self.random.choice([0, 1, 1, 2])), f"signal {options}".strip())

    def distribution(self, mark="%", options="", room=LARGEST_JOINT):
        while True:
            unique = ["cell"] if "mean" in options else self.random.choices(self.domains, k=1 + self.chance(0.15))
            universal = self.random.choices(self.domains, k=self.chance(0.45))
            if self.along:
                unique = [domain if domain != self.along else "boolean" for domain in unique]
                universal = [self.along] * self.chance(0.85) + ["slot"] * self.chance(0.15)
            arguments = [(domain, mark) for domain in unique] + [(domain, "") for domain in universal]
            if joint_size(arguments) <= room and size_of(unique) <= LARGEST_PREDICATE // 4:
                return self.declare("distribution", arguments, options)

    def readable(self, low, high, kinds=("fact", "distribution", "signal")):
        pool = [p for p in self.predicates + self.twins if (p.closed or p.level < self.level) and p.kind in kinds]
        return [self.random.choice(pool) for _ in self.times(low, high) if pool]

    def writer(self, conditions=()):
        writer = Writer(self.random, f"C{len(self.conditionals)}", self.functions, self.open_ended, self.along)
        for predicate in conditions:
            writer.condition(predicate, named=predicate.kind == "signal")
        return writer

    def write(self, writer, targets, negate=0.2):
        """Ends a conditional with actions."""
        for target in targets:
            any_sign = target.kind != "distribution" or "best" in target.options or "boltzmann" in target.options
            writer.action(target, negate, SMOOTH + KINKED if any_sign else POSITIVE)
        for predicate in self.readable(1, 1, ["fact"]) * self.chance(0.2):
            writer.exists(predicate)
        if self.chance(0.3):
            writer.function()
        self.conditionals.append(writer.finish())

    def inputs(self):
        self.fact()
        self.random.choice([self.fact, self.distribution])()
        if self.chance(0.5):
            self.fact("closed")

    def rules(self):
        self.level += 1
        facts = [self.fact() for _ in self.times(1, 2)]
        for fact in facts + self.random.choices(facts, k=self.random.randint(0, 2)):
            self.write(self.writer(self.readable(1, 3)), [fact, *self.random.choices(facts, k=self.chance(0.2))])
        for _ in self.times(0, 2):
            writer = self.writer(self.readable(0, 1, ["fact"]))
            for _ in self.times(1, 2):
                writer.condition(self.random.choice(facts), plain=True)
            writer.action(self.random.choice(facts))
            self.conditionals.append(writer.finish())
        for fact in facts:
            if fact.arguments and fact.arguments[0][1] != "broad" and self.chance(0.3):
                self.sum_on_a_loop(fact)

    def sum_on_a_loop(self, fact):
        """A fact that reads itself one random step away, as the chance of winning a game does."""
        (name, domain, _), *_ = fact.arguments
        step = self.declare("distribution", [(domain, "%"), (domain, "")])
        step.level = 0
        writer = self.writer(self.readable(0, 1, ["fact"]))
        here, there = writer.variable(domain, "x", reuse=0), writer.variable(domain, "u", reuse=0)
        terms = {argument: there if mark else here for argument, _, mark in step.arguments}
        writer.conditional.conditions += [Pattern(step, terms), Pattern(fact, {name: there})]
        writer.conditional.actions.append(Pattern(fact, {name: here}))
        self.write(writer, [fact] * self.chance(0.2), negate=0)

    def beliefs(self, learning=False, maximises=False, twin=False):
        self.level += 1
        linked, room = [], LARGEST_JOINT
        for _ in self.times(1, 3):
            if room >= 3:
                linked.append(self.twin() if twin and not linked else self.distribution(room=room))
                room //= joint_size([argument[1:] for argument in linked[-1].arguments])
        for _ in self.times(0, 2):
            writer, target = self.writer(self.readable(1, 2)), self.random.choice(linked)
            # A value that no action writes is impossible, which should be the exception.
            writer.conditional.actions += [Pattern(target, {}, "", " = .1")] * self.chance(0.6)
            self.write(writer, [target])
        for score in self.scores:
            writer = self.writer([])
            writer.supply(score, self.distribution() if self.chance(0.2) else self.random.choice(linked))
            self.conditionals.append(writer.finish())
        writers = [self.link(linked, learning, maximises) for _ in self.times(1, 4)]
        if (taught := [writer.teaches for writer in writers if writer.teaches]) and self.chance(0.4):
            target = self.random.choice(taught)
            self.write(self.writer([target, *self.readable(0, 1)]), [target], negate=0)

    def twin(self):
        stored = self.distribution("!", "closed") if self.chance(0.3) else self.distribution("%", "closed")
        self.twins.append(twin_of(stored, self.level))
        self.write(self.writer([stored, *self.readable(1, 1)]), [self.twins[-1]], negate=0)
        return self.twins[-1]

    def link(self, linked, learning, maximises):
        """A conditional with condacts."""
        conditions = self.readable(0, 1, ["fact"]) if maximises else self.readable(0, 1)
        condacts = self.random.choices(linked, k=self.random.choice([1, 2, 3, 3] if self.along else [1, 1, 2, 2, 2, 3]))
        # Two condacts on a predicate of one row mostly contradict each other.
        condacts = [p for i, p in enumerate(condacts) if p not in condacts[:i] or not all(a[2] for a in p.arguments)]
        if condacts[0] in self.twins and self.chance(0.5):
            conditions += [p for p in self.predicates if f"{p.name}*Next" == condacts[0].name]
        writer = self.writer(conditions)
        for predicate in condacts:
            writer.add("condacts", predicate)
        if self.scores and self.chance(0.4):
            writer.weigh(self.random.choice(self.scores))
        elif self.chance(0.03 if self.along else 0.3):  # which needs messages that a chain does not keep
            listener = self.random.choice([self.fact, self.signal])(self.random.choice(["", "closed"]))
            writer.action(listener, forms=SMOOTH)
            listener.level += 0.5
        if self.scores and self.chance(0.75):
            writer.function(options=self.random.choice(BY_LIKELIHOOD))
        else:
            writer.learn() if learning and self.chance(0.8) else writer.function()
        writer.conditional.clauses += ["Summary: max"] * maximises
        self.conditionals.append(writer.finish())
        return writer

    def tally(self):
        """A function whose child only a condition has."""
        self.level += 1
        writer = self.writer(self.readable(0, 1, ["fact"]))
        for predicate in self.readable(1, 2, ["distribution"]):
            writer.condition(predicate, plain=True)
        if writer.conditional.conditions:
            writer.learn()
            self.conditionals.append(writer.finish())

    def memory(self):
        """Closed predicates, for the layers that follow to read."""
        self.fact("closed")
        self.distribution("!", f"closed select={self.random.choice(SELECTIONS)}")
        if self.chance(0.5):
            self.distribution("%", "closed")
        if self.chance(0.3):
            self.signal("closed")
        if self.chance(0.6):
            options = f"closed select={self.random.choice(SELECTIONS[:-1])}"
            self.predicates.append(
                Predicate("Selected", "distribution", [("operator", "operator", "!")], LAST, options)
            )

    def decisions(self):
        self.level += 1
        twinned = {twin.name.removesuffix("*Next") for twin in self.twins}
        selected = [p for p in self.predicates if p.name == "Selected"]
        stored = [p for p in self.predicates if p.closed and p.name not in twinned and p not in selected]
        for target in stored + self.random.choices(stored, k=min(len(stored), 2)):
            writer = self.writer(self.readable(0 if selected else 1, 2))
            if selected and self.chance(0.5):
                writer.condition(selected[0], plain=True)
            self.write(writer, [target] * self.random.choice([1, 1, 2]), negate=0.3)
        for predicate in stored:
            if predicate.kind == "distribution" and self.chance(0.3):
                self.twins.append(twin_of(predicate, self.level))
                self.reader([self.twins[-1]])
        self.level += 1
        for operator in selected * self.random.randint(1, 2):
            self.write(self.writer(self.readable(1, 2)), [operator], negate=0)

    def reader(self, predicates):
        """A conditional that only reads, and writes to a new predicate."""
        writer = self.writer(predicates)
        writer.action(self.random.choice([self.fact, self.signal])(), forms=SMOOTH)
        self.conditionals.append(writer.finish())

    def signals(self, objective=False):
        """Layers of signals, whose functions may climb one last signal."""
        layer = [self.signal() for _ in self.times(1, 2)]
        options = f"{self.random.choice(['minimize', 'maximize'])} Goal rate=.05" if objective else ""
        for _ in self.times(1, 2):
            self.level += 1
            target = self.signal()
            for source in self.random.choices(layer, k=self.random.randint(1, 2)):
                writer = self.writer(self.readable(0, 1, ["fact", "distribution"]))
                writer.condition(source, plain=True, named=self.chance(0.5))
                writer.action(target, 0.15, SMOOTH * 2 + KINKED)
                writer.function((0, -0.7, -0.2, *WEIGHTS), options if self.chance(0.8) else "")
                if not objective and self.chance(0.5):
                    writer.conditional.clauses.append(f"Summary: {self.random.choice(['max', 'min'])}")
                self.conditionals.append(writer.finish())
            layer = [target, target, *layer]
        self.level += 1
        self.predicates.append(Predicate("Goal", "signal", [], self.level, "signal"))
        writer = self.writer(layer[:1])
        writer.add("actions", self.predicates[-1], tail=f" = {self.random.choice(SMOOTH).format('v1', 'gain')}")
        self.conditionals.append(writer.finish())

    def layer(self):
        """A signal whose weights climb the likelihood of the beliefs that follow."""
        source = self.signal()
        self.level += 1
        writer = self.writer(self.readable(0, 1, ["fact", "distribution"]))
        self.scores = [self.signal()]
        writer.condition(source, plain=True, named=self.chance(0.5))
        writer.action(self.scores[0], 0.15, SMOOTH)
        writer.function((0, -0.7, -0.2, *WEIGHTS), self.random.choice(BY_LIKELIHOOD))
        self.scores[0].level = LAST  # feedback cannot pass through every kind of reader
        self.conditionals.append(writer.finish())

    def percepts(self, predicate):
        """Some are negated, anywhere among the others."""
        patterns = [] if self.chance(0.08) else self.positive_percepts(predicate)
        while not patterns or self.chance(0.12):
            # A whole negation of a belief often leaves no value.
            partial = self.chance(0.85 if predicate.kind == "distribution" and not predicate.closed else 0.4)
            weight = f" = {self.random.choice(WEIGHTS)}" * partial
            negated = Pattern(predicate, self.regions(predicate), "-", weight)
            patterns.insert(self.random.randint(0, len(patterns)), negated)
        return patterns

    def positive_percepts(self, predicate):
        if "!" in str(predicate) or (predicate.kind == "distribution" and self.chance(0.4)):
            terms = {name: self.random.choice(TYPES[domain]) for name, domain, _ in predicate.arguments}
            return [Pattern(predicate, terms)]
        weights = [-1.5, -0.4, 2, *WEIGHTS] if predicate.kind == "signal" else [1, 1, 1, *WEIGHTS]
        patterns = [
            Pattern(predicate, self.regions(predicate), "", f" = {self.random.choice(weights)}")
            for _ in self.times(1, 3)
        ]
        # Without a weight on every value, about half of all runs would end in impossible evidence.
        floor = predicate.kind == "distribution" and self.chance(0.7)
        return [Pattern(predicate, {}, "", " = .15")] * floor + patterns

    def regions(self, predicate):
        return {name: region(self.random, domain, self.open_ended) for name, domain, _ in predicate.arguments}

    def cycle(self, number):
        """Predicates that no action writes are perceived often, and closed ones mostly at the start."""
        acted_on = {action.predicate for conditional in self.conditionals for action in conditional.actions}
        patterns = []
        for predicate in self.predicates + self.twins:
            often = number == 0 if predicate.closed else predicate not in acted_on
            linked = predicate.kind == "distribution" and not predicate.closed and predicate.level > 0
            if self.chance((0.4 if linked else 0.85) if often else 0.1):
                patterns += self.percepts(predicate)
        return "  ".join(pattern.text() for pattern in patterns)

    def draft(self):
        declarations = ["PARAMETER gain = .7", "TYPE hue = {red, green, blue}"]
        for name in INTEGER_TYPES:
            declarations.append(
                f"TYPE {name} = {TYPES[name][0]}..{'*' if name in self.open_ended else TYPES[name][-1]}"
            )
        for predicate in self.predicates:
            declarations.append(str(predicate).replace("Selected(", "Selected(state:state "))
            declarations += ["TYPE operator = {left, right}"] * (predicate.name == "Selected")
        return Draft(declarations, self.conditionals, [self.cycle(number) for number in range(CYCLES)])


def twin_of(stored, level):
    return Predicate(f"{stored.name}*Next", "distribution", stored.arguments, level)


def joint_size(arguments):
    values, rows = (size_of(d for d, mark in arguments if bool(mark) == unique) for unique in (1, 0))
    return values**rows


def rules(builder):
    for _ in builder.times(1, 2):
        builder.rules()
    builder.decisions()


def beliefs(builder):
    maximises = builder.chance(0.2)
    for _ in builder.times(1, 2):
        builder.beliefs(maximises=maximises)


def decisions(builder):
    builder.memory()
    if builder.chance(0.6):
        builder.beliefs(twin=True)
    builder.decisions()


def learning(builder):
    builder.beliefs(learning=True, twin=builder.chance(0.2))
    if builder.chance(0.4):
        builder.tally()


def signals(builder):
    builder.signals(objective=builder.chance(0.7))
    builder.signal("closed")
    builder.decisions()


def mixed(builder):
    builder.memory()
    layers = [builder.rules, builder.signals, lambda: builder.beliefs(learning=True, twin=builder.chance(0.4))]
    layers = builder.random.sample(layers, 2)
    for layer in layers:
        layer()
    if builder.signals not in layers:
        builder.signals(objective=True)
    builder.decisions()


def likelihood(builder):
    builder.open_ended = ("cell",) * builder.chance(0.25)
    builder.layer()
    builder.beliefs(learning=True, twin=builder.chance(0.2))


BOUNDED = (rules, beliefs, decisions, learning, signals, mixed)


def sequences(builder):
    builder.open_ended = ("cell",)
    builder.random.choice(BOUNDED)(builder)


def chains(builder):
    builder.along, builder.open_ended = "cell", ("cell",) * builder.chance(0.4)
    if builder.chance(0.3):
        builder.layer()
    is_learning = bool(builder.scores) or builder.chance(0.3)
    builder.beliefs(is_learning, maximises=not is_learning and builder.chance(0.3), twin=builder.chance(0.1))


FAMILIES = {family.__name__: family for family in (*BOUNDED, sequences, likelihood, chains)}


def build(family, seed):
    """Of each five seeds, one has large types."""
    builder = Builder(Random(f"{family} {seed}"), LARGE_DOMAINS if seed % 5 == 4 else DOMAINS)
    builder.inputs()
    FAMILIES[family](builder)
    return builder


def draw_with_reader(family, seed):
    """A model, and the same with one more conditional, which reads anything and writes to a new predicate."""
    builder = build(family, seed)
    plain = builder.draft()
    plain.conditionals = list(plain.conditionals)
    stored = [p for p in builder.predicates if p.closed and p.kind == "distribution"]
    builder.level = LAST
    builder.reader(
        [twin_of(p, LAST) for p in builder.random.sample(stored, min(len(stored), 2))] + builder.readable(1, 1)
    )
    return plain, replace(builder.draft(), cycles=plain.cycles)


def draw(family, seed):
    """Every other model is planned as if it were large, and every third as if it had many rules."""
    return replace(
        build(family, seed).draft(),
        optimised=seed % 2 == 1,
        passes={"dispatch": seed % 3 == 0, "batching": seed % 4 < 2 or family == "chains"},
    )
