"""`fit` with nascent counts: the options that do not go with them, and the noise of the two layers."""

from burstfit.commands.fit.settings import FitSettings
from burstfit.data.dataset import Dataset
from burstfit.errors import UsageError
from burstfit.messages import note, option
from burstfit.noise import Noise
from burstfit.noise.learn_extrinsic import learn_extrinsic

_REASONS = {
    "compensation": "needs each cell's own copies, and two counts are solved for one number of them",
    "prior_from": "has no prior for maturation or the capture ratio",
    "flat_prior": "has no prior for maturation or the capture ratio",
    "sensitivity": "varies how long bursts last, and two counts are solved for instant bursts",
    "start": "is for a time course, and two counts are solved at steady state",
}


def has_nascent(settings: FitSettings) -> bool:
    """Whether nascent counts are asked for, or have been read already."""
    was_read = isinstance(settings.table, Dataset) and settings.table.nascent is not None
    return was_read or settings.nascent is not None


def refuse_beside_nascent(settings: FitSettings) -> None:
    """Refuse the options of `fit` that two counts cannot serve. Reading has refused its own."""
    refused = {option(keyword): reason for keyword, reason in _REASONS.items() if getattr(settings, keyword)}
    if settings.sampler == "nuts":
        refused[option("sampler", "nuts")] = "needs a gradient, which the distribution of two counts lacks"
    if settings.backend != "numba":
        refused[option("backend", settings.backend)] = "solves only the telegraph model"
    if settings.technical == "auto":
        refused[option("technical", "auto")] = "allows for overcounting, which is solved for one count only"
    for subject, reason in refused.items():
        raise UsageError(f"{subject} {reason}. With {option('nascent')}, leave it out.")


def noise_of_layers(mature: Dataset, nascent: Dataset, settings: FitSettings) -> tuple[Noise, Noise]:
    """As `learn_noise`, for the mature and the nascent counts. The first has the share of outliers, for both.

    Each layer has its own extrinsic factors, since types of cell differ in their share of nascent molecules too.
    """
    if settings.seeks_technical_noise and mature.spike_ins:
        note("Technical noise: not allowed for, since spike-ins do not show how nascent molecules are overcounted.")
    noise = Noise(outlier_share=settings.outlier_share, extrinsic=learn_extrinsic(mature, settings, None))
    if noise.extrinsic is None:
        return noise, Noise()
    note("That is in the mature counts. In the nascent ones:")
    return noise, Noise(extrinsic=learn_extrinsic(nascent, settings, None))
