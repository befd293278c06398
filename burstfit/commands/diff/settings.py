"""The options of `diff`."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.settings import Option, Panel, Role, probability
from burstfit.settings import sampling as shared
from burstfit.settings.noise import NoiseSettings
from burstfit.settings.reading import Counts, Names
from burstfit.settings.running import ClusterSettings

_comparing = partial(Option, panel=Panel.COMPARING)


@dataclass(frozen=True, kw_only=True)
class DiffSettings(NoiseSettings, ClusterSettings):
    """Say whether two conditions, cell types or alleles differ in burst frequency or in burst size.

    The conditions are two tables, or two groups of one table. Each follows the telegraph model.

    Returns:
        A `Result`, whose `table` has a row for each gene. Fold changes are B over A.

    Example:
        result = burstfit.diff("examples/control.csv", "examples/treated.csv", fdr=0.01)
        result.table[["gene", "call", "frequency_log2fc", "size_log2fc"]]
    """

    table_b: Annotated[
        Counts | None,
        _comparing("Condition B, where each has a table of its own.", "[TABLE_B]", role=Role.INPUT, parsed_as=Path),
    ] = field(default=None, kw_only=False)
    groups: Annotated[
        Names | None,
        _comparing("The two groups of `by` or `count`. Fold changes are B over A.", "A,B", parsed_as=str),
    ] = None
    fdr: Annotated[
        float,
        _comparing("The share of each kind of call that may be false.", "P", check=probability(0.05)),
    ] = 0.05
    permute: Annotated[bool, _comparing("Shuffle the cells' labels, to see how many calls chance makes.")] = False
    no_centring: Annotated[bool, _comparing("Take the size factors as given, with no search for depth.")] = False
    copies: shared.Copies = None
    capture: shared.NoCapture = None
    prior: shared.Priors = None
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    min_cells: shared.MinCells = shared.DEFAULT_MIN_CELLS
    seed: shared.Seed = shared.DEFAULT_SEED
    ci: shared.Ci = shared.DEFAULT_CI

    def check(self) -> None:
        super().check()
        if self.table_b is not None and (self.groups is not None or self.by is not None):
            raise UsageError(
                f"Two tables are the two conditions already. Leave out {option('by')} and {option('groups')}, "
                "or give one table."
            )
