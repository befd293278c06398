"""`simulate`: one cell's history with its ON periods, beside a snapshot of many cells."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstfit.commands.rates import in_lifetimes
from burstfit.commands.simulate.run import simulate, true_rates
from burstfit.commands.simulate.settings import DEFAULT_CELLS
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.messages import counted
from burstfit.plots.distributions import given_rates, in_words
from burstfit.plots.page import drawn
from burstfit.plots.replicas import Bins
from burstfit.plots.style import BLUE, INK, ORANGE, whole_numbers
from burstfit.plots.words import COUNT, number
from burstfit.settings import FilePath
from burstfit.settings.sampling import DEFAULT_SEED

_BURSTS, _FEWEST_LIFETIMES, _MOST_EVENTS = 12, 10.0, 500_000
_MOST_VECTOR_EVENTS, _MOST_PERIODS = 20_000, 400


def plot_simulation(table: pd.DataFrame, out: FilePath | None = None, **options: Any) -> Figure:
    """The figure of `table`, which is `burstfit.simulate(**options)`; of its first gene and its last time.

    The table is either the history or the snapshot, and the other is simulated at the same rates.
    """
    with drawn(out) as page:
        seed, genes = options.get("seed", DEFAULT_SEED), options.get("genes")
        name, rates = next(iter(true_rates(given_rates(options), genes and 1, options.get("capture", 1), seed).items()))
        history, snapshot = _both(table, name, rates, options)
        counts = snapshot["count"].to_numpy()
        page.title = f"Simulated: {name}" if genes else "One cell in time, and many cells at once"
        page.remarks.append(in_words(rates, options.get("copies")))
        left, right = page.panels(page.bands(2.5)[0], 2, width_ratios=(3.5, 1))
        unit = options.get("time_unit", "lifetimes")
        _draw_history(left, history, options.get("copies") or 1)
        left.set(xlabel=f"Time ({'mRNA lifetimes' if unit == 'lifetimes' else unit})", ylabel=COUNT, title="One cell")
        bins = Bins.up_to(max(counts.max(), history["count"].max()), len(counts))
        numbers = bins.histogram(bins.below(counts))
        right.stairs(numbers, bins.edges - 0.5, orientation="horizontal", fill=True, color=BLUE, alpha=0.7)
        when = f"\nat {number(snapshot['time'].max())} {unit}" if "time" in snapshot else ""
        right.set(xlabel="Cells", title=counted(len(counts), "cell") + when)
        for axes in (left, right):
            axes.set_ylim(-0.5, bins.top + 0.5)
            whole_numbers(axes, "y")
        whole_numbers(right, "x")
        right.tick_params(labelleft=False)
    return page.figure


def _both(table: pd.DataFrame, gene: str, rates: Rates, options: dict[str, Any]) -> list[pd.DataFrame]:
    """The history, and the snapshot."""
    kept = ("copies", "start", "time_unit", "half_life", "seed")
    same: dict[str, Any] = rates._asdict() | {name: options[name] for name in kept if options.get(name) is not None}
    if (duration := options.get("trajectory")) is not None:
        cells = options.get("cells", DEFAULT_CELLS)
        return [table, simulate(**same, times=duration if "start" in same else None, cells=cells)]
    table = table[table["gene"] == gene]
    unit = in_lifetimes("--times", np.ones(1), same.get("time_unit", "lifetimes"), same.get("half_life"))[0]
    cycle = 1 / rates.kon + 1 / rates.koff
    longest = _MOST_EVENTS / (same.get("copies", 1) * 2 * (rates.mean + 1 / cycle))
    duration = min(float(f"{max(_BURSTS * cycle, _FEWEST_LIFETIMES):.1g}"), longest, 1e5) / unit
    if "time" in table:
        table = table[table["time"] == table["time"].max()]
        duration = min(table["time"].max() or duration, longest / unit)
    return [simulate(**same, trajectory=duration), table]


def _draw_history(axes: Axes, history: pd.DataFrame, copies: int) -> None:
    times, sites = history["time"].to_numpy(), history["site"].to_numpy()
    look: dict[str, Any] = {"rasterized": len(times) > _MOST_VECTOR_EVENTS, "snap": False}
    axes.plot(times, history["count"], drawstyle="steps-post", color=INK, linewidth=0.7, label="Molecules", **look)
    for active in range(1, copies + 1):
        spans = times[np.flatnonzero(np.diff(sites[:-1] >= active, prepend=False, append=False))].reshape(-1, 2)
        spans[:, 1] -= spans[:, 0]
        # An edge keeps the briefest period visible, but among very many it would shade everything.
        look |= {"color": ORANGE, "alpha": 0.5 / copies**0.7, "linewidth": 0.3 * (len(spans) <= _MOST_PERIODS)}
        label = "Promoter ON" if copies == 1 else "Promoters ON (darker for more)"
        axes.broken_barh(spans.tolist(), (0, 1), transform=axes.get_xaxis_transform(), label=label, zorder=0, **look)
    axes.set_xlim(0, times[-1])
