"""The records of a Gaussian network, which is put together anew in each cycle from the instances that match.

A *node* is the real arguments of one row. A *factor* is some equations over nodes. Where there are several sets of
equations to choose from, they are its *options*; a mixture is a list of options that each hold their own form.
A *switch* is a discrete row that a condact names. A *cluster* is the factors that unknown nodes link, and each way
of choosing its switches and options is a *case*. Every list is linked through its records' first cells.
"""

from __future__ import annotations

from sigma.vm.header import GAUSSIAN, GAUSSIAN_CAUSE
from sigma.vm.numba_support.jit import Ints, inlined, kernel
from sigma.vm.storage.memory import ROOM, START, USED, allocate, fail

NEXT = 0

# An option. MERGED is 1.0 if it stands for several. An instance's has its function's EQUATIONS and its AFFINES,
# and a mixture's is followed by its FORM.
EQUATIONS, WEIGHT, MERGED, AFFINES, OPTION_FIELDS = range(1, 6)
FORM = AFFINES

# A node. The first fields are fixed by the compiler.
(
    SIZE,
    RANK,  # its place in the order of elimination, which is below 0 for an instance's own copy of what it reads
    SEEN,  # a value and a mark for each argument
    STORED,  # for a twin, the cell that holds the stored mixture
    RECORDED,
    VACUOUS,  # the mixture that says nothing
    BELIEF,
    PREDICTION,
    PERCEPT,  # a mixture of one, or 0
    POINT,  # the form that gives its values, if they are known
    VALUES,  # the same, while they are being put in place of its variables
    DEFINED,  # a bit for each argument that has a distribution of its own
    RELIED_ON,  # and for each that is a parent in some instance
    STATE,
    FIRST_USER,
    BUCKET,
    FRONT,
    COLUMN,
    NEIGHBOUR_OF,
    NEXT_NEIGHBOUR,
    PREVIOUS,
    NODE_FIELDS,
) = range(1, 23)
# Bits of STATE: an instance that reads the stored row has written it; an action has; and from APPLIED up,
# the operators that go stale if the row changes.
PREDICTED, ACTED, APPLIED = 1, 2, 4
# The mark of a perceived point. That of a normal percept is its variance.
EXACTLY = -1.0

# A factor. Its equations are over its COLUMNS, which are pairs of a node and an argument.
(
    COLUMNS,
    WIDTH,
    HEIGHT,
    SKIPPED,  # the first columns, which are all 0 in these equations
    BLOCK,  # where its equations are, in the present case
    OPTIONS,
    OPTION_COUNT,
    CHOSEN,
    LEADER,  # the factor whose choice it follows, taking the AFFINES
    PERCEIVES,  # the node whose percept it is
    RULE,
    SWITCHES,
    JOINT_ROW,
    ROOT,  # for union-find
    CLUSTER,
    HOME,  # the node in whose bucket it lies
    NEXT_IN_BUCKET,
    FACTOR_FIELDS,
) = range(1, 19)

# A switch of one instance. Its value is its VALUE, or else the digit of the case at its PLACE.
ROW_KEY, RANGE, FUNCTION_STRIDE, JOINT_STRIDE, LIKELIHOOD, VALUE, PLACE, SWITCH_FIELDS = range(8)

# A cluster. Its HOST is the instance through whose joint row it speaks to the discrete network.
FACTORS, NODES, LAST_NODE, HOST, SWITCH_CASES, OPTION_CASES, SHARES, NORMALISERS = range(1, 9)
OBSERVED, IS_MERGED, CLUSTER_FIELDS = range(9, 12)  # whether it has a percept, and whether its case has a merged option

