import numpy as np
import pandas as pd
import pytest

import burstfit

COUNTS = pd.DataFrame({"Myc": np.random.default_rng(0).negative_binomial(1, 0.2, 50)})


def test_equal_numbers_of_any_type_give_one_run():
    plain = burstfit.fit(COUNTS, copies=2, draws=200, seed=3, out="run")
    other = burstfit.fit(COUNTS, copies=2.0, draws=2e2, seed=np.int64(3), gene=pd.Index(["Myc"]), out="run")
    assert other.record["fingerprint"] == plain.record["fingerprint"]
    assert len(burstfit.simulate(kon=1, koff=1, ksyn=np.float32(5), cells=1e2)) == 100


@pytest.mark.parametrize(
    "options", [{"copies": 1.5}, {"draws": "many"}, {"prior": {"koff": 10}}, {"half_life": {"Myc": 2}}], ids=str
)
def test_an_argument_of_the_wrong_type_is_a_usage_error(options):
    with pytest.raises(burstfit.UsageError, match=next(iter(options))):
        burstfit.fit(COUNTS, **options)
