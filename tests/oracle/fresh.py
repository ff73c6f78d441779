"""`fresh()`, on a model whose type is listed with all the symbols that it will come to have."""

from msgspec.structs import replace

from oracle.grounding import ground
from oracle.interpreter import Interpreter
from oracle.solving import Quiescence
from sigma.language.model import Number, Pattern
from sigma.piecewise import Region


class Maker(Interpreter):
    """It finds the instances from each conditional as written, and serves them in the order of `makers`."""

    def __init__(self, model, makers):
        super().__init__(model)
        self.makers, self.made = [model.conditionals[name] for name in makers], 0

    def step(self, percepts=()):
        percepts = list(percepts)
        for maker in self.makers:
            memory = Quiescence(self.model, self.memory, {}, percepts, self.cycle + 1, self.doubts).memory
            variables = {name: domain for name, domain in maker.variables.items() if name not in maker.fresh}
            written = replace(maker, conditions=maker.conditions[:-1], variables=variables)
            universal = sorted(variables.keys() - maker.unique)
            found = (instance.bindings[0].names for instance in ground(self.model, written, memory, self.doubts))
            for indices in sorted([names[name] for name in universal] for names in found):
                labels = [variables[name].symbols[index] for name, index in zip(universal, indices, strict=True)]
                labels += [self.next_symbol(maker.variables[name]) for name in maker.fresh]
                terms = tuple(Region((label,)) for label in labels)
                percepts.append(Pattern(f"{maker.name}*Fresh", terms, expression=Number(1.0)))
        super().step(percepts)

    def next_symbol(self, domain):
        self.made += 1
        return domain.symbols[self.made - 1]