# What is fixed about a conditional's instances. JOINT_* are row buffers of the hidden distribution over its switches.
(
    PATTERNS,
    PATTERN_COUNT,
    FUNCTION_COLUMNS,  # pairs of a pattern and an argument
    FUNCTION_WIDTH,
    FUNCTION_HEIGHT,
    AFFINE_COLUMNS,
    AFFINE_WIDTH,
    AFFINE_HEIGHT,
    RULE_SWITCHES,
    SWITCH_COUNT,
    JOINT_PERCEPTS,
    JOINT_ACTIONS,
    JOINT_BELIEFS,
    JOINT_PREDICTIONS,
    LEARNER,
    IS_ACTION,
    MATCHED,
    PENDING_ROW,  # these two are set for each instance in turn
    PENDING_OPTIONS,
    RULE_FIELDS,
) = range(20)

# A pattern of such a conditional. Its SUBJECT is a node that is written, or the cell of a mixture that is read.
SUBJECT, ROLE, ARGUMENTS, DEFINES, RELIES_ON, STATE_BITS, NODE, PATTERN_FIELDS = range(8)
WRITES, READS, INTRODUCES = range(3)

# A switch of such a conditional: the row buffer of its percepts, and its row in the present instance.
BUFFER, ROW, SWITCH_RANGE, SWITCH_FUNCTION_STRIDE, SWITCH_JOINT_STRIDE, RULE_SWITCH_FIELDS = range(6)

# A network. Records that last the cycle are taken from its ARENA, and the fronts of one cluster from its SCRATCH.
ARENA, SCRATCH = 0, 3
(
    ORDER,
    NODE_COUNT,
    MAY_LOOP,  # whether its conditionals could define a variable in terms of itself
    UNDIRECTED,  # whether its total without the percepts may differ from 1 in this cycle
    ALL_FACTORS,
    COPIES,
    LOWEST_RANK,
    CLUSTERS,
    CONSTANTS,  # the bucket of the factors that have no unknown
    LAST_ELIMINATED,
    WORK,
    KEPT,
    INFINITIES,  # in the total of the last case: one for each flat variable and each constraint that was repeated
    FLAT_COUNT,
    WIDEST_NODE,
    DRAW_COUNT,  # 0, unless a query asks for joint draws
    DRAW_SEED,
    DRAWS,
    LOG_PEAK,  # of the joint density of the cases that were drawn from
    NETWORK_FIELDS,
) = range(6, 26)

# Why a cycle can fail.
PARTIAL_MATCH, RIVAL_ACTIONS, TOO_MANY_CASES, NO_HOST, CONTRADICTION, FLAT_MIXTURE, TOO_WIDE, OVERFLOW = range(8)


@inlined
def refuse(ints: Ints, cause: int, rule: int) -> None:
    fail(ints, GAUSSIAN, rule)
    ints[GAUSSIAN_CAUSE] = cause


@kernel
def _new_chunk(ints: Ints, arena: int, count: int) -> bool:
    room = 2 * (ints[arena + ROOM] + count)
    start = allocate(ints, room)
    if start != 0:
        ints[arena + START], ints[arena + USED], ints[arena + ROOM] = start, 0, room
    return start != 0


@inlined
def take(ints: Ints, arena: int, count: int) -> int:
    """The address of some cells, or 0 after a fault. An arena never moves what it has given out."""
    if ints[arena + USED] + count >= ints[arena + ROOM] and not _new_chunk(ints, arena, count + 1):
        return 0
    ints[arena + USED] += count
    return ints[arena + START] + ints[arena + USED] - count


@inlined
def take_record(ints: Ints, arena: int, fields: int, extra: int) -> int:
    """The same, with the first cells cleared."""
    record = take(ints, arena, fields + extra)
    if record != 0:
        for field in range(fields):
            ints[record + field] = 0
    return record


@inlined
def push(ints: Ints, head: int, record: int) -> None:
    ints[record + NEXT], ints[head] = ints[head], record


@inlined
def length_of(ints: Ints, record: int) -> int:
    count = 0
    while record != 0:
        count, record = count + 1, ints[record + NEXT]
    return count
