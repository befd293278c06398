"""Coverage of `fit --nascent` on genes from the prior in unequal cells, and how often its check raises a false alarm.

python benchmarks/nascent_calibration.py [GENES [CELLS [SEED]]]

Genes whose two largest counts multiply to over `MOST_PAIRS` are passed over, to save time. That choice rests on the
counts alone, so it leaves the expected coverage as it is.
"""

import sys

import numpy as np
import pandas as pd

import burstfit
from burstfit.commands.rates import drawn_rates
from burstfit.models import make_model
from burstfit.models.nascent import NascentModel

MODEL = make_model(NascentModel)
MOST_PAIRS = 3000


def unequal_cells(cells: int, rng: np.random.Generator) -> pd.DataFrame:
    """Size factors of log sd 0.35. The nascent ones differ from those by a further 0.2."""
    sizes = rng.lognormal(0, 0.35, cells)
    nascent_sizes = sizes * rng.lognormal(0, 0.2, cells)
    columns = {"size_factor": sizes / sizes.mean(), "nascent_size": nascent_sizes / nascent_sizes.mean()}
    return pd.DataFrame({"cell": [f"cell{number}" for number in range(cells)], **columns})


def from_prior(genes: int, cells: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A long table, and its genes' true rates."""
    tables = []
    truths = []
    passed_over = 0
    while len(tables) < genes:
        rates = drawn_rates(MODEL, rng)
        nascent, mature = MODEL.simulate_pairs(rates, cells.nascent_size.to_numpy(), cells.size_factor.to_numpy(), rng)
        if (nascent.max() + 1) * (mature.max() + 1) > MOST_PAIRS or max(nascent.max(), mature.max()) > MODEL.max_count:
            passed_over += 1
            continue
        tables.append(cells.assign(gene=f"gene{len(tables)}", count=mature, nascent=nascent))
        truths.append(rates)
    print(f"Passed over {passed_over} genes.")
    return pd.concat(tables, ignore_index=True), pd.DataFrame(truths)


def coverage(rows: pd.DataFrame, truths: pd.DataFrame, names: tuple[str, ...]) -> str:
    """An unconverged gene counts as a miss."""
    held = {name: (rows[f"{name}_lower"] < truths[name]) & (truths[name] < rows[f"{name}_upper"]) for name in names}
    return ", ".join(f"{name} {own[rows.status != 'all_zero'].mean():.1%}" for name, own in held.items())


if __name__ == "__main__":
    given = [int(number) for number in sys.argv[1:]]
    genes, cells, seed = *given, *(2000, 200, 0)[len(given) :]
    rng = np.random.default_rng(seed)
    table, truths = from_prior(genes, unequal_cells(cells, rng), rng)
    rows = burstfit.fit(table, nascent="nascent", nascent_size_factor="nascent_size", jobs=1).table
    print(rows.status.value_counts().to_dict())
    print("89% intervals hold", coverage(rows, truths, MODEL.parameter_names))
    fit_p = rows.fit_p.dropna()
    print(f"fit_p under 0.05: {(fit_p < 0.05).mean():.2%}; under 0.01: {(fit_p < 0.01).mean():.2%}")
    for name in MODEL.parameter_names:
        is_listed = rows.identified.str.contains(name)
        print(
            f"Where it is identified ({is_listed.mean():.0%}):", coverage(rows[is_listed], truths[is_listed], (name,))
        )
