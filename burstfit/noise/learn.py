"""From a table and the user's options to its `Noise`."""

from burstfit.arrays import Ints
from burstfit.data.dataset import Dataset
from burstfit.noise import Noise
from burstfit.noise.learn_extrinsic import learn_extrinsic
from burstfit.noise.learn_technical import learn_technical
from burstfit.settings.noise import NoiseSettings


def learn_noise(dataset: Dataset, settings: NoiseSettings, strata: Ints | None = None) -> Noise:
    """Find what varies besides bursting, from all of the file's genes, and tell the user.

    `strata` may give each cell a label, such as its condition or replicate. Extrinsic factors then describe variation
    among the cells of one label alone, as they always do among those of one group and time.
    """
    extrinsic = learn_extrinsic(dataset, settings, strata)
    technical = learn_technical(dataset, settings)
    return Noise(outlier_share=settings.outlier_share, extrinsic=extrinsic, technical=technical)
