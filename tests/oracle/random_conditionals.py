"""Random conditionals over given predicates."""

import re
from dataclasses import replace

from oracle.drafts import INTEGER_TYPES, TYPES, Conditional, Pattern, size_of

MOST_BINDINGS = 600
WEIGHTS = [0.1, 0.2, 0.25, 0.3, 0.5, 0.6, 0.75, 0.9, 1]
CHILD_OPTIONS = ["", "", "prior=3", "rate=.3", "rate=1", "rule=gradient rate=.05", "rule=gradient rate=.6", "off"]
CHILD_OPTIONS += ["rule=gradient rate=.2 smoothing=.003"]

# Each is defined everywhere. The first group has no kink, and the last is never negative.
SMOOTH = ["{0} + {1}", "{0} * {1}", "{0} - gain * {1}", "tanh({0})", "sigmoid({0}) * {1}", "{0} / (2 + {1}^2)"]
SMOOTH += ["log(1 + {0}^2)", "sqrt(1 + {0}^2)", "exp(-({0}^2))", "-{0}"]
# The jump of sign is at a number that no other form adds, or rounding would decide on which side a sum fell.
KINKED = ["relu({0} - .137)", "min({0}, {1} + .137)", "max({0}, .137)", "abs({0} - .137)", "sign({0} - .2719)"]
POSITIVE = ["{0}^2", "gain + abs({0})", "sigmoid({0} - {1})", "relu({0} - .137)", "gain"]


def region(random, domain, open_ended=()):
    values = TYPES[domain]
    several = f"{{{', '.join(map(str, random.sample(values, 2)))}}}"
    low, high = sorted(random.sample(values, 2)) if domain in INTEGER_TYPES else (None, None)
    high = "*" if domain in open_ended and random.random() < 0.5 else high
    span = f"{low}..{high}" if domain in INTEGER_TYPES else several
    return random.choice([*map(str, random.choices(values, k=3)), several, span, "*"])


def table(random, domains, numbers, child=False):
    """A nested list. The rows of a last variable that is a child sum to 1."""
    if len(domains) > 1:
        return [table(random, domains[1:], numbers, child) for _ in TYPES[domains[0]]]
    row = random.choices(numbers, k=len(TYPES[domains[0]]))
    row[random.randrange(len(row))] = random.choice(WEIGHTS)
    return [number / sum(row) for number in row] if child else row


