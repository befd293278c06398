import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.models import make_model

ENDINGS = ("", "_lower", "_upper")


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("telegraph", [3, 7, 1], {"on_fraction": 0.75, "burst_rate": 0.75, "burst_duration": 1}),
        ("leaky", [1, 7, 4, 2], {"on_fraction": 0.2, "burst_rate": 0.8, "burst_duration": 0.25}),
        ("nb", [3, 7], {"burst_rate": 3}),
        ("nb-mixture", [1, 7, 5, 9, 3], {"burst_rate": 2}),
        ("poisson", [3], {}),
    ],
)
def test_each_model_derives_what_it_can_for_one_copy(name, x, expected):
    model = make_model(name, copies=2)
    values = np.exp(model.log_derived(np.log(x)[:, None]))[:, 0]
    assert {own.name: value for own, value in zip(model.derived, values, strict=True)} == pytest.approx(expected)


def test_a_gene_that_is_mostly_on_gives_back_its_share_and_rate():
    counts = burstfit.simulate(kon=2, koff=0.5, ksyn=60, capture=0.25, cells=3000)
    result = burstfit.fit(counts, half_life=2, capture=0.25, ci=0.999)
    row = result.table.iloc[0]
    truths = {"on_fraction": 0.8, "burst_rate": 0.4, "burst_rate_per_h": 0.2 * np.log(2), "burst_size_real": 120}
    for name, truth in truths.items():
        assert row[f"{name}_lower"] < truth < row[f"{name}_upper"] < 4 * row[f"{name}_lower"]
    assert set(result.posterior.posterior.data_vars) == {"burst_frequency", "burst_size", "koff", "ksyn", "mean"}


def test_hier_has_them_too():
    counts = pd.DataFrame(np.random.default_rng(0).negative_binomial(2, 0.3, (30, 40)))
    table = burstfit.hier(
        counts.add_prefix("c").add_prefix("g", axis=0), genes_in="rows", model="nb", capture=0.1, draws=100, jobs=1
    ).table
    for ending in ENDINGS:
        np.testing.assert_allclose(table[f"burst_size_real{ending}"], 10 * table[f"burst_size{ending}"], rtol=1e-4)
        assert table[f"burst_rate{ending}"].equals(table[f"burst_frequency{ending}"])
    assert table.burst_size_real.notna().all()


@pytest.mark.parametrize("share", [0, 20, float("nan")])
def test_capture_must_be_a_share(share):
    with pytest.raises(burstfit.UsageError, match="at most 1"):
        burstfit.fit("counts.csv", capture=share)
