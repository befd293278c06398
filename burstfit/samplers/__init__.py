"""The samplers. Each module has `sample(likelihood, draws, rng)`, which returns a `Posterior`, and `DIAGNOSTICS`."""

import hashlib
from importlib import import_module
from types import ModuleType

import numpy as np

SAMPLERS = ("importance",)


def sampler_module(name: str) -> ModuleType:
    """Imported on demand, since PyMC takes seconds to load."""
    return import_module(f"burstfit.samplers.{name}")


def named_rng(seed: int, name: str) -> np.random.Generator:
    """A stream that depends on the seed and the name alone, so that no gene's result depends on another gene."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()[:16]))
