"""One gene's posterior as a PyMC model. All that differs between genes is `pm.Data`, so that it is compiled once."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from burstfit.arrays import Floats
from burstfit.inference.pymc.graphs import GraphData, graph_of
from burstfit.inference.pymc.likelihoods import pack, packed_log_likelihood
from burstfit.inference.pymc.ops import Tensor
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.priors import Flat


def gene_data(likelihood: Likelihood, centre: Floats, cholesky: Floats) -> GraphData:
    """Every array that `gene_model` holds as `pm.Data`: the counts, the prior's numbers, and the whitening.

    Args:
        likelihood: The model, with its prior, joined to the gene's cells.
        centre: About the posterior mean of the model's `z`, (parameters,).
        cholesky: About the lower Cholesky factor of its posterior covariance, (parameters, parameters).
    """
    counts = pack([likelihood])
    prior = _prior_arrays(likelihood.model)
    return counts._replace(arrays={**counts.arrays, **prior, "centre": centre, "cholesky": cholesky})


def gene_model(model: Model, data: GraphData) -> Any:
    """A `pymc.Model` with the density that the other samplers draw from, up to a constant.

    Its one variable is the vector `whitened`, and the model's `z` is centre + cholesky @ whitened. The posterior of
    `whitened` is thus near a standard normal, on which NUTS needs little tuning.

    Args:
        model: The model, which must be in `graphs`. Only the kind of its prior is compiled in.
        data: What `gene_data` gives for any one gene.
    """
    dimensions = len(model.parameters)
    with pm.Model() as pymc_model:
        arrays = {name: pm.Data(name, values) for name, values in data.arrays.items()}
        whitened = pm.Flat("whitened", shape=dimensions)
        z = pt.specify_shape(arrays["centre"] + _matrix_times_vector(arrays["cholesky"], whitened), dimensions)
        if isinstance(model.prior, Flat):
            x, log_prior = _constrain_flat(z, arrays)
        else:
            x, log_prior = _constrain_log_normal(model, z, arrays)
        log_likelihood = packed_log_likelihood(model, x[None], data._replace(arrays=arrays))[0]
        pm.Potential("posterior", log_prior + log_likelihood)
    return pymc_model


def _prior_arrays(model: Model) -> dict[str, Floats]:
    """The numbers of the model's prior, by the names under which the two functions below read them."""
    if isinstance(model.prior, Flat):
        return {"log_r_max": np.array([math.log(model.prior.r_max)])}
    return {"prior_means": np.array(model.prior.means), "prior_precision": np.linalg.inv(model.prior.covariance)}


def _constrain_log_normal(model: Model, z: Tensor, arrays: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """`x` for one draw `z`, and the log prior density of `z` up to a constant, where the prior of `x` is normal:

    log |dx/dz| - (x - means)ᵀ precision (x - means) / 2.
    """
    x, log_jacobian = graph_of(model).constrain(z)
    offset = x - arrays["prior_means"]
    squared_distance = (offset * _matrix_times_vector(arrays["prior_precision"], offset)).sum()
    return x, log_jacobian - squared_distance / 2


def _constrain_flat(z: Tensor, arrays: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """`x` for one draw `z`, and the log prior density of `z` up to a constant, under the flat prior.

    That prior is the negative binomial's alone: uniform on its shape r = 1 / φ, up to r_max, and on p = 1 / (1 + b),
    where b is the burst size. So x = (log r, log b) has the density r b / (1 + b)². To be without a bound,
    `z` is (log mean, log(φ - 1 / r_max)), which gives |dx/dz| = exp(z[1]) / φ.
    """
    log_phi = pt.logaddexp(z[1], -arrays["log_r_max"][0])
    log_burst_size = z[0] + log_phi
    x = pt.stack([-log_phi, log_burst_size])
    return x, z[1] - 2 * log_phi + log_burst_size - 2 * pt.softplus(log_burst_size)


def _matrix_times_vector(matrix: Tensor, vector: Tensor) -> Tensor:
    """`matrix @ vector`, without the call to BLAS, which for three rows is slower to compile and to run."""
    return (matrix * vector).sum(axis=1)
