import numpy as np
import pandas as pd

import burstfit


def test_a_model_that_clearly_fails_claims_nothing():
    rng = np.random.default_rng(0)
    three_peaks = rng.poisson(rng.choice([2, 30, 90], 1000))
    bursty = rng.poisson(60 * rng.beta(0.6, 2, 1000))
    table = burstfit.fit(pd.DataFrame({"Peaks": three_peaks, "Bursty": bursty})).table.set_index("gene")
    assert table.burst_frequency_upper["Peaks"] < 2 * table.burst_frequency_lower["Peaks"]
    assert table.loc["Peaks", ["identified", "caution"]].tolist() == ["", "poor_fit"]
    assert table.loc["Bursty", ["identified", "caution"]].tolist() == ["burst_frequency,burst_size,koff", ""]


def test_koff_is_not_listed_where_instant_bursts_do_as_well():
    """Large counts narrow koff from below, but nothing except the prior bounds it from above."""
    rng = np.random.default_rng(1)
    counts = {f"Gene{number}": rng.negative_binomial(15, 15 / (15 + 400), 3000) for number in range(4)}
    table = burstfit.fit(pd.DataFrame(counts), plain=True).table
    assert (np.log(table.koff_upper / table.koff_lower) < 3.2).any()  # narrow enough for the first test alone
    assert not table.identified.str.contains("koff").any()


def test_mt_co1_in_b_cells_has_no_koff(shared):
    options = {"gene": "MT-CO1", "where": "cell_type=B", "plain": True}
    row = burstfit.fit(shared / "data/pbmc_types.h5ad", **options).table.iloc[0]
    assert row.koff_lower > 100 and "koff" not in row.identified
