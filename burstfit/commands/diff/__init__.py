"""`diff`: whether a gene's bursts differ between two conditions, in frequency or in size."""
