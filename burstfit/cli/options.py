"""Options that several commands share, and the decorator that gives them to a command."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from burstfit.cli.messages import listening, say
from burstfit.cli.output import Output, write
from burstfit.options import DEFAULT_CI, DEFAULT_DRAWS, DEFAULT_MIN_CELLS, DEFAULT_SEED

TableArgument = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="Counts: CSV, TSV or text (also compressed), Parquet, xlsx, h5ad, a 10x folder or .h5; - is stdin.",
        readable=False,
    ),
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.", readable=False)]

type Shared = tuple[inspect.Parameter, ...]


def option(name: str, kind: Any, metavar: str | None, text: str, panel: str, default: Any = None) -> Shared:
    """One option, as a tuple, so that groups of them can be added."""
    flag = "--" + name.replace("_", "-")
    details = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, readable=False)
    annotation: Any = Annotated[kind | None if default is None else kind, details]
    return (inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation),)


_READ, MODEL_PANEL, _RUN, _OUT = "Reading the table", "Model", "Running and saving", "Output"

READING = (
    *option("gene", list[str], "NAME", "Only this gene; repeatable. Default: all.", _READ),
    *option("genes_file", list[Path], "FILE", "Only the genes listed in this file; repeatable.", _READ),
    *option("count", list[str], "COL", "A long table's count column; several become groups.", _READ),
    *option("genes_in", Literal["rows", "columns"], None, "A matrix's orientation, if it is in doubt.", _READ),
    *option("cell_info", Path, "FILE", "More columns about the cells, joined on their names.", _READ),
    *option("where", list[str], "COL=VALUE", "Keep only these cells; repeatable.", _READ),
    *option("by", str, "COL", "Take each group of cells separately.", _READ),
    *option("size_factor", str, "COL", "A column, or auto (the default), none or total.", _READ),
    *option("absent", Literal["zero", "missing"], None, "What a (cell, gene) pair without a row means.", _READ),
    *option("layer", str, "NAME", "The h5ad layer that holds the counts.", _READ),
    *option("sheet", str, "NAME", "The workbook's sheet.", _READ),
    *option("weight", str, "COL", "For a histogram: the column with the number of cells.", _READ),
    *option("min_cells", int, "N", "A gene with fewer cells is not fitted.", _READ, DEFAULT_MIN_CELLS),
)
HALF_LIFE = option("half_life", str, "HOURS|COL|FILE", "The mRNA's half-life; adds columns in hours.", _READ)
COPIES = option("copies", int, "N", "Independent gene copies behind each count; rates are per copy.", MODEL_PANEL)
PRIOR = option(
    "prior",
    list[str],
    "NAME=MEDIAN,LOGSD",
    "A log-normal prior for burst_frequency, burst_size or koff (for poisson, mean); repeatable.",
    MODEL_PANEL,
)
FLAT_PRIOR = (
    *option("flat_prior", bool, None, "Uniform priors on shape and p, for nb and nb-mixture.", MODEL_PANEL, False),
    *option("r_max", float, "R", "The flat prior's largest shape. Default: 20.", MODEL_PANEL),
)
DRAWS = option("draws", int, "N", "The effective number of posterior draws to reach.", MODEL_PANEL, DEFAULT_DRAWS)
BACKEND = option("backend", Literal["numba", "jax"], None, "What solves the telegraph model.", MODEL_PANEL, "numba")
SEED = option("seed", int, "N", "The same seed gives the same result.", _RUN, DEFAULT_SEED)
CI = option("ci", float, "P", "The probability inside the intervals.", _OUT, DEFAULT_CI)
SAVING = (
    *option("out", Path, "DIR", "The run's folder. Default: one under burstfit-runs/.", _RUN),
    *option("no_save", bool, None, "Write no run folder.", _RUN, False),
    *option("force", bool, None, "Replace the run that the folder holds.", _RUN, False),
    *option("jobs", int, "N", "Worker processes. Default: the CPUs that this process may use.", _RUN),
)
SCHEDULER = option("scheduler", str, "ADDRESS", "Run on the Dask cluster with this scheduler.", _RUN)
SHARD = option("shard", str, "I/N", "Do share I of N, for `burstfit merge`.", _RUN)

_FORMAT = option(
    "format", Literal["table", "tsv", "csv", "json"], None, "Default: table on a terminal, otherwise tsv.", _OUT
)
_QUIET = option("quiet", bool, None, "No notes or progress on stderr.", _OUT, False)


def command(*shared: Shared, prints: bool = True) -> Callable[[Callable[..., Output | None]], Callable[..., None]]:
    """Add shared options to a command, which gets them as `**options`, named as in the Python API; print its output."""

    def decorate(function: Callable[..., Output | None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(**options: Any) -> None:
            style, quiet = options.pop("format", None), options.pop("quiet")
            if "no_save" in options:
                options["save"] = not options.pop("no_save")
            with listening(quiet):
                output = function(**options)
            if output is not None and write(output, style) and not quiet and (style == "table" or sys.stdout.isatty()):
                for remark in output.remarks():
                    say(remark)

        own = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters = [*own, *(p for group in shared for p in group), *(_FORMAT if prints else ()), *_QUIET]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
