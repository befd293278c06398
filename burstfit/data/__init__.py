"""Counts in memory: the per-cell record, and the data set that a command works on."""
