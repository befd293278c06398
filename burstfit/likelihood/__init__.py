"""From a model's distribution of counts to the log-likelihood of a gene's cells."""
