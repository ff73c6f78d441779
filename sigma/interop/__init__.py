"""Sigma among other things: tables to classify, network files, environments, sweeps, pictures and reports."""
