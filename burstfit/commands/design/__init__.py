"""`design`: which experiment would measure a gene's rates, and with how many cells."""
