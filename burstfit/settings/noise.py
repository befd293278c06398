"""The options about what makes counts vary besides bursting and cell size."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from burstfit.settings.base import Option, Panel, between
from burstfit.settings.reading import ONLY_NAMED_SPIKE_INS, TableSettings

DEFAULT_OUTLIER_SHARE = 0.001

_noise = partial(Option, panel=Panel.NOISE)


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(TableSettings):
    """For a command that fits counts. An option that is None has its default, which `plain` makes off."""

    outliers: Annotated[
        float | None,
        _noise(
            f"The most that the share of outlying cells is expected to be; 0 for none. "
            f"Default: {DEFAULT_OUTLIER_SHARE}.",
            "SHARE",
            check=between(0, 0.05),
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
    def outlier_share(self) -> float:
        if self.outliers is not None:
            return self.outliers
        return 0.0 if self.plain else DEFAULT_OUTLIER_SHARE
