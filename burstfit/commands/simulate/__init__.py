"""`simulate`: counts from known rates, as a table that `fit` reads."""
