"""From a table and the user's options to its `Technical`, with a note on what was found."""

from typing import Any

import numpy as np

from burstfit.data.dataset import Dataset
from burstfit.messages import counted, note
from burstfit.noise.blanks import examine_blanks
from burstfit.noise.spike_ins import FEWEST_CELLS, FEWEST_SPIKE_INS, spike_in_spreads
from burstfit.noise.technical import SpikeInNoise, Technical
from burstfit.settings.noise import NoiseSettings


def learn_technical(dataset: Dataset, settings: NoiseSettings) -> Technical | None:
    """What all of the file's spike-ins and blanks show. None if that is nothing, or if the options say not to look."""
    if not settings.seeks_technical_noise:
        return None
    table = dataset.all_genes
    spike_ins = _from_spike_ins(table) if table.spike_ins else None
    is_apportioned = _is_apportioned(table)
    if spike_ins is None and not is_apportioned:
        if settings.technical and not table.spike_ins:
            note("Technical noise: none can be seen, as the table has neither spike-ins nor allelic blanks.")
        return None
    sources = ["spike_ins"] * (spike_ins is not None) + ["blanks"] * is_apportioned
    description: dict[str, Any] = {"technical": sources, "technical_checksum": table.checksum}
    return Technical(spike_ins=spike_ins, is_apportioned=is_apportioned, description=description)


def _from_spike_ins(table: Dataset) -> SpikeInNoise | None:
    """The spike-ins' noise in each set of cells that `by` parts, since plates differ in it and in their mixtures."""
    rows = np.flatnonzero(table.is_spike_in)
    counts = np.vstack([store.rows(rows) for store in table.stores])
    spreads = spike_in_spreads([counts[:, table.cell_groups == own] for own in range(table.cell_groups.max() + 1)])
    if spreads is None:
        note(
            f"Technical noise: not measured, since that takes {FEWEST_SPIKE_INS} well-detected spike-ins "
            f"in {FEWEST_CELLS} cells."
        )
        return None
    typical, limits = np.array(spreads).T
    if not limits.any():
        note(f"Technical noise: none, as the {counted(len(rows), 'spike-in')} vary no more than Poisson counts.")
        return None
    lowest, highest = f"{typical.min():.2g}", f"{typical.max():.2g}"
    added = lowest if lowest == highest else f"{lowest} to {highest}, by group,"
    note(
        f"Technical noise: overcounting adds {added} to the Fano factor of the typical spike-in, and up to "
        f"{limits.max():.2g} to that of others. A gene must vary more than that for a rate to be identified."
    )
    return SpikeInNoise(typical, limits, table.cell_groups)


def _is_apportioned(table: Dataset) -> bool:
    """Whether the blanks show that counts were shared out between two alleles. The user is told if they may."""
    blanks = examine_blanks(table)
    if not blanks.fall_with_depth:
        return False
    finding = f"Technical noise: blanks fall with a cell's depth (r = {blanks.correlation:.2f})"
    if blanks.fit_two_alleles:
        note(f"{finding}, as where counts were shared out between two alleles. The rates allow for that.")
    else:
        note(f"{finding}, but are too many to come from sharing counts between two active alleles, and are left out.")
    return blanks.fit_two_alleles
