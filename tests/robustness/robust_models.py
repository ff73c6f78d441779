"""A model with a predicate of every kind, and all that can be seen of an agent."""

import sigma

EVERY_KIND = """
PARAMETER gain = 1  PARAMETER odds = 2
TYPE cell = 1..3  TYPE hue = {red, blue}  TYPE word = {the, ...}  TYPE size = [0, 10)
PREDICATE Flag()
PREDICATE Edge(from:cell to:cell) closed
PREDICATE Near(at:cell)
PREDICATE Hue(value:hue%)
PREDICATE Paint(at:cell value:hue%)
PREDICATE Pair(at:cell% value:hue%)
PREDICATE At(at:cell!) closed
PREDICATE Word(value:word%)
PREDICATE Known(word:word) closed
PREDICATE Sense(word:word value:hue%)
PREDICATE Size(value:size%)
PREDICATE Kept(value:size%) closed
PREDICATE Span(at:size)
PREDICATE Reward() signal
PREDICATE Input(at:cell) signal
PREDICATE Grid(x:cell y:cell) signal closed
PREDICATE Count(word:word) signal closed
CONDITIONAL Reach  Conditions: Edge(to:a)  Actions: Near(at:a)
CONDITIONAL Pay    Conditions: Input(at:1) = v  Actions: Reward() = tanh(v) * gain
CONDITIONAL Meet   Conditions: Word(value:w)  Actions: Known(word:w)
CONDITIONAL Names  Condacts: Hue(value:h) Word(value:w)  Function(h,_w_): uniform
CONDITIONAL Senses Condacts: Hue(value:h) Sense(word:w value:s)  Function(h,w,_s_): uniform
CONDITIONAL Sizes  Condacts: Hue(value:h) Size(value:s)  Function(h,_s_): uniform
"""
MODEL = sigma.parse(EVERY_KIND)


def state(agent):
    model = agent.model
    learned = [name for name, conditional in model.conditionals.items() if conditional.use]
    values = [*(agent[name] for name in model.predicates), *map(agent.function, learned)]
    return agent.cycle, dict(model.parameters), [value.to_json() for value in values]
