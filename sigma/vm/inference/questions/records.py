"""What a question and its answer are made of."""

from sigma.vm.records import Record, record

# Kinds of question. The likeliest assignment is weighed against the total without the percepts, or with them.
JOINT, LIKELIEST, LIKELIEST_GIVEN, DRAWS, EVIDENCE, MARGINALS = range(6)
# Outcomes.
ANSWERED, OVER_BUDGET, CONTRADICTED, NO_SUCH_ROW = range(4)


@record
class Inventory(Record):
    """It goes on with its distributions, its ground factors and its batched networks.

    A network is its address, and then the number of each member's distribution.
    """

    BUDGET: int
    ROOM: int  # the cells that the arena starts with. In one piece, it uses the same pages again
    ARITY: int  # the most rows of any factor
    WIDTH: int  # that of the widest row
    DISTRIBUTIONS: int  # counts
    FACTORS: int
    NETWORKS: int
    NETWORKS_AT: int  # from the start of the inventory, as is its end
    END: int


@record
class Question(Record):
    KIND: int
    COUNT: int  # of the cells of a joint, or of the draws
    SEED: int
    MENTIONS: int


@record
class Mention(Record):
    """A row that is a target of a joint, with its stride there, or else is observed in some column."""

    DISTRIBUTION: int
    ROW: int
    STRIDE: int
    COLUMN: int


@record
class Answer(Record):
    """It goes on with a joint, each row's marginal, or the universal arguments' lengths and the rows' values."""

    OUTCOME: int
    LOG_PROBABILITY: int
    WORK: int  # for a joint, in cells
