"""The samplers.

Each module has `sample(likelihood, draws, rng)`, which returns a `Posterior`; `DIAGNOSTICS`, the columns that it adds
to a table; `CHAINS`, how many chains its saved draws have; and `SECONDS_PER_DRAW`, a rough cost. One that cannot
sample every model has `check(model)`, which refuses the others.
"""

import hashlib
from importlib import import_module
from types import ModuleType

import numpy as np

from burstfit.errors import require_choice
from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model

SAMPLERS = ("importance", "nuts", "tempering")


def choose_sampler(name: str, model: Model) -> str:
    """Check the user's choice. `auto` is the sampler that is right and quickest for the model."""
    require_choice("--sampler", name, ("auto", *SAMPLERS))
    name = "importance" if name == "auto" else name
    if check := getattr(sampler_module(name), "check", None):
        check(model)
    return name


def sampler_module(name: str) -> ModuleType:
    """Imported on demand, since PyMC takes seconds to load."""
    return import_module(f"burstfit.inference.{name}")


def sample_posterior(name: str, likelihood: Likelihood, draws: int, rng: np.random.Generator) -> Posterior:
    """With the named sampler, in the form that suits the model."""
    if name == "importance" and likelihood.model.multimodal:
        return sampler_module(name).sample_multimodal(likelihood, draws, rng)
    return sampler_module(name).sample(likelihood, draws, rng)


def named_rng(seed: int, name: str) -> np.random.Generator:
    """A stream that depends on the seed and the name alone, so that no gene's result depends on another gene."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()[:16]))
