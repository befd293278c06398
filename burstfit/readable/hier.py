"""What a reader is shown of `hier`: the population, and the prior that it gives each gene."""

from dataclasses import replace

import numpy as np
import pandas as pd

from burstfit.commands.fit.learned_prior import predicted_prior
from burstfit.commands.hier.population_summary import ALL_EFFECTS, POPULATION
from burstfit.models.base import Model
from burstfit.models.population import EFFECTS
from burstfit.readable.labels import number, percent
from burstfit.readable.saved import SavedArrays, model_of
from burstfit.runs.result import Result

COVARIATE_VALUES = "constant_data/covariate_value"
"""The variable of `posterior.nc` with each gene's covariates, (genes, terms)."""


def population(result: Result) -> pd.DataFrame:
    """The table `population.tsv`, indexed by the names of the population's parameters."""
    return result.tables[POPULATION].frame().set_index("parameter")


def population_caption(result: Result) -> str:
    """The words that introduce `readable_population`."""
    return f"The population, in natural logarithms, with {percent(result.record['settings']['ci'])} intervals:"


def readable_population(result: Result) -> pd.DataFrame:
    """The population's estimates and diagnostics, rounded to text."""
    table = population(result)
    readable = table[["estimate", "lower", "upper"]].map(number)
    readable = readable.assign(identified=table["identified"], ess=table["ess"])
    return readable.assign(r_hat=table["r_hat"].map("{:.3f}".format)).rename_axis(None)


def baselines(result: Result) -> dict[str, str]:
    """The level that each categorical term, such as `promoter=tata`, is held against. Version 1 saved none."""
    table = result.tables[POPULATION]
    if "baseline" not in table.columns:
        return {}
    rows = zip(table.labels("parameter"), table.labels("baseline"), strict=True)
    return {name.partition("[")[2].removesuffix("]"): level for name, level in rows if level}


def baseline_sentences(result: Result) -> list[str]:
    """A sentence that says what the effects of levels are against, if there are any."""
    against = [f"{term} is against {level}" for term, level in baselines(result).items()]
    return [f"Baselines: {'; '.join(against)}."] if against else []


def gene_model(result: Result, gene: str) -> Model:
    """The run's model, whose prior is what the population predicts for a gene with this one's covariates."""
    saved = SavedArrays(result)
    names = [name for name in population(result).index if not name.startswith(ALL_EFFECTS)]
    offsets = None
    if result.record["settings"]["covariates"]:
        names += EFFECTS
        values = saved.variable(COVARIATE_VALUES)
        # A gene that lacks a covariate is taken to be average in it.
        offsets = np.nan_to_num(values[saved.position(gene)] - np.nanmean(values, axis=0))
    draws = {name: saved.variable(f"population/{name}") for name in names}
    model = model_of(result)
    return replace(model, prior=predicted_prior(model, draws, offsets))
