"""A module for each question. Each has one function of the Python API; what its workers run stands apart from it."""
