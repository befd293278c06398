"""How many real genes fail the joint check, and their frequency from both counts beside that from the mature one.

python benchmarks/nascent_real.py gaba|u2os [EVERY]: with a number, only every so-many-th gene is fitted.
"""

import sys

import numpy as np
import pandas as pd
from peers import DATA

import burstfit

FILES = {"gaba": ("allen_gaba.h5ad", "unspliced", "spliced"), "u2os": ("u2os_merfish.h5ad", "nuclear", "cytoplasmic")}


def quartiles(values: pd.Series) -> str:
    return "{1:.2f} ({0:.2f} to {2:.2f})".format(*values.quantile([0.25, 0.5, 0.75]))


def report(both: pd.DataFrame, alone: pd.DataFrame) -> None:
    fails = both.fit_p < 0.01
    is_measured = both.identified.str.contains("burst_frequency")
    is_measured_alone = alone.identified.str.contains("burst_frequency")
    in_both = is_measured & is_measured_alone
    ratio = both.burst_frequency / alone.burst_frequency
    falls_short = both.predicted_correlation > both.observed_correlation
    widths = [np.log(rows.burst_frequency_upper / rows.burst_frequency_lower) for rows in (both, alone)]
    print(f"  {both.status.value_counts().to_dict()}")
    print(f"  fail: {fails.mean():.1%}; the mature count alone: {(alone.fit_p < 0.01).mean():.1%}")
    print(
        "  correlation, observed and predicted:",
        *map(quartiles, (both.observed_correlation, both.predicted_correlation)),
    )
    print(
        f"  it falls short in {falls_short.mean():.0%} of genes, and {falls_short[fails].mean():.0%} of those that fail"
    )
    print(f"  frequency identified: {is_measured.mean():.0%}; alone: {is_measured_alone.mean():.0%}")
    print(f"  frequency from both over that from the mature count: {quartiles(ratio)}")
    print(f"  where both identify it ({in_both.sum()} genes): {quartiles(ratio[in_both])}")
    print(f"  rank correlation: {both.burst_frequency.corr(alone.burst_frequency, 'spearman'):.2f}")
    print(f"  log width of its interval, both over alone: {quartiles(widths[0] / widths[1])}")
    print(f"  maturation {quartiles(both.maturation)}; capture ratio {quartiles(both.capture_ratio)}", flush=True)


if __name__ == "__main__":
    name, nascent, mature = FILES[sys.argv[1]]
    every = int(sys.argv[2]) if sys.argv[2:] else 1
    genes = burstfit.read_counts(DATA / name, layer=mature).genes[::every]
    for plain in (True, False):
        options = {"layer": mature, "gene": genes, "plain": plain, "model": "nb", "jobs": 1}
        print("With --plain" if plain else "By default")
        report(burstfit.fit(DATA / name, nascent=nascent, **options).table, burstfit.fit(DATA / name, **options).table)
