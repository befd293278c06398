"""The time-course solver against a dense matrix exponential, over the prior's range and at stiff rates.

python benchmarks/time_course_accuracy.py
"""

import numpy as np

from burstfit.kinetics import fsp
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import transient
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from burstfit.kinetics.telegraph.rates import STARTS, Rates
from burstfit.models.telegraph import TelegraphModel

STIFF = [(1, 1000, 3000), (0.5, 5000, 10_000), (2000, 3000, 100), (3000, 1, 60), (50, 8000, 8000)]
MOST_STATES = 300


def worst_error(rates: Rates, time: float, start: str) -> float:
    """The largest relative difference in a joint probability above 1e-10."""
    dense = fsp.joint(TelegraphPromoter(*rates), time, start)
    grids = (table_grid(dense.shape[1] - 1, times=np.array([time]), sites=state) for state in (0, 1))
    found = np.exp([transient.log_pmf(rates.logs, grid, 1, start)[:, 0] for grid in grids])
    return float(np.abs(found[dense > 1e-10] / dense[dense > 1e-10] - 1).max())


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    drawn = [Rates.from_logs(x) for x in TelegraphModel.default_prior().sample(60, rng).T]
    for name, cases in {"from the prior": drawn, "stiff": [Rates(*rates) for rates in STIFF] * 2}.items():
        for start in STARTS:
            timed = zip(cases, np.exp(rng.uniform(np.log(0.01), np.log(20), len(cases))), strict=True)
            errors = [
                worst_error(rates, time, start)
                for rates, time in timed
                if fsp.cut(TelegraphPromoter(*rates), time, start) <= MOST_STATES
            ]
            print(f"{name}, start {start}: {len(errors)} cases, largest relative error {max(errors):.1e}")
