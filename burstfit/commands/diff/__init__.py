"""The steps of `diff`: `sides` and `depth` prepare the cells, `baseline` and `gene` sample, and `calls` decides."""

DEFAULT_FDR = 0.05
