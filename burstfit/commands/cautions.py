"""The column `caution`: why `identified` is empty although a gene's intervals are narrow."""

from burstfit.data.cells import Unit
from burstfit.runs.table import Row


def claims_that_stand(row: Row, unit: Unit) -> Row:
    """`identified` and `caution`, from a row whose `identified` lists what the model would claim if it were right."""
    cautions = unit.noise.cautions
    if not (row["identified"] and cautions):
        return {}
    return {"identified": "", "caution": ",".join(cautions)}
