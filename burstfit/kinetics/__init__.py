"""Pure numerics of the telegraph model. Rates are per mRNA lifetime."""
