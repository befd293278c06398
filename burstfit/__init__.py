"""Posteriors for transcriptional bursting from mRNA counts per cell.

There is one function for each command, whose `help` explains every option:

    result = burstfit.fit("examples/counts.csv", gene="Bursty")
    result.table

Each is imported on first use, so that `burstfit --help` and Tab completion load no numerical library. The names and
their homes are listed in `__init__.pyi`, which type checkers read too.
"""

import os

import lazy_loader

__version__ = "0.2.0"

# Arrow's own pool reserves a gigabyte of address space, which clusters count against a job's limit. Arrow reads this
# as pandas imports it; `pyarrow.set_memory_pool` would not reach all of its functions.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
