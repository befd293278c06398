"""`burstfit plot`, and the option `--plot` of other commands."""

import hashlib
import os
import re
from pathlib import Path
from types import ModuleType
from typing import Any

from burstfit.cli.options import RunArgument, command, option

PLOT = option("plot", Path, "FILE", "Also draw it, as .png, .svg or .pdf.", "Output")
_PANEL = "The figure"
_OWN = (
    *option("gene", str, "NAME", "Draw this gene of a run that has several.", _PANEL),
    *option("group", str, "NAME", "Draw only this group.", _PANEL),
    *option("out", Path, "FILE", "A .png, .svg or .pdf file. Default: a PNG in the run's folder.", _PANEL),
)


@command(_OWN, prints=False)
def plot(run: RunArgument, **options: Any) -> None:
    """Draw a saved run, as PNG, SVG or PDF."""
    from burstfit.runs.result import load

    result, gene, group = load(run), options["gene"], options["group"]
    out = options["out"] or run / _file_name(gene, group)
    figures(out).plot(result, gene, out, group=group)


def figures(out: Path) -> ModuleType:
    """`burstfit.plots`, once it is clear that a figure can go to `out`."""
    from burstfit.simd.cache import cache_folder

    # With a read-only home, matplotlib would warn and list the system's fonts afresh on every run.
    os.environ.setdefault("MPLCONFIGDIR", str(cache_folder() / "matplotlib"))
    from burstfit import plots
    from burstfit.plots.page import figure_file

    figure_file(out)
    return plots


def _file_name(gene: str | None, group: str | None) -> str:
    """Safe on any system. A name that had to be changed gets a hash, so that `a/b` and `a:b` stay apart."""
    parts = ["figure"]
    for prefix, name in (("", gene), ("in-", group)):
        if name is not None:
            safe = re.sub(r"[^A-Za-z0-9._-]+", "_", name)[:60]
            mark = "" if safe == name else "-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:6]
            parts.append(prefix + safe + mark)
    return "-".join(parts) + ".png"
