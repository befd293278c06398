"""The likelihoods as PyTensor graphs, for PyMC. Import this before PyMC or PyTensor, which it prepares."""

import logging
import os
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from burstfit.simd.cache import cache_folder

_CHATTY = ("pymc", "pytensor", "jax", "arviz", "matplotlib")


@contextmanager
def quietly() -> Iterator[None]:
    """Without the warnings and log lines of PyMC and what it imports. They speak of a model that users never see."""

    levels = {name: logging.getLogger(name).level for name in _CHATTY}
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


def _import_pytensor() -> None:
    """PyTensor fixes its cache folder on import, by default in a home that may be read-only. The user's flags win."""
    flags = os.environ.get("PYTENSOR_FLAGS")
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={shlex.quote(str(cache_folder() / 'pytensor'))},{flags or ''}"
    try:
        with quietly():
            import_module("pytensor")
    finally:
        del os.environ["PYTENSOR_FLAGS"]
        if flags is not None:
            os.environ["PYTENSOR_FLAGS"] = flags


if "pytensor" not in sys.modules:
    _import_pytensor()
