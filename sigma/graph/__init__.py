"""A model as a Rete-style factor graph: what each conditional joins, in what order, and what they share.

Read `rules` first: its `Rule` is the form of a conditional that the planner works from. `joins` orders a rule's
conditions. `network` and `drawing` build the graph that people look at; running a model needs neither.
"""
