"""The telegraph model's fast paths: its steady state, gradients and time courses."""
