"""What `hier` says and saves about the population."""

import math
from collections.abc import Mapping

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.hier.covariates import Terms
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.inference.hierarchy import MAX_R_HAT, HierarchicalDraws
from burstfit.messages import counted, note
from burstfit.models.population import ATANH_RHO, EFFECTS, Population
from burstfit.runs.batch import Variable
from burstfit.runs.table import Kind, ResultTable, WrittenTable

POPULATION, OVERALL = "population.tsv", "overall.tsv"

_POPULATION_COLUMNS: dict[str, Kind] = {"parameter": "text", "estimate": "real", "lower": "real", "upper": "real"}
_POPULATION_COLUMNS |= {"ess": "whole", "r_hat": "real", "mean": "real", "sd": "real"}
_OVERALL_COLUMNS: dict[str, Kind] = {"model": "text", "status": "text", "genes": "whole", "elpd_loo": "real"}
_OVERALL_COLUMNS |= {"elpd_loo_se": "real", "p_loo": "real", "high_k": "whole", "ess": "whole", "r_hat": "real"}
_OVERALL_COLUMNS |= {"chains": "whole", "draws": "whole", "divergences": "whole"}


def reported(population: Population, terms: Terms, theta: Floats) -> Floats:
    """`theta` (theta, chains, draws) with ρ itself, and with effects per unit of their covariates."""
    values = theta.copy()
    values[ATANH_RHO] = np.tanh(theta[ATANH_RHO])
    values[len(population.names) :] /= np.tile(terms.scales, 2)[:, None, None]
    return values


def population_table(population: Population, terms: Terms, values: Floats, ci: float) -> ResultTable:
    names = [*population.names, *(f"{effect}[{term}]" for effect in EFFECTS for term in terms.names)]
    ends = np.quantile(values, [0.5, (1 - ci) / 2, (1 + ci) / 2], axis=(1, 2))
    columns = (names, *ends, ess(values), r_hat(values), values.mean(axis=(1, 2)), values.std(axis=(1, 2)))
    rows = [dict(zip(_POPULATION_COLUMNS, row, strict=True)) for row in zip(*columns, strict=True)]
    return ResultTable.from_rows(_POPULATION_COLUMNS, rows)


def population_variables(population: Population, values: Floats, saved: Ints) -> dict[str, Variable]:
    """The group `population` has every draw, and `posterior` those that go with the genes' saved ones."""
    variables, shared = {}, len(population.names)
    for group, draws in (("posterior", values[:, :, saved]), ("population", values)):
        for name, own in zip(population.names, draws, strict=False):
            variables[f"{group}/{name}"] = Variable(("chain", "draw"), own)
        for name, own in zip(EFFECTS, np.split(draws[shared:], 2), strict=True):
            if len(own):
                variables[f"{group}/{name}"] = Variable(("chain", "draw", "covariate"), own.transpose(1, 2, 0))
    return variables


def overall_table(
    population: Population, chains: HierarchicalDraws, values: Floats, status: str, genes: ResultTable
) -> ResultTable:
    """One row: the model's scores, summed over the genes, and the worst diagnostics of its population."""
    scores = {name: genes[name][~np.isnan(genes[name])] for name in ("elpd_loo", "elpd_loo_se", "p_loo", "high_k")}
    row = {name: own.sum() for name, own in scores.items()} | {"elpd_loo_se": math.hypot(*scores["elpd_loo_se"])}
    row |= {"model": population.model.name, "status": status, "genes": population.genes}
    row |= {"ess": ess(values).min(), "r_hat": r_hat(values).max(), "divergences": chains.divergences}
    return ResultTable.from_rows(_OVERALL_COLUMNS, [row | {"chains": values.shape[1], "draws": values.shape[2]}])


def note_overall(tables: Mapping[str, WrittenTable], draws: int) -> None:
    row = tables[OVERALL].frame().iloc[0].to_dict()
    diagnostics = f"largest R-hat {row['r_hat']:.3f} and smallest ESS {row['ess']:,}"
    diagnostics += f", from {row['chains']} chains of {row['draws']:,} draws"
    if row["status"] == "ok":
        note(f"The population of {counted(row['genes'], 'gene')} has converged: {diagnostics}.")
    else:
        note(
            f"The population has NOT converged: {diagnostics}, where R-hat under {MAX_R_HAT} and ESS over {draws:,} "
            "are needed. Its estimates cannot be trusted. More --draws allow longer chains; --model nb mixes faster."
        )
    if row["divergences"]:
        note(f"NUTS had {counted(row['divergences'], 'divergence')}; check against the default sampler.")
    doubtful = f"; {counted(row['high_k'], 'count')} with a high Pareto k" if row["high_k"] else ""
    note(f"elpd_loo of {row['model']}: {row['elpd_loo']:.1f} (p_loo {row['p_loo']:.1f}{doubtful}).")
