"""The parts of `hier`: covariates, what it does with each gene, and what it reports of the population."""
