"""`burstfit plot`, and the option `--plot` of other commands."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Annotated

from burstfit.settings import Option, Panel, Role, Settings

_figure = partial(Option, panel=Panel.FIGURE, role=Role.RUN)
_LONGEST_NAME = 60
"""Of a gene or group within a file's name, in characters."""
_HASH_LENGTH = 6


@dataclass(frozen=True, kw_only=True)
class FigureSettings(Settings):
    """For the commands that save no run to draw later."""

    plot: Annotated[Path | None, _figure("Also draw it, as .png, .svg or .pdf.", "FILE", panel=Panel.OUTPUT)] = None


@dataclass(frozen=True, kw_only=True)
class PlotSettings(Settings):
    """Draw a saved run, as PNG, SVG or PDF."""

    run: Annotated[Path, _figure("A run's folder.", "RUN")] = field(kw_only=False)
    gene: Annotated[str | None, _figure("Draw this gene of a run that has several.", "NAME")] = None
    group: Annotated[str | None, _figure("Draw only this group.", "NAME")] = None
    out: Annotated[Path | None, _figure("A .png, .svg or .pdf file. Default: a PNG in the run's folder.", "FILE")] = (
        None
    )


def plot(settings: PlotSettings) -> None:
    from burstfit.runs.result import load

    result = load(settings.run)
    out = settings.out or settings.run / _file_name(settings.gene, settings.group)
    figures(out).plot(result, settings.gene, out, group=settings.group)


def figures(out: Path) -> ModuleType:
    """`burstfit.plots`, once it is clear that a figure can go to `out`."""
    keep_font_list()
    from burstfit import plots
    from burstfit.runs.exports import FIGURE

    FIGURE.checked(out)
    return plots


def keep_font_list() -> None:
    """Before matplotlib is imported: with a read-only home, it would warn and list the fonts afresh on every run."""
    from burstfit.simd.cache import cache_folder

    os.environ.setdefault("MPLCONFIGDIR", str(cache_folder() / "matplotlib"))


def _file_name(gene: str | None, group: str | None) -> str:
    """`figure.png`, `figure-GENE.png` or `figure-GENE-in-GROUP.png`."""
    of_gene = "" if gene is None else f"-{_safe(gene)}"
    in_group = "" if group is None else f"-in-{_safe(group)}"
    return f"figure{of_gene}{in_group}.png"


def _safe(name: str) -> str:
    """For a file's name on any system. A name that had to be changed gets a hash, so `a/b` and `a:b` stay apart."""
    safe = re.sub(r"[^A-Za-z0-9._-]+", "_", name)[:_LONGEST_NAME]
    if safe == name:
        return name
    return f"{safe}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:_HASH_LENGTH]}"
