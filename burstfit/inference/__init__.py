"""From a likelihood to a posterior: the samplers, and in `diagnostics` what their results are worth."""

import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Protocol

import numpy as np

from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.runs.table import Kind


class Sampler(Protocol):
    """What the module of each single-gene sampler provides."""

    @property
    def DIAGNOSTICS(self) -> Mapping[str, Kind]:
        """The columns that it adds to a table, which are the keys of `Posterior.diagnostics`."""

    @property
    def CHAINS(self) -> int:
        """How many chains its saved draws are in."""

    @property
    def SECONDS_PER_DRAW(self) -> float:
        """A rough cost of one effective draw of the default model."""

    def sample(self, likelihood: Likelihood, draws: int, rng: np.random.Generator, /) -> Posterior:
        """Sample until there are this many effective draws, or until that proves hopeless."""


def choose_sampler(name: str, model: Model) -> str:
    """The name of the sampler to use. `auto` is the one that is right and quickest; one that is wrong is refused."""
    if name == "nuts":
        from burstfit.inference import nuts

        nuts.check(model)
    return "importance" if name == "auto" else name


@cache
def sampler_named(name: str) -> Sampler:
    """`importance`, `tempering` or `nuts`. Each is imported only when it is used, to keep start-up short."""
    if name == "nuts":
        from burstfit.inference import nuts

        return nuts
    if name == "tempering":
        from burstfit.inference import tempering

        return tempering
    from burstfit.inference import importance

    return importance


def sample_posterior(name: str, likelihood: Likelihood, draws: int, rng: np.random.Generator) -> Posterior:
    """The posterior by the named sampler, in the form of it that suits the model."""
    if name == "importance" and likelihood.model.multimodal:
        from burstfit.inference import importance

        return importance.sample_multimodal(likelihood, draws, rng)
    return sampler_named(name).sample(likelihood, draws, rng)


def named_rng(seed: int, name: str) -> np.random.Generator:
    """A random stream that depends on the seed and the name alone, so that no gene's result depends on another gene."""
    digest = hashlib.sha256(f"{seed}:{name}".encode()).digest()
    words = np.frombuffer(digest, ">u4", 4)[::-1].astype(np.uint32)  # its first 128 bits, the least significant first
    return np.random.Generator(np.random.PCG64(words))
