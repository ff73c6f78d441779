"""Running an executable: percepts go in, results come out, and the plan grows when it must."""
