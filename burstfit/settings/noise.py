"""The options about what makes counts vary besides bursting and cell size."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

from burstfit.errors import UsageError
from burstfit.settings.base import Option, Panel, between
from burstfit.settings.reading import ONLY_NAMED_SPIKE_INS, Adjust, TableSettings

DEFAULT_OUTLIER_SHARE = 0.001
MOST_FACTORS = 30

_noise = partial(Option, panel=Panel.NOISE)


def _check_extrinsic(subject: str, value: object) -> None:
    if str(value) not in ("auto", "none", *map(str, range(MOST_FACTORS + 1))):
        raise UsageError(f"{subject} is {value!r:.60}; give auto, none, or a number of factors up to {MOST_FACTORS}.")


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(TableSettings):
    """For a command that fits counts. An option that is None has its default, which `plain` makes off."""

    extrinsic: Annotated[
        str | int | None,
        _noise(
            "Factors that genes share, such as cell type or state, whose effects are taken out. "
            "Default: auto, as many as a table of 100 genes or more shows; none without size factors.",
            "auto|none|N",
            check=_check_extrinsic,
            parsed_as=str,
        ),
    ] = None
    adjust: Adjust = None
    outliers: Annotated[
        float | None,
        _noise(
            f"The most that the share of outlying cells is expected to be; 0 for none. "
            f"Default: {DEFAULT_OUTLIER_SHARE}.",
            "SHARE",
            check=between(0, 0.05),
        ),
    ] = None
    technical: Annotated[
        str | None,
        _noise(
            "Allow for the noise that spike-ins show, and that of allele counts whose blanks fall with depth. "
            "Default: auto.",
            choices=("auto", "none"),
        ),
    ] = None
    plain: Annotated[
        bool,
        _noise("The textbook model, in which cells differ in size alone: the options above default to off."),
    ] = False

    def reading_options(self) -> dict[str, Any]:
        """The reading options that were given. In the textbook model, spike-ins are genes unless they are named."""
        defaults = {"spike_ins": ONLY_NAMED_SPIKE_INS} if self.plain else {}
        return defaults | super().reading_options()

    @property
    def factor_number(self) -> int | None:
        """How many extrinsic factors were asked for. None leaves it to the table."""
        if self.extrinsic is None or self.extrinsic == "auto":
            return None
        return 0 if self.extrinsic == "none" else int(self.extrinsic)

    @property
    def seeks_technical_noise(self) -> bool:
        return not self.plain if self.technical is None else self.technical == "auto"

    splitting_option: ClassVar[str] = "by"
    """The option to suggest where the factors follow a column of labels."""

    @property
    def outlier_share(self) -> float:
        if self.outliers is not None:
            return self.outliers
        return 0.0 if self.plain else DEFAULT_OUTLIER_SHARE
