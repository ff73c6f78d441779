"""A slow interpreter that grounds a model and enumerates it. It shares only the parsed model with the engine.

It covers symbols and integers, without growing types or noise. Each predicate is one array, with a line for
each row and a column for each joint value of its unique arguments.
"""
