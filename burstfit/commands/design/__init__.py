"""Simulated experiments, for `simulate` and `design`."""
