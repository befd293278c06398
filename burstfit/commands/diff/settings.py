"""The options of `diff`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.settings import Option, Panel, Role, probability
from burstfit.settings import sampling as shared
from burstfit.settings.base import declarations
from burstfit.settings.noise import NoiseSettings
from burstfit.settings.reading import Annotations, Counts, Names, TableSettings
from burstfit.settings.running import ClusterSettings

_comparing = partial(Option, panel=Panel.COMPARING)

FOR_EACH_TABLE = ("sheet", "layer", "genome", "cell_info", "weight")
"""The reading options that may be given twice: first for table A, and then for table B."""


def _for_each_table(keyword: str) -> Option:
    """One of `FOR_EACH_TABLE` as other commands declare it, but for taking two values."""
    (usual,) = (own.option for own in declarations(TableSettings) if own.name == keyword)
    parsed_as = list[Path] if usual.parsed_as is Path else list[str]
    return replace(usual, help=f"{usual.help} One for both tables, or one for each.", parsed_as=parsed_as)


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
    control: Annotated[
        str | float | None,
        _comparing("Compare every other group of `by` or `count` with this one.", "LEVEL", parsed_as=str),
    ] = None
    within: Annotated[
        str | None,
        _comparing("Make the same comparison in each cell type, or other value of this column.", "COL"),
    ] = None
    replicate: Annotated[
        str | None,
        _comparing(
            "The column that names each cell's donor, mouse or dish; or none. A name on both sides is a pair. "
            "auto, the default, takes a column that is named like donor, patient, mouse, replicate, sample or batch.",
            "auto|none|COL",
        ),
    ] = None
    fdr: Annotated[
        float,
        _comparing(
            "The share of each kind of call that may be false, in each comparison.", "P", check=probability(0.05)
        ),
    ] = 0.05
    permute: Annotated[
        bool, _comparing("Shuffle the replicates' labels, or else the cells', to see how many calls chance makes.")
    ] = False
    no_centring: Annotated[bool, _comparing("Take the size factors as given, with no search for depth.")] = False
    sheet: Annotated[Names | None, _for_each_table("sheet")] = None  # type: ignore[assignment]
    layer: Annotated[Names | None, _for_each_table("layer")] = None  # type: ignore[assignment]
    genome: Annotated[Names | None, _for_each_table("genome")] = None  # type: ignore[assignment]
    cell_info: Annotated[Annotations | Sequence[Annotations] | None, _for_each_table("cell_info")] = None
    weight: Annotated[Names | None, _for_each_table("weight")] = None  # type: ignore[assignment]
    copies: shared.Copies = None
    capture: shared.NoCapture = None
    prior: shared.Priors = None
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    min_cells: shared.MinCells = shared.DEFAULT_MIN_CELLS
    seed: shared.Seed = shared.DEFAULT_SEED
    ci: shared.Ci = shared.DEFAULT_CI

    splitting_option: ClassVar[str] = "within"

    def check(self) -> None:
        super().check()
        if self.control is not None and self.table_b is not None:
            raise UsageError(
                f"Of two tables, the first is the control already. Leave out {option('control')}, or give one table."
            )
        if self.control is not None and self.groups is not None:
            raise UsageError(
                f"{option('control')} compares every other group, and {option('groups')} only two. Give one of them; "
                f"{option('where')} can leave groups out."
            )
        if self.table_b is not None and (self.groups is not None or self.by is not None):
            raise UsageError(
                f"Two tables are the two conditions already. Leave out {option('by')} and {option('groups')}, "
                "or give one table."
            )
        for keyword in FOR_EACH_TABLE:
            given = len(self._values(keyword))
            if given > (1 if self.table_b is None else 2):
                raise UsageError(
                    f"{option(keyword)} has {given} values. Give one, or else two tables and one for each; "
                    "the two may be the same file."
                )

    @property
    def design_columns(self) -> tuple[str, ...]:
        """The columns about cells that `within` and `replicate` name."""
        replicate = None if self.replicate in ("auto", "none") else self.replicate
        return tuple(name for name in (self.within, replicate) if name is not None)

    def options_of_table(self, position: int) -> dict[str, Any]:
        """The reading options that were given for table A, at position 0, or for table B."""
        options = {name: value for name, value in self.reading_options().items() if name not in FOR_EACH_TABLE}
        for keyword in FOR_EACH_TABLE:
            values = self._values(keyword)
            if values:
                options[keyword] = values[position] if len(values) > 1 else values[0]
        return options

    def _values(self, keyword: str) -> Sequence[Any]:
        """All the values of one of `FOR_EACH_TABLE`."""
        given = getattr(self, keyword)
        if given is None:
            return []
        return given if isinstance(given, list | tuple) else [given]
