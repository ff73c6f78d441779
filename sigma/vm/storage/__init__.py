"""The heap, the undo log, and the tables that hold facts and distributions."""
