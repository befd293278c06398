"""What a person reads: labels and units, sentences about each command's result, and terminal tables."""
