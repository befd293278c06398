"""`burstfit fit`."""

from typing import Annotated, Any, Literal

import typer

import burstfit
from burstfit.cli import options as shared
from burstfit.cli.output import Output

ESSENTIAL = ("gene", "group", "status", "burst_frequency", "burst_size", "mean", "identified", "koff", "fit_p", "cells")


@shared.command(
    shared.READING,
    shared.HALF_LIFE,
    shared.COPIES,
    shared.PRIOR,
    shared.DRAWS,
    shared.BACKEND,
    shared.SAVING,
    shared.SHARD,
    shared.SCHEDULER,
    shared.SEED,
    shared.CI,
)
def fit(
    table: shared.TableArgument,
    model: Annotated[
        Literal["telegraph", "nb", "poisson"],
        typer.Option(help="nb is the limit of instant bursts; poisson does not burst."),
    ] = "telegraph",
    sampler: Annotated[
        Literal["auto", "importance"], typer.Option(help="auto picks the quickest that suits the model.")
    ] = "auto",
    sensitivity: Annotated[
        bool, typer.Option("--sensitivity", help="Add the estimates under a short-burst and a long-burst prior.")
    ] = False,
    **options: Any,
) -> Output:
    """Estimate each gene's burst frequency, size and duration, with intervals."""
    from burstfit.cli.fit_words import explain

    result = burstfit.fit(table, model=model, sampler=sampler, sensitivity=sensitivity, **options)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
