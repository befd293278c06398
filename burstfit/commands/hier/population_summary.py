"""The population's part of a `hier` result: its two tables, its saved draws, and the closing notes on it.

Draws of the population have shape (parameters, chains, draws). Their rows are `Population.names`, then each covariate
term's effect on log frequency, then each one's effect on log size.
"""

import math
from collections.abc import Mapping

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.hier.covariates import Terms
from burstfit.commands.statuses import OK
from burstfit.commands.summaries import interval_probabilities
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.inference.hierarchy import MAX_R_HAT, HierarchicalDraws
from burstfit.messages import counted, note, option
from burstfit.models.population import ATANH_RHO, EFFECTS, Population
from burstfit.runs.batch import Variable
from burstfit.runs.table import Columns, ResultTable, WrittenTable

POPULATION = "population.tsv"
OVERALL = "overall.tsv"

_POPULATION_COLUMNS: Columns = {
    "parameter": "text",
    "estimate": "real",
    "lower": "real",
    "upper": "real",
    "ess": "whole",
    "r_hat": "real",
    "mean": "real",
    "sd": "real",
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
    """The sampler's draws `theta` of the population as users read them, in the same shape.

    The correlation ρ replaces atanh ρ, and each effect is per unit of its covariate instead of per `Terms.scales`.
    """
    values = theta.copy()
    values[ATANH_RHO] = np.tanh(theta[ATANH_RHO])
    first_effect = len(population.names)
    values[first_effect:] /= np.tile(terms.scales, len(EFFECTS))[:, None, None]
    return values


def population_table(population: Population, terms: Terms, values: Floats, ci: float) -> ResultTable:
    """`population.tsv`: each parameter's median, central interval of probability `ci`, diagnostics, mean and sd.

    `values` are the draws from `in_reported_units`.
    """
    effects = [f"{effect}[{term}]" for effect in EFFECTS for term in terms.names]
    median, lower, upper = np.quantile(values, interval_probabilities(ci), axis=(1, 2))
    columns = {
        "parameter": np.array([*population.names, *effects], object),
        "estimate": median,
        "lower": lower,
        "upper": upper,
        "ess": ess(values),
        "r_hat": r_hat(values),
        "mean": values.mean(axis=(1, 2)),
        "sd": values.std(axis=(1, 2)),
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
        for name, by_term in zip(EFFECTS, np.split(draws[first_effect:], len(EFFECTS)), strict=True):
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
        note(f"The population of {counted(row['genes'], 'gene')} has converged: {diagnostics}.")
    else:
        note(
            f"The population has NOT converged: {diagnostics}, where R-hat under {MAX_R_HAT} and ESS over {draws:,} "
            f"are needed. Its estimates cannot be trusted. More {option('draws')} allow longer chains; "
            f"{option('model', 'nb')} mixes faster."
        )
    if row["divergences"]:
        note(f"NUTS had {counted(row['divergences'], 'divergence')}; check against the default sampler.")
    high_k = f"; {counted(row['high_k'], 'count')} with a high Pareto k" if row["high_k"] else ""
    note(f"elpd_loo of {row['model']}: {row['elpd_loo']:.1f} (p_loo {row['p_loo']:.1f}{high_k}).")
