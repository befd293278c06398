"""The models. A new one is a subclass of `Model` in a file of its own, listed in `MODELS`."""

from burstfit.errors import require_between, require_choice
from burstfit.models.base import BACKENDS, MAX_COPIES, Model
from burstfit.models.nb import NegativeBinomial
from burstfit.models.poisson import Poisson
from burstfit.models.priors import PriorChanges
from burstfit.models.telegraph import Telegraph

MODELS: dict[str, type[Model]] = {model.name: model for model in (Telegraph, NegativeBinomial, Poisson)}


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
    return MODELS[name](MODELS[name].default_prior().changed(priors or {}), copies, backend)
