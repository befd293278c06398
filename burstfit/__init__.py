"""Posteriors for transcriptional bursting from mRNA counts per cell.

There is one function for each command, and `read_counts`. They are imported on first use, so that `burstfit --help`
and Tab completion load no numerical library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "BurstfitError": "errors",
    "InputError": "errors",
    "UsageError": "errors",
    "Result": "runs.result",
    "Telegraph": "inference.pymc.distribution",
    "compare": "commands.compare.run",
    "design": "commands.design.run",
    "diff": "commands.diff.run",
    "fit": "commands.fit.run",
    "hier": "commands.hier.run",
    "nb_map": "commands.pmf.nb_map",
    "plot": "plots",
    "pmf": "commands.pmf.run",
    "simulate": "commands.simulate.run",
    "load": "runs.result",
    "merge": "runs.merge",
    "read_counts": "io",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'burstfit' has no attribute {name!r}")
    return getattr(import_module(f"burstfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
