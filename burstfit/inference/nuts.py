"""The No-U-Turn Sampler (Hoffman and Gelman 2014) for one gene, through PyMC and nutpie.

It is far slower than importance sampling, and serves as an independent check on it. It needs the gradient of the
likelihood, so it takes only the models in `pymc.graphs`, and it gives no evidence.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import importance
from burstfit.inference.chains import CHAINS, Nuts, NutsTrace
from burstfit.inference.diagnostics.convergence import MAX_R_HAT
from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model

if TYPE_CHECKING:
    from burstfit.runs.table import Kind

DIAGNOSTICS: "dict[str, Kind]" = {"ess": "whole", "r_hat": "real", "divergences": "whole"}
SECONDS_PER_DRAW = 1.5e-3
MAX_DIVERGENT_SHARE = 0.001
"""The share of divergent draws that is tolerated in the last attempt. Earlier ones must have none."""

_PILOT_DRAWS = 300
"""Enough to estimate a mean and a covariance."""
_TUNING_STEPS = 250
"""Few, since the pilot run has already whitened the posterior."""
_LEAST_DRAWS = 500
"""In each chain. With fewer, chance alone often lifts R-hat past its limit."""
_ATTEMPTS = ((0.85, 1), (0.95, 2), (0.99, 4))
"""Each attempt's target acceptance rate, and how many times as long its tuning and its chains are."""

_compiled: dict[object, Nuts] = {}
"""The models that this process has compiled, by all that decides their code."""


def check(model: Model) -> None:
    """Raise `UsageError`, with the reason, if NUTS cannot sample this model."""
    from burstfit.inference.pymc.graphs import graph_of  # PyTensor takes seconds to import.

    graph_of(model)


def sample(target: Likelihood, draws: int, rng: np.random.Generator) -> Posterior:
    """Sample one gene's posterior by NUTS.

    A pilot run of importance sampling comes first, and none of its draws is kept. It refines the likelihood, which
    must not change under a chain, and it gives the posterior's mean and covariance, by which `z` is whitened. If the
    chains then disagree, fall short or diverge, they are replaced by longer ones with shorter steps, twice at most.

    Args:
        target: A model joined to the gene's cells. Any other `Target` lacks a gradient.
        draws: The length of each chain, and also the effective sample size that they must reach together.
        rng: The only source of randomness.
    """
    dimensions = len(target.model.parameters)
    pilot = importance.sample(_KeepingZ(target), _PILOT_DRAWS, rng)
    pilot_x = pilot.x[:dimensions]
    pilot_z = pilot.x[dimensions:]
    if not pilot.diagnostics["ess"] > dimensions:  # Too few draws for a covariance.
        unknown = dict.fromkeys(DIAGNOSTICS, math.nan)
        return Posterior(pilot_x, pilot.weights, pilot.log_likelihood, converged=False, diagnostics=unknown)
    centre, cholesky = _mean_and_cholesky(pilot_z, pilot.weights)
    nuts = _compiled_for(target, centre, cholesky)

    for target_accept, lengthening in _ATTEMPTS:
        trace = nuts.run(max(draws, _LEAST_DRAWS) * lengthening, rng, _TUNING_STEPS * lengthening, target_accept)
        whitened = trace.draws["whitened"].reshape(-1, dimensions).T  # One chain after another.
        x, _ = target.constrain(centre[:, None] + cholesky @ whitened)
        total_draws = x.shape[1]
        # Judge the quantities that are reported, and not the coordinates in which the chains moved.
        estimates = target.model.log_estimates(x).T.reshape(CHAINS, total_draws // CHAINS, -1)
        diagnostics = NutsTrace({"estimates": estimates}, trace.divergences).diagnostics
        mixed = diagnostics["r_hat"] <= MAX_R_HAT and diagnostics["ess"] >= draws
        if mixed and trace.divergences == 0:
            break
    return Posterior(
        x=x,
        weights=np.full(total_draws, 1 / total_draws),
        log_likelihood=target.log_likelihood(x),
        converged=mixed and trace.divergences <= MAX_DIVERGENT_SHARE * total_draws,
        diagnostics=diagnostics,
        chains=CHAINS,
    )


def _mean_and_cholesky(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean (d,) of weighted draws `z` (d, draws), and the lower Cholesky factor (d, d) of their covariance."""
    possible = weights > 0
    z = z[:, possible]
    weights = weights[possible]
    covariance = np.atleast_2d(np.cov(z, aweights=weights))
    return z @ weights, np.linalg.cholesky(covariance)


def _compiled_for(likelihood: Likelihood, centre: Floats, cholesky: Floats) -> Nuts:
    """NUTS for one gene, where z = `centre` + `cholesky` @ whitened. Genes of one model share the compiled code."""
    from burstfit.inference.pymc import quietly

    with quietly():
        from burstfit.inference.pymc.gene import gene_data, gene_model

    model = likelihood.model
    data = gene_data(likelihood, centre, cholesky)
    layout = data.layout if model.backend == "jax" else None  # Only JAX compiles for each layout.
    key = (model.name, type(model.prior), model.copies, model.backend, layout, tuple(data.arrays))
    if key not in _compiled:
        _compiled[key] = Nuts.compile_quickly(gene_model(model, data), model.backend)
    return _compiled[key].with_data(data.arrays)


class _KeepingZ:
    """A likelihood as a `Target` whose `x` is followed by the rows of `z`, which a `Posterior` would otherwise lose."""

    def __init__(self, likelihood: Likelihood) -> None:
        """Wrap `likelihood`, which is refined whenever this target is."""
        self._likelihood = likelihood
        self._x_rows = slice(len(likelihood.model.parameters))

    def guess(self) -> tuple[Floats, Floats]:
        """The likelihood's own guess."""
        return self._likelihood.guess()

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """`x` stacked on `z`, and the log prior density of `z`."""
        x, log_prior = self._likelihood.constrain(z)
        return np.concatenate((x, z)), log_prior

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood of stacked draws."""
        return self._likelihood.log_likelihood(x[self._x_rows])

    def refine(self, x: Floats) -> bool:
        """Refine the likelihood at stacked draws. Returns whether it has changed."""
        return self._likelihood.refine(x[self._x_rows])
