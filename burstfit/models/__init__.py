"""The models. A new one is a subclass of `Model` in a file of its own, listed in `MODELS`."""

from collections.abc import Mapping
from typing import Any

from burstfit.errors import UsageError, require_between, require_choice
from burstfit.models.base import BACKENDS, MAX_COPIES, Model
from burstfit.models.nb import NegativeBinomial
from burstfit.models.nb_mixture import NbMixture
from burstfit.models.poisson import Poisson
from burstfit.models.priors import DEFAULT_R_MAX, Flat, PriorChanges, prior_from
from burstfit.models.telegraph import Telegraph

MODELS: dict[str, type[Model]] = {model.name: model for model in (Telegraph, NegativeBinomial, Poisson, NbMixture)}
_TAKE_FLAT = (NegativeBinomial.name, NbMixture.name)


def make_model(
    name: str,
    priors: PriorChanges | None = None,
    copies: int = 1,
    backend: str = "numba",
    flat_prior: bool = False,
    r_max: float | None = None,
) -> Model:
    """A model from the user's choices, which are checked here."""
    require_choice("--model", name, MODELS)
    require_choice("--backend", backend, BACKENDS)
    require_between("--copies", copies, 1, MAX_COPIES)
    if r_max is not None and not flat_prior:
        raise UsageError("--r-max bounds the flat prior. Add --flat-prior, or leave it out.")
    prior = _flat(name, priors, r_max) if flat_prior else MODELS[name].default_prior().changed(priors or {})
    return MODELS[name].with_prior(prior, copies, backend)


def model_from(settings: Mapping[str, Any]) -> Model:
    """The steady-state model that `Model.describe` described."""
    kind = MODELS[settings["model"]]
    prior = prior_from(settings["prior"], kind.default_prior().names)
    return kind.with_prior(prior, settings["copies"], settings["backend"])


def _flat(name: str, priors: PriorChanges | None, r_max: float | None) -> Flat:
    if name not in _TAKE_FLAT:
        raise UsageError(f"{name} has no flat prior. With --flat-prior, choose from {', '.join(_TAKE_FLAT)}.")
    if priors:
        raise UsageError("--flat-prior and --prior each set the prior; keep one.")
    r_max = DEFAULT_R_MAX if r_max is None else r_max
    require_between("--r-max", r_max, 0.01, 1_000_000)
    return Flat(float(r_max))
