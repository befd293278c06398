"""The largest input that is read. Sizes are checked before the memory for them is taken."""

from burstfit.errors import InputError

LIMITS = {"bytes": 4_000_000_000, "genes": 2_000_000, "cells": 10_000_000, "stored counts": 2_000_000_000}


def require_within_limit(source: str, number: float, unit: str) -> None:
    """Refuse a file that holds too large a `number` of `unit`, which is a key of `LIMITS`."""
    if number > LIMITS[unit]:
        remedy = "Save it as a sparse h5ad file, or split it" if unit == "bytes" else "Filter or split it"
        raise InputError(f"{source} holds more than the limit of {LIMITS[unit]:,} {unit}. {remedy}.")


def require_shape(source: str, *, genes: int, cells: int, stored: int) -> None:
    """Refuse a matrix without genes or cells, or with too many of either, or of the `stored` counts."""
    if not (genes and cells):
        raise InputError(f"{source} has no {'cells' if genes else 'genes'}. Check the step that wrote it.")
    require_within_limit(source, genes, "genes")
    require_within_limit(source, cells, "cells")
    require_within_limit(source, stored, "stored counts")
