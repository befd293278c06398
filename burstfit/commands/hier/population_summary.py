"""The population's part of a `hier` result: its two tables, its saved draws, and the closing notes on it.

Draws of the population have shape (parameters, chains, draws). Their rows are `Population.names`, then each covariate
term's effect on log frequency, then each one's on log size, then each one's on the log mean.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from burstfit.arrays import Floats, Ints, Mask
from burstfit.commands.hier.covariates import Terms
from burstfit.commands.hier.gene import MOSTLY
from burstfit.commands.statuses import ALL_ZERO, OK
from burstfit.commands.summaries import interval_probabilities
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.inference.hierarchy import MAX_R_HAT, HierarchicalDraws
from burstfit.messages import counted, note, option
from burstfit.models.population import (
    ATANH_RHO,
    EFFECTS,
    MEAN_EFFECT,
    MU_FREQUENCY,
    MU_KOFF,
    SD_FREQUENCY,
    SD_KOFF,
    SILENT_SHARE,
    Population,
)
from burstfit.quoting import listing
from burstfit.runs.batch import Variable
from burstfit.runs.folder import SUMMARY
from burstfit.runs.table import Columns, ResultTable, WrittenTable

POPULATION = "population.tsv"
OVERALL = "overall.tsv"
ALL_EFFECTS = (*EFFECTS, MEAN_EFFECT)
YES = "yes"
NO = "no"

_PRIOR_DRAWS = 4000
_POPULATION_COLUMNS: Columns = {
    "parameter": "text",
    "estimate": "real",
    "lower": "real",
    "upper": "real",
    "ess": "whole",
    "r_hat": "real",
    "mean": "real",
    "sd": "real",
    "identified": "text",
    "baseline": "text",
}
_OVERALL_COLUMNS: Columns = {
    "model": "text",
    "status": "text",
    "genes": "whole",
    "elpd_loo": "real",
    "elpd_loo_se": "real",
    "p_loo": "real",
    "high_k": "whole",
    "ess": "whole",
    "r_hat": "real",
    "chains": "whole",
    "draws": "whole",
    "divergences": "whole",
}


def in_reported_units(population: Population, terms: Terms, theta: Floats) -> Floats:
    """The sampler's draws `theta` of the population as users read them, with the effects on the mean added.

    ρ replaces atanh ρ and the silent share its angle. Each effect is per unit of its covariate.
    """
    values = np.concatenate([theta, _mean_effects(population, terms, theta)])
    values[ATANH_RHO] = np.tanh(theta[ATANH_RHO])
    if population.has_silent:
        values[population.silent_index] = np.sin(theta[population.silent_index]) ** 2
    first_effect = len(population.names)
    values[first_effect:] /= np.tile(terms.scales, len(ALL_EFFECTS))[:, None, None]
    return values


def _mean_effects(population: Population, terms: Terms, theta: Floats) -> Floats:
    """Each feature's effect on the log of the mean count, averaged over the population, (terms, chains, draws).

    The mean is size × kon koff / (kon + koff). So an effect on log size counts in full, and one on log kon by the share
    of time OFF, koff / (kon + koff), which is 1 for instant bursts.
    """
    on_frequency, on_size = np.split(theta[len(population.names) :], len(EFFECTS))
    if not population.has_koff:
        return on_size + on_frequency
    features = terms.features[:, terms.typical]
    explained = np.einsum("icd,ij,jcd->cd", on_frequency, features @ features.T / features.shape[1], on_frequency)
    sd = np.sqrt(theta[SD_KOFF] ** 2 + theta[SD_FREQUENCY] ** 2 + explained)  # of log(koff / kon)
    nodes, weights = hermegauss(24)
    log_ratios = (theta[MU_KOFF] - theta[MU_FREQUENCY])[..., None] + sd[..., None] * nodes
    return on_size + on_frequency * (expit(log_ratios) @ weights / weights.sum())


def population_table(
    population: Population, terms: Terms, values: Floats, ci: float, is_determined: Mask
) -> ResultTable:
    """`population.tsv`: each parameter's median, central interval of probability `ci`, diagnostics, mean and sd.

    `values` are the draws from `in_reported_units`. A parameter is identified if the counts can determine it, as
    `is_determined` says, and its posterior sd is under half that of its prior.
    """
    effects = [f"{effect}[{term}]" for effect in ALL_EFFECTS for term in terms.names]
    baselines = [term.baseline for term in terms.terms]
    prior_draws = population.draw_prior(_PRIOR_DRAWS, np.random.default_rng(0)).T[:, None]
    sds = values.std(axis=(1, 2))
    is_narrowed = sds < in_reported_units(population, terms, prior_draws).std(axis=(1, 2)) / 2
    median, lower, upper = np.quantile(values, interval_probabilities(ci), axis=(1, 2))
    columns = {
        "parameter": np.array([*population.names, *effects], object),
        "estimate": median,
        "lower": lower,
        "upper": upper,
        "ess": ess(values),
        "r_hat": r_hat(values),
        "mean": values.mean(axis=(1, 2)),
        "sd": sds,
        "identified": np.where(is_determined & is_narrowed, YES, NO).astype(object),
        "baseline": np.array([""] * len(population.names) + baselines * len(ALL_EFFECTS), object),
    }
    return ResultTable.from_arrays(_POPULATION_COLUMNS, columns)


def population_variables(population: Population, values: Floats, saved_positions: Ints) -> dict[str, Variable]:
    """The population's draws for `posterior.nc`, by `group/name`, from the `values` of `in_reported_units`.

    The group `population` has every draw. `posterior` has those at `saved_positions` in each chain, which are the ones
    that were drawn together with the genes' saved draws.
    """
    first_effect = len(population.names)
    variables = {}
    for group, draws in (("posterior", values[:, :, saved_positions]), ("population", values)):
        for name, of_parameter in zip(population.names, draws[:first_effect], strict=True):
            variables[f"{group}/{name}"] = Variable(("chain", "draw"), of_parameter)
        for name, by_term in zip(ALL_EFFECTS, np.split(draws[first_effect:], len(ALL_EFFECTS)), strict=True):
            if len(by_term):
                variables[f"{group}/{name}"] = Variable(("chain", "draw", "covariate"), by_term.transpose(1, 2, 0))
    return variables


def overall_table(
    population: Population, chains: HierarchicalDraws, values: Floats, status: str, genes: ResultTable
) -> ResultTable:
    """`overall.tsv`, one row: the genes' cross-validation scores summed, and the population's worst diagnostics.

    Args:
        population: The model that was sampled.
        chains: What the sampler returned.
        values: The population's draws, from `in_reported_units`.
        status: Whether the population converged: `ok` or `unconverged`.
        genes: The summary table. Genes that have no score are left out of the sums.
    """

    def scores(name: str) -> Floats:
        return genes[name][~np.isnan(genes[name])]

    row = {
        "model": population.model.name,
        "status": status,
        "genes": population.genes,
        "elpd_loo": scores("elpd_loo").sum(),
        "elpd_loo_se": math.hypot(*scores("elpd_loo_se")),  # Independent errors add in quadrature.
        "p_loo": scores("p_loo").sum(),
        "high_k": scores("high_k").sum(),
        "ess": ess(values).min(),
        "r_hat": r_hat(values).max(),
        "chains": values.shape[1],
        "draws": values.shape[2],
        "divergences": chains.divergences,
    }
    return ResultTable.from_rows(_OVERALL_COLUMNS, [row])


def note_overall(tables: Mapping[str, WrittenTable], draws: int) -> None:
    """Tell the user whether the population reached `draws` effective draws, and its score, from a result's `tables`."""
    row = tables[OVERALL].frame().iloc[0].to_dict()
    diagnostics = (
        f"largest R-hat {row['r_hat']:.3f} and smallest ESS {row['ess']:,}, "
        f"from {row['chains']} chains of {row['draws']:,} draws"
    )
    if row["status"] == OK:
        note(f"The population, from {counted(row['genes'], 'gene')}, has converged: {diagnostics}.")
    else:
        note(
            f"The population has NOT converged: {diagnostics}, where R-hat under {MAX_R_HAT} and ESS over {draws:,} "
            f"are needed. Its estimates cannot be trusted. More {option('draws')} allow longer chains; "
            f"{option('model', 'nb')} mixes faster."
        )
    _note_classes(tables)
    _note_claims(tables)
    if row["divergences"]:
        note(f"NUTS had {counted(row['divergences'], 'divergence')}; check against the default sampler.")
    high_k = f"; {counted(row['high_k'], 'count')} with a high Pareto k" if row["high_k"] else ""
    note(f"elpd_loo of {row['model']}: {row['elpd_loo']:.1f} (p_loo {row['p_loo']:.1f}{high_k}).")


