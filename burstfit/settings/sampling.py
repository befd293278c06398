"""Options about models, priors and sampling that several commands have. Each is an annotation for a field."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from burstfit.errors import UsageError, require_between
from burstfit.messages import option
from burstfit.models import BACKENDS, MAX_COPIES, MODELS, require_model
from burstfit.settings.base import Option, Panel, Role, between, probability

DEFAULT_SEED = 1
DEFAULT_DRAWS = 1000
DEFAULT_CI = 0.89
DEFAULT_MIN_CELLS = 10

check_draws = between(100, 200_000)


def check_capture(subject: str, share: float) -> None:
    """The check of a share of molecules that is detected."""
    if not 0 < share <= 1:
        raise UsageError(f"{subject} is {share:g}; give the share of molecules detected, above 0 and at most 1.")


def _refuse_capture(subject: str, share: float) -> None:
    raise UsageError(
        f"{subject} only rescales burst sizes, so neither odds nor fold changes depend on it. Leave it out; "
        f"`burstfit fit` with {option('capture', share)} gives burst sizes in real molecules."
    )


def _copies_or_column(given: Any) -> int | str | None:
    """A whole number of copies, however it was written, or else a column's name."""
    if given is None:
        return None
    try:
        number = float(given)
    except (TypeError, ValueError):
        if isinstance(given, str):
            return given
        number = math.nan
    if not number.is_integer():
        raise UsageError(f"{option('copies')} is {given!r:.60}; give a whole number.")
    return int(number)


def _one_number_of_copies(given: Any) -> int | None:
    copies = _copies_or_column(given)
    if isinstance(copies, str):
        raise UsageError(
            f"{option('copies')} is {copies!r}; give one number for all cells. Only fit and compare solve each number "
            "of copies apart, and so take a column."
        )
    return copies


def _check_copies(subject: str, copies: int | str) -> None:
    if not isinstance(copies, str):
        require_between(subject, copies, 1, MAX_COPIES)


_MODEL_SUMMARIES = "; ".join(f"{name}: {listed.summary}" for name, listed in MODELS.items())
ModelName = Annotated[
    str,
    Option(
        f"{_MODEL_SUMMARIES}; or a TOML file with your own promoter.",
        "NAME|FILE",
        check=require_model,
        suggestions=MODELS,
    ),
]
ModelOrDefault = Annotated[
    str | None,
    Option(
        f"{_MODEL_SUMMARIES}; or a TOML file with your own promoter. Default: telegraph, or nb with `nascent`.",
        "NAME|FILE",
        check=require_model,
        suggestions=MODELS,
    ),
]
Copies = Annotated[
    int | None,
    Option(
        "Independent gene copies behind each count; rates are per copy.",
        "N",
        check=_check_copies,
        parsed_as=str,
        convert=_one_number_of_copies,
    ),
]
CopiesOrColumn = Annotated[
    int | str | None,
    Option(
        "Independent gene copies behind each count, or a column with each cell's; rates are per copy.",
        "N|COL",
        check=_check_copies,
        parsed_as=str,
        convert=_copies_or_column,
    ),
]
Compensation = Annotated[
    bool,
    Option("With a column of `copies`: let the burst frequency change by replication_fold where there are more."),
]
Priors = Annotated[
    Mapping[str, tuple[float, float]] | str | Sequence[str] | None,
    Option(
        "A log-normal prior for one of the model's parameters, such as koff=100,0.5; repeatable.",
        "NAME=MEDIAN,LOGSD",
        parsed_as=list[str],
        python_help="Also a mapping, such as {'koff': (100, 0.5)}.",
    ),
]
FlatPrior = Annotated[bool, Option("Uniform priors on shape and p, for the models of instant bursts.")]
RMax = Annotated[
    float | None,
    Option("The largest shape under `flat_prior`. Default: 20.", "R", check=between(0.01, 1_000_000)),
]
Capture = Annotated[
    float | None,
    Option(
        "The share of molecules detected in the average cell; adds burst size in real molecules.",
        "SHARE",
        check=check_capture,
    ),
]
NoCapture = Annotated[
    float | None,
    Option("Refused, since no result here depends on it.", role=Role.RUN, check=_refuse_capture, hidden=True),
]
Draws = Annotated[int, Option("The effective number of posterior draws to reach.", "N", check=check_draws)]
Backend = Annotated[str, Option("What solves the telegraph model.", choices=BACKENDS)]
MinCells = Annotated[
    int,
    Option("A gene with fewer cells is not fitted.", "N", Panel.READING, check=between(1, 10**9)),
]
Seed = Annotated[int, Option("The same seed gives the same result.", "N", Panel.RUNNING)]
Ci = Annotated[float, Option("The probability inside the intervals.", "P", Panel.OUTPUT, check=probability(0.95))]
