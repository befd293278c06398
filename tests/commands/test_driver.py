from dataclasses import dataclass

import numpy as np
import pandas as pd

import burstfit
from burstfit.commands.driver import Outcome, SteppedAnalysis, Task


@dataclass(frozen=True, kw_only=True)
class Counting(SteppedAnalysis):
    """Takes as many steps as the gene's first cell has molecules."""

    taken: list

    def columns(self, block):
        return {"gene": "text"}

    def steps(self, units, given):
        for step in range(units[0].cells.counts[0]):
            self.taken.append((units[0].gene, step))
            yield
        return Outcome([{"gene": units[0].gene}])


def test_genes_take_their_steps_together_and_keep_their_order():
    steps = {f"g{number}": (2, 0, 3)[number % 3] for number in range(40)}
    table = pd.DataFrame({"gene": np.repeat(list(steps), 2), "cell": ["a", "b"] * 40})
    table["count"] = np.repeat(list(steps.values()), 2)
    analysis = Counting(taken=[])
    batch = analysis(Task(burstfit.read_counts(table, size_factor="none").stored_block(slice(None))))
    assert batch.table["gene"].tolist() == list(steps)
    assert analysis.taken[:3] == [("g0", 0), ("g2", 0), ("g3", 0)]
    assert sorted(analysis.taken) == sorted((gene, step) for gene, number in steps.items() for step in range(number))