def unidentified(population: WrittenTable) -> list[str]:
    """The parameters that a population's table marks as not identified. Version 1 of the table marks none."""
    if "identified" not in population.columns:
        return []
    marks = zip(population.labels("parameter"), population.labels("identified"), strict=True)
    return [name for name, mark in marks if mark == NO]


def _note_classes(tables: Mapping[str, WrittenTable]) -> None:
    """Tell the user of the genes that stand outside the population."""
    population = tables[POPULATION].frame().set_index("parameter")
    genes = tables[SUMMARY].frame()
    all_zero = genes["status"] == ALL_ZERO
    if SILENT_SHARE in population.index:
        note(
            f"{counted(all_zero.sum(), 'gene')} without a molecule. About {population['estimate'][SILENT_SHARE]:.0%} "
            "of all genes are silent, and the population describes the others."
        )
    freaks = genes["gene"][~all_zero & (genes["in_population"] < MOSTLY)]
    if len(freaks):
        note(
            f"Unlike the population, and so estimated as by fit: {counted(len(freaks), 'gene')}, {listing(freaks, 3)}."
        )


def _note_claims(tables: Mapping[str, WrittenTable]) -> None:
    """Tell the user which of the population's estimates rest on the priors."""
    names = unidentified(tables[POPULATION])
    if names:
        note(f"Not identified, so draw no conclusion from them: {listing(names, 8)}.")
    if any(name.startswith(EFFECTS) for name in names):
        note(f"Where the counts cannot tell an effect on frequency from one on size, read {MEAN_EFFECT}.")
