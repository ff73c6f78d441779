"""Where each predicate and function lies in an agent's memory."""
