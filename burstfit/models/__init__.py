"""The models. A new one is a subclass of `Model` in a file of its own, and a line in `MODELS`.

`--help` lists the models, so this module imports one only when it is asked for.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from burstfit.errors import UsageError
from burstfit.messages import option

if TYPE_CHECKING:
    from burstfit.models.base import Model
    from burstfit.models.priors import PriorChanges

MAX_COPIES = 16
BACKENDS = ("numba", "jax")


class Listed(NamedTuple):
    """Where a model is defined, and what `--help` says of it."""

    module: str
    class_name: str
    summary: str


MODELS = {
    "telegraph": Listed("telegraph", "TelegraphModel", "bursts of any length"),
    "nb": Listed("nb", "NegativeBinomialModel", "instant bursts"),
    "poisson": Listed("poisson", "PoissonModel", "no bursts"),
    "nb-mixture": Listed("nb_mixture", "NbMixtureModel", "two kinds of cell"),
    "leaky": Listed("leaky", "LeakyModel", "some mRNA while OFF too"),
    "refractory": Listed("refractory", "RefractoryModel", "a rest after each burst"),
    "three-state": Listed("three_state", "ThreeStateModel", "a second, deeper silent state"),
    "lingering": Listed("lingering", "LingeringModel", "sites that outlast their burst"),
}
SCHEME_ENDING = ".toml"
"""That of a file with a user's own promoter, whose path serves as a model's name."""


def require_model(subject: str, name: str) -> None:
    """Refuse a name that is neither in `MODELS` nor that of a promoter's file."""
    if name not in MODELS and not name.lower().endswith(SCHEME_ENDING):
        raise UsageError(f"{subject} is {name!r}; choose from {', '.join(MODELS)}, or give a FILE{SCHEME_ENDING}.")


def model_class(name: str) -> "type[Model]":
    """The class of the model that `--model` calls `name`."""
    require_model(option("model"), name)
    if name not in MODELS:
        from burstfit.models.scheme_file import model_in_file

        return model_in_file(name)
    listed = MODELS[name]
    return getattr(import_module(f"{__name__}.{listed.module}"), listed.class_name)


def make_model(
    name: "str | type[Model]",
    priors: "PriorChanges | None" = None,
    copies: int | None = None,
    backend: str = "numba",
    flat_prior: bool = False,
    r_max: float | None = None,
) -> "Model":
    """A steady-state model, from the user's choices.

    Args:
        name: A key of `MODELS`, the path of a promoter's TOML file, or a model's class.
        priors: A median and log sd for each parameter whose default prior is to be replaced.
        copies: The number of independent gene copies behind a count; None is one.
        backend: What solves the telegraph distribution; one of `BACKENDS`.
        flat_prior: Whether to use the model's flat prior instead.
        r_max: The largest shape under the flat prior.

    Example:
        make_model("telegraph", {"koff": (100, 0.5)}, copies=2)
    """
    from burstfit.models.priors import Flat

    kind = model_class(name) if isinstance(name, str) else name
    if not flat_prior:
        if r_max is not None:
            raise UsageError(
                f"{option('r_max')} bounds the flat prior. Add {option('flat_prior', True)}, or leave it out."
            )
        return kind.with_prior(kind.default_prior(copies or 1).changed(priors or {}), copies or 1, backend)
    if not kind.has_flat_prior:
        others = ", ".join(other for other in MODELS if model_class(other).has_flat_prior)
        raise UsageError(f"{kind.name} has no flat prior. With {option('flat_prior', True)}, choose from {others}.")
    if priors:
        raise UsageError(f"{option('flat_prior', True)} and {option('prior')} each set the prior; keep one.")
    return kind.with_prior(Flat() if r_max is None else Flat(r_max), copies or 1, backend)


def described_class(described: Mapping[str, Any]) -> "type[Model]":
    """The class of the model in a run's settings. A user's own promoter is in there too, so its file is not needed."""
    if described.get("nascent"):
        from burstfit.models.nascent import NascentModel

        return NascentModel
    if "scheme" not in described:
        return model_class(described["model"])
    from burstfit.models.scheme_file import model_of_text

    return model_of_text(described["model"], described["scheme"])


def model_from(described: Mapping[str, Any]) -> "Model":
    """The model that `Model.describe` described in a run's settings."""
    from burstfit.models.priors import prior_from

    kind = described_class(described)
    if "unreplicated_copies" in described:
        from burstfit.models.compensation import compensated

        kind = compensated(kind, described["unreplicated_copies"])
    prior = prior_from(described["prior"], kind.default_prior().names)
    model = kind.with_prior(prior, described["copies"], described["backend"])
    if "with_half_life" in described:
        from burstfit.models.course import course_from

        return course_from(model, described)
    return model.starting(described["start"]) if described.get("start") else model
