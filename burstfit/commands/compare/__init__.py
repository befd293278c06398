"""`compare`: the odds between models, and how well each predicts, for each gene."""
