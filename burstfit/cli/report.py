"""`burstfit report`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from burstfit.cli.plot import keep_font_list
from burstfit.settings import Option, Panel, Role, Settings


@dataclass(frozen=True, kw_only=True)
class ReportSettings(Settings):
    """Write a saved run as one web page, to search and to send on. It works offline."""

    run: Annotated[Path, Option("A run's folder.", "RUN", Panel.OUTPUT, Role.RUN)] = field(kw_only=False)
    out: Annotated[
        Path | None, Option("An .html file. Default: report.html in the run's folder.", "FILE", Panel.OUTPUT, Role.RUN)
    ] = None


def report(settings: ReportSettings) -> None:
    keep_font_list()
    from burstfit import webpage

    webpage.report(settings.run, settings.out)
