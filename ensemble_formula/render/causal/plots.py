"""Whether the arms of a study can be compared: their overlap, and their balance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..figures import ACCENT, ALERT, INK, MOST_BARS, panels

# The usual limit of a standardised difference that does not matter.
_BALANCED = 0.1


def overlap_plot(propensities: pd.DataFrame, received: pd.Series, ax: Axes | None) -> Figure:
    """The chance of a level, among those who got it (up) and those who did not (down)."""
    levels = propensities.columns[len(propensities.columns) == 2 :]
    size = (6.4, 3.8) if len(levels) == 1 else (4.2, 3.4)
    with panels(len(levels), size=size, ax=ax) as (figure, all_axes):
        for axes, level in zip(all_axes, levels, strict=True):
            chances, got = propensities[level].to_numpy(), (received == level).to_numpy()
            edges = np.linspace(0, min(1, 1.2 * chances.max()), 41)
            name = f"{received.name} = {level}"
            rest = (
                "The others" if len(levels) > 1 else f"{received.name} = {propensities.columns[0]}"
            )
            for rows, sign, colour, label in ((got, 1, ACCENT, name), (~got, -1, "#9aa5b1", rest)):
                shares = 100 * np.histogram(chances[rows], edges)[0] / rows.sum()
                axes.stairs(sign * shares, edges, fill=True, color=colour, label=label)
            axes.axhline(0, color=INK, linewidth=0.8)
            axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
            axes.set(xlabel=f"Chance of {name}", ylabel="Percent of the arm", xlim=edges[[0, -1]])
            axes.legend()
    return figure


def balance_plot(balance: pd.DataFrame, ax: Axes | None) -> Figure:
    """Absolute standardised differences before and after weighting, the largest first."""
    sizes = balance.set_index("term").abs()
    shown = sizes.iloc[np.argsort(-sizes.max(axis=1).to_numpy(), kind="stable")[:MOST_BARS]]
    positions = np.arange(len(shown))
    with panels(size=(6.4, 1.6 + 0.26 * len(shown)), ax=ax) as (figure, (axes,)):
        axes.axvline(_BALANCED, color=INK, linewidth=0.8, linestyle="--")
        before, after = shown.to_numpy(dtype=float).T
        axes.plot(before, positions, "o", color=ALERT, mfc="none", label="Before", clip_on=False)
        axes.plot(after, positions, "o", color=ACCENT, label="After weighting", clip_on=False)
        axes.set_yticks(positions, shown.index.tolist())
        axes.set(xlabel="Absolute standardised difference", ylim=(max(len(shown), 1) - 0.5, -0.5))
        axes.set_xlim(left=0)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        if len(shown) < len(balance):
            axes.set_title(f"The largest {len(shown)} of {len(balance)}", loc="right")
    return figure
