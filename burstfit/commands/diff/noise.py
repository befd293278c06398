"""What else makes counts vary, learned from all the conditions' cells as if they were one table.

One set of factors serves them all, since a condition with more cells would otherwise show more factors, and so seem to
burst less. The factors describe variation within each condition and replicate, and leave the differences between those.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.settings import DiffSettings
from burstfit.data.dataset import Dataset
from burstfit.data.stores import side_by_side
from burstfit.errors import InputError
from burstfit.io.names import key
from burstfit.messages import note, option
from burstfit.noise import Noise
from burstfit.noise.covariates import holds_labels
from burstfit.noise.learn import learn_noise
from burstfit.quoting import quote


def noise_of(conditions: Conditions, settings: DiffSettings) -> Noise:
    """The noise of these conditions, for cells that are numbered as they number them."""
    table = _as_one_table(conditions)
    for name in table.adjust:
        _refuse_if_confounded(conditions, table.cell_columns[name])
    replicates = conditions.replicates
    adjust = tuple(name for name in table.adjust if replicates is None or key(name) != key(replicates.column))
    if replicates is not None and adjust != table.adjust:
        note(f"The column {quote(replicates.column)} gives the replicates, which is how it is adjusted for.")
    return learn_noise(replace(table, adjust=adjust), settings, conditions.strata)


def _refuse_if_confounded(conditions: Conditions, covariate: pd.Series) -> None:
    """Refuse labels of which some B shares none with A. `learn_noise` refuses a measurement that is confounded."""
    if not holds_labels(covariate):
        return
    of_a = set(covariate[conditions.labels == 0])
    for condition, name in enumerate(conditions.names[1:], 1):
        if of_a.isdisjoint(covariate[conditions.labels == condition]):
            raise InputError(
                f"{option('adjust')}: the column {quote(str(covariate.name))} is confounded with the condition, as "
                f"{quote(conditions.names[0])} and {quote(name)} share none of its values. Leave it out; if it names "
                f"replicates, give it to {option('replicate')}."
            )


def _as_one_table(conditions: Conditions) -> Dataset:
    """All the cells, with the genes that they share and the centred size factors. Each dataset is a group."""
    tables = [dataset.all_genes for dataset in conditions.datasets]
    in_b = set(tables[1].genes)
    genes = [gene for gene in tables[0].genes if gene in in_b]
    stores = []
    for table in tables:
        positions = pd.Index(table.genes).get_indexer(pd.Index(genes))
        stores.append(table.stores[0].select(positions, np.arange(len(table.cells))))
    return replace(
        tables[0],
        genes=genes,
        written_names=[],
        groups=conditions.names,
        cells=pd.concat([table.cells for table in tables]).assign(size=conditions.sizes),
        stores=[side_by_side(stores)],
        cell_groups=np.repeat(np.arange(len(tables)), [len(table.cells) for table in tables]),
        shares_cells=all(table.shares_cells for table in tables),
        half_lives=None,
        spike_ins=conditions.spike_ins.intersection(genes),
        read_cell_columns=lambda: _shared_cell_columns(tables),
        adjust=_shared_covariates(tables),
    )


def _shared_covariates(tables: list[Dataset]) -> tuple[str, ...]:
    """The columns to adjust for. Only tables that were read beforehand can disagree on them."""
    if len({frozenset(map(key, table.adjust)) for table in tables}) > 1:
        raise InputError(f"The tables were read with different {option('adjust')}. Read both with the same.")
    return tables[0].adjust


def _shared_cell_columns(tables: list[Dataset]) -> pd.DataFrame:
    """The columns about cells that every table has, under the first one's names."""
    first = tables[0].cell_columns
    frames = []
    for table in tables:
        own = table.cell_columns
        spellings = {key(name): name for name in own if name not in first}
        frames.append(own.rename(columns={spellings[key(name)]: name for name in first if key(name) in spellings}))
    joined = pd.concat(frames, join="inner", ignore_index=True)
    # Labels whose categories differ between the tables have become plain objects.
    return joined.astype({name: "category" for name in joined if joined[name].dtype.kind != "f"})