class Writer:
    """Writes one conditional. Unique variables are u1, u2, ..., universal ones x1, x2, ... and named values v1, ..."""

    def __init__(self, random, name, functions, open_ended=(), along=None):
        self.random, self.functions, self.open_ended, self.along = random, functions, open_ended, along
        self.conditional = Conditional(name)
        self.variables, self.named = {}, []
        self.teaches = None

    def chance(self, probability):
        return self.random.random() < probability

    def known(self, domains, letters="ux"):
        return [name for name, domain in self.variables.items() if domain in domains and name[0] in letters]

    def has_room(self, domain):
        return size_of([*self.variables.values(), domain]) <= MOST_BINDINGS

    def variable(self, domain, letter, reuse=0.7):
        known = self.known([domain], letter)
        if known and (self.chance(reuse) or len(self.variables) > 3 or not self.has_room(domain)):
            return self.random.choice(known)
        name = f"{letter}{len(self.variables) + 1}"
        self.variables[name] = domain
        return name

    def affine(self, letters, fractions):
        x, y = self.random.choices(self.known(INTEGER_TYPES, letters), k=2)
        whole = [f"{x}+1", f"{x}-1", f"clamp({x}+1)", f"3-{x}", f"{x}+{y}"]
        return self.random.choice(whole + [f"{x}+.25", f".5*({x}+{y})", f"clamp(1.5*{x}-1)"] * fractions)

    def term(self, domain, mark, role, fractions):
        """`role` is "conditions", "condacts" or "actions"."""
        letter = "u" if mark and role != "actions" else "x"
        letters = "ux" if role == "actions" else letter
        if domain == self.along and not mark and role == "condacts" and self.chance(0.97):
            shifts = ["", "+1", "-1", "+1"] if self.known([domain], "x") else [""]
            return self.variable(domain, "x", reuse=1) + self.random.choice(shifts)
        if self.chance(0.2) or not (self.has_room(domain) or self.known([domain], letter)):
            return region(self.random, domain, self.open_ended)
        if domain in INTEGER_TYPES and self.known(INTEGER_TYPES, letters) and self.chance(0.35):
            affine = self.affine(letters, fractions)
            return (
                affine.replace("clamp", "") if domain in self.open_ended and role == "condacts" and not mark else affine
            )
        if role != "condacts" and not mark and self.known([domain], "u") and self.chance(0.5):
            return self.random.choice(self.known([domain], "u"))
        if role == "actions" and self.known([domain]) and self.chance(0.9):
            name = self.random.choice(self.known([domain]))
        else:
            name = self.variable(domain, letter, reuse=0.2 if mark and role == "condacts" else 0.7)
        if self.chance(0.07) and domain not in self.open_ended:
            return f"{name}{{{self.random.choice(WEIGHTS)}<*> {self.random.choice(WEIGHTS)}<{TYPES[domain][0]}>}}"
        return name

    def add(self, role, predicate, sign="", tail=""):
        # The language leaves open whether a fraction is read before or after a region of rows is maximised.
        fractions = role == "actions" or (role == "conditions" and len(predicate.arguments) == 1)
        terms = {name: self.term(domain, mark, role, fractions) for name, domain, mark in predicate.arguments}
        getattr(self.conditional, role).append(Pattern(predicate, terms, sign, tail))

    def condition(self, predicate, plain=False, named=False):
        if named or (not plain and self.chance(0.15)):
            self.named.append(f"v{len(self.named) + 1}")
            self.add("conditions", predicate, tail=f" = {self.named[-1]}")
        else:
            self.add("conditions", predicate, "-" if not plain and self.chance(0.2) else "")
            if self.chance(0.2):
                self.conditional.conditions.append(replace(self.conditional.conditions[-1]))

    def exists(self, fact):
        """The same condition twice, on new variables, which a join may summarise away before it goes on."""
        terms = {
            name: self.variable(domain, "x", reuse=0) for name, domain, _ in fact.arguments if self.has_room(domain)
        }
        self.conditional.conditions += [Pattern(fact, terms), Pattern(fact, terms)]

    def expression(self, forms):
        operands = self.random.choices(self.named * 3 + self.known(INTEGER_TYPES) + ["gain"], k=2)
        return self.random.choice(forms).format(*operands)

    def action(self, predicate, negate=0.0, forms=()):
        tail = f" = {self.expression(forms)}" if forms and self.chance(0.9 if self.named else 0.2) else ""
        self.add("actions", predicate, "-" if self.chance(negate) else "", tail)

    def weigh(self, signal):
        """The last condact takes a potential from a signal."""
        self.condition(signal, named=True)
        self.conditional.condacts[-1].tail = f" = exp(tanh({self.named[-1]}))"

    def supply(self, signal, distribution):
        """An action takes a potential from a signal. Its variables have one value for each cell that it writes."""
        terms = {name: self.variable(domain, "x", reuse=0) for name, domain, _ in distribution.arguments}
        own = {domain: terms[name] for name, domain, _ in distribution.arguments}
        self.named.append("v0")
        read = {name: own.get(domain, TYPES[domain][0]) for name, domain, _ in signal.arguments}
        self.conditional.conditions.append(Pattern(signal, {k: str(v) for k, v in read.items()}, "", " = v0"))
        self.conditional.actions.append(Pattern(distribution, terms, "", " = exp(tanh(v0))"))

    def uses(self, name):
        return len(re.findall(rf"\b_?{name}_?\b", self.conditional.text()))

    def add_tests(self):
        for name in self.named:
            if self.uses(name) == 1:
                self.conditional.where.append(f"{name} {self.random.choice(['<', '>=', '>'])} .4371")
        if self.variables and self.chance(0.2):
            name, domain = self.random.choice(list(self.variables.items()))
            others = [other for other in self.known([domain]) if other != name] + TYPES[domain][1:]
            tests = ["!=", "!=", "="] + ["<", "<=", ">="] * (domain in INTEGER_TYPES)
            self.conditional.where.append(f"{name} {self.random.choice(tests)} {self.random.choice(others)}")

    def tabled(self):
        """The variables that a function can have."""
        return [name for name, domain in self.variables.items() if domain not in self.open_ended]

    def some_variables(self, most, without=None):
        """Those that appear only once come first, since a function gives them a second use."""
        names = [name for name in self.tabled() if name != without]
        self.random.shuffle(names)
        return sorted(names, key=lambda name: self.uses(name) > 1)[: self.random.randint(most - 1, most)]

    def function(self, numbers=(0, *WEIGHTS, *WEIGHTS), options="", child=None):
        names = self.some_variables(2 if child or options else 3, without=child) + [child] * bool(child)
        domains = [self.variables[name] for name in names]
        signature = (*domains, bool(child), numbers, options if not child else "")
        if signature in self.functions and self.chance(0.6):
            entries = f"same as {self.functions[signature]}"
            options = "off" if options and self.chance(0.2) else ""
        else:
            self.functions[signature] = self.conditional.name
            entries = table(self.random, domains, numbers, bool(child)) if names else f"{self.random.choice(WEIGHTS)}<>"
        head = ",".join(f"_{name}_" if name == child else name for name in names)
        self.conditional.clauses += [f"Function({head}): {entries}"] + [f"Learning: {options}"] * bool(options)
        return options != "off"

    def learn(self):
        """Adds a function whose child, if there can be one, fills just one unique argument."""
        patterns = self.conditional.conditions + self.conditional.condacts
        read = " ".join(term for pattern in patterns for term in pattern.terms.values())
        children = [name for name in self.tabled() if name[0] == "u" and len(re.findall(rf"\b{name}\b", read)) == 1]
        child = self.random.choice(children) if children else None
        if self.function(options=self.random.choice(CHILD_OPTIONS) if child else "", child=child) and child:
            self.teaches = next((p.predicate for p in self.conditional.condacts if child in p.terms.values()), None)

    def finish(self):
        """Leaves out the arguments whose variable has no second use."""
        self.add_tests()
        lonely = {name for name in self.variables if self.uses(name) == 1}
        for pattern in self.conditional.conditions + self.conditional.condacts + self.conditional.actions:
            pattern.terms = {name: term for name, term in pattern.terms.items() if term not in lonely}
        return self.conditional
