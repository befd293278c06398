"""The No-U-Turn Sampler (Hoffman and Gelman 2014), through PyMC and nutpie.

A short run of importance sampling comes first. It settles the size levels and says where and on what scale the chains
start; none of its draws is kept.
"""

import math
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats
from burstfit.errors import UsageError
from burstfit.inference import importance
from burstfit.inference.chains import CHAINS, MAX_R_HAT, Nuts
from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model

DIAGNOSTICS = {"ess": "whole", "r_hat": "real", "divergences": "whole"}
SECONDS_PER_DRAW = 1.5e-3
MAX_DIVERGENT_SHARE = 0.001

_MODELS = ("telegraph", "nb", "poisson")
_PILOT_DRAWS = 300
_TUNE = 250
_LEAST_DRAWS = 500
"""In each chain. With fewer, chance alone often lifts R-hat past its limit."""
_ATTEMPTS = ((0.85, 1), (0.95, 2), (0.99, 4))
"""The target acceptance rate, and how many times as long the chains are."""
_compiled: dict[object, Nuts] = {}


def check(model: Model) -> None:
    if model.name not in _MODELS:
        raise UsageError(
            f"--sampler nuts takes the models {', '.join(_MODELS)}. For {model.name}, use importance or tempering."
        )


def sample(likelihood: Likelihood, draws: int, rng: np.random.Generator) -> Posterior:
    """Chains of `draws` each; then longer ones with smaller steps, until R-hat, ESS and divergences are all good."""
    pilot = importance.sample(_WithCoordinates(likelihood), _PILOT_DRAWS, rng)
    dimensions = len(likelihood.model.parameters)
    if not pilot.diagnostics["ess"] > dimensions:
        unknown = dict.fromkeys(DIAGNOSTICS, math.nan)
        return Posterior(pilot.x[:dimensions], pilot.weights, pilot.log_likelihood, False, unknown)
    kept = pilot.weights > 0
    z, weights = pilot.x[dimensions:, kept], pilot.weights[kept]
    centre, spread = z @ weights, np.linalg.cholesky(np.atleast_2d(np.cov(z, aweights=weights)))
    nuts = _sampler(likelihood, centre, spread)
    for target_accept, length in _ATTEMPTS:
        chains = nuts.run(max(draws, _LEAST_DRAWS) * length, rng, _TUNE * length, target_accept)
        x = likelihood.constrain(centre[:, None] + spread @ chains.draws["standard"].reshape(-1, dimensions).T)[0]
        # What is judged is what is reported.
        estimates = likelihood.model.log_estimates(x).T.reshape(CHAINS, len(x[0]) // CHAINS, -1)
        diagnostics = replace(chains, draws={"estimates": estimates}).diagnostics
        mixed = diagnostics["r_hat"] <= MAX_R_HAT and diagnostics["ess"] >= draws
        if mixed and not chains.divergences:
            break
    converged = mixed and chains.divergences <= MAX_DIVERGENT_SHARE * len(x[0])
    return Posterior(
        x, np.full(len(x[0]), 1 / len(x[0])), likelihood.log_likelihood(x), converged, diagnostics, chains=CHAINS
    )


def _sampler(likelihood: Likelihood, centre: Floats, spread: Floats) -> Nuts:
    from burstfit.inference.pymc import quietly

    with quietly():
        from burstfit.inference.pymc.gene import gene_model, prior_arrays
        from burstfit.inference.pymc.likelihoods import pack

    model = likelihood.model
    packed = pack(model, [likelihood.grid])
    packed = packed._replace(arrays={**packed.arrays, **prior_arrays(model), "centre": centre, "spread": spread})
    kind = model.name, type(model.prior), model.copies, model.backend, packed.layout if model.backend == "jax" else None
    if kind not in _compiled:
        _compiled[kind] = Nuts.compile_quickly(gene_model(model, packed), model.backend)
    return _compiled[kind].with_data(packed.arrays)


class _WithCoordinates:
    """The likelihood as a target whose draws have the rows of `z` after those of `x`."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._x = likelihood, slice(len(likelihood.model.parameters))

    def guess(self) -> tuple[Floats, Floats]:
        return self._likelihood.guess()

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        x, log_prior = self._likelihood.constrain(z)
        return np.concatenate((x, z)), log_prior

    def log_likelihood(self, x: Floats) -> Floats:
        return self._likelihood.log_likelihood(x[self._x])

    def refine(self, x: Floats) -> bool:
        return self._likelihood.refine(x[self._x])
