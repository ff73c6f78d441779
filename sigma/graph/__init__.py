"""A model as a Rete-style factor graph, which is what the compiler reads.

Read `factor_graph` first. `rules` has the form of a conditional that it works from, `joins` orders the conditions,
`actions` says how matches combine, and `discrimination` finds the rules that can match. `network` labels the graph.
"""
