from dataclasses import dataclass, field

import numpy as np
import pytest

from burstfit.commands.saving import add_counts
from burstfit.data.cells import Cells, FlatBlock, Storage
from burstfit.runs.batch import Batch


@dataclass(frozen=True, kw_only=True)
class WithPhase(Cells):
    phases: np.ndarray = field(metadata={"storage": Storage("phase", np.int8)})


CELLS = WithPhase(counts=np.array([3, 0, 3, 3]), sizes=np.array([1.0, 2, 1, 1]), phases=np.array([1, 1, 2, 1]))


def test_a_record_cannot_be_built_by_position():
    with pytest.raises(TypeError):
        Cells(np.ones(2, int), np.ones(2))


def test_a_new_field_is_carried_into_every_derived_record():
    assert CELLS.subset(CELLS.counts > 0).phases.tolist() == [1, 2, 1]
    assert CELLS.without(np.array([0, 1])).phases.tolist() == [2, 1]
    distinct, positions = CELLS.distinct()
    assert len(distinct) == 3
    assert distinct.phases[positions].tolist() == CELLS.phases.tolist()
    assert distinct.counts[positions].tolist() == CELLS.counts.tolist()


def test_a_new_field_reaches_workers_and_is_saved():
    block = FlatBlock(
        genes=["a", "b"],
        groups=[""],
        half_lives=None,
        starts=np.array([0, 2, 4]),
        missing=np.zeros(2),
        cell_index=np.array([0, 1, 0, 1]),
        entries=CELLS,
    )
    assert block.unit(1).cells.phases.tolist() == [2, 1]
    batch = Batch()
    add_counts(batch, block)
    assert batch.variables["counts/phase"].values.tolist() == [1, 1, 2, 1]
