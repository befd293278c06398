"""One gene's posterior as a PyMC model. All that differs between genes is `pm.Data`, so that it is compiled once."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from burstfit.inference.pymc.likelihoods import Packed, packed_log_likelihood
from burstfit.inference.pymc.ops import Tensor
from burstfit.models.base import Model
from burstfit.models.priors import Flat


def prior_arrays(model: Model) -> dict[str, Any]:
    if isinstance(model.prior, Flat):
        return {"log_r_max": np.array([math.log(model.prior.r_max)])}
    return {"prior_means": np.array(model.prior.means), "prior_precision": np.linalg.inv(model.prior.covariance)}


def gene_model(model: Model, packed: Packed) -> Any:
    """Its one variable is `standard`, with the model's `z` = `centre` + `spread` @ `standard`.

    `packed` holds those two arrays and `prior_arrays` beside the gene's own.
    """
    with pm.Model() as built:
        data = {name: pm.Data(name, values) for name, values in packed.arrays.items()}
        standard = pm.Flat("standard", shape=len(model.parameters))
        z = pt.specify_shape(data["centre"] + _product(data["spread"], standard), len(model.parameters))
        x, log_prior = _flat(z, data) if isinstance(model.prior, Flat) else _log_normal(model.name, z, data)
        pm.Potential("posterior", log_prior + packed_log_likelihood(model, x[None], packed._replace(arrays=data))[0])
    return built


def _product(matrix: Tensor, vector: Tensor) -> Tensor:
    """`@` would call BLAS, which for three rows is slower to compile and to run."""
    return (matrix * vector).sum(axis=1)


def _flat(z: Tensor, data: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """As `Likelihood.constrain`, up to a constant."""
    log_phi = pt.logaddexp(z[1], -data["log_r_max"][0])
    log_size = z[0] + log_phi
    return pt.stack([-log_phi, log_size]), z[1] - 2 * log_phi + log_size - 2 * pt.softplus(log_size)


def _log_normal(name: str, z: Tensor, data: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """As `Likelihood.constrain`, up to a constant."""
    if name == "telegraph":
        koff, product = pt.exp(z[2]), pt.exp(z[2] - z[1])
        kon = 2 * product / (1 + koff + pt.sqrt((1 + koff) ** 2 + 4 * product))
        x = pt.stack([pt.log(kon), z[0] + pt.log(1 / kon + 1 / koff), z[2]])
        log_jacobian = -pt.log1p(kon / (1 + kon + koff))
    else:
        x, log_jacobian = pt.stack([-z[1], z[0] + z[1]]) if name == "nb" else z, 0.0
    offset = x - data["prior_means"]
    return x, log_jacobian - (offset * _product(data["prior_precision"], offset)).sum() / 2
