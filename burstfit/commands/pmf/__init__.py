"""`pmf`: the distribution of the count at given rates."""
