"""`simulate`: one cell's history with its ON periods, beside a snapshot of many cells."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstfit.commands.rates import lifetimes_per_unit, under_keywords
from burstfit.commands.simulate.run import run_simulate, simulated_model, true_rates
from burstfit.commands.simulate.settings import SimulateSettings
from burstfit.kinetics.promoter import Promoter
from burstfit.messages import counted
from burstfit.models.base import Model, RateValues
from burstfit.plots.distributions import rates_in_words
from burstfit.plots.page import Page, drawn
from burstfit.plots.replicas import Bins
from burstfit.plots.style import BLUE, INK, ORANGE, whole_numbers
from burstfit.readable.labels import COUNT, typeset
from burstfit.settings import FilePath

_BURSTS = 12
"""By default a cell is followed for about so many bursts, within the next three limits."""
_FEWEST_LIFETIMES = 10.0
_MOST_LIFETIMES = 1e5
_MOST_EVENTS = 500_000
_MOST_VECTOR_EVENTS = 20_000
"""A longer history is drawn in pixels, to keep SVG and PDF files small."""
_MOST_EDGED_PERIODS = 400


def plot_simulation(table: pd.DataFrame, out: FilePath | None = None, **options: Any) -> Figure:
    """Draw a simulation: its first gene, at its last time.

    The table is either one cell's history or a snapshot of many, and the other is simulated at the same rates. A model
    without a promoter, or with a stimulus, has only the snapshot.

    Args:
        table: What `burstfit.simulate(**options)` returned.
        out: A .png, .svg or .pdf file to save the figure in.
        options: The keywords that `burstfit.simulate` was given.

    Example:
        rates = {"kon": 0.5, "koff": 10, "ksyn": 105}
        plot_simulation(burstfit.simulate(**rates), "cell.png", **rates)
    """
    return simulation_figure(table, SimulateSettings(**options), out)


def simulation_figure(table: pd.DataFrame, settings: SimulateSettings, out: FilePath | None) -> Figure:
    """`plot_simulation`, from the settings that made the table."""
    with drawn(out) as page:
        model = simulated_model(settings)
        first_gene_only = replace(settings, genes=1) if settings.genes else settings
        ((gene, rates),) = true_rates(model, first_gene_only).items()
        page.remarks.append(rates_in_words(model, rates))
        if model.stimulus:
            last_time = table["time"].max()
            page.title = f"Simulated counts at {typeset(last_time)} {settings.time_unit}"
            _draw_snapshot(page, table[(table["gene"] == gene) & (table["time"] == last_time)])
        elif model.has_promoter:
            page.title = "One cell in time, and many cells at once"
            _draw_both(page, *_history_and_snapshot(table, gene, model, rates, settings), settings)
        else:
            page.title = "Simulated counts"
            _draw_snapshot(page, table[table["gene"] == gene])
        if settings.genes:
            page.title = f"Simulated: {gene}"
    return page.figure


def _history_and_snapshot(
    table: pd.DataFrame, gene: str, model: Model, rates: RateValues, settings: SimulateSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One of the two comes from `table`, and the other is simulated."""
    same_gene = SimulateSettings(
        model=settings.model,
        rate=under_keywords(rates),
        copies=settings.copies,
        start=settings.start,
        time_unit=settings.time_unit,
        half_life=settings.half_life,
        seed=settings.seed,
    )
    if settings.trajectory is not None:
        at_its_end = settings.trajectory if settings.start else None
        return table, run_simulate(replace(same_gene, times=at_its_end, cells=settings.cells))
    snapshot = table[table["gene"] == gene]
    per_unit = lifetimes_per_unit(settings.time_unit, settings.half_life)
    usual, longest = _lifetimes_to_follow(model.promoter(rates), model.copies)
    duration = usual / per_unit
    if "time" in snapshot:
        last_time = snapshot["time"].max()
        snapshot = snapshot[snapshot["time"] == last_time]
        duration = last_time or duration
    return run_simulate(replace(same_gene, trajectory=min(duration, longest / per_unit))), snapshot


def _lifetimes_to_follow(promoter: Promoter, copies: int) -> tuple[float, float]:
    """A round time that shows several bursts, and the longest time whose events can be drawn."""
    flows = promoter.switching * promoter.stationary
    burst_rate = flows[promoter.shows_site][:, ~promoter.shows_site].sum()
    usual = float(f"{max(_BURSTS / burst_rate, _FEWEST_LIFETIMES):.1g}")
    event_rate = copies * (2 * promoter.mean + flows.sum())
    return min(usual, _MOST_LIFETIMES), _MOST_EVENTS / event_rate


def _draw_both(page: Page, history: pd.DataFrame, snapshot: pd.DataFrame, settings: SimulateSettings) -> None:
    """The history, and on the same axis of counts the snapshot's histogram."""
    left, right = page.panels(page.bands(2.5)[0], 2, width_ratios=(3.5, 1))
    unit = settings.time_unit
    _draw_history(left, history, settings.copies or 1)
    left.set(xlabel=f"Time ({'mRNA lifetimes' if unit == 'lifetimes' else unit})", ylabel=COUNT, title="One cell")
    counts = snapshot["count"].to_numpy()
    bins = Bins.up_to(max(counts.max(), history["count"].max()), len(counts))
    cells = bins.histogram(bins.below(counts))
    right.stairs(cells, bins.edges - 0.5, orientation="horizontal", fill=True, color=BLUE, alpha=0.7)
    when = f"\nat {typeset(snapshot['time'].max())} {unit}" if "time" in snapshot else ""
    right.set(xlabel="Cells", title=counted(len(counts), "cell") + when)
    for axes in (left, right):
        axes.set_ylim(-0.5, bins.top + 0.5)
        whole_numbers(axes, "y")
    whole_numbers(right, "x")
    right.tick_params(labelleft=False)


def _draw_snapshot(page: Page, snapshot: pd.DataFrame) -> None:
    """The histogram alone."""
    (axes,) = page.panels(page.bands(2.5)[0], 1)
    counts = snapshot["count"].to_numpy()
    bins = Bins.up_to(counts.max(), len(counts))
    axes.stairs(bins.histogram(bins.below(counts)), bins.edges - 0.5, fill=True, color=BLUE, alpha=0.7)
    axes.set(xlabel=COUNT, ylabel="Cells", title=counted(len(counts), "cell"))
    whole_numbers(axes, "x")
    whole_numbers(axes, "y")


def _draw_history(axes: Axes, history: pd.DataFrame, copies: int) -> None:
    """The count in time, over a layer of shade for each active site."""
    times = history["time"].to_numpy()
    sites = history["site"].to_numpy()
    look: dict[str, Any] = {"rasterized": len(times) > _MOST_VECTOR_EVENTS, "snap": False}
    axes.plot(times, history["count"], drawstyle="steps-post", color=INK, linewidth=0.7, label="Molecules", **look)
    for active in range(1, copies + 1):
        changes = np.flatnonzero(np.diff(sites[:-1] >= active, prepend=False, append=False))
        begins, ends = times[changes].reshape(-1, 2).T
        axes.broken_barh(
            list(zip(begins, ends - begins, strict=True)),
            (0, 1),
            transform=axes.get_xaxis_transform(),
            label="Promoter ON" if copies == 1 else "Promoters ON (darker for more)",
            color=ORANGE,
            alpha=0.5 / copies**0.7,
            # An edge keeps the briefest period visible, but among very many it would shade everything.
            linewidth=0.3 if len(begins) <= _MOST_EDGED_PERIODS else 0,
            zorder=0,
            **look,
        )
    axes.set_xlim(0, times[-1])
