"""The cells at the start of every agent's memory, and what they may hold."""

ZERO, ONE = 0, 1  # the constants 0.0 and 1.0; address 0 also means "none"
FAULT, FAULT_AT, FAULT_DETAIL = 2, 3, 4
HEAP_TOP, HEAP_END = 5, 6
CYCLE, SEED = 7, 8
STAMP = 9  # counts solves, so that "done in this solve" needs no clearing
TICK = 10  # counts instances that teach, for the same reason
MODE = 11
TOTAL, LOG_TOTAL = 12, 13  # a network's total is TOTAL * exp(LOG_TOTAL)
EVIDENCE, LOG_EVIDENCE = 14, 15  # and likewise the probability of the percepts
APPROXIMATE, ITERATIONS, CHANGE = 16, 17, 18
SOURCES = 19  # of the local evidence of the network being prepared
STALE = 20  # a bit for each operator whose proposals have gone stale
UNSOLVED = 21  # a solve was cut short, so relations that are kept between cycles cannot be trusted
DIRTY_BUFFERS, DIRTY_RELATIONS = 22, 23
HALTED, CYCLES_DONE, INPUT_AT, LAST_CYCLE_AT = 24, 25, 26, 27
UNDO_LOG = 28  # the one of the two undo logs that is being written
TEACHERS = 29  # the last network solved that has a function to teach

# Buffers, of three cells each.
UNDO_LOGS = (30, 33)
OUTPUT, MESSAGE, STATISTICS, ROWS_TO_UPDATE = 36, 39, 42, 45

FAULT_ROW = GAUSSIAN_CAUSE = 48
WORK_DONE = 49  # since the last look for Ctrl-C
AGENDA, FIRST_AWAKE = 50, 51  # the first task that is scheduled, and the first that is awake
BUFFERS_NOTICED, RELATIONS_NOTICED = 52, 53  # how far the agenda has followed the lists of dirty stores
CALLER = 54  # the instruction that called the task that is running
BASIS = 55  # the weights of up to 8 nodes, twice
# There is room for two nests of strided loops. No table of at most 2^31 cells needs a deeper one.
LOOPS, SECOND_NEST = 71, 34
OFFSET_TABLE, TABLE_CELLS = LOOPS + 10 * SECOND_NEST, 128
# How often this cycle has been begun again on finer grids, and the work that nested integrals have done.
# Then the address of the memory in which questions are answered.
REFINEMENTS, NODES_VISITED, WORKSPACE, SIZE = (OFFSET_TABLE + 3 * TABLE_CELLS + cell for cell in range(4))
MOST_REFINEMENTS = 100

# Bits of MODE. A step of a network runs if it shares one.
ALWAYS, LEARNING, READING, WEIGHING, RECORDING, THOROUGH, TEACHING = 1, 2, 4, 8, 16, 32, 64
INTERRUPTIBLE = 128  # Ctrl-C may cut the task short
REPEATING = 256  # the open percepts of one cycle hold until the real state has decided
ASKING, ON_DEMAND = 2**12, 2**13  # a question follows the percepts; only the networks that are read get solved
DECODING = 2**14  # each cycle's record starts with its likeliest assignment

# The sources of a row's local evidence, as bits.
SEEN, DENIED, ACTED, NEGATED, STORED = 1, 2, 4, 8, 16
PERCEIVED = SEEN | DENIED

# Faults.
(
    NO_ROOM,
    NO_NODES,
    TOO_MANY_INSTANCES,
    IMPOSSIBLE,
    UNSETTLED,
    NOT_FINITE,
    NEGATIVE_SCORE,
    NEGATIVE_FACTOR,
    DIVERGED,
    INTERRUPTED,
    REAL_INSTANCES,
    NO_LENGTH,
    OUTSIDE_TYPE,
    PAST_THE_END,
    GAUSSIAN,
    TOO_COARSE,
    UNRESOLVED,
    TOO_DEEP,
    SEARCH_TOO_LARGE,
    TOO_FAINT,
    NO_CUT,
    NO_SYMBOLS,
    UNANSWERED,
    TOO_FINE,
) = range(1, 25)

# The cells at the start of every program, most of which say where one of its parts begins.
(
    END_OF_ROUTINE,  # an instruction, which stops the interpreter
    SIGNALS,  # the cells that each solve clears, and their count
    SIGNAL_CELLS,
    CYCLE_SIGNAL,  # the one among them that holds the number of the cycle
    LARGE_PERCEPTS,  # a list of the percepts of large signals, each an address and a count, which are cleared if used
    SOLVE_PART,
    CONCLUDE_PART,
    EXPORT_PART,
    RECORD_PART,  # or 0
    SELECTED_BUFFER,
    REFLECTION,  # the address of its record, or 0
    PARTS,
) = range(12)
