"""The column `caution`: why `identified` is empty although a gene's intervals are narrow.

Narrow intervals say what the rates are if the model is right. A rate is claimed only where that can be believed.
"""

from burstfit.commands.statuses import POOR_FIT_P
from burstfit.data.cells import Unit
from burstfit.runs.table import Row

POOR_FIT = "poor_fit"
FAILED_FIT_P = 1e-4
FAILED_FIT_GAP = 0.05
"""The model clearly fails where `fit_p` is under the first and `fit_gap` over the second.

It takes both. With thousands of cells any model is rejected, and with few a large gap arises by chance.
"""


def claims_that_stand(row: Row, unit: Unit) -> Row:
    """The changes to `identified` and `caution`, for a row whose `identified` takes the model to be right."""
    clearly_fails = row["fit_p"] < FAILED_FIT_P and row["fit_gap"] > FAILED_FIT_GAP
    if unit.cells.nascent is not None:
        # The rates then rest on how the counts covary, which can be far off while the gap is small.
        clearly_fails = row["fit_p"] < POOR_FIT_P
    cautions = [POOR_FIT] if clearly_fails else []
    cautions += unit.noise.cautions
    if not (row["identified"] and cautions):
        return {}
    return {"identified": "", "caution": ",".join(cautions)}
