"""Genes from a known population, simulated without burstfit."""

import numpy as np
import pandas as pd

TYPICAL = {
    "mu_log_frequency": 0.2,
    "mu_log_size": 0.9,
    "sd_log_frequency": 0.7,
    "sd_log_size": 0.5,
    "rho": -0.4,
    "mu_log_koff": 2.0,
    "sd_log_koff": 0.8,
}


def from_hyperprior(rng, model):
    values = [*rng.normal([0, np.log(4)]), *abs(rng.normal(size=2)), 2 * rng.beta(2, 2) - 1]
    values += [rng.normal(np.log(10), 1.5), abs(rng.normal())] if model == "telegraph" else []
    return dict(zip(TYPICAL, values, strict=False))


def draw_genes(rng, population, genes, shifts=(0.0, 0.0)):
    """Each gene's log rates. `shifts` are what covariates add to log frequency and log size."""
    z, rho = rng.normal(size=(3, genes)), population["rho"]
    z[1] = rho * z[0] + np.sqrt(1 - rho**2) * z[1]
    names = {"burst_frequency": "frequency", "burst_size": "size", "koff": "koff"}
    rates = {
        column: population[f"mu_log_{name}"] + population[f"sd_log_{name}"] * own + shift
        for (column, name), own, shift in zip(names.items(), z, (*shifts, 0.0), strict=True)
        if f"mu_log_{name}" in population
    }
    return pd.DataFrame(rates, index=pd.Index([f"g{gene + 1}" for gene in range(genes)], name="gene"))


def draw_counts(rng, log_rates, cells, size_sd=0.3):
    """A long table. Without a koff, bursts are instant."""
    rates, shape = {name: np.exp(values.to_numpy()) for name, values in log_rates.items()}, (cells, len(log_rates))
    sizes = rng.lognormal(0, size_sd, (cells, 1))
    sizes /= sizes.mean()
    if "koff" in rates:
        bursts = rates["koff"] * rng.beta(rates["burst_frequency"], rates["koff"], shape)
    else:
        bursts = rng.gamma(rates["burst_frequency"], size=shape)
    return pd.DataFrame(
        {
            "cell": np.repeat([f"c{cell + 1}" for cell in range(cells)], len(log_rates)),
            "gene": np.tile(log_rates.index, cells),
            "count": rng.poisson(bursts * rates["burst_size"] * sizes).ravel(),
            "size_factor": np.repeat(sizes, len(log_rates)),
        }
    )


def with_genes(counts, rows):
    """A long table with further genes x1, x2, ..., whose counts in its cells are these rows."""
    cells = counts.drop_duplicates("cell")
    return pd.concat([counts, *(cells.assign(gene=f"x{place + 1}", count=row) for place, row in enumerate(rows))])


def with_a_stray_cell(counts, times, every=1):
    """A long table with one more cell, which has so many times the largest count of every so-many-th gene."""
    by_gene = counts.groupby("gene", sort=False)["count"]
    is_hit = np.arange(by_gene.ngroups) % every == 0
    stray = (times * by_gene.max()).where(is_hit, by_gene.median().round()).astype(int)
    return pd.concat([counts, stray.reset_index().assign(cell="stray", size_factor=1.0)])


def population_of(result):
    return result.tables["population.tsv"].frame().set_index("parameter")
