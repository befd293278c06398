"""`burstfit simulate`."""

from burstfit.cli.output import Output
from burstfit.cli.plot import FigureSettings, figures
from burstfit.commands.simulate.settings import SimulateSettings


def simulate(settings: SimulateSettings, figure: FigureSettings) -> Output:
    from burstfit.commands.simulate.run import run_simulate

    if figure.plot:
        figures(figure.plot)
    frame = run_simulate(settings)
    if figure.plot:
        from burstfit.plots.simulation import simulation_figure

        simulation_figure(frame, settings, figure.plot)
    return Output.of_frame(frame)
