"""How each entry of the column `caution` reads in a table, a sentence and a figure."""

from typing import NamedTuple


class Caution(NamedTuple):
    """One reason why no rate of a gene is identified, although its intervals are narrow."""

    mark: str
    """What follows its rates in a terminal's table."""
    label: str
    """A few words for a footnote or a legend."""
    reason: str
    """A clause that follows `since`."""


POOR_FIT_MARK = "!"
CAUTIONS = {
    "poor_fit": Caution(POOR_FIT_MARK, "poor fit", "the model clearly fails"),
    "extrinsic": Caution(
        "~", "mostly extrinsic noise", "too much of the variation is shared with other genes or follows a covariate"
    ),
    "technical": Caution("#", "within technical noise", "the counts vary no more than spike-ins can"),
}
