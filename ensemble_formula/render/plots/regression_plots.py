"""R's four diagnostic panels for a regression, and a plot of its coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from scipy.special import ndtri

from ...arrays import Floats
from ..figures import ACCENT, ALERT, INK, panels, scatter, smooth

MOST_COEFFICIENTS = 200
_LABELLED_ROWS = 3
_PANEL_POINTS = 210  # roughly a panel's side
_LINE_HEIGHT = 0.05  # as a share of it
_COOK_LEVELS = (0.5, 1.0)
_GUIDE: dict[str, Any] = {"color": "#7b8794", "linestyle": ":", "linewidth": 1}


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """What the panels show. Each array has one value for each row that counts in the fit."""

    labels: Sequence[object]
    predicted: Floats
    residuals: Floats
    standardized: Floats
    leverage: Floats
    cooks_distance: Floats
    rank: int
    standardized_deviance: Floats | None = None
    """Only for a generalised model, whose other residuals are Pearson's."""


def diagnostic_panels(rows: Diagnostics, title: str, ax: Axes | None = None) -> Figure:
    """Residuals against fitted values, Q-Q, scale-location, and residuals against leverage."""
    generalised = rows.standardized_deviance is not None
    fitted = "Predicted values (link scale)" if generalised else "Fitted values"
    residuals = "Pearson residuals" if generalised else "Residuals"
    standardized = "Std. Pearson residuals" if generalised else "Standardized residuals"
    with panels(4, columns=2, ax=ax) as (figure, (first, second, third, fourth)):
        _points(first, rows, rows.predicted, rows.residuals, np.abs(rows.residuals))
        first.axhline(0, **_GUIDE)
        first.set(title="Residuals vs Fitted", xlabel=fitted, ylabel=residuals)

        _quantile_panel(second, rows)

        spread = np.sqrt(np.abs(rows.standardized))
        _points(third, rows, rows.predicted, spread, spread)
        third.set_ylim(bottom=0)
        third.set(title="Scale-Location", xlabel=fitted, ylabel=f"√|{standardized}|")

        _points(fourth, rows, rows.leverage, rows.standardized, rows.cooks_distance)
        _cook_contours(fourth, rows.rank)
        fourth.locator_params(axis="x", nbins=5)
        fourth.set(title="Residuals vs Leverage", xlabel="Leverage", ylabel=standardized)
        figure.suptitle(title, fontsize="medium")
    return figure


def coefficient_plot(table: pd.DataFrame, label: str, ratios: bool, ax: Axes | None) -> Figure:
    """A point and an interval for each row of a tidy table. Ratios get a logarithmic axis."""
    shown = table.head(MOST_COEFFICIENTS)
    positions = np.arange(len(shown))
    with panels(size=(6.4, 1.3 + 0.28 * len(shown)), ax=ax) as (figure, (axes,)):
        axes.axvline(1 if ratios else 0, **_GUIDE)
        axes.hlines(positions, shown["conf_low"], shown["conf_high"], color=ACCENT)
        axes.plot(shown["estimate"].to_numpy(), positions, "o", color=ACCENT)
        axes.set_yticks(positions, shown["term"].tolist())
        axes.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5))
        if ratios:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(_PlainMinorTicks(minor_thresholds=(2, 0.5)))
        if len(shown) < len(table):
            axes.set_title(f"The first {len(shown)} of {len(table)}")
    return figure


class _PlainMinorTicks(LogFormatter):
    """Labels the ticks that matplotlib would, as 0.5 rather than 5e-01."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def _points(axes: Axes, rows: Diagnostics, x: Floats, y: Floats, extremity: Floats) -> None:
    scatter(axes, x, y)
    # A robust line would treat the rarer outcome of a binary response as outliers.
    smooth(axes, x, y, ALERT, robust=rows.standardized_deviance is None)
    _label_extremes(axes, rows, x, y, extremity)


def _label_extremes(axes: Axes, rows: Diagnostics, x: Floats, y: Floats, extremity: Floats) -> None:
    """Name the most extreme rows. Labels that would collide are stacked toward the middle."""
    known = np.flatnonzero(np.isfinite(extremity) & np.isfinite(x))
    extremes = known[np.argsort(-extremity[known], kind="stable")[:_LABELLED_ROWS]]
    axes.plot(x[extremes], y[extremes], "o", color=INK, ms=4, mew=0)  # a crowd's points are faint
    axes.autoscale_view()
    spots = axes.transLimits.transform(np.column_stack([x, y])[extremes])  # as shares of the panel
    taken: list[tuple[float, float]] = []
    for position in np.argsort(-np.abs(spots[:, 1] - 0.5)):
        row, (across, up) = extremes[position], spots[position]
        height = up
        while any(abs(across - a) < 0.2 and abs(height - b) < _LINE_HEIGHT for a, b in taken):
            height += (-1 if up > 0.5 else 1) * _LINE_HEIGHT / 4
        taken.append((across, height))
        gap = 0.015 if height == up else 0.05
        axes.annotate(
            str(rows.labels[row]),
            (x[row], y[row]),
            xytext=_PANEL_POINTS * np.array([-gap if across > 0.5 else gap, height - up]),
            textcoords="offset points",
            ha="right" if across > 0.5 else "left",
            va="center",
            fontsize="small",
            arrowprops=None if height == up else {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0},
        )


def _quantile_panel(axes: Axes, rows: Diagnostics) -> None:
    """Against the normal distribution; for a generalised model, as in R, the half-normal."""
    if rows.standardized_deviance is None:
        values, label, start = rows.standardized, "Standardized residuals", 0.0
    else:
        values, label, start = np.abs(rows.standardized_deviance), "|Std. deviance residuals|", 0.5
    axes.set(title="Q-Q Residuals", xlabel="Theoretical quantiles", ylabel=label)
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return
    margin = 0.375 if len(known) <= 10 else 0.5
    shares = (np.arange(1, len(known) + 1) - margin) / (len(known) + 1 - 2 * margin)
    expected = np.full(len(values), np.nan)
    expected[known[np.argsort(values[known])]] = ndtri(start + (1 - start) * shares)
    scatter(axes, expected, values)
    quartiles = np.array([0.25, 0.75])
    x, y = ndtri(start + (1 - start) * quartiles), np.quantile(values[known], quartiles)
    axes.axline((x[0], y[0]), (x[1], y[1]), **_GUIDE)
    _label_extremes(axes, rows, expected, values, np.abs(values))


def _cook_contours(axes: Axes, rank: int) -> None:
    axes.axhline(0, **_GUIDE)
    axes.update_datalim([(0.0, 0.0)])
    axes.autoscale_view()
    right, (bottom, top) = axes.get_xlim()[1], axes.get_ylim()
    axes.set(xlim=(0, right), ylim=(bottom, top))
    leverage = np.linspace(right / 200, min(right, 0.999), 200)
    for level, dashes in zip(_COOK_LEVELS, ("--", "-."), strict=True):
        height = np.sqrt(level * rank * (1 - leverage) / leverage)
        if height[-1] < max(top, -bottom):
            style: dict[str, Any] = _GUIDE | {"linestyle": dashes}
            axes.plot(leverage, height, label=f"Cook's distance {level:g}", **style)
            axes.plot(leverage, -height, **style)
            axes.legend(loc="best", fontsize="x-small")
