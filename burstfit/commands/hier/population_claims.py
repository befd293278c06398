"""Which of the population's parameters the data determine: the column `identified` of `population.tsv`.

Counts fix a gene's mean, which is about frequency × size. Only variance beyond Poisson tells the two factors apart.
Without it the priors split every difference in the mean between them, and over thousands of genes that split has a
narrow interval. So a narrow interval is not enough: the genes that a parameter speaks of must show such variance.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.commands.hier.covariates import Terms
from burstfit.models.population import EFFECTS, LEAST_GENES, SILENT_SHARE, Population

_LARGEST_GENE_Z = 3.0
"""No gene's z-score counts for more than this, so that a few genes cannot speak for the rest."""
_LEAST_POOLED_Z = 3.0
_LEAST_MEAN_Z = 0.2
"""Over thousands of genes a minute excess passes the pooled test, and yet leaves the estimates to the priors."""
_LARGE_SIDE = 0.2
"""As a share of the genes."""
_LEAST_KOFF_SHARE = 0.1
"""Of the genes whose own counts determine any rate, this share must determine koff, which is well above chance."""


def determined(population: Population, terms: Terms, excess_z: Floats, identified: list[str]) -> Mask:
    """For each row of the population's table, whether the counts can determine it at all.

    Args:
        population: The model that was sampled.
        terms: Its covariates.
        excess_z: Each pooled gene's `excess_variance_z`, (genes,). NaN for one that has no say, such as a freak.
        identified: The column `identified` of the genes that have a say.
    """
    has_say = ~np.isnan(excess_z)
    sides = list(terms.sides(has_say))
    # An effect is a difference between two sets of genes, and each must fix its own frequency and size.
    effects = [all(_shows_excess(excess_z[side]) for side in pair) for pair in sides]
    # The means are over all genes, so a large side that fixes neither leaves them open too.
    large_sides = [side for pair in sides for side in pair if (side & has_say).sum() >= _LARGE_SIDE * has_say.sum()]
    bursts = all(_shows_excess(excess_z[genes]) for genes in [has_say, *large_sides])

    with_koff = sum("koff" in rates.split(",") for rates in identified)
    has_duration = bursts and with_koff >= max(LEAST_GENES, _LEAST_KOFF_SHARE * sum(map(bool, identified)))
    by_name = {"mu_log_koff": has_duration, "sd_log_koff": has_duration, SILENT_SHARE: True}
    shared = [by_name.get(name, bursts) for name in population.names]
    on_the_mean = [True] * len(terms.names)
    return np.array(shared + effects * len(EFFECTS) + on_the_mean)


def _shows_excess(excess_z: Floats) -> bool:
    """Whether these genes together clearly vary more than Poisson, by the sum and the mean of their capped z-scores."""
    capped = np.minimum(excess_z[~np.isnan(excess_z)], _LARGEST_GENE_Z)
    return bool(capped.sum() > max(_LEAST_POOLED_Z * math.sqrt(len(capped)), _LEAST_MEAN_Z * len(capped)))
