import numpy as np
import pandas as pd
import pytest

import burstfit

RATES = ["burst_frequency_1", "burst_size_1", "burst_frequency_2", "burst_size_2"]


def nb(rng, shape, size, cells):
    return rng.poisson(rng.gamma(shape, size, cells))


def replicates(simulate, number, **options):
    rng = np.random.default_rng(0)
    columns = [simulate(rng) for _ in range(number)]
    long = [pd.DataFrame({"cell": range(len(own)), "gene": f"g{i}", "count": own}) for i, own in enumerate(columns)]
    table = burstfit.fit(pd.concat(long), jobs=1, **options).table
    assert (table.status == "ok").all()
    return table


def times_listed(table, names):
    return [sum(name in listed.split(",") for listed in table.identified) for name in names]


def poisson(rng):
    return rng.poisson(5, 160)


def zero_inflated(rng):
    return rng.poisson(8, 300) * (rng.random(300) < 0.6)


def three_molecules(rng):
    return rng.multinomial(3, np.full(100, 0.01))


def bursty(rng):
    return nb(rng, 0.5, 10, 160)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("simulate, share", [(bursty, 1), (poisson, 0), (zero_inflated, 0), (three_molecules, 0)])
def test_the_nb_lists_rates_only_for_bursty_data(simulate, share, flat):
    table = replicates(simulate, 50, model="nb", flat_prior=flat)
    np.testing.assert_allclose(times_listed(table, ["burst_frequency", "burst_size"]), 50 * share, atol=2)


@pytest.mark.parametrize(
    "simulate, shares",
    [
        (lambda rng: np.r_[nb(rng, 2, 3, 300), nb(rng, 8, 15, 300)], [1, 1, 1, 1]),
        (lambda rng: np.r_[rng.poisson(3, 300), nb(rng, 8, 15, 300)], [0, 0, 1, 1]),
        (lambda rng: np.r_[rng.poisson(5, 300), rng.poisson(60, 300)], [0, 0, 0, 0]),
        (lambda rng: nb(rng, 1, 5, 300), [0, 0, 0, 0]),
        (zero_inflated, [0, 0, 0, 0]),
        (three_molecules, [0, 0, 0, 0]),
    ],
)
def test_the_mixture_lists_rates_only_of_a_kind_that_exists_and_bursts(simulate, shares):
    table = replicates(simulate, 10, model="nb-mixture")
    np.testing.assert_allclose(times_listed(table, RATES), 10 * np.array(shares), atol=1)


def test_two_kinds_are_recovered_per_copy_in_order_of_mean_with_size_factors():
    rng = np.random.default_rng(0)
    sizes, high = rng.lognormal(0, 0.4, 1000), rng.random(1000) < 0.3
    sizes /= sizes.mean()
    counts = nb(rng, 2 * np.where(high, 5, 1), np.where(high, 8, 2) * sizes, 1000)
    data = pd.DataFrame({"cell": range(1000), "gene": "g", "count": counts, "size_factor": sizes})
    row = burstfit.fit(data, model="nb-mixture", copies=2, ci=0.999, half_life=2 * np.log(2)).table.iloc[0]
    truth = dict(zip(RATES, [1, 2, 5, 8], strict=True)) | {"mean_1": 4, "mean_2": 80, "fraction_1": 0.7, "mean": 26.8}
    for name, value in (truth | {"burst_frequency_2_per_h": 2.5}).items():
        assert value / 2 < row[f"{name}_lower"] < value < row[f"{name}_upper"] < value * 2, name
    assert row.misleading_medians == ""
    assert row.fit_p > 0.01


def test_one_kind_of_cell_gives_medians_that_mislead_and_says_so(cli):
    pd.DataFrame({"g": nb(np.random.default_rng(0), 3, 4, 2000)}).to_csv("one.csv", index=False)
    command = ["fit", "one.csv", "--model", "nb-mixture", "--gene", "g"]
    assert "fraction_1" in cli(*command).table.misleading_medians[0]
    assert "mislead" in cli(*command, "--format", "table").err


def test_nanogs_medians_mislead_and_rex1s_do_not(shared):
    for seed in range(3):
        path, genes = shared / "data" / "singer_smfish.csv", ["Rex1", "Nanog", "Prdm14"]
        table = burstfit.fit(path, gene=genes, model="nb-mixture", flat_prior=True, seed=seed, jobs=1).table
        assert set(table.gene[table.misleading_medians != ""]) == {"Nanog", "Prdm14"}


def test_tempering_reports_its_diagnostics_and_saves_its_chains():
    data = pd.DataFrame({"cell": range(160), "gene": "g", "count": bursty(np.random.default_rng(0))})
    result = burstfit.fit(data, model="nb", sampler="tempering", draws=200)
    row = result.table.iloc[0]
    assert (row.status, row.identified) == ("ok", "burst_frequency,burst_size")
    assert row.r_hat < 1.01 and row.ess >= 200 and row.swap_rate > 0.3 and row.temperatures >= 4
    assert result.posterior.posterior.burst_size.shape == (16, 12, 1)
