"""Partial dependence, and the regions in which a classifier predicts each class."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ...arrays import Floats
from ..figures import ACCENT, ALERT, panels

_PALETTE = (ACCENT, ALERT, "#2f9e63", "#e8912d", "#7c5cbf", "#1aa3b8", "#8c564b", "#d765b0")
_MOST_TICKS = 40
_LETTERS_PER_INCH = 11
_MOST_LINES = 30
_LONGEST_LEVEL = 24


class Effect(NamedTuple):
    """Mean predictions, a column for each output, at the rows of a grid of one or two variables."""

    grid: pd.DataFrame
    factors: tuple[bool, ...]
    means: pd.DataFrame
    label: str
    limits: Floats | None  # (points, outputs, 2)
    curves: Floats | None  # (rows, points, outputs)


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
        title = place.get("title")
        ax.legend(*entries, title=title, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)


def effect_plot(effect: Effect, ax: Axes | None) -> Figure:
    """Lines along a number, and points at levels. A second factor gives a line for each level."""
    if len(effect.factors) == 1:
        return effect_panels([effect], ax)
    along = int(effect.factors == (True, False))
    x, (codes, levels) = effect.grid.iloc[:, along], _places(effect.grid.iloc[:, 1 - along])
    if not any(effect.factors) or len(levels) > _MOST_LINES:
        return effect_maps(effect.grid, effect.means, effect.label, ax)
    count, colors = effect.means.shape[1], class_colors(len(levels))
    with panels(count, size=(6.2 if count == 1 else 4.4, 3.8), shared=True, ax=ax) as drawing:
        figure, all_axes = drawing
        for output, axes in enumerate(all_axes):
            places, lines = _axis(axes, x, effect.factors[along]), []
            for level, color in enumerate(colors):
                moved = _dodged(places, level, len(colors)) if effect.factors[along] else places
                where = np.flatnonzero(codes == level)
                lines.append(
                    _line(axes, effect, effect.factors[along], moved, where, output, color)
                )
            axes.set(ylabel=effect.label, title=str(effect.means.columns[output]) * (count > 1))
        place = {"loc": "outside right upper", "ncols": -(-len(levels) // 15)}
        legend(figure, ax, lines, _level_names(levels), title=str(levels.name), **place)
    return figure


def effect_panels(effects: Sequence[Effect], ax: Axes | None = None) -> Figure:
    """A panel for each effect of one variable, all on one scale, with a line for each output."""
    size = (5.6, 3.8) if len(effects) == 1 else (2.8, 2.6)
    colors, columns = class_colors(effects[0].means.shape[1]), 2 if len(effects) == 4 else 3
    with panels(len(effects), columns, size, ax=ax) as (figure, all_axes):
        for place, (axes, effect) in enumerate(zip(all_axes, effects, strict=True)):
            (is_factor,), where, lines = effect.factors, np.arange(len(effect.grid)), []
            places = _axis(axes, effect.grid.iloc[:, 0], is_factor)
            for output, color in enumerate(colors):
                moved = _dodged(places, output, len(colors)) if is_factor else places
                lines.append(_line(axes, effect, is_factor, moved, where, output, color))
            if place:
                axes.sharey(all_axes[0])
            axes.tick_params(labelleft=place % columns == 0)
            axes.set_ylabel(effect.label * (len(effects) == 1))
        all_axes[0].autoscale(axis="y")
        if len(effects) > 1:
            figure.supylabel(effects[0].label, fontsize="medium")
        if len(colors) > 1:
            names = [str(name) for name in effects[0].means.columns]
            legend(figure, ax, lines, names, loc="outside right upper")
    return figure


def _axis(axes: Axes, values: pd.Series, is_factor: bool) -> NDArray[Any]:
    """Label the horizontal axis, and give each value's place on it."""
    axes.set_xlabel(str(values.name))
    if not is_factor:
        if values.dtype.kind == "M":
            axes.tick_params("x", labelrotation=30)
        return values.to_numpy() if values.dtype.kind == "M" else values.to_numpy(float)
    codes, levels = _places(values)
    _label_levels(axes, "x", levels)
    return codes


def _dodged(places: NDArray[Any], line: int, lines: int) -> Floats:
    """Side by side at each level, so that points and intervals do not hide one another."""
    return places + (line - (lines - 1) / 2) * min(0.1, 0.6 / lines)


def _line(
    axes: Axes,
    effect: Effect,
    as_points: bool,
    places: NDArray[Any],
    where: NDArray[np.intp],
    output: int,
    color: Floats,
) -> Line2D:
    """One output at the points `where`, over its band and the rows' own curves."""
    where = where[places[where].argsort(kind="stable")]
    x, shade = places[where], tuple(color)
    if effect.curves is not None:
        faint = float(np.clip(2 / len(effect.curves) ** 0.5, 0.03, 0.4))
        axes.plot(x, effect.curves[:, where, output].T, color=shade, alpha=faint, linewidth=0.6)
    if effect.limits is not None:
        low, high = effect.limits[where, output].T
        if as_points:
            axes.vlines(x, low, high, color=shade)
        else:
            axes.fill_between(x, low, high, color=shade, alpha=0.18, linewidth=0)
    style = "o" if as_points and len(effect.factors) == 1 else "o-"
    means = effect.means.iloc[where, output].to_numpy()
    width = 1.5 if effect.curves is None else 2.5
    return axes.plot(x, means, style, color=shade, ms=6 if as_points else 3, linewidth=width)[0]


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


def _level_names(levels: pd.Series) -> list[str]:
    names = (str(level) for level in levels)
    return [name if len(name) <= _LONGEST_LEVEL else f"{name[:_LONGEST_LEVEL]}…" for name in names]


def _label_levels(axes: Axes, side: str, levels: pd.Series) -> None:
    step = -(-len(levels) // _MOST_TICKS)
    labels = _level_names(levels[::step])
    inches = axes.bbox.width / axes.figure.dpi
    crowded = side == "x" and len(labels) * max(map(len, labels)) > _LETTERS_PER_INCH * inches
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    style: dict[str, Any] = slanted if crowded else {}
    getattr(axes, f"set_{side}ticks")(range(0, len(levels), step), labels, **style)
    getattr(axes, f"set_{side}lim")(-0.5, len(levels) - 0.5)
