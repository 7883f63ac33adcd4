"""Plots of an ensemble's members and of its class probabilities."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..figures import ACCENT, ALERT, INK, heat_map, label_panels, panels


def members_plot(
    table: pd.DataFrame,
    metric: str | None,
    label: str,
    ensemble_error: float | None,
    ax: Axes | None = None,
) -> Figure:
    """A panel of weights and a panel of errors, where the table has them."""
    count = ("weight" in table) + (metric is not None)
    places = np.arange(len(table))
    with panels(count, size=(4.2, 1.4 + 0.32 * len(table)), ax=ax) as (figure, all_axes):
        if "weight" in table:
            axes = all_axes[0]
            axes.barh(places, table["weight"], height=0.6, color=ACCENT)
            axes.set_xlabel("Weight")
            if "conf_low" in table:
                axes.hlines(places, table["conf_low"], table["conf_high"], color=INK, lw=1.2)
                axes.set_xlabel("Weight and 95% bootstrap interval")
        if metric is not None and ensemble_error is not None:
            axes = all_axes[-1]
            axes.errorbar(table[metric], places, xerr=table[f"{metric}_se"], fmt="o", color=INK)
            axes.axvline(ensemble_error, color=ALERT, linewidth=1)
            axes.set_title("The red line is the ensemble", fontsize="small")
            axes.set_xlabel(label)
        for axes in all_axes:
            axes.set_yticks(places, [str(name) for name in table.index])
            axes.set_ylim(len(table) - 0.5, -0.5)
            axes.grid(axis="y", visible=False)
    return figure


def correlation_plot(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    side = min(2.8 + 0.45 * len(table), 12)
    with panels(size=(side, side), ax=ax) as (figure, (axes,)):
        heat_map(axes, table, "RdBu", -1, 1)
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            color = "white" if abs(value) > 0.55 else INK
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=color)
        axes.set_title("Correlation of held-out errors")
    return figure


def calibration_plot(curves: Mapping[str, NDArray[np.float64]], ax: Axes | None = None) -> Figure:
    """A panel per class, from rows of mean probability, share observed and count."""
    with panels(len(curves), size=(3.8, 3.8), shared=True, ax=ax) as (figure, all_axes):
        for axes, (name, bins) in zip(all_axes, curves.items(), strict=True):
            predicted, observed, counts = bins[~np.isnan(bins[:, 0])].T
            axes.axline((0, 0), slope=1, color=ALERT, linewidth=1)
            axes.plot(predicted, observed, color=ACCENT, linewidth=1)
            axes.scatter(predicted, observed, 10 + 110 * counts / counts.max(), ACCENT, zorder=3)
            axes.set(title=name, xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
        label_panels(figure, ax, "Predicted probability", "Share observed")
    return figure
