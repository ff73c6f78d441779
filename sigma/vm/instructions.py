"""The instruction set.

An instruction is its operation, the address of the next one, the address to go to if it fails, and its operands.
A join is a nest of loops: a loop's first instruction fails when it has nothing to offer, and whatever fails inside
goes to the loop's NEXT. Any cell of memory can serve as a register.

Operands named in capitals are *forms*: a constant that is not negative; or the complement of the address in the code
of an offset, a count, and that many pairs of an integer register and its coefficient.
A *range* is two cells, low and high. *Terms* are a range followed by a share
for each index in it.
"""

OPERATION, THEN, OTHERWISE, OPERANDS = range(4)

(
    STOP,
    # Loops.
    EACH,  # index (and its end, in the next cell), RANGE
    EACH_NEXT,
    EACH_WEIGHED,  # index, RANGE, out (and a spare cell), START, stride, weight: an EACH and a WEIGH in one
    EACH_WEIGHED_NEXT,
    SCAN,  # cursor (then key, value, weighed value), relation, index or -1, KEY or FIRST, weight, zeros too, fields
    SCAN_NEXT,
    # Tests.
    INSIDE,  # INDEX, RANGE
    WEIGH,  # out, ADDRESS, weight: fails on 0
    LOOK_UP,  # out, relation, KEY, weight, zeros too: gives 0 and fails if the tuple is absent
    FIND,  # out, the address of sorted keys in the code, their count, KEY
    WHEN,  # bits of the mode
    ANY,  # ADDRESS, count: fails if all are 0
    WHOLE,  # out, x: fails unless x is an integer
    COMPARE,  # operator, a, b
    LACK,  # out, v, weight: the weight times 1 - v, failing if that is 0 to within rounding
    FINITE,  # out, a, b: their product, and a fault if that is not finite
    # Arithmetic.
    SET,  # ADDRESS, VALUE
    FETCH,  # out, ADDRESS: copies a cell, integer or real
    CLAMP,  # out, VALUE, RANGE
    DIGIT,  # out, VALUE, stride, size
    AFFINE,  # out, offset, count, (coefficient, integer register)...
    CALCULATE,  # out, operator, a, b
    MAP,  # out, operator, A, B, their strides, a range: CALCULATE along it
    DRAW,  # out, site, whether normal, count, VALUE...
    SPLIT,  # terms, x, a range to hold it in or 0: between the integers on either side
    TOTAL,  # out, ADDRESS, RANGE
    # Writing.
    MERGE,  # ADDRESS, a, b, mode: merges a * b
    ADD_ALONG,  # OUT, A, B, their strides, a range: adds a * b along it
    FILL,  # ADDRESS, count, value
    CLEAR_ONCE,  # flag, address, count: fills with 0 unless the flag is set, and sets it
    OVERRIDE,  # a signal, its percepts, its size
    BLOCK,  # OUT, A, B, scale, axes: adds a contraction
    WRITE,  # sheet, ROW, COLUMN, value, mode, a second sheet to mark or 0
    WRITE_ALONG,  # as WRITE with a weight for the value, then RANGE, START, stride: WRITE in an EACH_WEIGHED
    PUT,  # relation, KEY, value, mode, tolerance: fails unless the value moved by more
    EMPTY,  # relation
    TIDY,  # relation
    REMEMBER,  # ADDRESS, COUNT
    COPY,  # TARGET, SOURCE, COUNT
    STORE,  # sheet, ROW, COLUMN, value
    EMIT,  # SOURCE, COUNT
    FAIL,  # fault, detail
    # Distributions.
    ENSURE,  # out, distribution, ROW
    ENSURE_TOUCHED,  # distribution
    PREPARE,  # table of networks, count
    SOLVE,  # table of networks, count
    DECIDE,  # decision
    DECIDE_ROW,  # decision, ROW
    # Learning.
    HEAR,  # ROW, place, value, arriving, span, COLUMN
    HEAR_ENTRY,  # ROW, ADDRESS, the scale of the row, arriving, COLUMN
    TEACH,  # function, gate, child, ROW
    TEACH_SOLVED,
    LEARN,
    DESCEND,  # function
    ASCEND,  # weights, slopes, count, rate, a flag without which it does nothing
    REDRAW,  # density, ROW
    # Real axes.
    BEGIN_GRID,  # GRID, blank, OUTLINE
    CUT,  # GRID, x, options
    BORROW,  # GRID, SOURCE, scale, shift, options
    MARK,  # GRID, x
    FINISH_GRID,  # GRID, the pieces wanted
    NODE,  # out (its position, whether it is an atom, and its weight), GRID, NODE
    NEAR,  # terms, GRID, x, whether a point, how
    ENDS,  # terms, GRID, x
    INTERPOLATE,  # out, terms, ADDRESS, stride, weight: fails on 0
    PROJECT,  # NEW, TARGET, OLD, SOURCE, outer, inner
    MEND_ROW,  # GRID, VALUES, outer, inner
    CONDENSE,  # NEW, OLD, SOURCE, outer, inner, the fewest pieces, the kind of row
    READ_CURVE,  # GRID, out, x, whether a point, LINE, stride
    SQUEEZE,  # VALUES, the values before, WEIGHTS, COUNT, whether they are only ever reweighed
    CONVOLVE,  # GRID, out, two summands, shift, how
    RESHAPE,  # sheet, ROW, RANGE, whether lasting
) = range(73)
