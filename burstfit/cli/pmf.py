"""`burstfit pmf`, which with `--nb-map` is the Python function `nb_map`."""

from dataclasses import dataclass
from typing import Annotated

from burstfit.cli.options import TypedOptions
from burstfit.cli.output import Output
from burstfit.cli.plot import FigureSettings, figures
from burstfit.commands.pmf.settings import NbMapSettings, PmfSettings
from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.settings import Option, Panel, Settings
from burstfit.settings.base import declarations


@dataclass(frozen=True, kw_only=True)
class MapChoice(Settings):
    """Which of its two tables the command prints."""

    nb_map: Annotated[bool, Option("Print its distance from the telegraph over kon and koff.", panel=Panel.MAP)] = False


def pmf(
    distribution: PmfSettings, choice: MapChoice, mapping: NbMapSettings, figure: FigureSettings, typed: TypedOptions
) -> Output:
    if choice.nb_map:
        _refuse_any(PmfSettings, typed, f"does not go with {option('nb_map')}; leave it out")
        return _map(mapping, figure)
    _refuse_any(NbMapSettings, typed, f"needs {option('nb_map')}")
    return _distribution(distribution, figure)


def _refuse_any(unused: type[Settings], typed: TypedOptions, fault: str) -> None:
    """Refuse an option of the table that is not being printed."""
    for declared in declarations(unused):
        if declared.name in typed:
            raise UsageError(f"{option(declared.name)} {fault}.")


def _distribution(settings: PmfSettings, figure: FigureSettings) -> Output:
    from burstfit.commands.pmf.run import run_pmf

    if figure.plot:
        figures(figure.plot)
    frame = run_pmf(settings)
    if figure.plot:
        from burstfit.plots.distributions import pmf_figure

        pmf_figure(settings, figure.plot)
    return Output.of_frame(frame)


def _map(settings: NbMapSettings, figure: FigureSettings) -> Output:
    from burstfit.commands.pmf.nb_map import CLOSE, run_nb_map

    if figure.plot:
        figures(figure.plot)
    frame = run_nb_map(settings)
    if figure.plot:
        from burstfit.plots.distributions import plot_nb_map

        plot_nb_map(frame, figure.plot)
    share = (frame["tv_distance"] < CLOSE).mean()
    remark = f"The negative binomial is within {CLOSE} of the telegraph on {share:.0%} of this grid."
    return Output.of_frame(frame, lambda: [remark])
