"""What each function learns from a cycle."""
