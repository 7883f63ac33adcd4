"""SHAP values: the steps to one prediction, and a swarm of all rows for each variable."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ...arrays import Floats
from ..figures import ACCENT, ALERT, INK, panels
from ..number_format import format_number

_MOST_VARIABLES = 15
_MOST_POINTS = 2000
_LONGEST_TEXT = 24
_GREY = "#8a949e"
_RAMP = LinearSegmentedColormap.from_list("values", [ACCENT, "#9a6bb3", ALERT])
_LOW_TO_HIGH = _RAMP.with_extremes(bad=_GREY)


def waterfalls(steps: Mapping[str, pd.Series], row: pd.DataFrame, ax: Axes | None) -> Figure:
    """A panel for each series, of the values of `row`'s variables and then the baseline."""
    names = [f"{name} = {_written(values.iloc[0])}" for name, values in row.items()]
    height = 1.6 + 0.3 * min(len(names), _MOST_VARIABLES)
    with panels(len(steps), 2, (6.4, height), ax=ax) as (figure, all_axes):
        for axes, (label, values) in zip(all_axes, steps.items(), strict=True):
            _waterfall(axes, pd.Series(values.to_numpy()[:-1], names), values.iloc[-1])
            axes.set_xlabel(label)
    return figure


def _waterfall(axes: Axes, steps: pd.Series, baseline: float) -> None:
    steps = steps.sort_values(key=abs, ascending=False, kind="stable")
    if len(steps) > _MOST_VARIABLES:
        rest = steps.iloc[_MOST_VARIABLES - 1 :]
        others = pd.Series({f"{len(rest):,} others": rest.sum()})
        steps = pd.concat([steps.iloc[: _MOST_VARIABLES - 1], others])
    sizes = steps.to_numpy()[::-1]
    ends, places = baseline + np.append(0, sizes.cumsum()), np.arange(1, len(sizes) + 1)
    axes.use_sticky_edges = False
    axes.barh(places, sizes, 0.7, ends[:-1], color=np.where(sizes > 0, ALERT, ACCENT).tolist())
    levels = np.arange(len(ends))
    axes.vlines(ends, levels, levels + 1, color=_GREY, linewidth=0.8)
    axes.plot(ends[[0, -1]], [0, len(ends)], "o", color=INK, ms=5)
    texts = [f"{'+' * (size > 0)}{format_number(size, 3, 3)}" for size in sizes.tolist()]
    texts = [format_number(ends[0], 4, 3), *texts, format_number(ends[-1], 4, 3)]
    rights = [ends[0], *np.maximum(ends[:-1], ends[1:]), ends[-1]]
    for place, (text, right) in enumerate(zip(texts, rights, strict=True)):
        axes.annotate(text, (right, place), (6, 0), textcoords="offset points", va="center", size=9)
    low, width = ends.min(), np.ptp(ends) or 1
    axes.set_yticks(range(len(ends) + 1), ["Baseline", *steps.index[::-1], "Prediction"])
    axes.set(xlim=(low - 0.05 * width, low + 1.22 * width), ylim=(-0.6, len(ends) + 0.6))
    axes.grid(axis="y", visible=False)


def swarms(values: Mapping[str, pd.DataFrame], rows: pd.DataFrame, ax: Axes | None) -> Figure:
    """A panel for each table: a point for each row and variable, coloured by the row's value."""
    height = 1.3 + 0.4 * min(rows.shape[1], _MOST_VARIABLES)
    drawn = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS])
    with panels(len(values), 2, (6.8, height), ax=ax) as (figure, all_axes):
        for axes, (label, table) in zip(all_axes, values.items(), strict=True):
            sizes = table.iloc[:, :-1].abs().mean().fillna(0).to_numpy()
            leading = np.argsort(-sizes, kind="stable")[:_MOST_VARIABLES]
            axes.axvline(0, color=_GREY, linewidth=0.8, zorder=1)
            for place, j in enumerate(leading):
                _swarm(axes, place, table.iloc[drawn, j].to_numpy(), rows.iloc[drawn, j])
            axes.set_yticks(range(len(leading)), [str(name) for name in rows.columns[leading]])
            axes.set(xlabel=f"{label}, less the baseline", ylim=(len(leading) - 0.5, -0.7))
            axes.grid(axis="y", visible=False)
            limits = [f"the largest {len(leading)} of {len(sizes):,}"] * (len(leading) < len(sizes))
            limits += [f"{len(drawn):,} of {len(rows):,} rows"] * (len(drawn) < len(rows))
            axes.set_title("; ".join(limits).capitalize())
        key = figure.colorbar(ScalarMappable(cmap=_LOW_TO_HIGH), ax=all_axes, aspect=30, shrink=0.8)
        key.set_ticks([0, 1], labels=["Low", "High"])
        key.set_label("The variable's value", labelpad=-18)
    return figure


def _swarm(axes: Axes, place: int, values: Floats, column: pd.Series) -> None:
    known = np.isfinite(values)
    values, column = values[known], column[known]
    if not len(values):
        return
    is_number = column.dtype.kind in "fiuMm"
    ranks = column.rank() if is_number else pd.Series(np.nan, column.index)
    shades = ((ranks - ranks.min()) / (ranks.max() - ranks.min())).to_numpy(float, na_value=np.nan)
    # Points that would overlap fan out, up and down in turn.
    bins = ((values - values.min()) / (np.ptp(values) or 1) * 40).astype(int)
    turns = pd.Series(bins).groupby(bins).cumcount().to_numpy()
    offsets = (turns + 1) // 2 * (-1.0) ** turns
    heights = place + offsets * min(0.08, 0.3 / max(np.abs(offsets).max(), 1))
    size, many = (12, False) if len(values) < 300 else (5, True)
    axes.scatter(values, heights, size, _LOW_TO_HIGH(shades), linewidths=0, rasterized=many)
    if not is_number:
        # Levels have no order to colour by, so the two at the extremes are named.
        means = pd.Series(values).groupby(column.astype(str).to_numpy()).mean().sort_values()
        for end, side in zip({0: 0, len(means) - 1: 0}, ("right", "left"), strict=False):
            if len(means):
                at = (means.iloc[end], place - 0.3)
                axes.annotate(_written(means.index[end]), at, ha=side, size=7, color=INK)


def _written(value: object) -> str:
    if isinstance(value, float | np.floating):
        return format_number(float(value), 4, 3)
    text = "NA" if pd.isna(value) else str(value).removesuffix(" 00:00:00")
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
