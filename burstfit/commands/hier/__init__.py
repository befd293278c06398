"""`hier`: the population that the genes come from, and each gene in its light."""
