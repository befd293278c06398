"""The likelihoods as PyTensor graphs, for PyMC. Import this before PyMC or PyTensor, which it prepares."""

import logging
import os
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

from burstfit.simd.cache import cache_folder
from burstfit.simd.machine_code import machine_stamp

_CHATTY = ("pymc", "pytensor", "jax", "arviz", "matplotlib")
"""The loggers that `quietly` silences."""


@contextmanager
def quietly() -> Iterator[None]:
    """A context in which all warnings, and the log lines of PyMC and what it imports, are silenced.

    They speak of a model that users never see. The loggers' levels are put back on leaving.
    """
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
    """Import PyTensor with its compiled code kept in burstfit's cache folder, and leave the environment as it was.

    PyTensor fixes that folder on import, by default in a home that may be read-only. The user's own flags come last,
    so they win.
    """
    user_flags = os.environ.get("PYTENSOR_FLAGS")
    folder = cache_folder() / "pytensor" / machine_stamp()  # Two kinds of processor must not share numba's index.
    for entry in folder.glob("numba/**/*.nb[ic]"):
        with suppress(OSError):
            if entry.stat().st_size == 0:  # as a crash leaves it, and numba would fail on it for good
                entry.unlink()
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={shlex.quote(str(folder))},{user_flags or ''}"
    try:
        with quietly():
            import_module("pytensor")
    finally:
        del os.environ["PYTENSOR_FLAGS"]
        if user_flags is not None:
            os.environ["PYTENSOR_FLAGS"] = user_flags


if "pytensor" not in sys.modules:
    _import_pytensor()
