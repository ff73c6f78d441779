"""Networks whose instances are kept as batches, and whose schedule is found at run time."""
