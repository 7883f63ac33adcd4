"""Partial dependence, and the regions in which a classifier predicts each class."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ..arrays import Floats
from .figures import ACCENT, ALERT, panels

_PALETTE = (ACCENT, ALERT, "#2f9e63", "#e8912d", "#7c5cbf", "#1aa3b8", "#8c564b", "#d765b0")
_MOST_TICKS = 40


def class_colors(count: int) -> Floats:
    """Shape (count, 3): red, green and blue."""
    if count <= len(_PALETTE):
        return to_rgba_array(_PALETTE[:count])[:, :3]
    return matplotlib.colormaps["turbo"](np.linspace(0, 1, count))[:, :3]


def tinted(colors: Floats, strength: Floats) -> Floats:
    """Colours mixed with white, which is all that strength 0 leaves."""
    return 1 - (1 - colors) * strength[..., None]


def legend(figure: Figure, ax: Axes | None, *entries: Any, **place: Any) -> None:
    """Outside the panels of our own figure, or else above the user's axes."""
    if ax is None:
        figure.legend(*entries, **place)
    else:
        ax.legend(*entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)


def effect_lines(grid: pd.Series, effects: pd.DataFrame, label: str, ax: Axes | None) -> Figure:
    """Each column of `effects` against a variable: lines for numbers, and points for levels."""
    is_number = _is_continuous(grid)
    with panels(size=(5.6, 3.8), ax=ax) as (figure, (axes,)):
        places = grid if is_number else np.arange(len(grid))
        lines = [
            axes.plot(places, values, "o-" if is_number else "o", color=color, ms=5 - 2 * is_number)
            for (_, values), color in zip(
                effects.items(), class_colors(effects.shape[1]), strict=True
            )
        ]
        if not is_number:
            _label_levels(axes, "x", grid)
        if len(lines) > 1:
            names = [str(name) for name in effects.columns]
            legend(figure, ax, [line for (line,) in lines], names, loc="outside right upper")
        axes.set(xlabel=str(grid.name), ylabel=label)
    return figure


def effect_maps(grid: pd.DataFrame, effects: pd.DataFrame, label: str, ax: Axes | None) -> Figure:
    """A panel for each column of `effects`, coloured over the pairs of two variables' values."""
    (across, xs), (up, ys) = (_places(values) for _, values in grid.items())
    low, high = np.nanmin(effects), np.nanmax(effects)
    with panels(effects.shape[1], size=(4.8, 3.8), shared=True, ax=ax) as (figure, all_axes):
        for axes, (name, values) in zip(all_axes, effects.items(), strict=True):
            cells = np.full((len(ys), len(xs)), np.nan)
            cells[up, across] = values
            x, y = (each if _is_continuous(each) else np.arange(len(each)) for each in (xs, ys))
            mesh = axes.pcolormesh(x, y, cells, shading="nearest", vmin=low, vmax=high)
            for side, each in ("x", xs), ("y", ys):
                if not _is_continuous(each):
                    _label_levels(axes, side, each)
            axes.grid(visible=False)
            axes.set(xlabel=str(xs.name), ylabel=str(ys.name))
            axes.set_title(str(name) if len(all_axes) > 1 else "")
        figure.colorbar(mesh, ax=all_axes, label=label)
    return figure


def decision_regions(
    predicted: Mapping[str, NDArray[np.integer]],
    extent: tuple[float, float, float, float],
    points: pd.DataFrame,
    actual: NDArray[np.integer],
    classes: Sequence[str],
    columns: int,
    ax: Axes | None,
) -> Figure:
    """A panel for each (y, x) grid of class codes, under the `points` in their `actual` classes."""
    # The last colour serves code -1: no prediction, or no known class.
    colors = np.vstack([class_colors(len(classes)), [0.6, 0.6, 0.6]])
    size = float(np.clip(4000 / max(len(points), 1), 2, 28))
    side = (5.4, 4.2) if len(predicted) == 1 else (3.2, 3.0)
    with panels(len(predicted), columns, side, shared=True, ax=ax) as (figure, all_axes):
        for axes, (name, codes) in zip(all_axes, predicted.items(), strict=True):
            picture = tinted(colors[codes], np.array(0.25))
            axes.imshow(
                picture, extent=extent, origin="lower", aspect="auto", interpolation="nearest"
            )
            x, y = points.to_numpy().T
            axes.scatter(x, y, size, colors[actual], edgecolors="white", linewidths=size / 50)
            axes.grid(visible=False)
            axes.set_title(name)
        across, up = map(str, points.columns)
        if ax is None:
            figure.supxlabel(across, fontsize="medium")
            figure.supylabel(up, fontsize="medium")
        else:
            ax.set(xlabel=across, ylabel=up)
        keys = [Line2D([], [], color=tuple(color), marker="o", ls="") for color in colors[:-1]]
        legend(figure, ax, keys, classes, loc="outside upper center", ncols=min(len(classes), 4))
    return figure


def _is_continuous(values: pd.Series) -> bool:
    return values.dtype.kind in "fiuM"


def _places(values: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    """Each value's place among the distinct ones, and those."""
    codes, distinct = pd.factorize(values, sort=_is_continuous(values))
    return codes, pd.Series(distinct, name=values.name)


def _label_levels(axes: Axes, side: str, levels: pd.Series) -> None:
    step = -(-len(levels) // _MOST_TICKS)
    labels = [str(level) for level in levels[::step]]
    crowded = side == "x" and sum(map(len, labels)) > 30
    style: dict[str, Any] = {"rotation": 90} if crowded else {}
    getattr(axes, f"set_{side}ticks")(range(0, len(levels), step), labels, **style)
    getattr(axes, f"set_{side}lim")(-0.5, len(levels) - 0.5)
