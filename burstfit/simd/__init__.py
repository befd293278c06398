"""What compiled code is built from: vectors of sixteen draws, elementary functions, and the compiler's cache."""
