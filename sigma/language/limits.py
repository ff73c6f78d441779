"""What a model file may not exceed. Each limit lies well above what real models need."""

# Bytes in a file, and in a file with all that it imports. A table of three million numbers fits.
MAX_FILE_SIZE = 64 * 2**20
# Names, numbers and marks in one file, a nested list of plain numbers counting as one. Each is held in memory.
MAX_TOKENS = 5_000_000
# Brackets within brackets, and operators applied to one another's results. Expressions are walked by recursion.
MAX_NESTING = 100
# Files that import one another in a chain.
MAX_IMPORT_DEPTH = 50
# Imports with `as` or `with`, which each make a copy, those within others included.
MAX_PARTS = 1000
# Values in an integer type.
MAX_TYPE_SIZE = 2**32
# The size of an integer. Floats hold every integer up to here exactly.
MAX_INTEGER = 2**53 - 1
# Cells in the table of one function or filter, at 8 bytes each.
MAX_TABLE_CELLS = 2**27
# Cells in all the tables of a model.
MAX_MODEL_CELLS = 2**28
# Variables of one function. NumPy's broadcasting takes no more axes.
MAX_FUNCTION_VARIABLES = 32
# Real variables of a normal, which are no axes, and so are counted apart.
MAX_NORMAL_VARIABLES = 256
# Real arguments of a Gaussian predicate. Each is a bit of one word.
MAX_GAUSSIAN_ARGUMENTS = 60
# Pieces into which fitting cuts a real axis, in a function of one, two, or more real variables.
MAX_FITTED_PIECES = (4096, 256, 32)
# Substates within one another, and operators that a search may look ahead.
MAX_DEPTH = 1_000_000
# Errors after which checking stops.
MAX_ERRORS = 100
