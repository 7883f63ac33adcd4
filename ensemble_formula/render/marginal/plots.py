"""The interaction plot of adjusted means."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import EnsembleFormulaError
from ..figures import panels
from ..plots.effect_plots import class_colors

_MOST_LINES = 24
_MOST_TICKS = 40
_TICK_CHARACTERS = 45  # more than these do not fit side by side


def interaction_plot(table: pd.DataFrame, names: list[str], label: str, ax: Axes | None) -> Figure:
    """The first of `names` runs across, with a line for each combination of the others."""
    across, *others = names
    numeric = table[across].dtype.kind == "f" and table[across].nunique() > 2
    places, levels = pd.factorize(table[across])
    x = table[across].to_numpy() if numeric else places
    count = len(table) // len(levels)
    if count > _MOST_LINES:
        raise EnsembleFormulaError(
            f"The plot would have {count:,} lines, and takes {_MOST_LINES}. Choose levels with at=."
        )
    # Lines are moved apart a little, so that their intervals do not hide each other.
    gap = np.diff(np.unique(x)).min() if len(levels) > 1 else 1
    shifts = (np.arange(count) - (count - 1) / 2) * gap * min(0.08, 0.5 / count)
    with panels(size=(5.6 + 0.8 * bool(others), 3.8), ax=ax) as (figure, (axes,)):
        lines, titles = [], []
        for i, color in enumerate(class_colors(count)):
            rows = i * len(levels) + np.argsort(x[: len(levels)])
            part, at = table.iloc[rows], x[rows] + shifts[i]
            axes.vlines(at, part["conf_low"], part["conf_high"], color=color, linewidth=1.2)
            style = "o-" if others or numeric else "o"
            lines += axes.plot(at, part["estimate"], style, color=color, ms=5, linewidth=1.2)
            titles.append(", ".join(_text(part[name].iloc[0]) for name in others))
        if not numeric:
            ticks = range(0, len(levels), len(levels) // _MOST_TICKS + 1)
            texts = [_text(levels[i]) for i in ticks]
            slanted = sum(map(len, texts)) > _TICK_CHARACTERS
            axes.set_xticks(
                ticks, texts, rotation=45 * slanted, ha="right" if slanted else "center"
            )
            axes.set_xlim(-0.5, len(levels) - 0.5)
            axes.grid(axis="x", visible=False)
        if others:
            title = ", ".join(others)
            if ax is None:
                figure.legend(lines, titles, title=title, loc="outside right upper")
            else:
                ax.legend(lines, titles, title=title)
        axes.set(xlabel="" if across == "1" else across, ylabel=label)
    return figure


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
