"""Joins that take many tuples at a time, so that an instruction is decoded once for all (Boncz and others, 2005).

A *column* holds a register's value in each of up to LANES turns of a loop. `span` is the range of the lanes in use, and
`active` is a column that is 1 in those that have passed every test so far. A test passes if any lane does.
"""
