"""From a table and the user's options to its `Noise`."""

from burstfit.data.dataset import Dataset
from burstfit.noise import Noise
from burstfit.settings.noise import NoiseSettings


def learn_noise(dataset: Dataset, settings: NoiseSettings) -> Noise:
    """Find what varies besides bursting, from all of the file's genes, and tell the user."""
    return Noise(outlier_share=settings.outlier_share)
