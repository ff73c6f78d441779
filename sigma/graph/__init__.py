"""A model as a Rete-style factor graph: what each conditional joins, in what order, and what they share."""
