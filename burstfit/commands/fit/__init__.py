"""`fit`: a posterior for each gene."""
